//go:build realclients

package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

// commandTimeout allows for a command that compiles the client.
const commandTimeout = 3 * time.Minute

// shim is bin/playshard. It moves dev to free ports, and limits load tests to 1 s.
const shim = `#!/bin/sh
case "$*" in
dev) set -- dev --port %d ;;
load*) set -- "$@" --duration 1s ;;
esac
exec '%s' "$@"
`

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	prompt    = regexp.MustCompile(`(?m)^\$ `)
	comment   = regexp.MustCompile(`\s+# .*`)
)

// TestManualCommandsRunAsWritten runs each line of a page's sh blocks, and checks the output of its console blocks.
func TestManualCommandsRunAsWritten(t *testing.T) {
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			r := newPageRunner(t)
			replacements := []string{"\\\n", "", "go run ./cmd/playshard", "bin/playshard"}
			for _, offset := range []int{0, 1, 10, 20} {
				replacements = append(replacements, fmt.Sprint(":", 7400+offset), fmt.Sprint(":", r.port+offset))
			}
			text := strings.NewReplacer(replacements...).Replace(readRepositoryFile(t, page))
			for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
				r.runCodeBlock(block[1], block[2])
			}
			require.FileExists(t, filepath.Join(r.dir, "dev.log"), "the page starts a cluster")
		})
	}
}

// pageRunner runs the code blocks of a page, in a directory that imitates a clone of the repository.
type pageRunner struct {
	*testing.T
	dir  string
	port int
}

func newPageRunner(t *testing.T) pageRunner {
	r := pageRunner{t, t.TempDir(), testutil.FreePorts(t)}
	clone, err := filepath.Abs(root)
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(filepath.Join(r.dir, "bin"), 0o700))
	require.NoError(t, os.Symlink(filepath.Join(clone, "examples"), filepath.Join(r.dir, "examples")))
	r.writeFile("shim", fmt.Sprintf(shim, r.port, devcluster.BuildBinary(t)))
	ours := fmt.Sprintf("module reader\nrequire %[1]s v0.0.0\nreplace %[1]s => %[2]q", module, clone)
	r.writeFile("go.mod", strings.Replace(readRepositoryFile(t, "go.mod"), "module "+module, ours, 1))
	r.writeFile("go.sum", readRepositoryFile(t, "go.sum"))
	r.writeFile("variables", "")
	// A file that this process has written may be open in a child that another test is starting, and then cannot be run.
	r.requireOutput("install shim bin/playshard", "")
	return r
}

func (r pageRunner) writeFile(name, content string) {
	require.NoError(r, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

func (r pageRunner) runCodeBlock(language, block string) {
	switch language {
	case "go":
		r.writeFile("hello.go", block)
	case "console":
		for _, step := range prompt.Split(block, -1)[1:] {
			command, output, _ := strings.Cut(step, "\n")
			if command == "playshard status" {
				// Nodes are ready before the coordinator has their reports, and before leaders have moved to the preferred nodes.
				testutil.WaitUntil(r, command, func() error { return checkOutput(r.requireOutput(command, "..."), output) })
			} else {
				r.requireOutput(command, output)
			}
		}
	case "sh":
		for line := range strings.Lines(block) {
			r.runShellLine(strings.TrimSpace(comment.ReplaceAllString(line, "")))
		}
	default:
		require.FailNow(r, "a block in an unknown language", language)
	}
}

// runShellLine runs a command whose output the page does not show. The build is done and the tests are
// running, so make only says what it would do.
func (r pageRunner) runShellLine(command string) {
	if target, ok := strings.CutPrefix(command, "make "); ok {
		recipe, err := exec.Command("make", "--dry-run", "--no-print-directory", "-C", root, target).CombinedOutput()
		require.NoError(r, err, "%s", recipe)
		if target != "dev" {
			return
		}
		lines := strings.Split(strings.TrimSpace(string(recipe)), "\n")
		command = lines[len(lines)-1]
	}
	if strings.HasSuffix(command, "playshard dev") {
		r.startCluster(command)
		return
	}
	output := r.requireOutput(command, "...")
	if strings.HasPrefix(command, "curl ") { // It succeeds whatever the response is.
		require.Contains(r, output, `"value":`)
	}
}

func (r pageRunner) newShellCommand(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-ec", script)
	cmd.Dir, cmd.WaitDelay = r.dir, commandTimeout
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PLAYSHARD_") })
	// The last would stop any node that inherited it.
	cmd.Env = append(cmd.Env, "no_proxy=127.0.0.1", "PLAYSHARD_SERVE_CONFIG=absent.yaml")
	return cmd
}

// requireOutput requires a command to print expected, in which ... is any text, and to fail only if expected is an error.
func (r pageRunner) requireOutput(command, expected string) string {
	ctx, cancel := context.WithTimeout(r.Context(), commandTimeout)
	defer cancel()
	output, err := r.newShellCommand(ctx, ". ./variables\nset -a\n"+command+"\nset +a\nexport -p >variables").CombinedOutput()
	require.Equal(r, strings.HasPrefix(expected, "playshard: "), err != nil, "%s: %v\n%s", command, err, output)
	require.NoError(r, checkOutput(string(output), expected), command)
	return string(output)
}

// checkOutput returns an error unless output matches expected, in which ... is any text.
func checkOutput(output, expected string) error {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(expected)), `\.\.\.`, ".*")
	if !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(strings.TrimSpace(output)) {
		return fmt.Errorf("the output is\n%s\nexpected\n%s", output, expected)
	}
	return nil
}

func (r pageRunner) startCluster(command string) {
	dev := r.newShellCommand(context.Background(), "exec "+command+" >dev.log 2>&1")
	require.NoError(r, dev.Start())
	r.Cleanup(func() {
		assert.NoError(r, dev.Process.Signal(os.Interrupt))
		assert.NoError(r, dev.Wait())
	})
	require.EventuallyWithT(r, func(t *assert.CollectT) {
		log, _ := os.ReadFile(filepath.Join(r.dir, "dev.log")) // It may not be there yet.
		require.Contains(t, string(log), "ready in")
	}, time.Minute, 20*time.Millisecond)
}
