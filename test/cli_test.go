package test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/cmd/playshard/cli"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/devcluster"
)

// cliShell runs commands in this process. A command is a line, split at spaces, and any more arguments.
type cliShell struct {
	*testing.T
	stdin string
}

func (s cliShell) runCommand(line string, more ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	status = cli.Main(append(strings.Fields(line), more...), strings.NewReader(s.stdin), &out, &errs)
	return out.String(), errs.String(), status
}

func (s cliShell) mustRun(line string, more ...string) string {
	s.Helper()
	stdout, stderr, status := s.runCommand(line, more...)
	require.Zero(s, status, "%s: %s", line, stderr)
	return strings.TrimSuffix(stdout, "\n")
}

func (s cliShell) assertFails(expected, line string, more ...string) {
	s.Helper()
	stdout, stderr, status := s.runCommand(line, more...)
	assert.NotZero(s, status, line)
	assert.Empty(s, stdout, line)
	assert.Regexp(s, `^playshard: [^\n\x1b]+\n$`, stderr, line)
	assert.Contains(s, stderr, expected, line)
}

func runForJSON[T any](s cliShell, line string, more ...string) (result T) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.mustRun(line, append(more, "--json")...)), &result))
	return result
}

type cliPage struct {
	Items []struct {
		Key           string
		Value         any
		SortKey       any
		HiddenUntilMs int64
	}
	NextPageToken, ReadID string
	Units                 int
}

func (p cliPage) joinKeys() string {
	var keys []string
	for _, item := range p.Items {
		keys = append(keys, item.Key)
	}
	return strings.Join(keys, " ")
}

// writeClusterDir returns a directory that names a cluster as `playshard dev` would.
func writeClusterDir(t *testing.T, c *clustertest.Cluster) string {
	info := local.Info{APIKey: c.APIKey}
	for _, node := range c.Nodes {
		info.Nodes = append(info.Nodes, local.NodeInfo{Name: node.Name, GRPC: node.GRPC, HTTP: node.HTTP})
	}
	content, err := json.Marshal(info)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "cluster.json"), content, 0o600))
	return dir
}

func TestCommandLine(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	t.Setenv("PLAYSHARD_DIR", writeClusterDir(t, c))
	t.Setenv("PLAYSHARD_ADDR", "")
	t.Setenv("PLAYSHARD_API_KEY", "")
	for name, test := range map[string]func(cliShell){
		"hashmap": testCLIHashMap, "sortedmap": testCLISortedMap, "queue": testCLIQueue, "update": testCLIUpdate, "escapes": testCLIEscapesControlCharacters,
		"universe": testCLIUniverse, "limits": testCLILimitFlags, "key": testCLIKeys, "bad arguments": testCLIRejectsBadArguments,
		"throttled listing":   testCLIThrottledListing,
		"finding the cluster": func(s cliShell) { testCLIFindsCluster(s, c) },
	} {
		t.Run(name, func(t *testing.T) { test(cliShell{T: t}) })
	}
	t.Run("status and outages", func(t *testing.T) { testCLIReportsOutages(cliShell{T: t}, c) })
}

func testCLIHashMap(s cliShell) {
	const value = `{"z":12345678901234567890,"a":"<b>&é😀"}`
	assert.Equal(s, `Created "ana".`, s.mustRun("hashmap set bags ana 1"))
	assert.JSONEq(s, `{"overwrote":true,"units":1}`, s.mustRun("hashmap set bags ana --json --ttl 7d", value))
	assert.Equal(s, value, s.mustRun("hashmap get bags ana"))
	assert.Contains(s, s.mustRun("hashmap get bags ana --json"), `"value":`+value)

	s.mustRun("hashmap set bags -1 --ttl 60 -2.5 --json")
	assert.Equal(s, "-2.5", s.mustRun("hashmap get bags -1"))
	cliShell{s.T, "\ufeff[1,\r\n 2]\r\n"}.mustRun("hashmap set bags piped -")
	assert.Equal(s, "[1,2]", s.mustRun("hashmap get bags piped"))
	s.mustRun("hashmap set bags text --string -- --hello")
	assert.Equal(s, `"--hello"`, s.mustRun("hashmap get bags text"))

	assert.Equal(s, "text ana", runForJSON[cliPage](s, "hashmap get-many bags text absent ana").joinKeys())
	first := runForJSON[cliPage](s, "hashmap list bags --count 1")
	rest := runForJSON[cliPage](s, "hashmap list bags --count 1 --all --page-token", first.NextPageToken)
	assert.ElementsMatch(s, []string{"ana", "-1", "piped", "text"}, strings.Fields(first.joinKeys()+" "+rest.joinKeys()))
	assert.Empty(s, runForJSON[cliPage](s, "hashmap list bags --scope test").Items)

	s.mustRun("hashmap remove bags ana")
	_, stderr, status := s.runCommand("hashmap get bags ana")
	assert.Equal(s, 2, status, stderr)
}

func testCLISortedMap(s cliShell) {
	for key, sortKey := range map[string]string{"fox": "-2", "zero": "0", "cat": "1e1", "empty": "", "dog": `"10"`, "gnu": "nan"} {
		s.mustRun("sortedmap set zoo "+key+" 1 --sort-key", sortKey)
	}
	s.mustRun("sortedmap set zoo bee -1")
	var sortKeys []any
	for _, item := range runForJSON[cliPage](s, "sortedmap range zoo --all --count 2").Items {
		sortKeys = append(sortKeys, item.SortKey)
	}
	assert.Equal(s, []any{-2.0, 0.0, 10.0, "", "10", "nan", nil}, sortKeys)
	assert.Equal(s, "cat zero", runForJSON[cliPage](s, "sortedmap range zoo --descending --lower-sort-key -2 --upper-sort-key 11").joinKeys())
	assert.Equal(s, "bee", runForJSON[cliPage](s, "sortedmap range zoo --lower-key a --upper-key c").joinKeys())
	assert.Equal(s, "-1", s.mustRun("sortedmap get zoo bee"))
	s.mustRun("sortedmap remove zoo bee")
	assert.Equal(s, "6", s.mustRun("sortedmap size zoo"))
	assert.Regexp(s, `sortedmap +zoo +6 `, s.mustRun("structures --all"))
}

func testCLIThrottledListing(s cliShell) {
	s.mustRun("universe create 9 --partition-units 5")
	for _, key := range []string{"a", "b", "c"} {
		s.mustRun("sortedmap set --universe 9 m", key, "1")
	}
	stdout, stderr, status := s.runCommand("sortedmap range m --universe 9 --count 1 --all --json")
	assert.Equal(s, 1, status)
	var paid cliPage
	require.NoError(s, json.Unmarshal([]byte(stdout), &paid))
	assert.Equal(s, "a b", paid.joinKeys())
	assert.Equal(s, 2, paid.Units)
	assert.Regexp(s, "PartitionRequestsOverLimit.*--page-token "+paid.NextPageToken, stderr)

	s.mustRun("universe set 9 --partition-units default")
	assert.Equal(s, "c", runForJSON[cliPage](s, "sortedmap range m --universe 9 --page-token", paid.NextPageToken).joinKeys())
	assert.Equal(s, 512, runForJSON[cliPage](s, "hashmap list m --universe 9").Units)
	assert.Equal(s, 2, runForJSON[cliPage](s, "hashmap get-many m a b --universe 9").Units)
}

func testCLIQueue(s cliShell) {
	assert.Regexp(s, `^[0-9a-f]{32}$`, s.mustRun("queue add jobs -1 --priority -3"))
	s.mustRun("queue add jobs urgent --string --priority 0.5")
	assert.Equal(s, "No items.", s.mustRun("queue read jobs --count 3 --all-or-nothing --wait 10ms"))
	read := runForJSON[cliPage](s, "queue read jobs --wait forever --invisibility 1m")
	require.Len(s, read.Items, 1)
	assert.Equal(s, "urgent", read.Items[0].Value)

	peeked := runForJSON[cliPage](s, "queue peek jobs")
	require.Len(s, peeked.Items, 2)
	assert.Positive(s, peeked.Items[0].HiddenUntilMs)
	assert.Equal(s, "1", s.mustRun("queue size jobs --exclude-invisible"))
	assert.Equal(s, "2", s.mustRun("queue size jobs"))
	s.mustRun("queue remove jobs", read.ReadID)
	assert.Equal(s, "1", s.mustRun("queue size jobs"))
}

// playshard itself is the one transform that every platform has. This one queues the old value, and
// prints a new one.
func testCLIUpdate(s cliShell) {
	binary := devcluster.BuildBinary(s.T)
	s.mustRun("sortedmap set updated k 41 --sort-key 7")
	written := s.mustRun("sortedmap update updated k --", binary, "queue", "add", "seen", "-", "--json")
	assert.Equal(s, written, s.mustRun("sortedmap get updated k"))
	assert.Equal(s, 7.0, runForJSON[cliPage](s, "sortedmap range updated").Items[0].SortKey)
	assert.Equal(s, 41.0, runForJSON[cliPage](s, "queue peek seen").Items[0].Value)

	assert.Equal(s, "1", s.mustRun("hashmap update updated -5 --", binary, "queue", "size", "seen"))
	s.assertFails("TransformCallbackFailed", "hashmap update updated -5 --", filepath.Join(s.TempDir(), "absent"))
	assert.Equal(s, "1", s.mustRun("hashmap get updated -5"))
}

func testCLIEscapesControlCharacters(s cliShell) {
	const text = "a\u009b2J\u202e\x7f"
	s.mustRun("sortedmap set --string", text, text, text+"\x1b[2J", "--sort-key", text+"\x1b\n\t")
	s.mustRun("queue add --string", text, text)
	for _, printed := range []string{
		s.mustRun("sortedmap range", text), s.mustRun("sortedmap range --json", text), s.mustRun("sortedmap get", text, text),
		s.mustRun("queue peek", text), s.mustRun("queue read", text), s.mustRun("structures --all"), s.mustRun("structures --all --json"),
	} {
		assert.Contains(s, printed, `a\u009b2J\u202e\u007f`)
		assert.False(s, strings.ContainsAny(printed, "\x1b\x7f\t\u009b\u202e"), "%q", printed)
	}
	assert.Equal(s, text, runForJSON[cliPage](s, "sortedmap range", text).joinKeys())
	s.assertFails(`\u001b[2J`, "status", "--\x1b[2J")
}

type cliUniverseJSON struct {
	ID, Users         int64
	LimitsOff         bool
	Live              struct{ RequestUnits int64 }
	Limits, Overrides map[string]int64
}

func testCLIUniverse(s cliShell) {
	assert.EqualValues(s, 121_000, runForJSON[cliUniverseJSON](s, "universe show").Live.RequestUnits)
	assert.EqualValues(s, 2200, runForJSON[cliUniverseJSON](s, "universe create 7 --users 10 --label arena").Live.RequestUnits)
	s.assertFails("exists", "universe create 7")
	assert.Regexp(s, `\n7 +10 +roblox +2200 +\d+ +arena`, s.mustRun("universe list"))

	s.mustRun("universe set 7 --key-write-units 1")
	s.mustRun("hashmap set m k 1 --universe 7")
	s.assertFails("PartitionRequestsOverLimit", "hashmap set m k 2 --universe 7")
	changed := runForJSON[cliUniverseJSON](s, "universe set 7 --limits off")
	assert.True(s, changed.LimitsOff)
	assert.EqualValues(s, 10, changed.Users)
	s.mustRun("hashmap set m k 3 --universe 7 --scope test")

	s.mustRun("universe flush 7")
	s.assertFails("has no key", "hashmap get m k --universe 7")
	assert.Equal(s, "3", s.mustRun("hashmap get m k --universe 7 --scope TEST"))
	s.mustRun("universe delete 7")
	s.assertFails("universe 7 does not exist", "universe show 7")
	s.assertFails("UnpublishedPlace", "hashmap get m k --universe 7")
}

func testCLILimitFlags(s cliShell) {
	s.mustRun("universe create 8")
	fields := (&pb.Limits{}).ProtoReflect().Descriptor().Fields()
	help := s.mustRun("universe set --help")
	var resetPrevious []string
	for i := range fields.Len() {
		flag, name := "--"+strings.ReplaceAll(string(fields.Get(i).Name()), "_", "-"), fields.Get(i).JSONName()
		assert.Regexp(s, flag+` (int|size) +\w`, help, "the flag has a description")
		set := runForJSON[cliUniverseJSON](s, "universe set 8", append(resetPrevious, flag, "77")...)
		assert.Equal(s, map[string]int64{name: 77}, set.Overrides)
		assert.EqualValues(s, 77, set.Limits[name])
		resetPrevious = []string{flag, "default"}
	}
	assert.Empty(s, runForJSON[cliUniverseJSON](s, "universe set 8", resetPrevious...).Overrides)
}

func testCLIKeys(s cliShell) {
	game := s.mustRun("key create game")
	s.mustRun("queue add keyed 1 --api-key", game)
	s.assertFails("AccessDenied", "key list --api-key", game)

	reader := runForJSON[struct {
		Secret string
		Key    struct{ ID string }
	}](s, "key create reader --all-universes --permission memory-store.queue:dequeue --cidr 127.0.0.0/8 --expires-in 1d")
	assert.Equal(s, "1", s.mustRun("queue size keyed --api-key", reader.Secret))
	s.assertFails("AccessDenied", "queue add keyed 2 --api-key", reader.Secret)
	assert.Regexp(s, reader.Key.ID+` +reader +all +20\S+ +127.0.0.0/8 +memory-store.queue:dequeue`, s.mustRun("key list"))
	assert.NotContains(s, s.mustRun("key list --json"), reader.Secret)

	s.mustRun("key revoke", reader.Key.ID)
	s.assertFails("AccessDenied", "queue size keyed --api-key", reader.Secret)
	s.mustRun("status --api-key", s.mustRun("key create operator --admin"))
}

func testCLIRejectsBadArguments(s cliShell) {
	for line, expected := range map[string]string{
		"hashmop":                              "unknown command",
		"hashmap sett m k 1 --ttl 5":           `unknown command "sett"`,
		"hashmap set m k":                      "VALUE is missing",
		"hashmap get m k extra":                "one too many",
		"hashmap set m k hello":                "--string",
		"hashmap set m k \xff --string":        "UTF-8",
		"hashmap set m k null":                 "InvalidRequest",
		"hashmap set m k 1 --ttl soon":         "--ttl",
		"hashmap set m k -1 --ttl":             "needs an argument",
		"hashmap set m k 1 --ttl 1e300":        "--ttl",
		"hashmap set m k 1 --ttl 46d":          "InvalidExpirationTime",
		"hashmap set m k 1 --ttl -1":           "InvalidExpirationTime",
		"hashmap list m --count 201":           "200",
		"hashmap get m k --scope prod":         "live or test",
		"sortedmap set m k 1 --sort-key 1e999": "--sort-key",
		"queue add q 1 --priority NaN":         "InvalidRequest",
		"queue read q --wait -2":               "InvalidRequest",
		"universe show -1":                     "whole number",
		"universe delete":                      "ID is missing",
		"universe set":                         "nothing to set",
		"universe set --users -1":              "InvalidRequest",
		"universe set --limits no":             "roblox or off",
		"key create k --permission fly":        "fly",
		"key create k --permission=":           "cannot be empty",
		"key create k --admin --universe 1":    "admin",
		"key revoke nobody":                    "nobody",
	} {
		s.assertFails(expected, line)
	}
	cliShell{s.T, strings.Repeat("1", 5<<20)}.assertFails("ItemValueSizeTooLarge", "hashmap set m k -")
	s.assertFails("has no key", "hashmap get m k")
}

func testCLIFindsCluster(s cliShell, c *clustertest.Cluster) {
	addr, empty := c.Nodes[1].GRPC, s.TempDir()
	s.assertFails("playshard dev", "status --dir", empty)
	s.assertFails("--api-key", "status --addr", addr)
	s.assertFails("host:port", "status --api-key k --addr", "http://"+addr)
	s.mustRun("status --dir", empty, "--addr", addr, "--api-key", c.APIKey)

	s.Setenv("PLAYSHARD_DIR", empty)
	s.Setenv("PLAYSHARD_ADDR", strings.Join(c.Addrs(), ","))
	s.Setenv("PLAYSHARD_API_KEY", c.APIKey)
	s.mustRun("queue size found")
	assert.NotContains(s, s.mustRun("status --help"), c.APIKey)
	s.assertFails("AccessDenied", "status --api-key wrong")
	s.assertFails("playshard dev", "queue size found --dir", empty)
}

func testCLIReportsOutages(s cliShell, c *clustertest.Cluster) {
	type status struct {
		Healthy *bool
		Nodes   []struct{ Name, State string }
		Groups  []struct {
			ID, Leader string
			Replicas   []string
		}
	}
	c.WaitHealthy()
	whole := runForJSON[status](s, "status")
	assert.Equal(s, new(true), whole.Healthy)
	assert.Equal(s, []struct{ Name, State string }{{"n1", "up"}, {"n2", "up"}, {"n3", "up"}}, whole.Nodes)
	require.Len(s, whole.Groups, 5)
	for _, group := range whole.Groups {
		assert.NotEmpty(s, group.ID)
		assert.Contains(s, group.Replicas, group.Leader)
	}

	c.Stop(0)
	s.mustRun("hashmap set outage k 1")
	require.Eventually(s, func() bool { return !*runForJSON[status](s, "status").Healthy }, 30*time.Second, 50*time.Millisecond)
	assert.Contains(s, s.mustRun("status"), "not healthy")

	c.Crash(1)
	c.Crash(2)
	s.assertFails("no node answers at "+c.Nodes[0].GRPC, "status")
	s.assertFails("no node answers at "+c.Nodes[0].GRPC, "hashmap get outage k")
}
