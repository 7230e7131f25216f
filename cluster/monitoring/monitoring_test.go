package monitoring

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/dircache"
	"github.com/playshard/playshard/cluster/reconciler"
	"github.com/playshard/playshard/node/clustertime"
	"github.com/playshard/playshard/node/memlimit"
	"github.com/playshard/playshard/node/storegroup"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	"github.com/playshard/playshard/router/usage"
)

type noReplicas struct{}

func (noReplicas) ListReplicas() []*reconciler.Replica        { return nil }
func (noReplicas) ListStoreGroups() map[int]*storegroup.Group { return nil }

func TestMetricsDescribeNodeAndEveryGroupOfLayout(t *testing.T) {
	directory := &peerv1.Directory{Restore: &peerv1.RestoreRecord{}, Layout: &peerv1.Layout{
		Coordinator: &peerv1.Layout_Group{Id: "coordinator"}, MemoryGroups: []*peerv1.Layout_Group{{Id: "memory-0", Epoch: 2, Losses: 1}},
		PartitionGroups: []uint32{0},
	}}
	monitor, err := Start(Config{
		UsageDir: t.TempDir(), Meter: usage.NewMeter(), Directories: dircache.New(directory, nil), Replicas: noReplicas{},
		Messaging: prometheus.NewRegistry(), Memory: memlimit.NewAccount(1e9), IsReady: func() bool { return true }, Logger: slog.New(slog.DiscardHandler),
		Clock: clustertime.NewStandalone(time.Now, clustertime.SystemMonotonic), Monotonic: clustertime.SystemMonotonic,
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, monitor.Close()) }()

	response := httptest.NewRecorder()
	monitor.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, expected := range []string{
		"playshard_ready 1", "playshard_restore_unfinished 1", "playshard_node_memory_limit_bytes 1e+09",
		`playshard_group_epoch{group="memory-0"} 2`, `playshard_group_losses_total{group="memory-0"} 1`,
	} {
		require.Contains(t, response.Body.String(), "\n"+expected+"\n")
	}
}
