package devcluster

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/test/testutil"
)

// BuildBinary returns the path of a playshard built from this tree.
func BuildBinary(t testing.TB) string {
	t.Helper()
	path, err := buildBinary()
	require.NoError(t, err)
	return path
}

// buildBinary keeps the binary under bin/, where the go tool finds it up to date for the next test
// process and skips linking.
var buildBinary = sync.OnceValues(func() (string, error) {
	found, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("cannot find the module: %w", err)
	}
	root := strings.TrimSpace(string(found))
	// Having read these directories, a test is not served from go test's cache once they change.
	if err := filepath.WalkDir(filepath.Join(root, "cmd"), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", "test")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "build.lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	install := exec.Command("go", "install", "-buildvcs=false", "./cmd/playshard")
	install.Dir, install.Env = root, append(os.Environ(), "GOBIN="+dir)
	if output, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build playshard: %w\n%s", err, output)
	}
	return exec.LookPath(filepath.Join(dir, "playshard"))
})

// newCommand returns a playshard command whose environment has no PLAYSHARD_ variable.
func newCommand(ctx context.Context, t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(ctx, BuildBinary(t), args...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "PLAYSHARD_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	return cmd
}

// CommandError is the error of a command that failed, with its standard error output.
type CommandError struct {
	Err    error
	Stderr string
}

func (f *CommandError) Error() string { return fmt.Sprintf("%v: %s", f.Err, f.Stderr) }
func (f *CommandError) Unwrap() error { return f.Err }

// Run runs a playshard command to completion. Its error is a *Failure.
func Run(t testing.TB, args ...string) (stdout string, err error) {
	t.Helper()
	BuildBinary(t) // The build does not count toward the deadline.
	ctx, cancel := context.WithTimeout(context.Background(), testutil.Timeout)
	defer cancel()
	var out, stderr bytes.Buffer
	cmd := newCommand(ctx, t, args...)
	cmd.Stdout, cmd.Stderr = &out, &stderr
	if err := cmd.Run(); err != nil {
		return out.String(), &CommandError{Err: err, Stderr: stderr.String()}
	}
	return out.String(), nil
}
