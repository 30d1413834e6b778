package manifest_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func settings(data string) evidence.Objects {
	return et.Objects(et.With(et.SettingsYAML, "data: "+data))
}

// rendered gives App a chart in git. Helm stored Settings as it is, unless the render says otherwise.
func rendered(render evidence.Render) func(*et.World) {
	return func(w *et.World) {
		if render.Before == nil && render.After != nil {
			render.Before = et.Objects(et.SettingsYAML)
		}
		render.Origin = cmp.Or(render.Origin, evidence.FromGit)
		render.Where, render.Commit = "charts/web", et.Commit
		w.App.Render = render
	}
}

func TestManifest(t *testing.T) {
	unchanged, debug := et.Objects(et.SettingsYAML), settings("{level: debug}")
	named := func(name string) evidence.Objects {
		return et.Objects(et.With(et.SettingsYAML, "metadata: {name: "+name+"}"))
	}
	expect.Check(t, "manifest", []expect.Row{{
		Name:  "the chart renders to what Helm stored",
		Given: rendered(evidence.Render{Caveats: []string{"Hooks are not compared."}}),
		Want:  expect.Findings{expect.Pass("renders-the-same").Says("charts/web at ccccccc", "Hooks are not compared.")},
	}, {
		Name:  "a chart that was not rendered gets no tick",
		Given: func(w *et.World) { w.App.Render.WhyNotRendered = "its dependencies are not vendored" },
		Want:  expect.Findings{expect.Skipped("skipped").Says("not vendored")},
	}, {
		Name:  "a template was edited under the same version",
		Given: rendered(evidence.Render{Renders: evidence.Renders{After: debug}, OfStoredChart: unchanged, Edited: true}),
		Want: expect.Findings{expect.Fail("chart-changed").Object("ConfigMap/apps/settings").At("data.level").
			Says("Chart.yaml").Command("terraform apply -replace=helm_release.web")},
	}, {
		Name: "a template was added",
		Given: rendered(evidence.Render{
			Renders:       evidence.Renders{After: et.Objects(et.SettingsYAML, et.WidgetYAML)},
			OfStoredChart: unchanged,
		}),
		Want: expect.Findings{expect.Fail("chart-changed").Says("would create Widget/apps/gadget")},
	}, {
		Name:  "a template was removed",
		Given: rendered(evidence.Render{Renders: evidence.Renders{After: et.Objects()}, OfStoredChart: unchanged}),
		Want:  expect.Findings{expect.Fail("chart-changed").Says("would delete ConfigMap/apps/settings")},
	}, {
		Name: "a version was published again",
		Given: rendered(evidence.Render{
			Renders:       evidence.Renders{After: debug},
			Origin:        evidence.FromRepository,
			OfStoredChart: unchanged,
		}),
		Want: expect.Findings{expect.Fail("chart-changed").Says("published again")},
	}, {
		Name:  "a chart that cannot be rendered has other files",
		Given: rendered(evidence.Render{EditedFiles: []string{"values.yaml"}}),
		Want:  expect.Findings{expect.Fail("chart-changed").Says("values.yaml")},
	}, {
		Name: "Terraform's values would change an object",
		Given: func(w *et.World) {
			rendered(evidence.Render{Renders: evidence.Renders{After: debug}})(w)
			w.App.InState.Values = et.YAML("replicas: 3")
		},
		Want: expect.Findings{expect.Fail("render-differs").CausedBy("values-differ").At("data.level")},
	}, {
		Name:  "Terraform's values would change no object",
		Given: func(w *et.World) { w.App.InState.Values = et.YAML("replicas: 3") },
		Want:  expect.Findings{expect.Skipped("skipped")},
	}, {
		Name: "a random value",
		Given: rendered(evidence.Render{
			Renders: evidence.Renders{After: debug, Repeats: []evidence.Objects{settings("{level: Xk29a}")}},
		}),
		Want: expect.Findings{expect.Pass("renders-the-same").Says("different in every render")},
	}, {
		Name: "an edit beside a random value",
		Given: rendered(evidence.Render{
			Renders: evidence.Renders{
				After:   settings("{level: Ab12c, color: blue}"),
				Repeats: []evidence.Objects{settings("{level: Xk29a, color: blue}")},
			},
		}),
		Want: expect.Findings{expect.Fail("chart-changed").At("data.color")},
	}, {
		Name: "a fixed value was made random",
		Given: rendered(evidence.Render{
			Renders: evidence.Renders{
				Before:  debug,
				After:   settings("{level: Ab12c}"),
				Repeats: []evidence.Objects{settings("{level: Xk29a}")},
			},
			OfStoredChart: debug,
			Edited:        true,
		}),
		Want: expect.Findings{expect.Fail("chart-changed").At("data.level")},
	}, {
		Name:  "a random name",
		Given: rendered(evidence.Render{Renders: evidence.Renders{After: named("a1"), Repeats: []evidence.Objects{named("b2")}}}),
		Want:  expect.Findings{expect.Pass("renders-the-same").Says("its name is different in every render")},
	}, {
		Name:  "Helm's own copy renders differently now",
		Given: rendered(evidence.Render{Renders: evidence.Renders{After: debug}, OfStoredChart: debug}),
		Want:  expect.Findings{expect.Warn("render-depends-on-cluster").At("data.level")},
	}, {
		Name:  "the same, but a subchart may have been edited",
		Given: rendered(evidence.Render{Renders: evidence.Renders{After: debug}, OfStoredChart: debug, HasSubcharts: true}),
		Want:  expect.Findings{expect.Fail("chart-changed")},
	}, {
		Name: "the same, and a render without lookup clears the subchart",
		Given: rendered(evidence.Render{
			Renders:          evidence.Renders{After: debug},
			OfStoredChart:    debug,
			HasSubcharts:     true,
			ForOtherClusters: []evidence.Objects{unchanged},
		}),
		Want: expect.Findings{expect.Warn("render-depends-on-cluster")},
	}, {
		Name: "a lookup was refused",
		Given: rendered(evidence.Render{
			Renders:       evidence.Renders{After: debug},
			OfStoredChart: debug,
			LookupProblem: et.Forbidden("secrets"),
		}),
		Want: expect.Findings{expect.Unknown("unreadable").Object("ConfigMap/apps/settings")},
	}, {
		Name:  "the chart cannot be read",
		Given: func(w *et.World) { w.App.Render.Problem = et.Forbidden("the chart") },
		Want:  expect.Findings{expect.Unknown("unreadable").On("apps/web")},
	}, {
		Name:  "the release is not installed",
		Given: func(w *et.World) { w.App.Revisions = nil },
		Want:  expect.Findings{expect.Skipped("skipped")},
	}})
}

func TestAChecksumThatLookupSettles(t *testing.T) {
	sum := func(digit string) evidence.Objects { return settings("{sum: " + strings.Repeat("a"+digit, 32) + "}") }
	given := func(stored evidence.Objects, blind ...evidence.Objects) func(*et.World) {
		return rendered(evidence.Render{
			Renders:        evidence.Renders{After: sum("1"), Before: sum("2")},
			OfStoredChart:  stored,
			WithoutLookups: blind,
		})
	}
	expect.Check(t, "manifest", []expect.Row{{
		Name:  "it is of a generated secret",
		Given: given(sum("1"), sum("3"), sum("4")),
		Want:  expect.Findings{expect.Pass("renders-the-same").Says("checksum of generated data", "ConfigMap/apps/settings")},
	}, {
		Name:  "it is of something that changed in the cluster",
		Given: given(sum("1"), sum("3"), sum("3")),
		Want:  expect.Findings{expect.Warn("render-depends-on-cluster")},
	}, {
		Name:  "the chart was edited too",
		Given: given(sum("5"), sum("3"), sum("4")),
		Want:  expect.Findings{expect.Fail("chart-changed")},
	}})
}

func TestDeployingAnEditedChart(t *testing.T) {
	given := func(edited bool, change func(*evidence.ReleaseInState)) func(*et.World) {
		return func(w *et.World) {
			w.Revise("{replicas: 2, tag: v7}")
			rendered(evidence.Render{
				Renders:       evidence.Renders{After: settings("{level: x}")},
				OfStoredChart: et.Objects(et.SettingsYAML),
				Edited:        edited,
			})(w)
			change(w.App.InState)
		}
	}
	expect.Check(t, "manifest", []expect.Row{{
		Name:  "with reuse_values, a new version would not help",
		Given: given(true, func(resource *evidence.ReleaseInState) { resource.ReuseValues = true }),
		Want: expect.Findings{
			expect.Fail("chart-changed").Says("reset_values = true", "that you need: tag").Omits("Raise the version"),
		},
	}, {
		Name:  "with set_wo, a new version alone would drop its values",
		Given: given(true, func(resource *evidence.ReleaseInState) { resource.WriteOnly = true }),
		Want:  expect.Findings{expect.Fail("chart-changed").Says("Raise the version", "Raise set_wo_revision")},
	}, {
		Name: "with reuse_values, a new null removed nothing",
		Given: given(false, func(resource *evidence.ReleaseInState) {
			resource.ReuseValues, resource.Values = true, et.YAML("{replicas: 2, level: null}")
		}),
		Want: expect.Findings{expect.Fail("render-differs").Says("The null at level", "reset_values = true")},
	}})
}

// Helm's copy of a chart has no subcharts, so it renders just as one whose last subchart was deleted.
func TestADeletedSubchart(t *testing.T) {
	unchanged, debug := et.Objects(et.SettingsYAML), settings("{level: debug}")
	madeBy := func(template string) func(*et.World) {
		have := et.Objects(et.SettingsYAML)
		have[have.Refs()[0]].Template = template
		return rendered(evidence.Render{Renders: evidence.Renders{After: et.Objects(), Before: have}, OfStoredChart: et.Objects()})
	}
	byCommit := func(before, after evidence.Objects) func(*et.World) {
		return func(w *et.World) {
			rendered(evidence.Render{Renders: evidence.Renders{After: after}, OfStoredChart: after})(w)
			w.Declare(w.App).Effect = &evidence.Effect{
				Renders: evidence.Renders{Before: before, After: after},
				Files:   []string{"charts/sub/values.yaml"},
			}
		}
	}
	expect.Check(t, "manifest", []expect.Row{{
		Name:  "it made an object",
		Given: madeBy("web/charts/sub/templates/settings.yaml"),
		Want:  expect.Findings{expect.Fail("chart-changed").Says("would delete ConfigMap/apps/settings")},
	}, {
		Name:  "a folder of templates is no subchart",
		Given: madeBy("web/templates/charts/sub/settings.yaml"),
		Want:  expect.Findings{expect.Warn("render-depends-on-cluster")},
	}, {
		Name:  "its defaults filled a field",
		Given: byCommit(unchanged, debug),
		Want:  expect.Findings{expect.Fail("chart-changed").At("data.level")},
	}, {
		Name:  "its defaults turned an object on",
		Given: byCommit(unchanged, et.Objects()),
		Want:  expect.Findings{expect.Fail("chart-changed").Says("would delete ConfigMap/apps/settings")},
	}, {
		Name:  "the commit did not make the difference",
		Given: byCommit(debug, debug),
		Want:  expect.Findings{expect.Warn("render-depends-on-cluster")},
	}})
}
