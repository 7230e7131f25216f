package workload

import (
	"encoding/binary"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/load/game"
)

const sample = `name: café
players: 200
ramp: 30s
calls:
  - method: hashmap.set
    structure: shop
    key: "item-{key}"
    keys: 010
    skew: 1.5
    per_minute: 0.5
    ttl: 2m
`

func TestParseReadsEveryField(t *testing.T) {
	w, err := Parse("game.yaml", []byte(sample))
	require.NoError(t, err)
	assert.Equal(t, &Workload{
		Name: "café", Population: game.Population{Stages: []game.Stage{{Duration: 30 * time.Second, Players: 200}}}, SetsUsers: true,
		Duration: 90 * time.Second, ServerSize: 50, Session: 20 * time.Minute, Latency: 20 * time.Millisecond,
		Calls: []Call{{
			Name: "hashmap.set shop", Method: FindMethod("hashmap.set"), Structure: "shop", Key: "item-{key}", Keys: 10, Skew: 1.5,
			Per: PerPlayer, PerMinute: 0.5, Arrivals: RandomArrivals, ValueBytes: 100, Content: RepeatedContent, TTL: 2 * time.Minute, Count: 10,
		}},
	}, w)
}

func TestParseGameFields(t *testing.T) {
	w, err := Parse("game.yaml", []byte(`
stages: [{duration: 1m, players: 500}, {duration: 30s, players: 20}]
server_size: none
session: None
latency: 5ms
universe: 77
calls:
  - {method: HashMap.BatchGet, structure: s, key: "{server}", per: Server, every: 1d12h, value_bytes: 2KB}
  - {method: datastore.set, structure: s, key: "{player}", on: leave, value_bytes: 4MiB, content: random}
  - {method: queue.add, structure: q, per: game, per_minute: 1e-9, arrivals: aligned, ttl: 1.5d}
`))
	require.NoError(t, err)
	assert.Equal(t, []any{500, 150 * time.Second, 0, time.Duration(0), 5 * time.Millisecond, int64(77)},
		[]any{w.Players(), w.Duration, w.ServerSize, w.Session, w.Latency, w.Universe})
	batch, save, add := w.Calls[0], w.Calls[1], w.Calls[2]
	assert.Equal(t, []any{"hashmap.batch_get", PerServer, EvenArrivals, 1.0 / 2160, 2000}, []any{batch.Method.Name, batch.Per, batch.Arrivals, batch.PerMinute, batch.ValueBytes})
	assert.Equal(t, []any{OnLeave, 4 << 20, RandomContent}, []any{save.On, save.ValueBytes, save.Content})
	assert.Equal(t, []any{PerGame, AlignedArrivals, 36 * time.Hour}, []any{add.Per, add.Arrivals, add.TTL})
}

func encodeUTF16(order binary.AppendByteOrder, text string) []byte {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return encoded
}

func TestParseAcceptsWindowsEncodings(t *testing.T) {
	expected, err := Parse("game.yaml", []byte(sample))
	require.NoError(t, err)
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	for name, text := range map[string][]byte{
		"CRLF":      []byte(crlf),
		"BOM":       []byte("\uFEFF" + crlf),
		"UTF-16 LE": encodeUTF16(binary.LittleEndian, "\uFEFF"+crlf),
		"UTF-16 BE": encodeUTF16(binary.BigEndian, "\uFEFF"+crlf),
	} {
		actual, err := Parse("game.yaml", text)
		require.NoError(t, err, name)
		assert.Equal(t, expected, actual, name)
	}
	for name, text := range map[string][]byte{
		"Windows-1252":         []byte(strings.ReplaceAll(crlf, "é", "\xe9")),
		"UTF-16 without a BOM": encodeUTF16(binary.LittleEndian, crlf),
	} {
		_, err := Parse("game.yaml", text)
		assert.ErrorContains(t, err, "save the file as UTF-8", name)
	}
}

func TestParseErrorsNameLineAndCause(t *testing.T) {
	for _, tc := range []struct{ old, typed, expected string }{
		{"ramp:", "rampup:", `line 3: unknown field "rampup"; a workload has name, players,`},
		{"skew:", "zipf:", `line 9: unknown field "zipf"; a call has`},
		{"players: 200\n", "", "line 1: a workload needs the field players"},
		{"200", "1,000", `line 2: players is "1,000"; it must be a whole number from 1 to 1000000`},
		{"200", "1.5", `line 2: players is "1.5"`},
		{"200", "0", `line 2: players is "0"`},
		{"200", "", "line 2: players has no value"},
		{"30s", "30", `line 3: ramp is "30"; it must be a time`},
		{"30s", "30s\nduration: 10s", "line 3: ramp is 30s, which is longer than the duration of 10s"},
		{"30s", "30s\nramp: 1s", `line 4: mapping key "ramp" already defined at line 3`},
		{"0.5", "0,5", `line 10: per_minute is "0,5"`},
		{"0.5", "NaN", `line 10: per_minute is "NaN"`},
		{"2m", "1081h", `line 11: ttl is "1081h"; it must be a time from 1ms to 45d`},
		{"hashmap.set", "hashmap.put", `line 5: method is "hashmap.put"; it must be one of [datastore.`},
		{"0.5", "0", `line 10: per_minute is "0"; it must be a number above 0`},
		{"    per_minute: 0.5\n", "", "line 5: a call needs the field per_minute, every or on"},
		{"0.5", "0.5\n    every: 1s", "line 10: per_minute has no effect beside every"},
		{"0.5", "0.5\n    on: join", "line 10: per_minute has no effect beside on"},
		{"per_minute: 0.5", "on: join\n    per: server", "line 10: on needs per: player"},
		{"0.5", "0.5\n    per: world", `line 11: per is "world"; it must be one of [player server game]`},
		{`{key}"`, `{key}{server}"` + "\n    per: game", "line 8: per is game, so no pattern may hold {server}"},
		{"0.5", "0.5\n    all_shards: true", "line 11: all_shards has no effect unless"},
		{"0.5", "0.5\n    cache: 5s", "line 11: cache has no effect on hashmap.set"},
		{"30s", "30s\nstages: [{duration: 1s, players: 1}]", "line 3: ramp has no effect beside stages"},
		{"ramp: 30s", "stages: [{duration: 1s}]", "line 3: a stage needs the field players"},
		{"hashmap.set", "hashmap.get", "line 11: ttl has no effect on hashmap.get"},
		{"hashmap.set", "queue.add", "line 7: key has no effect on queue.add"},
		{`"item-{key}"`, "{key}", "line 7: key must be one value; put quotes"},
		{`"item-{key}"`, "{key}-a", "line 7: did not find expected key; check the indentation, colons and quotes"},
		{`"item-{key}"`, `"item-{key}`, "line 7: found unexpected end of stream"},
		{"    skew", "   skew", "line 9: did not find expected '-'"},
		{"    skew", "     skew", "line 9: mapping values are not allowed"},
		{"skew:", "skew", "line 9: could not find expected ':'"},
		{"name:", "```yaml\nname:", "line 1: found character that cannot start any token; remove Markdown's"},
		{"ramp: ", "ramp:\u00a0", "non-breaking spaces"},
		{"{key}", "{user}", `line 7: key holds "{user}"`},
		{"{key}", "{key", `line 7: key holds "{key"`},
		{"{key}", "{player}", "line 8: keys has no effect unless structure or key holds {key}"},
		{"{key}", "{key}-{player}", "line 6: structure and key use both {player} and {key}"},
		{"    keys: 010\n", "", "line 5: a call needs the field keys"},
		{"shop", "shop-{shard}", "line 5: a call needs the field shards"},
		{"shop", `"a\e[2J"`, `line 6: structure is "a\x1b[2J"; it must have no control characters`},
		{"shop", strings.Repeat("é", 129), "line 6: structure has more than 128 characters"},
		{"  - method", "    method", "line 4: calls must be a list"},
		{"    skew", "\tskew", "the file has tabs"},
		{"2m\n", "2m\n---\nplayers: 1\n", "line 12: a second YAML document"},
		{sample, "# nothing\n", "the file is empty"},
		{sample, "- a\n", "line 1: a workload must be lines of `field: value`"},
		{sample, strings.Repeat("#", 1<<20+1), "at most 1048576 bytes"},
	} {
		text := strings.Replace(sample, tc.old, tc.typed, 1)
		for _, lineEnd := range []string{"\n", "\r\n"} {
			_, err := Parse("game.yaml", []byte(strings.ReplaceAll(text, "\n", lineEnd)))
			assert.ErrorContains(t, err, "game.yaml: ")
			assert.ErrorContains(t, err, tc.expected)
		}
	}
}

func TestParseReportsEveryErrorInOrder(t *testing.T) {
	_, err := Parse("g.yaml", []byte(strings.NewReplacer("200", "many", "2m", "soon").Replace(sample)))
	require.Error(t, err)
	assert.Regexp(t, `^g.yaml: line 2: players [^\n]+\ng.yaml: line 11: ttl [^\n]+$`, err.Error())
}

func TestParseResolvesAnchorsAndMerges(t *testing.T) {
	w, err := Parse("dir/game.yml", []byte(`players: 1
calls:
  - &read {method: hashmap.get, structure: a, key: no, per_minute: 2}
  - <<: *read
    structure: b
  - *read
`))
	require.NoError(t, err)
	assert.Equal(t, "game", w.Name)
	assert.Equal(t, []string{"b", "no"}, []string{w.Calls[1].Structure, w.Calls[1].Key})
	assert.Equal(t, w.Calls[0], w.Calls[2])
}

func TestParseRejectsTooManyKeys(t *testing.T) {
	call := "  - {method: hashmap.get, structure: a, key: '{player}', per_minute: 1}\n"
	_, err := Parse("game.yaml", []byte("players: 1000000\ncalls:\n"+strings.Repeat(call, 6)))
	assert.ErrorContains(t, err, "line 2: calls are too large: together the calls go to 6000000 keys")
}

func TestExamplesParse(t *testing.T) {
	paths, err := filepath.Glob("../../examples/workloads/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		_, err := ReadFile(path)
		assert.NoError(t, err)
	}
}
