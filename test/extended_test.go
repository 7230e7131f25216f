package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

var startOfApril = time.Date(2027, time.April, 1, 0, 0, 0, 0, time.UTC)

// getCosts waits for costs that include the counts of every node.
func (o controlClient) getCosts() (costs *pb.Costs) {
	testutil.WaitUntil(o.t, "the costs", func() (err error) {
		costs, err = o.GetCosts(o.t.Context(), &pb.GetCostsRequest{Universe: 1})
		if len(costs.GetMissingNodes()) > 0 {
			return fmt.Errorf("%v did not report their counts", costs.MissingNodes)
		}
		return err
	})
	return costs
}

func getCentsByResource(month *pb.Costs_Month) map[pb.Resource]int64 {
	cents := map[pb.Resource]int64{}
	for _, line := range month.Lines {
		if line.Amount > 0 {
			cents[line.Resource] = line.CostCents
		}
	}
	return cents
}

func setDataEntry(t *testing.T, c *clustertest.Cluster, node int, value string) error {
	_, err := pb.NewDataStoreClient(c.Conn(node)).Set(t.Context(), &pb.SetEntryRequest{Universe: 1, Store: "s", Key: "k", Value: value})
	return err
}

// The costs of April, which has 30 days:
//
//	memory requests  30 x (10 listings x 100,000 - 1,000) + 8 sets = 29,970,008 units x $0.003 / 10^6 = $0.0899
//	memory storage   (8 MB - 1 MB) x 720 hours = 4.921875 GB-hours x $0.10                          = $0.4922
//	standard writes  30 x (7 - 5) = 60 writes x $1,000 / 10^6                                       = $0.06
func TestMonthOfUseCostsWhatWasComputedByHandAcrossFailover(t *testing.T) {
	t.Parallel()
	const megabyte = 1 << 20
	c := clustertest.Start(t, clustertest.Config{FrozenClock: true, FrozenAt: startOfApril, Overrides: &pb.Limits{
		RequestQuotaUnits: new(int64(1000)), ListPartitions: new(int64(100_000)), StructureUnits: new(int64(1e9)),
		MemoryQuotaBytes: new(int64(megabyte)), ValueBytes: new(int64(megabyte)),
		DataBaseRequests: new(int64(5)), StandardWritesPriceMicros: new(int64(1000e6)),
	}})
	newControlClient(t, c, 0).updateUniverse(&pb.UpdateUniverseRequest{Universe: 1, Budgets: []*pb.MonthlyBudget{
		{Resource: pb.Resource_MEMORY_REQUESTS, Cents: 100}, {Resource: pb.Resource_MEMORY_STORAGE, Cents: 100}, {Resource: pb.Resource_STANDARD_WRITES, Cents: 100},
	}})
	for i := range 8 {
		value := `"` + strings.Repeat("x", megabyte-3) + `"` // With its key, an item has 1 MB.
		_, err := newUnaryStore(t, c, 0).HashMapSet(t.Context(), &pb.SetRequest{Universe: 1, Name: "large", Key: fmt.Sprint(i), Value: value})
		require.NoError(t, err)
	}
	node, crashedNode := 0, 0
	newControlClient(t, c, node).getCosts() // This samples the memory before the clock moves.
	for day := 1; day <= 30; day++ {
		for range 10 {
			page, err := newUnaryStore(t, c, node).HashMapList(t.Context(), &pb.ListRequest{Universe: 1, Name: "empty", Count: 1})
			require.NoError(t, err)
			require.EqualValues(t, 100_000, page.Units)
		}
		for range 7 {
			require.NoError(t, setDataEntry(t, c, node, "1"))
		}
		switch day {
		case 10:
			crashedNode = c.CoordinatorLeader()
			newControlClient(t, c, node).getCosts() // A node that is killed loses the counts of its last second.
			node = (crashedNode + 1) % len(c.Nodes)
			c.Crash(crashedNode)
			c.WaitHealthy()
		case 15:
			c.Restart(crashedNode)
			c.WaitHealthy()
		case 20: // These counts have not been reported.
			for i := range c.Nodes {
				c.Restart(i)
				c.WaitHealthy()
			}
		}
		c.Advance(24 * time.Hour)
	}
	costs := newControlClient(t, c, node).getCosts()
	require.Len(t, costs.Past, 1)
	require.Equal(t, "2027-04", costs.Past[0].Month)
	require.Equal(t, map[pb.Resource]int64{
		pb.Resource_MEMORY_REQUESTS: 9, pb.Resource_MEMORY_STORAGE: 49, pb.Resource_STANDARD_WRITES: 6,
	}, getCentsByResource(costs.Past[0]), "%v", costs.Past[0])
	require.EqualValues(t, 64, costs.Past[0].TotalCents)
	require.EqualValues(t, 7*megabyte*720*60, costs.Past[0].Lines[1].Amount)
	require.Empty(t, getCentsByResource(costs.Current))
}

func TestBudgetsLiftQuotasUntilTheyAreSpent(t *testing.T) {
	t.Parallel()
	posts := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post struct{ Name string }
		if json.NewDecoder(r.Body).Decode(&post) == nil && strings.HasPrefix(post.Name, "Budget for memory requests") {
			posts <- post.Name
		}
	}))
	defer hook.Close()
	// A unit above the quota costs 10 cents, and 20,003 bytes cost 31.05 cents a minute.
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, FrozenClock: true, FrozenAt: startOfApril, AlertWebhook: hook.URL, Overrides: &pb.Limits{
		RequestQuotaUnits: new(int64(5)), MemoryRequestsPriceMicros: new(int64(100_000e6)), PartitionUnits: new(int64(20)),
		MemoryQuotaBytes: new(int64(0)), MemoryStoragePriceMicros: new(int64(1e12)), StorageQuotaBytes: new(int64(0)),
	}})
	shell, clusterFlag, control := cliShell{T: t}, "--dir="+writeClusterDir(t, c), newControlClient(t, c, 0)
	countAdmitted := func(scope pb.Scope, attempts int, expected pb.Status) (admitted int) {
		for range attempts {
			if _, err := newUnaryStore(t, c, 0).HashMapGet(t.Context(), &pb.GetRequest{Universe: 1, Scope: scope, Name: "m", Key: "k"}); err == nil {
				admitted++
			} else {
				require.Equal(t, expected, pb.ErrorFrom(err).Status)
			}
		}
		return admitted
	}
	getAlerts := func() string {
		_, body := fetchPage(t, c.Nodes[0], c.APIKey, "GET /api/alerts?universe=1&scope=LIVE")
		return body
	}

	require.Equal(t, 5, countAdmitted(pb.Scope_LIVE, 6, pb.Status_TotalRequestsOverLimit))
	shell.mustRun("universe budget 1 --memory-requests $1", clusterFlag)
	require.Equal(t, 5, countAdmitted(pb.Scope_TEST, 6, pb.Status_TotalRequestsOverLimit))
	require.Equal(t, 7, countAdmitted(pb.Scope_LIVE, 7, pb.Status_Success))
	require.Contains(t, shell.mustRun("universe budget", clusterFlag), "$0.70")
	require.NotContains(t, getAlerts(), "Budget")
	require.Equal(t, 1, countAdmitted(pb.Scope_LIVE, 1, pb.Status_Success))
	require.EqualValues(t, 80, control.getCosts().Current.TotalCents)
	require.Contains(t, getAlerts(), "Budget for memory requests at 80%")
	require.NotContains(t, getAlerts(), "at 100%")
	require.Equal(t, 3, countAdmitted(pb.Scope_LIVE, 3, pb.Status_Success))
	require.True(t, control.getCosts().Current.Lines[0].Throttled)
	require.Zero(t, countAdmitted(pb.Scope_LIVE, 1, pb.Status_TotalRequestsOverLimit))
	require.ElementsMatch(t, []string{"Budget for memory requests at 80%", "Budget for memory requests at 100%"},
		[]string{testutil.ReceiveWithTimeout(t, posts), testutil.ReceiveWithTimeout(t, posts)})
	require.InDelta(t, 1.10, testutil.ScrapeMetrics(t, c.Nodes[0].HTTP, "").SumByLabel("playshard_extended_cost_usd", "resource")["memory_requests"], 1e-9)

	c.Advance(time.Minute)
	require.Equal(t, 5, countAdmitted(pb.Scope_LIVE, 6, pb.Status_TotalRequestsOverLimit), "the free quota stays")
	shell.mustRun("universe budget 1 --memory-requests 100", clusterFlag)
	require.Equal(t, 15, countAdmitted(pb.Scope_LIVE, 16, pb.Status_PartitionRequestsOverLimit), "a partition's limit is not for sale")
	shell.mustRun("universe budget 1 --memory-requests 2.5", clusterFlag)
	c.Advance(time.Minute)
	require.Equal(t, 5, countAdmitted(pb.Scope_LIVE, 6, pb.Status_TotalRequestsOverLimit), "the budget was lowered below the cost")
	_, body := fetchPage(t, c.Nodes[0], c.APIKey, "GET /api/costs?universe=1")
	costs := &pb.Costs{}
	require.NoError(t, protojson.Unmarshal([]byte(body), costs))
	require.EqualValues(t, 260, costs.Current.TotalCents)

	c.Advance(time.Minute)
	setItem := func(key string) error {
		_, err := newUnaryStore(t, c, 0).HashMapSet(t.Context(), &pb.SetRequest{Universe: 1, Name: "m", Key: key, Value: `"` + strings.Repeat("x", 20_000) + `"`})
		return err
	}
	require.Equal(t, pb.Status_TotalMemoryOverLimit, pb.ErrorFrom(setItem("a")).Status)
	require.Equal(t, pb.Status_StorageOverLimit, pb.ErrorFrom(setDataEntry(t, c, 0, "1")).Status)
	shell.mustRun("universe budget 1 --memory-storage 0.50 --data-storage .5", clusterFlag)
	require.NoError(t, setItem("a"))
	require.NoError(t, setDataEntry(t, c, 0, "1"))
	shell.mustRun("check", clusterFlag)
	shell.mustRun("universe budget 1 --data-storage none", clusterFlag)
	require.Equal(t, pb.Status_StorageOverLimit, pb.ErrorFrom(setDataEntry(t, c, 0, `"a longer value"`)).Status)
	c.Advance(time.Hour)
	require.EqualValues(t, 62, control.getCosts().Current.Lines[1].CostCents) // Two minutes at 31.05 cents.
	require.Equal(t, pb.Status_TotalMemoryOverLimit, pb.ErrorFrom(setItem("b")).Status)

	for _, text := range []string{"0.49", "-1", "1.005", "1e3", "ten", "1000000001", "99999999999999999999"} {
		shell.assertFails("$0.50 to $1000000000.00", "universe budget 1 --memory-storage 9 --standard-reads="+text, clusterFlag)
	}
	for expected, budget := range map[string]*pb.MonthlyBudget{
		"budgets[1].cents is 49, and must be from 50":      {Resource: pb.Resource_ORDERED_READS, Cents: 49},
		"budgets[1].resource is 99":                        {Resource: 99, Cents: 50},
		"budgets[1].resource is MEMORY_STORAGE, which an ": {Resource: pb.Resource_MEMORY_STORAGE, Cents: 50},
		"budgets[1].throttled":                             {Resource: pb.Resource_ORDERED_READS, Cents: 50, Throttled: true},
	} {
		budgets := []*pb.MonthlyBudget{{Resource: pb.Resource_MEMORY_STORAGE, Cents: 900}, budget}
		_, err := control.UpdateUniverse(t.Context(), &pb.UpdateUniverseRequest{Universe: 1, Budgets: budgets})
		require.ErrorContains(t, err, expected)
	}
	costs = control.getCosts()
	require.EqualValues(t, 50, costs.Current.Lines[1].BudgetCents)

	path := filepath.Join(t.TempDir(), "backup")
	shell.mustRun("backup", path, clusterFlag)
	restored := clustertest.Start(t, clustertest.Config{Nodes: 1, FrozenClock: true, FrozenAt: c.Now()})
	shell.mustRun("restore", path, "--dir="+writeClusterDir(t, restored))
	require.Equal(t, costs.String(), newControlClient(t, restored, 0).getCosts().String())
}
