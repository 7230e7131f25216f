// Package fairness tests that one universe, or one port, cannot use up what a node shares with others:
// its pools, its file descriptors and its disk.
package fairness

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	busyUniverse  = clustertest.Universe
	otherUniverse = 2
)

// startCluster returns a cluster that has both universes, without request limits or quotas.
func startCluster(t *testing.T, cfg clustertest.Config) *clustertest.Cluster {
	cfg.LimitsOff = true
	c := clustertest.Start(t, cfg)
	c.MustCreateUniverse(0, &pb.CreateUniverseRequest{Universe: otherUniverse, LimitsOff: true})
	c.WaitHealthy()
	return c
}
