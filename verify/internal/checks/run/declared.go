package run

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/intent"
	"github.com/rollcall/rollcall/verify/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// judgeRelease compares one release's declaration with state.
func (c comparison) judgeRelease(declared *evidence.Declared) []*finding.Draft {
	release := c.ReleaseOf(declared)
	drafts := finding.List(c.judgeMismatches(declared, release))
	if len(drafts) == 0 {
		drafts = finding.List(c.judgeLeftOut(declared, release))
	}
	for _, d := range drafts {
		if release != nil {
			d.About(release.Unit())
		} else {
			d.Location = cmp.Or(d.Location, declared.Block)
			d.On(declared.ID())
		}
	}
	return drafts
}

type mismatches []evidence.Mismatch

func (all mismatches) where(test func(evidence.Mismatch) bool) mismatches {
	return slices.DeleteFunc(slices.Clone(all), func(m evidence.Mismatch) bool { return !test(m) })
}

func (c comparison) judgeMismatches(declared *evidence.Declared, release *evidence.Release) *finding.Draft {
	unapplied := mismatches(declared.Mismatches).where(func(m evidence.Mismatch) bool {
		return !m.Ignored && !copiedFromCluster(m, release)
	})
	established := unapplied.where(func(m evidence.Mismatch) bool {
		// A var file that we were not told of may explain state as well as an earlier commit does.
		return m.Doubt == evidence.Certain || m.Outdated && len(c.config.VarFiles.Fitting) == 0
	})
	told := unapplied.where(func(m evidence.Mismatch) bool { return m.Doubt == evidence.Told })
	switch {
	case len(established) > 0 && (c.proof == nil || slices.ContainsFunc(established, c.escapesProof)):
		return c.notApplied(declared, established).WithRemedy(c.howToApply(release, established)...)
	case c.proof != nil && len(established) > 0:
		return c.differsFromRun(established)
	case c.proof != nil && len(told) > 0:
		return c.differsFromRun(told)
	case c.proof != nil:
		return nil
	}
	suspect := unapplied.where(func(m evidence.Mismatch) bool {
		return m.Doubt == evidence.Told || m.Outdated || c.inDoubt(m.LastEdit, declared, release)
	})
	if len(suspect) == 0 {
		return nil
	}
	var inputs []string
	for _, m := range suspect {
		inputs = append(inputs, dependencies(m)...)
	}
	d := finding.ChangeNotProven.New("State differs from what %s asks for, but that depends on %s, so the apply may have had other inputs",
		c.commit(), prose.List(distinct(inputs)))
	return withMismatches(d, suspect).WithRemedy(c.nameTheInputs() + " If there were none, the commit is not applied.")
}

// copiedFromCluster reports whether state's version is one that a refresh took from a revision made by
// hand. The release check has the better diagnosis for that.
func copiedFromCluster(m evidence.Mismatch, release *evidence.Release) bool {
	return m.Argument == "version" && release != nil && release.Installed() && release.Newest().OutsideTerraform() &&
		!intent.ChartMatches(release, release.Newest())
}

// escapesProof reports whether a value comes from a file of which the run's proof says nothing.
func (c comparison) escapesProof(m evidence.Mismatch) bool {
	if c.proof.Proof == evidence.ByVCS && c.proof.Contains {
		return false
	}
	assumed := ""
	if c.config.VarFiles.Assumed != "" {
		assumed = path.Join(c.config.Dir, c.config.VarFiles.Assumed)
	}
	return slices.ContainsFunc(m.Files, func(file string) bool {
		return evidence.Paths(c.proof.Unproven).Has(file) || file == assumed && !c.Run.Watched.Has(file)
	})
}

func (c comparison) notApplied(declared *evidence.Declared, all mismatches) *finding.Draft {
	asker := evidence.Short(cmp.Or(declared.AskedBy, c.Branch.Commit))
	var d *finding.Draft
	switch first := all[0]; {
	case first.Whole() && first.GotAbsent:
		d = finding.CommitNotApplied.New("Commit %s declares this release, but it was never applied: state has no %s",
			asker, declared.Address)
	case first.Whole() && declared.AskedBy != "":
		d = finding.CommitNotApplied.New("Commit %s removes this release, but that was never applied: state still has %s",
			asker, declared.Address)
	case first.Whole():
		d = finding.CommitNotApplied.New("State has %s, which %s does not declare", declared.Address, asker)
	case declared.AskedBy != "":
		d = finding.CommitNotApplied.New("Commit %s changes this release, but that was never applied", asker)
	default:
		d = finding.CommitNotApplied.New("State does not hold what %s asks for", asker)
	}
	if declared.Earlier != "" {
		d.WithNotes("State holds what " + evidence.Short(declared.Earlier) + " asked for.")
	} else if declared.AskedBy == "" {
		d.WithNotes("No recent commit of " + c.Branch.Name + " asked for what state holds. " +
			"It may have been applied from another branch, or from files that were never committed.")
	}
	if file := c.config.VarFiles.Assumed; file != "" {
		d.WithNotes("With " + file + ", state matches an earlier commit, so that was taken for this root's var file. " +
			"If it is not, name the real inputs with --var-file or --var.")
	}
	return withMismatches(d, all)
}

func (c comparison) howToApply(release *evidence.Release, all mismatches) []string {
	fix := "Apply from an up-to-date checkout of " + c.Branch.Name + ", without -target."
	coversWriteOnly := slices.ContainsFunc(all, func(m evidence.Mismatch) bool { return m.Whole() || m.Argument == "set_wo_revision" })
	if release != nil && !coversWriteOnly {
		fix = remedy.Upgrade(release, fix)
	}
	return []string{fix, remedy.Apply(c.Terraform())}
}

func (c comparison) differsFromRun(all mismatches) *finding.Draft {
	d := finding.StateDiffers.New("The run of %s was applied, yet state differs from what the configuration asks for now", c.commit())
	return withMismatches(d, all).WithRemedy(
		"A workspace variable may have been edited since. If so, start a run to apply it:", remedy.Apply(c.Terraform()))
}

func withMismatches(d *finding.Draft, all mismatches) *finding.Draft {
	for _, m := range all {
		d.Location = cmp.Or(d.Location, m.Location)
	}
	return intent.Describe(d, all, "state has")
}

// dependencies names what a value depends on besides the commit.
func dependencies(m evidence.Mismatch) []string {
	if len(m.Variables) == 0 {
		return []string{"another resource or an unpinned module"}
	}
	names := make([]string, len(m.Variables))
	for i, name := range m.Variables {
		names[i] = "var." + name
	}
	return names
}

func (c comparison) nameTheInputs() string {
	if fitting := c.config.VarFiles.Fitting; len(fitting) > 0 {
		return "State matches " + prose.List(fitting) + ": if that is this root's, give it with --var-file."
	}
	return "Give every input that Terraform had with --var-file and --var, or pass --plan."
}

// judgeLeftOut warns of a recent change to what we cannot evaluate.
func (c comparison) judgeLeftOut(declared *evidence.Declared, release *evidence.Release) *finding.Draft {
	changed := slices.DeleteFunc(slices.Clone(declared.LeftOut), func(each evidence.LeftOut) bool {
		return !c.inDoubt(each.LastEdit, declared, release)
	})
	if len(changed) == 0 || c.proof != nil {
		return nil
	}
	return c.notEvaluated(changed)
}

// inDoubt reports whether an edit to a release was made, and nothing shows an apply since. An apply
// need not make a revision, so once other commits have followed, one of any release will do.
func (c comparison) inDoubt(edit evidence.Edit, declared *evidence.Declared, release *evidence.Release) bool {
	holdsTheRest := slices.ContainsFunc(declared.Changes, func(change evidence.Change) bool { return change.Held })
	followed := edit.Time.Before(c.Branch.Landed)
	return edit.Commit != "" && !holdsTheRest && !upgradedSince(release, edit) && (!followed || !c.appliedSince(edit))
}

func upgradedSince(release *evidence.Release, edit evidence.Edit) bool {
	return release != nil && release.Installed() && release.Newest().Created.After(edit.Time) &&
		!release.Newest().OutsideTerraform()
}

// appliedSince reports whether Terraform has written the state, or any release, since an edit.
func (c comparison) appliedSince(edit evidence.Edit) bool {
	return c.State.Written.After(edit.Time) ||
		slices.ContainsFunc(c.Releases, func(release *evidence.Release) bool { return upgradedSince(release, edit) })
}

func (c comparison) notEvaluated(changed []evidence.LeftOut) *finding.Draft {
	var names, details []string
	for _, each := range changed {
		name := cmp.Or(each.Address, each.String(), "this release")
		names = append(names, name)
		details = append(details, fmt.Sprintf("%s: %s", name, prose.List(each.Reasons)))
	}
	d := finding.ChangeNotProven.New("Commit %s changed %s, which cannot be evaluated, and nothing shows an apply since",
		evidence.Short(changed[0].LastEdit.Commit), prose.List(distinct(names)))
	d.Location = changed[0].Location
	return d.WithDetails(distinct(details)...).WithRemedy(c.howToProve(changed[0]))
}

func (c comparison) howToProve(unknown evidence.LeftOut) string {
	const orPlan = ", or pass a plan of the commit with --plan."
	switch {
	case unknown.Needs == evidence.NeedsFix:
		return "Terraform would refuse this too, unless its run has files that git lacks. Check that with a plan, " +
			"and if there is one, pass it with --plan."
	case c.config.Planned:
		return "Apply, and verify with a plan made afterwards."
	case unknown.Needs == evidence.NeedsVariable:
		return "To prove it, give " + unknown.Variable + " with --var or --var-file" + orPlan
	case unknown.Needs == evidence.NeedsModules && !c.config.Terragrunt:
		return "To prove it, run `terraform init` first, so that the modules are on disk" + orPlan
	case unknown.Needs == evidence.NeedsWorkspaceName:
		return "To prove it, set TF_WORKSPACE" + orPlan
	}
	return "To prove it, pass the output of `terraform show -json` for a plan of the commit with --plan."
}
