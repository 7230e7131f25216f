//go:build realclients

package openblox

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestNobloxOnDataStores(t *testing.T) {
	require.DirExists(t, "node_modules/noblox.js", "run `npm ci --ignore-scripts` in test/openblox")
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenClock: true})
	var writeTimes []string
	for value := range 3 {
		c.Advance(time.Hour) // A key keeps one version for each hour.
		set, err := pb.NewDataStoreClient(c.Conn(0)).Set(t.Context(),
			&pb.SetEntryRequest{Universe: 1, Store: "Profiles", Key: "ana", Value: strconv.Itoa(value)})
		require.NoError(t, err)
		writeTimes = append(writeTimes, time.UnixMilli(set.Entry.UpdatedAtMs).Format(time.RFC3339Nano))
	}

	var otherConnections atomic.Int64
	other := httptest.NewUnstartedServer(http.NotFoundHandler())
	other.Config.ConnState = func(net.Conn, http.ConnState) { otherConnections.Add(1) }
	other.Start()
	defer other.Close()

	runNode(t, []string{
		"PLAYSHARD_HTTP=" + c.Nodes[0].HTTP, "PLAYSHARD_API_KEY=" + c.APIKey, "WRITE_TIMES=" + strings.Join(writeTimes, ","),
		"OTHER_PORT=" + strconv.Itoa(other.Listener.Addr().(*net.TCPAddr).Port),
	}, "--permission", "--allow-fs-read=.", "--allow-net", "--test-reporter=spec", "noblox.test.js")
	require.Zero(t, otherConnections.Load())
}
