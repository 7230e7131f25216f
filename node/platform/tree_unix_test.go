//go:build unix

package platform

import (
	"context"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// requireTreeKilled runs a script that prints a newline once its descendants exist, and requires that
// none of them prints more.
func requireTreeKilled(t *testing.T, script string, input io.Reader, cancelContext bool) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Stdin, cmd.Stdout = input, writer
	result := make(chan error, 1)
	go func() {
		defer writer.Close()
		result <- RunProcessTree(cmd)
	}()
	_, err = reader.Read(make([]byte, 1))
	require.NoError(t, err)
	if cancelContext {
		cancel()
	}
	rest, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Empty(t, string(rest))
	require.Equal(t, cancelContext, <-result != nil)
}

func TestProcessTreeIsKilledWithItsContext(t *testing.T) {
	requireTreeKilled(t, "( (sleep 30; echo orphan) & ); (echo; sleep 30; echo child); true", nil, true)
}

func TestProcessTreeIsKilledWhenItsCommandExits(t *testing.T) {
	requireTreeKilled(t, "(sleep 30; echo orphan) & echo", nil, false)
}
