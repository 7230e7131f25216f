//go:build realclients

package openblox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
)

func TestGRPCExamplePrintsWhatItsReadmeShows(t *testing.T) {
	const dir = "../../examples/node-grpc"
	require.DirExists(t, filepath.Join(dir, "node_modules"), "run `npm ci --ignore-scripts` in examples/node-grpc")
	c := clustertest.Start(t, clustertest.Config{Users: 1000})
	output := runNode(t, []string{"PLAYSHARD_ADDR=" + c.Nodes[0].GRPC, "PLAYSHARD_API_KEY=" + c.APIKey}, filepath.Join(dir, "leaderboard.mjs"))
	readme, err := os.ReadFile(filepath.Join(dir, "README.md"))
	require.NoError(t, err)
	require.Contains(t, string(readme), "node leaderboard.mjs\n"+output+"```")
}
