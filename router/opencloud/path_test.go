package opencloud

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const testStore = "/cloud/v2/universes/7/memory-store"

// findRoute routes a request target, parsed as net/http parses it.
func findRoute(t *testing.T, method, target string) (*Route, pathParams) {
	t.Helper()
	u, err := url.ParseRequestURI(target)
	require.NoError(t, err)
	return newRouteTable(Routes()).matchRoute(method, getRawPath(u))
}

func TestPathsAreSplitThenDecodedOnce(t *testing.T) {
	for segment, id := range map[string]string{
		"a%2Fb":      "a/b",
		"a%252Fb":    "a%2Fb",
		"a+b%20c":    "a+b c",
		"eu::7":      "eu::7",
		"k:read":     "k:read",
		"items:read": "items:read",
		"..":         "..",
		"%2E":        ".",
		`é"%2F{id}`:  `é"/{id}`,
		"":           "",
	} {
		route, params := findRoute(t, http.MethodGet, testStore+"/sorted-maps/"+segment+"/items/"+segment+"?id=other")
		require.NotNil(t, route, segment)
		require.Equal(t, sortedMapPath+"/{id}", route.Pattern)
		require.Equal(t, pathParams{universe: "7", name: id, id: id}, params)
	}
}

func TestPathsAreNeverCleaned(t *testing.T) {
	for _, target := range []string{
		"/" + testStore + "/hash-maps/m/items/k",
		testStore + "/./hash-maps/m/items/k",
		testStore + "/hash-maps/m/items/k/",
		testStore + "/hash-maps/m/items/a/b",
		testStore + "/hash-maps/m/items:read",
		testStore + "/queues/q/items:read/",
		testStore + "/Hash-Maps/m/items/k",
		testStore + strings.Repeat("/x", 1000),
	} {
		route, _ := findRoute(t, http.MethodGet, target)
		require.Nil(t, route, target)
	}
}

func TestEveryRouteIsReachable(t *testing.T) {
	fill := strings.NewReplacer("{universe}", "7", "{name}", "n", "{id}", "i", "{scope}", "s", "{key}", "k")
	for _, expected := range Routes() {
		actual, _ := findRoute(t, expected.Method, fill.Replace(expected.Pattern))
		require.NotNil(t, actual, expected.Pattern)
		require.Equal(t, expected.Method+expected.Pattern, actual.Method+actual.Pattern)
	}
}

// A matching path, once decoded, equals the pattern with its parameters substituted.
func FuzzMatch(f *testing.F) {
	for _, seed := range []string{
		"", "/", "//", "%", testStore + "/operations/%zz", testStore + "/queues/a%2Fb/items:read",
		testStore + "/hash-maps/../items/..", testStore + "/sorted-maps//items", testStore + "/operations/{name}",
		testEntries + "//a%2F/b:listRevisions", testEntries + strings.Repeat("/", 40) + "%zz",
	} {
		f.Add(seed)
	}
	routes := newRouteTable(Routes())
	f.Fuzz(func(t *testing.T, path string) {
		route, params := routes.matchRoute(http.MethodGet, path)
		if route == nil {
			require.Zero(t, params)
			return
		}
		decoded, err := url.PathUnescape(path)
		require.NoError(t, err)
		require.Equal(t, decoded, strings.NewReplacer("{universe}", params.universe, "{name}", params.name, "{scope}", params.scope, "{id}", params.id, "{key}", params.id).Replace(route.Pattern))
		if !strings.Contains(route.Pattern, "{key}") {
			require.Equal(t, strings.Count(route.Pattern, "/"), strings.Count(path, "/"))
		}
	})
}

// The path field of an item routes to that item.
func FuzzItemPath(f *testing.F) {
	f.Add("laps", "kart:9")
	f.Add("a/b?c#d", "%2F +\xff😀")
	f.Add("items:read", "..")
	f.Fuzz(func(t *testing.T, name, id string) {
		path := (&request{universe: 7, name: name}).formatItemPath("hash-maps", id)
		require.NotContains(t, path, ":")
		_, params := findRoute(t, http.MethodGet, "/"+path)
		require.Equal(t, pathParams{universe: "7", name: name, id: id}, params)
	})
}
