//go:build faults && linux

// Package containers starts clusters with the arguments, variables, user and paths that the Compose
// and Kubernetes files give. Network and mount namespaces stand in for a container engine.
package containers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/test/devcluster"
	"github.com/playshard/playshard/test/faults/hosts"
)

func TestMain(m *testing.M) { os.Exit(hosts.Isolate(m.Run)) }

func readDeployFile(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("../../../deploy", name))
	require.NoError(t, err)
	return string(content)
}

// image is what the Dockerfile's last stage sets.
type image struct {
	user       int
	env        []string
	entrypoint []string
	volume     string
	program    string
}

func readImage(t *testing.T) (img image) {
	file := readDeployFile(t, "Dockerfile")
	for _, line := range regexp.MustCompile(`(?m)^([A-Z]+) (.*)`).FindAllStringSubmatch(file[strings.LastIndex(file, "\nFROM "):], -1) {
		var err error
		switch instruction, argument := line[1], line[2]; {
		case instruction == "USER":
			img.user, err = strconv.Atoi(strings.Split(argument, ":")[0])
		case instruction == "ENV":
			img.env = append(img.env, argument)
		case instruction == "VOLUME":
			img.volume = argument
		case instruction == "ENTRYPOINT":
			err = json.Unmarshal([]byte(argument), &img.entrypoint)
		case instruction == "COPY" && strings.HasPrefix(argument, "--from"):
			img.program = strings.Fields(argument)[2]
		}
		require.NoError(t, err)
	}
	require.NotZero(t, img.user)
	return img
}

// newVolume returns a directory of the image's user, with some files in it.
func (img image) newVolume(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	require.NoError(t, os.Chown(dir, img.user, img.user))
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o444))
	}
	return dir
}

type container struct {
	host      hosts.Bare
	names     string // Its /etc/hosts.
	args, env []string
	mounts    map[string]string // From a path inside to a directory outside.
}

// startContainer starts a container, and returns a function that ends it as an engine would.
func (img image) startContainer(t *testing.T, c container) (stop func()) {
	names := filepath.Join(img.newVolume(t, map[string]string{"hosts": c.names}), "hosts")
	// `ip netns exec` makes a mount namespace, in which a tmpfs holds each mount point.
	script := fmt.Sprintf("mount --bind '%s' /etc/hosts\nmount -t tmpfs none %s\ntouch %s\nmount --bind '%s' %[3]s\n",
		names, filepath.Dir(img.program), img.program, devcluster.BuildBinary(t))
	for inside, outside := range c.mounts {
		parent := filepath.Dir(inside)
		script += fmt.Sprintf("mkdir -p %[1]s\nmount -t tmpfs -o mode=755 none %[1]s\nmkdir %s\nmount --bind '%s' %[2]s\n", parent, inside, outside)
	}
	script += fmt.Sprintf(`cd /; exec setpriv --reuid %d --regid %[1]d --clear-groups --no-new-privs "$@"`, img.user)

	cmd := exec.Command("ip", slices.Concat([]string{"netns", "exec", c.host.Namespace, "sh", "-ec", script, "sh"}, img.entrypoint, c.args)...)
	// The image is built without cgo, and so has Go's resolver.
	cmd.Env = slices.Concat([]string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "GODEBUG=netdns=go"}, img.env, c.env)
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	require.NoError(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		assert.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		assert.NoError(t, cmd.Wait())
		assert.NotContains(t, log.String(), "ignoring a variable")
		if t.Failed() {
			t.Log(&log)
		}
	})
	t.Cleanup(stop)
	return stop
}

func waitForStatusOK(t *testing.T, url string) {
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := http.Get(url)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode)
	}, time.Minute, 50*time.Millisecond, url)
}

// cliClient runs commands against one address.
type cliClient struct {
	*testing.T
	addr, key string
}

func (o cliClient) runCommand(args ...string) string {
	output, err := devcluster.Run(o, append(args, "--addr", o.addr, "--api-key", o.key)...)
	require.NoError(o, err)
	return output
}

func (o cliClient) writeData() {
	o.runCommand("universe", "create", "1", "--users", "1000", "--lifetime-users", "1000")
	o.runCommand("hashmap", "set", "coins", "ana", "12")
	o.runCommand("datastore", "set", "players", "ana", "34")
}

func (o cliClient) requireWritten() {
	require.Equal(o, "12\n", o.runCommand("hashmap", "get", "coins", "ana"))
	require.Equal(o, "34\n", o.runCommand("datastore", "get", "players", "ana"))
	var status struct{ Groups []struct{ Replicas []string } }
	require.NoError(o, json.Unmarshal([]byte(o.runCommand("status", "--json")), &status))
	require.NotEmpty(o, status.Groups)
	for _, group := range status.Groups {
		require.GreaterOrEqual(o, len(group.Replicas), 3)
	}
}
