package run

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// subject is one resource of the configuration, paired with its counterpart in state.
type subject struct {
	*evidence.ConfiguredResource
	// unit is nil if state lacks the resource. release is nil unless the resource is a helm_release that state has.
	unit    *evidence.Unit
	release *evidence.Release
	// differing holds the resource's mismatches, except those that a refresh copied from the cluster into state.
	differing mismatches
	// namesOnly means that findings name the differing arguments and do not show their values, which may be secrets.
	namesOnly bool
}

// subjectOf pairs a configured release, object or add-on with its counterpart in state.
func (c comparison) subjectOf(configured *evidence.ConfiguredResource) subject {
	s := subject{
		ConfiguredResource: configured,
		release:            c.ReleaseOf(configured),
		unit:               c.ResourceOf(configured),
		differing:          configured.Mismatches,
	}
	switch {
	case s.release != nil:
		s.unit = s.release.Unit()
	case configured.Type != "" && configured.Object == nil && len(configured.Mismatches) > 0 && s.unit != nil:
		// This is an add-on. Its mismatches quote the commit's values, but its unit holds only the values in state.
		// Findings get a copy of the unit that holds both, so that secrets are redacted on both sides.
		inState := s.unit.Inputs
		s.unit = new(*s.unit)
		s.unit.Inputs = configured.Inputs
		s.unit.Inputs.Values = slices.Concat(configured.Inputs.Values, inState.Values)
		s.unit.Inputs.Sensitive = secrecy.MergeMarks(configured.Inputs.Sensitive, inState.Sensitive)
	case s.unit != nil:
		s.differing = c.withoutRefreshed(s)
	}
	return s
}

// otherSubject builds the subject for an entry of Configuration.Others, such as a node group or a provider. The entry
// may also hold further arguments of a release or an object, and is then paired with that unit.
func (c comparison) otherSubject(configured *evidence.ConfiguredResource) subject {
	s := subject{ConfiguredResource: configured, unit: c.ResourceOf(configured), differing: configured.Mismatches, namesOnly: true}
	at := slices.IndexFunc(c.Releases, func(r *evidence.Release) bool {
		return r.InState != nil && r.InState.Address == configured.Address
	})
	if at >= 0 {
		s.release, s.unit = c.Releases[at], c.Releases[at].Unit()
	}
	return s
}

// judgeResource compares one resource's configuration with state. It returns the most important finding, or nil.
func (c comparison) judgeResource(s subject) *finding.Draft {
	if change := s.TypeChange; change != nil && c.run == nil {
		d := finding.CommitNotApplied.New("Commit %s declares this resource as %s, but that was never applied", c.commit(), change.To)
		if change.Imported {
			return s.attribute(d.WithRemedy(c.howToApply(s, nil)...))
		}
		return s.attribute(d.WithDetails(remedy.TypeChangeOutcome(*change) + ".").WithRemedy(remedy.ChangeType(*change)))
	}
	d := c.judgeMismatches(s)
	if d == nil && s.Tainted && !c.isApplied() {
		d = finding.CommitNotApplied.New("State marks %s as tainted, so the apply of %s failed on it",
			s.Address, evidence.Short(s.IntroducedBy)).
			WithRemedy("Fix the cause, and apply again.", remedy.Apply(c.Terraform()))
	}
	if d == nil || !d.Verdict.Blocks() {
		d = cmp.Or(c.judgeUnevaluated(s.Unevaluated, "this "+s.Noun()), d)
	}
	if d == nil {
		return nil
	}
	return s.attribute(d)
}

// attribute marks a finding as being about this resource, and gives it the resource's location if it has none.
func (s subject) attribute(d *finding.Draft) *finding.Draft {
	if s.unit != nil {
		return d.About(s.unit)
	}
	d.Location = cmp.Or(d.Location, s.Block)
	return d.On(s.ID())
}

type mismatches []evidence.Mismatch

// where returns the mismatches for which test is true.
func (all mismatches) where(test func(evidence.Mismatch) bool) mismatches {
	return slices.DeleteFunc(slices.Clone(all), func(m evidence.Mismatch) bool { return !test(m) })
}

// judgeMismatches decides what a resource's differences from state mean. It considers three groups in turn: differences
// that are certain, differences that leave the apply unproven, and differences that arose after the apply. It returns
// nil if no difference needs to be reported.
func (c comparison) judgeMismatches(s subject) *finding.Draft {
	unapplied := s.differing.where(func(m evidence.Mismatch) bool {
		return !m.Ignored && !copiedFromCluster(m, s.release) && !isKeptConfiguration(m) && !c.dependsOnRunVariable(m)
	})
	certain := unapplied.where(func(m evidence.Mismatch) bool { return m.InputSource == evidence.FromCommit || m.Outdated })
	if slices.ContainsFunc(certain, c.disprovesApply) {
		return c.notApplied(s, certain).WithRemedy(c.howToApply(s, certain)...)
	}
	if len(certain) > 0 {
		return c.differsThoughApplied(s, certain)
	}
	// The remaining differences could be explained by an input that Terraform had and rollcall was not given.
	unproven := unapplied.where(func(m evidence.Mismatch) bool {
		return !c.isApplied() && !c.Pipeline.AlreadyProven && (m.Changed || !c.Pipeline.Baseline.IsKnown())
	})
	if len(unproven) > 0 {
		return c.mayBeUnapplied(s, unproven)
	}
	// These differences do not affect the proof, but they are worth a warning because the next apply will act on them.
	changedSinceApply := unapplied.where(func(m evidence.Mismatch) bool {
		return m.FromState || c.run != nil && m.InputSource == evidence.Explicit
	})
	if len(changedSinceApply) > 0 {
		return c.differsThoughApplied(s, changedSinceApply)
	}
	return nil
}

// dependsOnRunVariable reports whether a value depends on a variable that was passed to the proving run alone, as with
// -var.
func (c comparison) dependsOnRunVariable(m evidence.Mismatch) bool {
	return c.run != nil && slices.ContainsFunc(m.Variables, func(name string) bool {
		return slices.Contains(c.ConvergedRun().Variables, name)
	})
}

// disprovesApply reports whether a certain difference shows that the commit was not applied. A difference is certain if
// no input could explain it, or if state has the value of an earlier commit. With a recorded apply, only the first kind
// counts.
func (c comparison) disprovesApply(m evidence.Mismatch) bool {
	if c.run != nil {
		// The run knew more than rollcall's evaluation does, so the run is believed for every file that its proof
		// covers.
		return c.isOutsideRunProof(m)
	}
	return m.InputSource == evidence.FromCommit || !c.isRecorded()
}

// mayBeUnapplied returns the finding for differences that mean either that the commit was not applied, or that the
// apply had inputs which rollcall was not given.
func (c comparison) mayBeUnapplied(s subject, all mismatches) *finding.Draft {
	var inputs []string
	for _, m := range all {
		inputs = append(inputs, dependencies(m)...)
	}
	d := finding.ChangeNotProven.New(
		"State differs from what %s asks for, but that depends on %s, so the apply may have had other inputs",
		c.commit(), prose.List(distinct(inputs)))
	if slices.ContainsFunc(all, func(m evidence.Mismatch) bool { return len(m.Variables) == 0 || m.FromState }) {
		return s.describe(d, all).WithRemedy("Apply the commit if it has not been applied. To prove it, " + orRecord)
	}
	return s.describe(d, all).WithRemedy("Pass rollcall the same --var-file and --var arguments that Terraform had, or " + orRecord +
		" If Terraform had no such inputs, the commit was not applied.")
}

// copiedFromCluster reports whether state has another chart version only because a refresh copied it from a Helm
// revision that was made outside Terraform. The release check explains that case better.
func copiedFromCluster(m evidence.Mismatch, release *evidence.Release) bool {
	return m.Argument == "version" && release != nil && release.Installed() && release.Newest().OutsideTerraform() &&
		!releasediff.ChartMatches(release, release.Newest())
}

// isOutsideRunProof reports whether a value comes from a file that the run is not proven to have used, such as a file
// outside the uploaded directory.
func (c comparison) isOutsideRunProof(m evidence.Mismatch) bool {
	return (c.run.Proof != evidence.ByVCS || !c.run.Contains) && slices.ContainsFunc(m.Files, evidence.Paths(c.run.Unproven).Has)
}

// notApplied returns the failure for mismatches which show that a commit was not applied. It names the commit that made
// the change, if that is known.
func (c comparison) notApplied(s subject, all mismatches) *finding.Draft {
	commit := evidence.Short(cmp.Or(s.IntroducedBy, c.Branch.Commit))
	var d *finding.Draft
	first := all[0]
	switch {
	case first.IsWholeResource() && first.GotAbsent:
		d = finding.CommitNotApplied.New("Commit %s declares this %s, but it was never applied: state has no %s",
			commit, s.Noun(), s.Address)
	case first.IsWholeResource() && s.IntroducedBy != "":
		d = finding.CommitNotApplied.New("Commit %s removes this %s, but that was never applied: state still has %s",
			commit, s.Noun(), s.Address)
	case first.IsWholeResource():
		d = finding.CommitNotApplied.New("State has %s, which %s does not declare", s.Address, commit)
	case s.IntroducedBy != "":
		d = finding.CommitNotApplied.New("Commit %s changes this %s, but that was never applied", commit, s.Noun())
	default:
		d = finding.CommitNotApplied.New("State does not hold what %s asks for", commit)
	}
	d.IntroducedBy = s.IntroducedBy
	if s.Earlier != "" {
		d.WithNotes("State holds what " + evidence.Short(s.Earlier) + " asked for.")
	} else if s.IntroducedBy == "" {
		d.WithNotes("No recent commit of " + c.Branch.Name + " asked for what state holds. " +
			"It may have been applied from another branch, or from files that were never committed.")
	}
	// Record the variables that were needed to find the failure. If any one difference depends on no variable, every
	// verification will find the failure, so there are none to record.
	if !slices.ContainsFunc(all, func(m evidence.Mismatch) bool { return len(m.Variables) == 0 }) {
		d.Variables = all[0].Variables
	}
	return s.describe(d, all)
}

// neverUpdated reports whether any of the mismatches is in a field that the provider never updates, so that applying
// again would not help.
func (s subject) neverUpdated(all mismatches) bool {
	isNeverUpdated := func(m evidence.Mismatch) bool { return inContent(m) && s.unit.NeverUpdates(m.Path) }
	return s.unit != nil && s.release == nil && slices.ContainsFunc(all, isNeverUpdated)
}

// howToApply returns the remedy that gets the mismatched values applied.
func (c comparison) howToApply(s subject, all mismatches) []string {
	if s.neverUpdated(all) {
		return []string{remedy.Recreate(c.Terraform(), s.unit)}
	}
	fix := "Apply from an up-to-date checkout of " + c.Branch.Name + ", without -target."
	coversWriteOnly := slices.ContainsFunc(all, func(m evidence.Mismatch) bool {
		return m.IsWholeResource() || m.Argument == "set_wo_revision"
	})
	if s.release != nil && !coversWriteOnly {
		fix = remedy.Upgrade(s.release, fix)
	}
	return []string{fix, remedy.Apply(c.Terraform())}
}

// differsThoughApplied returns the finding for a state that differs from the configuration although the commit was
// applied. It is a warning, unless the state was replaced after the run.
func (c comparison) differsThoughApplied(s subject, all mismatches) *finding.Draft {
	d := finding.StateDiffers.New("Commit %s was applied, yet state differs from what the configuration asks for now", c.commit())
	why := "The apply may have had inputs that rollcall was not given. If not, apply again:"
	switch {
	case s.neverUpdated(all):
		return s.describe(d, all).WithRemedy(c.howToApply(s, all)...)
	case c.Run.StateEdited && slices.ContainsFunc(all, func(m evidence.Mismatch) bool { return m.InputSource == evidence.FromCommit }):
		d.Verdict, why = finding.Fail, "The state was replaced after that run, for example by `state rm` or a rollback. Start a run:"
	case !slices.ContainsFunc(all, func(m evidence.Mismatch) bool { return !m.FromState }):
		why = "Another resource, a data source or a dependency's output has changed since. To pick up that change, apply again:"
	case c.run != nil:
		why = "A workspace variable may have been edited since. If so, start a run to apply it:"
	}
	return s.describe(d, all).WithRemedy(why, remedy.Apply(c.Terraform()))
}

// describe adds the mismatches to a finding, with the location of the first mismatch that has one.
func (s subject) describe(d *finding.Draft, all mismatches) *finding.Draft {
	for _, m := range all {
		d.Location = cmp.Or(d.Location, m.Location)
	}
	if s.namesOnly {
		for _, m := range all.where(func(m evidence.Mismatch) bool { return !m.IsWholeResource() }) {
			d.WithDetails("State has an earlier value of " + m.String() + ".")
		}
		return d
	}
	if s.Object != nil {
		return s.describeObject(d, all)
	}
	return releasediff.Describe(d, all, "state has")
}

// dependencies names what a value depends on besides the commit.
func dependencies(m evidence.Mismatch) []string {
	var names []string
	for _, name := range m.Variables {
		names = append(names, "var."+name)
	}
	for _, call := range m.Modules {
		names = append(names, "the version of "+cmp.Or(call, "the unit's source"))
	}
	if m.FromState || len(names) == 0 {
		names = append(names, "another resource")
	}
	return names
}

// passAllInputs is the advice for a value that may depend on inputs which rollcall was not given.
const passAllInputs = "Pass rollcall the same --var-file and --var arguments that Terraform had, or pass --plan."
