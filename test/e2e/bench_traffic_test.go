//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// These benchmarks count requests, bytes and steps, which a busy machine does not change. Each
// scenario therefore runs once, whatever -benchtime says.

func reportTraffic(b *testing.B, name string, traffic standin.Traffic, more map[string]float64) {
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(len(traffic.URIs)), "requests")
		b.ReportMetric(float64(traffic.Bytes)/1e6, "MB")
		for unit, value := range more {
			b.ReportMetric(value, unit)
		}
	})
}

// waitAsEach has rollcall wait for a namespace's pod that cannot be scheduled, as several users at once. After
// a time it lets the pod start.
func waitAsEach(b *testing.B, s *lab.Scenario, namespace string, wait time.Duration, users map[string]string, args ...string) {
	running, meters := map[string]*lab.Running{}, map[string]*standin.Meter{}
	for name, user := range users {
		kubeconfig, meter := s.Metered(user)
		meters[name] = meter
		running[name] = s.Start(append([]string{"verify", "--kubeconfig", kubeconfig, "--timeout", "5m"}, args...)...)
	}
	time.Sleep(wait)
	s.Kubectl("uncordon", "worker-1", "worker-2")
	lab.Must(b, lab.Eventually(func() error { return s.Cluster.Settled(namespace) }))
	ready := time.Now()
	for name := range users {
		lag := running[name].Result().Is(0).Report.CheckedAt.Sub(ready)
		reportTraffic(b, name, meters[name].Take(), map[string]float64{"s-after-ready": lag.Seconds()})
	}
}

// BenchmarkTrafficWhileWaiting waits a minute for one release among 50.
func BenchmarkTrafficWhileWaiting(b *testing.B) {
	f := newFleet(b)
	f.grow(50)
	var namespaces []string
	for i := range fleetNamespaces {
		namespaces = append(namespaces, namespaceOf(i))
	}
	f.Grant("watcher", "get, list, watch", namespaces...)
	f.Grant("lister", "get, list", namespaces...)
	f.Kubectl("cordon", "worker-1", "worker-2")
	f.Kubectl("delete", "pods", "-n", namespaceOf(0), "-l", "app.kubernetes.io/instance=app-0")
	users := map[string]string{"rights across the cluster": "", "rights by namespace": "watcher", "without watch": "lister"}
	waitAsEach(b, f.Scenario, namespaceOf(0), time.Minute, users, "--state", f.StateFile(), "--dir", "infra")
}

// BenchmarkTrafficOfManyPods waits 20 seconds for one pod of 3,000.
func BenchmarkTrafficOfManyPods(b *testing.B) {
	s := newFleet(b).Scenario
	s.Install(workload("Deployment", "web", "replicas: 3000,", ""))
	s.Kubectl("rollout", "status", "deployment/web", "--timeout", "10m")
	s.Grant("lister", "get, list", s.Namespace)
	kubeconfig, meter := s.Metered("")
	s.Check("--kubeconfig", kubeconfig).Is(0)
	reportTraffic(b, "one read", meter.Take(), nil)

	s.Kubectl("cordon", "worker-1", "worker-2")
	s.Kubectl("delete", "pod", podNames(s)[0])
	waitAsEach(b, s, s.Namespace, 20*time.Second, map[string]string{"waiting": "", "without watch": "lister"}, "--release", s.Namespace+"/app")
}

// tenAtOnce has the API server refuse a user's requests beyond ten at a time. Its limit of 600 is
// divided by shares, of which the built-in levels have 245.
const tenAtOnce = `
{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: ten-at-once},
 spec: {type: Limited, limited: {nominalConcurrencyShares: 4, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}}
---
{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: ten-at-once},
 spec: {matchingPrecedence: 100, priorityLevelConfiguration: {name: ten-at-once}, rules: [{
  subjects: [{kind: User, user: {name: tenant}}],
  resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]}]}}
`

// BenchmarkTrafficOfManyNamespaces reads 100 releases in 100 namespaces, 80 ms away.
func BenchmarkTrafficOfManyNamespaces(b *testing.B) {
	f := newFleet(b)
	var namespaces []string
	for i := range 100 {
		namespaces = append(namespaces, fmt.Sprint("team-", i))
		f.Objects("{apiVersion: v1, kind: Namespace, metadata: {name: " + namespaces[i] + "}}")
	}
	f.Land(with(lab.Chart(f, "fleet", "charts/fleet"), lab.Files{"infra/main.tf": `resource "helm_release" "app" {
  count     = 100
  name      = "app-${count.index}"
  namespace = "team-${count.index}"
  chart     = "../charts/fleet"
  wait      = false

  disable_openapi_validation = true
}
`}))
	lab.Must(b, f.Apply())
	for _, namespace := range namespaces {
		lab.Must(b, lab.Eventually(func() error { return f.Cluster.Settled(namespace) }))
		lab.Must(b, f.Cluster.GiveAddresses(namespace))
	}
	f.Grant("tenant", "get, list", namespaces...)

	read := func(name, user string, roundTrip time.Duration, args ...string) {
		kubeconfig, meter := f.Metered(user)
		meter.RoundTrip = roundTrip
		f.Verify(append([]string{"--kubeconfig", kubeconfig}, args...)...).Is(0)
		traffic := meter.Take()
		reportTraffic(b, name, traffic, map[string]float64{"steps": float64(traffic.Steps), "429s": float64(traffic.Throttled)})
	}
	const far = 80 * time.Millisecond
	state := []string{"--state", f.StateFile(), "--dir", "infra"}
	read("rights across the cluster", "", far, state...)
	read("without state", "", far, "--release", "team-*/*")
	read("one release of them", "", far, append(state, "--release", "team-0/app-0")...)
	read("rights by namespace", "tenant", far, state...)
	f.Objects(tenAtOnce)
	await(f.Scenario, "flowschema/ten-at-once", "condition=Dangling=False")
	read("ten requests at once", "tenant", 0, state...)
}
