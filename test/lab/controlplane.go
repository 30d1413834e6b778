package lab

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ControlPlane is a real etcd, API server, controller manager and scheduler, with KWOK as the kubelet.
type ControlPlane struct {
	Server string
	// Admin and Reader are kubeconfig files. The reader may only get, list and watch.
	Admin, Reader string
	*Kube

	dir       string
	processes []*exec.Cmd
	// forPods means that real pods can reach the API server, as the Service kubernetes.
	forPods bool
}

// StartControlPlane starts a cluster whose context has the given name. Stop it when done.
func StartControlPlane(name string) (*ControlPlane, error) { return startControlPlane(name, false) }

// ServiceAddress is where pods look for the API server of StartControlPlaneForPods.
const ServiceAddress = "10.96.0.1"

// StartControlPlaneForPods is StartControlPlane for a cluster that a real kubelet will join. It listens on port 443 of
// every address, so the caller must be in a network namespace of its own.
func StartControlPlaneForPods(name string) (*ControlPlane, error) {
	return startControlPlane(name, true)
}

func startControlPlane(name string, forPods bool) (*ControlPlane, error) {
	dir, err := os.MkdirTemp("", "rollcall-lab-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{dir: dir, forPods: forPods}
	if err := c.start(name); err != nil {
		err = c.WithLogs(err)
		c.Stop()
		return nil, fmt.Errorf("the lab cannot start: %w", err)
	}
	return c, nil
}

// WithLogs adds the end of each program's log to an error.
func (c *ControlPlane) WithLogs(err error) error {
	logs, _ := filepath.Glob(c.file("*.log"))
	for _, file := range logs {
		text, _ := os.ReadFile(file)
		err = fmt.Errorf("%w\n--- %s\n%s", err, filepath.Base(file), text[max(len(text)-1500, 0):])
	}
	return err
}

// Stop ends the cluster's programs and removes its files.
func (c *ControlPlane) Stop() {
	for _, process := range slices.Backward(c.processes) {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	_ = os.RemoveAll(c.dir)
}

func (c *ControlPlane) file(name string) string { return filepath.Join(c.dir, name) }

// Spawn runs a program until the cluster stops. It finds others in its own directory, and in those of more.
func (c *ControlPlane) Spawn(path, args string, more ...string) error {
	log, err := os.Create(c.file(filepath.Base(path) + ".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	process := exec.CommandContext(context.Background(), path, strings.Fields(args)...)
	process.Stdout, process.Stderr, process.Dir = log, log, c.dir
	process.Env = []string{"HOME=" + c.dir, "KUBECONFIG=" + c.Admin, "PATH=" + strings.Join(append(more, filepath.Dir(path)), ":")}
	dieWithParent(process)
	if err := process.Start(); err != nil {
		return err
	}
	c.processes = append(c.processes, process)
	return nil
}

func (c *ControlPlane) run(program Program, args string) error {
	path, err := program.Path()
	if err != nil {
		return err
	}
	return c.Spawn(path, args)
}

func (c *ControlPlane) start(name string) error {
	kubelet, kwokErr := kwok()
	store, storeErr := FreeAddress()
	peer, peerErr := FreeAddress()
	api, apiErr := FreeAddress()
	if err := errors.Join(kwokErr, storeErr, peerErr, apiErr); err != nil {
		return err
	}
	network := "--bind-address 127.0.0.1 --service-cluster-ip-range 127.96.0.0/16 --disable-admission-plugins ServiceAccount"
	if c.forPods {
		api, network = "127.0.0.1:443", "--service-cluster-ip-range "+ServiceAddress+"/16 --kubelet-preferred-address-types InternalIP"
	}
	c.Server, c.Admin, c.Reader = "https://"+api, c.file("admin.kubeconfig"), c.file("reader.kubeconfig")
	if err := c.writeFiles(name); err != nil {
		return err
	}
	// The ranges, aggregator routing and absent endpoint controllers leave the API server nothing
	// to dial for a chart's webhooks. This etcd is too old for WatchList.
	err := errors.Join(
		c.run(etcd, fmt.Sprintf(`--data-dir etcd --listen-client-urls http://%[1]s --advertise-client-urls http://%[1]s
			--listen-peer-urls http://%[2]s --initial-advertise-peer-urls http://%[2]s --initial-cluster default=http://%[2]s`, store, peer)),
		c.run(apiServer, fmt.Sprintf(`--etcd-servers http://%s --secure-port %s %s --advertise-address 127.0.0.1
			--cert-dir certs --token-auth-file tokens.csv --authorization-mode RBAC --endpoint-reconciler-type none
			--service-account-key-file sa.key --service-account-signing-key-file sa.key --service-account-issuer https://127.0.0.1
			--enable-aggregator-routing --allow-privileged --feature-gates WatchList=false
			--disable-admission-plugins TaintNodesByCondition --audit-policy-file audit.yaml --audit-log-path audit.jsonl --audit-log-maxsize 0`,
			store, api[strings.LastIndex(api, ":")+1:], network)),
	)
	if err != nil {
		return err
	}
	err = Eventually(func() (err error) {
		if c.Kube, err = connect(c.Admin); err != nil {
			return err
		}
		return c.ready()
	})
	if err != nil {
		return err
	}
	const client = " --kubeconfig admin.kubeconfig --secure-port 0 --leader-elect=false --kube-api-qps 1000 --kube-api-burst 1000"
	stages, _ := filepath.Glob(filepath.Join(kubelet.stages, "pod", "fast", "pod-*.yaml"))
	stages = append(stages, filepath.Join(kubelet.stages, "node", "fast", "node-initialize.yaml"), filepath.Join(Root(), "test", "lab", "stages.yaml"))
	return errors.Join(
		c.run(controllerManager, "--controllers=*,-endpoints-controller,-endpointslice-controller,-endpointslice-mirroring-controller,-node-lifecycle-controller"+
			" --root-ca-file certs/apiserver.crt"+client),
		c.run(scheduler, client),
		c.Spawn(kubelet.program, "--kubeconfig admin.kubeconfig --manage-nodes-with-label-selector kubelet=kwok --cidr 127.100.0.1/16 --node-ip 127.0.0.1 -c "+strings.Join(stages, " -c ")),
		c.Apply("", baseObjects+WorkerNode("worker-1", "")+WorkerNode("worker-2", "")),
	)
}

func (c *ControlPlane) writeFiles(name string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	for file, text := range map[string]string{
		"sa.key":            string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
		"tokens.csv":        "lab-admin-token,admin,1,system:masters\nlab-reader-token,reader,2\n",
		"audit.yaml":        `{"apiVersion":"audit.k8s.io/v1","kind":"Policy","omitStages":["RequestReceived"],"rules":[{"level":"Metadata","users":["reader","` + ChartAccount + `"]}]}`,
		"admin.kubeconfig":  c.Kubeconfig(name, "token: lab-admin-token"),
		"reader.kubeconfig": c.Kubeconfig(name, "token: lab-reader-token"),
	} {
		err = errors.Join(err, os.WriteFile(c.file(file), []byte(text), 0o600))
	}
	return err
}

// Kubeconfig returns a kubeconfig with one context, whose user has the given YAML fields.
func (c *ControlPlane) Kubeconfig(name, user string) string {
	return Kubeconfig(name, fmt.Sprintf("server: %q, certificate-authority: %q", c.Server, c.file("certs/apiserver.crt")), user)
}

// Kubeconfig returns a kubeconfig with one context.
func Kubeconfig(name, cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: %[1]s
clusters: [{name: %[1]s, cluster: {%[2]s}}]
users: [{name: %[1]s, user: {%[3]s}}]
contexts: [{name: %[1]s, context: {cluster: %[1]s, user: %[1]s}}]
`, name, cluster, user)
}

const baseObjects = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader},
 rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: reader},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}, subjects: [{kind: User, name: reader}]}
`

// WorkerNode returns a Node that KWOK runs pods on. labels is more YAML entries, each followed by a comma.
func WorkerNode(name, labels string) string {
	return fmt.Sprintf(`
---
{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {%[2]s kubelet: kwok, kubernetes.io/os: linux, kubernetes.io/hostname: %[1]s}},
 status: {capacity: &room {cpu: "2000", memory: 4000Gi, ephemeral-storage: 4000Gi, pods: "10000"}, allocatable: *room}}
`, name, labels)
}

// Eventually repeats a check until it passes, for up to two minutes.
func Eventually(check func() error) error {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
