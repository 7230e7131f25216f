package healing

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/cmd/playshard/cli"
	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

// scalingCluster is a cluster that changes its size, in the test's process or in child processes. Its first three
// nodes stay, and its universe has its limits off.
type scalingCluster struct {
	testing.TB
	apiKey string
	nodes  []clustertest.Node // The members.
	client *client.Client
	// startNode starts one more node.
	startNode func() clustertest.Node
	// settleTimeout bounds the wait for a change of size.
	settleTimeout time.Duration
}

// startProcesses returns a cluster of three child processes, each started with flags.
func startProcesses(b *testing.B, flags ...string) *scalingCluster {
	c := &scalingCluster{TB: b, apiKey: "scaling-admin-key", settleTimeout: 15 * time.Minute}
	dir, secret, startedCount := b.TempDir(), peertls.NewSecret(), 0
	keyFile := filepath.Join(dir, "admin.key")
	require.NoError(b, os.WriteFile(keyFile, []byte(c.apiKey), 0o600))
	ports := []int{testutil.FreePorts(b), testutil.FreePorts(b), testutil.FreePorts(b)}
	var peers []string
	for _, port := range ports {
		peers = append(peers, testutil.FormatLoopbackAddr(port+2))
	}
	c.startNode = func() clustertest.Node {
		nodeFlags := append([]string{"--founders", "3"}, flags...)
		if startedCount++; startedCount > 3 {
			nodeFlags, ports = flags, append(ports, testutil.FreePorts(b))
		}
		name, port := fmt.Sprint("n", startedCount), ports[startedCount-1]
		devcluster.Serve(b, []string{"PLAYSHARD_SECRET=" + secret}, append([]string{
			"--name", name, "--dir", filepath.Join(dir, name), "--port", strconv.Itoa(port),
			"--join", strings.Join(peers, ","), "--admin-key-file", keyFile,
		}, nodeFlags...)...)
		return clustertest.Node{Name: name, GRPC: testutil.FormatLoopbackAddr(port), HTTP: testutil.FormatLoopbackAddr(port + 1)}
	}
	c.resizeTo(3)
	_, err := c.runCommand("universe create 1 --limits off")
	require.NoError(b, err)
	c.client, err = client.Dial(b.Context(), client.Config{Addrs: []string{c.nodes[0].GRPC}, APIKey: c.apiKey, Universe: clustertest.Universe})
	require.NoError(b, err)
	b.Cleanup(func() { c.client.Close() })
	return c
}

func (c *scalingCluster) runCommand(line string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	if cli.Main(append(strings.Fields(line), "--addr", c.nodes[0].GRPC, "--api-key", c.apiKey), strings.NewReader(""), &stdout, &stderr) != 0 {
		return nil, fmt.Errorf("%s: %s%s", line, &stdout, &stderr)
	}
	return stdout.Bytes(), nil
}

// resizeTo starts or removes nodes, and waits until the cluster is balanced.
func (c *scalingCluster) resizeTo(nodeCount int) {
	c.Helper()
	for len(c.nodes) < nodeCount {
		c.nodes = append(c.nodes, c.startNode())
	}
	for ; len(c.nodes) > nodeCount; c.nodes = c.nodes[:len(c.nodes)-1] {
		_, err := c.runCommand("node remove " + c.nodes[len(c.nodes)-1].Name)
		require.NoError(c, err)
	}
	expectedGroupCount := 1 + 2*nodeCount
	if nodeCount == 3 {
		expectedGroupCount = 1 + 3 + 1
	}
	for deadline := time.Now().Add(c.settleTimeout); ; time.Sleep(5 * testutil.PollInterval) {
		var status struct {
			Healthy, Balanced    bool
			Nodes, Groups, Moves []any
		}
		output, err := c.runCommand("status --json")
		if cmp.Or(err, json.Unmarshal(output, &status)) == nil && status.Balanced && status.Healthy && len(status.Nodes) == nodeCount {
			require.Len(c, status.Groups, expectedGroupCount)
			require.Empty(c, status.Moves)
			return
		}
		require.True(c, time.Now().Before(deadline) && !c.Failed(), "%d nodes are not balanced: %v %s", nodeCount, err, output)
	}
}

// measurePeakRatio returns the highest value of a metric on a node, divided by the mean.
func (c *scalingCluster) measurePeakRatio(metric string) float64 {
	var values []float64
	var total float64
	for _, node := range c.nodes {
		value, _ := testutil.ScrapeMetrics(c, node.HTTP, c.apiKey).Sum(metric)
		values, total = append(values, value), total+value
	}
	return slices.Max(values) * float64(len(values)) / total
}

// requireEven returns the peak ratios of memory and of saved data, which must be at most 1.2.
func (c *scalingCluster) requireEven() (memoryRatio, storageRatio float64) {
	c.Helper()
	testutil.WaitUntil(c, "every node has its share of the data", func() error { // A follower may have yet to apply a move.
		memoryRatio, storageRatio = c.measurePeakRatio("playshard_memory_bytes"), c.measurePeakRatio("playshard_storage_bytes")
		if max(memoryRatio, storageRatio) <= 1.2 {
			return nil
		}
		return fmt.Errorf("the peaks are %.2f and %.2f times the means", memoryRatio, storageRatio)
	})
	return memoryRatio, storageRatio
}

// growAndShrink takes the cluster from 3 nodes to 6 and back under load, and returns each caller's longest call.
func (c *scalingCluster) growAndShrink(data dataSet, callInterval time.Duration) map[string]time.Duration {
	c.writeData(data)
	stop := c.startLoad(callInterval)
	for _, nodeCount := range []int{6, 3} {
		startedAt := time.Now()
		c.resizeTo(nodeCount)
		c.Logf("%d nodes were balanced after %s", nodeCount, time.Since(startedAt).Round(time.Millisecond))
		c.requireEven()
	}
	longestCalls := stop()
	c.requireData(data)
	_, err := c.runCommand("check")
	require.NoError(c, err)
	return longestCalls
}

func TestClusterGrowsAndShrinksUnderLoad(t *testing.T) {
	if testing.Short() {
		t.Skip("TestMovesSurviveCrashes grows a smaller cluster")
	}
	f := startCluster(t, clustertest.Config{LimitsOff: true, Node: configurePartitions(24), HeartbeatTimeout: clustertest.StableHeartbeatTimeout})
	c := &scalingCluster{
		TB: t, apiKey: f.APIKey, nodes: slices.Clone(f.Nodes), client: f.dialClient(), settleTimeout: testutil.Timeout,
		startNode: func() clustertest.Node { i := f.AddNode(); return f.Nodes[i] },
	}
	c.growAndShrink(dataSet{itemCount: 3000, entryCount: 600, entryBytes: 1000}, 20*time.Millisecond)
}

func BenchmarkGrowAndShrink(b *testing.B) {
	for b.Loop() {
		c := startProcesses(b, "--memory-limit", "2GB")
		for caller, longestCall := range c.growAndShrink(dataSet{itemCount: 1_000_000, entryCount: 20_000, entryBytes: 50_000}, 2*time.Millisecond) {
			b.ReportMetric(float64(longestCall.Milliseconds()), caller+"-longest-ms")
		}
	}
}

func BenchmarkEvenness(b *testing.B) {
	for b.Loop() {
		c, data := startProcesses(b, "--memory-limit", "1GB"), dataSet{itemCount: 100_000, entryCount: 10_000, entryBytes: 4000}
		c.writeData(data)
		for _, nodeCount := range []int{4, 6, 9} {
			c.resizeTo(nodeCount)
			memoryRatio, storageRatio := c.requireEven()
			b.ReportMetric(memoryRatio, fmt.Sprintf("memory-peak/mean@%d", nodeCount))
			b.ReportMetric(storageRatio, fmt.Sprintf("storage-peak/mean@%d", nodeCount))
		}
		c.requireData(data)
	}
}

// fillMemory writes batches from firstIndex on until a node is full, and returns the index of the batch that failed.
func (c *scalingCluster) fillMemory(firstIndex int) int {
	for index := firstIndex; ; index += batchLength {
		if err := c.writeBatch(index, 1000); err != nil {
			require.ErrorContains(c, err, "memory ceiling")
			return index
		}
	}
}

// The cluster grows when it is full, which is when it is hardest to move anything.
func BenchmarkCapacity(b *testing.B) {
	for b.Loop() {
		c := startProcesses(b, "--memory-limit", "256MB")
		itemsOnThree := c.fillMemory(0)
		c.resizeTo(6)
		itemsOnSix := c.fillMemory(itemsOnThree)
		b.ReportMetric(float64(itemsOnThree), "items@3")
		b.ReportMetric(float64(itemsOnSix), "items@6")
		assert.GreaterOrEqual(b, float64(itemsOnSix)/float64(itemsOnThree), 1.8)
	}
}
