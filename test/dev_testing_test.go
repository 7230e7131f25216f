package test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/proto/wire"
	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

// writeFixtures returns a new directory that has a file for each path.
func writeFixtures(t *testing.T, contentByPath map[string]string) string {
	files, directory := fstest.MapFS{}, t.TempDir()
	for path, content := range contentByPath {
		files[path] = &fstest.MapFile{Data: []byte(content)}
	}
	require.NoError(t, os.CopyFS(directory, files))
	return directory
}

// devFixture is a dev cluster of three processes, with a Go client and a connection to each node.
type devFixture struct {
	*devcluster.Cluster
	client *client.Client
	conns  []*grpc.ClientConn
}

func (f devFixture) advanceClock(t *testing.T, duration string) {
	runDevCommand(t, f.Cluster, "dev", "clock", "advance", duration)
}

func TestDevClusterUnderTestControl(t *testing.T) {
	t.Parallel()
	fixtures := writeFixtures(t, map[string]string{
		"README.md":                 "Notes are ignored.",
		"hashmap/eu%2Fcoins.jsonl":  `{"key":"ana","value":100}`,
		"sortedmap/ranks.jsonl":     `{"key":"ana","value":1,"sortKey":90}`,
		"queue/lobby.jsonl":         `{"value":"b"}` + "\n" + `{"value":"a"}`,
		"datastore/players.jsonl":   `{"key":"ana","value":{"level":4}}`,
		"ordered/high-scores.JSONL": `{"key":"ana","value":7}`,
	})
	f := devFixture{Cluster: devcluster.Start(t, "--fixtures", fixtures)}
	var err error
	f.client, err = client.Dial(t.Context(), client.Config{Addrs: f.Addrs(), APIKey: f.Info().APIKey, Universe: 1, RetryFor: testutil.Timeout})
	require.NoError(t, err)
	defer f.client.Close()
	for _, address := range f.Addrs() {
		conn, err := grpc.NewClient(address, append(wire.DialOptions(), wire.WithTLS(nil), wire.WithAPIKey(f.Info().APIKey))...)
		require.NoError(t, err)
		defer conn.Close()
		f.conns = append(f.conns, conn)
	}

	t.Run("fixtures", f.testFixturesAreLoaded)
	t.Run("exact times", f.testTimesIsExactAcrossNodes)
	t.Run("advance", f.testAdvancePassesTime)
	t.Run("advance under writes", f.testAdvanceFailsNoWrite)
	t.Run("restarts", func(t *testing.T) { f.testRestartsKeepClock(t, fixtures) })
}

func (f devFixture) testFixturesAreLoaded(t *testing.T) {
	require.Contains(t, f.Output(), "Loaded 6 entries")
	require.Contains(t, f.Output(), "121000 request units a minute", "the limits are on again")
	for line, expected := range map[string]string{
		"hashmap get eu/coins ana": `^100\n`, "sortedmap get ranks ana --json": `"sortKey":90`, "queue export lobby": `"b".*\n.*"a"`,
		"datastore get players ana": `{"level":4}`, "datastore ordered get high-scores ana": `^7\n`,
	} {
		assert.Regexp(t, expected, runDevCommand(t, f.Cluster, strings.Fields(line)...))
	}
}

func (f devFixture) testTimesIsExactAcrossNodes(t *testing.T) {
	runDevCommand(t, f.Cluster, "dev", "fault", "add", "--failure", "throttled", "--method", "HashMapGet", "--structure", "hot", "--times", "25")
	var throttledCount atomic.Int64
	var callers sync.WaitGroup
	for i := range 60 {
		callers.Go(func() {
			_, err := pb.NewMemoryStoreClient(f.conns[i%len(f.conns)]).HashMapGet(t.Context(), &pb.GetRequest{Universe: 1, Name: "hot", Key: "k"})
			if err != nil && pb.ErrorFrom(err).Throttled() {
				throttledCount.Add(1)
			}
		})
	}
	callers.Wait()
	require.EqualValues(t, 25, throttledCount.Load())
	require.JSONEq(t, `{"faults": [{"id": 1, "failure": "throttled", "latencyMs": 0, "method": "HashMapGet", "structure": "hot", "skip": 0, "times": 25, "injected": 25}]}`,
		runDevCommand(t, f.Cluster, "dev", "fault", "list", "--json"))
	require.Equal(t, "Faults cleared: 1.\n", runDevCommand(t, f.Cluster, "dev", "fault", "clear"))
}

func (f devFixture) testAdvancePassesTime(t *testing.T) {
	ctx := t.Context()
	boosts, players := client.NewHashMap[int](f.client, "boosts"), client.NewDataStore[int](f.client, "saves")
	queue, locks := client.NewQueue[string](f.client, "lobby").WithInvisibility(time.Hour), client.NewLocks(f.client, "locks").WithTTL(time.Hour)
	_, setErr := boosts.Set(ctx, "ana", 2, client.TTL(time.Hour))
	_, readErr := queue.Read(ctx, 2)
	_, lockErr := locks.Take(ctx, "boss")
	oldVersion, saveErr := players.Set(ctx, "ana", 1)
	require.NoError(t, errors.Join(setErr, readErr, lockErr, saveErr))
	runDevCommand(t, f.Cluster, "datastore", "snapshot")

	f.advanceClock(t, "24h")
	_, found, err := boosts.Get(ctx, "ana")
	require.NoError(t, err)
	require.False(t, found)
	batch, err := queue.Read(ctx, 2)
	require.NoError(t, err)
	require.Equal(t, []string{"b", "a"}, batch.Values())
	lease, err := locks.Take(ctx, "boss")
	require.NoError(t, err)
	require.NotZero(t, lease.Token)
	require.Contains(t, runDevCommand(t, f.Cluster, "datastore", "snapshot", "--json"), `"taken":true`)

	_, err = players.Set(ctx, "ana", 2)
	require.NoError(t, err)
	f.advanceClock(t, "29d")
	runDevCommand(t, f.Cluster, "datastore", "get", "saves", "ana", "--version", oldVersion)
	f.advanceClock(t, "2d")
	testutil.WaitUntilTrue(t, "the old version is purged", func() bool {
		if _, found, err := players.GetVersion(ctx, "ana", oldVersion); err == nil && !found {
			return true
		}
		f.advanceClock(t, "1h") // A change of leader during the advance defers the purge by this much.
		return false
	})
}

// sumDurableTerms adds up the raft terms of the durable group's replicas, so every election raises its result.
func (f devFixture) sumDurableTerms(t *testing.T) (sum float64) {
	for _, node := range f.Info().Nodes {
		sum += testutil.ScrapeMetrics(t, node.HTTP, f.Info().APIKey).SumByLabel("playshard_raft_term", "group")["durable-0"]
	}
	require.Positive(t, sum)
	return sum
}

// The exception is a write that an election interrupts: its write id may have expired by the time of the retry.
func (f devFixture) testAdvanceFailsNoWrite(t *testing.T) {
	const writerCount, writesEach = 4, 30
	ctx, counters := t.Context(), client.NewDataStore[int](f.client, "counters")
	termsBefore := f.sumDurableTerms(t)
	var unknownCount atomic.Int64
	var writers sync.WaitGroup
	for i := range writerCount {
		dev := pb.NewDevClient(f.conns[i%len(f.conns)])
		writers.Go(func() {
			for j := range writesEach {
				_, err := f.client.Do(ctx, &pb.Call{Request: &pb.Call_Data{Data: &pb.DataCall{Request: &pb.DataCall_Increment{
					Increment: &pb.IncrementEntryRequest{Universe: 1, Store: "counters", Key: "k", Delta: 1},
				}}}})
				if err != nil && assert.ErrorIs(t, err, client.ErrOutcomeUnknown) {
					unknownCount.Add(1)
				}
				if j%10 == 0 {
					_, err = dev.AdvanceClock(ctx, &pb.AdvanceClockRequest{DurationMs: time.Hour.Milliseconds()})
					assert.NoError(t, err)
				}
			}
		})
	}
	writers.Wait()
	sum, _, err := counters.Get(ctx, "k")
	require.NoError(t, err)
	if f.sumDurableTerms(t) == termsBefore {
		require.Zero(t, unknownCount.Load(), "writes failed without an election")
	}
	require.LessOrEqual(t, sum, writerCount*writesEach)
	require.GreaterOrEqual(t, sum, writerCount*writesEach-int(unknownCount.Load()))
}

func (f devFixture) testRestartsKeepClock(t *testing.T, fixtures string) {
	type clock struct{ NowMs, OffsetMs int64 }
	readClock := func(node int) (result clock) {
		require.NoError(t, json.Unmarshal([]byte(runDevCommand(t, f.Cluster, "dev", "clock", "show", "--json", "--addr", f.Addrs()[node])), &result))
		return result
	}
	runDevCommand(t, f.Cluster, "dev", "kill", "n3")
	if runtime.GOOS != "windows" {
		runDevCommand(t, f.Cluster, "dev", "pause", "n2")
	}
	f.advanceClock(t, "3650d")
	if runtime.GOOS != "windows" {
		runDevCommand(t, f.Cluster, "dev", "resume", "n2")
	}
	expected := readClock(0)
	requireClock := func(node int) {
		actual := readClock(node)
		require.Equal(t, expected.OffsetMs, actual.OffsetMs)
		require.WithinRange(t, time.UnixMilli(actual.NowMs), time.UnixMilli(expected.NowMs).Add(-time.Second), time.UnixMilli(expected.NowMs).Add(time.Hour))
	}
	requireClock(1)
	runDevCommand(t, f.Cluster, "dev", "start", "n3")
	requireClock(2)
	runDevCommand(t, f.Cluster, "dev", "fault", "add", "--failure", "throttled")
	f.Kill()

	// Invalid fixtures keep even --fresh from erasing the cluster.
	_, err := f.Run("dev", "--fresh", "--fixtures", writeFixtures(t, map[string]string{"queue/q.jsonl": "{}"}))
	requireOneLineError(t, err, `"value" is missing`)
	_, err = f.Run("dev", "--fixtures", fixtures)
	requireOneLineError(t, err, "already holds a cluster; add --fresh")
	f.Resume()
	requireClock(0)
	require.Equal(t, "2\n", runDevCommand(t, f.Cluster, "datastore", "get", "saves", "ana"), "the data stays, and the fault does not")
}

func TestDevRejectsBadFixtures(t *testing.T) {
	t.Parallel()
	const line = `{"key":"k","value":1}`
	largeLine := `{"key":"k","value":"` + strings.Repeat("x", 30_000) + `"}`
	for expected, files := range map[string]map[string]string{
		"holds no fixture":                              {"README.md": ""},
		"coins.jsonl is not a directory of fixtures":    {"coins.jsonl": line},
		"coins.json is not a .jsonl file":               {"hashmap/coins.json": line},
		"write a percent sign as %25":                   {"hashmap/5%.jsonl": line},
		`s.jsonl: line 2: "value" is 1.5`:               {"hashmap/m.jsonl": line, "ordered/s.jsonl": line + "\n" + `{"key":"k","value":1.5}`},
		"c.jsonl: line 1: the items up to it have 9000": {"hashmap/a.jsonl": largeLine, "hashmap/b.jsonl": largeLine, "sortedmap/c.jsonl": largeLine},
	} {
		directory := filepath.Join(t.TempDir(), "cluster")
		port := strconv.Itoa(testutil.FreePorts(t))
		_, err := devcluster.Run(t, "dev", "--users", "0", "--dir", directory, "--port", port, "--fixtures", writeFixtures(t, files))
		requireOneLineError(t, err, expected)
		require.NoDirExists(t, directory)
	}
}
