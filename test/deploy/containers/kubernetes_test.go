//go:build faults && linux

package containers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/playshard/playshard/cluster/peertls"
	"github.com/playshard/playshard/test/faults/hosts"
)

// object has the fields of a Service and a StatefulSet that decide whether a cluster forms.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		ClusterIP       string `yaml:"clusterIP"`
		PublishNotReady bool   `yaml:"publishNotReadyAddresses"`
		Replicas        int
		ServiceName     string `yaml:"serviceName"`
		Policy          string `yaml:"podManagementPolicy"`
		Template        struct {
			Spec struct {
				Containers []podContainer
				Security   struct {
					User int `yaml:"runAsUser"`
				} `yaml:"securityContext"`
			}
		}
	}
}

type podContainer struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        map[string]map[string]string `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// serviceLinks are some of what Kubernetes sets in every pod for the Service named playshard.
var serviceLinks = []string{
	"PLAYSHARD_SERVICE_HOST=127.0.0.9", "PLAYSHARD_SERVICE_PORT=7400", "PLAYSHARD_SERVICE_PORT_GRPC=7400",
	"PLAYSHARD_PORT=tcp://127.0.0.9:7400", "PLAYSHARD_PORT_7400_TCP=tcp://127.0.0.9:7400", "PLAYSHARD_PORT_7400_TCP_PORT=7400",
}

func (p podContainer) buildEnvironment(t *testing.T, fields map[string]string) []string {
	env := slices.Clone(serviceLinks)
	for _, variable := range p.Env {
		if variable.From != nil {
			variable.Value = fields[variable.From["fieldRef"]["fieldPath"]]
			require.NotEmpty(t, variable.Value, variable.Name)
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

func (p podContainer) waitForProbes(t *testing.T, ip string) {
	ports := map[string]int{}
	for _, port := range p.Ports {
		ports[port.Name] = port.Number
	}
	for _, probe := range []probe{p.Startup, p.Liveness, p.Readiness} {
		waitForStatusOK(t, fmt.Sprintf("http://%s:%d%s", ip, ports[probe.Get.Port], probe.Get.Path))
	}
}

func readStatefulSet(t *testing.T) object {
	objects := map[string]object{}
	for document := range strings.SplitSeq(readDeployFile(t, "kubernetes/playshard.yaml"), "\n---\n") {
		var o object
		require.NoError(t, yaml.Unmarshal([]byte(document), &o))
		objects[o.Kind+"/"+o.Metadata.Name] = o
	}
	set := objects["StatefulSet/playshard"]
	peers := objects["Service/"+set.Spec.ServiceName].Spec
	require.Equal(t, "None", peers.ClusterIP, "the name stands for each pod's address")
	require.True(t, peers.PublishNotReady, "even before it is ready")
	require.Equal(t, "Parallel", set.Spec.Policy, "no pod waits for another to be ready")
	return set
}

func TestKubernetesManifestRunsACluster(t *testing.T) {
	t.Parallel()
	img, set := readImage(t), readStatefulSet(t)
	pod := set.Spec.Template.Spec.Containers[0]
	require.Equal(t, img.user, set.Spec.Template.Spec.Security.User)
	network, err := hosts.NewBare()
	require.NoError(t, err)
	key := peertls.NewSecret()
	secrets := img.newVolume(t, map[string]string{"cluster.secret": peertls.NewSecret(), "admin.key": key})
	claims := map[int]string{}

	schedule := func(podHosts []hosts.Bare) (stops []func()) {
		etcHosts := ""
		for _, host := range podHosts {
			etcHosts += host.IP + " " + set.Spec.ServiceName + "\n"
		}
		for i, host := range podHosts {
			if claims[i] == "" {
				claims[i] = img.newVolume(t, nil)
			}
			fields := map[string]string{"metadata.name": fmt.Sprint(set.Metadata.Name, "-", i), "status.podIP": host.IP}
			c := container{host: host, names: etcHosts, args: pod.Args, env: pod.buildEnvironment(t, fields), mounts: map[string]string{}}
			for _, mount := range pod.Mounts {
				c.mounts[mount.Path] = map[string]string{"data": claims[i], "secrets": secrets}[mount.Name]
			}
			stops = append(stops, img.startContainer(t, c))
		}
		for _, host := range podHosts {
			pod.waitForProbes(t, host.IP)
		}
		return stops
	}

	stops := schedule(network[:set.Spec.Replicas])
	cliClient{t, network[0].IP + ":7400", key}.writeData()
	for _, stop := range stops {
		stop()
	}
	// Every pod comes back on another address, two of them on what were others', and one is added.
	schedule(network[1 : set.Spec.Replicas+2])
	cliClient{t, network[set.Spec.Replicas+1].IP + ":7400", key}.requireWritten()
}
