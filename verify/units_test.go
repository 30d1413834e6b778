package verify_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

const webAddress = `kubernetes_deployment_v1.app["web"]`

// onlyResource replaces the release with a resource that declares Web, then makes a change.
func onlyResource(change func(*et.World, *evidence.Unit)) func(*et.World) {
	return func(w *et.World) {
		w.RemoveReleases()
		change(w, w.Create(webAddress, et.WebYAML))
	}
}

// aboutResource expects a finding to be about that resource, in words that are not Helm's.
func aboutResource(f expect.Finding) expect.Findings {
	return expect.Findings{f.On(webAddress).Located("infra/objects.tf", 1).Omits("elm", "chart", "evision", "release")}
}

func TestAStateWithNoReleasePasses(t *testing.T) {
	report := judge(verify.Policy{}, onlyResource(func(*et.World, *evidence.Unit) {}))
	expect.Match(t, report.Findings.Where(func(f verify.Finding) bool { return f.Subject == webAddress }), expect.Findings{
		expect.Pass("in-sync").Says("1 object as serial 1 declares"),
		expect.Pass("rolled-out").Says("serial 1 started or replaced 2 pods"),
	})
	if report.Verdict != verify.Pass {
		t.Errorf("got %s, want pass", report.Verdict)
	}
}

func TestAUnitThatIsNotARelease(t *testing.T) {
	editLabel := func(w *et.World, manager string) { w.Edit(et.Web, manager, "metadata: {labels: {team: ops}}") }
	addField := func(manager string) func(*et.World) {
		return onlyResource(func(w *et.World, _ *evidence.Unit) {
			w.Edit(et.Web, manager, "spec: {minReadySeconds: 5}")
		})
	}
	dropSettings := func(w *et.World, unit *evidence.Unit) {
		w.Update(unit, et.WebYAML, et.SettingsYAML)
		w.Update(unit, et.WebYAML)
	}
	expect.Alarms(t, []expect.Row{{
		Name:  "a hand edit",
		Given: onlyResource(func(w *et.World, _ *evidence.Unit) { editLabel(w, "kubectl-label") }),
		Want: aboutResource(expect.Fail("field-changed").At("metadata.labels.team").By("kubectl-label").
			Says("differs from serial 1", "make it in the configuration", "kubectl patch")),
	}, {
		Name: "a hand edit under server-side apply",
		Given: onlyResource(func(w *et.World, unit *evidence.Unit) {
			unit.Tool.ServerSide = true
			editLabel(w, "kubectl-label")
		}),
		Want: aboutResource(expect.Fail("field-changed").Command("terraform apply")),
	}, {
		Name:  "a field that its own manager added",
		Given: addField(et.ResourceManager),
	}, {
		Name:  "a field that Helm added, which is not its manager",
		Given: addField("helm"),
		Want:  expect.Findings{expect.Fail("field-added").By("helm")},
	}, {
		Name: "a tool whose manager is named like a person's client",
		Given: onlyResource(func(w *et.World, unit *evidence.Unit) {
			unit.Tool.Managers = regexp.MustCompile("^(HashiCorp|kubectl)$")
			w.Edit(et.Web, "kubectl", "metadata: {labels: {applied: 'yes'}}")
		}),
	}, {
		Name: "a block that was removed, and stayed",
		Given: onlyResource(func(w *et.World, unit *evidence.Unit) {
			limits := et.Container("resources: {limits: {cpu: 1}}")
			w.Update(unit, et.With(et.WebYAML, limits))
			unit.History = slices.Insert(unit.History, 0,
				&evidence.Manifest{Name: "serial 3", Applied: true, Objects: et.Objects(et.WebYAML)})
		}),
		Want: aboutResource(expect.Fail("field-left-over").Says("Terraform will not remove these fields").
			At("spec.template.spec.containers[name=app].resources.limits.cpu")),
	}, {
		Name:  "a missing object",
		Given: onlyResource(func(w *et.World, _ *evidence.Unit) { w.Delete(et.Web) }),
		Want:  aboutResource(expect.Fail("object-missing").Command("terraform apply").Omits("will not show")),
	}, {
		Name:  "an object that it left behind",
		Given: onlyResource(dropSettings),
		Want:  aboutResource(expect.Fail("object-left-over").Says("from serial 2")),
	}, {
		Name: "an object that moved to another resource",
		Given: onlyResource(func(w *et.World, unit *evidence.Unit) {
			dropSettings(w, unit)
			w.Create("kubernetes_config_map_v1.settings", et.SettingsYAML)
		}),
	}, {
		Name: "an object that moved to a release",
		Given: onlyResource(func(w *et.World, unit *evidence.Unit) {
			dropSettings(w, unit)
			w.Install("settings", et.SettingsYAML)
		}),
	}, {
		Name:  "a crash loop",
		Given: onlyResource(func(w *et.World, _ *evidence.Unit) { crashWeb(w) }),
		Want:  aboutResource(expect.Fail("crash-loop").Object("Deployment/apps/web")),
	}, {
		Name:   "a rollout that was expected",
		Policy: verify.Policy{ExpectRollout: []string{webAddress}},
		Given:  onlyResource(func(*et.World, *evidence.Unit) {}),
		Want:   aboutResource(expect.Fail("rollout-expected").Says("this resource's pods")),
	}, {
		Name: "its Secret changed under a release's pods",
		Given: func(w *et.World) {
			w.Update(w.Create("kubernetes_secret_v1.login", et.LoginYAML), et.With(et.LoginYAML, "data: {password: bmV3}"))
			w.Consume(et.Web, evidence.ConfigUse{Ref: et.Login, FixedAtStart: true})
		},
		Want: expect.Findings{expect.Fail("stale-config").On("apps/web").Says("Serial 2 changed password")},
	}, {
		Name: "its Secret was written again unchanged",
		Given: func(w *et.World) {
			w.Update(w.Create("kubernetes_secret_v1.login", et.LoginYAML), et.LoginYAML)
			w.Consume(et.Web, evidence.ConfigUse{Ref: et.Login, FixedAtStart: true})
		},
	}, {
		Name: "a release's ConfigMap changed under its pods",
		Given: onlyResource(func(w *et.World, _ *evidence.Unit) {
			w.Upgrade(w.Install("settings", et.SettingsYAML), et.With(et.SettingsYAML, "data: {level: debug}"))
			w.Consume(et.Web, evidence.ConfigUse{Ref: et.Settings, FixedAtStart: true})
		}),
		Want: expect.Findings{expect.Fail("stale-config").On(webAddress).Says("Revision 2 changed level")},
	}, {
		Name: "a sensitive input",
		Given: onlyResource(func(w *et.World, unit *evidence.Unit) {
			unit.Inputs.Sensitive = et.YAML("mode: " + et.Password)
			unit.Inputs.Values = []map[string]any{unit.Inputs.Sensitive}
			w.Update(unit, et.With(et.WebYAML, "metadata: {labels: {team: "+et.Password+"}}"))
			editLabel(w, "kubectl-label")
		}),
		Want: aboutResource(expect.Fail("field-changed").Redacted().Omits(et.Password).Command("terraform apply")),
	}, {
		Name:   "an ignore rule with its address",
		Policy: ignoring(verify.IgnoreRule{Release: webAddress}),
		Given:  addField("kubectl-set"),
		Want:   expect.Findings{expect.Pass("ignored").On(webAddress)},
	}, {
		Name:   "an ignore rule with a glob of addresses",
		Policy: ignoring(verify.IgnoreRule{Release: "kubernetes_deployment_v1.*", Manager: "kubectl-*"}),
		Given:  addField("kubectl-set"),
		Want:   expect.Findings{expect.Pass("ignored").On(webAddress)},
	}})
}
