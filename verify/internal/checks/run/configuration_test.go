package run_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func valueAt(path string) evidence.Field {
	return evidence.Field{Argument: evidence.ValuesArgument, Path: fieldpath.MustParse(path)}
}

// replicas is a commit that asks for three, where state has two.
func replicas(doubt evidence.InputSource) evidence.Mismatch {
	m := evidence.Mismatch{
		Field: valueAt("replicas"), Want: 3, Got: 2, InputSource: doubt, Location: &evidence.Block{File: "infra/values.yaml", Line: 9},
	}
	if doubt != evidence.FromCommit {
		m.Variables, m.Files = []string{"replicas"}, []string{"envs/prod.tfvars"}
	}
	return m
}

// withRun compares state with the commit, and withState does so for a state that has no runs.
func withRun(change func(*et.World, *evidence.ConfiguredResource)) func(*et.World) {
	return func(w *et.World) { change(w, w.Declare(w.App)) }
}

func withState(change func(*et.World, *evidence.ConfiguredResource)) func(*et.World) {
	return func(w *et.World) {
		w.Run = evidence.Run{ReadStatus: evidence.ReadStatus{Skipped: "the state came from --state"}}
		withRun(change)(w)
	}
}

func differs(doubt evidence.InputSource, earlier string) func(*et.World, *evidence.ConfiguredResource) {
	return func(_ *et.World, d *evidence.ConfiguredResource) {
		d.Mismatches, d.Earlier = []evidence.Mismatch{replicas(doubt)}, earlier
		if earlier != "" {
			d.IntroducedBy, d.Mismatches[0].Outdated = et.Commit, true
		}
	}
}

func both(first, second func(*et.World, *evidence.ConfiguredResource)) func(*et.World, *evidence.ConfiguredResource) {
	return func(w *et.World, d *evidence.ConfiguredResource) { first(w, d); second(w, d) }
}

func TestStateAgainstTheCommit(t *testing.T) {
	expect.Check(t, "run", []expect.Row{{
		Name:  "state holds the commit",
		Given: withState(func(*et.World, *evidence.ConfiguredResource) {}),
		Want:  expect.Findings{expect.Pass("commit-in-state").Says("ccccccc asks for: 4 values in 1 release")},
	}, {
		Name:  "state holds a later commit",
		Given: withState(func(w *et.World, d *evidence.ConfiguredResource) { d.Later, w.Configuration.Later = et.Later, 2 }),
		Want:  expect.Findings{expect.Pass("commit-in-state").Says("fffffff, which contains ccccccc", "moved on by 2 commits")},
	}, {
		Name:  "a literal was never applied",
		Given: withState(differs(evidence.FromCommit, et.Earlier)),
		Want: expect.Findings{expect.Fail("commit-not-applied").On("apps/web").At("replicas").Shows("3", "2").
			Located("infra/values.yaml", 9).Command("terraform apply").Says("ccccccc changes", "what aaaaaaa asked for")},
	}, {
		Name:  "state has a literal that no commit asked for",
		Given: withState(differs(evidence.FromCommit, "")),
		Want:  expect.Findings{expect.Fail("commit-not-applied").Says("another branch")},
	}, {
		Name: "a var file's edit was never applied",
		Given: withState(both(differs(evidence.Explicit, et.Earlier), func(w *et.World, _ *evidence.ConfiguredResource) {
			w.Configuration.VarFiles = []string{"../envs/prod.tfvars"}
		})),
		Want: expect.Findings{expect.Fail("commit-not-applied").Command("terraform apply -var-file=../envs/prod.tfvars")},
	}, {
		Name: "the apply must have the same inputs",
		Given: withState(both(differs(evidence.FromCommit, et.Earlier), func(w *et.World, d *evidence.ConfiguredResource) {
			w.Configuration.OpenTofu, w.Configuration.Vars = true, []string{"image-tag"}
			d.Unevaluated = []evidence.Unevaluated{{Needs: evidence.NeedsRecord}}
			d.Mismatches = append(d.Mismatches, evidence.Mismatch{
				Field: valueAt("size"), InputSource: evidence.MayBeOverridden, Variables: []string{"size"},
			})
		})),
		Want: expect.Findings{expect.Fail("commit-not-applied").
			Command(`tofu apply -var image-tag="${TF_VAR_image_tag:?}" -var size="${TF_VAR_size:?}"`)},
	}, {
		Name: "a sensitive value was never applied",
		Given: withState(both(differs(evidence.FromCommit, et.Earlier), func(_ *et.World, d *evidence.ConfiguredResource) {
			d.Inputs.Sensitive = map[string]any{"replicas": true}
			d.Mismatches = append(d.Mismatches, evidence.Mismatch{
				Field: evidence.Field{Argument: "repository"}, Want: "canary", Got: "other", Sensitive: true,
			})
		})),
		Want: expect.Findings{expect.Fail("commit-not-applied").Redacted().Says("repository differs").Omits("canary")},
	}, {
		Name: "a new release was never applied",
		Given: withState(func(w *et.World, _ *evidence.ConfiguredResource) {
			w.Configuration.Releases = append(w.Configuration.Releases, &evidence.ConfiguredResource{
				Address: "helm_release.new", Namespace: "apps", Name: "new", Block: &evidence.Block{File: "infra/new.tf", Line: 1},
				Mismatches: []evidence.Mismatch{{GotAbsent: true}},
			})
		}),
		Want: expect.Findings{expect.Fail("commit-not-applied").On("apps/new").Located("infra/new.tf", 1)},
	}, {
		Name: "a removal was never applied",
		Given: withState(func(_ *et.World, d *evidence.ConfiguredResource) {
			d.Mismatches, d.IntroducedBy = []evidence.Mismatch{{WantAbsent: true}}, et.Commit
		}),
		Want: expect.Findings{expect.Fail("commit-not-applied").Says("removes this release")},
	}, {
		Name:  "the directory is another root",
		Given: withState(func(w *et.World, _ *evidence.ConfiguredResource) { w.Configuration.Unrelated = true }),
		Want:  expect.Findings{expect.Unknown("change-not-proven").Says("--dir")},
	}, {
		Name: "the directory is another root, whatever the pipeline says",
		Given: withState(both(record(evidence.ApplySucceeded), func(w *et.World, _ *evidence.ConfiguredResource) {
			w.Configuration.Empty = true
		})),
		Want: expect.Findings{expect.Unknown("change-not-proven").Says("--dir")},
	}, {
		Name: "the configuration cannot be evaluated",
		Given: withState(func(w *et.World, _ *evidence.ConfiguredResource) {
			w.Configuration.Problem = &evidence.Problem{Summary: "It does not parse"}
		}),
		Want: expect.Findings{expect.Unknown("unreadable")},
	}, {
		Name:  "a later commit reverted it",
		Given: withState(func(w *et.World, _ *evidence.ConfiguredResource) { w.Configuration.Reverted = true }),
		Want:  expect.Findings{expect.Pass("commit-in-state"), expect.Warn("change-reverted")},
	}})
}

func TestStateAgainstAProvedRun(t *testing.T) {
	upload := func(unproven ...string) func(*et.World, *evidence.ConfiguredResource) {
		return func(w *et.World, _ *evidence.ConfiguredResource) {
			uploaded(evidence.RunSource{Proof: evidence.ByContent, Commit: et.Commit, Contains: true, Unproven: unproven})(w)
		}
	}
	expect.Check(t, "run", []expect.Row{{
		Name:  "a workspace variable was edited since",
		Given: withRun(differs(evidence.Explicit, "")),
		Want:  expect.Findings{expect.Pass("applied"), expect.Warn("state-differs").At("replicas")},
	}, {
		Name: "the state was replaced by hand after the run",
		Given: withRun(both(differs(evidence.FromCommit, et.Earlier), func(w *et.World, _ *evidence.ConfiguredResource) {
			w.Run.StateEdited = true
		})),
		Want: expect.Findings{expect.Pass("applied"), expect.Fail("state-differs")},
	}, {
		Name:  "the run had a variable of its own",
		Given: withRun(differs(evidence.MayBeOverridden, "")),
		Want:  expect.Findings{expect.Pass("applied")},
	}, {
		Name:  "the var file is in the upload",
		Given: withRun(both(differs(evidence.Explicit, et.Earlier), upload())),
		Want:  expect.Findings{expect.Pass("applied"), expect.Warn("state-differs")},
	}, {
		Name:  "the var file is outside the upload",
		Given: withRun(both(differs(evidence.Explicit, et.Earlier), upload("envs/prod.tfvars"))),
		Want:  expect.Findings{expect.Pass("applied"), expect.Fail("commit-not-applied")},
	}, {
		Name: "the run is still to come",
		Given: withRun(both(differs(evidence.FromCommit, et.Earlier), func(w *et.World, _ *evidence.ConfiguredResource) {
			w.SetRuns(earlier())
		})),
		Want: expect.Findings{expect.Pending("run-not-started").Says("Push a commit")},
	}, {
		Name: "the run was discarded",
		Given: withRun(both(differs(evidence.FromCommit, et.Earlier), func(w *et.World, _ *evidence.ConfiguredResource) {
			w.SetRuns(et.Run("run-2", "discarded", et.Commit), earlier())
		})),
		Want: expect.Findings{expect.Fail("run-not-applied"), expect.Fail("commit-not-applied").CausedBy("run-not-applied")},
	}, {
		Name: "the run was of a branch that was never merged",
		Given: func(w *et.World) {
			w.SetRuns(et.Run("run-2", "applied", et.Later), et.Run("run-1", "applied", et.Commit))
			w.Run.Runs[0].Source = &evidence.RunSource{Proof: evidence.ByVCS, Commit: et.Later, Unmerged: true, Diverged: true}
		},
		Want: expect.Findings{expect.Fail("configuration-differs").Says("never merged")},
	}, {
		Name: "the state is not yet the run's",
		Given: then(et.Earlier, et.Run("run-2", "post_apply_running", et.Commit),
			func(r *evidence.TerraformRun) { r.ApplyStarted, r.StatePending = true, true }),
		Want: expect.Findings{expect.Pending("run-in-progress").Says("does not have the new state yet")},
	}})
}
