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

// ledger gathers the values of one release that versions of the configuration vouch for.
type ledger struct {
	subject  subject
	accounts secrecy.Clearances
	// newer holds the intents that were added so far.
	newer []*desired.Spec
	// baseline is the intent before the change, or nil.
	baseline *desired.Spec
}

// keepVariablesSensitive evaluates again if the versions disagree on whether a root variable is sensitive.
// All get today's value for it, which does not stop being a secret when a commit stops saying so.
func (c *comparison) keepVariablesSensitive(ctx context.Context) error {
	var marked, unmarked []string
	for _, v := range append([]*Version{c.ours, c.landed, c.before}, c.laterVersions...) {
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
	c.Evaluator = c.with(c.VarFiles...)
	c.Input.Sensitive = sortedUnion(c.Input.Sensitive, disputed)
	return c.evaluate(ctx)
}

// account tells redaction what the configuration says of the values of each release in state.
func (r *Result) account(c *comparison) {
	r.comparison, r.ledgers = c, map[*evidence.ReleaseInState]*ledger{}
	subjects := map[*evidence.ReleaseInState]subject{}
	for _, s := range c.inState {
		subjects[s.stored] = s
	}
	for _, d := range r.Releases {
		if d.InState == nil {
			continue
		}
		l := c.newLedger(subjects[d.InState])
		r.ledgers[d.InState], d.Inputs.Clearances = l, l.accounts
		// State lacks the marks that a failed apply was to bring.
		for _, intent := range l.newer {
			markSecrets(&d.Inputs, intent)
		}
	}
}

// newLedger accounts for a release's values at the commit, at the baseline and at later commits.
func (c *comparison) newLedger(s subject) *ledger {
	l := &ledger{subject: s, accounts: secrecy.Clearances{}}
	if c.before != nil {
		l.baseline = c.before.find(s)
	}
	for _, later := range slices.Backward(c.laterVersions) {
		l.addCurrent(later)
	}
	l.addCurrent(c.ours)
	l.addCurrent(c.landed)
	l.addEarlier(c.before)
	return l
}

// addCurrent is for a version that may be the applied one.
func (l *ledger) addCurrent(v *Version) {
	l.add(v, func(p value.Provenance) secrecy.Clearance {
		if v.clears(p) {
			return secrecy.KnownHarmless
		}
		return secrecy.NotMarked
	})
}

// addEarlier takes only what git holds. An earlier version is evaluated with today's inputs, which
// may since have been declared sensitive.
func (l *ledger) addEarlier(v *Version) {
	l.add(v, func(p value.Provenance) secrecy.Clearance {
		if v.committed(p) {
			return secrecy.KnownHarmless
		}
		return secrecy.NotCleared
	})
}

// add takes versions newest first. accountOf judges a value that is not sensitive.
func (l *ledger) add(v *Version, accountOf func(value.Provenance) secrecy.Clearance) {
	if v == nil {
		return
	}
	intent := v.find(l.subject)
	if intent == nil || slices.Contains(l.newer, intent) {
		return
	}
	for _, leaf := range intent.Leaves() {
		key := secrecy.NewLeaf(leaf.Path.Fields(), leaf.Value)
		// A value that has since been made sensitive may be the same one.
		madeSensitive := func(newer *desired.Spec) bool { return newer.Source(leaf.Path).Provenance.Sensitive() }
		if l.accounts[key] != secrecy.KnownHarmless && !leaf.Provenance.Sensitive() && !slices.ContainsFunc(l.newer, madeSensitive) &&
			!l.wasSensitive(v, leaf.Path, leaf.Provenance) {
			l.accounts.Add(key, accountOf(leaf.Provenance))
		}
	}
	for _, line := range intent.ClearLines() {
		if accountOf(line.Provenance) == secrecy.KnownHarmless && !l.wasSensitive(v, line.Path, line.Provenance) {
			l.accounts.Add(secrecy.NewLeaf(line.Path.Fields(), line.Value), secrecy.KnownHarmless)
		}
	}
	l.newer = append(l.newer, intent)
}

// wasSensitive reports whether a value that git does not hold is where the baseline had a secret. It may be the same one.
func (l *ledger) wasSensitive(v *Version, path fieldpath.Path, p value.Provenance) bool {
	return l.baseline != nil && !v.committed(p) && l.baseline.Source(path).Provenance.Sensitive()
}

// clears reports whether all that a value comes from is known to be harmless. Only a provider's
// schema says so of another resource's attribute, and a file outside git may be kept out for a reason.
func (v *Version) clears(p value.Provenance) bool {
	return v.files != nil && !p.Sensitive() && !p.State() &&
		!slices.ContainsFunc(p.Files(), func(file string) bool { return !v.has(file) && !tfeval.Downloaded(file) })
}

// committed reports whether anyone who can read the repository can read a value.
func (v *Version) committed(p value.Provenance) bool {
	fromOutside := slices.ContainsFunc(p.Variables(), func(variable value.Variable) bool {
		return variable.Origin.IsExplicit() && variable.Origin != value.VarFile
	})
	return v.clears(p) && !fromOutside
}

// markSecrets marks the values that are sensitive, whether or not they could be evaluated.
func markSecrets(inputs *evidence.Inputs, intent *desired.Spec) {
	for _, leaf := range intent.Leaves() {
		if leaf.Provenance.Sensitive() {
			inputs.Sensitive = secrecy.MergeMarks(inputs.Sensitive, marked(leaf.Path))
		}
	}
	for _, unknown := range intent.Unknown {
		if !unknown.Open && unknown.Provenance.Sensitive() {
			inputs.Sensitive = secrecy.MergeMarks(inputs.Sensitive, marked(unknown.Path))
		}
	}
}

// Clearances returns what the configuration vouches for among a release's values. It goes back through
// history until enough is satisfied. A commit that cannot be read vouches for nothing.
func (r *Result) Clearances(ctx context.Context, stored *evidence.ReleaseInState, enough func(secrecy.Clearances) bool) secrecy.Clearances {
	recent := r.ledgers[stored]
	if recent == nil {
		return nil
	}
	c := r.comparison
	if c.ours == nil || enough(recent.accounts) {
		return recent.accounts
	}
	l := &ledger{subject: recent.subject, accounts: maps.Clone(recent.accounts), newer: slices.Clone(recent.newer)}
	_ = c.earlier(ctx, c.Commit, c.recentHistory(), func(s step) bool {
		l.addEarlier(s.before)
		return !enough(l.accounts)
	})
	return l.accounts
}
