package devcluster

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Serve runs `playshard serve`, with more environment variables, until the test ends. It returns at
// once, with a function that reads the node's log.
func Serve(t testing.TB, env []string, flags ...string) (log func() string) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "serve.log"))
	require.NoError(t, err)
	defer output.Close()
	log = func() string {
		content, err := os.ReadFile(output.Name())
		require.NoError(t, err)
		return string(content)
	}
	node := newCommand(context.Background(), t, append([]string{"serve", "--supervised"}, flags...)...)
	node.Env, node.Stdout, node.Stderr = append(node.Env, env...), output, output
	_, err = node.StdinPipe() // The node ends with this process, whatever happens.
	require.NoError(t, err)
	require.NoError(t, node.Start())
	t.Cleanup(func() {
		_ = node.Process.Kill() // It may have ended.
		_ = node.Wait()         // It was killed.
		if t.Failed() {
			t.Log(log())
		}
	})
	return log
}
