package rollout_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// deployWith replaces App's objects with one object of generation 2 that has the given status.
func deployWith(w *et.World, manifest, status string) evidence.Ref {
	w.Upgrade(w.App, manifest)
	w.Mutate(et.RefOf(manifest), "{metadata: {generation: 2}, status: "+status+"}")
	return et.RefOf(manifest)
}

func TestAStatusIsAnAnswer(t *testing.T) {
	const (
		apiService = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics}}"
		rollout    = "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}}"
		available  = "conditions: [{type: Available, status: 'True'}]"
	)
	reports := func(manifest, status string) func(*et.World) {
		return func(w *et.World) { deployWith(w, manifest, "{"+status+"}") }
	}
	verified := expect.Findings{expect.Pass("rolled-out").Omits("not verified")}
	notReady := func(text string) expect.Findings {
		return expect.Findings{expect.Pending("object-not-ready").Says(text)}
	}
	expect.Check(t, "rollout", []expect.Row{{
		Name: "available", Given: reports(et.WidgetYAML, available), Want: verified,
	}, {
		Name: "not available", Want: notReady("Available is False: NoPodReady"),
		Given: reports(et.WidgetYAML, "conditions: [{type: Available, status: 'False', reason: NoPodReady}]"),
	}, {
		Name: "available as it was before the change", Want: notReady("not yet seen"),
		Given: reports(et.WidgetYAML, "conditions: [{type: Available, status: 'True', observedGeneration: 1}]"),
	}, {
		Name: "one condition has not been rewritten since", Want: verified,
		Given: reports(et.WidgetYAML, `conditions: [{type: Ready, status: 'True', observedGeneration: 1},
			{type: Synced, status: 'True', observedGeneration: 2}]`),
	}, {
		Name: "available, and the change was refused", Want: notReady("bad retention"),
		Given: reports(et.WidgetYAML, `conditions: [{type: Available, status: 'True'},
			{type: Reconciled, status: 'False', message: bad retention}]`),
	}, {
		Name: "not synced", Want: notReady("no key could decrypt"),
		Given: reports(et.WidgetYAML, "conditions: [{type: Synced, status: 'False', message: no key could decrypt secret}]"),
	}, {
		Name: "ready, and paused on purpose", Want: verified,
		Given: reports(et.WidgetYAML, `conditions: [{type: Ready, status: 'True'},
			{type: Synced, status: 'False', reason: ReconcilePaused}]`),
	}, {
		Name: "not ready, in a status that kstatus cannot read", Want: notReady("Ready is False"),
		Given: reports(et.WidgetYAML, "observedGeneration: abc, conditions: [{type: Ready, status: 'False'}]"),
	}, {
		Name: "an APIService with no backend", Want: notReady("MissingEndpoints"),
		Given: reports(apiService, "conditions: [{type: Available, status: 'False', reason: MissingEndpoints}]"),
	}, {
		Name: "an APIService with one", Given: reports(apiService, available), Want: verified,
	}, {
		Name: "a Pod that has completed", Want: verified,
		Given: reports("{apiVersion: v1, kind: Pod, metadata: {name: once}}",
			"phase: Succeeded, conditions: [{type: Ready, status: 'False'}]"),
	}, {
		Name: "a healthy Rollout", Given: reports(rollout, "observedGeneration: '2', phase: Healthy"), Want: verified,
	}, {
		Name:  "an aborted Rollout",
		Given: reports(rollout, "observedGeneration: '2', phase: Degraded, abort: true, message: too many 500s, "+available),
		Want:  expect.Findings{expect.Fail("object-failed").Says("was aborted", "too many 500s")},
	}, {
		Name: "a Rollout that was aborted before this change", Want: notReady("not yet seen"),
		Given: reports(rollout, "observedGeneration: '1', phase: Degraded, abort: true"),
	}, {
		Name: "a Rollout at a pause step", Want: notReady("is paused"),
		Given: reports(rollout, "observedGeneration: '2', phase: Paused, "+available),
	}})
}

func TestABarePod(t *testing.T) {
	reports := func(status string) func(*et.World) {
		const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {restartPolicy: Always}}"
		return func(w *et.World) { deployWith(w, pod, "{"+status+"}") }
	}
	upFor := func(age time.Duration, restarts string) func(*et.World) {
		return reports(`phase: Running, conditions: [{type: Ready, status: 'True'}],
			containerStatuses: [{name: app, state: {running: {startedAt: '` + stamp(age) + `'}}, ` + restarts + `}]`)
	}
	const killed = "restartCount: 4, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}"
	expect.Check(t, "rollout", []expect.Row{{
		Name: "settled", Policy: waits, Given: upFor(time.Minute, "restartCount: 0"),
		Want: expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name: "just started", Policy: waits, Given: upFor(time.Second, "restartCount: 0"),
		Want: expect.Findings{expect.Pending("pods-settling")},
	}, {
		Name: "ready between two crashes", Given: upFor(time.Second, killed),
		Want: expect.Findings{expect.Fail("crash-loop")},
	}, {
		Name: "evicted", Given: reports("phase: Failed, reason: Evicted"),
		Want: expect.Findings{expect.Fail("object-failed").Says("Evicted")},
	}})
}

func TestTheWorkloadsOfACustomResource(t *testing.T) {
	const ready = "{observedGeneration: 2, conditions: [{type: Ready, status: 'True'}]}"
	operated := func(status, spec string, change func(*corev1.Pod)) func(*et.World) {
		return func(w *et.World) {
			manifest := et.With(et.WebYAML, "{kind: StatefulSet, metadata: {name: db}, spec: {"+spec+"}}")
			change(w.Pod(w.Operate(deployWith(w, et.WidgetYAML, status), manifest, et.Ago(time.Minute)), 0))
		}
	}
	direct := func(status string, change func(*corev1.Pod)) func(*et.World) {
		return func(w *et.World) {
			pods := w.Live(et.Web).Workload
			change(&pods.Pods[0])
			w.Live(deployWith(w, et.WidgetYAML, status)).Dependents = evidence.Found(&evidence.Dependents{Direct: pods})
		}
	}
	read := func(status string, dependents evidence.Fetched[*evidence.Dependents]) func(*et.World) {
		return func(w *et.World) { w.Live(deployWith(w, et.WidgetYAML, status)).Dependents = dependents }
	}
	justWritten := func(given func(*et.World)) func(*et.World) {
		return func(w *et.World) {
			given(w)
			w.Mutate(et.Widget, "metadata: {creationTimestamp: '"+stamp(time.Second)+"'}")
		}
	}
	healthy := func(*corev1.Pod) {}
	rolling := expect.Findings{expect.Pending("rollout-in-progress").Says("An operator is rolling").Omits("delete")}
	expect.Check(t, "rollout", []expect.Row{{
		Name: "ready pods, and no status", Given: operated("null", "", healthy),
		Want: expect.Findings{expect.Pass("rolled-out").Says("replaced 2 pods").Omits("not verified")},
	}, {
		Name: "its pods count for --expect-rollout", Given: operated(ready, "", healthy),
		Policy: verify.Policy{ExpectRollout: []string{"apps/web"}},
		Want:   expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name:  "a pod cannot be scheduled",
		Given: operated("{conditions: [{type: Available, status: 'False'}]}", "", et.Unschedulable),
		Want: expect.Findings{
			expect.Pending("pods-unschedulable").Object("Widget/apps/gadget").Says("StatefulSet/apps/db"),
			expect.Pending("object-not-ready").CausedBy("pods-unschedulable"),
		},
	}, {
		Name: "a pod crashes under a resource that says it is ready", Given: operated(ready, "", et.CrashLoop),
		Want: expect.Findings{expect.Fail("crash-loop").Says("for Widget/apps/gadget")},
	}, {
		Name: "its pods are young", Policy: waits,
		Given: operated(ready, "", func(pod *corev1.Pod) { renew(pod, time.Second) }),
		Want:  expect.Findings{expect.Pending("pods-settling")},
	}, {
		Name: "the operator deletes pods itself", Want: rolling,
		Given: operated(ready, "updateStrategy: {type: OnDelete}", et.Outdate),
	}, {
		Name: "the operator lowers a partition", Want: rolling,
		Given: operated(ready, "updateStrategy: {rollingUpdate: {partition: 1}}", et.Outdate),
	}, {
		Name: "a pod that it owns directly crashes", Given: direct(ready, et.CrashLoop),
		Want: expect.Findings{expect.Fail("crash-loop")},
	}, {
		Name: "a pod that it owns directly is not ready", Given: direct("null", et.Unready),
		Want: expect.Findings{expect.Pending("rollout-in-progress").Says("Widget/apps/gadget has 1 of 2 pods")},
	}, {
		Name: "it says that it does not need that pod", Given: direct(ready, et.Unready),
		Want: expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name: "just written, so its pods may be the old ones", Policy: waits,
		Given: justWritten(operated("null", "", healthy)),
		Want:  expect.Findings{expect.Pending("object-not-ready").Says("may not have acted")},
	}, {
		Name: "just written, and acknowledged", Policy: waits, Given: justWritten(operated(ready, "", healthy)),
		Want: expect.Findings{expect.Pass("rolled-out")},
	}, {
		Name: "just created, with an empty status", Policy: waits,
		Given: justWritten(read("{}", evidence.Found(&evidence.Dependents{}))),
		Want:  expect.Findings{expect.Pending("object-not-ready")},
	}, {
		Name: "no permission to list workloads", Given: read("{phase: Up}", evidence.Found(&evidence.Dependents{Partial: true})),
		Want: expect.Findings{expect.Pass("rolled-out").Says("not verified", "lacks permission to list some kinds of workload")},
	}, {
		Name:  "listing them failed",
		Given: read(ready, evidence.Fetched[*evidence.Dependents]{Problem: &evidence.Problem{Summary: "503"}}),
		Want:  expect.Findings{expect.Unknown("unreadable")},
	}})
}

func TestAddresses(t *testing.T) {
	const (
		service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, clusterIP: x}}"
		ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}}"
	)
	without := func(manifest string, age time.Duration, events ...corev1.Event) func(*et.World) {
		return func(w *et.World) {
			ref := deployWith(w, manifest, "{loadBalancer: {}}")
			w.Mutate(ref, "metadata: {creationTimestamp: '"+stamp(age)+"'}")
			w.Live(ref).Events = evidence.Found(events)
		}
	}
	warning := func(reason string, age time.Duration) corev1.Event {
		return corev1.Event{Reason: reason, Message: "no subnets", LastTimestamp: ago(age)}
	}
	passes := expect.Findings{expect.Pass("rolled-out")}
	warns := expect.Findings{expect.Pass("rolled-out"), expect.Warn("no-address")}
	fails := expect.Findings{expect.Fail("object-failed").Says("no subnets")}
	expect.Check(t, "rollout", []expect.Row{{
		Name: "an address", Want: passes,
		Given: func(w *et.World) { deployWith(w, service, "{loadBalancer: {ingress: [{hostname: lb.example.test}]}}") },
	}, {
		Name: "a ClusterIP Service", Given: without(et.With(service, "spec: {type: ClusterIP}"), time.Hour), Want: passes,
	}, {
		Name: "new, with a first error", Policy: waits, Given: without(ingress, time.Second, warning("Translate", 0)),
		Want: expect.Findings{expect.Pending("object-not-ready").Says("no address yet")},
	},
		{Name: "new, and nobody waits", Policy: verify.Policy{Settle: waits.Settle}, Given: without(service, time.Second), Want: warns},
		{Name: "none after the settle time", Policy: waits, Given: without(ingress, time.Minute), Want: warns},
		{Name: "the cloud says why", Given: without(service, time.Hour, warning("SyncLoadBalancerFailed", 0)), Want: fails},
		{Name: "AWS's controller says why", Given: without(ingress, time.Hour, warning("FailedBuildModel", 0)), Want: fails},
		{Name: "cert-manager's warning", Given: without(ingress, time.Hour, warning("BadConfig", 0)), Want: warns},
		{
			Name:  "an error from before the last write",
			Given: without(ingress, time.Hour, warning("FailedBuildModel", 30*time.Minute)), Want: warns,
		},
	})
}

func TestFlagger(t *testing.T) {
	const succeeded = "{phase: Succeeded}"
	failed := func(age time.Duration) string {
		return "{phase: Failed, conditions: [{type: Promoted, message: too slow, lastUpdateTime: '" + stamp(age) + "'}]}"
	}
	// The chart declares the size that Flagger leaves, which keeps the live check out of these rows.
	first := et.With(et.WebYAML, "spec: {replicas: 0}")
	second := et.With(first, et.Container("image: web@sha256:2"))
	serving := func(primary, status string) func(*et.World) {
		return func(w *et.World) {
			w.Upgrade(w.App, second)
			w.TakeOver(et.Web, primary, status, et.Edited)
		}
	}
	then := func(given func(*et.World), change func(*et.World, *evidence.Canary)) func(*et.World) {
		return func(w *et.World) { given(w); change(w, w.Live(et.Web).Canary.Value) }
	}
	crashing := func(w *et.World, _ *evidence.Canary) { et.CrashLoop(w.Pod(et.Web.Primary(), 0)) }
	forbidden := func(_ *et.World, canary *evidence.Canary) { canary.Body = nil }
	configCopied := func(at time.Time) func(*et.World) {
		return func(w *et.World) {
			consumer := et.With(first, et.Container("envFrom: [{configMapRef: {name: settings}}]"))
			w.Upgrade(w.App, consumer, et.With(et.SettingsYAML, "data: {level: debug}"))
			w.Consume(et.Web, evidence.ConfigUse{Ref: et.Settings, FixedAtStart: true})
			renamed := et.With(first, et.Container("envFrom: [{configMapRef: {name: settings-primary}}]"))
			primary := w.TakeOver(et.Web, renamed, succeeded, at).Primary.Workload
			primary.Config[et.Settings.Primary()] = primary.Pods[0].ObjectMeta
		}
	}
	stopped := func(change func(*et.World)) func(*et.World) {
		return func(w *et.World) {
			primary := w.TakeOver(et.Web, et.WebYAML, succeeded, et.Edited).Primary
			w.Edit(et.Web, "flagger", "spec: {replicas: 0}")
			w.SetControllingResource(et.Web, "flagger", evidence.ControllingResource{Resource: evidence.Ref{Kind: "Canary", Name: "web"}})
			w.Edit(et.Web.Primary(), "kubectl", "spec: {replicas: 0}")
			primary.Workload.Pods, primary.Autoscaler = nil, evidence.Found[*evidence.Autoscaler](nil)
			change(w)
		}
	}
	passes := expect.Findings{expect.Pass("rolled-out").Says("from Deployment/apps/web-primary")}
	pending := func(text string) expect.Findings {
		return expect.Findings{expect.Pending("rollout-in-progress").Says(text)}
	}
	unpromoted := pending("has not yet promoted")
	expect.Check(t, "rollout", []expect.Row{
		{Name: "promoted", Given: serving(second, succeeded), Want: passes},
		{Name: "Flagger has not noticed the change", Given: serving(first, succeeded), Want: unpromoted},
		{
			Name:  "the change only removes a field",
			Given: serving(et.With(second, "spec: {template: {spec: {tolerations: [{key: spot}]}}}"), succeeded),
			Want:  pending("tolerations"),
		},
		{
			Name:  "software has restarted the primary",
			Given: serving(et.With(second, "spec: {template: {metadata: {annotations: {a.test/restartedAt: now}}}}"), succeeded),
			Want:  passes,
		},
		{
			Name: "the primary was scaled to zero by hand", Given: stopped(func(*et.World) {}),
			Want: expect.Findings{expect.Fail("scaled-to-zero").
				Command("kubectl scale deployment.apps/web-primary --replicas=2 -n apps --context prod")},
		},
		{Name: "or by its autoscaler", Given: stopped(func(w *et.World) { w.Autoscale(et.Web.Primary(), 0) }), Want: passes},
		{
			Name:  "or by a downscaler",
			Given: stopped(func(w *et.World) { w.Edit(et.Web.Primary(), "kube-downscaler", "spec: {replicas: 0}") }),
			Want:  passes,
		},
		{Name: "finalising", Given: serving(second, "{phase: Finalising}"), Want: pending("has not finished")},
		{
			Name: "rolled back", Given: serving(first, failed(time.Minute)),
			Want: expect.Findings{expect.Fail("object-failed").Says("rolled back", "too slow").
				Command("kubectl describe canary.flagger.app/web -n apps --context prod")},
		},
		{Name: "an earlier change was rolled back", Given: serving(first, failed(time.Hour)), Want: unpromoted},
		{Name: "the chart was reverted to what the primary has", Given: serving(second, failed(time.Hour)), Want: passes},
		{
			Name: "the primary crashes", Given: then(serving(second, succeeded), crashing),
			Want: expect.Findings{expect.Fail("crash-loop").Says("web-primary-0")},
		},
		{
			Name:  "the primary crashes, and a fix is being tried",
			Given: then(serving(first, "{phase: Progressing}"), crashing), Want: unpromoted,
		},
		{
			Name:  "there is no primary yet",
			Given: then(serving(first, "{}"), func(_ *et.World, canary *evidence.Canary) { canary.Primary = nil }),
			Want:  pending("has not yet created the primary"),
		},
		{Name: "promoted, with no permission to read Canaries", Given: then(serving(second, "{}"), forbidden), Want: passes},
		{Name: "not promoted, likewise", Given: then(serving(first, "{}"), forbidden), Want: unpromoted},
		{Name: "changed configuration was copied", Given: configCopied(et.Edited), Want: passes},
		{Name: "changed configuration was not", Given: configCopied(et.Installed), Want: pending("changed level")},
	})
}
