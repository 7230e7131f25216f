package driver

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/proto/method"
	"github.com/playshard/playshard/router/opencloud"
)

// methodsWithoutBuilder have a REST route that the driver does not use.
var methodsWithoutBuilder = []*method.Descriptor{
	method.HashMapMultiSet, method.SortedMapMultiSet, method.SortedMapRank,
	method.LockAcquire, method.LockRenew, method.LockRelease, method.QueueCancel, method.QueueExtend, method.QueueAbandon,
	method.OrderedBatchGet, method.DataRemoveVersion,
	method.DataListVersions, method.DataListStores, method.DataDeleteStore, method.DataUndeleteStore, method.DataSnapshot,
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// servesRoute reports whether served has the HTTP method and the path of built.
func servesRoute(served opencloud.Route, built route) bool {
	path, _, _ := strings.Cut(built.path, "?")
	return served.Method == built.method && regexp.MustCompile("^"+pathParameter.ReplaceAllString(served.Pattern, "[^/:]*")+"$").MatchString(path)
}

func TestEveryRESTMethodHasMatchingBuilderOrExemption(t *testing.T) {
	for _, m := range method.All() {
		served := slices.DeleteFunc(opencloud.Routes(), func(r opencloud.Route) bool { return r.APIMethod != m })
		if slices.Contains(methodsWithoutBuilder, m) {
			assert.NotEmpty(t, served, "%s has no route: remove it from methodsWithoutBuilder", m)
			assert.False(t, HasRESTRoute(m), "%s has a builder: remove it from methodsWithoutBuilder", m)
		} else if len(served) > 0 || HasRESTRoute(m) {
			built, err := buildRoute(m.Wrap(m.NewRequest()))
			require.NoError(t, err, "add %s to routeBuilders or to methodsWithoutBuilder", m)
			assert.True(t, slices.ContainsFunc(served, func(r opencloud.Route) bool { return servesRoute(r, built) }),
				"no route of %s serves %s %s", m, built.method, built.path)
		}
	}
}
