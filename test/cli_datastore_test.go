package test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cmd/playshard/transfer"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestDataStoreCommands(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenClock: true})
	t.Setenv("PLAYSHARD_DIR", writeClusterDir(t, c))
	t.Setenv("PLAYSHARD_ADDR", "")
	t.Setenv("PLAYSHARD_API_KEY", "")
	for name, test := range map[string]func(cliShell, *clustertest.Cluster){
		"entries": testCLIEntries, "stores": testCLIStores, "ordered": testCLIOrderedStores,
		"round trip": testImportExportRoundTrip, "bad lines": testImportRejectsBadLines, "stopped import": testStoppedImportResumes, "pace": testImportRateLimit,
		"memory round trip": testMemoryExportRoundTrip, "memory bad lines": testMemoryImportRejectsBadLines,
	} {
		t.Run(name, func(t *testing.T) { test(cliShell{T: t}, c) })
	}
}

func (s cliShell) withStdin(stdin string) cliShell {
	s.stdin = stdin
	return s
}

// createUniverse creates a universe, and returns the flag that names it.
func (s cliShell) createUniverse(c *clustertest.Cluster, request *pb.CreateUniverseRequest) string {
	c.MustCreateUniverse(0, request)
	c.WaitHealthy()
	return fmt.Sprint("--universe=", request.Universe)
}

func testCLIEntries(s cliShell, c *clustertest.Cluster) {
	type entry struct {
		Scope, Key, Version string
		UserIDs             []int64
		Metadata            map[string]int
		Deleted             bool
	}
	then := c.Now().UTC().Add(time.Minute).Format(time.RFC3339)
	first := runForJSON[entry](s, `datastore set players ana {"b":1.50,"a":[]} --user-id 007,08 --metadata {"schema":2}`).Version
	assert.Equal(s, `{"b":1.50,"a":[]}`, s.mustRun("datastore get players ana"))
	assert.Equal(s, entry{"global", "ana", first, []int64{7, 8}, map[string]int{"schema": 2}, false}, runForJSON[entry](s, "datastore get players ana"))
	s.assertFails("DataUpdateConflict", "datastore set players ana 1 --if-absent")
	s.assertFails("103: ValueNotAllowed", "datastore increment players ana")

	c.Advance(time.Hour)
	s.mustRun("datastore set players ana 5 --if-version", first)
	assert.Equal(s, "-2", s.mustRun("datastore increment players ana -7"))
	assert.Equal(s, "1", s.mustRun("datastore increment players bo --scope vip"))
	assert.Equal(s, `{"b":1.50,"a":[]}`, s.mustRun("datastore get players ana --version", first))
	assert.Equal(s, `{"b":1.50,"a":[]}`, s.mustRun("datastore get players ana --at", then))
	assert.Equal(s, `Removed "ana".`, s.mustRun("datastore remove players ana"))
	assert.Equal(s, `There was no key "ana".`, s.mustRun("datastore remove players ana"))
	_, _, status := s.runCommand("datastore get players ana")
	assert.Equal(s, 2, status)

	s.mustRun("datastore remove-version players ana", first)
	versions := runForJSON[struct{ Versions []entry }](s, "datastore versions players ana --descending --count 1 --all").Versions
	require.Len(s, versions, 2)
	assert.Equal(s, []bool{true, false}, []bool{versions[0].Deleted, versions[1].Deleted})
	assert.Regexp(s, `^SCOPE .*\nglobal +ana .* removed\nvip +bo .* 1$`, s.mustRun("datastore list players --all-scopes --show-deleted"))
	assert.Empty(s, runForJSON[struct{ Entries []entry }](s, "datastore list players").Entries)

	_, stderr, status := s.runCommand("datastore get players bo --scope vip --version", first)
	assert.Contains(s, stderr, `keeps no such version of key "bo"`)
	assert.Equal(s, 2, status)
	s.assertFails("102: KeyNameLimit", "datastore get players", strings.Repeat("k", 51))
	s.assertFails("513: AttributeFormatError", "datastore set players k 1 --metadata [1]")
	s.assertFails("must not be empty", "datastore get players k --scope=")
	s.assertFails("must be a 64-bit integer", "datastore increment players k 1.5")
	s.assertFails("give a time with its zone", "datastore get players k --at yesterday")
	s.assertFails("DatastoreNotFound", "datastore list playres")
}

func testCLIStores(s cliShell, c *clustertest.Cluster) {
	universe := s.createUniverse(c, &pb.CreateUniverseRequest{Universe: 2})
	s.mustRun("datastore set old k 1", universe)
	assert.Contains(s, s.mustRun("datastore delete old", universe), c.Now().UTC().Add(30*24*time.Hour).Format(time.RFC3339))
	s.assertFails("DatastoreDeleted", "datastore get old k", universe)
	assert.NotContains(s, s.mustRun("datastore stores", universe), "old")
	assert.Contains(s, s.mustRun("datastore stores --show-deleted", universe), "old")
	s.mustRun("datastore undelete old", universe)
	assert.Equal(s, "1", s.mustRun("datastore get old k", universe))
	assert.Contains(s, s.mustRun("datastore snapshot", universe), "Took a snapshot")
	assert.Contains(s, s.mustRun("datastore snapshot", universe), "already has a snapshot")
}

func testCLIOrderedStores(s cliShell, _ *clustertest.Cluster) {
	s.mustRun("datastore ordered set wins ana -9223372036854775808")
	s.mustRun("datastore ordered set wins gone 1")
	assert.Equal(s, "3", s.mustRun("datastore ordered increment wins bo 3"))
	s.mustRun("datastore ordered remove wins gone")
	assert.Equal(s, "3", s.mustRun("datastore ordered get wins bo"))
	assert.Equal(s, `{"entries":[{"key":"bo","value":3}]}`, s.mustRun("datastore ordered get-many wins bo gone --json"))
	assert.Regexp(s, `^KEY +VALUE\nbo +3$`, s.mustRun("datastore ordered list wins --min -5"))

	lines := s.mustRun("datastore ordered export wins")
	assert.Equal(s, `{"scope":"global","key":"ana","value":-9223372036854775808}`+"\n"+`{"scope":"global","key":"bo","value":3}`, lines)
	assert.Contains(s, s.mustRun("datastore ordered export wins", filepath.Join(s.TempDir(), "wins")), `2 entries of the scope "global"`)
	s.withStdin(lines).mustRun("datastore ordered import copy -")
	assert.Equal(s, lines, s.mustRun("datastore ordered export copy"))
	s.withStdin(`{"key":"k","value":1.0}`).assertFails("line 1: \"value\" is 1.0", "datastore ordered import copy -")
	s.withStdin(`{"key":"k","value":1,"userIds":[1]}`).assertFails(`"userIds" is unknown`, "datastore ordered import copy -")
}

func testImportExportRoundTrip(s cliShell, _ *clustertest.Cluster) {
	lines := []string{
		`{"scope":"global","key":"a/b <é>\n","value":{"z":1.50,"z":"\ud800\u0041<&>` + "\u2028" + `","a":[12345678901234567890123]}}`,
		`{"scope":"global","key":"null","value":null}`,
		`{"scope":"vip","key":"ana","value":"x","userIds":[9223372036854775807,1],"metadata":{"b":1e3,"a":{}}}`,
	}
	expected := strings.Join(lines, "\n")
	windows := "\ufeff" + strings.Join(lines, "\r\n \r\n") + "\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(windows)
	require.NoError(s, err)
	for store, text := range map[string]string{"plain": expected, "windows": windows, "utf16": utf16} {
		assert.Contains(s, s.withStdin(text).mustRun("datastore import", store, "-"), "Imported 3 entries")
		assert.Equal(s, expected, s.mustRun("datastore export", store))
	}
	assert.Equal(s, lines[2], s.mustRun("datastore export plain --scope vip"))

	var many strings.Builder
	for i := range 300 {
		fmt.Fprintf(&many, `{"Key": "%03d", "value": 0, "metadata": null}`+"\n", i)
	}
	largest := `"` + strings.Repeat("<", 4<<20-2) + `"`
	s.withStdin(many.String() + `{"key":"299","value":1}` + "\n" + `{"key":"large","value":` + largest + "}").mustRun("datastore import many - --scope eu")
	path := filepath.Join(s.TempDir(), "many.jsonl")
	assert.Equal(s, `{"entries":301}`, s.mustRun("datastore export many --json", path))
	s.mustRun("datastore import again", path)
	assert.Equal(s, "1", s.mustRun("datastore get again 299 --scope eu"), "the later of two lines wins")
	saved, err := os.ReadFile(path)
	require.NoError(s, err)
	assert.True(s, strings.HasSuffix(string(saved), largest+"}\n"))

	s.assertFails("DatastoreNotFound", "datastore export absent", path)
	kept, err := os.ReadFile(path)
	require.NoError(s, err)
	assert.True(s, bytes.Equal(saved, kept), "a failed export leaves the old file")
}

func testImportRejectsBadLines(s cliShell, _ *clustertest.Cluster) {
	for line, expected := range map[string]string{
		`[{"key":"k","value":1}]`:                "each line must be one JSON object",
		`{"key":"k","value":1},`:                 `"," follows the object`,
		`{"key":"k","value":`:                    "not one whole JSON object",
		`{"key":"k","value":NaN}`:                "not one whole JSON object",
		`{"key":"k"}`:                            `"value" is missing`,
		`{"key":7.5,"value":1}`:                  `"key" is 7.5, and must be a string`,
		`{"key":"\ud800","value":1}`:             "must be a string of Unicode text",
		`{"key":"","value":1}`:                   "KeyNameEmpty",
		`{"key":"k","value":1,"scope":""}`:       "KeyNameEmpty",
		`{"key":"k","value":1,"KEY":"l"}`:        `"key" is given twice`,
		`{"key":"k","value":1,"users":[1]}`:      `"users" is unknown`,
		`{"key":"k","value":1,"userIds":[null]}`: "must be an array of integers",
		`{"key":"k","value":1,"metadata":3}`:     "AttributeFormatError",
		"{\"key\":\"caf\xe9\",\"value\":1}":      "not valid UTF-8",
	} {
		input := s.withStdin(`{"key":"fine","value":1}` + "\n\n" + line + "\n")
		input.assertFails("nothing was imported: line 3: ", "datastore import bad -")
		input.assertFails(expected, "datastore import bad -")
	}
	s.withStdin(`{"key":"k","value":1}`).mustRun("datastore import bad - --dry-run")
	s.withStdin(`{"key":"k","value":1}`).assertFails("there is no line 2", "datastore import bad - --from-line 2")
	s.assertFails("DatastoreNotFound", "datastore list bad")
}

func testStoppedImportResumes(s cliShell, c *clustertest.Cluster) {
	universe := s.createUniverse(c, &pb.CreateUniverseRequest{Universe: 3})
	key, err := pb.NewControlClient(c.Conn(0)).CreateKey(s.Context(), &pb.CreateKeyRequest{Key: &pb.ApiKey{
		Name: "no updates", Universes: []int64{3}, Permissions: []string{string(pb.PermitStoreCreate), string(pb.PermitEntryCreate)},
	}})
	require.NoError(s, err)
	c.WaitHealthy()
	input := s.withStdin(`{"key":"a","value":1}` + "\n" + `{"key":"b","value":2}` + "\n" + `{"key":"a","value":3}`)
	_, stderr, status := input.runCommand("datastore import s -", universe, "--api-key", key.Secret)
	assert.Equal(s, 1, status)
	assert.Regexp(s, `(?s)lacks universe:read.*line 3: .*AccessDenied.* after 2 of 3 entries.*--from-line 3\n$`, stderr)
	assert.Contains(s, input.mustRun("datastore import s - --from-line 3", universe), "Imported 1 entry")
	assert.Equal(s, "3", s.mustRun("datastore get s a", universe))
}

func testImportRateLimit(s cliShell, c *clustertest.Cluster) {
	universe := s.createUniverse(c, &pb.CreateUniverseRequest{Universe: 4, Overrides: &pb.Limits{DataKeyWriteBytes: new(int64(1024))}})
	const lines = `{"key":"hot","value":2}` + "\n" + `{"key":"cold","value":2}`

	// At one request a minute, the second entry would be sent after the deadline.
	ctx, cancel := context.WithTimeout(s.Context(), 50*time.Second)
	defer cancel()
	dialled, err := client.Dial(ctx, client.Config{Addrs: c.Addrs(), APIKey: c.APIKey})
	require.NoError(s, err)
	defer dialled.Close()
	store := &transfer.Store{Client: dialled, Universe: 4, Kind: pb.Kind_DATA_STORE, Name: "slow", Sizes: pb.DefaultLimits().DataSizes(), Progress: func(int64) {}}
	store.Pace = transfer.FixedPace(1)
	written, err := transfer.Import(ctx, store, strings.NewReader(lines), 1)
	assert.ErrorContains(s, err, "would exceed context deadline")
	assert.EqualValues(s, 1, written)

	// The import waits until an exhausted limit has capacity again.
	s.mustRun("datastore set s hot 1", universe)
	c.Advance(time.Minute - 100*time.Millisecond)
	var importing sync.WaitGroup
	importing.Go(func() {
		_, stderr, status := s.withStdin(lines).runCommand("datastore import s -", universe)
		assert.Zero(s, status, stderr)
	})
	assert.Eventually(s, func() bool {
		_, _, status := s.runCommand("datastore get s cold", universe)
		return status == 0
	}, 30*time.Second, 20*time.Millisecond)
	c.Advance(time.Minute)
	importing.Wait()
	assert.Equal(s, "2", s.mustRun("datastore get s hot", universe))
}
