package test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster"
	"github.com/playshard/playshard/cluster/adminkey"
	"github.com/playshard/playshard/cluster/clustertest"
	"github.com/playshard/playshard/cluster/listen"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/cmd/playshard/cli"
	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/testutil"
)

const tlsAdminKey = "the-admin-key-of-the-tls-test"

// tlsCluster is three processes whose certificate is for localhost, and who advertise 127.0.0.1.
type tlsCluster struct {
	port           int
	secret, caFile string
	logs           []func() string
}

func startTLSCluster(t *testing.T) *tlsCluster {
	dir := t.TempDir()
	certFile, keyFile := devcluster.WriteCertificate(t, dir, "localhost")
	c := &tlsCluster{port: testutil.FreePorts(t), secret: peertls.NewSecret(), caFile: certFile}
	adminFile, secretFile := filepath.Join(dir, "admin.key"), filepath.Join(dir, "secret")
	require.NoError(t, adminkey.Write(adminFile, tlsAdminKey))
	require.NoError(t, os.WriteFile(secretFile, []byte(c.secret+"\r\n"), 0o600))
	for i := range 3 {
		name, env := fmt.Sprint("n", i+1), []string{"PLAYSHARD_SECRET=" + c.secret}
		flags := []string{
			"--name", name, "--dir", filepath.Join(dir, name), "--port", strconv.Itoa(c.port + 10*i), "--founders", "3",
			"--join", fmt.Sprint("localhost:", c.port+2), "--admin-key-file", adminFile, "--tls-cert", certFile, "--tls-key", keyFile,
			"--heartbeat-timeout", "2s", "--log-level", "debug",
		}
		if i == 0 {
			env, flags = nil, append(flags, "--secret-file", secretFile)
		}
		c.logs = append(c.logs, devcluster.Serve(t, env, flags...))
	}
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		stdout, err := c.runCommand(t, "status", "--json")
		require.NoError(collect, err)
		var status struct{ Healthy, Balanced bool }
		require.NoError(collect, json.Unmarshal([]byte(stdout), &status))
		require.True(collect, status.Healthy && status.Balanced, stdout)
	}, testutil.Timeout, 5*testutil.PollInterval)
	_, err := c.runCommand(t, "universe", "create", "1", "--users", "1000")
	require.NoError(t, err)
	return c
}

func (c *tlsCluster) formatAddr(host string) string {
	return net.JoinHostPort(host, strconv.Itoa(c.port))
}

func (c *tlsCluster) runCommand(t *testing.T, args ...string) (string, error) {
	return devcluster.Run(t, slices.Concat(args, []string{"--addr", c.formatAddr("localhost"), "--api-key", tlsAdminKey, "--tls-ca", c.caFile})...)
}

func TestEveryClientWorksOverTLS(t *testing.T) {
	c := startTLSCluster(t)

	t.Run("the Go client reaches leaders that the certificate does not name", func(t *testing.T) {
		content, err := os.ReadFile(c.caFile)
		require.NoError(t, err)
		var verified atomic.Int64
		security := &tls.Config{RootCAs: x509.NewCertPool(), VerifyConnection: func(tls.ConnectionState) error { verified.Add(1); return nil }}
		require.True(t, security.RootCAs.AppendCertsFromPEM(content))
		conn, err := client.Dial(t.Context(), client.Config{Addrs: []string{c.formatAddr("localhost")}, APIKey: tlsAdminKey, Universe: 1, TLS: security})
		require.NoError(t, err)
		defer conn.Close()
		_, err = client.NewHashMap[int](conn, "m").Set(t.Context(), "k", 7)
		require.NoError(t, err)
		require.Eventually(t, func() bool { return verified.Load() >= 4 }, testutil.Timeout, testutil.PollInterval, "the given address, and three advertised")
	})

	t.Run("the environment", func(t *testing.T) {
		t.Setenv("PLAYSHARD_ADDR", c.formatAddr("127.0.0.1"))
		t.Setenv("PLAYSHARD_API_KEY", tlsAdminKey)
		t.Setenv("PLAYSHARD_TLS_CA", c.caFile)
		t.Setenv("PLAYSHARD_TLS_SERVER_NAME", "localhost")
		for _, command := range []string{"hashmap set m k 1", "universe list"} {
			var output strings.Builder
			require.Zero(t, cli.Main(strings.Fields(command), strings.NewReader(""), &output, &output), &output)
		}
	})

	for _, driver := range []string{"client", "grpc", "rest"} {
		t.Run("load through "+driver, func(t *testing.T) {
			stdout, err := c.runCommand(t, "load", "hash-get", "--driver", driver, "--keys", "20", "--concurrency", "4", "--calls", "40", "--json")
			require.NoError(t, err)
			var result struct {
				Accepted int
				Refused  map[string]int
			}
			require.NoError(t, json.Unmarshal([]byte(stdout), &result))
			require.Equal(t, 40, result.Accepted)
			require.Empty(t, result.Refused)
		})
	}

	t.Run("mistakes", func(t *testing.T) {
		otherCA, _ := devcluster.WriteCertificate(t, t.TempDir(), "localhost")
		for expected, flags := range map[string][]string{
			"expects TLS: give --tls":  {"--addr", c.formatAddr("localhost")},
			"unknown authority":        {"--addr", c.formatAddr("localhost"), "--tls-ca", otherCA},
			"--tls-server-name":        {"--addr", c.formatAddr("127.0.0.1"), "--tls-ca", c.caFile},
			"holds no PEM certificate": {"--addr", c.formatAddr("localhost"), "--tls-ca", filepath.Join(filepath.Dir(otherCA), "key.pem")},
		} {
			for _, command := range [][]string{{"status"}, {"hashmap", "get", "m", "k"}, {"load", "hash-get"}} {
				_, err := devcluster.Run(t, slices.Concat(command, flags, []string{"--api-key", tlsAdminKey})...)
				requireOneLineError(t, err, expected)
			}
		}
	})

	for _, log := range c.logs {
		require.NotContains(t, log(), c.secret)
		require.NotContains(t, log(), tlsAdminKey)
		require.NotContains(t, log(), "level=WARN msg=\"http: TLS")
	}
}

func TestClientWorksWithOneReachableAddress(t *testing.T) {
	t.Parallel()
	// The nodes advertise ports on which nothing listens, as from behind a NAT.
	closed := testutil.FreePorts(t)
	c := clustertest.Start(t, clustertest.Config{Users: 1000, Node: func(i int, cfg *cluster.Config) {
		cfg.Advertised.GRPC = listen.AddressesFrom("127.0.0.1", closed+10*i).GRPC
	}})
	conn, err := client.Dial(t.Context(), client.Config{Addrs: c.Addrs()[:1], APIKey: c.APIKey, Universe: 1})
	require.NoError(t, err)
	defer conn.Close()
	scores := client.NewHashMap[int](conn, "scores")
	for i := range 64 {
		_, err := scores.Set(t.Context(), strconv.Itoa(i), i)
		require.NoError(t, err)
	}
	c.Stop(1)
	for i := range 64 {
		_, found, err := scores.Get(t.Context(), strconv.Itoa(i))
		require.NoError(t, err)
		require.True(t, found)
	}

	_, err = devcluster.Run(t, "status", "--addr", c.Addrs()[0], "--api-key", c.APIKey, "--tls")
	requireOneLineError(t, err, "does not serve TLS")
}

func TestServeRejectsUnsafeFlags(t *testing.T) {
	dir := t.TempDir()
	certFile, keyFile := devcluster.WriteCertificate(t, dir, "localhost")
	port := strconv.Itoa(testutil.FreePorts(t))
	for expected, flags := range map[string][]string{
		"or --allow-plaintext":        {"--bind", "0.0.0.0"},
		"needs the cluster secret":    {"--join", "127.0.0.1:" + port},
		"set $PLAYSHARD_SECRET":       {"--founders", "3"},
		"cannot read the cluster":     {"--secret-file", filepath.Join(dir, "none")},
		"go together":                 {"--tls-cert", certFile},
		"cannot load the certificate": {"--tls-cert", keyFile, "--tls-key", keyFile},
		"not both":                    {"--tls-cert", certFile, "--tls-key", keyFile, "--allow-plaintext"},
		"cannot be dialled":           {"--advertise", "0.0.0.0"},
		"must be host:port":           {"--advertise-grpc", "node.test"},
		"--advertise is":              {"--advertise", "node.test:65535"},
		"--founders is 0":             {"--founders", "0"},
	} {
		data := filepath.Join(dir, "data")
		_, err := devcluster.Run(t, append([]string{"serve", "--supervised", "--dir", data, "--port", port}, flags...)...)
		requireOneLineError(t, err, expected)
		require.NoDirExists(t, data)
	}
}
