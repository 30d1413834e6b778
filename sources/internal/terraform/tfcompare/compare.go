package tfcompare

import (
	"context"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/plan"
)

// Request describes one comparison of state with a commit.
type Request struct {
	Commit string
	// Landing is the commit that brought Commit onto the branch, such as its merge commit. The change to verify is the
	// difference between Baseline and Landing.
	Landing  string
	Baseline evidence.Baseline
	// Proven means that a run, a record or a status shows the commit or its baseline to have been applied.
	Proven bool
	// AllInputs means that the apply is given no variables besides those that the Evaluator has. Only Propose uses it.
	AllInputs bool
	// Later holds the branch's commits after Commit, nearest first.
	Later []string
	State evidence.State
	// Resources lists the resources in state other than Helm releases. It is empty if OnlyReleases is set.
	Resources    []ResourceInState
	OnlyReleases bool
	// Plan is optional. If it is set, it says what Commit configures, in place of rollcall's own evaluation.
	Plan *plan.Plan
	// Selects reports whether a release is to be verified. A namespace or name that is not known is passed as "".
	Selects func(namespace, name string) bool
	// Watches reports whether the root may use a file under any set of inputs.
	Watches func(file string) bool
	// Addresses holds every resource in state, of any type.
	Addresses []string
	// NextApply asks what the next apply would change, so modules have the versions that a fresh `terraform init` would
	// install. Otherwise the question is whether the commit was applied, and any allowed version is accepted.
	NextApply bool
}

// Result is the outcome of a comparison: the evidence for the checks, and what later stages of the read need.
type Result struct {
	evidence.Configuration
	// Root is the directory of the root module, which a Terragrunt unit takes from its source.
	Root string
	// Applied holds, for each release in state, the declaration that state matches best.
	Applied map[*evidence.ReleaseInState]Declaration
	// Written holds, for each other resource in state, the declaration that state matches best.
	Written map[*evidence.Resource]Declaration
	// Dropped lists the releases that recent commits stopped declaring, and that state lacks.
	Dropped []Dropped

	// comparison and clearanceBuilders are kept for the methods that look up clearances and charts afterwards.
	comparison        *comparison
	clearanceBuilders map[*evidence.ReleaseInState]*clearanceBuilder
}

// Declaration is a resource in one version of the configuration.
type Declaration struct {
	// Spec is nil if the resource is in a part that could not be evaluated.
	Spec  *desired.Spec
	Block *evidence.Block
	// The remaining fields are only for a resource that writes a Kubernetes object itself. Past lists what recent
	// commits configured, newest first, starting with Spec. It is empty unless state matches Spec. Sensitive holds
	// other versions of the object that contain secrets.
	Past      []EarlierSpec
	Sensitive []desired.Body
	// Evaluated means that rollcall evaluated the object from the configuration, and so knows which parts are
	// sensitive.
	Evaluated bool
}

// comparison holds the versions of the configuration that one Request compares.
type comparison struct {
	*Evaluator
	Request
	inState []subject
	// configured is what state should hold. It is the plan if there is one, and otherwise the same as evaluated.
	configured *Version
	// evaluated is rollcall's own evaluation of the commit. It may be nil if there is a plan.
	evaluated *Version
	// landed is the configuration at Request.Landing, and before is the configuration at the baseline. Each is nil if
	// it cannot be evaluated.
	landed, before *Version
	// lastApplied is the version against which the parts that cannot be evaluated are checked for changes. It is the
	// baseline, or a later commit whose apply is recorded. It is an empty version if the root did not exist at the
	// baseline, and nil if it cannot be evaluated.
	lastApplied *Version
	// changed lists the files that have changed since the baseline, and changedSinceApplied those since lastApplied.
	changed, changedSinceApplied []string
	// laterVersions holds the versions at those of Request.Later that change the configuration, nearest first.
	laterVersions []*Version
	// sinceBaseline and sinceApplied list the edits since the baseline and since lastApplied, newest first. edits
	// caches the result of recentEdits.
	sinceBaseline, sinceApplied, edits []*edit

	modules moduleVersions
	// originalEvaluator is the evaluator as it was before the module versions were chosen.
	originalEvaluator *Evaluator
	// withOlderModules is the commit evaluated with the older module versions that state agrees with. It is set only
	// for Request.NextApply, and only if there are such versions.
	withOlderModules *Version
}

// Compare compares state with what a commit configures. It returns tfeval.ErrNoConfiguration if the root has no
// Terraform files, and another error if the commit or its history cannot be read.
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
	result := &Result{
		Root:    c.configured.Root,
		Applied: map[*evidence.ReleaseInState]Declaration{},
		Written: map[*evidence.Resource]Declaration{},
	}
	result.Configuration = evidence.Configuration{
		Dir: e.Input.Dir, Planned: c.Plan != nil, Terragrunt: c.configured.Terragrunt, Later: len(c.Later),
		OpenTofu: c.evaluated != nil && c.evaluated.OpenTofu, OlderModules: c.modules.older,
	}
	for _, file := range c.VarFiles {
		result.VarFiles = append(result.VarFiles, file.Name)
	}
	if c.evaluated != nil {
		result.Unset, result.Secrets = c.evaluated.Unset, c.evaluated.Secrets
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
		configured, applied, err := c.compareSubject(ctx, s)
		if err != nil {
			return nil, err
		}
		applied.Evaluated = c.hasEvaluatedObject(s, applied.Spec)
		result.add(s, configured, applied)
	}
	result.recordClearances(c)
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

func (r *Result) add(s subject, configured *evidence.ConfiguredResource, applied Declaration) {
	if s.isRelease() {
		r.Releases = append(r.Releases, configured)
	} else {
		r.Resources = append(r.Resources, configured)
	}
	if s.release != nil {
		r.Applied[s.release] = applied
	} else if s.resource != nil {
		r.Written[s.resource] = applied
	}
}

// evaluate evaluates the commit, the later commits and the baseline. If there is a plan, it is not an error that the
// commit cannot be evaluated.
func (c *comparison) evaluate(ctx context.Context) (err error) {
	c.evaluated, err = c.At(ctx, c.Commit)
	c.configured = c.evaluated
	if c.Plan != nil && ctx.Err() == nil {
		c.configured, err = c.planned(), nil
	}
	if err != nil || c.evaluated == nil {
		return err
	}
	if c.laterVersions, err = c.versionsAfter(ctx, c.evaluated, c.Later); err != nil {
		return err
	}
	return c.readBaseline(ctx)
}

// useModuleVersions evaluates everything again with the module versions that chooseModuleVersions found.
func (c *comparison) useModuleVersions(ctx context.Context, chosen moduleVersions) (err error) {
	c.originalEvaluator = c.Evaluator
	c.modules = chosen
	if len(chosen.selected) == 0 {
		return nil
	}
	c.Evaluator = c.withVersions(chosen.selected)
	if c.NextApply && len(chosen.older) > 0 {
		if c.withOlderModules, err = c.At(ctx, c.Commit); err != nil {
			return err
		}
		c.Evaluator = c.withVersions(chosen.newest())
	}
	return c.evaluate(ctx)
}

// planned returns the plan as a Version, completed with what rollcall's own evaluation knows.
func (c *comparison) planned() *Version {
	c.Plan.Root = c.Input.Dir
	if c.evaluated != nil {
		c.Plan.Annotate(c.evaluated.Result)
		withoutKeptValues(c.Plan.Result, c.evaluated.Result)
	}
	return newVersion(c.Commit, c.Plan.Result, nil)
}

// knowsChange reports whether the configuration could be evaluated both before and after the change, and whether the
// two may differ.
func (c *comparison) knowsChange() bool {
	return c.landed != nil && c.before != nil && c.landed != c.before
}

// subjects returns every resource that is in state, in the commit or in the baseline.
func (c *comparison) subjects() []subject {
	subjects, taken := slices.Clone(c.inState), takenBy(c.inState)
	subjects = append(subjects, c.configured.subjectsNotIn(subjects, taken)...)
	if c.knowsChange() {
		subjects = append(subjects, c.before.subjectsNotIn(subjects, taken)...)
	}
	return subjects
}

// unrelated reports whether state seems to belong to another root: it has resources, and no recent version of this root
// declares any of them.
func (c *comparison) unrelated(ctx context.Context) (bool, error) {
	candidates := c.inState
	knowsAny := func(v *Version) bool {
		return slices.ContainsFunc(candidates, func(s subject) bool { return v.instance(s) != nil || v.declaresBlockOf(s) })
	}
	for _, instance := range c.Input.State {
		// If state has no release or object, go by its other resources, such as node groups.
		if len(c.inState) == 0 && c.evaluated != nil && c.Input.Others != nil && c.Input.Others(instance.Type) && !instance.IsData() {
			candidates = append(candidates, subject{address: instance.Address})
		}
	}
	related := len(candidates) == 0 || knowsAny(c.configured) || len(c.inState) == 0 && knowsAny(c.evaluated) ||
		slices.ContainsFunc(c.laterVersions, knowsAny)
	if related || c.evaluated == nil {
		return !related, nil
	}
	err := c.walkBack(ctx, c.Commit, c.recentHistory(), func(s historyStep) bool {
		related = knowsAny(s.before)
		return !related
	})
	return !related, err
}

// declaresBlockOf reports whether the version has the block that a resource comes from, even if the block's count or
// for_each does not produce that instance.
func (v *Version) declaresBlockOf(s subject) bool {
	address := v.AddressAfterMoves(s.address)
	block := tfeval.WithoutKeys(address)
	return v.Instance(address) != nil || v.GapCovering(address) != nil || v.Removal(address) != nil ||
		slices.ContainsFunc(v.Expansions, func(e tfeval.Expansion) bool { return within(block, tfeval.WithoutKeys(e.Address)) })
}
