package clocks

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cmd/playshard/cli"
)

func TestPurgeVersionsMeasuresAgeInClusterTime(t *testing.T) {
	t.Parallel()
	f := startCluster(t, clustertest.Config{Nodes: 1})
	f.stepAllClocks(-year) // The command's own clock is now a year ahead of the cluster time.
	runCommand := func(line string) string {
		var output bytes.Buffer
		args := append(strings.Fields(line), "--addr", f.Nodes[0].GRPC, "--api-key", f.APIKey)
		require.Zero(t, cli.Main(args, strings.NewReader(""), &output, &output), &output)
		return output.String()
	}
	runCommand("datastore set players ana 1")
	runCommand("datastore remove players ana")

	require.Contains(t, runCommand("universe purge-versions 1 --older-than 24h"), "Purged 0 versions")
	f.Advance(2 * day)
	require.Contains(t, runCommand("universe purge-versions 1 --older-than 24h"), "Purged 1 version ")
}
