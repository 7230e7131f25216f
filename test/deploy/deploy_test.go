// Package deploy checks the files in deploy/ against a node. Package containers starts clusters from them.
package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/peertls"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

func readDeployFile(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("../../deploy", name))
	require.NoError(t, err)
	return string(content)
}

var (
	selector = regexp.MustCompile(`\b((?:playshard|process|go)_\w+)(?:\{(\w+)=\\?"(\w+))?`)
	grouping = regexp.MustCompile(`by \(([^)]+)\)`)
)

func TestAlertsAndChartsUseOnlyServedMetrics(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1})
	served := testutil.ScrapeMetrics(t, c.Nodes[0].HTTP, "").Text
	requireSeries := func(pattern string) {
		require.True(t, regexp.MustCompile(`(?m)^`+pattern).MatchString(served), "a node serves nothing like %s", pattern)
	}

	for _, file := range []string{"prometheus/alerts.yml", "grafana/playshard.json"} {
		require.Regexp(t, selector, readDeployFile(t, file))
		require.NotRegexp(t, `(playshard|process|go)_\w+\{job=`, readDeployFile(t, file), "the job may have any name")
		for line := range strings.Lines(readDeployFile(t, file)) {
			for _, use := range selector.FindAllStringSubmatch(line, -1) {
				name, label, value := use[1], use[2], use[3]
				requireSeries(name + `[{ ]`)
				switch label {
				case "":
				case "status": // The series of a failure may begin with its first.
					require.Contains(t, pb.Status_value, value)
					requireSeries(name + `.*\bstatus=`)
				default:
					requireSeries(name + `.*\b` + label + `="` + value + `"`)
				}
				for _, by := range grouping.FindAllStringSubmatch(line, -1) {
					for label := range strings.SplitSeq(by[1], ", ") {
						if label != "instance" {
							requireSeries(name + `.*\b` + label + `=`)
						}
					}
				}
			}
		}
	}
}

func TestServeAcceptsTheSystemdFiles(t *testing.T) {
	etc := t.TempDir()
	moved := strings.NewReplacer("/etc/playshard", etc)
	devcluster.WriteCertificate(t, etc, "localhost")
	for name, content := range map[string]string{
		"playshard.yaml": moved.Replace(readDeployFile(t, "systemd/playshard.yaml")),
		"cluster.secret": peertls.NewSecret(),
		"admin.key":      peertls.NewSecret(),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(etc, name), []byte(content), 0o600))
	}
	unit := readDeployFile(t, "systemd/playshard.service")
	start := regexp.MustCompile(`(?m)^ExecStart=\S+ (.*)`).FindStringSubmatch(moved.Replace(unit))
	require.NotNil(t, start)

	settings, err := devcluster.Run(t, append(strings.Fields(start[1]), "--check")...)
	require.NoError(t, err)
	require.Regexp(t, `(?m)^dir +/var/lib/playshard `, settings)
	require.Contains(t, unit, "\nStateDirectory=playshard\n")
	require.Contains(t, unit, "\nRestart=always\n", "on-failure takes a stray SIGTERM or SIGHUP for a clean exit")
}
