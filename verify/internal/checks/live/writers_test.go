package live_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

const (
	variableAt = "spec.template.spec.containers[name=app].env[name=DEBUG]"
	noPatch    = "kubectl patch"
)

var (
	inSync      = expect.Pass("in-sync")
	addVariable = et.Container("env: [{name: DEBUG, value: 'on'}]")
)

// deploying has App deploy a manifest, and then changes the world.
func deploying(manifest string, then func(*et.World, evidence.Ref)) func(*et.World) {
	return func(w *et.World) {
		w.Upgrade(w.App, manifest)
		then(w, et.RefOf(manifest))
	}
}

func editing(manifest, manager, patch string) func(*et.World) {
	return deploying(manifest, func(w *et.World, ref evidence.Ref) { w.Edit(ref, manager, patch) })
}

func TestPeopleAndScripts(t *testing.T) {
	var rows []expect.Row
	for _, manager := range []string{
		"kubectl-edit", "k9s", "dashboard", "Mozilla", "curl", "rancher",
		"OpenAPI-Generator", "Go-http-client", "node-fetch", "python-requests", "unknown",
	} {
		rows = append(rows, expect.Row{
			Name:  manager,
			Given: editWeb(manager, "{metadata: {labels: {owner: me}}, spec: {replicas: 3, minReadySeconds: 5}}"),
			Want: expect.Findings{
				expect.Fail("field-changed").By(manager).
					Says(`"op":"replace"`, `"remove","path":"/spec/minReadySeconds"`, `"remove","path":"/metadata/labels/owner"`),
				expect.Fail("field-added").At("spec.minReadySeconds"),
				expect.Warn("metadata-added"),
			},
		})
	}
	expect.Check(t, "live", append(rows, []expect.Row{{
		Name: "writing the status does not put a person in charge",
		Given: deploying(et.WidgetYAML, func(w *et.World, ref evidence.Ref) {
			w.WriteStatus(ref, "kubectl-patch", "{phase: Ready}")
			w.Edit(ref, "kubectl-patch", "spec: {size: 3}")
		}),
		Want: expect.Findings{expect.Fail("field-changed")},
	}, {
		Name: "but it does an operator that goes by its library's name",
		Given: deploying(et.WidgetYAML, func(w *et.World, ref evidence.Ref) {
			w.WriteStatus(ref, "OpenAPI-Generator", "{phase: Ready}")
			w.Edit(ref, "OpenAPI-Generator", "spec: {size: 3}")
		}),
		Want: expect.Findings{inSync},
	}, {
		Name: "a variable that was removed is not put down to the owner of the next",
		Given: deploying(et.With(et.WebYAML, addVariable), func(w *et.World, ref evidence.Ref) {
			w.Edit(ref, "kubectl-set", et.Container("env: null"))
			w.Edit(ref, et.HelmManager, addVariable)
		}),
		Want: expect.Findings{expect.Fail("field-changed").At("spec.template.spec.containers[name=app].env[name=MODE]")},
	}}...))
}

func TestOtherDeployTools(t *testing.T) {
	var rows []expect.Row
	for _, manager := range []string{"argocd-controller", "kustomize-controller", "pulumi-kubernetes-1a", "Terraform"} {
		rows = append(rows, expect.Row{
			Name:  manager,
			Given: editWeb(manager, "{metadata: {labels: {owner: me}}, spec: {replicas: 3, minReadySeconds: 5}}"),
			Want: expect.Findings{
				expect.Fail("field-changed").Says(manager + " deploys to this object too").Command(rewrite).Omits(noPatch),
				expect.Fail("field-added").At("spec.minReadySeconds").Says("ignore:").Omits(noPatch),
				expect.Warn("metadata-added").Says("ignore:").Omits(noPatch),
			},
		})
	}
	expect.Check(t, "live", append(rows, expect.Row{
		Name: "Terraform, when no state was read",
		Given: func(w *et.World) {
			w.State.Skipped = "none was given"
			w.Edit(et.Web, "Terraform", addVariable)
		},
		Want: expect.Findings{expect.Fail("field-added").Says("No state was read").Omits(noPatch)},
	}))
}

func TestResourcesInTheSameState(t *testing.T) {
	managed := func(ref evidence.Ref, path, manager, patch string) func(*et.World) {
		return func(w *et.World) {
			w.AddPartial("kubernetes_x.ours", ref, path)
			w.Edit(ref, manager, patch)
		}
	}
	exempt := expect.Findings{inSync.Says("kubernetes_x.ours manages it")}
	expect.Check(t, "live", []expect.Row{{
		Name:  "an annotation",
		Given: managed(et.Web, "metadata.annotations.a", "Terraform", "metadata: {annotations: {a: b}}"),
		Want:  exempt,
	}, {
		Name: "an annotation of the pod template",
		Given: managed(et.Web, "spec.template.metadata.annotations.a", "Terraform",
			"spec: {template: {metadata: {annotations: {a: b}}}}"),
		Want: exempt,
	}, {
		Name:  "a variable",
		Given: managed(et.Web, variableAt, "Terraform", addVariable),
		Want:  exempt,
	}, {
		Name:  "a key that the chart declares too",
		Given: managed(et.Settings, "data.level", "Terraform", "data: {level: debug}"),
		Want:  exempt,
	}, {
		Name:  "a key that no resource in this state has",
		Given: managed(et.Settings, "data.level", "Terraform", "data: {level: debug, extra: x}"),
		Want:  expect.Findings{expect.Fail("field-added").At("data.extra").Omits(noPatch)},
	}, {
		Name: "the same key of another object",
		Given: func(w *et.World) {
			w.AddPartial("kubernetes_x.ours", et.Login, "data.level")
			w.Edit(et.Settings, "Terraform", "data: {level: debug}")
		},
		Want: expect.Findings{expect.Fail("field-changed")},
	}, {
		Name: "a hand edit to such a variable is Terraform's to undo",
		Given: func(w *et.World) {
			managed(et.Web, variableAt, "Terraform", addVariable)(w)
			w.Edit(et.Web, "kubectl-set", et.Container("env: [{name: DEBUG, value: 'off'}]"))
		},
		Want: expect.Findings{expect.Fail("field-added").Command("terraform apply").Omits(noPatch)},
	}, {
		Name:  "and so is the removal of such a key",
		Given: managed(et.Settings, "data.level", "kubectl-edit", "data: {level: null, color: blue}"),
		Want: expect.Findings{
			expect.Fail("field-changed").At("data.color").Omits("/data/level"),
			expect.Fail("field-changed").At("data.level").Command("terraform apply").Omits(noPatch),
		},
	}})
}

func TestSoftwareInCharge(t *testing.T) {
	plan := evidence.ControllingResource{Resource: evidence.Ref{Kind: "Plan", Name: "nightly"}}
	expect.Check(t, "live", []expect.Row{{
		Name: "it writes the status",
		Given: deploying(et.WidgetYAML, func(w *et.World, ref evidence.Ref) {
			w.WriteStatus(ref, "manager", "{phase: Ready}")
			w.Edit(ref, "manager", "spec: {size: 3}")
		}),
		Want: expect.Findings{inSync.Says("spec.size", "it writes the object's status")},
	}, {
		Name:  "it writes the status of a kind that has no subresource for it",
		Given: editing(et.WidgetYAML, "manager", "{status: {phase: Ready}, operation: {sync: {prune: true}}}"),
		Want:  expect.Findings{inSync.Says("operation", "it writes the object's status")},
	}, {
		Name: "which does not excuse a person",
		Given: deploying(et.WidgetYAML, func(w *et.World, ref evidence.Ref) {
			w.Edit(ref, "manager", "{status: {phase: Ready}, operation: {sync: true}}")
			w.Edit(ref, "kubectl-edit", "operation: {force: true}")
		}),
		Want: expect.Findings{expect.Fail("field-added").At("operation.force").Omits("/operation/sync")},
	}, {
		Name: "it adopted the object",
		Given: editing(et.LoginYAML, "controller",
			"{metadata: {ownerReferences: [{kind: SealedSecret, uid: a, controller: true}]}, data: {password: eA==}}"),
		Want: expect.Findings{inSync.Says("its controlling owner")},
	}, {
		Name: "a resource of its own names the object",
		Given: func(w *et.World) {
			w.Edit(et.Web, "manager", addVariable)
			w.SetControllingResource(et.Web, "manager", plan)
		},
		Want: expect.Findings{inSync.Says("its Plan nightly names the object")},
	}, {
		Name: "a resource of another's does",
		Given: func(w *et.World) {
			w.Edit(et.Web, "manager", addVariable)
			w.SetControllingResource(et.Web, "planner", plan)
		},
		Want: expect.Findings{expect.Fail("field-added")},
	}, {
		Name: "the control plane writes the status, but its autoscaler is gone",
		Given: func(w *et.World) {
			w.WriteStatus(et.Web, "kube-controller-manager", "{replicas: 6}")
			w.Edit(et.Web, "kube-controller-manager", "spec: {replicas: 6}")
		},
		Want: expect.Findings{expect.Fail("field-changed").Says("no longer asks for it", noPatch)},
	}})
}

func TestUnknownSoftware(t *testing.T) {
	const manager = "some-operator"
	warned := func(code string) expect.Findings {
		return expect.Findings{inSync, expect.Warn(code).By(manager).Says("ignore:").Omits(noPatch, "rollback")}
	}
	changed := expect.Findings{expect.Fail("field-changed").Command(rewrite).Omits(noPatch)}
	added := expect.Findings{expect.Fail("field-added").Says("ignore:").Omits(noPatch)}
	annotate := func(key string) func(*et.World) {
		return editWeb(manager, "spec: {template: {metadata: {annotations: {"+key+": now}}}}")
	}
	expect.Check(t, "live", []expect.Row{
		{Name: "a declared field", Given: editWeb(manager, "spec: {replicas: 3}"), Want: warned("field-changed")},
		{Name: "an added field", Given: editWeb(manager, "spec: {minReadySeconds: 3}"), Want: warned("field-added")},
		{Name: "a label", Given: editWeb(manager, "metadata: {labels: {image: a}}"), Want: warned("metadata-added")},
		{
			Name: "resources", Given: editWeb(manager, et.Container("resources: {limits: {cpu: 1}}")),
			Want: warned("field-added"),
		},
		{Name: "a pod annotation that is called image", Given: annotate("image"), Want: warned("field-added")},
		{Name: "a Secret's key", Given: editing(et.LoginYAML, manager, "data: {image: eA==}"), Want: warned("field-added")},
		{Name: "an image", Given: editWeb(manager, et.Container("image: web:2")), Want: changed},
		{Name: "a variable's value", Given: editWeb(manager, et.Container("env: [{name: MODE, value: x}]")), Want: changed},
		{Name: "a variable", Given: editWeb(manager, addVariable), Want: added},
		{Name: "a command", Given: editWeb(manager, et.Container("command: [sh]")), Want: added},
		{Name: "arguments", Given: editWeb(manager, et.Container("args: [--debug]")), Want: added},
		{Name: "envFrom", Given: editWeb(manager, et.Container("envFrom: [{secretRef: {name: a}}]")), Want: added},
		{
			Name:  "a container",
			Given: editWeb(manager, "spec: {template: {spec: {initContainers: [{name: agent, image: agent}]}}}"),
			Want:  added,
		},
		{
			Name:  "a custom resource's image, which Helm would not put back",
			Given: editing(et.With(et.WidgetYAML, "spec: {image: a}"), manager, "spec: {image: b}"),
			Want:  expect.Findings{expect.Fail("field-changed").Says("ignore:").Omits("rollback", noPatch)},
		},
		{Name: "a restart", Given: annotate("a.test/last-restarted"), Want: expect.Findings{inSync.Says("for a restart")}},
		{Name: "a restart policy", Given: annotate("a.test/restart-policy"), Want: warned("field-added")},
		{
			Name: "beside a person, whose patch leaves the software's field",
			Given: func(w *et.World) {
				w.Edit(et.Settings, manager, "data: {theirs: a}")
				w.Edit(et.Settings, "kubectl-edit", "data: {zz: b}")
			},
			Want: expect.Findings{
				expect.Warn("field-added").At("data.theirs"), expect.Fail("field-added").At("data.zz").Omits("theirs"),
			},
		},
		{
			Name: "a remedy that rewrites the release says what else it resets",
			Given: func(w *et.World) {
				w.Edit(et.Web, manager, "spec: {replicas: 3}")
				w.Delete(et.Settings)
			},
			Want: expect.Findings{
				expect.Fail("object-missing").Says("resets the declared fields that some-operator changed"),
				expect.Warn("field-changed"),
			},
		},
	})
}

func TestDigests(t *testing.T) {
	tagged, pinned := et.With(et.WebYAML, et.Container("image: web:1")), et.Container("image: web@sha256:9")
	pin := func(manager string, mutators evidence.Fetched[[]evidence.Mutator]) func(*et.World) {
		return deploying(tagged, func(w *et.World, ref evidence.Ref) {
			w.Cluster.Mutators = mutators
			w.Edit(ref, manager, pinned)
		})
	}
	none, one := evidence.Found([]evidence.Mutator{}), evidence.Found([]evidence.Mutator{webhook})
	forbidden := evidence.Fetched[[]evidence.Mutator]{}
	failed := expect.Findings{expect.Fail("field-changed").At(imageAt)}
	admitted := expect.Findings{inSync.Says("admission replaced the tag")}
	expect.Check(t, "live", []expect.Row{
		{Name: "by a script, with no webhook", Given: pin("OpenAPI-Generator", none), Want: failed},
		{Name: "by a script, beside a webhook", Given: pin("Go-http-client", one), Want: failed},
		{Name: "by a script, without the right to list webhooks", Given: pin("unknown", forbidden), Want: failed},
		{Name: "by unknown software", Given: pin("pinner", one), Want: failed},
		{Name: "under Helm's name, with no webhook", Given: pin(et.HelmManager, none), Want: failed},
		{Name: "during Helm's write, with a webhook", Given: pin(et.HelmManager, one), Want: admitted},
		{Name: "the same, without the right to list webhooks", Given: pin(et.HelmManager, forbidden), Want: admitted},
	})
}
