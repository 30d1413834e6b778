//go:build e2e && linux

package kubelet

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

const (
	nodeName    = "real"
	bridge      = "pods0"
	nodeAddress = "10.88.0.1"
)

var (
	cluster *lab.ControlPlane
	images  *imageBuilder
)

func containerRuntime() (string, error) {
	return lab.Unpack("containers", "containerd", "runc", "containernetworking-plugins", "busybox-static")
}

// scenario starts a scenario that runs beside the others, with the settle time that users have.
func scenario(t *testing.T) *lab.Scenario {
	if whyNot != nil {
		t.Skip(whyNot)
	}
	t.Parallel()
	s := lab.NewScenario(t, cluster)
	delete(s.Env, "ROLLCALL_SETTLE")
	s.Kubectl("wait", "serviceaccount/default", "--for=create", "--timeout=60s")
	return s
}

func runOnNode(m *testing.M, work string) (err error) {
	if os.Getpid() != 1 {
		return errors.New(workVariable + " is set outside the tests' own namespaces")
	}
	if err := hideMachine(work); err != nil {
		return err
	}
	// There is no kube-proxy, so the API server's Service is an address of the node.
	links := exec.CommandContext(context.Background(), "ip", "-batch", "-")
	links.Stdin = strings.NewReader(fmt.Sprintf(
		"link set lo up\naddress add %[1]s/32 dev lo\nlink add %[2]s type bridge\naddress add %[3]s/24 dev %[2]s\nlink set %[2]s up\n",
		lab.ServiceAddress, bridge, nodeAddress))
	if out, err := links.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	if cluster, err = lab.StartControlPlaneForPods("lab"); err != nil {
		return err
	}
	if err := startNode(work); err != nil {
		return cluster.WithLogs(err)
	}
	if m.Run() != 0 {
		return errors.New("a test has failed")
	}
	return cluster.CheckOnlyReads()
}

const (
	containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE"
# These two would reach beyond the namespaces.
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = "$RUNTIME/usr/lib/cni", conf_dir = "$WORK/cni"}
`
	networkConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "` + bridge + `", "isGateway": true,
"ipam": {"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "` + lab.ServiceAddress + `/32"}]}}]}`
	kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [10.96.0.10]
resolvConf: ""
registryPullQPS: 0
# The rest keeps it from changing the machine, and from minding how full that is.
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: $FILES
makeIPTablesUtilChains: false
hairpinMode: none
volumePluginDir: $WORK/volume-plugins
failSwapOn: false
failCgroupV1: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%}
`
)

// startNode adds a node with a real kubelet, and leaves KWOK's nodes to the pods that name one.
func startNode(work string) error {
	runtime, runtimeErr := containerRuntime()
	kubelet, kubeletErr := lab.Kubelet.Path()
	busybox := runtime + "/usr/bin/busybox"
	if _, err := os.Stat(busybox); err != nil {
		busybox = runtime + "/bin/busybox" // before Debian 13
	}
	var files syscall.Rlimit
	err := errors.Join(runtimeErr, kubeletErr, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files),
		syscall.Sethostname([]byte(nodeName)), os.Mkdir(work+"/cni", 0o750))
	if err != nil {
		return err
	}
	registry := standin.NewRegistry()
	images = &imageBuilder{registry: registry, host: httptest.NewServer(registry).Listener.Addr().String(), busybox: busybox}
	pause, err := images.shell("pause")
	fill := strings.NewReplacer("$PAUSE", pause.name, "$RUNTIME", runtime, "$WORK", work, "$FILES", fmt.Sprint(files.Max))
	for name, text := range map[string]string{"containerd.toml": containerdConfig, "cni/pods.conflist": networkConfig, "kubelet.yaml": kubeletConfig} {
		err = errors.Join(err, os.WriteFile(filepath.Join(work, name), []byte(fill.Replace(text)), 0o600))
	}
	path := append([]string{runtime + "/usr/sbin"}, filepath.SplitList(os.Getenv("PATH"))...)
	err = errors.Join(err,
		cluster.Spawn(runtime+"/usr/bin/containerd", "--config "+work+"/containerd.toml", append([]string{runtime + "/usr/bin"}, path...)...),
		lab.Eventually(func() error { _, err := os.Stat("/run/containerd/containerd.sock"); return err }),
		cluster.Spawn(kubelet, fmt.Sprintf("--config %s/kubelet.yaml --kubeconfig %s --node-ip %s", work, cluster.Admin, nodeAddress), path...),
		cluster.ApplyAs("cordon", "", `
{apiVersion: v1, kind: Node, metadata: {name: worker-1}, spec: {unschedulable: true}}
---
{apiVersion: v1, kind: Node, metadata: {name: worker-2}, spec: {unschedulable: true}}`))
	nodes, nodesErr := cluster.Objects("v1", "Node", "")
	if err = errors.Join(err, nodesErr); err != nil {
		return err
	}
	return lab.Eventually(func() error {
		node, err := nodes.Get(context.Background(), nodeName, metav1.GetOptions{})
		if err == nil && !strings.Contains(fmt.Sprint(node.Object["status"]), "KubeletReady") {
			err = fmt.Errorf("the node is not ready: %v", node.Object["status"])
		}
		return err
	})
}
