package verify_test

import (
	"testing"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func ignoring(rule verify.IgnoreRule) verify.Policy {
	rule.Line, rule.Reason = 3, "agreed with the team"
	return verify.Policy{Ignore: []verify.IgnoreRule{rule}}
}

func editSettings(w *et.World) {
	w.Edit(et.Settings, "kubectl-edit", "data: {level: debug, color: blue}")
}

func crashWeb(w *et.World) { et.CrashLoop(w.Pod(et.Web, 0)) }

func TestIgnoreRules(t *testing.T) {
	ignored := expect.Findings{
		expect.Pass("ignored").Says("ignored by line 3: agreed with the team").Omits("kubectl patch"),
	}
	unused := expect.Warn("ignore-rule-unused").On(".rollcall.yaml").Says("line 3")
	expect.Alarms(t, []expect.Row{{
		Name:   "by object",
		Policy: ignoring(verify.IgnoreRule{Object: "ConfigMap/apps/*"}),
		Given:  editSettings,
		Want:   ignored,
	}, {
		Name:   "by object in any namespace",
		Policy: ignoring(verify.IgnoreRule{Object: "ConfigMap/settings"}),
		Given:  editSettings,
		Want:   ignored,
	}, {
		Name:   "by release and manager",
		Policy: ignoring(verify.IgnoreRule{Release: "apps/*", Manager: "kubectl-*"}),
		Given:  editSettings,
		Want:   ignored,
	}, {
		Name:   "by path, which leaves the other field and its patch",
		Policy: ignoring(verify.IgnoreRule{Path: fieldpath.MustParse("data.level")}),
		Given:  editSettings,
		Want:   expect.Findings{expect.Fail("field-changed").At("data.color").Says("/data/color").Omits("/data/level")},
	}, {
		Name:   "for another manager",
		Policy: ignoring(verify.IgnoreRule{Manager: "k9s"}),
		Given:  editSettings,
		Want:   expect.Findings{expect.Fail("field-changed"), unused},
	}, {
		Name:   "a rule with no code does not hide crashing pods",
		Policy: ignoring(verify.IgnoreRule{Object: "Deployment/web"}),
		Given:  crashWeb,
		Want:   expect.Findings{unused, expect.Fail("crash-loop")},
	}, {
		Name:   "a rule with the code does",
		Policy: ignoring(verify.IgnoreRule{Object: "Deployment/web", Code: "crash-loop"}),
		Given:  crashWeb,
		Want:   ignored,
	}, {
		Name:   "no rule excuses what could not be read, or is called unused for it",
		Policy: ignoring(verify.IgnoreRule{Code: "unreadable"}),
		Given:  func(w *et.World) { w.Branch.Problem = et.Forbidden("origin") },
		Want:   expect.Findings{expect.Unknown("unreadable")},
	}, {
		Name:   "a rule for a release that --release left out",
		Policy: verify.Policy{OnlySomeReleases: true, Ignore: []verify.IgnoreRule{{Release: "apps/other"}}},
	}, {
		Name:   "a rule that expires tomorrow",
		Policy: ignoring(verify.IgnoreRule{Object: "ConfigMap/settings", Expires: et.Now.AddDate(0, 0, 1)}),
		Given:  editSettings,
		Want:   ignored,
	}, {
		Name:   "a rule that has expired",
		Policy: ignoring(verify.IgnoreRule{Object: "ConfigMap/settings", Expires: et.Now}),
		Given:  editSettings,
		Want:   expect.Findings{expect.Fail("field-changed"), expect.Warn("ignore-rule-expired").Says("2026-03-01")},
	}})
}

func TestIgnoringAFindingIgnoresWhatFollowsFromIt(t *testing.T) {
	// otherValues has Terraform ask for values that would change the ConfigMap.
	otherValues := func(w *et.World) {
		w.App.InState.Values = et.YAML("replicas: 3")
		w.App.Render.Before = w.App.Newest().Objects
		w.App.Render.After = et.Objects(et.WebYAML, et.With(et.SettingsYAML, "data: {level: debug}"))
	}
	failedUpgrade := func(w *et.World) {
		w.Upgrade(w.App, et.WebYAML, et.SettingsYAML).Status = "failed"
		w.Delete(et.Settings)
	}
	ignored := expect.Pass("ignored")
	expect.Alarms(t, []expect.Row{{
		Name:   "the objects that ignored values would change",
		Policy: ignoring(verify.IgnoreRule{Code: "values-differ"}),
		Given:  otherValues,
		Want:   expect.Findings{ignored, ignored.Says("render-differs follows from values-differ, ignored by line 3")},
	}, {
		Name:   "not while a part of the cause is left",
		Policy: ignoring(verify.IgnoreRule{Code: "values-differ", Path: fieldpath.MustParse("replicas")}),
		Given: func(w *et.World) {
			otherValues(w)
			w.App.InState.Values = et.YAML("{replicas: 3, size: 1}")
		},
		Want: expect.Findings{expect.Fail("values-differ").At("size"), expect.Fail("render-differs").CausedBy("values-differ")},
	}, {
		Name:   "effects of effects",
		Policy: ignoring(verify.IgnoreRule{Code: "apply-errored"}),
		Given: func(w *et.World) {
			failedUpgrade(w)
			w.Run.Runs[0].Status, w.Run.Runs[0].ApplyStarted = "errored", true
		},
		Want: expect.Findings{ignored, ignored, ignored.Says("object-missing follows from release-failed")},
	}, {
		Name:   "not another release's faults, or pods that crash",
		Policy: ignoring(verify.IgnoreRule{Code: "release-failed", Release: "apps/web"}),
		Given: func(w *et.World) {
			failedUpgrade(w)
			crashWeb(w)
			w.Install("other", et.LoginYAML)
			w.Delete(et.Login)
		},
		Want: expect.Findings{ignored, ignored, expect.Fail("object-missing").On("apps/other"), expect.Fail("crash-loop")},
	}, {
		Name:   "an accepted edit does not excuse a crash",
		Policy: ignoring(verify.IgnoreRule{Object: "Deployment/web"}),
		Given: func(w *et.World) {
			w.Edit(et.Web, "kubectl", "spec: {minReadySeconds: 1}")
			crashWeb(w)
		},
		Want: expect.Findings{ignored, expect.Fail("crash-loop")},
	}})
}
