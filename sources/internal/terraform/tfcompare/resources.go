package tfcompare

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// ResourceInState is a resource in state that is not a helm_release, with its spec as state records it.
type ResourceInState struct {
	*evidence.Resource
	Spec *desired.Spec
}

// EarlierSpec is what the branch configured for a resource, from Since until the next change.
type EarlierSpec struct {
	Spec  *desired.Spec
	Since time.Time
}

// sameArguments reports whether two instances have the same provider and arguments. It compares fingerprints, so it
// need not parse any values or manifests.
func sameArguments(a, b *tfeval.Resource) bool {
	return a == b || a.Alias == b.Alias && a.Object().Fingerprint() == b.Object().Fingerprint()
}

// closerThan reports whether this outcome matches a refreshed state, which is a copy of the live object, better than
// another outcome does. Manual edits may keep such a state from matching any commit exactly, so the differences are
// counted. The surplus breaks a tie: a field that a later commit added is not a difference from an earlier commit, only
// a surplus field.
func (o outcome) closerThan(other outcome) bool {
	return cmp.Or(cmp.Compare(len(o.unapplied()), len(other.unapplied())), cmp.Compare(o.surplusSize(), other.surplusSize())) < 0
}

// surplusSize counts the fields that only state has, including all that is nested in them.
func (o outcome) surplusSize() int {
	var size func(any) int
	size = func(data any) int {
		total := 1
		for _, child := range nested.Map(data) {
			total += size(child)
		}
		for _, child := range nested.List(data) {
			total += size(child)
		}
		return total
	}
	total := 0
	for _, d := range o.OnlyInState {
		total += size(d.Got)
	}
	return total
}

// withUncertainRemovals turns a surplus field into a difference if a recent commit configured the field, and an input
// that rollcall was not given could still configure it. Fields that were certainly removed are left to the live check.
func (c *comparison) withUncertainRemovals(ctx context.Context, s subject, o outcome) (outcome, error) {
	uncertain := slices.DeleteFunc(slices.Clone(o.OnlyInState), func(d desired.Difference) bool {
		return inputSourceOf(d.Provenance) == evidence.FromCommit
	})
	if len(uncertain) == 0 {
		return o, nil
	}
	edits, err := c.recentEdits(ctx)
	differences := slices.Clip(o.Differences)
	for _, d := range uncertain {
		if slices.ContainsFunc(edits, func(e *edit) bool {
			before := e.before.specOf(s)
			return before != nil && before.HasPath(d.Path) && !o.spec.HasPath(d.Path)
		}) {
			differences = append(differences, d)
		}
	}
	return o.withDifferences(differences), err
}

// pastOf returns what recent commits configured for a resource, newest first, starting with the spec that state
// matches.
func (c *comparison) pastOf(ctx context.Context, s subject, best outcome) ([]EarlierSpec, error) {
	if best.spec == nil || s.inState == nil || len(best.unapplied()) > 0 {
		return nil, nil
	}
	edits, err := c.recentEdits(ctx)
	past := []EarlierSpec{{Spec: best.spec, Since: c.History.Time(best.version.Commit)}}
	// note adds a version to the list. It returns false if the resource did not exist yet in that version.
	note := func(v *Version, since time.Time) bool {
		r := v.instance(s)
		if r == nil {
			return false
		}
		if last := &past[len(past)-1]; sameArguments(last.Spec.Resource, r) {
			last.Since = since
		} else {
			past = append(past, EarlierSpec{Spec: v.spec(r), Since: since})
		}
		return true
	}
	for i, e := range edits {
		isOldest := i == len(edits)-1
		if !note(e.after, e.Time) || isOldest && !note(e.before, c.History.Time(e.before.Commit)) {
			break
		}
	}
	return past, err
}

// describeObject adds to d the versions of the Kubernetes object that its mismatches and changes compare. It returns
// each version that has a sensitive part, because state may hold the secret of any of them.
func (c *comparison) describeObject(d *evidence.ConfiguredResource, s subject, best outcome, cause *historyStep) (secret []desired.Body) {
	d.Object = &evidence.ConfiguredObject{}
	objectIn := func(v *Version) map[string]any {
		var body desired.Body
		spec := v.specOf(s)
		switch {
		case spec == nil:
		case s.inState == nil:
			body = spec.Body()
		default:
			body = spec.OverlayOn(s.inState, desired.TrustKnown)
		}
		if body.Masked != nil {
			secret = append(secret, body)
		}
		return body.Object
	}
	if len(d.Mismatches) > 0 && s.inState != nil {
		d.Object.Configured, d.Object.InState = objectIn(best.version), s.inState.Body().Object
	}
	if len(d.Changes) > 0 {
		d.Object.Before, d.Object.After = objectIn(c.before), objectIn(c.landed)
	}
	if cause != nil {
		objectIn(cause.before)
	}
	// A plan does not say which part of a yaml_body is sensitive, so collect that from rollcall's own evaluation.
	if c.Plan != nil && c.evaluated != nil {
		objectIn(c.evaluated)
	}
	return secret
}

// hasEvaluatedObject reports whether rollcall's own evaluation produced a resource's object. If there is a plan,
// applied may come from the plan and is ignored.
func (c *comparison) hasEvaluatedObject(s subject, applied *desired.Spec) bool {
	if c.evaluated == nil || s.isRelease() {
		return false
	}
	if c.Plan != nil {
		applied = c.evaluated.specOf(s)
	}
	return applied != nil && applied.Kind != ""
}

// withoutKeptValues removes from a plan's typed resources and add-ons the values that the configuration does not set.
// The provider plans to keep some old values, which would otherwise look as if they were configured.
func withoutKeptValues(planned, evaluated *tfeval.Result) {
	for _, r := range planned.Resources {
		declaration := evaluated.Resource(r.Address)
		if r.Type == provider.Addon && declaration != nil && lacksConfiguration(declaration) {
			delete(r.Arguments, evidence.AddonConfiguration)
		}
		if _, isMapped := provider.MappingOf(r.Type, r.Object()); !isMapped || declaration == nil {
			continue
		}
		for name, argument := range r.Arguments {
			if written, isWritten := declaration.Arguments[name]; isWritten {
				argument.Value = provider.OnlyAsWritten(argument.Value, written.Value)
				r.Arguments[name] = argument
			}
		}
	}
}

// lacksConfiguration reports whether an add-on has no configuration_values, whatever inputs the apply is given.
func lacksConfiguration(addon *tfeval.Resource) bool {
	written := addon.Arguments[evidence.AddonConfiguration].Value
	text, _ := written.Text()
	return written.Known() && text == "" && inputSourceOf(written.Provenance()) == evidence.FromCommit
}
