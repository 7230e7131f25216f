package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestLoadNamesTheDataStoresLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("most of its time goes to simulations, which have one goroutine each")
	}
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenClock: true, Overrides: &pb.Limits{
		DataPartitionRequests: new(int64(60)), DataKeyWriteBytes: new(int64(20 << 10)),
	}})
	for _, driver := range []string{"--driver=client", "--driver=grpc", "--driver=rest"} {
		t.Run(driver, func(t *testing.T) {
			r := getLoadReport(t, c, "hot-store", driver, "--keys=40", "--calls=120")
			assert.Equal(t, map[string]int64{"DatastoreThrottled": 120 - r.Accepted}, r.Rejected)
			assert.Equal(t, r.Accepted, r.Units)
			assert.EqualValues(t, 60_000, r.Rate.UnitsPerMinute)
			require.NotEmpty(t, r.Rejections)
			assert.Equal(t, "data-store partition requests, 60 requests/min", r.Rejections[0].FormatReason())
			assert.Regexp(t, `^"wins" on partition \d+$`, r.Rejections[0].FormatLocation())
			assert.Equal(t, r.Rejections[0].Location, r.Limits[0].Location, "the verdict names the partition that refused")
			assert.Contains(t, r.Advice[0], `Split "wins" into`)

			r = getLoadReport(t, c, "store-set", driver, "--keys=1", "--value-bytes=1025", "--concurrency=1", "--calls=12")
			assert.Equal(t, map[string]int64{"KeyThrottled": 2}, r.Rejected)
			assert.Equal(t, "data-store key writes, 20,480 bytes/min", r.Rejections[0].FormatReason())

			r = getLoadReport(t, c, "store-get", driver, "--keys=5", "--concurrency=2", "--calls=20")
			assert.Equal(t, []int64{5, 20}, []int64{r.Preloaded, r.Accepted})
		})
	}

	r := getLoadReport(t, c, "--concurrency=16", "--calls=400",
		writeWorkload(t, `{players: 1, server_size: none, calls: [{method: datastore.set, structure: s, key: "{key}", keys: 10000, per_minute: 1}]}`))
	require.Len(t, r.Rejections, 1)
	assert.Equal(t, "standard write budget, 320 requests/min", r.Rejections[0].FormatReason())
	assert.Len(t, listLoadUniverses(t, c), 1, "the scratch universes are gone")
}
