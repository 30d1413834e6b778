package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

// comparison judges whether state holds what the commit's configuration asks for.
type comparison struct {
	checks.Input
	config   evidence.Configuration
	subjects []subject
	// proof is the source of the run that HCP Terraform has shown to be of the commit, or nil.
	// Our own evaluation has less to go on than that run had, so it can then only warn.
	proof *evidence.RunSource
}

func newComparison(in checks.Input) comparison {
	c := comparison{Input: in, config: in.Configuration}
	for _, declared := range c.config.All() {
		c.subjects = append(c.subjects, c.subjectOf(declared))
	}
	return c
}

func (c comparison) commit() string { return evidence.Short(c.Branch.Commit) }

// judge returns what there is to say against the commit being applied.
func (c comparison) judge() []*finding.Draft {
	switch {
	case c.config.Problem != nil && c.proof == nil:
		return finding.List(finding.FromProblem(c.config.Problem))
	case c.config.Problem != nil:
		problem := c.config.Problem
		return finding.List(finding.ChangeNotProven.New("%s, so state was not compared with it", problem.Summary).
			WithDetails(problem.Detail).WithRemedy(problem.Remedy))
	case !c.config.Compared():
		return finding.List(c.wrongRoot())
	}
	var drafts []*finding.Draft
	for _, s := range c.subjects {
		drafts = append(drafts, c.judgeDeclared(s), c.keptConfiguration(s))
	}
	return finding.List(append(drafts, c.changedGaps(), c.ambiguousVarFile(), c.reverted())...)
}

func (c comparison) wrongRoot() *finding.Draft {
	const fix = "Point --dir at the Terraform root or Terragrunt unit that this state belongs to."
	switch {
	case c.proof != nil || len(c.State.Releases)+len(c.Resources) == 0:
	case c.config.Empty:
		return finding.ChangeNotProven.New("There is no Terraform configuration in %s, so nothing shows that %s was applied",
			c.config.Dir, c.commit()).WithRemedy(fix)
	case c.config.Unrelated:
		return finding.ChangeNotProven.New(
			"The configuration in %s declares none of the resources in state, so nothing shows that %s was applied",
			c.config.Dir, c.commit()).WithRemedy(fix)
	}
	return nil
}

// held is the passing finding for a state that has no run to vouch for it.
func (c comparison) held() *finding.Draft {
	compared, leftOut, releases, resources := 0, len(c.config.Gaps), 0, 0
	var later string
	for _, s := range c.subjects {
		compared += s.Compared - len(s.differing)
		leftOut += len(s.LeftOut) + len(s.differing)
		later = cmp.Or(s.Later, later)
		switch {
		case s.Compared == 0:
		case s.Type == "":
			releases++
		default:
			resources++
		}
	}
	if releases+resources == 0 {
		return c.withContext(finding.NotChecked.New("the configuration in %s has no resource that could be evaluated", c.config.Dir))
	}
	asker := c.commit()
	switch {
	case later != "":
		asker = evidence.Short(later) + ", which contains " + asker + ","
	case c.config.Planned:
		asker = "the plan of " + asker
	}
	d := finding.CommitInState.New("state holds what %s asks for: %s in %s",
		asker, prose.Count(max(compared, 0), "value"), prose.Units(releases, resources))
	if leftOut > 0 {
		d.Summary += fmt.Sprintf("; %d more could not be compared", leftOut)
	}
	return c.withContext(d)
}

// withContext adds to a passing finding what was left out, and where the branch is now.
func (c comparison) withContext(d *finding.Draft) *finding.Draft {
	if c.config.Later > 0 {
		d.WithNotes(fmt.Sprintf("The branch %s has moved on by %s, to %s. This verdict is about %s alone.",
			c.Branch.Name, prose.Count(c.config.Later, "commit"), evidence.Short(c.Branch.Tip), c.commit()))
	}
	d.WithNotes(c.OlderModuleNotes()...)
	if c.proof != nil {
		return d
	}
	var reasons, variables, ignored []string
	for _, gap := range c.config.Gaps {
		reasons = append(reasons, gap.Reasons...)
	}
	for _, s := range c.subjects {
		for _, each := range s.LeftOut {
			reasons = append(reasons, each.Reasons...)
		}
		for _, mismatch := range s.differing {
			if mismatch.Ignored {
				ignored = append(ignored, s.ID())
			} else {
				variables = append(variables, dependencies(mismatch)...)
			}
		}
	}
	if len(reasons) > 0 {
		d.WithNotes("Not evaluated: " + prose.List(distinct(reasons)) + ". --plan would cover these.")
	}
	if len(variables) > 0 {
		d.WithNotes("State differs in values that depend on " + prose.List(distinct(variables)) +
			", which the apply may have had other inputs for. " + c.nameTheInputs())
	}
	if len(ignored) > 0 {
		d.WithNotes("State differs in what ignore_changes covers, in " + prose.List(distinct(ignored)) + ".")
	}
	return d
}

// changedGaps warns of the blocks that were changed recently and that we cannot see into.
func (c comparison) changedGaps() *finding.Draft {
	changed := slices.DeleteFunc(slices.Clone(c.config.Gaps), func(gap evidence.LeftOut) bool {
		return gap.LastEdit.Commit == "" || c.appliedSince(gap.LastEdit)
	})
	if len(changed) == 0 || c.proof != nil {
		return nil
	}
	return c.notEvaluated(changed, "the root")
}

// ambiguousVarFile warns when the commit edited one of several var files that could be this root's.
func (c comparison) ambiguousVarFile() *finding.Draft {
	files := c.config.VarFiles
	if len(files.Stale) == 0 || files.Assumed != "" || c.proof != nil && c.proof.Proof == evidence.ByVCS && c.proof.Contains {
		return nil
	}
	return finding.ChangeNotProven.New("Commit %s changed %s, and state has the old values, which %s has too",
		c.commit(), prose.List(files.Stale), prose.List(files.Fitting)).
		WithRemedy("Name this environment's file with --var-file.")
}

func (c comparison) reverted() *finding.Draft {
	var names []string
	for _, s := range c.subjects {
		if s.Reverted {
			names = append(names, s.ID())
		}
	}
	what := ""
	if !c.config.Reverted {
		if len(names) == 0 {
			return nil
		}
		what = "what it changed in " + prose.List(names) + " "
	}
	return finding.ChangeReverted.New("Commit %s is on %s, but %swas reverted by a later commit",
		c.commit(), c.Branch.Name, what).
		WithRemedy("To see what is deployed now, verify " + evidence.Short(c.Branch.Tip) + ".")
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
