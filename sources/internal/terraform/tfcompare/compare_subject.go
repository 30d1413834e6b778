package tfcompare

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// This file compares one release or Kubernetes object with state, and gathers the evidence about it.

// compareSubject compares one resource with state. It returns the evidence for the checks, and the declaration that
// state matches best.
func (c *comparison) compareSubject(ctx context.Context, s subject) (*evidence.ConfiguredResource, Declaration, error) {
	atCommit := c.configured.againstState(s)
	best, err := c.withUncertainRemovals(ctx, s, c.bestMatch(s, atCommit))
	if err == nil {
		err = c.checkPlan(ctx, s, best)
	}
	if err != nil {
		return nil, Declaration{}, err
	}
	var change outcome
	if c.knowsChange() {
		change = c.landed.against(c.before, s)
	}
	d := &evidence.ConfiguredResource{
		Address: s.address, Namespace: s.namespace, Name: s.name, InState: s.release,
		Block: c.configured.block(s), Compared: countCompared(best),
	}
	if !s.isRelease() {
		d.Type = s.resourceType
	}
	// Report no change of type if state has the type that a later commit gives the resource.
	hasTypeInState := func(v *Version) bool { return v.instance(s) != nil && v.typeChange(s) == nil }
	if c.evaluated != nil && !slices.ContainsFunc(c.laterVersions, hasTypeInState) {
		d.TypeChange = c.evaluated.typeChange(s)
	}
	if best.version != c.configured {
		d.Later = best.version.Commit
	}
	found, err := c.findCause(ctx, s, best)
	if err != nil {
		return nil, Declaration{}, err
	}
	d.Earlier = found.earlier
	if found.cause != nil {
		d.IntroducedBy = found.cause.commit
	}
	d.Mismatches = c.mismatchesOf(s, best, change, found)
	d.Unevaluated = c.unevaluatedParts(s, best, atCommit, d.Block)
	if c.knowsChange() {
		c.addChanges(d, s, change)
	}
	if d.Removed, err = c.removedValues(ctx, s, best); err != nil {
		return nil, Declaration{}, err
	}
	applied := Declaration{Spec: best.spec, Block: cmp.Or(best.version.block(s), d.Block)}
	if provider.WritesObject(s.resourceType) {
		applied.Sensitive = c.describeObject(d, s, best, found.cause)
		applied.Past, err = c.pastOf(ctx, s, best)
	} else {
		c.describeValues(d, s, best, change)
	}
	return d, applied, cmp.Or(err, c.dateMismatches(ctx, s, d))
}

// mismatchesOf turns a resource's differences from state into evidence. change is the change since the baseline.
func (c *comparison) mismatchesOf(s subject, best, change outcome, found differenceOrigins) (mismatches []evidence.Mismatch) {
	if len(best.Differences) == 0 {
		return nil
	}
	var outdated evidence.FieldSet
	for _, field := range found.outdated {
		outdated.Add(field)
	}
	var withOlderModules outcome
	if c.withOlderModules != nil {
		withOlderModules = c.withOlderModules.againstState(s)
	}
	// The baseline and lastApplied are usually the same commit.
	sinceApplied, knowsSinceApplied := change, c.lastApplied != nil && c.landed != nil
	if knowsSinceApplied && c.lastApplied != c.before {
		sinceApplied = c.landed.against(c.lastApplied, s)
	}
	for _, difference := range best.Differences {
		m := best.mismatch(difference, s, found.cause)
		matchesEarlierCommit := outdated.Overlaps(m.Field) && (c.NextApply || !c.modules.isAmbiguous(difference))
		m.Outdated = matchesEarlierCommit || c.withOlderModules != nil && withOlderModules.agreesOn(difference)
		m.Changed = !knowsSinceApplied || sinceApplied.touches(m.Field)
		mismatches = append(mismatches, m)
	}
	return mismatches
}

// describeValues gives redaction the values that a release's mismatches and changes quote.
func (c *comparison) describeValues(d *evidence.ConfiguredResource, s subject, best, change outcome) {
	addInputs(&d.Inputs, best)
	addInputs(&d.Inputs, change)
	if c.knowsChange() {
		addValues(&d.Inputs, c.before.specOf(s))
	}
}

// bestMatch returns the given outcome, or the outcome of a later commit if state matches that commit better.
func (c *comparison) bestMatch(s subject, best outcome) outcome {
	for _, version := range c.laterVersions {
		if len(best.unapplied())+len(best.OnlyInState) == 0 {
			break
		}
		later := version.againstState(s)
		if best.spec != nil && later.spec != nil && best.spec.Refreshed() && later.spec.Refreshed() {
			if later.closerThan(best) {
				best = later
			}
			continue
		}
		closer := len(best.certain()) > 0 || len(later.unapplied()) < len(best.unapplied())
		if len(later.certain()) == 0 && closer {
			best = later
		}
	}
	return best
}

// addChanges records what has changed in a resource since the baseline, whether state has each change, and whether
// later commits revert the changes.
func (c *comparison) addChanges(d *evidence.ConfiguredResource, s subject, change outcome) {
	if then := c.before.specOf(s); change.spec != nil && then != nil {
		for _, override := range desired.OverriddenChanges(change.spec, then) {
			d.Overridden = append(d.Overridden, evidence.Override{
				Path: override.Path, Argument: override.By.Argument, Location: blockAt(override.By.Location),
			})
		}
	}
	if removal := c.landed.Removal(c.landed.AddressAfterMoves(s.address)); removal != nil {
		d.Forgotten = !removal.Destroy
	}
	if len(change.Differences) == 0 {
		return
	}
	againstState := c.landed.againstState(s)
	cause := &historyStep{commit: c.Landing, changed: c.changed, before: c.before}
	for _, difference := range change.Differences {
		isInState := againstState.agreesOn(difference)
		d.Changes = append(d.Changes, evidence.Change{Mismatch: change.mismatch(difference, s, cause), InState: isInState})
	}
	if len(c.laterVersions) > 0 {
		tip := c.laterVersions[len(c.laterVersions)-1]
		d.Reverted = tip.against(c.before, s).agreesOn(change.Differences...)
	}
}
