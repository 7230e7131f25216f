package opencloud

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

const testEntries = "/cloud/v2/universes/7/data-stores/s/entries"

func TestKeyMatchesRestOfPath(t *testing.T) {
	slashes := strings.Repeat("/", 50)
	for _, c := range []struct{ method, rest, key, verb string }{
		{http.MethodGet, "a/b%2Fc", "a/b/c", ""},
		{http.MethodGet, slashes, slashes, ""},
		{http.MethodGet, "../scopes/x/entries/k", "../scopes/x/entries/k", ""},
		{http.MethodGet, "a%252F", "a%2F", ""},
		{http.MethodGet, "a:b:listRevisions", "a:b", ":listRevisions"},
		{http.MethodGet, "a%3AlistRevisions", "a:listRevisions", ""},
		{http.MethodGet, "a:listRevisions/b", "a:listRevisions/b", ""},
		{http.MethodGet, "a:increment", "a:increment", ""},
		{http.MethodPatch, "a:listRevisions", "a:listRevisions", ""},
		{http.MethodPost, "a/:increment:increment", "a/:increment", ":increment"},
	} {
		route, params := findRoute(t, c.method, testEntries+"/"+c.rest)
		require.NotNil(t, route, c.rest)
		require.Equal(t, storesPath+"/{name}/entries/{key}"+c.verb, route.Pattern)
		require.Equal(t, pathParams{universe: "7", name: "s", id: c.key}, params)
	}
	for _, target := range []string{testEntries + "/a%3Aincrement", "/cloud/v2/universes/7/data-stores/a/b:undelete"} {
		route, _ := findRoute(t, http.MethodPost, target)
		require.Nil(t, route, target)
	}
}

// The path field of an entry routes to that entry.
func FuzzEntryPath(f *testing.F) {
	f.Add("Guilds", "eu", "owls")
	f.Add("a/b?c#d", `%2F\`, "\x00\u0085+é😀 ")
	f.Add("s:undelete", "entries", "/k:listRevisions")
	f.Fuzz(func(t *testing.T, store, scope, key string) {
		if !utf8.ValidString(store + "/" + scope + "/" + key) {
			return
		}
		path := (&dataRequest{universe: 7, name: store}).formatEntryPath(scope, key)
		require.NotContains(t, "?#\\ ", path[len(path)-1:])
		_, params := findRoute(t, http.MethodGet, "/cloud/v2/"+path)
		require.Equal(t, pathParams{universe: "7", name: store, scope: scope, hasScope: scope != "", id: key}, params)
	})
}

func TestParseInteger(t *testing.T) {
	for text, expected := range map[string]parsedInteger{
		"0": {0, true, true}, "-0.0": {0, true, true}, "3.0": {3, true, true}, "1e3": {1000, true, true},
		"2.5": {3, false, true}, "-2.5": {-3, false, true}, "2.49": {2, false, true},
		"9223372036854775807": {math.MaxInt64, true, true}, "-9223372036854775808": {math.MinInt64, true, true},
		"9223372036854775808": {math.MaxInt64, true, false}, "-9223372036854775809": {math.MinInt64, true, false},
		"1e999": {math.MaxInt64, true, false},
	} {
		actual, ok := parseInteger(text)
		require.True(t, ok, text)
		require.Equal(t, expected, actual, text)
	}
	for _, text := range []string{"", "null", "true", `"1"`, "+1", "01", "0x10", "1_0", "NaN", "Inf", "1.", "[1]"} {
		_, ok := parseInteger(text)
		require.False(t, ok, text)
	}
}

func TestParsePrefix(t *testing.T) {
	for filter, expected := range map[string]string{
		" ": "", `id.startsWith("")`: "", `id.startsWith("a b")`: "a b", ` id . startsWith ( 'it\'s' ) `: "it's",
		`id.startsWith("\"\\\u00e9)")`: `"\é)`,
	} {
		actual, err := parsePrefix(filter)
		require.NoError(t, err, filter)
		require.Equal(t, expected, actual)
	}
	for _, filter := range []string{
		`id.startsWith(a)`, `id.endsWith("a")`, `id == "a"`, `id.startsWith("a") && id.startsWith("b")`, `id.startsWith("\q")`, `id.startsWith("a"`,
	} {
		_, err := parsePrefix(filter)
		require.Error(t, err, filter)
	}
}

func TestTimeBoundsRoundInwardToMilliseconds(t *testing.T) {
	params := func(micros int64) *time.Time { return new(time.UnixMicro(micros)) }
	for _, c := range []struct {
		from, to *time.Time
		expected string
	}{
		{nil, nil, "0 0"}, {params(5000), params(5000), "5 5"}, {params(5001), params(7999), "6 7"},
		{params(5001), params(5999), "6 5"}, {params(-9000), params(0), "1 1"}, {params(7000), params(5000), "7 5"},
	} {
		require.Equal(t, c.expected, fmt.Sprint(convertBoundsToMs(c.from, c.to)))
	}
}

func TestExactTimesHaveNoneOrThreeDecimals(t *testing.T) {
	require.Equal(t, "1970-01-01T00:00:01Z", formatExactTime(1000))
	require.Equal(t, "1970-01-01T00:00:01.100Z", formatExactTime(1100))
}

func FuzzAttributesHeader(f *testing.F) {
	f.Add("a\r\nSet-Cookie: x")
	f.Add("<é😀\x7f\u2028\\")
	f.Fuzz(func(t *testing.T, text string) {
		compact, err := json.Marshal(map[string]string{text: text})
		require.NoError(t, err)
		header := escapeNonASCII(string(compact))
		require.Regexp(t, `^[ -~]+$`, header)
		require.JSONEq(t, string(compact), header)
	})
}
