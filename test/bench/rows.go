package main

import (
	"fmt"
	"slices"
)

// stage is a list of rows that share new clusters and their data.
type stage struct {
	keys, valueBytes int
	// preload, if set, stores the keys before the first timed row.
	preload operation
	// fsync turns it on for etcd. Playshard's data stores always have it.
	fsync bool
	rows  []row
}

// row is one experiment. Its first subject is Playshard's.
type row struct {
	name           string
	run            func(*stageRun, row) error
	op             operation
	preload        operation // Empty means the stage's.
	callers        int       // Zero means the base workload's.
	clients        int       // The callers are spread over this many clients of their own. Zero means the system's one.
	durationFactor float64   // Of a timed run, as a multiple of the usual one. Zero means 1.
	subjects       []subject
	comparisons    []comparison
}

// subject is a product, reached through one of its interfaces.
type subject struct {
	product product
	api     apiKind
}

func (s subject) String() string {
	if s.api == goClient {
		return string(s.product)
	}
	return string(s.product) + " " + string(s.api)
}

// comparison is a row of the table of ratios. peer is the index of the subject that Playshard is
// compared with, or 0 for none.
type comparison struct {
	title  string
	metric metric
	peer   int
}

var (
	playshardOnly = []subject{{playshard, goClient}}
	goClients     = []subject{{playshard, goClient}, {valkey, goClient}}
	grpcServers   = []subject{{playshard, unary}, {etcd, unary}}
	restServers   = []subject{{playshard, rest}, {etcd, rest}}
)

func newThroughputRow(name, title string, op operation, subjects []subject, more ...comparison) row {
	return row{name: name, run: (*stageRun).measureThroughput, op: op, subjects: subjects,
		comparisons: append([]comparison{{title: title, metric: rate, peer: 1}}, more...)}
}

// newShortRow returns a row with runs of a quarter of the usual length, which compares the first subject with each other one.
func newShortRow(name, title string, op operation, subjects []subject) row {
	r := row{name: name, run: (*stageRun).measureThroughput, op: op, durationFactor: 0.25, subjects: subjects}
	for peer := min(1, len(subjects)-1); peer < len(subjects); peer++ {
		r.comparisons = append(r.comparisons, comparison{title: title, metric: rate, peer: peer})
	}
	return r
}

// newShapeRow returns a row of hash-map gets or sets by clientCount clients with callersEach callers. Valkey's sets wait
// for a replica.
func newShapeRow(name string, op operation, clientCount, callersEach int) row {
	title, subjects := "Hash-map get", goClients
	if op == hashSet {
		title, subjects = "Hash-map set", []subject{{playshard, goClient}, {valkey, withWait}}
	}
	name = fmt.Sprintf("%s-%dx%d", name, clientCount, callersEach)
	r := newThroughputRow(name, fmt.Sprintf("%s, clients x callers of %d x %d", title, clientCount, callersEach), op, subjects)
	r.clients, r.callers, r.durationFactor = clientCount, clientCount*callersEach, 0.4
	return r
}

func (r row) withPreload(load operation) row {
	r.preload = load
	return r
}

func listStages(c *config) []stage { return slices.Concat(listMemoryStages(c), listDataStages(c)) }

func listMemoryStages(c *config) []stage {
	newMemoryRow := func(name, title string) row {
		return row{name: name, run: (*stageRun).measureMemory, subjects: goClients,
			comparisons: []comparison{{title: title, metric: itemBytes, peer: 1}}}
	}
	return []stage{
		{keys: c.keys, valueBytes: 100, rows: []row{
			{name: "idle", run: (*stageRun).measureIdleUsage, subjects: playshardOnly, comparisons: []comparison{
				{title: "Idle cluster", metric: idleCPU},
				{title: "Idle cluster", metric: idleMemory},
			}},
		}},
		{keys: c.keys, valueBytes: 100, preload: hashSet, rows: []row{
			newThroughputRow("set", "Hash-map set", hashSet, goClients,
				comparison{title: "Hash-map set", metric: p99, peer: 1}),
			newThroughputRow("get", "Hash-map get", hashGet, goClients),
			newThroughputRow("grpc-set", "Set through unary gRPC", hashSet, grpcServers),
			newThroughputRow("grpc-get", "Get through unary gRPC", hashGet, grpcServers),
			newThroughputRow("rest-set", "Set through REST", hashSet, restServers),
			newThroughputRow("rest-get", "Get through REST", hashGet, restServers),
			{name: "one-caller", run: (*stageRun).measureThroughput, op: hashSet, callers: 1,
				subjects: []subject{{playshard, goClient}, {etcd, unary}, {valkey, withWait}},
				comparisons: []comparison{
					{title: "One caller's set", metric: p50, peer: 1},
					{title: "One caller's set", metric: p50, peer: 2},
				}},
			newShortRow("batch-get", "Hash-map batch get of 10", hashGetBatch, goClients),
			newShortRow("batch-set", "Hash-map batch set of 10", hashSetBatch, goClients),
			newShortRow("increment", "Hash-map increment", hashIncrement, goClients),
			newShortRow("lock", "Lock acquire and release, as one call", lockCycle, goClients),
			// These come last, since their watcher stays.
			{name: "watch", run: (*stageRun).measureThroughput, op: watchDelivery, callers: 1, durationFactor: 0.25, subjects: goClients,
				comparisons: []comparison{{title: "One caller's set, until its watcher has it", metric: p50, peer: 1}}},
			newShortRow("watched-set", "Hash-map set with a watcher", watchedSet,
				[]subject{{playshard, goClient}, {playshard, withoutWatcher}, {valkey, goClient}}),
		}},
		{keys: c.keys, valueBytes: 100, preload: hashSet, rows: []row{ // Each row's clients stay, so the rows with few come first.
			newShapeRow("get", hashGet, 1, 1),
			newShapeRow("set", hashSet, 1, 1),
			newShapeRow("set", hashSet, 1, 256),
			newShapeRow("get", hashGet, 64, 4),
			newShapeRow("set", hashSet, 64, 4),
			newShapeRow("get", hashGet, 256, 1),
		}},
		{keys: c.keys, valueBytes: 100, preload: sortedSet, rows: []row{
			newThroughputRow("sorted-set", "Sorted-map set", sortedSet, goClients),
			newShortRow("sorted-increment", "Sorted-map increment", sortedIncrement, goClients),
			newShortRow("sharded-top", "Top 10 of 8 shards", shardedTop, playshardOnly).withPreload(shardedSet),
		}},
		{keys: c.keys, valueBytes: 100, rows: []row{
			newThroughputRow("queue", "Queue add, read and remove, as one call", queueCycle, goClients),
			newShortRow("queue-cancel", "Queue add and cancel, as one call", queueCancel, goClients),
			newShortRow("queue-extend", "Queue add, read, extend and remove, as one call", queueExtend, goClients),
		}},
		{keys: c.keys, valueBytes: 100, rows: []row{
			{name: "message", run: (*stageRun).measureThroughput, op: messageDelivery, callers: 1, durationFactor: 0.25, subjects: goClients,
				comparisons: []comparison{{title: "One caller's publish, until its subscriber has it", metric: p50, peer: 1}}},
			{name: "fan-out", run: (*stageRun).measureThroughput, op: messageFanOut, callers: 64, subjects: goClients,
				comparisons: []comparison{{title: "Publish, until 1,000 subscribers have it", metric: rate, peer: 1}}},
		}},
		{keys: c.items, valueBytes: 64, preload: sortedSet, rows: []row{
			newMemoryRow("sorted-memory", "Sorted map, 64-byte values"),
			newThroughputRow("top", "Top 100 of "+formatNumber(float64(c.items)), sortedTop, goClients),
			newShortRow("rank", "Rank among "+formatNumber(float64(c.items)), sortedRank, goClients),
			newShortRow("rank-page", "The same, with 10 around", sortedAround, goClients),
		}},
		{keys: c.items, valueBytes: 100, preload: hashSet, rows: []row{
			newMemoryRow("hash-memory", "Hash map, 100-byte values"),
		}},
	}
}

func listDataStages(c *config) []stage {
	const largeWritesTitle = "One caller's hash-map set beside 4 MB writes"
	durable, datasetTitle := []subject{{playshard, goClient}, {etcd, unary}}, "A node with "+formatNumber(float64(c.storedMB))+" MB in data stores"
	return []stage{
		{keys: c.keys, valueBytes: 1 << 10, preload: dataSet, fsync: true, rows: []row{
			newThroughputRow("data-set", "Data-store set of 1 KB", dataSet, durable),
			newThroughputRow("data-get", "Data-store get of 1 KB", dataGet, durable),
		}},
		{keys: 1000, valueBytes: 100, rows: []row{
			{name: "large-values", run: (*stageRun).measureThroughput, op: hashSet, callers: 1, durationFactor: 0.5,
				subjects: []subject{{playshard, withLargeWrites}, {playshard, goClient}},
				comparisons: []comparison{
					{title: largeWritesTitle, metric: p50, peer: 1}, {title: largeWritesTitle, metric: p99, peer: 1}, {title: largeWritesTitle, metric: maxLatency, peer: 1},
				}},
		}},
		{keys: c.storedMB * 1e6 / datasetValueBytes, valueBytes: datasetValueBytes, rows: []row{
			{name: "data-memory", run: (*stageRun).measureLargeDataset, subjects: playshardOnly, comparisons: []comparison{
				{title: datasetTitle, metric: peakStored}, {title: datasetTitle, metric: peakRead},
				{title: datasetTitle, metric: diskUsed}, {title: datasetTitle, metric: storeRate}, {title: datasetTitle, metric: readRate},
				{title: datasetTitle, metric: restartTime},
			}},
		}},
	}
}

func listRowNames() (names []string) {
	for _, stage := range listStages(&config{}) {
		for _, row := range stage.rows {
			names = append(names, row.name)
		}
	}
	return names
}

// selectSubjects returns the subjects of r that the flags select.
func (c *config) selectSubjects(r row) []subject {
	switch {
	case !c.isSelected(r.name):
		return nil
	case c.only != "":
		return slices.DeleteFunc(slices.Clone(r.subjects), func(s subject) bool { return s.product != playshard })
	}
	return r.subjects
}

// listProducts returns the products that the selected rows of stages need.
func (c *config) listProducts(stages ...stage) (products []product) {
	for _, stage := range stages {
		for _, row := range stage.rows {
			for _, current := range c.selectSubjects(row) {
				if !slices.Contains(products, current.product) {
					products = append(products, current.product)
				}
			}
		}
	}
	return products
}
