package live_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func addonPod(spec string) string { return "spec: {template: {spec: {" + spec + "}}}" }

func addonContainer(fields string) string {
	return addonPod("containers: [{name: app, " + fields + "}]")
}

var (
	addonYAML = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: dns}, spec: {replicas: 2, template: {spec: {
		priorityClassName: critical, containers: [{name: app, image: "dns:1", args: [a], env: [{name: LEVEL, value: info}]}]}}}}`
	addonRef = et.RefOf(addonYAML)
)

// editAddon has a manager patch the add-on's Deployment. lost is a patch that takes out what EKS then no longer owns.
func editAddon(manager, patch, lost string, hasRevision bool) func(*et.World) {
	return func(w *et.World) {
		unit := w.InstallAddon(addonYAML)
		if workload := unit.Live[addonRef].Workload; hasRevision {
			workload.ReplicaSets[0].CreationTimestamp, workload.Revisions = metav1.NewTime(et.Installed), nil
		}
		w.Edit(addonRef, manager, patch)
		if lost != "" {
			unit.Newest().Objects[addonRef].Body = et.YAML(et.With(addonYAML, lost))
		}
	}
}

func TestEditsToAnAddon(t *testing.T) {
	const rewrite = "aws eks update-addon --cluster-name prod --addon-name web --resolve-conflicts OVERWRITE --region eu-west-1"
	const container = "spec.template.spec.containers[name=app]"
	newImage, noImage := addonContainer("image: 'dns:2'"), addonContainer("image: null")
	noPriority := addonPod("priorityClassName: null")
	newVariable := addonContainer("env: [{name: WARM, value: '1'}]")
	var manyVariables []string
	for i := range 200 {
		manyVariables = append(manyVariables, fmt.Sprintf("{name: V%d, value: x}", i))
	}
	expect.Check(t, "live", []expect.Row{{
		Name: "untouched", Given: func(w *et.World) { w.InstallAddon(addonYAML, et.SettingsYAML) },
		Want: expect.Findings{expect.Pass("in-sync").On(et.AddonAddress).Says("2 objects", "not compared with AWS")},
	}, {
		Name: "an image", Given: editAddon("kubectl-set", newImage, noImage, true),
		Want: expect.Findings{expect.Fail("field-changed").At(container+".image").Shows("dns:1", "dns:2").
			By("kubectl-set").Command(rewrite)},
	}, {
		Name: "an image, with no history", Given: editAddon("kubectl-set", newImage, noImage, false),
		Want: expect.Findings{expect.Fail("field-changed").At(container + ".image")},
	}, {
		Name: "an image, by software", Given: editAddon("updater", newImage, noImage, false),
		Want: expect.Findings{expect.Fail("field-changed").Says("ignore:").Omits(rewrite)},
	}, {
		Name: "an image that was put back", Given: editAddon("kubectl-rollout", addonContainer("image: 'dns:1'"), noImage, true),
		Want: expect.Findings{inSync, expect.Warn("field-changed").Says("only undid")},
	}, {
		Name: "a variable of EKS's",
		Given: editAddon("kubectl-set", addonContainer("env: [{name: LEVEL, value: debug}]"),
			addonContainer("env: [{name: LEVEL, value: null}]"), false),
		Want: expect.Findings{expect.Fail("field-changed").At(container + ".env[name=LEVEL].value")},
	}, {
		Name: "a new variable", Given: editAddon("kubectl-set", addonContainer("env: [{name: WARM, value: '1'}]"), "", false),
		Want: expect.Findings{inSync, expect.Warn("field-added").At(container + ".env[name=WARM]").Says("kubectl patch")},
	}, {
		Name: "a new variable and a new label, in one patch",
		Given: func(w *et.World) {
			editAddon("kubectl-set", newVariable, "", false)(w)
			w.Edit(addonRef, "kubectl-label", "metadata: {labels: {by: hand}}")
		},
		Want: expect.Findings{
			inSync,
			expect.Warn("metadata-added").Says("/containers/0/env/1", "/metadata/labels", "also undoes this object's field-added"),
			expect.Warn("field-added").Says("the patch under this object's metadata-added").Omits("kubectl patch"),
		},
	}, {
		Name: "a new variable and an image, whose remedy would make the patch stale",
		Given: func(w *et.World) {
			editAddon("kubectl-set", newImage, noImage, false)(w)
			w.Edit(addonRef, "kubectl-set", newVariable)
		},
		Want: expect.Findings{
			expect.Warn("field-added").Says("kubectl patch", "Run it before"),
			expect.Fail("field-changed").Command(rewrite),
		},
	}, {
		Name:  "more new variables than a patch may hold",
		Given: editAddon("kubectl-set", addonContainer("env: ["+strings.Join(manyVariables, ", ")+"]"), "", false),
		Want:  expect.Findings{inSync, expect.Warn("field-added").Says("kubectl edit").Omits("kubectl patch")},
	}, {
		Name: "a new label that is named after a secret",
		Given: func(w *et.World) {
			w.State.Secrets = []string{et.Password}
			w.InstallAddon(et.With(addonYAML, "metadata: {labels: {a: b}}"))
			w.Edit(addonRef, "kubectl-label", "metadata: {labels: {"+et.Password+": x}}")
		},
		Want: expect.Findings{inSync, expect.Warn("metadata-added").Says("kubectl edit").Omits("kubectl patch", et.Password)},
	}, {
		Name:  "a field that the history shows to be EKS's",
		Given: editAddon("kubectl-edit", addonPod("priorityClassName: low"), noPriority, true),
		Want:  expect.Findings{expect.Fail("field-changed").Shows("critical", "low")},
	}, {
		Name: "the same with no history", Given: editAddon("kubectl-edit", addonPod("priorityClassName: low"), noPriority, false),
		Want: expect.Findings{inSync, expect.Warn("field-added").Says("values of its own").Omits("kubectl patch")},
	}, {
		Name: "a field that the history shows to be new", Given: editAddon("kubectl-edit", addonPod("hostname: a"), "", true),
		Want: expect.Findings{inSync, expect.Warn("field-added").Says("kubectl patch")},
	}, {
		Name: "a removed field", Given: editAddon("kubectl-edit", noPriority, noPriority, true),
		Want: expect.Findings{expect.Fail("field-changed").At("spec.template.spec.priorityClassName")},
	}, {
		Name: "more replicas", Given: editAddon("kubectl", "spec: {replicas: 5}", "spec: {replicas: null}", true),
		Want: expect.Findings{inSync, expect.Warn("field-added")},
	}, {
		Name: "more replicas, with EKS's autoscaling", Want: expect.Findings{inSync},
		Given: func(w *et.World) {
			editAddon("scaler", "spec: {replicas: 5}", "spec: {replicas: null}", true)(w)
			w.Resources[0].Addon.Terraform.Configuration = et.YAML("autoScaling: {enabled: true}")
		},
	}, {
		Name: "in a cluster that may be a sibling", Want: expect.Findings{inSync.Says("contexts: {prod:")},
		Given: func(w *et.World) { w.InstallAddon(addonYAML).Addon.ClusterAssumed = true },
	}, {
		Name: "no replicas", Given: editAddon("kubectl", "spec: {replicas: 0}", "spec: {replicas: null}", true),
		Want: expect.Findings{expect.Fail("field-changed")},
	}, {
		Name: "a restart", Want: expect.Findings{inSync},
		Given: editAddon("kubectl-rollout",
			"spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}", "", true),
	}, {
		Name: "deleted", Want: expect.Findings{expect.Fail("object-missing").Command(rewrite)},
		Given: func(w *et.World) {
			w.InstallAddon(addonYAML)
			w.Delete(addonRef)
		},
	}, {
		Name: "taken over without a change, which leaves no time", Want: expect.Findings{inSync},
		Given: func(w *et.World) {
			w.InstallAddon(addonYAML)
			for _, entry := range nested.List(w.Live(addonRef).Body, "metadata", "managedFields") {
				delete(nested.Map(entry), "time")
			}
		},
	}, {
		Name: "replaced", Want: expect.Findings{expect.Fail("field-changed").Says("owns none")},
		Given: func(w *et.World) {
			w.InstallAddon(addonYAML)
			w.Mutate(addonRef, "metadata: {managedFields: null}")
		},
	}, {
		Name: "the only key of a ConfigMap", Want: expect.Findings{expect.Fail("field-changed").At("data.Corefile")},
		Given: func(w *et.World) {
			const manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: dns, labels: {a: b}}, data: {Corefile: a}}"
			unit := w.InstallAddon(manifest)
			w.Edit(et.RefOf(manifest), "kubectl-edit", "data: {Corefile: b}")
			delete(unit.Newest().Objects.Body(et.RefOf(manifest)), "data")
		},
	}, {
		Name: "an edit, beside a field that another resource took",
		Want: expect.Findings{expect.Fail("field-changed").At(container + ".image").
			Says("would also undo what HashiCorp set").Omits(rewrite), inSync},
		Given: func(w *et.World) {
			editAddon("kubectl-set", newImage, addonContainer("image: null, args: null"), true)(w)
			w.Edit(addonRef, et.ResourceManager, addonContainer("args: [b]"))
			other := w.Create("kubectl_manifest.args", et.SettingsYAML)
			declared := et.YAML(addonContainer("args: [b]"))
			other.Newest().Objects = evidence.Objects{addonRef: {APIVersion: "apps/v1", Body: declared}}
			// The resource is responsible only for the fields that it declares.
			live := *w.Live(addonRef)
			live.Body = declared
			other.Live[addonRef] = &live
		},
	}})
}
