package verify_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

const (
	typedWeb   = "kubernetes_deployment_v1.web"
	typedMap   = "kubernetes_config_map_v1.settings"
	appliedMap = "kubectl_manifest.settings"
	imagePath  = "spec.template.spec.containers[name=app].image"
)

var (
	newImage       = et.With(et.WebYAML, et.Container("image: 'web@sha256:2'"))
	withLimits     = et.With(et.WebYAML, et.Container("resources: {limits: {cpu: '1'}}"))
	withToleration = et.With(et.WebYAML, "spec: {template: {spec: {tolerations: [{key: spot, operator: Exists}]}}}")
)

// withoutHelm starts from an empty cluster and a state that has no runs.
func withoutHelm(change func(*et.World)) func(*et.World) {
	return func(w *et.World) {
		w.RemoveReleases()
		w.Run = evidence.Run{ReadStatus: evidence.ReadStatus{Skipped: "the state came from --state"}}
		change(w)
	}
}

func objectOf(unit *evidence.Unit) *evidence.Object {
	_, object := unit.SoleObject()
	return object
}

func mismatchAt(path string) evidence.Mismatch {
	return evidence.Mismatch{Field: evidence.Field{Argument: evidence.ValuesArgument, Path: fieldpath.MustParse(path)}}
}

func TestAManifestResource(t *testing.T) {
	refused := func(held, asked string) func(*et.World) {
		return withoutHelm(func(w *et.World) {
			unit := w.Write(appliedMap, held)
			unit.History = append(unit.History, &evidence.Manifest{Aborted: true, Objects: et.Objects(held)})
			objectOf(unit).Body = et.YAML(asked)
		})
	}
	// patched has Terraform write last to an object in which someone else has a key.
	patched := func(created time.Time) func(*et.World) {
		return withoutHelm(func(w *et.World) {
			unit := w.Write(appliedMap, et.SettingsYAML)
			unit.Tool.ServerSide, unit.Newest().Created = true, et.Now
			w.Edit(et.Settings, "kubectl-create", "data: {theirs: x}")
			w.Mutate(et.Settings, "metadata: {creationTimestamp: '"+created.Format(time.RFC3339)+"'}")
		})
	}
	immutable := et.With(et.SettingsYAML, "immutable: true")
	expect.Alarms(t, []expect.Row{{
		Name:  "it was applied server-side over an object that was created with another key",
		Given: patched(et.Edited),
	}, {
		Name:  "that key was added later",
		Given: patched(et.Installed),
		Want:  expect.Findings{expect.Fail("field-added").At("data.theirs")},
	}, {
		Name: "a second document",
		Given: withoutHelm(func(w *et.World) {
			objectOf(w.Write(appliedMap, et.SettingsYAML)).DroppedDocuments = []string{"Secret/login"}
		}),
		Want: expect.Findings{expect.Fail("documents-dropped").On(appliedMap).Says("holds 2 documents", "Secret/login")},
	}, {
		Name:  "a refused update of an immutable object",
		Given: refused(immutable, et.With(immutable, "data: {level: debug}")),
		Want: expect.Findings{
			expect.Fail("field-changed").At("data.level").Command("terraform apply -replace=" + appliedMap).Omits("kubectl patch"),
		},
	}, {
		Name: "a refused update is not put down to a webhook",
		Given: func(w *et.World) {
			refused(et.SettingsYAML, et.With(et.SettingsYAML, "data: {level: debug}"))(w)
			w.SetMutators(evidence.Mutator{Name: "webhook all", Groups: []string{"*"}, Resources: []string{"*"}})
		},
		Want: expect.Findings{expect.Fail("field-changed").Says("never accepted", "kubectl patch")},
	}, {
		Name: "a field that the resource ignores, and one that it does not",
		Given: withoutHelm(func(w *et.World) {
			objectOf(w.Write(appliedMap, et.SettingsYAML)).Ignored = []evidence.IgnoredField{{Path: "data.level", By: "ignore_fields"}}
			w.Edit(et.Settings, "kubectl-edit", "data: {level: debug, levels: all}")
		}),
		Want: expect.Findings{expect.Fail("field-added").At("data.levels")},
	}, {
		Name: "a hand edit under server-side apply",
		Given: withoutHelm(func(w *et.World) {
			tool := &w.Write(appliedMap, et.SettingsYAML).Tool
			tool.ServerSide, tool.MissingForceSetting = true, "force_conflicts = true"
			w.Edit(et.Settings, "kubectl-edit", "data: {level: debug}")
		}),
		Want: expect.Findings{expect.Fail("field-changed").Says("kubectl patch", "unless the resource has force_conflicts = true")},
	}, {
		Name: "a hand edit to a Secret",
		Given: withoutHelm(func(w *et.World) {
			w.Write(appliedMap, et.LoginYAML)
			w.Edit(et.Login, "kubectl-edit", "data: {password: bmV3}")
		}),
		Want: expect.Findings{expect.Fail("field-changed").Redacted().Command("terraform apply").Omits("kubectl patch")},
	}, {
		Name:  "it is tainted",
		Given: withoutHelm(func(w *et.World) { w.Write(appliedMap, et.SettingsYAML).Resource.Tainted = true }),
		Want:  expect.Findings{expect.Warn("resource-tainted").Command("terraform untaint " + appliedMap)},
	}, {
		Name: "its attributes are of an unknown shape",
		Given: withoutHelm(func(w *et.World) {
			w.Write(typedWeb, et.WebYAML)
			unit := w.Write(appliedMap, et.SettingsYAML)
			unit.History, unit.Problem = nil, &evidence.Problem{Summary: "The attributes are new"}
		}),
		Want: expect.Findings{expect.Unknown("unreadable").On(appliedMap)},
	}})
}

func TestATypedResource(t *testing.T) {
	// unapplied has the commit ask for another image than state and the cluster have.
	unapplied := func(w *et.World) *evidence.ConfiguredResource {
		declared := w.DeclareResource(w.WriteTyped(typedWeb, et.WebYAML, newImage))
		declared.Mismatches = []evidence.Mismatch{mismatchAt("spec.template.spec.containers[0].image")}
		return declared
	}
	// refreshed has a manager change the replicas, and a refresh copy that into state.
	refreshed := func(w *et.World, manager string, doubt evidence.InputSource) {
		unit := w.WriteTyped(typedWeb, et.WebYAML, et.WebYAML)
		w.Edit(et.Web, manager, "spec: {replicas: 1}")
		object := objectOf(unit)
		object.Refreshed.InState = et.YAML(et.With(et.WebYAML, "spec: {replicas: 1}"))
		if doubt != evidence.FromCommit {
			object.Body = object.Refreshed.InState
		}
		mismatch := mismatchAt("spec.replicas")
		mismatch.InputSource = doubt
		w.DeclareResource(unit).Mismatches = []evidence.Mismatch{mismatch}
	}
	// owned has the commit change a key that another manager owns, as after an import. State has the old value.
	owned := func(manager string, committed time.Time) func(*et.World) {
		return withoutHelm(func(w *et.World) {
			unit := w.WriteTyped(typedMap, et.SettingsYAML, et.With(et.SettingsYAML, "data: {level: debug}"))
			w.Edit(et.Settings, manager, "data: {level: "+nested.String(et.YAML(et.SettingsYAML), "data", "level")+"}")
			mismatch := mismatchAt("data.level")
			mismatch.Outdated, mismatch.LastEdit = true, evidence.Edit{Commit: et.Commit, Time: committed}
			w.DeclareResource(unit).Mismatches = []evidence.Mismatch{mismatch}
		})
	}
	// unlabelled has the commit remove a label that another manager owns.
	unlabelled := func(committed time.Time) func(*et.World) {
		const label = "metadata: {labels: {tier: gold}}"
		return withoutHelm(func(w *et.World) {
			unit := w.WriteTyped(typedMap, et.With(et.SettingsYAML, label), et.SettingsYAML)
			w.Edit(et.Settings, "kubectl-create", label)
			unit.Newest().Committed = committed
			unit.History = append(unit.History, &evidence.Manifest{Applied: true, Objects: et.Objects(et.With(et.SettingsYAML, label))})
		})
	}
	expect.Alarms(t, []expect.Row{{
		Name: "a set has a member that the configuration lacks, and state orders it in another way",
		Given: withoutHelm(func(w *et.World) {
			role := func(verbs string) string {
				return "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: apps}, rules: [{verbs: [" + verbs + "]}]}"
			}
			objectOf(w.WriteTyped("kubernetes_role_v1.r", role("get, delete"), role("get"))).Refreshed.InState = et.YAML(role("delete, get"))
		}),
		Want: expect.Findings{expect.Fail("field-left-over").At("rules[0].verbs[1]")},
	}, {
		Name: "a webhook does not explain an item of an earlier commit",
		Given: withoutHelm(func(w *et.World) {
			args := func(list string) string { return et.With(et.WebYAML, et.Container("args: ["+list+"]")) }
			mismatch := mismatchAt("spec.template.spec.containers[0].args")
			mismatch.Outdated = true
			w.DeclareResource(w.WriteTyped(typedWeb, args("run, --debug"), args("run"))).Mismatches = []evidence.Mismatch{mismatch}
			w.SetMutators(evidence.Mutator{Name: "webhook all", Groups: []string{"*"}, Resources: []string{"*"}})
		}),
		Want: expect.Findings{expect.Fail("commit-not-applied").At("spec.template.spec.containers[name=app].args[1]")},
	}, {
		Name: "a commit left the replicas to an autoscaler, which has not changed them",
		Given: withoutHelm(func(w *et.World) {
			mismatch := mismatchAt("spec.replicas")
			mismatch.Outdated = true
			unit := w.WriteTyped(typedWeb, et.WebYAML, et.With(et.WebYAML, "spec: {replicas: null}"))
			w.DeclareResource(unit).Mismatches = []evidence.Mismatch{mismatch}
			w.Autoscale(et.Web, 1)
		}),
	}, {
		Name:  "software owns the value that the commit was to replace",
		Given: owned("vpcLambda", et.Landed),
		Want:  expect.Findings{expect.Fail("commit-not-applied").At("data.level"), expect.Warn("field-changed")},
	}, {
		Name:  "a person wrote that value before the commit",
		Given: owned("kubectl-create", et.Now),
		Want:  expect.Findings{expect.Fail("commit-not-applied").At("data.level"), expect.Fail("field-changed")},
	}, {
		Name:  "a person put that value back after the commit",
		Given: owned("kubectl-edit", et.Landed),
		Want:  expect.Findings{expect.Fail("field-changed").By("kubectl-edit")},
	}, {
		Name:  "a person wrote a label before the commit that removes it",
		Given: unlabelled(et.Now),
		Want:  expect.Findings{expect.Fail("field-left-over").At("metadata.labels.tier")},
	}, {
		Name:  "a person put that label back after the commit",
		Given: unlabelled(et.Landed),
		Want:  expect.Findings{expect.Warn("metadata-added")},
	}, {
		Name:  "a commit that was never applied raises one alarm",
		Given: withoutHelm(func(w *et.World) { unapplied(w).IntroducedBy = et.Commit }),
		Want: expect.Findings{
			expect.Fail("commit-not-applied").On(typedWeb).At(imagePath).Shows("web@sha256:2", "web@sha256:1").Says("changes this resource"),
			expect.Fail("field-changed").CausedBy("commit-not-applied"),
		},
	}, {
		Name: "a webhook may have changed the value",
		Given: withoutHelm(func(w *et.World) {
			unapplied(w)
			w.SetMutators(evidence.Mutator{Name: "webhook all", Groups: []string{"*"}, Resources: []string{"*"}})
		}),
	}, {
		Name: "a webhook does not explain the value of an earlier commit",
		Given: withoutHelm(func(w *et.World) {
			unapplied(w).Mismatches[0].Outdated = true
			w.SetMutators(evidence.Mutator{Name: "webhook all", Groups: []string{"*"}, Resources: []string{"*"}})
		}),
		Want: expect.Findings{expect.Fail("commit-not-applied")},
	}, {
		Name:  "a refresh took in a hand edit",
		Given: withoutHelm(func(w *et.World) { refreshed(w, "kubectl-scale", evidence.FromCommit) }),
		Want:  expect.Findings{expect.Fail("field-changed").At("spec.replicas").By("kubectl-scale")},
	}, {
		Name:  "a refresh took in a hand edit to a value from a variable",
		Given: withoutHelm(func(w *et.World) { refreshed(w, "kubectl-scale", evidence.MayBeOverridden) }),
		Want:  expect.Findings{expect.Fail("field-changed").At("spec.replicas").By("kubectl-scale")},
	}, {
		Name: "a refresh took in an autoscaler's work",
		Given: withoutHelm(func(w *et.World) {
			refreshed(w, "kube-controller-manager", evidence.FromCommit)
			w.Autoscale(et.Web, 1)
		}),
	}, {
		Name:  "a block was deleted, and the provider kept it",
		Given: withoutHelm(func(w *et.World) { w.WriteTyped(typedWeb, withLimits, et.WebYAML) }),
		Want: expect.Findings{
			expect.Fail("field-left-over").At("spec.template.spec.containers[name=app].resources.limits.cpu").Says("kubectl patch"),
		},
	}, {
		Name: "admission added a field, and a refresh took it in",
		Given: withoutHelm(func(w *et.World) {
			objectOf(w.WriteTyped(typedWeb, et.WebYAML, et.WebYAML)).Refreshed.InState = et.YAML(et.With(et.WebYAML, "spec: {minReadySeconds: 5}"))
			w.Mutate(et.Web, "spec: {minReadySeconds: 5}")
		}),
	}, {
		Name:  "an atomic list has an item that the configuration lacks",
		Given: withoutHelm(func(w *et.World) { w.WriteTyped(typedWeb, withToleration, et.WebYAML) }),
		Want:  expect.Findings{expect.Fail("field-left-over")},
	}, {
		Name: "a webhook may have added that item",
		Given: withoutHelm(func(w *et.World) {
			w.WriteTyped(typedWeb, withToleration, et.WebYAML)
			w.SetMutators(evidence.Mutator{Name: "webhook all", Groups: []string{"*"}, Resources: []string{"*"}})
		}),
	}, {
		Name: "a Secret's write-only data",
		Given: withoutHelm(func(w *et.World) {
			object := objectOf(w.Write("kubernetes_secret_v1.login", et.LoginYAML))
			object.Body, object.WriteOnly = et.YAML(et.With(et.LoginYAML, "data: null")), true
		}),
	}})
}

func TestAPartialResource(t *testing.T) {
	const labels, owner = "kubernetes_labels.web", "metadata: {labels: {owner: ops}}"
	onRelease := func(change func(*et.World)) func(*et.World) {
		return func(w *et.World) {
			w.WritePartial(labels, "Terraform", et.Web, owner)
			w.AddPartial(labels, et.Web, "metadata.labels.owner")
			w.State.PartialResources[0].Cluster = w.Cluster
			change(w)
		}
	}
	expect.Alarms(t, []expect.Row{{
		Name:  "its key is no drift of the release",
		Given: onRelease(func(*et.World) {}),
	}, {
		Name:  "an edit to its key is its own finding",
		Given: onRelease(func(w *et.World) { w.Edit(et.Web, "kubectl-label", "metadata: {labels: {owner: dev}}") }),
		Want:  expect.Findings{expect.Fail("field-changed").On(labels).At("metadata.labels.owner")},
	}, {
		Name:  "an edit to another key is not",
		Given: onRelease(func(w *et.World) { w.Edit(et.Web, "kubectl-edit", "spec: {minReadySeconds: 5}") }),
		Want:  expect.Findings{expect.Fail("field-added").On("apps/web")},
	}, {
		Name: "it excuses nothing in another cluster",
		Given: onRelease(func(w *et.World) {
			w.Resources, w.State.PartialResources[0].Cluster = nil, &evidence.Cluster{Name: "west"}
		}),
		Want: expect.Findings{expect.Warn("metadata-added").On("apps/web")},
	}})
}

func TestAnObjectThatTwoResourcesClaim(t *testing.T) {
	const other = "kubernetes_config_map_v1.settings"
	debug := et.With(et.SettingsYAML, "data: {level: debug}")
	partials := func(manager, keys string) func(*et.World) {
		return withoutHelm(func(w *et.World) {
			w.Write(appliedMap, et.SettingsYAML)
			w.WritePartial("kubernetes_labels.a", "Terraform", et.Settings, "metadata: {labels: {a: b}}")
			w.WritePartial("kubernetes_labels.b", manager, et.Settings, keys)
			for _, key := range []string{"a", "c"} {
				w.AddPartial("kubernetes_labels.a", et.Settings, "metadata.labels."+key)
				w.State.PartialResources[len(w.State.PartialResources)-1].Cluster = w.Cluster
			}
		})
	}
	expect.Alarms(t, []expect.Row{{
		Name:  "they disagree",
		Given: withoutHelm(func(w *et.World) { w.Write(other, et.SettingsYAML); w.Write(appliedMap, debug) }),
		Want: expect.Findings{
			expect.Fail("field-changed").On(other).CausedBy("object-collision"),
			expect.Fail("object-collision").Says(other).Command("terraform state rm " + appliedMap),
		},
	}, {
		Name:  "they agree",
		Given: withoutHelm(func(w *et.World) { w.Write(other, et.SettingsYAML); w.Write(appliedMap, et.SettingsYAML) }),
		Want:  expect.Findings{expect.Warn("object-collision")},
	}, {
		Name:  "one is a release",
		Given: func(w *et.World) { w.Write(appliedMap, et.SettingsYAML) },
		Want:  expect.Findings{expect.Warn("object-collision").Says("helm_release.web and " + appliedMap)},
	}, {
		Name:  "partial resources share a manager",
		Given: partials("Terraform", "metadata: {labels: {c: d}}"),
		Want:  expect.Findings{expect.Fail("object-collision").Says("field_manager")},
	}, {
		Name:  "partial resources share a key",
		Given: partials("other", "metadata: {labels: {a: c}}"),
		Want:  expect.Findings{expect.Warn("field-changed"), expect.Fail("object-collision").Says("different values")},
	}, {
		Name:  "partial resources share nothing",
		Given: partials("other", "metadata: {labels: {c: d}}"),
	}})
}

func TestTheClusterOfAResource(t *testing.T) {
	recreate := func(w *et.World, ref evidence.Ref) { w.Mutate(ref, "metadata: {uid: another}") }
	two := func(w *et.World) {
		w.Write("kubectl_manifest.login", et.LoginYAML)
		w.Write("kubectl_manifest.widget", et.WidgetYAML)
	}
	expect.Alarms(t, []expect.Row{{
		Name:  "a sibling cluster has the same objects",
		Given: withoutHelm(func(w *et.World) { two(w); recreate(w, et.Login); recreate(w, et.Widget) }),
		Want:  expect.Findings{expect.Unknown("wrong-cluster").Says("another UID")},
	}, {
		Name:  "one UID proves it",
		Given: withoutHelm(func(w *et.World) { two(w); recreate(w, et.Login) }),
	}, {
		Name:  "it has none of the objects",
		Given: withoutHelm(func(w *et.World) { two(w); w.Delete(et.Login); w.Delete(et.Widget) }),
		Want:  expect.Findings{expect.Unknown("wrong-cluster").Says("none of the 2 objects")},
	}, {
		Name:  "a release confirms the cluster of one object that was recreated",
		Given: func(w *et.World) { w.Write("kubectl_manifest.login", et.LoginYAML); recreate(w, et.Login) },
	}, {
		Name:  "a release does not confirm the cluster of another provider's objects",
		Given: func(w *et.World) { two(w); recreate(w, et.Login); recreate(w, et.Widget) },
		Want:  expect.Findings{expect.Unknown("wrong-cluster").Says("contexts: {kubectl: KUBE_CONTEXT}")},
	}, {
		Name: "an alias that keeps no UID fell back to another's cluster",
		Given: withoutHelm(func(w *et.World) {
			w.Write("kubernetes_secret_v1.login", et.LoginYAML)
			west := w.Write("kubernetes_manifest.west", et.LoginYAML)
			west.Resource.Alias, objectOf(west).UID = "west", ""
		}),
		Want: expect.Findings{expect.Unknown("wrong-cluster").Says("contexts: {west: KUBE_CONTEXT}")},
	}, {
		Name: "a state without aliases spans clusters",
		Given: withoutHelm(func(w *et.World) {
			w.State.NoAliases = true
			w.Write("kubectl_manifest.east", et.LoginYAML)
			objectOf(w.Write("kubectl_manifest.west", et.LoginYAML)).UID = "another"
		}),
		Want: expect.Findings{expect.Unknown("wrong-cluster").Says("different UIDs", "raw state")},
	}})
}

func TestAResourceThatMayNotBeRead(t *testing.T) {
	deny := func(w *et.World) {
		w.Write("kubectl_manifest.widget", et.WidgetYAML)
		w.Delete(et.Widget)
		w.Live(et.Widget).Problem = et.Forbidden("widgets")
		w.Live(et.Widget).Problem.Denied = &evidence.Permission{Cluster: "prod", Group: "example.test", Resource: "widgets"}
	}
	expect.Alarms(t, []expect.Row{{
		Name: "beside a release", Given: deny, Want: expect.Findings{expect.Unknown("right-missing")},
	}, {
		Name:  "with nothing else",
		Given: withoutHelm(deny),
		Want:  expect.Findings{expect.Unknown("right-missing"), expect.Unknown("nothing-verified")},
	}})
}

func TestAResourceChangesWhatAReleaseConsumes(t *testing.T) {
	const secret = "kubernetes_secret_v1.login"
	twoKeys := et.With(et.LoginYAML, "data: {user: YQ==}")
	// rotated has Terraform write the Secret again, with data that git does not hold.
	rotated := func(manifest string, keys ...string) func(*et.World) {
		return func(w *et.World) {
			unit := w.Write(secret, manifest)
			w.Update(unit, manifest)
			unit.History, unit.HistoryMayBeIncomplete = unit.History[:1], true
			w.Consume(et.Web, evidence.ConfigUse{Ref: et.Login, Keys: keys, FixedAtStart: true})
		}
	}
	changed := func(change func(*evidence.Unit)) func(*et.World) {
		return func(w *et.World) {
			unit := w.Write(secret, twoKeys)
			w.Update(unit, et.With(twoKeys, "data: {password: bmV3}"))
			change(unit)
			w.Consume(et.Web, evidence.ConfigUse{Ref: et.Login, Keys: []string{"password"}, FixedAtStart: true})
		}
	}
	expect.Alarms(t, []expect.Row{{
		Name:  "a commit changed the key",
		Given: changed(func(*evidence.Unit) {}),
		Want:  expect.Findings{expect.Fail("stale-config").On("apps/web").Says(secret + " changed password")},
	}, {
		Name: "a commit from before the pods changed the key, and a variable may have changed another",
		Given: changed(func(unit *evidence.Unit) {
			unit.HistoryMayBeIncomplete, unit.Newest().Committed = true, et.Installed.AddDate(0, -1, 0)
		}),
		Want: expect.Findings{expect.Warn("config-may-be-stale")},
	}, {
		Name:  "the pods take all that can have changed",
		Given: rotated(twoKeys),
		Want:  expect.Findings{expect.Fail("stale-config").Says(secret + " changed the data")},
	}, {
		Name:  "another key may be what changed",
		Given: rotated(twoKeys, "password"),
		Want:  expect.Findings{expect.Warn("config-may-be-stale")},
	}, {
		Name:  "a label may be what changed",
		Given: rotated(et.With(twoKeys, "metadata: {labels: {a: b}}")),
		Want:  expect.Findings{expect.Warn("config-may-be-stale")},
	}})
}
