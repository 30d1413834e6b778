package verify_test

import (
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func settingsWith(patch string) []string { return []string{et.With(et.SettingsYAML, patch)} }

// levelIsMissing is a commit whose change of one field is not in the cluster, with no finding to say why.
func levelIsMissing(w *et.World) *evidence.ConfiguredResource {
	return changing(w, settingsWith("{}"), settingsWith("{data: {level: debug}}"))
}

func notInState(ignored bool) func(*et.World) {
	return func(w *et.World) {
		field := evidence.Field{Argument: evidence.ValuesArgument, Path: fieldpath.MustParse("level")}
		levelIsMissing(w).Changes = []evidence.Change{{Mismatch: evidence.Mismatch{Field: field, Ignored: ignored, InputSource: evidence.MayBeOverridden}}}
	}
}

func TestWhatTheCommitChangedDecidesTheVerdict(t *testing.T) {
	overwritten := func(before string) func(*et.World) {
		return func(w *et.World) {
			changing(w, settingsWith(before), settingsWith("{}"))
			w.Edit(et.Settings, "some-operator", "{data: {color: green}}")
		}
	}
	expect.Alarms(t, []expect.Row{{
		Name: "software has overwritten a field that the commit left alone", Given: overwritten("{data: {level: debug}}"),
		Want: expect.Findings{expect.Warn("field-changed")},
	}, {
		Name: "software has overwritten the commit's own change", Given: overwritten("{data: {color: blue}}"),
		Want: expect.Findings{expect.Fail("field-changed").Says("would only warn")},
	}, {
		Name: "a rule accepts that", Given: overwritten("{data: {color: blue}}"),
		Policy: verify.Policy{Ignore: []verify.IgnoreRule{{Path: fieldpath.MustParse("data.color"), Reason: "The operator owns it."}}},
		Want:   expect.Findings{expect.Pass("ignored")},
	}, {
		Name: "nothing says why a change is not live", Given: func(w *et.World) { levelIsMissing(w) },
		Want: expect.Findings{expect.Fail("change-not-live").On("apps/web").At("data.level")},
	}, {
		Name: "ignore_changes keeps it back", Given: notInState(true),
		Want: expect.Findings{expect.Warn("change-had-no-effect")},
	}, {
		Name: "a release that was removed is still installed",
		Given: func(w *et.World) {
			w.Declare(w.App)
			w.Configuration.Releases = append(w.Configuration.Releases, &evidence.ConfiguredResource{
				Address: "helm_release.old", Namespace: "apps", Name: "old", Effect: &evidence.Effect{},
				Changes: []evidence.Change{{InState: true, Mismatch: evidence.Mismatch{WantAbsent: true}}},
			})
			w.Configuration.Orphans = []evidence.Orphan{{Release: &evidence.Release{Namespace: "apps", Name: "old", Cluster: w.Cluster}}}
		},
		Want: expect.Findings{expect.Fail("release-orphaned").Says("removed block")},
	}})
}

func TestAPassSaysWhatIsNotLive(t *testing.T) {
	if got := judge(verify.Policy{}, notInState(true)).Headline(); got != "deployed, apart from what ignore_changes covers" || !verify.ClaimsProof(got) {
		t.Errorf("the headline is %q", got)
	}
	// The run had an input that rollcall was not given, so the change that rollcall expected was never sent to the cluster.
	if report := judge(verify.Policy{}, notInState(false)); report.Verdict.Blocks() || report.Change.Releases[0].Status != "unknown" {
		t.Errorf("got %s with %+v", report.Verdict, report.Change)
	}
}

func TestARunThatKnowsLessLeavesAFailureStanding(t *testing.T) {
	failed := func(check string, foundWith ...string) func(*et.World) {
		return func(w *et.World) {
			w.Declare(w.App)
			w.Configuration.Unset = []string{"missing"}
			w.Pipeline.Failure = &evidence.FailedVerification{Commit: et.Commit, Check: check, FoundWith: foundWith}
		}
	}
	stands := expect.Unknown("failure-stands")
	expect.Alarms(t, []expect.Row{
		{Name: "any run could have seen it", Given: failed("live")},
		{Name: "this one has the variable too", Given: failed("run", "var.given")},
		{Name: "this one evaluates all that a plan held", Given: failed("run", "--plan")},
		{Name: "a variable", Given: failed("run", "var.given", "var.missing"), Want: expect.Findings{stands.Says("var.missing").Omits("var.given")}},
		{Name: "AWS", Given: failed("nodes", "--aws"), Want: expect.Findings{stands.Says("--aws")}},
		{Name: "a check that is now skipped", Given: failed("rancher"), Want: expect.Findings{stands.Says("the rancher check")}},
		{Name: "evidence of a later release", Given: failed("live", "--future"), Want: expect.Findings{stands}},
	})
	report := judge(verify.Policy{}, func(w *et.World) {
		w.Run = evidence.Run{ReadStatus: evidence.ReadStatus{Skipped: "there are no runs"}}
		w.Declare(w.App).Mismatches = []evidence.Mismatch{{Field: evidence.Field{Argument: "version"}, Variables: []string{"env"}}}
	})
	if !slices.Equal(report.FoundWith(), []string{"var.env"}) {
		t.Errorf("%s was found with %q", report.Verdict, report.FoundWith())
	}
}
