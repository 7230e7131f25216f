// Package watch tests watches on real clusters, through every interface.
package watch

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a universe of its own in a cluster.
type fixture struct {
	*testing.T
	cluster  *clustertest.Cluster
	ctx      context.Context
	universe int64
	control  pb.ControlClient
	client   *client.Client
}

var lastUniverse atomic.Int64

func newFixture(t *testing.T, c *clustertest.Cluster, request *pb.CreateUniverseRequest) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), testutil.Timeout)
	t.Cleanup(cancel)
	f := &fixture{T: t, cluster: c, ctx: ctx, universe: 100 + lastUniverse.Add(1), control: pb.NewControlClient(c.Conn(0))}
	request.Universe = f.universe
	c.MustCreateUniverse(0, request)
	f.client = f.dialWithKey(c.APIKey)
	return f
}

func (f *fixture) dialWithKey(key string) *client.Client {
	c := must(client.Dial(f.ctx, client.Config{Addrs: f.cluster.Addrs(), APIKey: key, Universe: f.universe}))
	f.Cleanup(func() { c.Close() })
	return c
}

func (f *fixture) newKey(permission pb.Permission) *pb.CreateKeyResponse {
	key := &pb.ApiKey{Name: "watcher", Universes: []int64{f.universe}, Permissions: []string{string(permission)}}
	return must(f.control.CreateKey(f.ctx, &pb.CreateKeyRequest{Key: key}))
}

// must is for calls that set a test up. Its panic names the line.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprint("unexpected error: ", err))
	}
	return value
}

func discardResult[T any](_ T, err error) error { return err }

// requireChanges requires a watch's next changes, each as "TYPE key value".
func requireChanges(f *fixture, w *client.Watch[int], expected ...string) {
	f.Helper()
	for _, line := range expected {
		change, err := w.Next()
		require.NoError(f, err, "waiting for %s", line)
		require.Equal(f, line, fmt.Sprint(change.Type, " ", change.Key, " ", change.Value))
	}
}
