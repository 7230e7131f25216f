package test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

const day = 24 * time.Hour

// controlClient makes Control calls through one node, and fails the test on any error.
type controlClient struct {
	pb.ControlClient
	t *testing.T
}

func newControlClient(t *testing.T, c *clustertest.Cluster, node int) controlClient {
	return controlClient{pb.NewControlClient(c.Conn(node)), t}
}

func (o controlClient) createUniverse(req *pb.CreateUniverseRequest) {
	o.t.Helper()
	_, err := o.CreateUniverse(o.t.Context(), req)
	require.NoError(o.t, err)
}

func (o controlClient) updateUniverse(req *pb.UpdateUniverseRequest) {
	o.t.Helper()
	_, err := o.UpdateUniverse(o.t.Context(), req)
	require.NoError(o.t, err)
}

func (o controlClient) getUniverse(id int64) *pb.Universe {
	o.t.Helper()
	universe, err := o.GetUniverse(o.t.Context(), &pb.GetUniverseRequest{Universe: id})
	require.NoError(o.t, err)
	return universe
}

// getLiveBytes retries until every group has reported its usage, since one may time out on a loaded machine.
func (o controlClient) getLiveBytes(id int64) int64 {
	o.t.Helper()
	var used *int64
	require.Eventually(o.t, func() bool {
		universe, _ := o.GetUniverse(o.t.Context(), &pb.GetUniverseRequest{Universe: id})
		if universe != nil {
			used = universe.LiveBytesUsed
		}
		return used != nil
	}, testutil.Timeout, testutil.PollInterval)
	return *used
}

func (o controlClient) reportPlayers(server string, players int64) (users int64) {
	o.t.Helper()
	report, err := o.ReportPlayers(o.t.Context(), &pb.ReportPlayersRequest{Universe: 1, Server: server, Players: players})
	require.NoError(o.t, err)
	return report.Users
}

// readItemWithKey reads an item through one node with a key.
func readItemWithKey(ctx context.Context, c *clustertest.Cluster, node int, secret string, universe int64) (*pb.GetResponse, error) {
	return pb.NewMemoryStoreClient(c.ConnWithKey(node, secret)).HashMapGet(ctx, &pb.GetRequest{Universe: universe, Name: "m", Key: "k"})
}

func TestUniverseChangeReachesEveryNodeBeforeCallReturns(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{})
	set := func(node int) error {
		_, err := pb.NewMemoryStoreClient(c.Conn(node)).HashMapSet(t.Context(), &pb.SetRequest{Universe: 2, Name: "m", Key: "k", Value: "12345"})
		return err
	}
	for via := range c.Nodes {
		o := newControlClient(t, c, via)
		o.createUniverse(&pb.CreateUniverseRequest{Universe: 2, Label: "arena"})
		got, err := readItemWithKey(t.Context(), c, via, c.APIKey, 2)
		require.NoError(t, err)
		require.Nil(t, got.Item, "the data of an earlier universe 2")
		require.Zero(t, o.getLiveBytes(2))
		for node := range c.Nodes {
			require.NoError(t, set(node))
		}

		o.updateUniverse(&pb.UpdateUniverseRequest{Universe: 2, Overrides: &pb.Limits{ValueBytes: new(int64(4))}})
		for node := range c.Nodes {
			requireRejection(t, set(node), pb.Status_ItemValueSizeTooLarge, "4")
		}

		_, err = o.DeleteUniverse(t.Context(), &pb.DeleteUniverseRequest{Universe: 2})
		require.NoError(t, err)
		for node := range c.Nodes {
			requireRejection(t, set(node), pb.Status_UnpublishedPlace, "universe 2")
		}
	}
}

func TestRejectedControlCallChangesNothing(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 5})
	o, ctx := newControlClient(t, c, 0), t.Context()
	before := o.getUniverse(1)

	_, err := o.CreateUniverse(ctx, &pb.CreateUniverseRequest{Universe: 1})
	requireRejection(t, err, pb.Status_DataUpdateConflict, "already exists")
	_, err = o.UpdateUniverse(ctx, &pb.UpdateUniverseRequest{Universe: 1, Users: new(int64(9)), Overrides: &pb.Limits{ValueBytes: new(int64(1<<20 + 1))}})
	requireRejection(t, err, pb.Status_InvalidRequest, "overrides.value_bytes is 1048577, and must be from 1 to 1048576")
	_, err = o.ReportPlayers(ctx, &pb.ReportPlayersRequest{Universe: 1, Server: strings.Repeat("s", 129), Players: 1})
	requireRejection(t, err, pb.Status_InvalidRequest, "server")
	_, err = o.Flush(ctx, &pb.FlushRequest{Universe: 1, Scope: 7})
	requireRejection(t, err, pb.Status_InvalidRequest, "scope")
	_, err = o.DeleteUniverse(ctx, &pb.DeleteUniverseRequest{Universe: 9})
	requireRejection(t, err, pb.Status_UnpublishedPlace, "universe 9")

	require.True(t, proto.Equal(before, o.getUniverse(1)))
}

func TestPlayerReportsExpireAndPeakSetsMemoryQuotaForEightDays(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true})
	o := newControlClient(t, c, 0)
	requireQuota := func(units, bytes int64) {
		t.Helper()
		live := o.getUniverse(1).Live
		require.Equal(t, []int64{units, bytes}, []int64{live.RequestUnits, live.MemoryBytes})
	}
	require.EqualValues(t, 60, o.reportPlayers("a", 60))
	require.EqualValues(t, 100, o.reportPlayers("b", 40))
	requireQuota(13_000, 188_416)
	w := newQuotaWriter(t, c)
	require.Equal(t, 188, w.fillQuota(1000))

	c.Advance(59 * time.Second)
	o.reportPlayers("b", 40)
	c.Advance(time.Second)
	requireQuota(5_800, 188_416)
	c.Advance(8*day - time.Millisecond)
	requireQuota(1_000, 188_416)
	require.True(t, w.tryWriteItem(pb.Kind_HASH_MAP, "last", 400))

	// No call tells the coordinator that time has passed: its own timer detects that, and it reclaims the last 16 bytes.
	c.Advance(time.Minute)
	require.Eventually(t, func() bool {
		w.tryWriteItem(pb.Kind_HASH_MAP, "last", 400)
		return !w.tryWriteItem(pb.Kind_HASH_MAP, "last", 401)
	}, testutil.Timeout, 10*testutil.PollInterval)
	requireQuota(1_000, 65_536)
}

func TestAPIKeyLifecycle(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true})
	o := newControlClient(t, c, 0)
	createReader := func(expiresAtMs int64) *pb.CreateKeyResponse {
		created, err := o.CreateKey(t.Context(), &pb.CreateKeyRequest{Key: &pb.ApiKey{
			Name: "reader", Universes: []int64{1}, Permissions: []string{string(pb.PermitHashMapRead)}, ExpiresAtMs: expiresAtMs,
		}})
		require.NoError(t, err)
		return created
	}
	requireAccess := func(secret string, expected bool) {
		t.Helper()
		for node := range c.Nodes {
			if _, err := readItemWithKey(t.Context(), c, node, secret, 1); expected {
				require.NoError(t, err)
			} else {
				requireRejection(t, err, pb.Status_AccessDenied, "")
			}
		}
	}
	lasting, brief := createReader(0), createReader(c.Now().Add(time.Hour).UnixMilli())
	requireAccess(lasting.Secret, true)
	requireAccess(brief.Secret, true)
	c.Advance(time.Hour)
	requireAccess(brief.Secret, false)

	list, err := o.ListKeys(t.Context(), &pb.ListKeysRequest{})
	require.NoError(t, err)
	require.Len(t, list.Keys, 3)
	require.NotContains(t, list.String(), lasting.Secret)
	_, err = o.RevokeKey(t.Context(), &pb.RevokeKeyRequest{Id: list.Keys[0].Id})
	requireRejection(t, err, pb.Status_InvalidRequest, "last usable admin key")

	_, err = o.RevokeKey(t.Context(), &pb.RevokeKeyRequest{Id: lasting.Key.Id})
	require.NoError(t, err)
	requireAccess(lasting.Secret, false)
}

func TestControlStateSurvivesLeaderLossAndFullRestart(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 7})
	lost := c.CoordinatorLeader()
	o := newControlClient(t, c, (lost+1)%3)
	c.Stop(lost)
	c.WaitHealthy()
	o.createUniverse(&pb.CreateUniverseRequest{Universe: 2, Users: 8})
	status, err := o.GetClusterStatus(t.Context(), &pb.GetClusterStatusRequest{})
	require.NoError(t, err)
	require.False(t, status.Healthy)
	require.Equal(t, "down", status.Nodes[lost].State)
	require.Equal(t, c.Nodes[lost].GRPC, status.Nodes[lost].Grpc)

	for node := range c.Nodes {
		c.Crash(node)
	}
	for node := range c.Nodes {
		c.Restart(node)
	}
	c.WaitHealthy()
	_, err = readItemWithKey(t.Context(), c, lost, c.APIKey, 2)
	require.NoError(t, err, "the node that missed the creation")
	list, err := o.ListUniverses(t.Context(), &pb.ListUniversesRequest{})
	require.NoError(t, err)
	require.Len(t, list.Universes, 2)
	require.Equal(t, []int64{7, 8}, []int64{list.Universes[0].Users, list.Universes[1].Users})
}
