package test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

func joinNodeNames(c *devcluster.Cluster) string {
	var names []string
	for _, node := range c.Info().Nodes {
		names = append(names, node.Name)
	}
	return strings.Join(names, " ")
}

func TestDevGrowsShrinksAndResumes(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t, "--nodes", "1")
	runDevCommand(t, c, "hashmap", "set", "m", "k", "1")
	foreignFile := filepath.Join(c.Dir, "n2")
	require.NoError(t, os.WriteFile(foreignFile, nil, 0o600))
	_, err := c.Run("dev", "add")
	requireOneLineError(t, err, "was not made by `playshard dev`")
	require.NoError(t, os.Remove(foreignFile))

	require.Equal(t, "n2 added\n", runDevCommand(t, c, "dev", "add"))
	require.NotZero(t, c.Info().Nodes[1].PID)
	waitForBalance(t, c)
	c.Stop()

	c.Resume("--nodes", "5")
	require.Equal(t, "n1 n2 n3 n4 n5", joinNodeNames(c))
	waitForBalance(t, c)
	runDevCommand(t, c, "node", "remove", "n1")
	// Until then a command connects to n1, and fails if dev stops that node during its call.
	testutil.WaitUntilTrue(t, "dev has stopped n1", func() bool { return joinNodeNames(c) == "n2 n3 n4 n5" })
	runDevCommand(t, c, "node", "drain", "n5")
	waitForBalance(t, c)
	require.Equal(t, "n2 n3 n4 n5", joinNodeNames(c))
	c.Stop()

	_, err = c.Run("dev", "--nodes", "3")
	requireOneLineError(t, err, "playshard node remove")
	require.NoError(t, os.RemoveAll(filepath.Join(c.Dir, "n2")))
	c.Resume()
	require.Equal(t, "n2 n3 n4 n5", joinNodeNames(c))
	waitForBalance(t, c)
	require.Equal(t, "1\n", runDevCommand(t, c, "hashmap", "get", "m", "k"))
}

func TestDevResumesForRecoveryWhenMostDirectoriesAreGone(t *testing.T) {
	t.Parallel()
	c := devcluster.Start(t)
	c.Stop()
	for _, name := range []string{"n1", "n2"} {
		require.NoError(t, os.RemoveAll(filepath.Join(c.Dir, name)))
	}
	c.ResumeUntil("playshard recover")
	require.Equal(t, "n1 n2 n3", joinNodeNames(c))
	// recover succeeds without a group whose replica on n3 has not read its log yet.
	testutil.WaitUntil(t, "every group is recovered", func() error {
		if _, err := c.Run("recover", "--yes"); err != nil {
			return err
		}
		status, err := c.Run("status")
		if strings.Contains(status, "does not serve") {
			return errors.New(status)
		}
		return err
	})
	waitForBalance(t, c)
	runDevCommand(t, c, "hashmap", "set", "m", "k", "1")
}
