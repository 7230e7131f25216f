//go:build unix

package fairness

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cmd/playshard/cli"
)

func TestUnboundedInputIsRejected(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, LimitsOff: true})
	connect := " --addr " + c.Nodes[0].GRPC + " --api-key " + c.APIKey
	serve := "serve --check --dir " + t.TempDir()
	for command, expected := range map[string]string{
		"datastore import s /dev/zero" + connect:            "line 1",
		"datastore import s -" + connect:                    "line 1",
		"datastore ordered import s - --dry-run" + connect:  "line 1",
		"datastore set s k -" + connect:                     "standard input is longer than",
		"hashmap set-batch m -" + connect:                   "standard input is longer than",
		"restore /dev/zero" + connect:                       "not a Playshard backup",
		"load /dev/zero" + connect:                          "/dev/zero",
		"status --tls-ca /dev/zero" + connect:               "/dev/zero is larger than the limit",
		serve + " --tls-cert /dev/zero --tls-key /dev/zero": "/dev/zero is larger than the limit",
		serve + " --config /dev/zero":                       "/dev/zero",
		serve + " --secret-file /dev/zero":                  "/dev/zero",
	} {
		stdin, err := os.Open("/dev/zero")
		require.NoError(t, err)
		var stdout, stderr bytes.Buffer
		exitStatus := cli.Main(strings.Fields(command), stdin, &stdout, &stderr)
		require.NoError(t, stdin.Close())
		require.Equal(t, 1, exitStatus, command)
		require.Contains(t, stderr.String(), expected, command)
	}
}
