package routing_test

import (
	"crypto/sha256"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/routertest"
	"github.com/playshard/playshard/router/routing"
)

func TestSetDirectoryKeepsLatestVersion(t *testing.T) {
	routes := routing.New(routertest.NewDirectory(2, nil))
	first := routes.Table()
	routes.SetDirectory(routertest.NewDirectory(1, nil))
	assert.Same(t, first, routes.Table())

	routes.SetDirectory(routertest.NewDirectory(3, &pb.Limits{PartitionUnits: new(int64(7))}))
	<-first.Replaced
	assert.EqualValues(t, 7, routes.Table().Universes[routertest.Universe].Rules[pb.Scope_LIVE].PartitionUnits)
}

func TestFindLeaderFollowsHintsAndThenReplicaOrder(t *testing.T) {
	routes := routing.New(routertest.NewDirectory(1, nil))
	assert.False(t, routes.IsLeader(0))
	assert.Equal(t, "n1", routes.FindLeader(0), "the preferred leader comes first")
	routes.RecordMiss(0, "n1", "n3")
	assert.Equal(t, "n3", routes.FindLeader(0))
	routes.RecordMiss(0, "n3", "n3")
	assert.Equal(t, "n1", routes.FindLeader(0))
	routes.RecordMiss(0, "n1", "")
	assert.Equal(t, "n2", routes.FindLeader(0))
}

func TestAPIKeyCoversOnlyWhatItLists(t *testing.T) {
	directory := routertest.NewDirectory(1, nil)
	directory.Keys[0].Key = &pb.ApiKey{
		Universes: []int64{7}, Permissions: []string{string(pb.PermitFlush)}, DataStores: []string{"players"}, Cidrs: []string{"127.0.0.0/30"},
	}
	key := routing.New(directory).Table().Keys[sha256.Sum256([]byte(routertest.Secret))]
	assert.True(t, key.CoversUniverse(7) && key.HasPermission(pb.PermitFlush) && key.CoversStore("players") && key.AllowsAddress(netip.MustParseAddr("127.0.0.3")))
	assert.False(t, key.CoversUniverse(8) || key.HasPermission(pb.PermitBrowse) || key.CoversStore("bans") || key.AllowsAddress(netip.MustParseAddr("127.0.0.4")))
}
