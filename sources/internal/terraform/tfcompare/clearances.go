package tfcompare

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// clearanceBuilder collects the clearances of one release's values from several versions of the configuration. A
// clearance tells redaction how safe it is to show a value in a report.
type clearanceBuilder struct {
	subject    subject
	clearances secrecy.Clearances
	// newer holds the specs that have been added so far. Versions are added newest first.
	newer []*desired.Spec
	// baseline is the release's spec before the change, or nil.
	baseline *desired.Spec
}

// keepVariablesSensitive evaluates the versions again if they disagree on whether a root variable is sensitive, this
// time treating the variable as sensitive in all of them. Every version is given the variable's current value, and that
// value is still a secret in a commit that does not mark it as one.
func (c *comparison) keepVariablesSensitive(ctx context.Context) error {
	var marked, unmarked []string
	for _, v := range append([]*Version{c.evaluated, c.landed, c.before}, c.laterVersions...) {
		if v == nil {
			continue
		}
		for name, isSensitive := range v.Variables {
			if isSensitive {
				marked = append(marked, name)
			} else {
				unmarked = append(unmarked, name)
			}
		}
	}
	disputed := slices.DeleteFunc(marked, func(name string) bool {
		return !slices.Contains(unmarked, name) || slices.Contains(c.Input.Sensitive, name)
	})
	if len(disputed) == 0 {
		return nil
	}
	c.Evaluator = c.withVarFiles(c.VarFiles...)
	c.Input.Sensitive = sortedUnion(c.Input.Sensitive, disputed)
	return c.evaluate(ctx)
}

// recordClearances tells redaction which values of each release in state the configuration shows to be harmless, and
// which it marks as sensitive.
func (r *Result) recordClearances(c *comparison) {
	r.comparison, r.clearanceBuilders = c, map[*evidence.ReleaseInState]*clearanceBuilder{}
	subjects := map[*evidence.ReleaseInState]subject{}
	for _, s := range c.inState {
		subjects[s.release] = s
	}
	for _, d := range r.Releases {
		if d.InState == nil {
			continue
		}
		b := c.newClearanceBuilder(subjects[d.InState])
		r.clearanceBuilders[d.InState], d.Inputs.Clearances = b, b.clearances
		// If the apply that was to mark a value as sensitive failed, state lacks the mark, so take it from the
		// configuration.
		for _, spec := range b.newer {
			markSecrets(&d.Inputs, spec)
		}
	}
}

// newClearanceBuilder collects the clearances of a release's values at the later commits, the commit and the baseline.
func (c *comparison) newClearanceBuilder(s subject) *clearanceBuilder {
	b := &clearanceBuilder{subject: s, clearances: secrecy.Clearances{}}
	if c.before != nil {
		b.baseline = c.before.specOf(s)
	}
	for _, later := range slices.Backward(c.laterVersions) {
		b.addCurrent(later)
	}
	b.addCurrent(c.evaluated)
	b.addCurrent(c.landed)
	b.addEarlier(c.before)
	return b
}

// addCurrent adds the values of a version that may be the one that Terraform applied.
func (b *clearanceBuilder) addCurrent(v *Version) {
	b.add(v, func(p value.Provenance) secrecy.Clearance {
		if v.isHarmless(p) {
			return secrecy.KnownHarmless
		}
		return secrecy.NotMarked
	})
}

// addEarlier adds the values of an earlier version, but clears only those that are stored in git. An earlier version is
// evaluated with the current inputs, and those may have been declared sensitive since.
func (b *clearanceBuilder) addEarlier(v *Version) {
	b.add(v, func(p value.Provenance) secrecy.Clearance {
		if v.isInGit(p) {
			return secrecy.KnownHarmless
		}
		return secrecy.NotCleared
	})
}

// add records a clearance for each of a version's values that is not sensitive. clearanceOf decides which clearance a
// value gets. Versions must be added newest first.
func (b *clearanceBuilder) add(v *Version, clearanceOf func(value.Provenance) secrecy.Clearance) {
	if v == nil {
		return
	}
	spec := v.specOf(b.subject)
	if spec == nil || slices.Contains(b.newer, spec) {
		return
	}
	for _, leaf := range spec.Leaves() {
		key := secrecy.NewLeaf(leaf.Path.Fields(), leaf.Value)
		// If a newer version has a sensitive value at the same path, this may be the same secret.
		madeSensitive := func(newer *desired.Spec) bool { return newer.Source(leaf.Path).Provenance.Sensitive() }
		if b.clearances[key] != secrecy.KnownHarmless && !leaf.Provenance.Sensitive() && !slices.ContainsFunc(b.newer, madeSensitive) &&
			!b.wasSensitive(v, leaf.Path, leaf.Provenance) {
			b.clearances.Add(key, clearanceOf(leaf.Provenance))
		}
	}
	for _, line := range spec.NonSensitiveLines() {
		if clearanceOf(line.Provenance) == secrecy.KnownHarmless && !b.wasSensitive(v, line.Path, line.Provenance) {
			b.clearances.Add(secrecy.NewLeaf(line.Path.Fields(), line.Value), secrecy.KnownHarmless)
		}
	}
	b.newer = append(b.newer, spec)
}

// wasSensitive reports whether a value comes from outside git and is at a path where the baseline had a sensitive
// value. The two may be the same secret.
func (b *clearanceBuilder) wasSensitive(v *Version, path fieldpath.Path, p value.Provenance) bool {
	return b.baseline != nil && !v.isInGit(p) && b.baseline.Source(path).Provenance.Sensitive()
}

// isHarmless reports whether every source of a value is known to hold no secret. Another resource's attribute does not
// qualify, because only the provider's schema says whether it is sensitive. Nor does a file that is not in git, because
// it may be kept out of git for a reason.
func (v *Version) isHarmless(p value.Provenance) bool {
	return v.files != nil && !p.Sensitive() && !p.State() &&
		!slices.ContainsFunc(p.Files(), func(file string) bool { return !v.has(file) && !tfeval.Downloaded(file) })
}

// isInGit reports whether a value is harmless and comes from the repository alone, so that anyone who can read the
// repository can already read the value.
func (v *Version) isInGit(p value.Provenance) bool {
	fromOutside := slices.ContainsFunc(p.Variables(), func(variable value.Variable) bool {
		return variable.Origin.IsExplicit() && variable.Origin != value.VarFile
	})
	return v.isHarmless(p) && !fromOutside
}

// markSecrets marks the values that are sensitive, whether or not they could be evaluated.
func markSecrets(inputs *evidence.Inputs, spec *desired.Spec) {
	var sensitive []fieldpath.Path
	for _, leaf := range spec.Leaves() {
		if leaf.Provenance.Sensitive() {
			sensitive = append(sensitive, leaf.Path)
		}
	}
	for _, unknown := range spec.Unknown {
		if !unknown.Open && unknown.Provenance.Sensitive() {
			sensitive = append(sensitive, unknown.Path)
		}
	}
	markPaths(inputs, sensitive)
}

// Clearances returns the clearances that the configuration gives to a release's values. It adds earlier commits, newest
// first, until enough returns true. A commit that cannot be read clears nothing.
func (r *Result) Clearances(
	ctx context.Context, release *evidence.ReleaseInState, enough func(secrecy.Clearances) bool,
) secrecy.Clearances {
	recent := r.clearanceBuilders[release]
	if recent == nil {
		return nil
	}
	c := r.comparison
	if c.evaluated == nil || enough(recent.clearances) {
		return recent.clearances
	}
	b := &clearanceBuilder{subject: recent.subject, clearances: maps.Clone(recent.clearances), newer: slices.Clone(recent.newer)}
	_ = c.walkBack(ctx, c.Commit, c.recentHistory(), func(s historyStep) bool {
		b.addEarlier(s.before)
		return !enough(b.clearances)
	})
	return b.clearances
}
