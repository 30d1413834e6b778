package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// needsProof reports whether a part of the configuration that cannot be evaluated keeps state from proving the commit.
// In general it does if the part was edited since the baseline, and no run or record shows that the edit was applied.
func (c comparison) needsProof(part evidence.Unevaluated) bool {
	switch {
	case c.isApplied() || c.Pipeline.AlreadyProven || part.Ignored:
		return false
	case part.Needs == evidence.NeedsFix && !c.Pipeline.Baseline.IsKnown():
		// Terraform may reject this part too, and no apply is known to have succeeded with it.
		return true
	}
	return part.Changed && !part.Added
}

// judgeUnevaluated reports the parts that cannot be evaluated and need a proof, or returns nil. whole is the name to
// use when an entire resource or root cannot be evaluated, such as "this release".
func (c comparison) judgeUnevaluated(parts []evidence.Unevaluated, whole string) *finding.Draft {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part evidence.Unevaluated) bool { return !c.needsProof(part) })
	if len(parts) == 0 {
		return nil
	}
	var names, details []string
	var values evidence.FieldSet
	for _, each := range parts {
		if len(each.Path) > 0 {
			values.Add(each.Field)
		}
	}
	for _, each := range parts {
		name := cmp.Or(each.Address, each.String(), whole)
		// If both a map and a value inside it are unknown, the value is the cause, so name only the value.
		if !values.HasBelow(each.Field) {
			names, details = append(names, name), append(details, fmt.Sprintf("%s: %s", name, prose.List(each.Reasons)))
		}
	}
	d := finding.ChangeNotProven.New("%s changed %s, and state cannot show whether that was applied",
		c.changingCommit(), prose.List(distinct(names)))
	if !parts[0].Changed {
		d = finding.ChangeNotProven.New("Nothing shows that %s was applied, since %s cannot be evaluated",
			c.commit(), prose.List(distinct(names)))
	}
	d.Location = parts[0].Location
	return d.WithDetails(distinct(details)...).WithRemedy(howToProve(parts))
}

// changingCommit returns the subject of a sentence about a change: "Commit abc1234", or "A commit since def5678" if
// several commits have landed since the baseline.
func (c comparison) changingCommit() string {
	if baseline := c.Pipeline.Baseline; baseline.Distance > 1 && baseline.Commit != "" {
		return "A commit since " + evidence.Short(baseline.Commit)
	}
	return "Commit " + c.commit()
}

// howToProve returns the one step that would prove all the parts. If they need different inputs, that step is to record
// the apply.
func howToProve(parts []evidence.Unevaluated) string {
	needs := parts[0].Needs
	var variables []string
	for _, part := range parts {
		variables = append(variables, part.Variables...)
		if part.Needs != needs && needs != evidence.NeedsFix {
			needs = evidence.NeedsRecord
		}
	}
	switch needs {
	case evidence.NeedsFix:
		return "Terraform may refuse this too. Run a plan to check, and fix any error. If Terraform does apply it, " + orRecord
	case evidence.NeedsVariable:
		return "To prove it, give " + prose.List(distinct(variables)) + " with --var or --var-file, or " + orRecord
	case evidence.NeedsVarFile:
		return "To prove it, name this environment's var files with --var-file, or " + orRecord
	case evidence.NeedsModules:
		return "To prove it, give rollcall the access that `init` has to that module, or " + orRecord
	case evidence.NeedsWorkspaceName:
		return "To prove it, set TF_WORKSPACE, or " + orRecord
	case evidence.NeedsRecord:
	}
	return "To prove it, " + orRecord
}

// unsent reports a write-only argument that was changed without raising its revision, or returns nil. Terraform never
// sends such a change, so a successful run or a recorded apply does not clear the finding.
func (c comparison) unsent(s subject) *finding.Draft {
	if len(s.Unsent) == 0 || c.Pipeline.AlreadyProven {
		return nil
	}
	first, code := s.Unsent[0], finding.ChangeNotProven
	if first.Known {
		code = finding.ChangeNotSeen
	}
	d := code.New("Commit %s changed %s of %s but not its revision, so Terraform does not send it",
		evidence.Short(first.Commit), first.Argument, s.Address)
	d.Location = first.Location
	return s.attribute(d.WithRemedy("Increase the revision or version argument that goes with " + first.Argument + ", and apply."))
}

// ignoredUnknowns warns about changes that cannot be evaluated, and that Terraform will not apply because of
// ignore_changes.
func (c comparison) ignoredUnknowns(s subject) *finding.Draft {
	var names []string
	for _, part := range s.Unevaluated {
		if part.Changed && part.Ignored && !part.Added {
			names = append(names, part.String())
		}
	}
	if len(names) == 0 {
		return nil
	}
	return s.attribute(finding.ChangeHadNoEffect.New("%s changed %s, but ignore_changes keeps Terraform from applying that",
		c.changingCommit(), prose.List(distinct(names))).
		WithRemedy("Take the argument out of ignore_changes in the lifecycle block, and apply."))
}
