//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

func once(s *lab.Scenario, args ...string) func() lab.Result {
	return func() lab.Result { return s.Check(append(args, "--timeout", "0")...) }
}

func podNames(s *lab.Scenario) []string {
	return strings.Fields(s.Kubectl("get", "pods", "-o", "jsonpath={.items[*].metadata.name}"))
}

func TestBrokenPodsFailEarly(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			s := scenario(t)
			chart := workload(kind, "web", "", "")
			s.Install(chart)
			s.Check().Is(0).Says("started or replaced")
			s.Install(chart, "--set", "fate=crash")
			s.Check().Is(1, "crash-loop").Says("OOMKilled", "kubectl logs")
			s.Install(chart, "--set", "fate=no-image")
			if kind == "StatefulSet" {
				s.Kubectl("delete", "pod", "web-0", "--wait=false") // its controller waits for ever on a pod that is not ready
			}
			pod := strings.Fields(s.Check().Is(1, "image-pull-failed").Says("manifest unknown").Finding("image-pull-failed").Summary)[1]
			s.Objects(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: pull}, type: Warning, reason: Failed, message: registry said no,
 involvedObject: {kind: Pod, namespace: $NS, name: %s, uid: %s}}`, pod, s.Kubectl("get", "pod", pod, "-o", "jsonpath={.metadata.uid}")))
			s.Check().Says("registry said no")
		})
	}
}

func TestADeadlineCountsOnlyForTheCurrentRollout(t *testing.T) {
	s := scenario(t)
	chart := workload("Deployment", "web", "progressDeadlineSeconds: 1, strategy: {rollingUpdate: {maxUnavailable: 1}},", "")
	s.Install(chart, "--set", "fate=unready")
	s.Check().Is(1, "deadline-exceeded").Says("0 of 1 pod current and ready")
	s.Install(strings.Replace(chart, "Seconds: 1", "Seconds: 600", 1), "--set", "fate=ready")
	s.Check().Is(0).Says("revision 2 replaced 1 pod")
}

func TestWorkloadsThatWillNotRollByThemselves(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ kind, spec, code string }{
		"StatefulSet on delete": {"StatefulSet", "replicas: 2, updateStrategy: {type: OnDelete},", "restart-needed"},
		"DaemonSet on delete":   {"DaemonSet", "updateStrategy: {type: OnDelete},", "restart-needed"},
		"paused":                {"Deployment", "", "rollout-paused"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t)
			chart := workload(c.kind, "web", c.spec, "")
			s.Install(chart)
			s.Check().Is(0)
			var args []string
			if c.code == "rollout-paused" {
				s.Kubectl("rollout", "pause", "deployment/web")
				args = []string{"--config", s.File("paused.yaml", "ignore: [{path: spec.paused, reason: this is about the pods}]")}
			}
			s.Install(chart, "--set", "image=example.test/app:2.0")
			s.Mend(s.Check(args...).Is(1, c.code).Says("on an old template"), c.code)
			s.Check().Is(0).Says("revision 2 replaced")
		})
	}
}

func TestAPartitionWarnsAndAYoungPodCanBeOld(t *testing.T) {
	s := scenario(t)
	chart := workload("StatefulSet", "db", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}},", "")
	s.Install(chart)
	s.Check().Is(0)
	s.Install(chart, "--set", "image=example.test/app:2.0")
	s.Kubectl("delete", "pod", "db-0", "--wait=false")
	s.Check().Is(0, "rollout-partitioned").Says("db-0 (", "db-1 (").Omits("db-2 (")
}

func TestJobs(t *testing.T) {
	s := scenario(t)
	job := func(name, spec, fate string) string {
		return fmt.Sprintf("---\n{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {%s backoffLimit: 0, template: {metadata: {labels: {fate: %s}},"+
			" spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}}\n", name, spec, fate)
	}
	healthy := job("done", "", "ready") + job("held", "suspend: true,", "ready") + job("gone", "ttlSecondsAfterFinished: 0,", "ready")
	s.Install(healthy)
	s.Kubectl("wait", "job/gone", "--for=delete", "--timeout=60s")
	s.Check().Is(0).Says("is suspended")
	s.Install(healthy + job("slow", "", "unready"))
	// The upgrade brings back the Job that had gone.
	s.Kubectl("wait", "job/gone", "--for=delete", "--timeout=60s")
	await(s, "job/slow", "jsonpath={.status.active}=1")
	once(s)().Is(3, "rollout-in-progress").Says("slow has not finished")
	s.Kubectl("label", "pods", "-l", "job-name=slow", "fate=fail", "--overwrite")
	s.Check().Is(1, "job-failed").Says("BackoffLimitExceeded")
}

func TestEvictedAndTerminatingPodsDoNotFail(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "replicas: 2,", ""))
	s.Settle()
	pods := podNames(s)
	s.Kubectl("patch", "pod", pods[0], "--subresource=status", "-p", `{"status":{"phase":"Failed","reason":"Evicted"}}`)
	s.Kubectl("patch", "pod", pods[1], "-p", `{"metadata":{"finalizers":["example.test/slow"]}}`)
	s.Install(workload("Deployment", "web", "replicas: 2,", ""), "--set", "image=example.test/app:2.0")
	s.Check().Is(0).Says("revision 2 replaced 2 pods")
}

func TestAScaleUpDoesNotHoldTheVerdict(t *testing.T) {
	s := scenario(t)
	const onePerNode = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}},"
	s.Install(workload("Deployment", "web", "", onePerNode))
	s.Check().Is(0)
	s.Kubectl("scale", "deployment/web", "--replicas", "5")
	s.Kubectl("autoscale", "deployment/web", "--min", "1", "--max", "9")
	s.Check().Is(0).Says("is scaling up")
}

func TestNewNodesAndTaints(t *testing.T) {
	t.Parallel()
	s := alone(t, "growing")
	chart := workload("DaemonSet", "agent", "", "tolerations: {{ toJson .Values.tolerations }},")
	s.Install(chart)
	s.Check().Is(0)
	lab.NextSecond()
	// No kubelet serves this Node, so its pod never starts.
	s.Objects(strings.Replace(lab.WorkerNode("joining", ""), "kubelet: kwok,", "", 1))
	s.Kubectl("wait", "daemonset/agent", "--for=jsonpath={.status.currentNumberScheduled}=3", "--timeout=60s")
	s.Check().Is(0).Says("is scaling up")
	s.Kubectl("delete", "node", "joining")
	s.Kubectl("delete", "pod", "--field-selector", "spec.nodeName=joining", "--force")

	s.Objects(crd("karpenter.sh", "NodePool", "Cluster", "v1") + `---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: gpu}, spec: {template: {spec: {taints: [{key: gpu, effect: NoSchedule}]}}}}`)
	s.Kubectl("taint", "node", "worker-1", "spot=yes:PreferNoSchedule")
	s.Install(chart, "--set-json", `tolerations=[{"key":"gpu","operator":"Exists"},{"key":"spot","value":"yes"},{"key":"idle","operator":"Exists"}]`)
	s.Check().Is(0).Says("Adding the toleration idle has no effect on placement").Omits("toleration gpu", "toleration spot")
}

// crd defines a kind that takes any content.
func crd(group, kind, scope, version string) string {
	return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.%[1]s}, spec: {group: %[1]s, scope: %[4]s, names: {kind: %[3]s, plural: %[2]ss},
 versions: [{name: %[5]s, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`, group, strings.ToLower(kind), kind, scope, version)
}

func TestOtherKindsAreJudgedByTheirStatus(t *testing.T) {
	s := scenario(t)
	defineWidgets(s)
	s.Install("{apiVersion: $NS.example.test/v1, kind: Widget, metadata: {name: w}}")
	status := func(text string) lab.Result {
		s.Kubectl("patch", "widgets."+s.Namespace+".example.test/w", "--subresource=status", "--type=merge", "-p", `{"status":`+text+`}`)
		return once(s)()
	}
	status(`{"phase":"Broken"}`).Is(0).Says("/w is not verified: it reports no Ready")
	status(`{"conditions":[{"type":"Ready","status":"False","message":"still warming"}]}`).Is(3, "object-not-ready").Says("still warming")
	status(`{"conditions":[{"type":"Stalled","status":"True","message":"out of glue"}]}`).Is(1, "object-failed").Says("out of glue")
	status(`{"conditions":[{"type":"Ready","status":"True"}]}`).Is(0).Omits("readiness of")
}

func TestPodsThatDifferFromEachOther(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "replicas: 2,", ""))
	s.Settle()
	pods := podNames(s)
	runs := func(pod, digest string) {
		s.Kubectl("patch", "pod", pod, "--subresource=status", "--type=json", "-p", `[{"op":"add","path":"/status/containerStatuses/0/imageID","value":"example.test/app@sha256:`+digest+`"}]`)
	}
	runs(pods[0], "aaa")
	runs(pods[1], "aaa")
	s.Check("--verbose").Is(0).Says("what a tag points to is not verified")
	runs(pods[1], "bbb")
	s.Check().Is(0, "mixed-digests").Says("sha256:aaa", "sha256:bbb")
	s.Kubectl("set", "image", "pod/"+pods[1], "app=other")
	s.Mend(s.Check().Is(1, "mixed-digests", "pod-edited"), "pod-edited")
	s.Check().Is(0)
}

func TestStaleConfiguration(t *testing.T) {
	t.Parallel()
	const volume = "volumes: [{name: c, configMap: {name: conf}}],"
	for name, c := range map[string]struct {
		container, pod string
		exit           int
		alarms         []string
	}{
		"env":         {"env: [{name: A, valueFrom: {configMapKeyRef: {name: conf, key: used}}}],", "", 1, []string{"stale-config"}},
		"envFrom":     {"envFrom: [{secretRef: {name: conf}}],", "", 1, []string{"stale-config"}},
		"subPath":     {"volumeMounts: [{name: c, mountPath: /c, subPath: used}],", volume, 1, []string{"stale-config"}},
		"mount":       {"volumeMounts: [{name: c, mountPath: /c}],", volume, 0, []string{"config-may-be-stale"}},
		"another key": {"env: [{name: A, valueFrom: {configMapKeyRef: {name: conf, key: other}}}],", "", 0, nil},
		"overridden":  {"envFrom: [{configMapRef: {name: conf}}], env: [{name: used, value: fixed}],", "", 0, nil},
		"hook":        {"envFrom: [{configMapRef: {name: hook}}],", "", 1, []string{"stale-config"}},
		"checksum":    {"envFrom: [{secretRef: {name: conf}}], args: ['{{ .Values.used | sha256sum }}'],", "", 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t)
			chart := strings.Replace(workload("Deployment", "web", "", c.pod), "name: app,", "name: app, "+c.container, 1) + `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: conf, labels: {n: "r{{ .Release.Revision }}"}}, data: {used: {{ .Values.used }}, other: same}}
---
{apiVersion: v1, kind: Secret, metadata: {name: conf}, stringData: {used: {{ .Values.used }}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}, data: {used: {{ .Values.used }}}}`
			s.Install(chart, "--set", "used=canary-old")
			s.Settle()
			lab.NextSecond()
			s.Install(chart, "--set", "used=canary-old")
			s.Check().Is(0)
			s.Install(chart, "--set", "used=canary-new")
			// The change must be found however many revisions bury it.
			for range map[bool]int{true: 6}[name == "env"] {
				s.Install(chart, "--set", "used=canary-new")
			}
			result := s.Check().Is(c.exit, c.alarms...).Omits("canary")
			for _, code := range c.alarms {
				s.Mend(result.Says("changed used in", "checksum"), code)
				s.Check().Is(0)
			}
		})
	}
}

func TestAFailedRevisionWritesConfigurationToo(t *testing.T) {
	s := scenario(t)
	chart := strings.Replace(workload("Deployment", "web", "", ""), "name: app,", "name: app, env: [{name: A, valueFrom: {configMapKeyRef: {name: conf, key: level}}}],", 1) +
		configMap("conf", "  level: {{ .Values.level }}\n  revision: r{{ .Release.Revision }}")
	s.Install(chart, "--set", "level=info")
	s.Settle()
	lab.NextSecond()
	const badHook = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: Bad, annotations: {helm.sh/hook: post-upgrade}}}"
	if _, err := s.TryHelm("upgrade", "app", s.ChartOf(chart+badHook), "--set", "level=debug,image=next"); err == nil {
		t.Fatal("the upgrade succeeded")
	}
	s.Settle()
	lab.NextSecond()
	s.Install(chart, "--set", "level=debug,image=next")
	s.Check().Is(0)
	s.Install(chart, "--set", "level=info,image=next")
	s.Check().Is(1, "stale-config").Says("Revision 4 changed level")
}

func TestConfigurationFromOutsideTheReleaseOnlyWarns(t *testing.T) {
	s := scenario(t)
	s.Kubectl("create", "configmap", "outside", "--from-literal", "a=1")
	s.Install(strings.Replace(workload("Deployment", "web", "", ""), "name: app,", "name: app, envFrom: [{configMapRef: {name: outside}}],", 1))
	s.Check().Is(0)
	lab.NextSecond()
	s.Kubectl("label", "configmap", "outside", "seen=yes")
	s.Check().Is(0)
	s.Kubectl("patch", "configmap", "outside", "-p", `{"data":{"a":"2"}}`)
	s.Check().Is(0, "config-may-be-stale").Says("kubectl-patch wrote ConfigMap")
}
