package verify_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// upgrade has the commit upgrade the release to some manifests.
func upgrade(w *et.World, manifests ...string) *evidence.Forecast {
	f := evidence.NewForecast(w.App.Unit())
	f.Action, f.ChangedByCommit, f.After = evidence.Update, true, et.Objects(manifests...)
	w.Preview.Forecasts = append(w.Preview.Forecasts, f)
	return f
}

// edited upgrades the release with a patch to Web.
func edited(w *et.World, patch string) *evidence.Forecast {
	return upgrade(w, et.With(et.WebYAML, patch), et.SettingsYAML)
}

func previewOf(given func(*et.World)) verify.Report {
	w := et.Healthy()
	w.Preview = &evidence.Preview{Commit: et.Later, Base: et.Commit}
	given(w)
	return verify.JudgePreview(w.Evidence, verify.Policy{})
}

func checkPreviews(t *testing.T, rows []expect.Row) {
	t.Helper()
	for _, row := range rows {
		t.Run(row.Name, func(t *testing.T) { expect.Match(t, previewOf(row.Given).Findings, row.Want) })
	}
}

var (
	changes = expect.Pass("will-change")
	unclear = expect.Skipped("skipped")
	web2    = et.Container("image: 'web@sha256:2'")
)

func TestWhatAPreviewSaysWillChange(t *testing.T) {
	for _, row := range []struct {
		name  string
		given func(*et.World)
		// own and merged have each object and field, with its values.
		own, merged string
	}{{
		name:  "an image",
		given: func(w *et.World) { edited(w, web2) },
		own:   "[Deployment/apps/web changed replaced " + imagePath + " web@sha256:1 web@sha256:2]",
	}, {
		name:  "replicas replace no pod",
		given: func(w *et.World) { edited(w, "spec: {replicas: 3}") },
		own:   "[Deployment/apps/web changed  spec.replicas 2 3]",
	}, {
		name:  "a hand edit that the commit only catches up with",
		given: func(w *et.World) { w.Edit(et.Web, "kubectl-set", web2); edited(w, web2) },
	}, {
		name: "an autoscaler's replicas are put back",
		given: func(w *et.World) {
			w.Edit(et.Web, "kube-controller-manager", "spec: {replicas: 1}")
			w.Autoscale(et.Web, 1)
			edited(w, "{}")
		},
		own: "[Deployment/apps/web changed  spec.replicas 1 2]",
	}, {
		name: "what the base would do is apart",
		given: func(w *et.World) {
			scaled := et.With(et.WebYAML, "spec: {replicas: 3}")
			f := upgrade(w, et.With(scaled, web2), et.SettingsYAML)
			f.WithoutCommit = &evidence.Forecast{
				Renders: evidence.Renders{Before: f.Deployed(), After: et.Objects(scaled, et.SettingsYAML)},
				Unit:    f.Unit,
				Action:  evidence.Update,
			}
		},
		own:    "[Deployment/apps/web changed replaced " + imagePath + " web@sha256:1 web@sha256:2]",
		merged: "[Deployment/apps/web changed  spec.replicas 2 3]",
	}, {
		name: "a stand-in that is the same on both sides is no change, and one that differs is not shown",
		given: func(w *et.World) {
			with := func(level, color string) evidence.Objects {
				return et.Objects(et.WebYAML, et.With(et.SettingsYAML, "data: {level: "+level+", color: "+color+"}"))
			}
			f := upgrade(w)
			f.Before, f.After, f.OtherSecrets = with("one", "two"), with("one", "three"), with("four", "five")
		},
		own: "[ConfigMap/apps/settings changed  data.color <nil> <nil>]",
	}, {
		name: "an unknown value may replace the pods",
		given: func(w *et.World) {
			f := edited(w, web2)
			f.Unknown, f.OtherUnknowns = []string{"image"}, et.Objects(et.With(et.WebYAML, et.Container("image: other")), et.SettingsYAML)
		},
		own: "[Deployment/apps/web changed may-be-replaced " + imagePath + " <nil> <nil>]",
	}, {
		name:  "a subchart's object that no render has is left alone",
		given: func(w *et.World) { upgrade(w, et.WebYAML).Before = et.Objects(et.WebYAML) },
	}, {
		name: "what any upgrade would change is not lost in the comparison of two renders",
		given: func(w *et.World) {
			f := edited(w, "{}")
			f.Before, f.UpgradeWithoutChanges = f.After, et.Objects(et.With(et.WebYAML, web2), et.SettingsYAML)
		},
		own: "[Deployment/apps/web changed replaced " + imagePath + " <nil> <nil>]",
	}, {
		name: "nor is an object that comes or goes by itself",
		given: func(w *et.World) {
			f := upgrade(w, et.WebYAML, et.LoginYAML)
			f.Before, f.UpgradeWithoutChanges = f.After, f.After
		},
		own: "[ConfigMap/apps/settings removed  Secret/apps/login added ]",
	}, {
		name: "a workload that stops being paused gets new pods",
		given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, "spec: {paused: true}"), et.SettingsYAML)
			edited(w, web2)
		},
		own: "[Deployment/apps/web changed replaced " + imagePath + " web@sha256:1 web@sha256:2 spec.paused true <nil>]",
	}, {
		name: "an object that is taken over is changed, and its values are not shown",
		given: func(w *et.World) {
			const theirs = "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {a: ours}}"
			f := upgrade(w, et.WebYAML, et.SettingsYAML, theirs)
			f.Adopts, f.Live = true, map[evidence.Ref]*evidence.LiveObject{et.RefOf(theirs): {Body: et.YAML("data: {a: canary, b: c}")}}
		},
		own: "[ConfigMap/apps/theirs changed  data.a <nil> <nil>]",
	}, {
		name:  "an object is added and one removed",
		given: func(w *et.World) { upgrade(w, et.SettingsYAML, et.LoginYAML) },
		own:   "[Deployment/apps/web removed stopped Secret/apps/login added ]",
	}} {
		t.Run(row.name, func(t *testing.T) {
			describe := func(predictions []verify.Prediction) string {
				var words []any
				for _, p := range predictions {
					for _, object := range p.Objects {
						words = append(words, object.Object, object.Kind, object.Pods)
						for _, field := range object.Fields {
							words = append(words, field.Path, field.Before, field.After)
						}
					}
				}
				if words == nil {
					return ""
				}
				return fmt.Sprint(words)
			}
			p := previewOf(row.given).Preview
			if own, merged := describe(p.Changes), describe(p.Unapplied); own != row.own || merged != row.merged {
				t.Errorf("got %q and merged %q, want %q and %q", own, merged, row.own, row.merged)
			}
		})
	}
}

func TestWhatAPreviewSaysWillNotArrive(t *testing.T) {
	lose := func(obstacle evidence.Obstacle, intended string, names ...string) func(*et.World) {
		return func(w *et.World) {
			loss := evidence.Loss{Obstacle: obstacle, Names: names, Intended: et.Objects(et.With(et.WebYAML, intended), et.SettingsYAML)}
			edited(w, "{}").Lost = []evidence.Loss{loss}
		}
	}
	checkPreviews(t, []expect.Row{{
		Name: "nothing", Given: func(*et.World) {}, Want: expect.Findings{expect.Pass("no-change")},
	}, {
		Name:  "values are carried over",
		Given: lose(evidence.CarriedOver, web2, "image"),
		Want:  expect.Findings{expect.Fail("values-carried-over").At(imagePath).Says("reset_values = true"), unclear},
	}, {
		Name:  "a chart is edited under its version",
		Given: lose(evidence.SameVersion, web2, "charts/web/values.yaml"),
		Want:  expect.Findings{expect.Fail("chart-changed").Says("Raise version"), unclear},
	}, {
		Name: "or a dependency of it that is not at hand",
		Given: func(w *et.World) {
			f := upgrade(w)
			f.After, f.Lost = nil, []evidence.Loss{{Obstacle: evidence.SameVersion, Names: []string{"charts/web/Chart.yaml"}}}
		},
		Want: expect.Findings{expect.Fail("chart-changed").Says("Raise version"), unclear},
	}, {
		Name:  "only a comment of it is",
		Given: lose(evidence.SameVersion, "{}", "charts/web/values.yaml"),
		Want:  expect.Findings{expect.Pass("no-change")},
	}, {
		Name:  "ignore_changes",
		Given: lose(evidence.IgnoreChanges, "{}", "image"),
		Want:  expect.Findings{expect.Fail("change-not-seen"), unclear},
	}, {
		Name:  "deleted replicas stay",
		Given: lose(evidence.KeptByProvider, "spec: {replicas: null}"),
		Want:  expect.Findings{expect.Fail("change-not-seen").At("spec.replicas"), unclear},
	}, {
		Name:  "they stay for an autoscaler",
		Given: func(w *et.World) { w.Autoscale(et.Web, 1); lose(evidence.KeptByProvider, "spec: {replicas: null}")(w) },
		Want:  expect.Findings{expect.Pass("no-change")},
	}, {
		Name: "a key is deleted from stringData",
		Given: func(w *et.World) {
			const secret = "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a: one}}"
			w.Upgrade(w.App, et.WebYAML, et.SettingsYAML, et.With(secret, "stringData: {old: two}"))
			w.Live(et.RefOf(secret)).Body = et.YAML("data: {a: b25l, old: dHdv}")
			upgrade(w, et.WebYAML, et.SettingsYAML, secret)
		},
		Want: expect.Findings{expect.Fail("field-left-over").Says("will keep data.old"), unclear},
	}, {
		Name: "only a hook runs",
		Given: func(w *et.World) {
			edited(w, "{}").Hooks = []evidence.Ref{{Group: "batch", Kind: "Job", Name: "migrate"}}
		},
		Want: expect.Findings{changes.Says("will run 1 hook")},
	}, {
		Name: "a value that nothing reads",
		Given: func(w *et.World) {
			edited(w, "{}").UnusedValues = []evidence.UnusedValue{{Path: fieldpath.MustParse("a"), NotInChart: true}}
		},
		Want: expect.Findings{expect.Warn("change-had-no-effect"), expect.Pass("no-change")},
	}, {
		Name:  "a chart that is not at hand",
		Given: func(w *et.World) { f := upgrade(w); f.After, f.NotPreviewed = nil, []string{"Pull it."} },
		Want:  expect.Findings{expect.Unknown("not-previewed").Says("Pull it."), unclear},
	}, {
		Name: "a chart that does not render",
		Given: func(w *et.World) {
			f := upgrade(w)
			f.After, f.Refusal = nil, &evidence.Refusal{Reason: evidence.ChartDoesNotRender}
		},
		Want: expect.Findings{expect.Fail("chart-does-not-render"), unclear},
	}, {
		Name:  "an object that may not be read",
		Given: func(w *et.World) { edited(w, web2); w.Live(et.Settings).Problem = et.Forbidden("configmaps") },
		Want:  expect.Findings{expect.Unknown("unreadable"), changes},
	}})
}

func TestWhatAPreviewSaysWillBeRefused(t *testing.T) {
	const selector = "spec: {selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}}}}"
	adding := func(manifest string, live *evidence.LiveObject) func(*et.World) *evidence.Forecast {
		return func(w *et.World) *evidence.Forecast {
			f := upgrade(w, et.WebYAML, et.SettingsYAML, manifest)
			f.Live = map[evidence.Ref]*evidence.LiveObject{et.RefOf(manifest): live}
			return f
		}
	}
	ownedBy := func(release string) *evidence.LiveObject {
		return &evidence.LiveObject{Body: et.YAML("metadata: {annotations: {meta.helm.sh/release-name: " + release + ", meta.helm.sh/release-namespace: apps}}")}
	}
	const widgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.test},
 spec: {group: example.test, names: {kind: Widget}, versions: [{name: v1}]}}`
	unserved := func(w *et.World) { adding(et.WidgetYAML, nil)(w).Unserved = []evidence.Ref{et.Widget} }
	checkPreviews(t, []expect.Row{{
		Name:  "a selector",
		Given: func(w *et.World) { edited(w, selector) },
		Want:  expect.Findings{expect.Fail("field-immutable").Says("spec.selector"), changes},
	}, {
		Name: "a selector that the base has changed already only warns",
		Given: func(w *et.World) {
			f := edited(w, selector)
			f.WithoutCommit = &evidence.Forecast{
				Renders: evidence.Renders{Before: f.Deployed(), After: f.After},
				Unit:    f.Unit,
				Action:  evidence.Update,
			}
			f.After = et.Objects(et.With(et.WebYAML, selector), et.With(et.SettingsYAML, "data: {color: blue}"))
		},
		Want: expect.Findings{expect.Warn("field-immutable").Says("is already on main"), changes},
	}, {
		Name:  "and is not held against a commit that changes nothing",
		Given: func(w *et.World) { edited(w, selector).ChangedByCommit = false },
		Want:  expect.Findings{expect.Pass("no-change")},
	}, {
		Name:  "a typed resource replaces the object instead",
		Given: func(w *et.World) { edited(w, selector).Recreates = true },
		Want:  expect.Findings{changes.Says("replace the pods")},
	}, {
		Name: "a kind that is not served", Given: unserved, Want: expect.Findings{expect.Fail("kind-not-served"), changes},
	}, {
		Name: "a kind that another release brings",
		Given: func(w *et.World) {
			unserved(w)
			w.Preview.Forecasts = append(w.Preview.Forecasts, &evidence.Forecast{
				Renders:         evidence.Renders{After: et.Objects(widgets)},
				Unit:            &evidence.Unit{ID: "apps/operator", Cluster: w.Cluster},
				ChangedByCommit: true,
				Action:          evidence.Create,
			})
		},
		Want: expect.Findings{changes},
	}, {
		Name:  "another release's object",
		Given: func(w *et.World) { adding(et.LoginYAML, ownedBy("other"))(w) },
		Want:  expect.Findings{expect.Fail("object-taken").Says("apps/other"), changes},
	}, {
		Name:  "an object that the release once kept",
		Given: func(w *et.World) { adding(et.LoginYAML, ownedBy("web"))(w) },
		Want:  expect.Findings{changes},
	}, {
		Name: "a missing namespace",
		Given: func(w *et.World) {
			adding(et.LoginYAML, nil)(w).Live[evidence.Ref{Kind: "Namespace", Name: "apps"}] = &evidence.LiveObject{}
		},
		Want: expect.Findings{expect.Fail("apply-refused").Says("namespace apps"), changes},
	}})
}

func TestWhatAPreviewWarnsOf(t *testing.T) {
	debug := et.With(et.SettingsYAML, "data: {level: debug}")
	consuming := func(web string, keys ...string) func(*et.World) {
		return func(w *et.World) {
			w.Consume(et.Web, evidence.ConfigUse{Ref: et.Settings, Keys: keys, FixedAtStart: true})
			upgrade(w, web, debug)
		}
	}
	withoutSettings := func(reference string) func(*et.World) {
		return func(w *et.World) {
			upgrade(w, et.With(et.WebYAML, "spec: {template: {spec: {containers: [{name: app, image: web, envFrom: ["+reference+"]}]}}}"))
		}
	}
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}"
	dropping := func(manifest string) func(*et.World) {
		return func(w *et.World) {
			w.Upgrade(w.App, et.WebYAML, et.SettingsYAML, manifest)
			edited(w, "{}")
		}
	}
	placed := func(pod string, pools ...evidence.NodePool) func(*et.World) {
		return func(w *et.World) {
			w.SetNodes(
				evidence.Node{Labels: map[string]string{"pool": "main"}},
				evidence.Node{Labels: map[string]string{"pool": "gpu"}, Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}})
			w.Preview.Pools = map[*evidence.Cluster]evidence.Fetched[[]evidence.NodePool]{w.Cluster: evidence.Found(slices.Clone(pools))}
			edited(w, "spec: {template: {spec: {"+pod+"}}}")
		}
	}
	spot := evidence.NodePool{Requirements: []corev1.NodeSelectorRequirement{{Key: "pool", Operator: corev1.NodeSelectorOpIn, Values: []string{"spot"}}}}
	checkPreviews(t, []expect.Row{{
		Name: "pods keep the old data", Given: consuming(et.WebYAML), Want: expect.Findings{changes, expect.Warn("pods-not-restarted")},
	}, {
		Name: "they need data that is deleted", Given: withoutSettings("{configMapRef: {name: settings}}"),
		Want: expect.Findings{changes, expect.Warn("config-deleted").Says("Deployment/apps/web cannot start a pod")},
	}, {
		Name: "they can do without it", Given: withoutSettings("{configMapRef: {name: settings, optional: true}}"), Want: expect.Findings{changes},
	}, {
		Name: "they need a Secret of that name", Given: withoutSettings("{secretRef: {name: settings}}"), Want: expect.Findings{changes},
	}, {
		Name: "they take another key", Given: consuming(et.WebYAML, "color"), Want: expect.Findings{changes},
	}, {
		Name: "they are replaced", Given: consuming(et.With(et.WebYAML, web2)), Want: expect.Findings{changes},
	}, {
		Name:  "they are held",
		Given: func(w *et.World) { upgrade(w, et.With(newImage, "spec: {paused: true}"), et.SettingsYAML) },
		Want:  expect.Findings{changes, expect.Warn("pods-not-replaced").Says("paused")},
	}, {
		Name:  "a hand edit",
		Given: func(w *et.World) { w.Edit(et.Web, "kubectl-set", web2); edited(w, "spec: {replicas: 3}") },
		Want:  expect.Findings{expect.Warn("edit-overwritten").At(imagePath).By("kubectl-set"), changes},
	}, {
		Name: "a field that was added by hand stays",
		Given: func(w *et.World) {
			w.Edit(et.Web, "kubectl-edit", "spec: {minReadySeconds: 5}")
			edited(w, "spec: {replicas: 3}")
		},
		Want: expect.Findings{changes},
	}, {
		Name: "a claim", Given: dropping(claim), Want: expect.Findings{expect.Warn("data-deleted").Says("with its data"), changes},
	}, {
		Name:  "a claim that Helm keeps",
		Given: dropping(et.With(claim, "metadata: {annotations: {helm.sh/resource-policy: keep}}")),
		Want:  expect.Findings{expect.Pass("no-change")},
	}, {
		Name: "a selector that no Node has", Given: placed("nodeSelector: {pool: spot}"), Want: expect.Findings{changes, expect.Warn("no-node-fits")},
	}, {
		Name: "one that a NodePool offers", Given: placed("nodeSelector: {pool: spot}", spot), Want: expect.Findings{changes},
	}, {
		Name:  "a taint that is not tolerated",
		Given: placed("nodeSelector: {pool: gpu}"),
		Want:  expect.Findings{changes, expect.Warn("no-node-fits").Says("its tolerations")},
	}, {
		Name: "one that is", Given: placed("nodeSelector: {pool: gpu}, tolerations: [{operator: Exists}]"), Want: expect.Findings{changes},
	}})
}
