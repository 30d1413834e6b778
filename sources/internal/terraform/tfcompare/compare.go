package tfcompare

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/plan"
)

// Request is one comparison of state with a commit.
type Request struct {
	Commit string
	// Landing is the commit that brought Commit onto the branch. Its changes are counted from Baseline.
	Landing  string
	Baseline evidence.Baseline
	// Proven means that a run, a record or a status shows the commit or its baseline to have been applied.
	Proven bool
	// Later holds the branch's commits after Commit, nearest first.
	Later []string
	State evidence.State
	// Resources holds those in state besides the releases, unless OnlyReleases is set.
	Resources    []ResourceInState
	OnlyReleases bool
	// Plan, if set, says what Commit asks for.
	Plan *plan.Plan
	// Selects reports whether a release is to be verified. A part that is not known is empty.
	Selects func(namespace, name string) bool
	// Watches reports whether the root may use a file, with any inputs.
	Watches func(file string) bool
	// Addresses holds every resource in state, of any type.
	Addresses []string
	// NextApply asks what the next apply would change, so modules are taken as a fresh init would take them.
	// Otherwise the question is whether the last apply was of the commit, and any allowed version will do.
	NextApply bool
}

// Result is the comparison, with what later stages need of it.
type Result struct {
	evidence.Configuration
	// Root is the directory of the root module, which a Terragrunt unit takes from its source.
	Root string
	// Applied holds, for each release in state, the declaration that state matches best.
	Applied map[*evidence.ReleaseInState]Declaration
	// Written is Applied for the other resources.
	Written map[*evidence.Resource]Declaration
	// Dropped lists the releases that recent commits stopped declaring, and that state lacks.
	Dropped []Dropped

	// comparison and ledgers are for Accounts.
	comparison *comparison
	ledgers    map[*evidence.ReleaseInState]*ledger
}

// Declaration is a resource in one version of the configuration.
type Declaration struct {
	// Spec is nil if the resource is in a part that could not be evaluated.
	Spec  *desired.Spec
	Block *evidence.Block
	// These are for a resource that writes an object itself. Past begins with Intent, and is empty
	// unless state matches that. Sensitive holds other versions of the object that have secrets.
	Past      []EarlierSpec
	Sensitive []desired.Body
	// Evaluated means that we read the object from the configuration ourselves, and so know its sensitive parts.
	Evaluated bool
}

// comparison is the versions that one request compares.
type comparison struct {
	*Evaluator
	Request
	inState []subject
	// asked is what state should hold. It is the plan, if there is one, and otherwise ours.
	asked *Version
	// ours is our own evaluation of the commit. With a plan it may be nil.
	ours *Version
	// landed and before are on either side of the change since the baseline. They are nil if it cannot be evaluated.
	landed, before *Version
	// lastApplied is the version that what cannot be evaluated is compared with: before, or a later one whose apply
	// is recorded. It declares nothing if the root is newer than the baseline, and is nil if it cannot be evaluated.
	lastApplied *Version
	// These hold the files that have changed since each of the two.
	changed, changedSinceApplied []string
	laterVersions                []*Version
	// sinceBaseline holds the edits that make up the change, newest first. edits is nil until recentEdits is called.
	sinceBaseline, sinceApplied, edits []*edit

	modules moduleVersions
	// unchosen is the evaluator as it was before those versions were chosen.
	unchosen *Evaluator
	// applied is set for NextApply if state agrees with older versions of modules. It is the commit with those.
	applied *Version
}

// Compare compares state with what a commit asks for. Its error is tfeval.ErrNoConfiguration, or
// says why the commit or its history could not be read.
func (e *Evaluator) Compare(ctx context.Context, request Request) (*Result, error) {
	c := &comparison{Evaluator: e, Request: request, inState: request.subjectsInState()}
	if err := c.evaluate(ctx); err != nil {
		return nil, err
	}
	if err := c.keepVariablesSensitive(ctx); err != nil {
		return nil, err
	}
	if err := c.useModuleVersions(ctx, c.chooseModuleVersions(ctx)); err != nil {
		return nil, err
	}
	result := &Result{Root: c.asked.Root, Applied: map[*evidence.ReleaseInState]Declaration{}, Written: map[*evidence.Resource]Declaration{}}
	result.Configuration = evidence.Configuration{
		Dir: e.Input.Dir, Planned: c.Plan != nil, Terragrunt: c.asked.Terragrunt, Later: len(c.Later),
		OpenTofu: c.ours != nil && c.ours.OpenTofu, OlderModules: c.modules.older,
	}
	for _, file := range c.VarFiles {
		result.VarFiles = append(result.VarFiles, file.Name)
	}
	if c.ours != nil {
		result.Unset, result.Secrets = c.ours.Unset, c.ours.Secrets
	}
	if c.before != nil {
		result.Secrets = sortedUnion(result.Secrets, c.before.Secrets)
	}
	subjects := c.subjects()
	var err error
	if result.Unrelated, err = c.unrelated(ctx); err != nil || result.Unrelated {
		return result, err
	}
	for _, s := range subjects {
		if s.isRelease() && !c.Selects(s.namespace, s.name) {
			continue
		}
		declared, applied, err := c.compareSubject(ctx, s)
		if err != nil {
			return nil, err
		}
		applied.Evaluated = c.evaluated(s, applied.Spec)
		result.add(s, declared, applied)
	}
	result.account(c)
	varFiles, err := c.changedVarFiles(ctx)
	if err != nil {
		return nil, err
	}
	result.Gaps = slices.Concat(c.gaps(), varFiles)
	if err := c.compareOthers(ctx, &result.Configuration); err != nil {
		return nil, err
	}
	if result.Dropped, err = c.dropped(ctx); err != nil {
		return nil, err
	}
	return result, c.addHiddenByOverrides(ctx, result)
}

func (r *Result) add(s subject, declared *evidence.ConfiguredResource, applied Declaration) {
	if s.isRelease() {
		r.Releases = append(r.Releases, declared)
	} else {
		r.Resources = append(r.Resources, declared)
	}
	if s.stored != nil {
		r.Applied[s.stored] = applied
	} else if s.resource != nil {
		r.Written[s.resource] = applied
	}
}

func (c *comparison) evaluate(ctx context.Context) (err error) {
	c.ours, err = c.At(ctx, c.Commit)
	c.asked = c.ours
	if c.Plan != nil && ctx.Err() == nil {
		c.asked, err = c.planned(), nil
	}
	if err != nil || c.ours == nil {
		return err
	}
	if c.laterVersions, err = c.later(ctx, c.ours, c.Later); err != nil {
		return err
	}
	return c.readBaseline(ctx)
}

func (c *comparison) useModuleVersions(ctx context.Context, chosen moduleVersions) (err error) {
	c.unchosen = c.Evaluator
	if c.modules = chosen; len(chosen.selected) == 0 {
		return nil
	}
	c.Evaluator = c.withVersions(chosen.selected)
	if c.NextApply && len(chosen.older) > 0 {
		if c.applied, err = c.At(ctx, c.Commit); err != nil {
			return err
		}
		c.Evaluator = c.withVersions(chosen.newest())
	}
	return c.evaluate(ctx)
}

func (c *comparison) planned() *Version {
	c.Plan.Root = c.Input.Dir
	if c.ours != nil {
		c.Plan.Annotate(c.ours.Result)
		withoutKeptValues(c.Plan.Result, c.ours.Result)
	}
	return newVersion(c.Commit, c.Plan.Result, nil)
}

// knowsChange reports whether the two sides of the commit could be evaluated, and may differ.
func (c *comparison) knowsChange() bool {
	return c.landed != nil && c.before != nil && c.landed != c.before
}

// subjects returns the resources of state, of the commit and of the baseline.
func (c *comparison) subjects() []subject {
	subjects, taken := slices.Clone(c.inState), addressesOf(c.inState)
	subjects = append(subjects, c.asked.beyond(subjects, taken)...)
	if c.knowsChange() {
		subjects = append(subjects, c.before.beyond(subjects, taken)...)
	}
	return subjects
}

// unrelated reports whether state has resources, and no recent version of the root knows any of them.
func (c *comparison) unrelated(ctx context.Context) (bool, error) {
	stored := c.inState
	knowsAny := func(v *Version) bool {
		return slices.ContainsFunc(stored, func(s subject) bool { return v.instance(s) != nil || v.declaresBlockOf(s) })
	}
	for _, instance := range c.Input.State {
		// A state may have nothing but node groups.
		if len(c.inState) == 0 && c.ours != nil && c.Input.Others != nil && c.Input.Others(instance.Type) && !instance.IsData() {
			stored = append(stored, subject{address: instance.Address})
		}
	}
	related := len(stored) == 0 || knowsAny(c.asked) || len(c.inState) == 0 && knowsAny(c.ours) || slices.ContainsFunc(c.laterVersions, knowsAny)
	if related || c.ours == nil {
		return !related, nil
	}
	err := c.earlier(ctx, c.Commit, c.recentHistory(), func(s step) bool {
		related = knowsAny(s.before)
		return !related
	})
	return !related, err
}

// declaresBlockOf reports whether the version has a release's block, if not that instance of it.
func (v *Version) declaresBlockOf(s subject) bool {
	address := v.Current(s.address)
	block := tfeval.WithoutKeys(address)
	return v.Instance(address) != nil || v.GapOver(address) != nil || v.Removal(address) != nil ||
		slices.ContainsFunc(v.Expansions, func(e tfeval.Expansion) bool { return within(block, tfeval.WithoutKeys(e.Address)) })
}

func (c *comparison) compareSubject(ctx context.Context, s subject) (*evidence.ConfiguredResource, Declaration, error) {
	atCommit := c.asked.againstState(s)
	best, err := c.withDoubtfulRemovals(ctx, s, c.bestMatch(s, atCommit))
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
		Address: s.address, Namespace: s.namespace, Name: s.name, InState: s.stored,
		Block: c.asked.block(s), Compared: compared(best),
	}
	if !s.isRelease() {
		d.Type = s.resourceType
	}
	// State may have the type that a later commit gives it.
	if c.ours != nil && !slices.ContainsFunc(c.laterVersions, func(v *Version) bool { return v.instance(s) != nil && v.typeChange(s) == nil }) {
		d.TypeChange = c.ours.typeChange(s)
	}
	if best.version != c.asked {
		d.Later = best.version.Commit
	}
	found, err := c.findCause(ctx, s, best)
	if err != nil {
		return nil, Declaration{}, err
	}
	d.Earlier = found.earlier
	if found.cause != nil {
		d.AskedBy = found.cause.commit
	}
	for _, difference := range best.Differences {
		mismatch := best.mismatch(difference, s, found.cause)
		mismatch.Outdated = slices.ContainsFunc(found.outdated, mismatch.Overlaps) && (c.NextApply || !c.modules.isAmbiguous(difference)) ||
			c.applied != nil && c.applied.againstState(s).settles([]desired.Difference{difference})
		mismatch.Changed = c.hasChangedSinceApplied(s, change, mismatch.Field)
		d.Mismatches = append(d.Mismatches, mismatch)
	}
	d.Unevaluated = c.leftOut(s, best, atCommit, d.Block)
	if c.knowsChange() {
		c.addChanges(d, s, change)
	}
	if d.Removed, err = c.removedValues(ctx, s, best); err != nil {
		return nil, Declaration{}, err
	}
	applied := Declaration{Spec: best.intent, Block: cmp.Or(best.version.block(s), d.Block)}
	if provider.WritesObject(s.resourceType) {
		applied.Sensitive = c.describeObject(d, s, best, found.cause)
		applied.Past, err = c.pastOf(ctx, s, best)
	} else {
		c.describeValues(d, s, best, change)
	}
	return d, applied, cmp.Or(err, c.dateMismatches(ctx, s, d))
}

// hasChangedSinceApplied takes the change since the baseline, which is usually the same commit.
func (c *comparison) hasChangedSinceApplied(s subject, change outcome, field evidence.Field) bool {
	switch {
	case c.lastApplied == nil || c.landed == nil:
		return true
	case c.lastApplied == c.before:
		return change.touches(field)
	}
	return c.landed.against(c.lastApplied, s).touches(field)
}

// describeValues tells redaction of the values that a declaration's mismatches and changes quote.
func (c *comparison) describeValues(d *evidence.ConfiguredResource, s subject, best, change outcome) {
	addInputs(&d.Inputs, best)
	addInputs(&d.Inputs, change)
	if c.knowsChange() {
		addValues(&d.Inputs, c.before.find(s))
	}
}

// bestMatch prefers a later commit's outcome if state agrees with that one in more.
func (c *comparison) bestMatch(s subject, best outcome) outcome {
	for _, version := range c.laterVersions {
		if len(best.unapplied())+len(best.Surplus) == 0 {
			break
		}
		later := version.againstState(s)
		if best.intent != nil && later.intent != nil && best.intent.Refreshed() && later.intent.Refreshed() {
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

// addChanges records what the commit changed, and what became of that in state and in later commits.
func (c *comparison) addChanges(d *evidence.ConfiguredResource, s subject, change outcome) {
	if then := c.before.find(s); change.intent != nil && then != nil {
		for _, override := range desired.OverriddenChanges(change.intent, then) {
			d.Overridden = append(d.Overridden, evidence.Override{Path: override.Path, Argument: override.By.Argument, Location: blockAt(override.By.Location)})
		}
	}
	if removal := c.landed.Removal(c.landed.Current(s.address)); removal != nil {
		d.Forgotten = !removal.Destroy
	}
	if len(change.Differences) == 0 {
		return
	}
	inState := c.landed.againstState(s)
	cause := &step{commit: c.Landing, changed: c.changed, before: c.before}
	for _, difference := range change.Differences {
		held := inState.settles([]desired.Difference{difference})
		d.Changes = append(d.Changes, evidence.Change{Mismatch: change.mismatch(difference, s, cause), InState: held})
	}
	if len(c.laterVersions) > 0 {
		tip := c.laterVersions[len(c.laterVersions)-1]
		d.Reverted = tip.against(c.before, s).settles(change.Differences)
	}
}
