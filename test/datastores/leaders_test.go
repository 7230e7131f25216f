package datastores

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestOneDurableGroup(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{FrozenAt: epoch, HeartbeatTimeout: clustertest.StableHeartbeatTimeout})
	t.Run("largest values", func(t *testing.T) { testLargestValues(t, c) })
	t.Run("restarts", func(t *testing.T) { testRestarts(t, c) })
	t.Run("change of leader", func(t *testing.T) { testChangeOfLeader(t, c) })
}

var termLine = regexp.MustCompile(`(?m)^playshard_raft_term.*$`)

func (u universe) listRaftTerms() (lines []string) {
	for node := range u.c.Nodes {
		_, metrics := u.fetchPage(node, "/metrics?")
		lines = append(lines, termLine.FindAllString(metrics, -1)...)
	}
	require.NotEmpty(u.t, lines)
	return lines
}

func testLargestValues(t *testing.T, c *clustertest.Cluster) {
	u := newLimitedUniverse(t, c, nil)
	before := u.listRaftTerms()
	u.requireSendFails(pb.Status_ValueTooLarge, u.newSetCall("k0", newRepeatedValue(pb.MaxDataValueBytes+1)))
	value := newRandomValue(pb.MaxDataValueBytes)
	if testing.Short() {
		value = `"` + strings.Repeat("<", pb.MaxDataValueBytes-2) + `"`
	}
	require.Empty(t, u.sendConcurrently(len(c.Nodes), func(i int) *pb.DataCall { return u.newSetCall(fmt.Sprint("k", i), value) }))
	u.requireSendFails(pb.Status_KeyThrottled, u.newSetCall("k0", "1"))

	require.Empty(t, u.sendConcurrently(5, func(int) *pb.DataCall { return u.parseCall(`get "key": "k1"`) }))
	require.True(t, value == u.getValue("k1"))
	u.requireCallFails(pb.Status_KeyThrottled, `get "key": "k1"`)

	c.Advance(time.Minute)
	require.True(t, value == u.callForEntry(`remove "key": "k2"`).Value)
	require.Equal(t, before, u.listRaftTerms(), "there was no election")
}

// testRestarts waits only for /readyz between one restart and the next.
func testRestarts(t *testing.T, c *clustertest.Cluster) {
	u := newUnlimitedUniverse(t, c)
	for node := range c.Nodes {
		u.mustCall(`increment "key": "k", "delta": 1`)
		c.Restart(node)
		require.Eventually(t, func() bool {
			reply, err := u.sendUnary(u.parseCall(`get "key": "k"`))
			assert.True(t, err != nil || reply.GetEntry().GetEntry().GetValue() == fmt.Sprint(node+1), "read %v", reply)
			status, _ := u.fetchPage(node, "/readyz?")
			return err == nil && status == http.StatusOK
		}, testutil.Timeout, 10*time.Millisecond)
	}
	c.WaitHealthy()
}

// findOrderedStoreApartFrom returns the name of an ordered store whose partition has none of keys of the store "s".
func (u universe) findOrderedStoreApartFrom(keys ...string) string {
	for i := 0; ; i++ {
		name := fmt.Sprint("board", i)
		storePartition := partition.OfData(partitions, u.id, pb.Kind_ORDERED_DATA_STORE, name, pb.GlobalScope, "")
		if !slices.ContainsFunc(keys, func(key string) bool { return u.getPartition("s", key) == storePartition }) {
			return name
		}
	}
}

func testChangeOfLeader(t *testing.T, c *clustertest.Cluster) {
	u := newLimitedUniverse(t, c, &pb.Limits{DataKeyWriteBytes: new(int64(3 << 10)), DataPartitionRequests: new(int64(10))})
	newCallWithWriteID := func(line string, sequence int) *pb.DataCall {
		return u.parseCall(`%s, "writeId": {"client": 7, "sequence": %d, "firstAttemptMs": %d}`, line, sequence, c.Now().UnixMilli())
	}
	u.setValue("old", `"old"`)
	calls := []*pb.DataCall{newCallWithWriteID(`increment "key": "k", "delta": 5`, 1), newCallWithWriteID(`remove "key": "old"`, 2)}
	responses := []*pb.DataReply{u.mustSend(calls[0]), u.mustSend(calls[1])}
	u.setValue("hot", newRepeatedValue(3<<10))
	board := u.findOrderedStoreApartFrom("old", "k", "hot")
	u.mustCallEach(10, `ordered_set "store": "`+board+`", "key": "k%d"`)

	leader := c.LeaderOf(partitions)
	c.Stop(leader)
	u.nodes = []int{(leader + 1) % 3, (leader + 2) % 3}
	u.requireSendFails(pb.Status_DatastoreThrottled, u.parseCall(`ordered_get "store": %q, "key": "k0"`, board))
	u.requireSendFails(pb.Status_KeyThrottled, u.newSetCall("hot", "1"))

	c.Advance(time.Minute)
	for i, call := range calls {
		require.EqualExportedValues(t, responses[i], u.mustSend(call), "a retry gets the first response")
	}
	require.Equal(t, "5", u.getValue("k"))
}
