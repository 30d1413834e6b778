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

// ResourceInState is a resource in state that is not a helm_release, with what state holds of it.
type ResourceInState struct {
	*evidence.Resource
	Spec *desired.Spec
}

// EarlierSpec is what the branch asked of a resource, from some time until the next change.
type EarlierSpec struct {
	Spec  *desired.Spec
	Since time.Time
}

// sameArguments reports whether two instances ask for the same, without parsing what they hold.
func sameArguments(a, b *tfeval.Resource) bool {
	return a == b || a.Alias == b.Alias && a.Object().Fingerprint() == b.Object().Fingerprint()
}

// closerThan compares two outcomes for a state that is a copy of the cluster. Hand edits may keep
// it from matching any commit, and a field that a later commit added is only surplus to an earlier one.
func (o outcome) closerThan(other outcome) bool {
	return cmp.Or(cmp.Compare(len(o.unapplied()), len(other.unapplied())), cmp.Compare(o.surplusSize(), other.surplusSize())) < 0
}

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
	for _, d := range o.Surplus {
		total += size(d.Got)
	}
	return total
}

// withDoubtfulRemovals counts as differences the surplus fields that a recent commit asked for, and
// that other inputs than ours could still ask for. The live check has those that are certain.
func (c *comparison) withDoubtfulRemovals(ctx context.Context, s subject, o outcome) (outcome, error) {
	doubtful := slices.DeleteFunc(slices.Clone(o.Surplus), func(d desired.Difference) bool {
		return doubtOf(d.Provenance) == evidence.FromCommit
	})
	if len(doubtful) == 0 {
		return o, nil
	}
	edits, err := c.recentEdits(ctx)
	for _, d := range doubtful {
		if slices.ContainsFunc(edits, func(e *edit) bool {
			before := e.before.find(s)
			return before != nil && before.Declares(d.Path) && !o.intent.Declares(d.Path)
		}) {
			o.Differences = append(slices.Clip(o.Differences), d)
		}
	}
	return o, err
}

// pastOf returns what recent commits asked of a resource, newest first, beginning with what state matches.
func (c *comparison) pastOf(ctx context.Context, s subject, best outcome) ([]EarlierSpec, error) {
	if best.intent == nil || s.held == nil || len(best.unapplied()) > 0 {
		return nil, nil
	}
	edits, err := c.recentEdits(ctx)
	past := []EarlierSpec{{Spec: best.intent, Since: c.History.Time(best.version.Commit)}}
	// note reports false once the resource did not yet exist.
	note := func(v *Version, since time.Time) bool {
		r := v.instance(s)
		if r == nil {
			return false
		}
		if last := &past[len(past)-1]; sameArguments(last.Spec.Resource, r) {
			last.Since = since
		} else {
			past = append(past, EarlierSpec{Spec: v.intent(r), Since: since})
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

// describeObject adds the objects that a resource's mismatches and changes are between. It returns
// each version in which something is sensitive, since state may hold the secret of any of them.
func (c *comparison) describeObject(d *evidence.ConfiguredResource, s subject, best outcome, cause *step) (secret []desired.Body) {
	d.Object = &evidence.ConfiguredObject{}
	objectIn := func(v *Version) map[string]any {
		var body desired.Body
		switch intent := v.find(s); {
		case intent == nil:
		case s.held == nil:
			body = intent.Body()
		default:
			body = intent.Over(s.held, desired.TrustKnown)
		}
		if body.Masked != nil {
			secret = append(secret, body)
		}
		return body.Object
	}
	if len(d.Mismatches) > 0 && s.held != nil {
		d.Object.Configured, d.Object.InState = objectIn(best.version), s.held.Body().Object
	}
	if len(d.Changes) > 0 {
		d.Object.Before, d.Object.After = objectIn(c.before), objectIn(c.landed)
	}
	if cause != nil {
		objectIn(cause.before)
	}
	// A plan does not say which part of a yaml_body is sensitive.
	if c.Plan != nil && c.ours != nil {
		objectIn(c.ours)
	}
	return secret
}

// evaluated reports whether our own evaluation has a resource's object. applied may be a plan's.
func (c *comparison) evaluated(s subject, applied *desired.Spec) bool {
	if c.ours == nil || s.isRelease() {
		return false
	}
	if c.Plan != nil {
		applied = c.ours.find(s)
	}
	return applied != nil && applied.Kind != ""
}

// withoutKeptValues takes out of a plan's typed resources and add-ons what the configuration does not set. The
// provider plans to keep some of that, which would make it look wanted.
func withoutKeptValues(planned, ours *tfeval.Result) {
	for _, r := range planned.Resources {
		twin := ours.Resource(r.Address)
		if r.Type == provider.Addon && twin != nil && lacksConfiguration(twin) {
			delete(r.Arguments, evidence.AddonConfiguration)
		}
		if _, isMapped := provider.MappingOf(r.Type, r.Object()); !isMapped || twin == nil {
			continue
		}
		for name, argument := range r.Arguments {
			if written, isWritten := twin.Arguments[name]; isWritten {
				argument.Value = provider.OnlyAsWritten(argument.Value, written.Value)
				r.Arguments[name] = argument
			}
		}
	}
}

// lacksConfiguration reports whether an add-on has no configuration_values, whatever the inputs.
func lacksConfiguration(addon *tfeval.Resource) bool {
	written := addon.Arguments[evidence.AddonConfiguration].Value
	text, _ := written.Text()
	return written.Known() && text == "" && doubtOf(written.Provenance()) == evidence.FromCommit
}
