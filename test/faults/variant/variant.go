// Package variant builds playshard with changes that the product must not contain: a clock that a test
// can adjust, breakpoints in moves, and planted bugs. They go in through the go tool's overlay, so the
// tree is not modified.
package variant

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

//go:embed testdata/*.go
var additions embed.FS

// Patch replaces a piece of text in one source file. New may read the variable plantedBug, which has
// the value of BugVariable.
type Patch struct {
	File, Old, New string
	// AddedFile names a file of testdata that goes into the directory AddedDir.
	AddedFile, AddedDir string
}

const (
	// ClockVariable names the file whose first 8 bytes a node with AdjustableClock adds to its wall
	// clock, as nanoseconds in the machine's byte order.
	ClockVariable = "FAULTS_CLOCK"
	// BreakpointVariable names the directory that controls MoveBreakpoints.
	BreakpointVariable = "FAULTS_BREAKPOINTS"
	// BugVariable selects the one of PlantedBugs that is active.
	BugVariable = "FAULTS_BUG"
)

// The values of BugVariable.
const (
	// StaleRead has a node that knows no leader serve reads from its own replica.
	StaleRead = "stale-read"
	// DoubleApply has a group apply a copy of a write whose result it still holds.
	DoubleApply = "double-apply"
	// TwoOwners has the source of a committed move serve the partition beside the target, until it releases it.
	TwoOwners = "two-owners"
	// MemoryLeak has a node keep 256 MB resident from its start.
	MemoryLeak = "memory-leak"
)

// AdjustableClock offsets the node's wall clock.
var AdjustableClock = Patch{
	File: "cluster/config.go", Old: "now, monotonic := time.Now,", New: "now, monotonic := newAdjustableClock(),",
	AddedFile: "adjustable_clock.go", AddedDir: "cluster",
}

// MoveBreakpoints acts on the Ops of moves, according to the files in the directory BreakpointVariable:
//
//   - A node that is at PARTITION-before-ACTION or PARTITION-after-ACTION adds ".reached" to the name of that
//     file, and waits until the file is removed.
//   - A node that finds PARTITION-fail-ACTION removes it, and discards the result of the Op.
//
// ACTION is a MoveStep_Action, or LAST_IMPORT for the chunk that completes a copy. The patch also sends a
// delayed duplicate of every fourth step.
var MoveBreakpoints = Patch{
	File: "cluster/mover/client.go", Old: "c.Runner.Run(ctx, op)", New: "runWithBreakpoints(ctx, c.Runner, op)",
	AddedFile: "breakpoint.go", AddedDir: "cluster/mover",
}

// PlantedBugs share one build, because each build takes many seconds.
var PlantedBugs = []Patch{
	{
		File: "router/dispatch/dispatcher.go", Old: "leader := d.cfg.Routes.FindLeader(index)\n", New: `leader := d.cfg.Routes.FindLeader(index)
	local := d.cfg.Routes.GetGroup(index)
	if durable, ok := local.(routing.DurableGroup); ok {
		local = durable.Group
	}
	if g, ok := local.(interface{ ReadStale(*peerv1.Op) *peerv1.Result }); ok && ` + formatIsActive(StaleRead) + ` {
		if result := g.ReadStale(op); result != nil {
			done(result)
			return
		}
	}
`,
		AddedFile: "stale_read.go", AddedDir: "node/storegroup",
	},
	{
		File: "router/dispatch/dispatcher.go", Old: "index := d.cfg.Routes.Table().FindGroup(op)\n",
		New:       formatBug(TwoOwners, "op = routeToSource(d.cfg.Routes.Table(), op)") + "index := d.cfg.Routes.Table().FindGroup(op)\n",
		AddedFile: "two_owners.go", AddedDir: "router/dispatch",
	},
	{File: "node/memstore/dedup.go", Old: "case earlier != nil:\n", New: "case earlier != nil:\n" + formatBug(DoubleApply, "s.applyWrite(op)")},
	{File: "node/datastore/sessions.go", Old: "earlier != nil {\n", New: "earlier != nil {\n" + formatBug(DoubleApply, "s.applyWrite(op)")},
	{
		File: "cluster/config.go", Old: "c.Now = now", New: formatBug(MemoryLeak, "leakMemory()") + "c.Now = now",
		AddedFile: "memory_leak.go", AddedDir: "cluster",
	},
}

func formatIsActive(bug string) string { return "plantedBug == " + strconv.Quote(bug) }

func formatBug(bug, statement string) string {
	return fmt.Sprintf("if %s { %s }\n", formatIsActive(bug), statement)
}

// Build compiles playshard into outputDir, and returns its path.
func Build(outputDir string, patches ...Patch) (string, error) {
	root, err := findModuleRoot()
	if err != nil {
		return "", err
	}
	overlay, err := writeOverlay(root, outputDir, patches)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(outputDir, "playshard")
	build := exec.Command("go", "build", "-C", root, "-buildvcs=false", "-ldflags=-w", "-overlay", overlay, "-o", binary, "./cmd/playshard")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build playshard: %w\n%s", err, output)
	}
	return binary, nil
}

func findModuleRoot() (string, error) {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("cannot find the module: %w", err)
	}
	return strings.TrimSpace(string(output)), nil
}

func writeOverlay(root, outputDir string, patches []Patch) (string, error) {
	sources := map[string]string{}
	for _, p := range patches {
		if err := p.applyToSources(root, sources); err != nil {
			return "", err
		}
	}
	replacements := map[string]string{}
	for path, source := range sources {
		replacements[path] = filepath.Join(outputDir, strconv.Itoa(len(replacements))+"_"+filepath.Base(path))
		if err := os.WriteFile(replacements[path], []byte(source), 0o644); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(outputDir, "overlay.json")
	text, err := json.Marshal(map[string]any{"Replace": replacements})
	if err != nil {
		return "", err
	}
	return overlay, os.WriteFile(overlay, text, 0o644)
}

// applyToSources adds the patched files to sources, by path.
func (p Patch) applyToSources(root string, sources map[string]string) error {
	path := filepath.Join(root, p.File)
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	source := cmp.Or(sources[path], string(original))
	if count := strings.Count(source, p.Old); count != 1 {
		return fmt.Errorf("a patch in test/faults/variant no longer applies: %s has %q %d times, expected 1", p.File, p.Old, count)
	}
	sources[path] = strings.Replace(source, p.Old, p.New, 1)
	dir := filepath.Dir(path)
	sources[filepath.Join(dir, "planted_bug.go")] = fmt.Sprintf("package %s\nimport \"os\"\nvar plantedBug = os.Getenv(%q)\n", filepath.Base(dir), BugVariable)
	if p.AddedFile == "" {
		return nil
	}
	added, err := additions.ReadFile("testdata/" + p.AddedFile)
	sources[filepath.Join(root, p.AddedDir, p.AddedFile)] = string(added)
	return err
}
