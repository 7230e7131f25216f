package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

func TestRESTFlush(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Users: 1000, FrozenClock: true})
	api, otherUniverse := createRESTUniverse(t, c, nil), newRESTAPI(t, c, 0)
	spaces := []struct {
		api   restAPI
		scope string
		after int
	}{
		{api, "scope=TEST", http.StatusNotFound}, {api, "scope=LIVE", http.StatusOK}, {otherUniverse, "scope=TEST", http.StatusOK},
	}
	for _, s := range spaces {
		s.api.mustCall("POST /hash-maps/m/items?id=k&"+s.scope, `{"value": 1}`)
		s.api.mustCall("POST /sorted-maps/m/items?id=k&"+s.scope, `{"value": 1}`)
		s.api.mustCall(restAdd+"?"+s.scope, `{"data": 1}`)
		s.api.mustCall(restAdd+"?"+s.scope, `{"data": 2}`)
	}
	oldRead := api.mustCall(restRead+"?scope=TEST", "").decodeJSON().ReadID

	started := api.mustCall("POST :flush?scope=TEST", "")
	path := started.decodeJSON().Path
	require.True(t, strings.HasPrefix(path, api.getStorePath()+"/operations/"), path)
	require.NotContains(t, started.text, "false")
	for node := range c.Nodes {
		newRESTAPI(t, c, node).waitForOperation(path+"?scope=TEST").requireJSON(`{"path": %q, "done": true,
			"response": {"@type": "type.googleapis.com/roblox.open_cloud.cloud.v2.FlushMemoryStoreResponse"}}`, path)
	}
	for _, s := range spaces {
		for _, line := range []string{"GET /hash-maps/m/items/k?", "GET /sorted-maps/m/items/k?", restRead + "?"} {
			require.Equal(t, s.after, s.api.callRoute(line+s.scope, "").status, line+s.scope)
		}
	}

	api.mustCall(restAdd+"?scope=TEST", `{"data": "new"}`)
	api.mustCall(restRead+"?scope=TEST", "")
	api.mustCall(restDiscard+"?scope=TEST&readId="+oldRead, "")
	c.Advance(time.Hour)
	require.Equal(t, `["new"]`, string(api.mustCall(restRead+"?scope=TEST&count=9", "").decodeJSON().Data))

	operation := strings.TrimPrefix(path, api.getStorePath())
	api.mustCall("GET "+operation+"?scope=TEST", "")
	api.requireError("404 NOT_FOUND", "GET "+operation, "")
	otherUniverse.requireError("404 NOT_FOUND", "GET "+operation+"?scope=TEST", "")
	api.requireError("404 NOT_FOUND", "GET /operations/unknown?scope=TEST", "")
}

func TestRESTPlayerReportsSetTheQuota(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true})
	_, err := pb.NewControlClient(c.Conn(0)).CreateUniverse(t.Context(), &pb.CreateUniverseRequest{Universe: 2})
	require.NoError(t, err)
	api := newRESTAPI(t, c, 1)
	api.universe = 2
	reportPlayers := func(server string, players int) string {
		return api.mustCall("PUT /cloud/v2/universes/2/game-servers/"+server, fmt.Sprintf(`{"players": %d}`, players)).text
	}
	waitForQuota := func(units string) {
		testutil.WaitUntilTrue(t, "the quota is "+units, func() bool {
			return api.mustCall("GET /sorted-maps/m/items", "").header.Get("x-ratelimit-limit") == units+", "+units+";w=60"
		})
	}
	require.Contains(t, reportPlayers("eu%2F1", 10), `"users":10,`)
	require.Contains(t, reportPlayers("us", 5), `"users":15,`)
	waitForQuota("2800")
	require.Contains(t, reportPlayers("eu%2F1", 0), `"users":5,`)
	waitForQuota("1600")
	c.Advance(time.Hour)
	waitForQuota("1000")
}
