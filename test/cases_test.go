package test

// Each case here is a fault that a comparable store or emulator has had. It runs over REST and
// unary gRPC, on every structure where it could happen.

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

var (
	mapKinds       = []pb.Kind{pb.Kind_HASH_MAP, pb.Kind_SORTED_MAP}
	structureKinds = []pb.Kind{pb.Kind_HASH_MAP, pb.Kind_SORTED_MAP, pb.Kind_QUEUE}
)

// caseTarget is one structure, reached through one interface on one node.
type caseTarget struct {
	t          *testing.T
	c          *clustertest.Cluster
	driverName string
	driver     caseDriver
	kind       pb.Kind
	name       string
}

// newCaseTargets returns a structure of each kind for each interface.
func newCaseTargets(t *testing.T, c *clustertest.Cluster, name string, kinds ...pb.Kind) []caseTarget {
	var targets []caseTarget
	for via := range driverFactories {
		for _, kind := range kinds {
			targets = append(targets, caseTarget{t: t, c: c, driverName: via, kind: kind, name: name + " " + via}.withNode(0))
		}
	}
	return targets
}

func (s caseTarget) withNode(node int) caseTarget {
	s.driver = driverFactories[s.driverName](s.t, s.c, node)
	return s
}

func (s caseTarget) String() string { return s.driverName + "/" + s.kind.String() }

func (s caseTarget) createItem(key, value string, ttl time.Duration) {
	s.t.Helper()
	require.NoError(s.t, s.driver.createItem(s.t.Context(), s.kind, s.name, &pb.Item{Key: key, Value: value}, ttl), s.String())
}

// findItem gets a key, or takes the first item of a queue and hides it for an hour.
func (s caseTarget) findItem(key string) *pb.Item {
	s.t.Helper()
	if s.kind == pb.Kind_QUEUE {
		return append(s.readQueue(time.Hour).Items, nil)[0]
	}
	item, err := s.driver.getItem(s.t.Context(), s.kind, s.name, key)
	require.NoError(s.t, err, s.String())
	return item
}

func (s caseTarget) readQueue(window time.Duration) *pb.ReadResponse {
	s.t.Helper()
	read, err := s.driver.readQueue(s.t.Context(), s.name, 1, window)
	require.NoError(s.t, err, s.String())
	return read
}

// listKeys lists a map in pages of two.
func (s caseTarget) listKeys(descending bool) []string {
	s.t.Helper()
	var keys []string
	for token := ""; ; {
		page, err := s.driver.listPage(s.t.Context(), s.kind, s.name, 2, descending, token)
		require.NoError(s.t, err)
		for _, item := range page.Items {
			keys = append(keys, item.Key)
		}
		if token = page.NextPageToken; token == "" {
			return keys
		}
	}
}

func TestCasesAgreeOnEveryInterface(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	for _, row := range []struct {
		name  string
		kinds []pb.Kind
		run   func(*testing.T, caseTarget)
	}{
		{"escaped ids", mapKinds, testEscapedIDs},
		{"escaped names", structureKinds, testEscapedNames},
		{"text stays text", structureKinds, newRoundTripTest(`"<b>&é😀"`, "\"\u2028\\u00e9\"", `"`+strings.Repeat("<", 32766)+`"`)},
		{"JSON shape", structureKinds, newRoundTripTest(`{"5":"x","a":[],"o":{},"n":null}`, `[12345678901234567890123,1.0,1e400,-0]`, `false`)},
		{"late remove", []pb.Kind{pb.Kind_QUEUE}, testLateRemoveKeepsItem},
		{"ties across pages", []pb.Kind{pb.Kind_SORTED_MAP}, testTiesAcrossPages},
		{"expired but listed", structureKinds, testExpiredItemIsNotListed},
	} {
		for _, s := range newCaseTargets(t, c, row.name, row.kinds...) {
			t.Run(row.name+"/"+s.String(), func(t *testing.T) {
				s.t = t
				row.run(t, s)
			})
		}
	}
}

var namesNeedingEscapes = []string{"eu::7", "a/b", "a%2Fb", "a+b c", "..", "?#&=;", "items:read", `<é"😀\>`}

func testEscapedIDs(t *testing.T, s caseTarget) {
	for _, id := range namesNeedingEscapes {
		s.createItem(id, "1", time.Hour)
		require.Equal(t, id, s.findItem(id).GetKey())
	}
	require.ElementsMatch(t, namesNeedingEscapes, s.listKeys(false))
	path := newRESTAPI(t, s.c, 0).mustCall("GET "+formatItemsPath(s.kind, s.name)+"/eu::7", "").decodeJSON().Path
	require.True(t, strings.HasSuffix(path, "/items/eu%3A%3A7"), path)
}

// What one interface writes under a name, the other finds under it.
func testEscapedNames(t *testing.T, s caseTarget) {
	other := s
	other.driverName = map[string]string{"REST": "gRPC", "gRPC": "REST"}[s.driverName]
	other = other.withNode(1)
	for i, name := range namesNeedingEscapes {
		s.name, other.name = name, name
		s.createItem(s.driverName, strconv.Itoa(i), time.Hour)
		require.Equal(t, strconv.Itoa(i), other.findItem(s.driverName).GetValue(), name)
	}
}

func newRoundTripTest(values ...string) func(*testing.T, caseTarget) {
	return func(t *testing.T, s caseTarget) {
		for i, value := range values {
			s.createItem(strconv.Itoa(i), value, time.Hour)
			require.Equal(t, value, s.findItem(strconv.Itoa(i)).GetValue())
		}
	}
}

func testLateRemoveKeepsItem(t *testing.T, s caseTarget) {
	s.createItem("", `"m"`, time.Hour)
	a := s.readQueue(time.Second)
	require.Len(t, a.Items, 1)
	s.c.Advance(1500 * time.Millisecond)
	require.Len(t, s.withNode(1).readQueue(time.Second).Items, 1)
	require.NoError(t, s.driver.removeBatch(t.Context(), s.name, a.ReadId))
	s.c.Advance(1500 * time.Millisecond)
	require.Equal(t, `"m"`, s.findItem("").GetValue())
}

func testTiesAcrossPages(t *testing.T, s caseTarget) {
	newSortKey := func(n float64) *pb.SortKey { return &pb.SortKey{Key: &pb.SortKey_Number{Number: n}} }
	for key, sortKey := range map[string]*pb.SortKey{
		"a": newSortKey(5), "b": newSortKey(5), "c": newSortKey(5), "z": newSortKey(0), "s": {Key: &pb.SortKey_Text{Text: "1"}}, "n": nil,
	} {
		require.NoError(t, s.driver.createItem(t.Context(), s.kind, s.name, &pb.Item{Key: key, Value: "1", SortKey: sortKey}, time.Hour))
	}
	require.Equal(t, strings.Fields("z a b c s n"), s.listKeys(false))
	require.Equal(t, strings.Fields("n s c b a z"), s.listKeys(true))
}

func testExpiredItemIsNotListed(t *testing.T, s caseTarget) {
	s.createItem("k", "1", time.Second)
	s.c.Advance(2 * time.Second)
	if s.kind != pb.Kind_QUEUE {
		require.Empty(t, s.listKeys(false))
	}
	if s.kind != pb.Kind_HASH_MAP { // A hash map has no size, and REST cannot ask for one.
		store := pb.NewMemoryStoreClient(s.c.Conn(0))
		size := store.SortedMapSize
		if s.kind == pb.Kind_QUEUE {
			size = store.QueueSize
		}
		got, err := size(t.Context(), &pb.SizeRequest{Universe: 1, Name: s.name})
		require.NoError(t, err)
		require.Zero(t, got.Size)
	}
	require.Nil(t, s.findItem("k"))
	s.createItem("k", "2", time.Hour)
	require.Equal(t, "2", s.findItem("k").GetValue())
}

// withLeader renames the structure so that node leads the partition of its key "k". After an election, it waits
// until node has its group back.
func (s caseTarget) withLeader(node int) caseTarget {
	baseName := s.name
	testutil.WaitUntilTrue(s.t, "the node leads a memory group", func() bool {
		for i := range 50 {
			if s.name = baseName + strconv.Itoa(i); findItemLeader(s.t, s.c, 1, s.kind, s.name, "k") == node {
				return true
			}
		}
		return false
	})
	return s
}

// A node restarts as a follower, replays its log, catches up and becomes leader.
func TestCaseReplayDoesNotResetTTL(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	const node = 2
	newTargetsLedByNode := func(name string) []caseTarget {
		targets := newCaseTargets(t, c, name, structureKinds...)
		for i := range targets {
			targets[i] = targets[i].withLeader(node)
		}
		return targets
	}
	write := func(targets []caseTarget, ttl time.Duration) {
		for _, s := range targets {
			s.createItem("k", "1", ttl)
		}
	}
	logged, missed, lasting := newTargetsLedByNode("logged"), newTargetsLedByNode("missed"), newTargetsLedByNode("lasting")
	write(logged, 3*time.Second)
	write(lasting, time.Hour)
	c.Stop(node)
	write(missed, 3*time.Second)
	c.Advance(5 * time.Second)
	c.Restart(node)

	for _, s := range slices.Concat(logged, missed) {
		testutil.WaitUntilTrue(t, "the restarted node leads", func() bool { return findItemLeader(t, c, 1, s.kind, s.name, "k") == node })
		require.Nil(t, s.withNode(node).findItem("k"), s.name)
	}
	for _, s := range lasting {
		require.NotNil(t, s.withNode(node).findItem("k"), s.name)
	}
}

func TestCaseQuickRestarts(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{LimitsOff: true})
	targets := newCaseTargets(t, c, "restarts", structureKinds...)
	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	var found atomic.Int64
	for _, s := range targets {
		s.createItem("k", "1", time.Hour)
		if s.kind == pb.Kind_QUEUE {
			continue
		}
		for node := range c.Nodes {
			reader := s.withNode(node)
			readers.Go(func() { readUntilCanceled(ctx, reader, &found) })
		}
	}
	for node := range c.Nodes {
		before := found.Load()
		c.Stop(node)
		c.Restart(node)
		testutil.WaitUntilTrue(t, "the node is ready", func() bool {
			response, err := httpClient.Get("http://" + c.Nodes[node].HTTP + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
		testutil.WaitUntilTrue(t, "a read has succeeded", func() bool { return found.Load() > before })
	}
	for _, s := range targets {
		require.Equal(t, "1", s.findItem("k").GetValue(), s.String())
	}
}

// readUntilCanceled counts successful reads in found. A read may fail, but must not report the key as absent.
func readUntilCanceled(ctx context.Context, s caseTarget, found *atomic.Int64) {
	for tick := time.Tick(testutil.PollInterval); ctx.Err() == nil; <-tick {
		if item, err := s.driver.getItem(ctx, s.kind, s.name, "k"); err == nil && assert.NotNil(s.t, item, s.String()) {
			found.Add(1)
		}
	}
}

// The first response stands for one that was lost with the leader.
func TestCaseRetriedDequeue(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true, HeartbeatTimeout: time.Second})
	for i := range 4 {
		newRESTAPI(t, c, 0).mustCall(restAdd, fmt.Sprintf(`{"data": %d}`, i))
	}
	read := &pb.ReadRequest{Universe: 1, Name: "q", Count: 2, WriteId: &pb.WriteId{Client: 7, Sequence: 1, FirstAttemptMs: c.Now().UnixMilli()}}
	leader := findQueueLeader(t, c, 1)
	lost, err := pb.NewMemoryStoreClient(c.Conn(leader)).QueueRead(t.Context(), read)
	require.NoError(t, err)
	c.Crash(leader)
	c.WaitHealthy()

	survivor := (leader + 1) % len(c.Nodes)
	retried, err := pb.NewMemoryStoreClient(c.Conn(survivor)).QueueRead(t.Context(), read)
	require.NoError(t, err)
	require.Equal(t, lost.ReadId, retried.ReadId)
	require.EqualExportedValues(t, lost.Items, retried.Items)
	require.Equal(t, "[2,3]", string(newRESTAPI(t, c, survivor).mustCall(restRead+"?count=9", "").decodeJSON().Data))
}

// A caller that sends no write id, as over REST, relies on its node to retry. The clock is frozen,
// so a batch that was read but whose response was lost would stay invisible.
func TestCaseRetriedDequeueWithoutAWriteID(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{LimitsOff: true, FrozenClock: true, HeartbeatTimeout: time.Second})
	const leader, items = 2, 150
	targets := newCaseTargets(t, c, "dequeue", pb.Kind_QUEUE)
	var expected []string
	for i := range targets {
		targets[i] = targets[i].withLeader(leader)
		for range items {
			expected = append(expected, strconv.Itoa(len(expected)))
			targets[i].createItem("", expected[len(expected)-1], time.Hour)
		}
	}
	taken := make(chan string, 2*len(expected))
	var readers sync.WaitGroup
	for _, s := range slices.Repeat(targets, 4) {
		readers.Go(func() {
			for {
				read, err := s.driver.readQueue(t.Context(), s.name, 1, time.Hour)
				if !assert.NoError(t, err) || len(read.Items) == 0 {
					return
				}
				taken <- read.Items[0].Value
			}
		})
	}
	got := []string{<-taken}
	c.Crash(leader)
	readers.Wait()
	for close(taken); len(taken) > 0; {
		got = append(got, <-taken)
	}
	require.ElementsMatch(t, expected, got)
}
