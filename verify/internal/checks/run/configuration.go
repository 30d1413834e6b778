package run

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// comparison judges whether Terraform's state matches the commit's configuration. The table in docs/checks.md gives the
// rule that it follows.
type comparison struct {
	checks.Input
	config   evidence.Configuration
	subjects []subject
	// run describes the configuration of the HCP Terraform run that applied the commit. It is nil if no run proves the
	// apply.
	run *evidence.RunSource
}

func newComparison(in checks.Input) comparison {
	c := comparison{Input: in, config: in.Configuration}
	for _, configured := range c.config.All() {
		c.subjects = append(c.subjects, c.subjectOf(configured))
	}
	for _, configured := range c.config.Others {
		c.subjects = append(c.subjects, c.otherSubject(configured))
	}
	return c
}

func (c comparison) commit() string { return evidence.Short(c.Branch.Commit) }

// isRecorded reports whether the pipeline has recorded a successful apply that covers the commit.
func (c comparison) isRecorded() bool {
	return c.Pipeline.Record.Result == evidence.ApplySucceeded && c.Branch.Commit != ""
}

// isApplied reports whether a run or the pipeline's record proves the apply. State then does not have to prove it.
func (c comparison) isApplied() bool { return c.run != nil || c.isRecorded() }

// judge compares state with the configuration, and returns a finding for each problem. It returns no passing finding.
func (c comparison) judge() []*finding.Draft {
	switch {
	case c.config.Problem != nil && !c.isApplied():
		return finding.List(finding.FromProblem(c.config.Problem))
	case c.config.Problem != nil:
		problem := c.config.Problem
		d := finding.ChangeNotProven.New("%s, so state was not compared with it", problem.Summary)
		d.Verdict = finding.Warn
		return finding.List(d.WithDetails(problem.Detail).WithRemedy(problem.Hint))
	case !c.config.Compared():
		return finding.List(c.wrongRoot())
	}
	var drafts []*finding.Draft
	for _, s := range c.subjects {
		drafts = append(drafts, c.judgeResource(s), c.keptConfiguration(s), c.unsent(s), c.ignoredUnknowns(s))
	}
	return finding.List(append(drafts, c.judgeUnevaluated(c.config.Gaps, "the root"), c.reverted())...)
}

// wrongRoot reports a --dir that is not the Terraform root of this state, or returns nil. A recorded apply does not
// clear this finding, because without the root rollcall cannot tell what the commit changed.
func (c comparison) wrongRoot() *finding.Draft {
	const fix = "Point --dir at the Terraform root or Terragrunt unit that this state belongs to."
	switch {
	case c.run != nil || len(c.State.Releases)+len(c.Resources)+len(c.State.NodeGroups)+len(c.State.Rancher) == 0:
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

// tally counts the values that match state, the values that could not be compared, and the releases and other resources
// in which anything was compared.
type tally struct{ values, notCompared, releases, resources int }

func (c comparison) count() tally {
	t := tally{notCompared: len(c.config.Gaps)}
	for _, s := range c.subjects {
		t.notCompared += len(s.Unevaluated) + len(s.differing)
		switch {
		case s.Compared == 0:
			continue
		case s.Type == "":
			t.releases++
		default:
			t.resources++
		}
		t.values += max(s.Compared-len(s.differing), 0)
	}
	return t
}

func (t tally) String() string {
	text := prose.Count(t.values, "value")
	if t.releases+t.resources > 0 {
		text += " in " + prose.Units(t.releases, t.resources)
	}
	if t.notCompared > 0 {
		text += fmt.Sprintf("; %d more could not be compared", t.notCompared)
	}
	return text
}

// provenByState returns the finding for a commit that has no run or record, and whose comparison with state found no
// problem. The finding passes, unless nothing at all could be evaluated and no commit is known to have been applied.
func (c comparison) provenByState() *finding.Draft {
	counted := c.count()
	if counted.values == 0 && counted.notCompared > 0 && !c.Pipeline.Baseline.IsKnown() && !c.Pipeline.AlreadyProven {
		parts := slices.Clone(c.config.Gaps)
		for _, s := range c.subjects {
			parts = append(parts, s.Unevaluated...)
		}
		d := finding.ChangeNotProven.New("Nothing that %s deploys could be evaluated, so nothing shows that %s was applied",
			c.config.Dir, c.commit())
		if len(parts) > 0 {
			return d.WithDetails(c.unevaluatedReasons()...).WithRemedy(howToProve(parts))
		}
	}
	source := c.commit()
	at := slices.IndexFunc(c.subjects, func(s subject) bool { return s.Later != "" })
	if at >= 0 {
		source = evidence.Short(c.subjects[at].Later) + ", which contains " + source + ","
	} else if c.config.Planned {
		source = "the plan of " + source
	}
	return c.withContext(finding.CommitInState.New("state holds what %s asks for: %s", source, counted))
}

// unevaluatedReasons returns the distinct reasons why parts of the configuration could not be evaluated.
func (c comparison) unevaluatedReasons() []string {
	var reasons []string
	for _, gap := range c.config.Gaps {
		reasons = append(reasons, gap.Reasons...)
	}
	for _, s := range c.subjects {
		for _, each := range s.Unevaluated {
			reasons = append(reasons, each.Reasons...)
		}
	}
	return distinct(reasons)
}

// withContext adds notes to a passing finding: how far the branch has moved on and, if state is the only proof, which
// parts of the configuration could not be compared.
func (c comparison) withContext(d *finding.Draft) *finding.Draft {
	if c.config.Later > 0 {
		d.WithNotes(fmt.Sprintf("The branch %s has moved on by %s, to %s. This verdict is about %s alone.",
			c.Branch.Name, prose.Count(c.config.Later, "commit"), evidence.Short(c.Branch.Tip), c.commit()))
	}
	d.WithNotes(c.OlderModuleNotes()...)
	if problem := c.Pipeline.Problem; problem != nil {
		d.WithNotes(problem.Summary + ", so rollcall could not look for a record of the apply.")
	}
	if c.isApplied() {
		return d
	}
	var variables, ignored []string
	for _, s := range c.subjects {
		for _, mismatch := range s.differing {
			if mismatch.Ignored {
				ignored = append(ignored, s.ID())
			} else {
				variables = append(variables, dependencies(mismatch)...)
			}
		}
	}
	reasons := c.unevaluatedReasons()
	if len(reasons) > 0 {
		d.WithNotes("Not evaluated: " + prose.List(reasons) + ". " + c.sinceBaseline())
	}
	if len(variables) > 0 {
		d.WithNotes("State differs in values that depend on " + prose.List(distinct(variables)) +
			". The apply may have been given other inputs than rollcall. " + c.sinceBaseline())
	}
	if len(ignored) > 0 {
		d.WithNotes("State differs in arguments that ignore_changes covers, in " + prose.List(distinct(ignored)) + ".")
	}
	return d
}

// sinceBaseline says why the parts that could not be compared do not affect the verdict.
func (c comparison) sinceBaseline() string {
	baseline := c.Pipeline.Baseline
	switch {
	case c.Pipeline.AlreadyProven:
		return "An earlier verification has proved this commit."
	case baseline.Applied != "":
		return "Those parts are new, or unchanged since " + evidence.Short(baseline.Applied) + ", which was applied."
	case baseline.Commit == "":
		return "Those parts have not changed since they were added."
	case baseline.Proven:
		return "Those parts are new, or unchanged since " + evidence.Short(baseline.Commit) + ", which is proven."
	default:
		return "Those parts are new, or unchanged since " + evidence.Short(baseline.Commit) +
			". No earlier commit is known to be proven."
	}
}

// reverted reports that later commits on the branch undid the commit, or its changes to some resources. Otherwise it
// returns nil.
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

// distinct returns the names in sorted order, without duplicates.
func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
