package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cmd/playshard/cli"
)

func setHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	return home
}

// runFailing returns the output of a command that must fail.
func runFailing(t *testing.T, line string) string {
	var output bytes.Buffer
	require.NotZero(t, cli.Main(strings.Fields(line), strings.NewReader(""), &output, &output), line)
	return output.String()
}

func TestMemoryLimitTakesUnits(t *testing.T) {
	for expected, s := range map[string]serveInput{
		"memory-limit|2000000000|node.yaml, line 1":             {file: "memory-limit: 2GB"},
		"memory-limit|2147483648|$PLAYSHARD_SERVE_MEMORY_LIMIT": {env: "PLAYSHARD_SERVE_MEMORY_LIMIT=2Gi"},
		"memory-limit|2147483648|--memory-limit":                {flags: "--memory-limit 2GiB"},
	} {
		t.Run(expected, func(t *testing.T) {
			rows, log, _ := s.runCheck(t)
			require.Equal(t, []string{expected}, rows, log)
		})
	}
}

func TestEverySizeFlagTakesUnits(t *testing.T) {
	sizeFlagCount := 0
	for _, command := range []string{"universe set", "load"} {
		var help bytes.Buffer
		require.Zero(t, cli.Main(strings.Fields(command+" --help"), nil, &help, &help))
		for line := range strings.Lines(help.String()) {
			if words := strings.Fields(line); len(words) > 0 && strings.HasPrefix(words[0], "--") && strings.Contains(words[0], "bytes") {
				sizeFlagCount++
				assert.Contains(t, runFailing(t, command+" "+words[0]+" 2KiB --unknown"), "unknown flag: --unknown")
				assert.Contains(t, runFailing(t, command+" "+words[0]+" 1,5KB"), "a size such as")
			}
		}
	}
	assert.Greater(t, sizeFlagCount, 15)
	assert.Contains(t, runFailing(t, "universe set --page-items 2KiB"), "give a whole number")
}

func TestTildeIsTheHomeDirectoryInServeSettings(t *testing.T) {
	home := setHome(t)
	require.NoError(t, os.WriteFile(filepath.Join(home, "secret"), []byte(testSecret), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(home, "home.yaml"), []byte("dir: ~/data\nadmin-key-file: ~/secret"), 0o600))
	rows, log, _ := serveInput{env: "PLAYSHARD_SERVE_CONFIG=~/home.yaml", flags: "--secret-file=~/secret"}.runCheck(t)
	require.Len(t, rows, 3, log)
	for i, name := range []string{"secret", "data", "secret"} {
		assert.Contains(t, rows[i], "|"+filepath.Join(home, name)+"|")
	}

	require.NoError(t, os.MkdirAll(filepath.Join("~", "data"), 0o700))
	assert.Contains(t, runFailing(t, "serve --check"), "home.yaml, line 1: dir: the path also exists under a directory named ~")
}

func TestTildeIsTheHomeDirectoryInOtherCommands(t *testing.T) {
	absent := filepath.Join(setHome(t), "absent")
	t.Setenv("PLAYSHARD_ADDR", "")
	t.Setenv("PLAYSHARD_DIR", "~/absent")
	t.Setenv("PLAYSHARD_TLS_CA", "~/absent")
	const remote = "status --addr 127.0.0.1:1 --api-key k"
	for _, line := range []string{
		remote, remote + " --tls-ca=~/absent",
		"status", "status --dir=~/absent", "dev stop n1", "dev stop n1 --dir=~/absent",
		"serve --check --config=~/absent", "serve --check --tls-cert=~/absent --tls-key=key",
	} {
		assert.Contains(t, runFailing(t, line), absent, line)
	}
}
