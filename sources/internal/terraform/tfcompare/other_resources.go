package tfcompare

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// otherResource is a resource instance of any type. It is followed through commits by its address in state.
type otherResource struct {
	*tfeval.Resource
	// inState is nil if state lacks the resource.
	inState *tfstate.Instance
	// reachesCluster means that rollcall verifies the resource itself, or that a verified resource refers to it.
	reachesCluster bool
}

// in returns the resource as another version declares it, or nil.
func (o otherResource) in(v *Version) *tfeval.Resource {
	if o.inState != nil {
		return v.Instance(v.AddressAfterMoves(o.inState.Address))
	}
	return v.Instance(o.Address)
}

// attributes returns the attributes in state whose names wanted accepts, or all of them if it is nil.
func (o otherResource) attributes(wanted func(name string) bool) value.Value {
	return value.FromJSON(o.inState.SomeAttributes(wanted), o.inState.Sensitive)
}

// otherComparison compares the arguments of every type of resource with state. now is the commit as evaluator sees it,
// which may cover more resource types than the main comparison does.
type otherComparison struct {
	*comparison
	evaluator *Evaluator
	now       *Version
	// edits holds the changes since the baseline, newest first.
	edits []*edit
}

// compareOthers compares with state what the specs of releases and objects do not cover: their remaining arguments, the
// resources that they refer to, and node groups. For a resource that the cluster does not depend on, it reports only a
// change since the baseline that state certainly lacks.
func (c *comparison) compareOthers(ctx context.Context, into *evidence.Configuration) error {
	if c.evaluated == nil || c.Input.Others == nil {
		return nil
	}
	o := c.withEveryType(ctx)
	var found []*evidence.ConfiguredResource
	for _, r := range o.resources(o.now) {
		into.ChangesInfrastructure = into.ChangesInfrastructure || r.reachesCluster && !c.Input.Wanted(r.Type) && o.isEdited(r)
		d := &evidence.ConfiguredResource{Address: r.Address, Type: r.Type, Block: o.now.declaringBlock(r.Calls, r.Location)}
		if r.inState == nil {
			o.compareAbsent(ctx, d, r)
		} else if err := o.compareArguments(ctx, d, r); err != nil {
			return err
		}
		if r.inState != nil && o.Input.Others(r.Type) {
			d.Compared = len(r.Arguments)
		}
		found = append(found, d)
	}
	found = slices.Concat(found, o.removed(ctx), c.changedProviders())
	into.Others = slices.DeleteFunc(found, func(d *evidence.ConfiguredResource) bool {
		return d.Compared+len(d.Mismatches)+len(d.Unevaluated)+len(d.Unsent) == 0 && !d.Tainted
	})
	return ctx.Err()
}

// isEdited reports whether a resource has changed since the baseline.
func (o otherComparison) isEdited(r otherResource) bool {
	return slices.ContainsFunc(o.edits, func(e *edit) bool { return !sameInstance(r.Resource, r.in(e.before)) })
}

// withEveryType returns a comparison of every resource in the root, if a file that the root uses has changed since the
// baseline. Otherwise, or if the whole root exceeds the evaluator's limits, it returns a narrow comparison of only the
// resources that reach the cluster.
func (c *comparison) withEveryType(ctx context.Context) otherComparison {
	narrow := otherComparison{comparison: c, evaluator: c.Evaluator, now: c.evaluated, edits: c.sinceBaseline}
	if len(c.sinceBaseline) == 0 || c.OnlyReleases {
		return narrow
	}
	all := c.withVarFiles(c.VarFiles...)
	all.Input.Wanted, all.Input.Others = func(string) bool { return false }, func(string) bool { return true }
	commits := []string{c.Commit}
	for _, e := range c.sinceBaseline {
		commits = append(commits, e.before.Commit)
	}
	versions := parallel.Map(commits, func(commit string) *Version {
		version, _ := all.At(ctx, commit)
		return version
	})
	if slices.Contains(versions, nil) {
		return narrow
	}
	wide := otherComparison{comparison: c, evaluator: all, now: versions[0]}
	for i, e := range c.sinceBaseline {
		wide.edits = append(wide.edits, &edit{historyStep: historyStep{commit: e.commit, before: versions[i+1]}, Edit: e.Edit})
	}
	return wide
}

// withState pairs each of a version's resource instances with its instance in state.
func (e *Evaluator) withState(v *Version) []otherResource {
	byAddress := map[string]*tfstate.Instance{}
	for _, instance := range e.Input.State {
		if address := v.AddressAfterMoves(instance.Address); byAddress[address] == nil || address == instance.Address {
			byAddress[address] = instance
		}
	}
	var all []otherResource
	for _, r := range slices.Concat(v.Resources, v.Others) {
		all = append(all, otherResource{Resource: r, inState: byAddress[r.Address]})
	}
	return all
}

// resources is like withState, but leaves out the releases that are not to be verified and sets reachesCluster.
func (o otherComparison) resources(v *Version) []otherResource {
	var all []otherResource
	for _, r := range o.withState(v) {
		if verified := o.evaluated.Resource(r.Address); verified != nil && r.Type == provider.HelmRelease {
			if spec := o.evaluated.spec(verified); !o.Selects(spec.Namespace.Value, spec.Name.Value) {
				continue
			}
		}
		r.reachesCluster = o.evaluated.Instance(r.Address) != nil
		all = append(all, r)
	}
	return all
}

// affectsVerdict reports whether a mismatch in the resource counts towards the verdict.
func (o otherResource) affectsVerdict(m evidence.Mismatch) bool {
	return o.reachesCluster || m.InputSource == evidence.FromCommit
}

// anyLater reports whether a later commit of the branch passes a test.
func (o otherComparison) anyLater(ctx context.Context, test func(*Version) bool) bool {
	return slices.ContainsFunc(o.laterVersions, func(later *Version) bool {
		version, err := o.evaluator.At(ctx, later.Commit)
		return err == nil && test(version)
	})
}

// compareAbsent adds a mismatch for an instance that state lacks but should have. It skips releases and objects, whose
// existence compareSubject checks.
func (o otherComparison) compareAbsent(ctx context.Context, d *evidence.ConfiguredResource, r otherResource) {
	m := mismatchOf(evidence.Field{}, r.Existence)
	m.GotAbsent, m.Location = true, d.Block
	addsResource := func(e *edit) bool { return r.in(e.before) == nil && e.before.GapCovering(r.Address) == nil }
	if at := slices.IndexFunc(o.edits, addsResource); at >= 0 {
		m.Changed, m.Outdated, d.IntroducedBy = true, true, o.edits[at].commit
	}
	isDue := m.Changed || r.reachesCluster && m.InputSource == evidence.FromCommit
	isGoneLater := func(later *Version) bool { return r.in(later) == nil }
	if isDue && r.affectsVerdict(m) && !o.Input.Wanted(r.Type) && !o.anyLater(ctx, isGoneLater) {
		d.Mismatches = append(d.Mismatches, m)
	}
}

// removed lists the instances that state has, and that the branch has stopped declaring since the baseline.
func (o otherComparison) removed(ctx context.Context) []*evidence.ConfiguredResource {
	var found []*evidence.ConfiguredResource
	seen := map[*tfstate.Instance]bool{}
	for _, e := range o.edits {
		for _, r := range o.resources(e.before) {
			// A narrow evaluation lists a resource only while something refers to it, so its absence does not show a
			// removal.
			if r.inState == nil || seen[r.inState] || o.Input.Wanted(r.Type) || !o.evaluator.Input.Others(r.Type) {
				continue
			}
			seen[r.inState], r.reachesCluster = true, o.Input.Others(r.Type)
			mayKeep := func(v *Version) bool {
				address := v.AddressAfterMoves(r.inState.Address)
				removal := v.Removal(address)
				return r.in(v) != nil || v.GapCovering(address) != nil || removal != nil && !removal.Destroy
			}
			m := mismatchOf(evidence.Field{}, o.now.Existence(o.now.AddressAfterMoves(r.inState.Address)))
			m.WantAbsent, m.Changed, m.Outdated = true, true, true
			if !mayKeep(o.now) && r.affectsVerdict(m) && !o.anyLater(ctx, mayKeep) {
				found = append(found, &evidence.ConfiguredResource{
					Address: r.inState.Address, Type: r.Type, IntroducedBy: e.commit, Mismatches: []evidence.Mismatch{m},
				})
			}
		}
	}
	return found
}

// changedProviders lists the provider configurations that have changed since the last apply. State does not record
// them, and a changed provider may point to another cluster.
func (c *comparison) changedProviders() []*evidence.ConfiguredResource {
	if c.lastApplied == nil || c.Plan != nil {
		return nil
	}
	var found []*evidence.ConfiguredResource
	for _, now := range c.evaluated.Providers {
		at := slices.IndexFunc(c.lastApplied.Providers, func(then *tfeval.Resource) bool { return then.Address == now.Address })
		if at < 0 {
			continue
		}
		d := &evidence.ConfiguredResource{Address: now.Address, Type: "provider", Block: blockAt(now.Location)}
		for _, change := range argumentChanges(now, c.lastApplied.Providers[at], value.Null()) {
			// The old value is unknown only because it came from a resource that has changed since. That resource is
			// compared separately.
			if change.now.Known() && !change.then.Known() && change.now.Provenance().State() {
				continue
			}
			d.Unevaluated = append(d.Unevaluated, evidence.Unevaluated{
				Field: change.field(), Reasons: []string{"state does not record a provider's configuration"},
				Location: blockAt(change.location), Changed: true,
			})
		}
		found = append(found, d)
	}
	return found
}
