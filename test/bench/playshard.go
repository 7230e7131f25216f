package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/testutil"
)

// devCluster is a running `playshard dev --limits off`.
type devCluster struct {
	*system
	program, dataDir, apiKey string
	addrs                    []string
	// authContext is callContext, with the API key for gRPC.
	authContext context.Context
	conns       []*grpc.ClientConn
	watcher     pb.WatcherClient
	control     pb.ControlClient
	restClient  *httpClient
}

func startPlayshard(s *system, p programs) error {
	_, err := startDev(s, p)
	return err
}

// startDev returns once the leaders are where they will stay. The system's APIs call universe 1.
func startDev(s *system, p programs) (*devCluster, error) {
	d := &devCluster{system: s, program: p.playshard, dataDir: filepath.Join(s.dir, "cluster")}
	if err := s.startServer(os.Interrupt, d.program, "dev", "--limits", "off", "--dir", d.dataDir, "--port", strconv.Itoa(s.port)); err != nil {
		return nil, err
	}
	err := d.connectToNodes()
	if err == nil {
		err = s.waitUntil(d.checkBalanced)
	}
	if err == nil {
		s.apis, err = d.openAPIs(1)
	}
	s.openClient = func() (map[apiKind]operations, error) {
		c, err := d.dialClient(1)
		if err != nil {
			return nil, err
		}
		return map[apiKind]operations{goClient: newClientMemoryOperations(c)}, nil
	}
	s.checkReplicas, s.measureLiveBytes, s.measureRestart = d.checkNoLag, d.measureLiveHeap, d.restartNode
	s.background = map[apiKind]func(context.Context) error{withLargeWrites: d.writeLargeValues}
	return d, err
}

func (d *devCluster) connectToNodes() error {
	var info struct {
		APIKey string
		Nodes  []struct {
			PID        int
			GRPC, HTTP string
		}
	}
	if err := d.waitUntil(func() error {
		text, err := os.ReadFile(filepath.Join(d.dataDir, "cluster.json"))
		if err != nil {
			return err
		}
		return json.Unmarshal(text, &info)
	}); err != nil {
		return err
	}
	var httpAddrs []string
	for _, node := range info.Nodes {
		conn, err := d.dial(node.GRPC)
		if err != nil {
			return err
		}
		d.pids, d.addrs, httpAddrs = append(d.pids, node.PID), append(d.addrs, node.GRPC), append(httpAddrs, node.HTTP)
		d.conns, d.control, d.watcher = append(d.conns, conn), pb.NewControlClient(conn), pb.NewWatcherClient(conn)
	}
	d.apiKey, d.authContext = info.APIKey, metadata.AppendToOutgoingContext(callContext, pb.KeyHeader, info.APIKey)
	d.restClient = newHTTPClient(d.system, http.Header{"Content-Type": {"application/json"}, http.CanonicalHeaderKey(pb.KeyHeader): {d.apiKey}}, httpAddrs)
	return nil
}

func (d *devCluster) checkBalanced() error {
	status, err := d.control.GetClusterStatus(d.authContext, &pb.GetClusterStatusRequest{})
	if err == nil && (!status.Healthy || !status.Balanced) {
		return errors.New("the cluster is not healthy and balanced")
	}
	return err
}

// restartNode leaves a stale id in pids, so it must be the last measurement of a cluster.
func (d *devCluster) restartNode() (time.Duration, error) {
	if err := runAndDecode(d.newCommand(d.program, "dev", "stop", "n1", "--dir", d.dataDir), nil); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := runAndDecode(d.newCommand(d.program, "dev", "start", "n1", "--dir", d.dataDir), nil); err != nil {
		return 0, err
	}
	err := d.waitUntil(func() error { return discardResult(d.restClient.fetchBody(0, http.MethodGet, "/readyz", "")) })
	return time.Since(start), err
}

func (d *devCluster) dialClient(universe int64) (*client.Client, error) {
	c, err := client.Dial(d.ctx, client.Config{Addrs: d.addrs, APIKey: d.apiKey, Universe: universe})
	if err == nil {
		d.addCleanup(func() { _ = c.Close() })
	}
	return c, err
}

// openAPIs returns every interface to a universe.
func (d *devCluster) openAPIs(universe int64) (map[apiKind]operations, error) {
	c, err := d.dialClient(universe)
	if err != nil {
		return nil, err
	}
	own, unaryAPI, restAPI, cliAPI := newClientMemoryOperations(c), unaryDriver{d, universe}, restDriver{d, universe}, cliDriver{d, universe}
	apis := map[apiKind]operations{
		goClient:        mergeOperations(own, newClientExtensionOperations(d.system, c), newClientDataOperations(c), d.newPubSub(c, universe).newOperations(d.system)),
		unary:           mergeOperations(unaryAPI.newMemoryOperations(), unaryAPI.newExtensionOperations(), unaryAPI.newDataOperations()),
		rest:            mergeOperations(restAPI.newMemoryOperations(), restAPI.newExtensionOperations(), restAPI.newDataOperations()),
		cli:             mergeOperations(cliAPI.newMemoryOperations(), cliAPI.newExtensionOperations(), cliAPI.newDataOperations()),
		dashboard:       newDashboardOperations(d.restClient, universe),
		withLargeWrites: own,
		withoutWatcher:  {watchedSet: own[hashSet]},
	}
	d.addPublishOperations(apis, c, universe)
	return apis, nil
}

// writeLargeValues writes data-store values of the greatest size, one after another. It shares the
// client of the calls that it might hold up.
func (d *devCluster) writeLargeValues(ctx context.Context) error {
	return discardResult(runCallers(ctx, largeValues(), 0, chainOnOwnKey(d.apis[goClient][dataSet])))
}

var largeValues = sync.OnceValue(func() workload { return newWorkload(1, 0, pb.MaxDataValueBytes) })

// scrapeMetrics returns the metrics of node that names lists, each summed over its labels.
func (d *devCluster) scrapeMetrics(node int, names ...string) ([]float64, error) {
	page, err := d.restClient.fetchBody(node, http.MethodGet, "/metrics", "")
	if err != nil {
		return nil, err
	}
	metrics, err := testutil.ParseMetrics(string(page))
	if err != nil {
		return nil, err
	}
	values := make([]float64, len(names))
	for i, name := range names {
		var ok bool
		if values[i], ok = metrics.Sum(name); !ok {
			return nil, fmt.Errorf("/metrics lacks %s", name)
		}
	}
	return values, nil
}

func (d *devCluster) checkNoLag() error {
	for node := range nodeCount {
		lag, err := d.scrapeMetrics(node, "playshard_raft_follower_lag_entries")
		if err != nil {
			return err
		}
		if lag[0] > 0 {
			return fmt.Errorf("followers lag by %v entries", lag[0])
		}
	}
	return nil
}

// measureLiveHeap returns the lowest that a node's heap falls to. That is never less than what is live,
// whatever the collector's settings. Scraping makes the garbage that brings collections on: the
// first may have begun before now, and pooled buffers go with the next.
func (d *devCluster) measureLiveHeap() (float64, error) {
	const collections, pause, sweep = 3, 10 * time.Millisecond, 250 * time.Millisecond
	lowest, first := math.Inf(1), math.Inf(1)
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); {
		m, err := d.scrapeMetrics(0, "go_gc_duration_seconds_count", "go_memstats_heap_alloc_bytes", "go_memstats_next_gc_bytes")
		if err != nil {
			return 0, err
		}
		count, heap, goal := m[0], m[1], m[2]
		first, lowest = min(first, count), min(lowest, heap)
		if count == first+collections-1 && heap > 0.8*goal {
			time.Sleep(pause) // Garbage that is made during a collection survives it, so make little.
		}
		if count < first+collections {
			continue
		}
		// The metric falls only as the dead objects are swept.
		if err := d.sleep(sweep); err != nil {
			return 0, err
		}
		if m, err = d.scrapeMetrics(0, "go_memstats_heap_alloc_bytes"); err != nil {
			return 0, err
		}
		return min(lowest, m[0]), nil
	}
	return 0, fmt.Errorf("the node did not collect its garbage %d times", collections)
}
