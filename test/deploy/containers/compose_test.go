//go:build faults && linux

package containers

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/playshard/playshard/cluster/adminkey"
	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/test/faults/hosts"
)

type service struct {
	Command, Ports, Volumes []string
	Environment             map[string]string
	Healthcheck             struct{ Test []string }
}

// readCompose fills in the file's variables as Compose would, from a .env that has only the secret.
func readCompose(t *testing.T) map[string]service {
	secret := peertls.NewSecret()
	text := os.Expand(readDeployFile(t, "compose.yaml"), func(reference string) string {
		if strings.HasPrefix(reference, "PLAYSHARD_SECRET:?") {
			return secret
		}
		_, fallback, ok := strings.Cut(reference, ":-")
		require.True(t, ok, reference)
		return fallback
	})
	var file struct{ Services map[string]service }
	require.NoError(t, yaml.Unmarshal([]byte(text), &file))
	return file.Services
}

func TestComposeFileRunsACluster(t *testing.T) {
	t.Parallel()
	img, services := readImage(t), readCompose(t)
	network, err := hosts.NewBare()
	require.NoError(t, err)
	names, etcHosts := slices.Sorted(maps.Keys(services)), ""
	for i, name := range names {
		etcHosts += network[i].IP + " " + name + "\n"
	}
	var volumes []string
	for i, name := range names {
		s := services[name]
		_, mountPoint, _ := strings.Cut(s.Volumes[0], ":")
		require.Equal(t, img.volume, mountPoint)
		volumes = append(volumes, img.newVolume(t, nil))
		c := container{host: network[i], names: etcHosts, args: s.Command, mounts: map[string]string{mountPoint: volumes[i]}}
		for variable, value := range s.Environment {
			c.env = append(c.env, variable+"="+value)
		}
		img.startContainer(t, c)
	}
	for i, name := range names {
		check := services[name].Healthcheck.Test
		waitForStatusOK(t, strings.Replace(check[len(check)-1], "127.0.0.1", network[i].IP, 1))
		require.Contains(t, readDeployFile(t, "prometheus/prometheus.yml"), `"`+name+`:7401"`)
	}

	key, err := adminkey.Read(filepath.Join(volumes[0], "data", "admin.key"))
	require.NoError(t, err)
	o := cliClient{t, network[0].IP + ":7400", key}
	o.writeData()
	o.requireWritten()
	status := o.runCommand("status")
	for _, name := range names {
		ports := services[name].Ports
		published := strings.TrimSuffix(ports[0], ":7400") + " +" + strings.TrimSuffix(ports[1], ":7401")
		require.Regexp(t, "(?m)^"+name+" .* "+published+"$", status, "a node advertises the ports that are published")
	}
}
