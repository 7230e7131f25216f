package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/playshard/playshard/cmd/playshard/cli"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

const testSecret = "0123456789abcdef0123456789abcdef"

var columnGap = regexp.MustCompile(`  +`)

// serveInput holds the flags, variables and content of node.yaml for one run of serve.
type serveInput struct{ flags, env, file string }

// runCheck runs `serve --check` in an empty directory, and returns its rows as "name|value|origin".
func (s serveInput) runCheck(t *testing.T) (rows []string, stderr string, status int) {
	t.Chdir(t.TempDir())
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PLAYSHARD_") {
			t.Setenv(name, "")
		}
	}
	for variable := range strings.FieldsSeq(s.env) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	if s.file != "" {
		require.NoError(t, os.WriteFile("node.yaml", []byte(s.file), 0o600))
		t.Setenv("PLAYSHARD_SERVE_CONFIG", "node.yaml")
	}
	var out, log bytes.Buffer
	status = cli.Main(strings.Fields("serve --check "+s.flags), strings.NewReader(""), &out, &log)
	require.NoDirExists(t, "playshard-data")
	require.NotContains(t, out.String()+log.String(), testSecret)
	for line := range strings.Lines(out.String()) {
		if !strings.HasPrefix(line, "SETTING") && !strings.HasPrefix(line, "config") {
			rows = append(rows, columnGap.ReplaceAllString(strings.TrimSpace(line), "|"))
		}
	}
	return rows, log.String(), status
}

func TestSettingPrecedenceIsFlagThenVariableThenFile(t *testing.T) {
	rows, log, status := serveInput{
		flags: "--name flag --join c:1",
		env:   "PLAYSHARD_SERVE_NAME=env PLAYSHARD_SERVE_PORT=2000 PLAYSHARD_SERVE_FSYNC=false PLAYSHARD_SERVE_DIR= PLAYSHARD_SECRET=" + testSecret,
		file:  "name: file\nport: 1000\ndir: data\nfsync: true\njoin: [a:1, b:1]\nsecret-file: absent\n",
	}.runCheck(t)
	require.Zero(t, status, log)
	require.Equal(t, []string{
		"dir|data|node.yaml, line 3",
		"fsync|false|$PLAYSHARD_SERVE_FSYNC",
		"join|[c:1]|--join",
		"name|flag|--name",
		"port|2000|$PLAYSHARD_SERVE_PORT",
	}, rows)
}

func TestServeIgnoresUnrelatedVariables(t *testing.T) {
	rows, log, status := serveInput{env: `PLAYSHARD_ADDR=a:1 PLAYSHARD_API_KEY=k PLAYSHARD_DIR=other PLAYSHARD_TLS=true PLAYSHARD_TLS_CA=ca.pem
		PLAYSHARD_LOCK_TOKEN=1 PLAYSHARD_VERSION=2 PLAYSHARD_PORT=tcp://10.0.0.1:7400 PLAYSHARD_SERVICE_HOST=10.0.0.1
		PLAYSHARD_SERVE_PORT=tcp://10.0.0.2:7400 PLAYSHARD_SERVE_PORT_7400_TCP_ADDR=10.0.0.2 PLAYSHARD_SERVE_SERVICE_PORT_GRPC=7400`}.runCheck(t)
	require.Zero(t, status)
	require.Empty(t, log)
	require.Empty(t, rows)

	rows, log, status = serveInput{env: "PLAYSHARD_PORT=8000"}.runCheck(t)
	require.Zero(t, status)
	require.Contains(t, log, "variable=PLAYSHARD_PORT did_you_mean=PLAYSHARD_SERVE_PORT")
	require.Empty(t, rows)
}

func TestSettingsFileAcceptsEncodingAndSpellingVariants(t *testing.T) {
	const clean = "fsync: true\njoin: [a:1, b:1]\nlog-level: warn\nport: 7400\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"clean":      clean,
		"Notepad":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell": wide,
		"by hand":    "FSync: Yes # Why not.\njoin: a:1, b:1,\nLOG_LEVEL: 'WARN'\nport: 07400",
	} {
		t.Run(name, func(t *testing.T) {
			rows, log, _ := serveInput{env: "PLAYSHARD_SECRET=" + testSecret, file: file}.runCheck(t)
			require.Equal(t, []string{
				"fsync|true|node.yaml, line 1", "join|[a:1,b:1]|node.yaml, line 2", "log-level|WARN|node.yaml, line 3", "port|7400|node.yaml, line 4",
			}, rows, log)
		})
	}
	_, log, status := serveInput{file: "{}"}.runCheck(t)
	require.Zero(t, status, log)
}

func TestSettingErrorNamesSettingAndOrigin(t *testing.T) {
	for expected, s := range map[string]serveInput{
		`node.yaml, line 2: unknown setting "prot"`:                        {file: "name: a\nprot: 1"},
		`$PLAYSHARD_SERVE_PROT: unknown setting "prot"`:                    {env: "PLAYSHARD_SERVE_PROT=1"},
		`unknown setting "tls.cert"`:                                       {file: "tls.cert: a"},
		`unknown setting ""`:                                               {file: `"": a`},
		`line 1: unknown setting "secret"; give secret-file or`:            {file: "secret: " + testSecret},
		`$PLAYSHARD_SERVE_SECRET: unknown setting "secret"`:                {env: "PLAYSHARD_SERVE_SECRET=" + testSecret},
		"(secret-file is from node.yaml, line 1)":                          {file: "secret-file: " + testSecret},
		"(admin-key-file is from $PLAYSHARD_SERVE_ADMIN_KEY_FILE)":         {env: "PLAYSHARD_SERVE_ADMIN_KEY_FILE=" + testSecret},
		"line 1: the file must be lines of":                                {file: testSecret},
		"$PLAYSHARD_SERVE_PORT: port must be a whole number":               {env: "PLAYSHARD_SERVE_PORT=" + testSecret},
		"line 1: memory-limit: give a whole number of bytes, or a size":    {file: "memory-limit: 1,5GB"},
		"--memory-limit is 2048 bytes, which is too small to serve":        {file: "memory-limit: 2048"},
		"too small to serve; give at least 128MiB":                         {file: "memory-limit: 127MiB"},
		"line 1: dir: ~NAME is not supported":                              {file: "dir: ~ana/data"},
		"line 1: fsync must be true or false":                              {file: "fsync: maybe"},
		"line 1: replace-after must be a duration":                         {file: "replace-after: 300"},
		"line 1: log-level has an invalid value; it is the least level":    {file: "log-level: loud"},
		"line 1: name takes one value":                                     {file: "name: [a, b]"},
		"node.yaml: the file has no settings":                              {file: "# port: 1\n"},
		"the file has no settings; write {}":                               {file: "---\n"},
		"line 1: dir has no value":                                         {file: "dir:"},
		"line 1: tls must have a plain value":                              {file: "tls:\n  cert: a"},
		"line 2: log-level is set twice":                                   {file: "log-level: info\nlog_level: warn"},
		"line 1: a file cannot name another":                               {file: "config: other.yaml"},
		"line 2: a second YAML document":                                   {file: "port: 1\n---\nport: 2"},
		"indented with spaces":                                             {file: "join:\n\t- a:1"},
		"--supervised can be given only as a flag":                         {env: "PLAYSHARD_SERVE_SUPERVISED=true"},
		"--config: open absent.yaml":                                       {flags: "--config absent.yaml", file: "port: 1"},
		"--port is 0; it must be 1 to 65532 (port is from node.yaml, line": {file: "port: 0"},
		"(founders is from $PLAYSHARD_SERVE_FOUNDERS)":                     {env: "PLAYSHARD_SERVE_FOUNDERS=0"},
		"(name is from --name)":                                            {flags: "--name N_1"},
		"(heartbeat-timeout is from node.yaml, line 1)":                    {file: "heartbeat-timeout: 1ms"},
		"(join is from $PLAYSHARD_SERVE_JOIN)":                             {env: "PLAYSHARD_SERVE_JOIN=nowhere"},
		"(bind is from node.yaml, line 1)":                                 {file: "bind: 0.0.0.0"},
	} {
		t.Run(expected, func(t *testing.T) {
			_, log, status := s.runCheck(t)
			require.Equal(t, 1, status)
			require.Contains(t, log, expected)
		})
	}
}

func TestVersionPrintsDataFormat(t *testing.T) {
	var out bytes.Buffer
	require.Zero(t, cli.Main([]string{"version", "--json"}, nil, &out, &out))
	var build struct {
		Version    string
		DataFormat int
	}
	require.NoError(t, json.Unmarshal(out.Bytes(), &build))
	require.NotEmpty(t, build.Version)
	require.Equal(t, peerv1.Format, build.DataFormat)
}
