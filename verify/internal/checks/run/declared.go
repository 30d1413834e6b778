package run

import (
	"cmp"
	"path"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/intent"
	"github.com/rollcall/rollcall/verify/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// subject is a declaration, with what state holds for it.
type subject struct {
	*evidence.Declared
	// unit is nil if state lacks it, and release unless it is one.
	unit    *evidence.Unit
	release *evidence.Release
	// differing leaves out the mismatches that say nothing of the apply.
	differing mismatches
}

func (c comparison) subjectOf(declared *evidence.Declared) subject {
	s := subject{Declared: declared, release: c.ReleaseOf(declared), unit: c.ResourceOf(declared), differing: declared.Mismatches}
	switch {
	case s.release != nil:
		s.unit = s.release.Unit()
	case declared.Type != "" && declared.Object == nil && len(declared.Mismatches) > 0 && s.unit != nil:
		// An add-on's mismatches quote the commit's values, and its unit knows only state's.
		inState := s.unit.Inputs
		s.unit = new(*s.unit)
		s.unit.Inputs = declared.Inputs
		s.unit.Inputs.Values = slices.Concat(declared.Inputs.Values, inState.Values)
		s.unit.Inputs.Sensitive = evidence.MergeMarks(declared.Inputs.Sensitive, inState.Sensitive)
	case s.unit != nil:
		s.differing = c.withoutRefreshed(s)
	}
	return s
}

// judgeDeclared compares one resource's declaration with state.
func (c comparison) judgeDeclared(s subject) *finding.Draft {
	d := c.judgeMismatches(s)
	if d == nil {
		d = c.judgeLeftOut(s)
	}
	switch {
	case d == nil:
		return nil
	case s.unit != nil:
		return d.About(s.unit)
	}
	d.Location = cmp.Or(d.Location, s.Block)
	return d.On(s.ID())
}

type mismatches []evidence.Mismatch

func (all mismatches) where(test func(evidence.Mismatch) bool) mismatches {
	return slices.DeleteFunc(slices.Clone(all), func(m evidence.Mismatch) bool { return !test(m) })
}

func (c comparison) judgeMismatches(s subject) *finding.Draft {
	unapplied := s.differing.where(func(m evidence.Mismatch) bool {
		return !m.Ignored && !copiedFromCluster(m, s.release) && !isKeptConfiguration(m)
	})
	established := unapplied.where(func(m evidence.Mismatch) bool {
		// A var file that we were not told of may explain state as well as an earlier commit does.
		return m.Doubt == evidence.Certain || m.Outdated && len(c.config.VarFiles.Fitting) == 0
	})
	told := unapplied.where(func(m evidence.Mismatch) bool { return m.Doubt == evidence.Told })
	switch {
	case len(established) > 0 && (c.proof == nil || slices.ContainsFunc(established, c.escapesProof)):
		return c.notApplied(s, established).WithRemedy(c.howToApply(s.release, established)...)
	case c.proof != nil && len(established) > 0:
		return c.differsFromRun(s, established)
	case c.proof != nil && len(told) > 0:
		return c.differsFromRun(s, told)
	case c.proof != nil:
		return nil
	}
	suspect := unapplied.where(func(m evidence.Mismatch) bool {
		return m.Doubt == evidence.Told || m.Outdated || c.inDoubt(m.LastEdit, s)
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
	return s.describe(d, suspect).WithRemedy(c.nameTheInputs() + " If there were none, the commit is not applied.")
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

func (c comparison) notApplied(s subject, all mismatches) *finding.Draft {
	asker := evidence.Short(cmp.Or(s.AskedBy, c.Branch.Commit))
	var d *finding.Draft
	switch first := all[0]; {
	case first.Whole() && first.GotAbsent:
		d = finding.CommitNotApplied.New("Commit %s declares this %s, but it was never applied: state has no %s",
			asker, s.Noun(), s.Address)
	case first.Whole() && s.AskedBy != "":
		d = finding.CommitNotApplied.New("Commit %s removes this %s, but that was never applied: state still has %s",
			asker, s.Noun(), s.Address)
	case first.Whole():
		d = finding.CommitNotApplied.New("State has %s, which %s does not declare", s.Address, asker)
	case s.AskedBy != "":
		d = finding.CommitNotApplied.New("Commit %s changes this %s, but that was never applied", asker, s.Noun())
	default:
		d = finding.CommitNotApplied.New("State does not hold what %s asks for", asker)
	}
	if s.Earlier != "" {
		d.WithNotes("State holds what " + evidence.Short(s.Earlier) + " asked for.")
	} else if s.AskedBy == "" {
		d.WithNotes("No recent commit of " + c.Branch.Name + " asked for what state holds. " +
			"It may have been applied from another branch, or from files that were never committed.")
	}
	if file := c.config.VarFiles.Assumed; file != "" {
		d.WithNotes("With " + file + ", state matches an earlier commit, so that was taken for this root's var file. " +
			"If it is not, name the real inputs with --var-file or --var.")
	}
	return s.describe(d, all)
}

func (c comparison) howToApply(release *evidence.Release, all mismatches) []string {
	fix := "Apply from an up-to-date checkout of " + c.Branch.Name + ", without -target."
	coversWriteOnly := slices.ContainsFunc(all, func(m evidence.Mismatch) bool { return m.Whole() || m.Argument == "set_wo_revision" })
	if release != nil && !coversWriteOnly {
		fix = remedy.Upgrade(release, fix)
	}
	return []string{fix, remedy.Apply(c.Terraform())}
}

func (c comparison) differsFromRun(s subject, all mismatches) *finding.Draft {
	d := finding.StateDiffers.New("The run of %s was applied, yet state differs from what the configuration asks for now", c.commit())
	return s.describe(d, all).WithRemedy(
		"A workspace variable may have been edited since. If so, start a run to apply it:", remedy.Apply(c.Terraform()))
}

func (s subject) describe(d *finding.Draft, all mismatches) *finding.Draft {
	for _, m := range all {
		d.Location = cmp.Or(d.Location, m.Location)
	}
	if s.Object != nil {
		return s.describeObject(d, all)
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
