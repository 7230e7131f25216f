package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func testMemoryExportRoundTrip(s cliShell, c *clustertest.Cluster) {
	for command, lines := range map[string]struct{ input, exported string }{
		"hashmap": {
			"\ufeff" + `{"Key": 7, "value": {"b": 1.50, "a": []}, "TTL": "1h"}` + "\r\n\r\n",
			`{"key":"7","value":{"b":1.50,"a":[]},"ttl":3590}`,
		},
		"sortedmap": {
			`{"key":"none","value":"","sortKey":null}
{"key":"text","value":2,"sortKey":"","ttl":"20"}
{"key":"zero","value":1,"sortKey":5}
{"key":"zero","value":[],"sortKey":0,"ttl":10.5}`,
			`{"key":"zero","value":[],"sortKey":0,"ttl":1}
{"key":"text","value":2,"sortKey":"","ttl":10}
{"key":"none","value":"","ttl":3887990}`,
		},
		"queue": {
			`{"value":"b","ttl":60}` + "\n" + `{"value":"a","ttl":60}` + "\n" + `{"value":"first","priority":1.5,"ttl":60}`,
			`{"value":"first","priority":1.5,"ttl":50}` + "\n" + `{"value":"b","ttl":50}` + "\n" + `{"value":"a","ttl":50}`,
		},
	} {
		s.withStdin(lines.input).mustRun(command + " import original - --scope test")
		c.Advance(10 * time.Second)
		assert.Equal(s, lines.exported, s.mustRun(command+" export original --scope test"))
		assert.Empty(s, s.mustRun(command+" export original"), "LIVE has none of TEST's items")

		path := filepath.Join(s.TempDir(), "items.jsonl")
		s.mustRun(command+" export original --scope test", path)
		s.mustRun(command+" import copy", path)
		assert.Equal(s, lines.exported, s.mustRun(command+" export copy"))
	}
	s.mustRun("queue read copy")
	assert.Contains(s, s.mustRun("queue export copy"), `"first"`, "a hidden item is exported")

	s.createUniverse(c, &pb.CreateUniverseRequest{Universe: 5, Overrides: &pb.Limits{PageItems: new(int64(7))}})
	var queue []string
	for i := range 20 {
		queue = append(queue, fmt.Sprintf(`{"value":%d,"ttl":60}`, i))
	}
	s.withStdin(strings.Join(queue, "\n")).mustRun("queue import paged - --universe 5")
	assert.Equal(s, strings.Join(queue, "\n"), s.mustRun("queue export paged --universe 5"))
}

func testMemoryImportRejectsBadLines(s cliShell, c *clustertest.Cluster) {
	universe := s.createUniverse(c, &pb.CreateUniverseRequest{Universe: 6, Overrides: &pb.Limits{
		StructureItems: new(int64(2)), StructureBytes: new(int64(50)), MemoryQuotaBytes: new(int64(100)), ValueBytes: new(int64(200)),
	}})
	newText := func(length int) string { return `"` + strings.Repeat("x", length) + `"` }
	for _, row := range []struct{ command, line, expected string }{
		{"hashmap", `{"value":1}`, `line 2: "key" is missing`},
		{"hashmap", `{"key":"k","value":null}`, "value must not be null"},
		{"hashmap", `{"key":"k","value":1,"sortKey":1}`, `"sortKey" is unknown; a line may have key, value, ttl`},
		{"hashmap", `{"key":` + newText(129) + `,"value":1}`, "key has 129 characters; the limit is 128"},
		{"hashmap", `{"key":"k","value":` + newText(199) + `}`, "value is 201 bytes of JSON; the limit is 200"},
		{"hashmap", `{"key":"k","value":` + newText(96) + `}`, "101 bytes; the universe's memory quota is 100"},
		{"hashmap", `{"key":"k","value":1,"ttl":0}`, `"ttl" is 0, and must be at least 1 ms`},
		{"hashmap", `{"key":"k","value":1,"ttl":"46d"}`, "must be 0 to 3888000 seconds"},
		{"sortedmap", `{"key":"k","value":1,"sortKey":true}`, `"sortKey" is true`},
		{"sortedmap", `{"key":"k","value":1,"sortKey":` + newText(129) + `}`, "sortKey has 129 characters"},
		{"sortedmap", `{"key":"k","value":` + newText(46) + `}`, "51 bytes; the limit of one structure is 50"},
		{"queue", `{"key":"k","value":1}`, `"key" is unknown`},
		{"queue", `{"value":1,"priority":"NaN"}`, "priority must be a finite number"},
		{"queue", `{"value":1}` + "\n" + `{"value":1}`, "line 3: it is item 3; the limit of one structure is 2 items"},
	} {
		validLine := `{"key":"a","value":1}`
		if row.command == "queue" {
			validLine = `{"value":1}`
		}
		path := filepath.Join(s.TempDir(), "bad.jsonl")
		require.NoError(s, os.WriteFile(path, []byte(validLine+"\n"+row.line), 0o600))
		s.assertFails("nothing was imported: "+path+": line ", row.command+" import bad", path, universe)
		s.assertFails(row.expected, row.command+" import bad", path, universe)
		assert.Empty(s, s.mustRun(row.command+" export bad", universe))
	}
	s.withStdin(strings.Repeat(`{"key":"a","value":`+newText(40)+"}\n", 3)).mustRun("sortedmap import repeated -", universe)

	// The sorted map now has 43 of the quota's 100 bytes. An import may replace its own map's items, but no others.
	s.withStdin(`{"key":"a","value":`+newText(50)+"}").mustRun("hashmap import m -", universe)
	s.withStdin(`{"key":"a","value":`+newText(40)+"}").mustRun("hashmap import m -", universe)
	s.withStdin(`{"value":1}`+"\n"+`{"value":`+newText(20)+"}").assertFails("line 2: the items up to it have 23 bytes, and stored items have 86", "queue import q -", universe)
	assert.Empty(s, s.mustRun("queue export q", universe))

	// A budget does not lift the quota of TEST.
	s.mustRun("universe budget 6 --memory-storage 1")
	s.withStdin(`{"key":"k","value":`+newText(150)+"}").assertFails("nothing was imported", "hashmap import m - --scope test", universe)
}
