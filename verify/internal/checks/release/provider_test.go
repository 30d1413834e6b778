package release_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// byTerraform adds a revision that Terraform made, and byHand one that the helm command did.
func byTerraform(w *et.World, values string) *evidence.Revision {
	revision := w.Revise(values)
	revision.Writer, w.App.InState.Revision = et.HelmManager, revision.Number
	return revision
}

func byHand(w *et.World, values string) *evidence.Revision {
	revision := w.Revise(values)
	revision.Writer = "helm"
	return revision
}

// writeOnly has Terraform install the release with set_wo, after which Helm holds the stored values.
func writeOnly(w *et.World, inState, stored string, names ...string) {
	w.App.InState.Values, w.App.InState.WriteOnly = et.YAML(inState), true
	w.App.WriteOnly = evidence.Found(names)
	w.App.Newest().Values, w.App.Newest().Writer = et.YAML(stored), et.HelmManager
}

func TestWriteOnlyValues(t *testing.T) {
	const placeholder, secret = "db: {pin: changeme}", "db: {pin: " + et.Password + "}"
	expect.Check(t, "release", []expect.Row{{
		Name:  "over a placeholder",
		Given: func(w *et.World) { writeOnly(w, placeholder, secret, "db.pin") },
		Want:  expect.Findings{expect.Pass("deployed").Says("Helm has each of them")},
	}, {
		Name: "in a list, under an escaped key, and as a literal",
		Given: func(w *et.World) {
			writeOnly(w, "env: [{name: A}, {name: B}]", "{env: [{value: x}], a: {b.c: 1}, d.e: 2}",
				"env[0].value", `a.b\.c`, "d.e")
		},
		Want: expect.Findings{expect.Pass("deployed")},
	}, {
		Name:  "installed with the same value as its placeholder",
		Given: func(w *et.World) { writeOnly(w, placeholder, placeholder, "db.pin") },
		Want:  expect.Findings{expect.Pass("deployed")},
	}, {
		Name: "an unrelated upgrade dropped it",
		Given: func(w *et.World) {
			writeOnly(w, "replicas: 3", secret, "db.pin")
			byTerraform(w, "replicas: 3")
		},
		Want: expect.Findings{
			expect.Fail("write-only-dropped").At("db.pin").Says("Raise set_wo_revision").Omits(et.Password, "rollback"),
		},
	}, {
		Name: "an unrelated upgrade brought the placeholder back",
		Given: func(w *et.World) {
			writeOnly(w, placeholder, secret, "db.pin")
			byTerraform(w, placeholder)
		},
		Want: expect.Findings{expect.Fail("write-only-dropped").At("db.pin")},
	}, {
		Name:  "there is no set_wo_revision, so it was never sent",
		Given: func(w *et.World) { w.App.WriteOnly = evidence.Found([]string{"db.pin"}) },
		Want:  expect.Findings{expect.Fail("write-only-dropped").Says("set_wo_revision = 1")},
	}, {
		Name: "an upgrade by hand dropped it",
		Given: func(w *et.World) {
			writeOnly(w, placeholder, secret, "db.pin")
			byHand(w, placeholder)
		},
		Want: expect.Findings{expect.Fail("upgraded-by-hand").Command(rollBackTo1)},
	}, {
		Name: "an upgrade by hand added another value",
		Given: func(w *et.World) {
			writeOnly(w, placeholder, secret, "db.pin")
			byHand(w, "{debug: true, "+secret+"}")
		},
		Want: expect.Findings{expect.Fail("upgraded-by-hand").At("debug").Shows("<nil>", "true")},
	}, {
		Name:  "one name could not be evaluated",
		Given: func(w *et.World) { writeOnly(w, placeholder, "{other: 1, "+secret+"}", "db.pin", "") },
		Want:  expect.Findings{expect.Pass("deployed").Says("extra values were not verified")},
	}, {
		Name:  "state has a revision, and the configuration seems to have no names",
		Given: func(w *et.World) { writeOnly(w, "{}", secret) },
		Want:  expect.Findings{expect.Pass("deployed").Says("extra values were not verified")},
	}, {
		Name: "the names were not read, and a pod shows the secret",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, et.Container("args: ["+et.Password+"]")))
			writeOnly(w, placeholder, secret)
			w.App.WriteOnly = evidence.Fetched[[]string]{}
		},
		Want: expect.Findings{expect.Fail("values-differ").Redacted().Says("--dir", "Raise set_wo_revision")},
	}})
}

func TestReusedValues(t *testing.T) {
	stored := func(reuse bool, values string) func(*et.World) {
		return func(w *et.World) {
			w.App.InState.Values, w.App.InState.ReuseValues = et.YAML("{replicas: 2, probe: {http: null}}"), reuse
			byTerraform(w, values)
		}
	}
	expect.Check(t, "release", []expect.Row{{
		Name:  "Helm dropped a null",
		Given: stored(true, "{replicas: 2, probe: {}}"),
		Want:  expect.Findings{expect.Pass("deployed")},
	}, {
		Name:  "a null is missing without reuse_values",
		Given: stored(false, "{replicas: 2, probe: {}}"),
		Want:  expect.Findings{expect.Fail("values-differ").At("probe.http")},
	}, {
		Name:  "Helm has a value in place of the null",
		Given: stored(true, "{replicas: 2, probe: {http: 80}}"),
		Want:  expect.Findings{expect.Fail("values-differ").At("probe.http").Omits("reset_values")},
	}, {
		Name:  "Helm lacks a value that is not null",
		Given: stored(true, "{probe: {}}"),
		Want:  expect.Findings{expect.Fail("values-differ").At("replicas")},
	}})
}

func TestWhoMadeARevision(t *testing.T) {
	expect.Check(t, "release", []expect.Row{{
		Name: "imported after a rollback, whose description Terraform repeats",
		Given: func(w *et.World) {
			byHand(w, "replicas: 2").Description = "Rollback to 1"
			byTerraform(w, "replicas: 2")
			w.App.InState.Values = nil
		},
		Want: expect.Findings{expect.Fail("values-carried-over")},
	}, {
		Name:  "an upgrade that is only described as a rollback",
		Given: func(w *et.World) { byHand(w, "replicas: 5").Description = "Rollback to 1" },
		Want:  expect.Findings{expect.Fail("upgraded-by-hand")},
	}, {
		Name: "upgraded by hand twice, and state was refreshed",
		Given: func(w *et.World) {
			w.App.InState.Values, w.App.Newest().Values = nil, nil
			byHand(w, "replicas: 5")
			w.App.InState.Revision = byHand(w, "replicas: 5").Number
		},
		Want: expect.Findings{expect.Fail("upgraded-by-hand").Command(rollBackTo1)},
	}, {
		Name:  "a Terraform run that state does not record is not rolled back",
		Given: func(w *et.World) { w.Revise("replicas: 5").Writer = et.HelmManager },
		Want:  expect.Findings{expect.Fail("values-differ").Says("does not record").Omits("rollback", "-replace")},
	}, {
		Name: "an atomic upgrade by hand failed",
		Given: func(w *et.World) {
			failed := byHand(w, "replicas: 9")
			byHand(w, "replicas: 2").Description = "Rollback to 1"
			failed.Status = "failed"
		},
		Want: expect.Findings{expect.Pass("deployed")},
	}})
}

func TestRemediesFitTheirCause(t *testing.T) {
	const uninstall = "helm uninstall web -n apps --kube-context prod"
	otherVersion := func(change func(*evidence.ReleaseInState)) func(*et.World) {
		return func(w *et.World) {
			change(w.App.InState)
			byHand(w, "replicas: 2").ChartVersion = "2.0.0"
		}
	}
	expect.Check(t, "release", []expect.Row{{
		Name:  "another version by hand, with reuse_values",
		Given: otherVersion(func(resource *evidence.ReleaseInState) { resource.ReuseValues = true }),
		Want:  expect.Findings{expect.Fail("wrong-chart-version").Command(rollBackTo1).Omits("terraform apply")},
	}, {
		Name:  "another version by hand, with set_wo",
		Given: otherVersion(func(resource *evidence.ReleaseInState) { resource.WriteOnly = true }),
		Want:  expect.Findings{expect.Fail("wrong-chart-version").Command(rollBackTo1).Omits("terraform apply")},
	}, {
		Name:  "another chart by hand, at the same version",
		Given: func(w *et.World) { byHand(w, "replicas: 2").Chart = "nginx" },
		Want:  expect.Findings{expect.Fail("wrong-chart-version").Command(rollBackTo1)},
	}, {
		Name: "a new version is not applied, with reuse_values",
		Given: func(w *et.World) {
			w.App.InState.ReuseValues, w.App.Block.Version = true, "2.0.0"
			w.App.Newest().Values = et.YAML("{replicas: 2, image: {tag: v7}}")
		},
		Want: expect.Findings{expect.Fail("wrong-chart-version").Says("reset_values = true", "image.tag")},
	}, {
		Name:  "uninstalled, with its history kept",
		Given: func(w *et.World) { w.App.Newest().Status = "uninstalled" },
		Want:  expect.Findings{expect.Fail("release-missing").Command(uninstall).Command("terraform apply")},
	}, {
		Name:  "an uninstall never ended",
		Given: func(w *et.World) { byTerraform(w, "replicas: 2").Status = "uninstalling" },
		Want:  expect.Findings{expect.Fail("release-stuck").Command(uninstall).Omits("rollback")},
	}, {
		Name:  "an upgrade by hand failed",
		Given: func(w *et.World) { byHand(w, "replicas: 9").Status = "failed" },
		Want:  expect.Findings{expect.Fail("release-failed").Command(rollBackTo1)},
	}})
}

func TestTwoResourcesWithOneName(t *testing.T) {
	twin := func(w *et.World) {
		release, resource := *w.App, *w.App.InState
		resource.Address, resource.Values = "helm_release.copy", et.YAML("replicas: 5")
		release.InState = &resource
		w.Releases = append([]*evidence.Release{&release}, w.Releases...)
	}
	expect.Alarms(t, []expect.Row{{
		Name: "the collision is named, and other releases are still judged",
		Given: func(w *et.World) {
			twin(w)
			w.Install("other").InState.Tainted = true
		},
		Want: expect.Findings{
			expect.Fail("release-collision").On("apps/web").Says("helm_release.copy and helm_release.web").
				Command("terraform state rm helm_release.copy"),
			expect.Warn("release-tainted"),
		},
	}, {
		Name: "the state does not say whether they have one provider",
		Given: func(w *et.World) {
			twin(w)
			w.State.NoAliases = true
		},
		Want: expect.Findings{expect.Unknown("wrong-cluster").Says("helm_release.copy and helm_release.web", "raw state")},
	}})
}
