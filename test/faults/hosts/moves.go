//go:build faults && linux

package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// movePattern matches what the coordinator's leader logs when a move enters its last step.
var movePattern = regexp.MustCompile(`partition \d+ from (memory|durable)-\d+ to \S+: (releasing|aborting)`)

// MoveCounts counts the moves of each kind of partition whose target came to serve, and the others.
type MoveCounts struct{ Memory, Durable, Aborted int }

// CountMoves reads the logs of all nodes so far. It misses a move whose coordinator was killed just before it logged.
func (c *Cluster) CountMoves() (counts MoveCounts) {
	paths, err := filepath.Glob(filepath.Join(c.ArtifactDir, "n*.log"))
	c.requireNoError(err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		c.requireNoError(err)
		for _, match := range movePattern.FindAllStringSubmatch(string(content), -1) {
			switch {
			case match[2] == "aborting":
				counts.Aborted++
			case match[1] == "memory":
				counts.Memory++
			default:
				counts.Durable++
			}
		}
	}
	return counts
}

// Breakpoint stops the first node that reaches one point of a partition's move, in a build with variant.MoveBreakpoints.
type Breakpoint struct {
	cluster *Cluster
	path    string
}

// SetBreakpoint takes a point such as "before-FREEZE".
func (c *Cluster) SetBreakpoint(partition uint32, point string) Breakpoint {
	b := Breakpoint{c, filepath.Join(c.dataDir, fmt.Sprint(partition, "-", point))}
	c.requireNoError(os.WriteFile(b.path, nil, 0o600))
	return b
}

// IsReached reports whether a node waits at the breakpoint.
func (b Breakpoint) IsReached() bool {
	_, err := os.Stat(b.path + ".reached")
	return err == nil
}

// Remove lets a node that waits continue.
func (b Breakpoint) Remove() {
	b.cluster.requireNoError(os.RemoveAll(b.path))
	b.cluster.requireNoError(os.RemoveAll(b.path + ".reached"))
}
