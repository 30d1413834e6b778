package live_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

const (
	rewrite    = "helm rollback web 1 -n apps --kube-context prod"
	imageAt    = "spec.template.spec.containers[name=app].image"
	reportYAML = `{apiVersion: batch/v1, kind: Job, metadata: {name: report}, spec: {ttlSecondsAfterFinished: 60}}`
)

var webhook = evidence.Mutator{Name: "the webhook policy", Groups: []string{"apps"}, Resources: []string{"*"}}

func patchWeb(patch string) string {
	return "kubectl patch deployment.apps/web --type=json -p '" + patch + "' -n apps --context prod"
}

func editWeb(manager, patch string) func(*et.World) {
	return func(w *et.World) { w.Edit(et.Web, manager, patch) }
}

func TestDeclaredFields(t *testing.T) {
	expect.Check(t, "live", []expect.Row{{
		Name: "nothing was touched",
		Want: expect.Findings{expect.Pass("in-sync").On("apps/web").Says("2 objects as revision 1 declares")},
	}, {
		Name:  "scaled by hand",
		Given: editWeb("kubectl", "spec: {replicas: 5}"),
		Want: expect.Findings{expect.Fail("field-changed").Object("Deployment/apps/web").Located("infra/main.tf", 1).
			At("spec.replicas").By("kubectl").Shows("2", "5").
			Command(patchWeb(`[{"op":"replace","path":"/spec/replicas","value":2}]`))},
	}, {
		Name:  "an image set by hand, whose patch guards its position",
		Given: editWeb("kubectl-set", et.Container("image: web:2")),
		Want: expect.Findings{
			expect.Fail("field-changed").At(imageAt).By("kubectl-set").Says(`"op":"test","path":"/metadata/generation"`),
		},
	}, {
		Name:  "an image changed by a script",
		Given: editWeb("OpenAPI-Generator", et.Container("image: web:2")),
		Want:  expect.Findings{expect.Fail("field-changed").At(imageAt).By("OpenAPI-Generator")},
	}, {
		Name:  "a label changed by another deploy tool",
		Given: editWeb("argocd-controller", "metadata: {labels: {team: ops}}"),
		Want:  expect.Findings{expect.Fail("field-changed").At("metadata.labels.team").By("argocd-controller")},
	}, {
		Name:  "a key removed by hand",
		Given: func(w *et.World) { w.Edit(et.Settings, "kubectl-edit", "data: {color: null}") },
		Want:  expect.Findings{expect.Fail("field-changed").At("data.color").Says(`"op":"add"`)},
	}, {
		Name: "an edit under Helm 4, which would conflict with a patch",
		Given: func(w *et.World) {
			w.App.Newest().ServerSide = true
			w.Edit(et.Web, "kubectl", "spec: {replicas: 5}")
		},
		Want: expect.Findings{
			expect.Fail("field-changed").Command("helm rollback web 1 --force-conflicts -n apps --kube-context prod"),
		},
	}, {
		Name:  "adopted by another release",
		Given: editWeb("helm", "metadata: {annotations: {meta.helm.sh/release-name: other}}"),
		Want:  expect.Findings{expect.Fail("field-changed").At(`metadata.annotations["meta.helm.sh/release-name"]`)},
	}, {
		Name: "a managed-by label that Helm overwrites",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, "metadata: {labels: {app.kubernetes.io/managed-by: me}}"))
		},
		Want: expect.Findings{expect.Pass("in-sync")},
	}, {
		Name: "a field that the kind lacks",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, "spec: {replica: 3}"))
			w.Mutate(et.Web, "spec: {replica: null}")
		},
		Want: expect.Findings{
			expect.Pass("in-sync"), expect.Warn("field-not-in-schema").At("spec.replica").Omits("kubectl"),
		},
	}, {
		Name:  "a key written twice",
		Given: func(w *et.World) { w.App.Newest().Objects[et.Web].DuplicateKeys = true },
		Want:  expect.Findings{expect.Pass("in-sync"), expect.Warn("duplicate-key").Says("templates/deployment.yaml")},
	}})
}

func TestAddedFields(t *testing.T) {
	expect.Check(t, "live", []expect.Row{{
		Name:  "the server's defaults",
		Given: func(w *et.World) { w.Mutate(et.Web, "spec: {revisionHistoryLimit: 10, progressDeadlineSeconds: 600}") },
		Want:  expect.Findings{expect.Pass("in-sync")},
	}, {
		Name:  "a variable added by hand",
		Given: editWeb("kubectl-set", et.Container("env: [{name: DEBUG, value: 'on'}]")),
		Want: expect.Findings{expect.Fail("field-added").By("kubectl-set").
			At("spec.template.spec.containers[name=app].env[name=DEBUG]").Says(`"op":"remove"`)},
	}, {
		Name:  "an atomic list added by hand",
		Given: editWeb("k9s", "spec: {template: {spec: {tolerations: [{key: spot, operator: Exists}]}}}"),
		Want:  expect.Findings{expect.Fail("field-added").At("spec.template.spec.tolerations").By("k9s")},
	}, {
		Name:  "a label added by hand",
		Given: editWeb("kubectl-label", "metadata: {labels: {owner: me}}"),
		Want: expect.Findings{expect.Pass("in-sync"), expect.Warn("metadata-added").At("metadata.labels.owner").
			Command(patchWeb(`[{"op":"remove","path":"/metadata/labels/owner"}]`))},
	}, {
		Name: "a restart",
		Given: editWeb("kubectl-rollout",
			"spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}"),
		Want: expect.Findings{expect.Pass("in-sync").Says("a restart was asked for")},
	}, {
		Name:  "an annotation from a known controller",
		Given: editWeb("Reloader", "spec: {template: {metadata: {annotations: {reloaded: now}}}}"),
		Want:  expect.Findings{expect.Pass("in-sync").Says("the controller Reloader set it")},
	}, {
		Name: "a field from software that writes the object's status",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.WidgetYAML)
			w.WriteStatus(et.Widget, "widget-operator", "{phase: Ready}")
			w.Edit(et.Widget, "widget-operator", "spec: {shard: 3}")
		},
		Want: expect.Findings{expect.Pass("in-sync").Says("the controller widget-operator set it")},
	}, {
		Name:  "a finalizer from software",
		Given: editWeb("some-operator", "metadata: {finalizers: [example.test/hold]}"),
		Want:  expect.Findings{expect.Pass("in-sync").Says("some-operator tracks the object")},
	}, {
		Name: "a Secret that the chart leaves for software to fill",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.LoginYAML, "data: null"))
			w.Edit(et.Login, "webhook-certs", "data: {tls.crt: Y2VydA==}")
		},
		Want: expect.Findings{expect.Pass("in-sync").Says("for webhook-certs to fill")},
	}, {
		Name: "a key that an earlier revision declared",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.SettingsYAML, "data: {color: null}"))
			w.Mutate(et.Settings, "data: {color: red}")
		},
		Want: expect.Findings{expect.Fail("field-left-over").At("data.color").Says(`"op":"remove"`)},
	}, {
		Name:  "a key that an upgrade removed",
		Given: func(w *et.World) { w.Upgrade(w.App, et.With(et.SettingsYAML, "data: {color: null}")) },
		Want:  expect.Findings{expect.Pass("in-sync")},
	}})
}

func TestAutoscalers(t *testing.T) {
	scaled := func(minReplicas int, replicas string) func(*et.World) {
		return func(w *et.World) {
			w.Autoscale(et.Web, minReplicas)
			w.Edit(et.Web, "kube-controller-manager", "spec: {replicas: "+replicas+"}")
		}
	}
	expect.Check(t, "live", []expect.Row{{
		Name:  "scaled up",
		Given: scaled(2, "6"),
		Want:  expect.Findings{expect.Pass("in-sync").Says("HorizontalPodAutoscaler web sets the replicas")},
	}, {
		Name:  "at zero, which the autoscaler can reach",
		Given: scaled(0, "0"),
		Want:  expect.Findings{expect.Pass("in-sync")},
	}, {
		Name:  "at zero, below the autoscaler's minimum",
		Given: scaled(2, "0"),
		Want:  expect.Findings{expect.Fail("field-changed").At("spec.replicas")},
	}, {
		Name: "at zero, with no declared replicas and no autoscaler",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, "spec: {replicas: null}"))
			w.Mutate(et.Web, "spec: {replicas: 0}")
		},
		Want: expect.Findings{expect.Fail("field-added").At("spec.replicas")},
	}})
}

func TestAdmission(t *testing.T) {
	mirrored := et.Container("image: mirror.example.test/web")
	expect.Check(t, "live", []expect.Row{{
		Name: "changed during Helm's write, with a webhook for the kind",
		Given: func(w *et.World) {
			w.SetMutators(webhook)
			w.Mutate(et.Web, mirrored)
		},
		Want: expect.Findings{expect.Pass("in-sync").Says("the webhook policy may do")},
	}, {
		Name:  "the same, with no webhook",
		Given: func(w *et.World) { w.Mutate(et.Web, mirrored) },
		Want:  expect.Findings{expect.Fail("field-changed").At(imageAt)},
	}, {
		Name: "the same, when webhooks cannot be listed",
		Given: func(w *et.World) {
			w.FailMutators(et.Forbidden("webhooks"))
			w.Mutate(et.Web, mirrored)
		},
		Want: expect.Findings{expect.Unknown("unreadable").Object("Deployment/apps/web")},
	}, {
		Name: "a webhook does not excuse a person",
		Given: func(w *et.World) {
			w.SetMutators(webhook)
			w.Edit(et.Web, "kubectl-set", mirrored)
		},
		Want: expect.Findings{expect.Fail("field-changed").By("kubectl-set")},
	}, {
		Name: "a person pins a tag to a digest",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, et.Container("image: web:1")))
			w.Edit(et.Web, "kubectl-set", et.Container("image: web@sha256:9"))
		},
		Want: expect.Findings{expect.Fail("field-changed").At(imageAt)},
	}})
}

func TestObjects(t *testing.T) {
	// survives has an upgrade drop Settings, which stays in the cluster with a patch.
	survives := func(patch string) func(*et.World) {
		return func(w *et.World) {
			body := w.Live(et.Settings).Body
			w.Upgrade(w.App, et.WebYAML)
			w.Live(et.Settings).Body = body
			w.Mutate(et.Settings, patch)
		}
	}
	expect.Check(t, "live", []expect.Row{{
		Name:  "deleted",
		Given: func(w *et.World) { w.Delete(et.Web) },
		Want:  expect.Findings{expect.Fail("object-missing").Object("Deployment/apps/web").Command(rewrite)},
	}, {
		Name: "its kind was deleted",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.WidgetYAML)
			w.Delete(et.Widget)
			w.Live(et.Widget).Resource = ""
		},
		Want: expect.Findings{expect.Fail("object-missing").Says("install its CRD first")},
	}, {
		Name: "a Job that deletes itself",
		Given: func(w *et.World) {
			w.Upgrade(w.App, reportYAML)
			w.Delete(et.RefOf(reportYAML))
		},
		Want: expect.Findings{expect.Pass("in-sync").Says("deletes itself")},
	}, {
		Name:  "left over",
		Given: survives("{}"),
		Want: expect.Findings{expect.Fail("object-left-over").Says("from revision 1").
			Command("kubectl delete configmap/settings -n apps --context prod")},
	}, {
		Name:  "kept on purpose",
		Given: survives("metadata: {annotations: {helm.sh/resource-policy: keep}}"),
		Want:  expect.Findings{expect.Pass("in-sync").Says("helm.sh/resource-policy keeps it")},
	}, {
		Name:  "moved to another release",
		Given: survives("metadata: {annotations: {meta.helm.sh/release-name: other}}"),
		Want:  expect.Findings{expect.Pass("in-sync")},
	}, {
		Name:  "being deleted",
		Given: survives("metadata: {deletionTimestamp: '2026-03-02T11:59:00Z'}"),
		Want:  expect.Findings{expect.Pass("in-sync")},
	}, {
		Name: "now a hook",
		Given: func(w *et.World) {
			survives("{}")(w)
			w.App.Newest().Hooks = et.Objects(et.SettingsYAML)
		},
		Want: expect.Findings{expect.Pass("in-sync")},
	}, {
		Name: "unreadable objects are not missing, and are reported once",
		Given: func(w *et.World) {
			for _, ref := range []evidence.Ref{et.Web, et.Settings} {
				*w.Live(ref) = evidence.LiveObject{Problem: et.Forbidden("the namespace")}
			}
		},
		Want: expect.Findings{expect.Unknown("unreadable")},
	}})
}

func TestAKindThatKubernetesHasRemoved(t *testing.T) {
	const policy = "{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: web}}"
	expect.Check(t, "live", []expect.Row{{
		Name: "in a release",
		Given: func(w *et.World) {
			w.Upgrade(w.App, policy)
			*w.Live(et.RefOf(policy)) = evidence.LiveObject{}
		},
		Want: expect.Findings{expect.Fail("object-missing").Says("helm mapkubeapis web").Omits("terraform apply", "CRD")},
	}, {
		Name: "as a resource",
		Given: func(w *et.World) {
			*w.Create("kubectl_manifest.policy", policy).Live[et.RefOf(policy)] = evidence.LiveObject{}
		},
		Want: expect.Findings{expect.Pass("in-sync"), expect.Fail("object-missing").Command("terraform state rm kubectl_manifest.policy")},
	}})
}
