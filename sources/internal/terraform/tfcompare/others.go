package tfcompare

import (
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// otherResource is an instance of any type, followed through commits by its address in state.
type otherResource struct {
	*tfeval.Resource
	// stored is nil if state lacks it.
	stored *tfstate.Instance
	// reachesCluster means that it is verified itself, or that something which is refers to it.
	reachesCluster bool
}

func (o otherResource) in(v *Version) *tfeval.Resource {
	if o.stored != nil {
		return v.Instance(v.Current(o.stored.Address))
	}
	return v.Instance(o.Address)
}

func (o otherResource) attributes() value.Value {
	return value.FromJSON(o.stored.Attributes(), o.stored.Sensitive)
}

// otherComparison compares the arguments of every type of resource, as one evaluator sees them.
type otherComparison struct {
	*comparison
	evaluator *Evaluator
	now       *Version
	// edits holds the changes since the baseline, newest first.
	edits []*edit
}

// compareOthers compares with state what the intents of releases and objects leave out: the resources that they
// refer to, node groups, and their own further arguments. Of any other resource it finds only a change since the
// baseline that state is sure to lack.
func (c *comparison) compareOthers(ctx context.Context, into *evidence.Configuration) error {
	if c.ours == nil || c.Input.Others == nil {
		return nil
	}
	o := c.withEveryType(ctx)
	var found []*evidence.ConfiguredResource
	for _, r := range o.resources(o.now) {
		into.ChangesInfrastructure = into.ChangesInfrastructure || r.reachesCluster && !c.Input.Wanted(r.Type) && o.isEdited(r)
		d := &evidence.ConfiguredResource{Address: r.Address, Type: r.Type, Block: o.now.route(r.Calls, r.Location)}
		if r.stored == nil {
			o.compareAbsent(ctx, d, r)
		} else if err := o.compareArguments(ctx, d, r); err != nil {
			return err
		}
		if r.stored != nil && o.Input.Others(r.Type) {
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

// withEveryType evaluates the rest of the root only if a file that it uses has changed since the baseline.
// If the whole is beyond the evaluator's limits, what reaches the cluster is still compared.
func (c *comparison) withEveryType(ctx context.Context) otherComparison {
	narrow := otherComparison{comparison: c, evaluator: c.Evaluator, now: c.ours, edits: c.sinceBaseline}
	if len(c.sinceBaseline) == 0 || c.OnlyReleases {
		return narrow
	}
	all := c.with(c.VarFiles...)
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
		wide.edits = append(wide.edits, &edit{step: step{commit: e.commit, before: versions[i+1]}, Edit: e.Edit})
	}
	return wide
}

// withState pairs a version's instances with those of state.
func (e *Evaluator) withState(v *Version) []otherResource {
	inState := map[string]*tfstate.Instance{}
	for _, stored := range e.Input.State {
		if address := v.Current(stored.Address); inState[address] == nil || address == stored.Address {
			inState[address] = stored
		}
	}
	var all []otherResource
	for _, r := range slices.Concat(v.Resources, v.Others) {
		all = append(all, otherResource{Resource: r, stored: inState[r.Address]})
	}
	return all
}

// resources is withState without the releases that are not to be verified.
func (o otherComparison) resources(v *Version) []otherResource {
	var all []otherResource
	for _, r := range o.withState(v) {
		if verified := o.ours.Resource(r.Address); verified != nil && r.Type == provider.HelmRelease {
			if intent := o.ours.intent(verified); !o.Selects(intent.Namespace.Value, intent.Name.Value) {
				continue
			}
		}
		r.reachesCluster = o.ours.Instance(r.Address) != nil
		all = append(all, r)
	}
	return all
}

// counts reports whether a difference in a resource has a say in the verdict.
func (o otherResource) counts(m evidence.Mismatch) bool {
	return o.reachesCluster || m.InputSource == evidence.FromCommit
}

// anyLater reports whether a later commit of the branch passes a test.
func (o otherComparison) anyLater(ctx context.Context, test func(*Version) bool) bool {
	return slices.ContainsFunc(o.laterVersions, func(later *Version) bool {
		version, err := o.evaluator.At(ctx, later.Commit)
		return err == nil && test(version)
	})
}

// compareAbsent is for an instance that state lacks. Whether a release or an object exists is compared elsewhere.
func (o otherComparison) compareAbsent(ctx context.Context, d *evidence.ConfiguredResource, r otherResource) {
	m := mismatchOf(evidence.Field{}, r.Existence)
	m.GotAbsent, m.Location = true, d.Block
	if at := slices.IndexFunc(o.edits, func(e *edit) bool { return r.in(e.before) == nil && e.before.GapOver(r.Address) == nil }); at >= 0 {
		m.Changed, m.Outdated, d.AskedBy = true, true, o.edits[at].commit
	}
	isDue := m.Changed || r.reachesCluster && m.InputSource == evidence.FromCommit
	isGoneLater := func(later *Version) bool { return r.in(later) == nil }
	if isDue && r.counts(m) && !o.Input.Wanted(r.Type) && !o.anyLater(ctx, isGoneLater) {
		d.Mismatches = append(d.Mismatches, m)
	}
}

// removed lists the instances that state has, and that the branch has stopped declaring since the baseline.
func (o otherComparison) removed(ctx context.Context) []*evidence.ConfiguredResource {
	var found []*evidence.ConfiguredResource
	seen := map[*tfstate.Instance]bool{}
	for _, e := range o.edits {
		for _, r := range o.resources(e.before) {
			// A narrow evaluation lists a resource only while something refers to it.
			if r.stored == nil || seen[r.stored] || o.Input.Wanted(r.Type) || !o.evaluator.Input.Others(r.Type) {
				continue
			}
			seen[r.stored], r.reachesCluster = true, o.Input.Others(r.Type)
			mayKeep := func(v *Version) bool {
				address := v.Current(r.stored.Address)
				removal := v.Removal(address)
				return r.in(v) != nil || v.GapOver(address) != nil || removal != nil && !removal.Destroy
			}
			m := mismatchOf(evidence.Field{}, o.now.Existence(o.now.Current(r.stored.Address)))
			m.WantAbsent, m.Changed, m.Outdated = true, true, true
			if !mayKeep(o.now) && r.counts(m) && !o.anyLater(ctx, mayKeep) {
				found = append(found, &evidence.ConfiguredResource{Address: r.stored.Address, Type: r.Type, AskedBy: e.commit, Mismatches: []evidence.Mismatch{m}})
			}
		}
	}
	return found
}

func (o otherComparison) compareArguments(ctx context.Context, d *evidence.ConfiguredResource, r otherResource) error {
	edited := o.isEdited(r)
	searchesHistory := r.reachesCluster && !o.Proven
	if !edited && !searchesHistory {
		return nil
	}
	held := r.attributes()
	if edited {
		for _, e := range o.edits {
			o.addOutdated(ctx, d, r, held, e.step, true)
		}
		o.addUndecided(ctx, d, r, held)
		o.addUnsent(d, r)
		// A release or an object that is tainted has a finding of its own.
		if r.stored.Tainted && !o.Input.Wanted(r.Type) {
			d.Tainted, d.AskedBy = true, o.edits[0].commit
		}
	}
	if !searchesHistory || len(d.Mismatches) > 0 || !departsFrom(r.Resource, held) {
		return nil
	}
	// With no proven commit to go by, an apply may have been missed at any time.
	return o.earlier(ctx, o.Commit, o.recentHistory(), func(at step) bool {
		o.addOutdated(ctx, d, r, held, at, false)
		return len(d.Mismatches) == 0 && r.in(at.before) != nil
	})
}

func sameInstance(a, b *tfeval.Resource) bool {
	return b != nil && sameArguments(a, b) && slices.EqualFunc(a.IgnoreChanges, b.IgnoreChanges, slices.Equal)
}

// isOfLaterCommit reports whether state has what a later commit asks for in an argument.
func (o otherComparison) isOfLaterCommit(ctx context.Context, r otherResource, held value.Value, change argumentChange) bool {
	return o.anyLater(ctx, func(later *Version) bool {
		return r.in(later) != nil && slices.ContainsFunc(argumentChanges(r.in(later), r.Resource, held), func(next argumentChange) bool {
			return next.field().Overlaps(change.field()) && next.standing() == applied
		})
	})
}

// addOutdated adds the arguments in which state has what the branch asked for before a commit.
func (o otherComparison) addOutdated(ctx context.Context, d *evidence.ConfiguredResource, r otherResource, held value.Value, at step, sinceBaseline bool) {
	then := r.in(at.before)
	if then == nil {
		return
	}
	for _, change := range argumentChanges(r.Resource, then, held) {
		m := mismatchOf(change.field(), change.now.Provenance())
		// An environment may keep a default's old value, by an input that we were not given.
		m.Changed, m.Outdated = sinceBaseline, sinceBaseline || standsAlone(change.now.Provenance())
		m.Location = blockAt(change.location)
		isKnown := slices.ContainsFunc(d.Mismatches, func(known evidence.Mismatch) bool { return known.Overlaps(m.Field) })
		if change.standing() != outdated || isKnown || !r.counts(m) || o.isOfLaterCommit(ctx, r, held, change) {
			continue
		}
		d.Mismatches, d.AskedBy = append(d.Mismatches, m), at.commit
	}
}

// addUndecided adds the changes since the baseline of which state shows neither side.
func (o otherComparison) addUndecided(ctx context.Context, d *evidence.ConfiguredResource, r otherResource, held value.Value) {
	if !r.reachesCluster || len(o.sinceApplied) == 0 {
		return
	}
	o.edits = o.edits[:len(o.sinceApplied)]
	baseline := o.edits[len(o.edits)-1].before
	// An instance that is new is in state as the commit that added it had it, or as a later one did.
	for i := len(o.edits) - 2; i >= 0 && r.in(baseline) == nil && baseline.GapOver(r.Address) == nil; i-- {
		baseline = o.edits[i].before
	}
	if r.in(baseline) == nil && baseline.GapOver(r.Address) == nil {
		return
	}
	for _, change := range argumentChanges(r.Resource, r.in(baseline), held) {
		isOutdated := slices.ContainsFunc(d.Mismatches, func(m evidence.Mismatch) bool { return m.Overlaps(change.field()) })
		if change.standing() != undecided || isOutdated || o.isOfLaterCommit(ctx, r, held, change) {
			continue
		}
		if planned, isKnown := o.planned(r.Address, change); isKnown && holds(change.held, planned) {
			continue
		}
		fact := evidence.Unevaluated{Reasons: []string{"state may hold it in another form, so it does not show whether the change was applied"}}
		if unknown := change.now.Unknown(); unknown != nil {
			fact = unknownFact(unknown)
		}
		fact.Field, fact.Location, fact.Changed = change.field(), blockAt(change.location), true
		fact.Added = change.inMap && change.then.IsNull() && !change.held.IsNull() && o.editsOf(r, held, change) == 1
		d.Unevaluated = append(d.Unevaluated, fact)
	}
}

// editsOf counts the commits since the baseline that changed an argument.
func (o otherComparison) editsOf(r otherResource, held value.Value, change argumentChange) (count int) {
	after := r.Resource
	for _, e := range o.edits {
		before := r.in(e.before)
		if after != nil && slices.ContainsFunc(argumentChanges(after, before, held), func(other argumentChange) bool {
			return other.field().Overlaps(change.field())
		}) {
			count++
		}
		after = before
	}
	return count
}

// planned returns what a plan has for an argument. One that leaves the resource alone has state's value.
func (o otherComparison) planned(address string, change argumentChange) (_ value.Value, isKnown bool) {
	if o.Plan == nil {
		return value.Value{}, false
	} else if o.Plan.Unchanged[address] {
		return change.held, true
	}
	planned := o.Plan.After(address)
	for _, step := range change.path {
		if planned, isKnown = soleBlock(planned).Field(step.Name); !isKnown {
			break
		}
	}
	return planned, isKnown
}

// addUnsent adds the write-only arguments that have changed since their revision last did. No apply sends those.
func (o otherComparison) addUnsent(d *evidence.ConfiguredResource, r otherResource) {
	for name, argument := range r.Arguments {
		if !provider.IsWriteOnly(name) || !r.reachesCluster {
			continue
		}
		for _, e := range o.edits {
			then := r.in(e.before)
			differs := func(name string) bool {
				return then.Arguments[name].Value.Fingerprint() != r.Arguments[name].Value.Fingerprint()
			}
			if then == nil || slices.ContainsFunc(provider.RevisionsOf(name), differs) {
				break
			}
			if differs(name) {
				known := argument.Value.Known() && then.Arguments[name].Value.Known()
				d.Unsent = append(d.Unsent, evidence.Unsent{Argument: name, Commit: e.commit, Known: known, Location: blockAt(argument.Location)})
				break
			}
		}
	}
	slices.SortFunc(d.Unsent, func(a, b evidence.Unsent) int { return strings.Compare(a.Argument, b.Argument) })
}

func (c argumentChange) field() evidence.Field {
	return evidence.Field{Argument: c.path[0].Name, Path: c.path}
}

// changedProviders lists the provider configurations that have changed since the baseline. State does not record
// them, and one may lead to another cluster.
func (c *comparison) changedProviders() []*evidence.ConfiguredResource {
	if c.lastApplied == nil || c.Plan != nil {
		return nil
	}
	var found []*evidence.ConfiguredResource
	for _, now := range c.ours.Providers {
		at := slices.IndexFunc(c.lastApplied.Providers, func(then *tfeval.Resource) bool { return then.Address == now.Address })
		if at < 0 {
			continue
		}
		d := &evidence.ConfiguredResource{Address: now.Address, Type: "provider", Block: blockAt(now.Location)}
		for _, change := range argumentChanges(now, c.lastApplied.Providers[at], value.Null()) {
			// The baseline's value comes of a resource that has been changed since, and that is compared itself.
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
