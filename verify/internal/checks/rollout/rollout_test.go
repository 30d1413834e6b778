package rollout_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// deployAs replaces App's objects with one workload of another kind, and returns it.
func deployAs(w *et.World, apiVersion, kind, spec string) evidence.Ref {
	manifest := et.With(et.WebYAML, fmt.Sprintf("{apiVersion: %s, kind: %s, spec: {%s}}", apiVersion, kind, spec))
	w.Upgrade(w.App, manifest)
	return et.RefOf(manifest)
}

func upgradeWeb(w *et.World, patch string) {
	w.Upgrade(w.App, et.With(et.WebYAML, patch), et.SettingsYAML)
}

func withPod(change func(*corev1.Pod)) func(*et.World) {
	return func(w *et.World) { change(w.Pod(et.Web, 0)) }
}

func TestDeployment(t *testing.T) {
	pastDeadline := func(replicaSet string) func(*et.World) {
		return func(w *et.World) {
			et.Unready(w.Pod(et.Web, 0))
			w.Mutate(et.Web, `status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded,
				message: 'ReplicaSet "`+replicaSet+`" has timed out progressing.'}]}`)
		}
	}
	expect.Check(t, "rollout", []expect.Row{{
		Name: "installed",
		Want: expect.Findings{expect.Pass("rolled-out").On("apps/web").Says("revision 1 started or replaced 2 pods")},
	}, {
		Name:  "upgraded to a new template",
		Given: func(w *et.World) { upgradeWeb(w, et.Container("image: web@sha256:2")) },
		Want:  expect.Findings{expect.Pass("rolled-out").Says("revision 2 replaced 2 pods, 20m ago")},
	}, {
		Name:  "upgraded to the same objects",
		Given: func(w *et.World) { upgradeWeb(w, "{}") },
		Want:  expect.Findings{expect.Pass("rolled-out").Says("revision 2 changed nothing")},
	}, {
		Name:  "upgraded outside the template",
		Given: func(w *et.World) { upgradeWeb(w, "metadata: {labels: {team: ops}}") },
		Want:  expect.Findings{expect.Pass("rolled-out").Says("changed 1 object and no pods")},
	}, {
		Name: "scaled",
		Given: func(w *et.World) {
			w.App.Newest().Objects[et.Web].Body["spec"].(map[string]any)["replicas"] = int64(1)
			upgradeWeb(w, "{}")
		},
		Want: expect.Findings{expect.Pass("rolled-out").Says("revision 2 scaled Deployment/apps/web from 1 to 2, 20m ago")},
	}, {
		Name:  "the controller has not seen the spec",
		Given: func(w *et.World) { w.Mutate(et.Web, "metadata: {generation: 2}") },
		Want:  expect.Findings{expect.Pending("rollout-in-progress").Says("not yet seen")},
	}, {
		Name:  "a pod is not ready",
		Given: withPod(et.Unready),
		Want: expect.Findings{expect.Pending("rollout-in-progress").Object("Deployment/apps/web").
			Says("1 of 2 pods current and ready").Command("kubectl describe pod/web-0 -n apps --context prod")},
	}, {
		Name:  "a ready pod is of an old template",
		Given: withPod(et.Outdate),
		Want:  expect.Findings{expect.Pending("rollout-in-progress").Says("1 on an old template")},
	}, {
		Name: "an evicted pod was replaced",
		Given: func(w *et.World) {
			workload := w.Live(et.Web).Workload
			workload.Pods = append(workload.Pods, corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}})
		},
		Want: expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "a pod cannot be scheduled",
		Given: withPod(et.Unschedulable),
		Want:  expect.Findings{expect.Pending("pods-unschedulable").Says("0/2 nodes are available")},
	}, {
		Name: "an autoscaler added a pod after the rollout",
		Given: func(w *et.World) {
			w.Autoscale(et.Web, 2)
			w.Mutate(et.Web, "spec: {replicas: 3}")
		},
		Want: expect.Findings{expect.Pass("rolled-out").Says("is scaling up")},
	}, {
		Name:  "the rollout passed its deadline",
		Given: pastDeadline("current"),
		Want:  expect.Findings{expect.Fail("deadline-exceeded").Says("timed out progressing")},
	}, {
		Name:  "an earlier rollout passed its deadline",
		Given: pastDeadline("old"),
		Want:  expect.Findings{expect.Pending("rollout-in-progress")},
	}, {
		Name: "paused with an old pod",
		Given: func(w *et.World) {
			upgradeWeb(w, "spec: {paused: true}")
			et.Outdate(w.Pod(et.Web, 0))
		},
		Want: expect.Findings{
			expect.Fail("rollout-paused").Command("kubectl rollout resume deployment.apps/web -n apps --context prod"),
		},
	}, {
		Name:  "paused with nothing to do",
		Given: func(w *et.World) { upgradeWeb(w, "spec: {paused: true}") },
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "its pods cannot be listed",
		Given: func(w *et.World) { w.Live(et.Web).Workload = &evidence.Workload{Problem: et.Forbidden("pods")} },
		Want:  expect.Findings{expect.Unknown("unreadable").Object("Deployment/apps/web")},
	}, {
		Name:  "it is not in the form of its kind",
		Given: func(w *et.World) { w.Mutate(et.Web, "status: {replicas: many}") },
		Want:  expect.Findings{expect.Unknown("unreadable").Says("could not be parsed")},
	}, {
		Name:  "it is missing, which the live check reports",
		Given: func(w *et.World) { w.Delete(et.Web) },
		Want:  expect.Findings{expect.Skipped("skipped")},
	}})
}

func TestContainers(t *testing.T) {
	exited := func(restarts int32) func(*et.World) {
		return withPod(func(pod *corev1.Pod) {
			et.Unready(pod)
			status := &pod.Status.ContainerStatuses[0]
			status.RestartCount = restarts
			status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
		})
	}
	imageSetBy := func(manager, field string) func(*et.World) {
		return withPod(func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Image = "web:debug"
			fields := `{"f:spec":{"f:containers":{"k:{\"name\":\"app\"}":{"f:` + field + `":{}}}}}`
			pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, FieldsV1: metav1.NewFieldsV1(fields)}}
		})
	}
	digests := func(first, second string) func(*et.World) {
		return func(w *et.World) {
			upgradeWeb(w, et.Container("image: web:1"))
			w.Pod(et.Web, 0).Status.ContainerStatuses[0].ImageID = first
			w.Pod(et.Web, 1).Status.ContainerStatuses[0].ImageID = second
		}
	}
	expect.Check(t, "rollout", []expect.Row{{
		Name: "a crash loop",
		Given: func(w *et.World) {
			et.CrashLoop(w.Pod(et.Web, 0))
			w.SetEvents(et.Web, corev1.Event{Reason: "Unhealthy", Message: "Liveness probe failed"})
		},
		Want: expect.Findings{expect.Fail("crash-loop").Says("4 restarts", "OOMKilled", "Liveness probe failed").
			Command("kubectl logs web-0 -c app -n apps --context prod")},
	}, {
		Name:  "a crash loop, between two back-offs",
		Given: exited(3),
		Want:  expect.Findings{expect.Fail("crash-loop")},
	}, {
		Name:  "one crash",
		Given: exited(1),
		Want:  expect.Findings{expect.Pending("rollout-in-progress")},
	}, {
		Name: "a crash loop in a pod that is being replaced",
		Given: withPod(func(pod *corev1.Pod) {
			et.CrashLoop(pod)
			et.Outdate(pod)
		}),
		Want: expect.Findings{expect.Pending("rollout-in-progress")},
	}, {
		Name:  "an image name that can never be pulled",
		Given: withPod(func(pod *corev1.Pod) { et.Waiting(pod, "InvalidImageName", "invalid reference format") }),
		Want:  expect.Findings{expect.Fail("image-pull-failed").Says("invalid reference format")},
	}, {
		Name:  "a container that waits for a Secret",
		Given: withPod(func(pod *corev1.Pod) { et.Waiting(pod, "CreateContainerConfigError", "db not found") }),
		Want:  expect.Findings{expect.Fail("pod-cannot-start").Says("db not found")},
	}, {
		Name:  "a person changed a pod's image",
		Given: imageSetBy("kubectl-set", "image"),
		Want: expect.Findings{
			expect.Fail("pod-edited").Command("kubectl delete pod web-0 --wait=false -n apps --context prod"),
		},
	}, {
		Name:  "admission changed a pod's image",
		Given: imageSetBy("kube-controller-manager", "image"),
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "admission changed a pod's image, and a person something else",
		Given: imageSetBy("kubectl-patch", "resources"),
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "two digests of one tag",
		Given: digests("web@sha256:a", "web@sha256:b"),
		Want: expect.Findings{
			expect.Pass("rolled-out"),
			expect.Warn("mixed-digests").Says("web-0 runs sha256:a", "web-1 runs sha256:b"),
			expect.Pass("tags-not-resolved"),
		},
	}, {
		Name:  "two local image IDs, as on two architectures",
		Given: digests("sha256:a", "sha256:b"),
		Want:  expect.Findings{expect.Pass("rolled-out"), expect.Pass("tags-not-resolved")},
	}})
}

func TestOtherWorkloads(t *testing.T) {
	oneOldPod := func(kind, spec string) func(*et.World) {
		return func(w *et.World) { et.Outdate(w.Pod(deployAs(w, "apps/v1", kind, spec), 0)) }
	}
	startingOnNode := func(joined time.Time) func(*et.World) {
		return func(w *et.World) {
			pod := w.Pod(deployAs(w, "apps/v1", "DaemonSet", "replicas: null"), 0)
			et.Unready(pod)
			pod.Spec.NodeName = "new"
			w.SetNodes(evidence.Node{Name: "new", Created: joined})
		}
	}
	job := func(spec, conditions string) func(*et.World) {
		return func(w *et.World) {
			ref := deployAs(w, "batch/v1", "Job", "replicas: null, "+spec)
			w.Mutate(ref, "status: {conditions: ["+conditions+"]}")
			et.CrashLoop(w.Pod(ref, 0))
		}
	}
	expect.Check(t, "rollout", []expect.Row{{
		Name:  "a StatefulSet that is rolling",
		Given: oneOldPod("StatefulSet", ""),
		Want:  expect.Findings{expect.Pending("rollout-in-progress")},
	}, {
		Name:  "an OnDelete StatefulSet with an old pod",
		Given: oneOldPod("StatefulSet", "updateStrategy: {type: OnDelete}"),
		Want: expect.Findings{expect.Fail("restart-needed").Omits("web-1").
			Command("kubectl delete pod web-0 --wait=false -n apps --context prod")},
	}, {
		Name:  "an OnDelete StatefulSet with none",
		Given: func(w *et.World) { deployAs(w, "apps/v1", "StatefulSet", "updateStrategy: {type: OnDelete}") },
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "a partition holds a pod back",
		Given: oneOldPod("StatefulSet", "updateStrategy: {rollingUpdate: {partition: 1}}"),
		Want:  expect.Findings{expect.Pass("rolled-out"), expect.Warn("rollout-partitioned").Says("web-0")},
	}, {
		Name:  "an OnDelete DaemonSet with an old pod",
		Given: oneOldPod("DaemonSet", "replicas: null, updateStrategy: {type: OnDelete}"),
		Want:  expect.Findings{expect.Fail("restart-needed")},
	}, {
		Name:  "a DaemonSet's pod is starting on a node that just joined",
		Given: startingOnNode(et.Ago(time.Minute)),
		Want:  expect.Findings{expect.Pass("rolled-out").Says("is scaling up")},
	}, {
		Name:  "a DaemonSet's pod is not ready on an old node",
		Given: startingOnNode(et.Installed),
		Want:  expect.Findings{expect.Pending("rollout-in-progress")},
	}, {
		Name:  "a Job that completed after a crash",
		Given: job("", "{type: Complete, status: 'True'}"),
		Want:  expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "a Job that is retrying",
		Given: job("", ""),
		Want:  expect.Findings{expect.Pending("rollout-in-progress").Says("has not finished")},
	}, {
		Name:  "a suspended Job",
		Given: job("suspend: true", ""),
		Want:  expect.Findings{expect.Pass("rolled-out").Says("is suspended")},
	}, {
		Name:  "a Job that failed",
		Given: job("", "{type: Failed, status: 'True', reason: BackoffLimitExceeded}"),
		Want: expect.Findings{expect.Fail("job-failed").Says("BackoffLimitExceeded").
			Command("kubectl logs job.batch/web -n apps --context prod")},
	}})
}

func TestCustomResources(t *testing.T) {
	reports := func(condition string) func(*et.World) {
		return func(w *et.World) {
			w.Upgrade(w.App, et.WidgetYAML)
			w.Mutate(et.Widget, "status: {conditions: ["+condition+"]}")
		}
	}
	expect.Check(t, "rollout", []expect.Row{{
		Name:  "ready",
		Given: reports("{type: Ready, status: 'True'}"),
		Want:  expect.Findings{expect.Pass("rolled-out").Omits("not verified")},
	}, {
		Name:  "not ready",
		Given: reports("{type: Ready, status: 'False', message: still warming}"),
		Want: expect.Findings{expect.Pending("object-not-ready").Says("still warming").
			Command("kubectl describe widget.example.test/gadget -n apps --context prod")},
	}, {
		Name:  "stalled",
		Given: reports("{type: Stalled, status: 'True', message: out of glue}"),
		Want:  expect.Findings{expect.Fail("object-failed").Says("out of glue")},
	}, {
		Name:  "a status that says nothing of readiness",
		Given: reports("{type: Polished, status: 'True'}"),
		Want:  expect.Findings{expect.Pass("rolled-out").Says("The readiness of Widget/apps/gadget is not verified")},
	}})
}

func TestExpectRollout(t *testing.T) {
	policy := verify.Policy{ExpectRollout: []string{"apps/*"}}
	expect.Check(t, "rollout", []expect.Row{{
		Name:   "the pods were replaced",
		Policy: policy,
		Given:  func(w *et.World) { upgradeWeb(w, et.Container("image: web@sha256:2")) },
		Want:   expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:   "no revision followed the commit",
		Policy: policy,
		Want:   expect.Findings{expect.Fail("rollout-expected").Says("The commit landed 30m ago")},
	}, {
		Name:   "a revision left the template alone",
		Policy: policy,
		Given:  func(w *et.World) { upgradeWeb(w, "{}") },
		Want:   expect.Findings{expect.Fail("rollout-expected").Says("changed no pod template")},
	}, {
		Name:   "nothing says when the commit landed",
		Policy: policy,
		Given:  func(w *et.World) { w.Branch.Landed = time.Time{} },
		Want:   expect.Findings{expect.Unknown("unreadable")},
	}, {
		Name:   "the pattern matches nothing",
		Policy: verify.Policy{ExpectRollout: []string{"apps/typo"}},
		Want:   expect.Findings{expect.Pass("rolled-out"), expect.Unknown("nothing-verified").Says("apps/typo")},
	}})
}

func TestIdleTolerations(t *testing.T) {
	tolerateSpot := func(taint string) func(*et.World) {
		return func(w *et.World) {
			upgradeWeb(w, "spec: {template: {spec: {tolerations: [{key: spot, operator: Exists}]}}}")
			w.SetNodes(et.Node("a"))
			w.SetPoolTaints(corev1.Taint{Key: taint})
		}
	}
	expect.Check(t, "rollout", []expect.Row{{
		Name:  "no taint matches",
		Given: tolerateSpot("gpu"),
		Want:  expect.Findings{expect.Pass("rolled-out").Says("Adding the toleration spot has no effect")},
	}, {
		Name:  "a NodePool's taint matches",
		Given: tolerateSpot("spot"),
		Want:  expect.Findings{expect.Pass("rolled-out").Omits("toleration")},
	}})
}
