//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
)

// asTenant has rollcall run with the rights of the documented example, and those to read an API group.
func asTenant(s *lab.Scenario, group, resource string) {
	s.Helper()
	s.Kubectl("create", "role", "custom", "--verb=get,list", "--resource="+resource+"."+group)
	s.Kubectl("create", "rolebinding", "custom", "--role=custom", "--group=rollcall")
	s.Env["KUBECONFIG"] = asDocumentedRole(s)
	// The API server learns of a new binding a moment after it is stored.
	lab.Must(s, lab.Eventually(func() error {
		_, err := s.Try("kubectl", "get", resource+"."+group, "-n", s.Namespace)
		return err
	}))
}

func TestThePrometheusOperator(t *testing.T) {
	t.Parallel()
	s := alone(t, "monitoring")
	s.StartPrometheusOperator()
	asTenant(s, "monitoring.coreos.com", "prometheuses")
	install := func(spec string) {
		s.Install("{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: main}, spec: {" + spec + "}}")
	}
	const pod = "pod/prometheus-main-0"

	install("nodeSelector: {disk: fast}")
	await(s, pod, "condition=PodScheduled=false")
	once(s)().Is(3, "pods-unschedulable").Says("StatefulSet/"+s.Namespace+"/prometheus-main", "node affinity/selector")
	s.Kubectl("label", "node", "worker-1", "disk=fast")
	s.Check().Is(0).Says("started or replaced 1 pod").Omits("readiness of")

	// Until the operator acts, the old pod is ready and the Prometheus is Available.
	install("nodeSelector: {disk: fast}, podMetadata: {labels: {fate: crash}}")
	s.Check().Is(1, "crash-loop").Says("prometheus-main-0", "for Prometheus/")
}

// These scenarios add APIs, which would disturb the others. They share one cluster, in turn.
func TestClustersWithMoreAPIs(t *testing.T) {
	t.Parallel()
	own := alone(t, "extended").Cluster
	t.Run("a chain of custom resources", func(t *testing.T) { podsBehindAChain(lab.NewScenario(t, own)) })
	t.Run("KEDA", func(t *testing.T) { zeroReplicasUnderKEDA(lab.NewScenario(t, own)) })
	t.Run("an APIService", func(t *testing.T) { apiServiceWithNoBackend(lab.NewScenario(t, own)) })
}

func podsBehindAChain(s *lab.Scenario) {
	const group = "db.example.test"
	s.Objects(crd(group, "Database", "Namespaced", "v1") + crd(group, "PodSet", "Namespaced", "v1"))
	s.AwaitKinds(group+"/v1", "Database", "PodSet")
	s.Install("{apiVersion: " + group + "/v1, kind: Database, metadata: {name: db}}")
	ownedBy := func(kind string) string {
		uid := s.Kubectl("get", kind+"/db", "-o", "jsonpath={.metadata.uid}")
		return fmt.Sprintf("ownerReferences: [{apiVersion: %s/v1, kind: %s, name: db, uid: %s}]", group, kind, uid)
	}
	pod := func(name, owner, restartPolicy, fate string) {
		s.Objects(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[1]s, fate: %s}, %s},
			spec: {restartPolicy: %s, containers: [{name: app, image: 'db:1'}]}}`, name, fate, owner, restartPolicy))
	}
	s.Objects("{apiVersion: " + group + "/v1, kind: PodSet, metadata: {name: db, " + ownedBy("Database") + "}}")
	pod("member", ownedBy("PodSet"), "Always", "ready")
	pod("backup", ownedBy("Database"), "Never", "no-image")
	pod("stranger", "ownerReferences: []", "Always", "crash")
	s.Check().Is(0).Omits("readiness of")
	crash(s, "member")
	s.Check().Is(1, "crash-loop").Says("pod member")

	asTenant(s, group, "databases")
	s.Check().Is(0).Says("is not verified", "lacks permission to list some kinds of workload")
}

func apiServiceWithNoBackend(s *lab.Scenario) {
	apiService := func(backend string) string {
		return `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics.example.test},
			spec: {` + backend + ` group: metrics.example.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}`
	}
	s.Install(apiService(""))
	s.Check().Is(0)
	s.Install(apiService("insecureSkipTLSVerify: true, service: {name: none, namespace: $NS},"))
	await(s, "apiservice/v1.metrics.example.test", "condition=Available=false")
	once(s)().Is(3, "object-not-ready").Says("ServiceNotFound")
}

func TestALoadBalancerWithNoAddress(t *testing.T) {
	s := scenario(t)
	s.Install(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
 spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}`)
	s.Check("--settle", "2s").Is(0, "no-address").Says("Service/", "Ingress/")
	s.Objects(`{apiVersion: v1, kind: Event, metadata: {name: sync}, type: Warning, reason: SyncLoadBalancerFailed,
 message: no suitable subnets, involvedObject: {kind: Service, namespace: $NS, name: web,
 uid: ` + s.Kubectl("get", "service/web", "-o", "jsonpath={.metadata.uid}") + "}}")
	s.Check().Is(1, "no-address", "object-failed").Says("no suitable subnets")
	whileWaiting(t, s, time.Hour, "no address yet", func() { lab.Must(t, s.Cluster.GiveAddresses(s.Namespace)) }).Is(0)
}
