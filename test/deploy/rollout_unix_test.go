//go:build unix

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

func TestStatefulSetStopsNoPodByItselfAndDelaysSIGTERM(t *testing.T) {
	var set struct {
		Spec struct {
			UpdateStrategy struct{ Type string } `yaml:"updateStrategy"`
			Template       struct {
				Spec struct {
					GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
					Containers   []struct {
						Lifecycle map[string]struct{ Sleep struct{ Seconds int } }
					}
				}
			}
		}
	}
	documents := strings.Split(readDeployFile(t, "kubernetes/playshard.yaml"), "\n---\n")
	require.NoError(t, yaml.Unmarshal([]byte(documents[len(documents)-1]), &set))
	assert.Equal(t, "OnDelete", set.Spec.UpdateStrategy.Type)
	pod := set.Spec.Template.Spec
	delaySeconds := pod.Containers[0].Lifecycle["preStop"].Sleep.Seconds
	assert.GreaterOrEqual(t, delaySeconds, 5)
	assert.GreaterOrEqual(t, pod.GraceSeconds-delaySeconds, 60, "the time left to transfer leadership and stop")
}

// fakeKubectl keeps the pods in a file. A deleted pod comes back with the readiness in $NEW_POD_READY.
const fakeKubectl = `#!/bin/sh
case "$1 $2" in
"get statefulset") echo "$GENERATIONS 3 new" ;;
"get pods") cat pods ;;
"delete pod") echo "$3" >>deleted; sed "s/^$3 .*/$3 new $NEW_POD_READY/" pods >next; mv next pods ;;
*) exit 1 ;;
esac
`

func TestRolloutDeletesAPodOnlyWhileTheOthersAreReady(t *testing.T) {
	script, err := filepath.Abs("../../deploy/kubernetes/rollout.sh")
	require.NoError(t, err)
	const allReady = "p0 old True\np1 old True\np2 old True\n"
	for name, test := range map[string]struct {
		pods, variable, expectedDeleted string
		expectedDone                    bool
	}{
		"all are ready":                  {pods: allReady, expectedDeleted: "p2 p1 p0", expectedDone: true},
		"the first is not ready":         {pods: "p0 old False\np1 old True\np2 old True\n", expectedDeleted: "p0 p2 p1", expectedDone: true},
		"the first stays not ready":      {pods: "p0 old False\np1 old True\np2 old True\n", variable: "NEW_POD_READY=False", expectedDeleted: "p0"},
		"a new pod does not get ready":   {pods: allReady, variable: "NEW_POD_READY=", expectedDeleted: "p2"},
		"two are not ready":              {pods: "p0 old False\np1 old False\np2 old True\n"},
		"one is missing":                 {pods: "p1 old True\np2 old True\n"},
		"one is being deleted":           {pods: "p0 new True2027-01-01T00:00:00Z\np1 old True\np2 old True\n"},
		"the change is not yet observed": {pods: allReady, variable: "GENERATIONS=3 2"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, content := range map[string]string{"kubectl": fakeKubectl, "pods": test.pods, "deleted": ""} {
				require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o700))
			}
			cmd := exec.CommandContext(t.Context(), script)
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "ROLLOUT_TIMEOUT_SECONDS=0", "GENERATIONS=2 2", "NEW_POD_READY=True"}
			if test.variable != "" {
				cmd.Env = append(cmd.Env, test.variable)
			}
			output, err := cmd.CombinedOutput()
			assert.Equal(t, test.expectedDone, err == nil, "%s", output)
			assert.Equal(t, !test.expectedDone, strings.Contains(string(output), "No pod could be replaced"), "%s", output)
			deleted, err := os.ReadFile(filepath.Join(dir, "deleted"))
			require.NoError(t, err)
			assert.Equal(t, test.expectedDeleted, strings.Join(strings.Fields(string(deleted)), " "))
		})
	}
}
