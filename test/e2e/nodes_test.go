//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func ago(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339) }

// node returns a Node that no kubelet serves, and that nothing is scheduled on.
func node(name, labels, spec, ready string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, spec: {%s unschedulable: true},
 status: {nodeInfo: {kubeletVersion: v1.34.1-eks-1}, conditions: [{type: Ready, status: %q, lastTransitionTime: %q}]}}
`, name, labels, spec, ready, ago(time.Hour))
}

// rancherLab is a cluster that plays both Rancher's management cluster and the downstream one. With
// RANCHER_CRDS set to a directory of the published CRDs, those define the kinds, and so check the fixtures.
func rancherLab(t *testing.T, name, capiVersion, root string) *lab.Scenario {
	t.Parallel()
	s := alone(t, name)
	s.Merge("Add the nodes", lab.Files{"main.tf": root})
	kinds := crd("management.cattle.io", "Cluster", "Cluster", "v3") + crd("management.cattle.io", "Setting", "Cluster", "v3")
	if dir := os.Getenv("RANCHER_CRDS"); dir != "" {
		s.Kubectl("apply", "--server-side", "-f", filepath.Join(dir, capiVersion))
	} else {
		kinds += crd("eks.cattle.io", "EKSClusterConfig", "Namespaced", "v1") + crd("provisioning.cattle.io", "Cluster", "Namespaced", "v1") +
			crd("cluster.x-k8s.io", "Machine", "Namespaced", capiVersion)
	}
	s.Objects(kinds + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: fleet-default}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: cattle-global-data}}")
	return s
}

// eksRoot is the root of eksState. No Terraform runs on it: the tests write the state.
const eksRoot = `resource "aws_eks_node_group" "main" { cluster_name = "prod" }`

func eksState(t *testing.T, endpoint string, maximum int) string {
	group := func(name string, minimum int) string {
		return resource("aws_eks_node_group", name, fmt.Sprintf(`"cluster_name": "prod", "node_group_name": %q, "version": "1.34",
			"arn": "arn:aws:eks:eu-west-1:111111111111:nodegroup/prod/x/1", "launch_template": [{"id": "lt-1", "version": "2"}],
			"scaling_config": [{"min_size": %d, "desired_size": 3, "max_size": %d}]`, name, minimum, maximum))
	}
	return withResources(t, nil, group("main", 3), group("spare", 0),
		resource("aws_eks_cluster", "this", `"name": "prod", "arn": "arn:aws:eks:eu-west-1:111111111111:cluster/prod", "endpoint": "`+endpoint+`"`))
}

func rancherEKS(spec, cached, updated string) string {
	return fmt.Sprintf(`{apiVersion: management.cattle.io/v3, kind: Cluster,
 metadata: {name: c-eks, annotations: {clusters.management.cattle.io/ke-last-refresh: "%d"}},
 spec: {displayName: production, eksConfig: {displayName: prod, region: eu-west-1, imported: true, %s}},
 status: {conditions: [{type: Updated, lastUpdateTime: %q, %s}], eksStatus: {upstreamSpec: {nodeGroups: [%s]}}}}`,
		time.Now().Unix(), spec, ago(time.Hour), updated, cached)
}

func rancherGroups(desired, template int) string {
	return fmt.Sprintf(`{nodegroupName: main, minSize: 3, desiredSize: %d, maxSize: 9, version: "1.34", launchTemplate: {id: lt-1, version: %d}},
 {nodegroupName: spare, minSize: 0, desiredSize: 0, maxSize: 9}`, desired, template)
}

func TestThePhantomNodeGroup(t *testing.T) {
	s := rancherLab(t, "prod", "v1beta2", eksRoot)
	for i := range 6 {
		s.Objects(node(fmt.Sprint("main-", i), "eks.amazonaws.com/nodegroup: main", "", "True"))
	}
	s.Objects(node("karpenter", "karpenter.sh/nodepool: default", "", "False") + node("fargate", "eks.amazonaws.com/compute-type: fargate", "", "False") +
		node("auto", "karpenter.sh/nodepool: system, eks.amazonaws.com/compute-type: auto", "", "False"))
	aws := func(change func(main standin.Object)) {
		s.EKS.Update(func() {
			s.EKS.Groups = []standin.Object{standin.NodeGroup("main", 3, 6, 9), standin.NodeGroup("spare", 0, 0, 9)}
			change(s.EKS.Groups[0])
		})
	}
	healthy := func(standin.Object) {}
	state := s.File("eks.tfstate", eksState(t, s.Cluster.Server, 9))
	nodes := func(args ...string) lab.Result {
		return s.Verify(append([]string{"--state", state, "--node-grace", "0"}, args...)...)
	}

	nodes().Is(0).Says("2 node groups")
	if s.EKS.Requests > 0 {
		t.Error("AWS was asked without --aws")
	}
	aws(healthy)
	s.EKS.Throttles = 2
	nodes("--aws").Is(0)
	nodes("--state", s.File("small.tfstate", eksState(t, s.Cluster.Server, 4))).Is(1, "nodes-differ").Says("6 ready nodes, above its maximum of 4", "Cluster - 6 -")
	for code, change := range map[string]func(standin.Object){
		"node-group-differs": func(g standin.Object) { g["launchTemplate"] = standin.Object{"id": "lt-1", "version": "1"} },
		"nodes-differ":       func(g standin.Object) { g["scalingConfig"] = standin.NodeGroup("", 3, 8, 9)["scalingConfig"] },
		"node-group-missing": func(g standin.Object) { g["nodegroupName"] = "renamed" },
		"node-group-unhealthy": func(g standin.Object) {
			g["health"] = standin.Object{"issues": []standin.Object{{"code": "AsgInstanceLaunchFailures"}}}
		},
	} {
		aws(change)
		nodes("--aws").Is(1, code)
	}
	aws(func(g standin.Object) { g["status"] = "UPDATING" })
	nodes("--aws", "--node-grace", "15m").Is(3, "node-group-converging")
	nodes("--aws").Is(1, "node-group-unhealthy")
	aws(healthy)
	s.EKS.Denied = true
	nodes("--aws").Is(2, "unreadable").Says("eks:ListNodegroups")
	s.EKS.Denied = false
	nodes("--kubeconfig", cluster.Reader).Is(2, "wrong-cluster")

	rancher := func(args ...string) lab.Result {
		return nodes(append(args, "--aws", "--rancher-kubeconfig", s.Cluster.Reader)...)
	}
	const fine, updating = `status: "True"`, `status: Unknown, message: waiting for update`
	s.Objects(rancherEKS("", rancherGroups(3, 2), updating) + `
---
{apiVersion: eks.cattle.io/v1, kind: EKSClusterConfig, metadata: {name: c-eks, namespace: cattle-global-data}, spec: {displayName: prod}, status: {phase: updating, failureMessage: quota}}`)
	rancher().Is(3, "rancher-converging")
	s.Objects(`{apiVersion: management.cattle.io/v3, kind: Setting, metadata: {name: eks-refresh}, value: "0"}`)
	stale := rancher().Is(1, "rancher-cache-stale").Says("AWS 3 6 9", "Rancher cache 3 3 9", "Do not save", "As a last resort")
	// The command names the kubeconfig that rollcall was given, which here may only read.
	for i, f := range stale.Report.Findings {
		stale.Report.Findings[i].Remedy = strings.ReplaceAll(f.Remedy, s.Cluster.Reader, s.Cluster.Admin)
	}
	s.Remedy(stale, "rancher-cache-stale")
	if left := s.Kubectl("get", "clusters.management.cattle.io/c-eks", "-o", "jsonpath={.metadata.annotations}"); left != "" {
		t.Errorf("the remedy left the annotations %s", left)
	}
	nodes("--rancher-kubeconfig", s.Cluster.Reader, "--rancher-cluster", "production").Is(1, "rancher-cache-stale")
	for _, c := range []struct{ spec, updated, code string }{
		{"", updating, "rancher-stuck"},
		{"", `status: "False", message: "[Syncing error: syncing failed] bad credentials"`, "rancher-sync-error"},
		{"nodeGroups: []", fine, "rancher-would-delete"},
		{"nodeGroups: [" + rancherGroups(6, 1) + "]", fine, "rancher-would-revert"},
		{"nodeGroups: [" + rancherGroups(6, 2) + ", {nodegroupName: deleted}]", fine, "rancher-would-recreate"},
	} {
		s.Objects(rancherEKS(c.spec, rancherGroups(6, 2), c.updated))
		rancher().Is(1, c.code)
	}
	rancher("--rancher-cluster", "c-other").Is(2, "unreadable").Says("0 clusters that match c-other")

	recorded := eksState(t, "https://prod.example.test", 9)
	for name, c := range map[string]struct {
		desired, exit int
		alarms        []string
	}{"nodes-healthy": {6, 0, nil}, "nodes-phantom": {3, 1, []string{"rancher-cache-stale"}}} {
		s.Objects(rancherEKS("nodeGroups: ["+rancherGroups(3, 2)+"]", rancherGroups(c.desired, 2), fine))
		s.Record(name, lab.Recording{State: json.RawMessage(recorded), EKS: s.EKS.Groups}, func() {
			nodes("--state", s.File("recorded.tfstate", recorded), "--aws", "--rancher-context", "lab").Is(c.exit, c.alarms...)
		})
	}
}
