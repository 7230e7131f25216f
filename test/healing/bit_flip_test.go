package healing

import (
	"cmp"
	"crypto/rand"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/clustertest"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

var (
	flipSeed      = flag.Uint64("flip-seed", 1, "first seed of the tests that flip bits")
	flipSeedCount = flag.Uint64("flip-seeds", 1, "number of seeds of the tests that flip bits")
)

// parallelFlips is above the number of cores, because a case mostly waits for elections. More clusters
// would starve the elections of the tests that run beside them.
const parallelFlips = 4

// newSmallConfig makes every group take snapshots and trim its log after a few writes.
func newSmallConfig(nodeCount int) clustertest.Config {
	return clustertest.Config{
		Nodes: nodeCount, Users: 100_000, HeartbeatTimeout: time.Second,
		Node: func(_ int, cfg *cluster.Config) { cfg.MemoryGroups, cfg.SnapshotBytes = 1, 1<<10 },
	}
}

// buildTemplate returns a stopped cluster whose directories have every kind of file.
func buildTemplate(t *testing.T, nodeCount int) *fixture {
	f := &fixture{T: t, Cluster: clustertest.Start(t, newSmallConfig(nodeCount))}
	var largeValue strings.Builder // Large enough, when compressed, for a blob file.
	for range 100 {
		largeValue.WriteString(rand.Text())
	}
	_, err := client.NewDataStore[string](f.dialClient(), "large").Set(t.Context(), "key", largeValue.String())
	require.NoError(t, err)
	f.writeItems("first")
	f.writeEntries("first")
	for node := range nodeCount {
		f.Restart(node) // Pebble turns its write-ahead logs into tables.
	}
	f.waitUntilReplicated(nodeCount)
	f.writeItems("second")
	f.writeEntries("second")
	f.mustRun("check") // Every replica has every write.
	for node := range nodeCount {
		f.Crash(node)
	}
	return f
}

// resumeTemplate returns a cluster on a copy of the template's directories. No node runs yet.
func resumeTemplate(t *testing.T, template *fixture) *fixture {
	saved := os.DirFS(filepath.Dir(template.Dir(0)))
	return &fixture{T: t, Cluster: clustertest.Resume(t, newSmallConfig(len(template.Nodes)), saved, template.APIKey)}
}

// readFiles returns the files under dir that are not empty, by their relative path with slashes.
func readFiles(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		if len(content) > 0 {
			files[path] = string(content)
		}
		return err
	}))
	return files
}

var numberPattern = regexp.MustCompile(`\d+`)

// listFilesByKind groups the paths that differ only in their numbers.
func listFilesByKind(t *testing.T, dir string) map[string][]string {
	kinds := map[string][]string{}
	for _, path := range slices.Sorted(maps.Keys(readFiles(t, dir))) {
		kind := numberPattern.ReplaceAllString(path, "N")
		kinds[kind] = append(kinds[kind], path)
	}
	return kinds
}

// flipBit flips a bit of a file of the first node, and returns the new content.
func (f *fixture) flipBit(path string, random uint64) string {
	file := filepath.Join(f.Dir(0), path)
	content, err := os.ReadFile(file)
	require.NoError(f, err)
	bit := random % uint64(8*len(content))
	f.Logf("flipping bit %d of byte %d of the %d in %s", bit%8, bit/8, len(content), path)
	content[bit/8] ^= 1 << (bit % 8)
	require.NoError(f, os.WriteFile(file, content, 0o600))
	return string(content)
}

var groupPattern = regexp.MustCompile(`groups/[^/]+`)

// batchIndependentKinds lets one cluster test several kinds of file, which saves processor time. A batch
// has at most one kind of each component, so that no damage hides other damage. The terms and votes are
// part of every replica, so their batches follow those of the groups.
func batchIndependentKinds(kinds []string) (batches [][]string) {
	nextBatch := map[string]int{}
	add := func(component, kind string) {
		if nextBatch[component] == len(batches) {
			batches = append(batches, nil)
		}
		batches[nextBatch[component]] = append(batches[nextBatch[component]], kind)
		nextBatch[component]++
	}
	var sharedKinds []string
	for _, kind := range kinds {
		topLevelName, _, _ := strings.Cut(strings.TrimSuffix(kind, ".copy"), "/")
		if group := groupPattern.FindString(kind); group != "" || topLevelName != "replicas" {
			add(cmp.Or(group, topLevelName), kind)
		} else {
			sharedKinds = append(sharedKinds, kind)
		}
	}
	return append(batches, slices.Collect(slices.Chunk(sharedKinds, 1))...)
}

// flipEachKind calls check for each seed and batch, on a stopped cluster whose first node has a flipped bit
// in one file of each kind in the batch. damaged has the contents of those files, by path.
func flipEachKind(t *testing.T, nodeCount int, batch func(kinds []string) [][]string, check func(f *fixture, damaged map[string]string)) {
	if testing.Short() {
		t.Skip("under the race detector, several clusters at once leave no processor time for elections")
	}
	t.Parallel()
	template := buildTemplate(t, nodeCount)
	paths := listFilesByKind(t, template.Dir(0))
	kinds := slices.Sorted(maps.Keys(paths))
	for _, suffix := range []string{"usage/N.sst", "durable/N.sst", ".blob", "/mark", "/meta.json", "/state.bin", "identity.json"} {
		require.True(t, slices.ContainsFunc(kinds, func(kind string) bool { return strings.HasSuffix(kind, suffix) }), "no file ends in %s", suffix)
	}
	var cases errgroup.Group
	cases.SetLimit(parallelFlips)
	for seed := *flipSeed; seed < *flipSeed+*flipSeedCount; seed++ {
		for i, batchKinds := range batch(kinds) {
			cases.Go(func() error {
				t.Run(fmt.Sprintf("seed %d %s", seed, strings.ReplaceAll(batchKinds[0], "/", " ")), func(t *testing.T) {
					f, damaged, random := resumeTemplate(t, template), map[string]string{}, mathrand.New(mathrand.NewPCG(seed, uint64(i)))
					for _, kind := range batchKinds {
						path := paths[kind][random.IntN(len(paths[kind]))]
						damaged[path] = f.flipBit(path, random.Uint64())
					}
					check(f, damaged)
				})
				return nil
			})
		}
	}
	require.NoError(t, cases.Wait())
}

func TestFlippedBitInEachKindOfFileOnOneNodeOfThree(t *testing.T) {
	flipEachKind(t, 3, batchIndependentKinds, checkOneNodeOfThree)
}

func TestFlippedBitInEachKindOfFileOnSingleNode(t *testing.T) {
	batchIndividually := func(kinds []string) [][]string { return slices.Collect(slices.Chunk(kinds, 1)) }
	flipEachKind(t, 1, batchIndividually, func(f *fixture, damaged map[string]string) {
		for path, content := range damaged {
			checkLoneNode(f, path, content)
		}
	})
}

func checkOneNodeOfThree(f *fixture, _ map[string]string) {
	for node := range f.Nodes {
		f.Restart(node)
	}
	require.Empty(f, f.waitUntilReplicated(3).Losses)
	f.mustRun("check")
	require.Equal(f, mapItemCount, f.countItems("second"))
	require.Equal(f, 2*dataEntryCount, f.countEntries("first")+f.countEntries("second"))
	require.Empty(f, f.listQuarantined(), "the other replicas have all of the data")
}

func checkLoneNode(f *fixture, path, damagedContent string) {
	filesBefore := readFiles(f.T, f.Dir(0))
	f.Restart(0)
	status := f.recoverIfAsked(1)
	if !strings.HasPrefix(path, "replicas/") || strings.HasSuffix(path, "/mark") || strings.Contains(path, "OPTIONS") {
		require.Empty(f, status.Losses, "the file is redundant")
	}
	f.mustRun("check")
	itemCount, entryCount := f.countItems("first")+f.countItems("second"), f.countEntries("first")+f.countEntries("second")
	if !strings.Contains(path, "/memory-0/") {
		require.Equal(f, 2*mapItemCount, itemCount)
	}
	if !strings.Contains(path, "/durable-0/state/") {
		require.Equal(f, 2*dataEntryCount, entryCount)
	}
	for group, isIncomplete := range map[string]bool{"memory-0": itemCount < 2*mapItemCount, "durable-0": entryCount < 2*dataEntryCount} {
		if !isIncomplete {
			continue
		}
		require.True(f, hasLoss(status, group), "the loss is not reported")
		quarantined := slices.Collect(maps.Values(readFiles(f.T, filepath.Join(f.Dir(0), "replicas", "quarantine", group))))
		require.True(f, slices.Contains(quarantined, damagedContent), "%s was deleted", path)
		for sibling, content := range filesBefore {
			if filepath.Dir(sibling) == filepath.Dir(path) && !strings.Contains(sibling, "OPTIONS") {
				require.True(f, slices.Contains(quarantined, content), "%s was deleted", sibling)
			}
		}
	}
}

func hasLoss(status *pb.ClusterStatus, group string) bool {
	return slices.ContainsFunc(status.Losses, func(loss *pb.Loss) bool { return loss.Group == group })
}

// recoverIfAsked waits for a healthy, balanced cluster, and runs `playshard recover` whenever status asks for it.
func (f *fixture) recoverIfAsked(nodeCount int) *pb.ClusterStatus {
	f.Helper()
	return f.waitForStatus("the cluster is healthy and balanced", func(s *pb.ClusterStatus) bool {
		if slices.ContainsFunc(s.Groups, func(g *pb.ClusterStatus_Group) bool { return strings.Contains(g.Problem, "playshard recover") }) {
			f.mustRun("recover --yes")
		}
		return s.Healthy && s.Balanced && len(s.Nodes) == nodeCount
	})
}

// listQuarantined returns the directories of the quarantined replicas of n1.
func (f *fixture) listQuarantined() []string {
	dirs, err := filepath.Glob(filepath.Join(f.Dir(0), "replicas", "quarantine", "*", "[0-9]*-*"))
	require.NoError(f, err)
	return dirs
}

func TestSingleNodeSurvivesDamagedLogMetadataAndBoundsQuarantine(t *testing.T) {
	t.Parallel()
	f := &fixture{T: t, Cluster: clustertest.Start(t, newSmallConfig(1))}
	for round := range 5 {
		f.writeEntries(strconv.Itoa(round))
		f.Stop(0)
		require.NoError(t, os.WriteFile(filepath.Join(f.Dir(0), "replicas", "logs", "groups", "durable-0", "mark"), []byte("damaged"), 0o600))
		f.Restart(0)
		require.Len(t, f.recoverIfAsked(1).Losses, round+1)
		require.Equal(t, dataEntryCount, f.countEntries("0"))
		require.Equal(t, dataEntryCount, f.countEntries(strconv.Itoa(round)))
		require.Len(t, f.listQuarantined(), min(round+1, 3))
	}
	require.True(t, strings.HasPrefix(filepath.Base(f.listQuarantined()[0]), "00002-"), "the oldest are deleted first")
}
