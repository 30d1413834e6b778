//go:build e2e

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
)

// rke builds the objects of a cluster that Rancher provisions, in one version of Cluster API.
type rke struct {
	*lab.Scenario
	version string
}

func (r rke) machine(name, providerID, health string) {
	reference := func(kind string) string {
		if r.version == "v1beta1" {
			return "{apiVersion: rke.cattle.io/v1, kind: " + kind + ", name: " + name + ", namespace: fleet-default}"
		}
		return "{apiGroup: rke.cattle.io, kind: " + kind + ", name: " + name + "}"
	}
	condition := `status: "True", reason: NodeHealthy`
	if health == "ghost" {
		condition = `status: "False", reason: ` + map[string]string{"v1beta1": "NodeNotFound", "v1beta2": "NodeDeleted"}[r.version]
	}
	if r.version == "v1beta2" {
		condition += `, message: ""`
	}
	r.Objects(fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/%s, kind: Machine, metadata: {name: %s, namespace: fleet-default, labels: {cluster.x-k8s.io/cluster-name: edge}},
 spec: {clusterName: edge, providerID: %q, bootstrap: {dataSecretName: %[2]s-machine-bootstrap, configRef: %[4]s}, infrastructureRef: %s},
 status: {phase: Running, nodeRef: {name: %[2]s}, conditions: [{type: NodeHealthy, lastTransitionTime: %[6]q, %s}]}}`,
		r.version, name, providerID, reference("RKEBootstrap"), reference("CustomMachine"), ago(time.Hour), condition))
}

const (
	oldPlan = `{"files":[{"content":"canary-old-plan"}]}`
	newPlan = `{"files":[{"content":"canary-new-plan"}]}`
)

func (r rke) plan(machine, role string, age time.Duration, data map[string]string) {
	encoded, err := json.Marshal(data)
	lab.Must(r, err)
	r.Kubectl("delete", "secret", machine+"-machine-plan", "-n", "fleet-default", "--ignore-not-found")
	r.Objects(fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: rke.cattle.io/machine-plan, stringData: %s, metadata: {name: %s-machine-plan, namespace: fleet-default,
 annotations: {rke.cattle.io/plan-last-updated: %q}, labels: {rke.cattle.io/cluster-name: edge, rke.cattle.io/machine-name: %[2]s, rke.cattle.io/%[4]s-role: "true"}}}`,
		encoded, machine, ago(age), role))
}

var applied = map[string]string{"plan": oldPlan, "appliedPlan": oldPlan, "probe-statuses": `{"kubelet":{"healthy":true}}`}

func newRKE(t *testing.T, version string) rke {
	r := rke{rancherLab(t, "edge", version, `resource "rancher2_cluster_v2" "edge" {}`), version}
	r.Objects(`{apiVersion: management.cattle.io/v3, kind: Cluster, metadata: {name: c-m-edge}, spec: {displayName: edge, fleetWorkspaceName: fleet-default}}
---
{apiVersion: provisioning.cattle.io/v1, kind: Cluster, metadata: {name: edge, namespace: fleet-default},
 spec: {rkeConfig: {machineSelectorConfig: [{config: {cloud-provider-name: aws}}]}}, status: {clusterName: c-m-edge, conditions: [{type: Updated, status: "True"}]}}
---
{apiVersion: v1, kind: Secret, type: rke.cattle.io/bootstrap, stringData: {value: "echo canary-bootstrap"},
 metadata: {name: z-etcd-machine-bootstrap, namespace: fleet-default, labels: {rke.cattle.io/cluster-name: edge, rke.cattle.io/machine-name: z-etcd}}}`)
	for name, role := range map[string]string{"a-worker": "worker", "b-worker": "worker", "z-etcd": "etcd"} {
		r.Objects(node(name, "", `providerID: "aws:///eu-west-1a/i-`+name+`",`, "True"))
		r.machine(name, "aws:////i-"+name, "healthy")
		r.plan(name, role, time.Hour, applied)
	}
	r.Kubectl("delete", "node", "worker-1", "worker-2")
	r.Env["ROLLCALL_STATE"] = r.File("rke.tfstate", withResources(t, nil, resource("rancher2_cluster_v2", "edge", `"id": "fleet-default/edge", "cluster_v1_id": "c-m-edge"`)))
	r.Env["ROLLCALL_RANCHER_KUBECONFIG"] = r.Cluster.Reader
	r.Verify().Is(0).Says("3 machines, each with its Node and its plan applied")
	return r
}

func TestMachines(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1beta1", "v1beta2"} {
		t.Run(version, func(t *testing.T) {
			r := newRKE(t, version)
			throughRancher(r)
			ghostMachines(r)
			providerIDs(r)
			stuckPlans(t, r)
			requests, err := r.Cluster.ReaderRequests()
			lab.Must(r, err)
			for _, event := range requests {
				request := event.RequestURI
				if strings.Contains(request, "fleet-default/secrets") && !strings.Contains(request, "type%3Drke.cattle.io%2Fmachine-plan") {
					t.Errorf("this request could have brought a bootstrap Secret: %s", request)
				}
			}
		})
	}
}

// throughRancher reaches both clusters by Rancher's proxy, with no kubeconfig.
func throughRancher(r rke) {
	const token = "token-abc:canary"
	routes := http.NewServeMux()
	for _, id := range []string{"local", "c-m-edge"} {
		routes.Handle("/k8s/clusters/"+id+"/", http.StripPrefix("/k8s/clusters/"+id, r.ReaderProxy()))
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		req.Header.Del("Authorization")
		routes.ServeHTTP(w, req)
	}))
	defer server.Close()
	job := *r.World
	job.Env = maps.Clone(r.Env)
	maps.Copy(job.Env, map[string]string{
		"KUBECONFIG": "", "ROLLCALL_RANCHER_KUBECONFIG": "", "RANCHER_URL": server.URL + "/v3", "RANCHER_TOKEN_KEY": token, "RANCHER_CA_CERTS": lab.CertificateOf(server),
	})
	job.Verify().Is(0).Says("cluster rancher/c-m-edge", "3 machines")
	job.Env["RANCHER_TOKEN_KEY"] = "expired"
	job.Verify().Is(2, "unreadable").Says("rancher/local rejected rollcall's credentials")
}

func ghostMachines(r rke) {
	r.Verify("--kubeconfig", cluster.Reader).Is(2, "wrong-cluster")
	r.machine("gone", "aws:///eu-west-1a/i-gone", "ghost")
	r.plan("gone", "worker", time.Hour, applied)
	r.Verify("--node-grace", "2h").Is(3, "rancher-converging")
	result := r.Verify().Is(1, "ghost-machine").Says("kubectl delete machine gone -n fleet-default", "delete-missing-custom-machines-after=10m")

	r.Objects(node("gone", "", `providerID: "aws:///eu-west-1a/i-new",`, "True"))
	r.Verify().Is(0, "ghost-name-reused").Says("could drain").Omits("delete machine")
	r.plan("gone", "worker", time.Hour, map[string]string{"plan": newPlan, "appliedPlan": oldPlan})
	r.Verify().Is(1, "ghost-name-reused", "plan-agent-silent")
	r.Kubectl("delete", "node", "gone")

	// The printed commands name the kubeconfig that rollcall was given, which may only read.
	for i := range result.Report.Findings {
		result.Report.Findings[i].Remedy = strings.ReplaceAll(result.Report.Findings[i].Remedy, r.Cluster.Reader, r.Cluster.Admin)
	}
	r.Mend(result, "ghost-machine")
	r.Verify().Is(0)
}

func providerIDs(r rke) {
	for spec, says := range map[string]string{
		`providerID: "rke2://odd",`: "built-in provider ID",
		"":                          "no provider ID",
		`providerID: "aws:///a/i-odd", taints: [{key: node.cloudprovider.kubernetes.io/uninitialized, effect: NoSchedule}],`: "to initialise it",
	} {
		r.Objects(node("odd", "", spec, "True"))
		r.Verify("--node-grace", "0").Is(1, "wrong-provider-id").Says(says, "cannot be changed", "register it again")
		r.Kubectl("delete", "node", "odd")
	}
}

func stuckPlans(t *testing.T, r rke) {
	r.plan("z-etcd", "etcd", time.Hour, map[string]string{"plan": oldPlan, "appliedPlan": oldPlan, "probe-statuses": `{"etcd":{"failureCount":3}}`})
	r.Verify().Is(3, "rancher-converging")
	r.Verify("--node-grace", "0").Is(1, "plan-probes-failing")

	r.plan("a-worker", "worker", time.Hour, map[string]string{})
	silent := map[string]string{"plan": newPlan, "appliedPlan": oldPlan, "failure-count": "0"}
	r.plan("z-etcd", "etcd", time.Minute, silent)
	r.Verify().Is(3, "rancher-converging")

	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(newPlan)))
	for _, c := range []struct {
		code string
		data map[string]string
	}{
		{"plan-failing", map[string]string{"plan": newPlan, "appliedPlan": oldPlan, "failed-checksum": sum, "failure-count": "3"}},
		{"plan-failing", map[string]string{"plan": newPlan, "appliedPlan": newPlan, "plan-state": "failed"}},
		{"plan-probes-failing", map[string]string{"plan": newPlan, "appliedPlan": oldPlan, "probe-statuses": `{"etcd":{"failureCount":9}}`}},
		{"plan-agent-silent", map[string]string{"plan": newPlan, "appliedPlan": oldPlan, "failed-checksum": "old", "failure-count": "3", "plan-state": "pending"}},
		{"plan-agent-silent", silent},
	} {
		r.plan("z-etcd", "etcd", time.Hour, c.data)
		r.Verify("--verbose").Is(1, c.code).Says("etcd machine z-etcd", "Machine a-worker is waiting behind z-etcd").Omits("canary")
	}
	r.Verify().Says("journalctl -u rancher-system-agent", "wc -c /var/lib/rancher/agent/rancher2_connection_info.json", "Secret z-etcd-machine-bootstrap", "sh -n")

	r.Install(workload("Deployment", "web", "", "nodeSelector: {pool: new},"))
	r.Kubectl("wait", "deployment/web", "--for=jsonpath={.status.replicas}=1", "--timeout=60s")
	r.Kubectl("wait", "pods", "--all", "--for=condition=PodScheduled=False", "--timeout=60s")
	connected := r.Verify("--state", "", "--release", r.Namespace+"/app", "--rancher-cluster", "c-m-edge").Is(1, "plan-agent-silent")
	if cause := connected.Finding("pods-unschedulable").CausedBy; cause != "plan-agent-silent" {
		t.Errorf("the pods follow from %q", cause)
	}

	r.plan("z-etcd", "etcd", time.Hour, map[string]string{"plan": newPlan, "appliedPlan": oldPlan, "plan-state": "succeeded"})
	r.plan("a-worker", "worker", time.Hour, applied)
	r.Verify().Is(0)
}
