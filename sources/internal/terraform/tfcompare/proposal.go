package tfcompare

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/plan"
)

// Proposal is what an untrusted commit, such as a pull request, configures for one resource, together with what its
// base commit configures. Both commits were evaluated without access to any secret.
type Proposal struct {
	Address, Type, Alias string
	Block                *evidence.Block
	// InState is nil if state lacks the resource. Otherwise Release is set for a Helm release, and Resource for any
	// other type.
	InState  *desired.Spec
	Release  *evidence.ReleaseInState
	Resource *evidence.Resource
	// Comparison compares state with the base. It is nil if neither has the resource.
	Comparison *evidence.ConfiguredResource

	// Base and Commit are nil where the resource is not declared, or is in a part that cannot be evaluated.
	Base, Commit *desired.Spec
	// InGap means that the commit may declare the resource in a part that cannot be evaluated.
	InGap bool
	// ExistenceUnknown means that the commit may change the resource, but whether the resource exists depends on inputs
	// that rollcall was not given.
	ExistenceUnknown bool
	// Changed lists the arguments that the commit changes. Ignored lists those whose change has no effect because of
	// ignore_changes.
	Changed, Ignored []string
	// NoLongerIgnored lists the fields in which state differs, and that the commit takes out of ignore_changes.
	NoLongerIgnored []evidence.Field
	// Replaced means that the resource will be destroyed and created again, according to replace_triggered_by or the
	// plan.
	Replaced bool
	// Protected means that its block has prevent_destroy in the commit, and ProtectedInBase that it has in the base.
	Protected, ProtectedInBase bool
	// Renamed is the resource's new address, if the commit gives it one without a moved block.
	Renamed string
	// TypeChange is nil unless the commit declares its object as another type than state has.
	TypeChange *evidence.TypeChange
	// Forgotten means that a removed block leaves it in the cluster, and Imported that an import block adopts it.
	Forgotten, Imported bool

	// Planned is the resource as the plan has it, and Actions is what the plan would do to it. Both are nil without a
	// plan.
	Planned *desired.Spec
	Actions []string
}

// Touched reports whether the commit changes the declaration.
func (p Proposal) Touched() bool {
	addedOrRemoved := (p.Base == nil) != (p.Commit == nil) && !p.InGap
	return addedOrRemoved || len(p.Changed)+len(p.Ignored) > 0 || p.Renamed != "" ||
		p.TypeChange != nil && p.Base != nil && p.Base.Resource.Type != p.Commit.Resource.Type
}

// Proposals is everything that an untrusted commit configures.
type Proposals struct {
	All []Proposal
	// Refusals lists what Terraform itself would refuse in the commit's configuration. If it cannot even load the root,
	// no other field is set.
	Refusals []Refusal
	// Gaps are the parts that the commit changed and that cannot be evaluated.
	Gaps []tfeval.Gap
	// VarFiles lists the var files whose change in the commit would have an effect, if the apply is given them.
	VarFiles []string
	// Secrets holds the strings that the commit marks as sensitive.
	Secrets []string
	// Root is the directory of the root module, and Used the files that it reads.
	Root string
	Used tfeval.Used
	// BaseFiles and CommitFiles are the files of each side, with its remote modules. BaseFiles may be nil.
	BaseFiles, CommitFiles *tfeval.WorkingTree
}

// Propose evaluates an untrusted commit and its base, and says what the commit changes. compared is the result of
// comparing the base with state. base is empty if the commit has none, and planned may be nil. restricted loads the
// remote modules, within the limits on what an untrusted commit may fetch.
func (e *Evaluator) Propose(
	ctx context.Context, request Request, compared *Result, base string, planned *plan.Plan, restricted tfconfig.Modules,
) (*Proposals, error) {
	untrusted := &Evaluator{History: e.History, Input: e.Input, VarFiles: e.VarFiles, AllVarFiles: e.AllVarFiles}
	if e.Checkout != nil {
		// The checkout's untracked files may hold secrets, just as environment variables may, so the commit must not
		// see them.
		untrusted.Checkout = &Checkout{}
	}
	trusted, err := e.atOrEmpty(ctx, base)
	if err != nil {
		return nil, err
	}
	untrusted.Input.Withhold = &tfeval.Withholding{Secret: trusted.secretVariables()}
	untrusted.Input.Modules = restricted
	p := proposer{Request: request, compared: compared}
	if p.base, err = untrusted.atOrEmpty(ctx, base); err != nil {
		return nil, err
	}
	p.commit, err = untrusted.At(ctx, request.Commit)
	if syntax, isSyntax := errors.AsType[*tfconfig.SyntaxError](err); isSyntax && planned == nil {
		return &Proposals{Refusals: []Refusal{{Mistake: tfeval.SyntaxMistake(syntax)}}}, nil
	} else if err != nil {
		return nil, err
	}
	if base != "" {
		if p.changed, err = e.History.Changed(base, request.Commit); err != nil {
			return nil, err
		}
	}
	var inUse string
	inUse, p.varFiles = untrusted.proposedVarFiles(ctx, p)
	if inUse != "" {
		given := e.withVarFiles(VarFile{Name: inUse})
		given.AllVarFiles = true
		return given.Propose(ctx, request, compared, base, planned, restricted)
	}
	p.plan = planned
	if planned != nil {
		planned.Root = e.Input.Dir
		planned.Annotate(p.commit.Result)
		withoutKeptValues(planned.Result, p.commit.Result)
		p.planned = newVersion(request.Commit, planned.Result, nil)
	}
	found := p.propose()
	// A plan shows that Terraform has accepted the configuration.
	if planned == nil {
		found.Refusals, err = untrusted.refusals(ctx, p)
	}
	return found, err
}

// atOrEmpty is like At, but returns an empty version if there is no commit or the root did not exist in it.
func (e *Evaluator) atOrEmpty(ctx context.Context, commit string) (*Version, error) {
	if commit != "" {
		if version, err := e.At(ctx, commit); !errors.Is(err, tfeval.ErrNoConfiguration) {
			return version, err
		}
	}
	return newVersion(commit, &tfeval.Result{}, nil), nil
}

// secretVariables says for each root variable whether it is a secret. A variable is a secret if it is declared
// sensitive, or if its value was supplied explicitly and is used in a place that holds secrets.
func (v *Version) secretVariables() map[string]bool {
	secret := map[string]bool{}
	maps.Copy(secret, v.Variables)
	for _, r := range v.Resources {
		for _, variable := range v.spec(r).SecretVariables() {
			secret[variable.Name] = secret[variable.Name] || variable.Origin.IsExplicit()
		}
	}
	return secret
}

// proposer holds what one call of Propose works with.
type proposer struct {
	Request
	compared     *Result
	base, commit *Version
	plan         *plan.Plan
	planned      *Version
	// changed lists the files that the commit changes. varFiles lists the changed var files that the apply may be
	// given.
	changed, varFiles []string
}

func (p proposer) propose() *Proposals {
	subjects := p.subjectsInState()
	taken := takenBy(subjects)
	for _, version := range []*Version{p.planned, p.commit, p.base} {
		if version != nil {
			subjects = append(subjects, version.subjectsNotIn(subjects, taken)...)
		}
	}
	declarations := map[string]*evidence.ConfiguredResource{}
	for _, d := range p.compared.All() {
		declarations[d.Address] = d
	}
	found := &Proposals{
		Root: p.commit.Root, Used: p.commit.Used, BaseFiles: p.base.Files, CommitFiles: p.commit.Files, Secrets: p.commit.Secrets,
	}
	for _, s := range subjects {
		if !s.isRelease() || p.Selects(s.namespace, s.name) {
			found.All = append(found.All, p.proposalFor(s, declarations[s.address]))
		}
	}
	if p.plan == nil {
		found.VarFiles = p.varFiles
		removedGaps := slices.DeleteFunc(changedGaps(p.base, p.commit), func(gap tfeval.Gap) bool {
			return p.commit.GapCovering(gap.Address) != nil
		})
		found.Gaps = slices.Concat(changedGaps(p.commit, p.base), removedGaps)
	}
	return found
}

// changedGaps returns the gaps of a version that the other version lacks or computes differently.
func changedGaps(v, other *Version) []tfeval.Gap {
	return slices.DeleteFunc(slices.Clone(v.Gaps), func(gap tfeval.Gap) bool { return sameGap(&gap, other.GapCovering(gap.Address)) })
}

func (p proposer) proposalFor(s subject, configured *evidence.ConfiguredResource) Proposal {
	current := p.commit.AddressAfterMoves(s.address)
	removal := p.commit.Removal(current)
	proposal := Proposal{
		Address: s.address, Type: s.resourceType, Alias: s.alias, InState: s.inState, Release: s.release, Resource: s.resource,
		Comparison: configured, Base: p.base.specOf(s), Commit: p.commit.specOf(s), Block: p.commit.block(s),
		Protected: p.commit.Protects(current), ProtectedInBase: p.base.Protects(p.base.AddressAfterMoves(s.address)),
		Forgotten: removal != nil && !removal.Destroy,
		Imported:  slices.ContainsFunc(p.commit.Imports, func(each tfeval.Import) bool { return each.To == current }),
	}
	gap, baseGap := p.commit.GapCovering(current), p.base.GapCovering(p.base.AddressAfterMoves(s.address))
	proposal.InGap = proposal.Commit == nil && gap != nil
	if s.alias == anyAlias {
		proposal.Alias = ""
	}
	if p.plan != nil {
		proposal.Planned, proposal.Actions = p.planned.specOf(s), p.plan.Actions[current]
	}
	if proposal.Commit != nil {
		proposal.compareDeclarations(current)
		proposal.TypeChange = p.commit.typeChange(s)
		if proposal.Forgotten && p.commit.imports(proposal.Renamed, s) {
			proposal.Renamed = ""
		}
	}
	// Only a plan can see inside a gap, or knows which var files are used. So if the commit changed the gap or a var
	// file, whatever the plan does to the resource is attributed to the commit.
	acts := slices.ContainsFunc(proposal.Actions, func(action string) bool { return action != "no-op" })
	switch {
	case proposal.InGap && acts && !sameGap(gap, baseGap):
		proposal.Changed = []string{"its module"}
	case proposal.Commit == nil && gap == nil && baseGap != nil:
		proposal.Changed = []string{"its module"}
	case acts && len(p.varFiles) > 0:
		proposal.Changed = append(proposal.Changed, "its variables")
	}
	if p.plan != nil {
		proposal.Replaced = slices.Contains(proposal.Actions, "delete") && slices.Contains(proposal.Actions, "create")
	} else if proposal.existsByOtherInputs() {
		// If there is no instance to compare, any edit to the configuration may be an edit to this resource's block.
		proposal.ExistenceUnknown = proposal.Touched() || proposal.Commit == nil && p.commit.uses(p.changed)
	}
	return proposal
}

// existsByOtherInputs reports whether state disagrees with both commits on whether the resource exists,
// and a variable may be why.
func (p Proposal) existsByOtherInputs() bool {
	isInState := p.InState != nil
	return p.Comparison != nil && !p.InGap && isInState == (p.Base == nil) && isInState == (p.Commit == nil) &&
		slices.ContainsFunc(p.Comparison.Mismatches, func(m evidence.Mismatch) bool { return m.IsWholeResource() && !m.WillBeApplied() })
}

// compareDeclarations finds what the commit changes in a resource that it declares. current is the resource's address
// after the commit's moved blocks are applied.
func (p *Proposal) compareDeclarations(current string) {
	now := p.Commit.Resource
	if now.Address != current && p.InState != nil {
		p.Renamed = now.Address
	}
	if p.Base == nil {
		return
	}
	then := p.Base.Resource
	p.Changed, p.Ignored = changedArguments(now, then)
	if p.InState == nil {
		return
	}
	if p.Replaced = isTriggered(now, then); p.Replaced {
		p.Changed = append(p.Changed, "replace_triggered_by")
	}
	if p.Comparison == nil || slices.EqualFunc(now.IgnoreChanges, then.IgnoreChanges, slices.Equal) {
		return
	}
	wanted := outcome{Comparison: desired.Comparison{Differences: desired.Compare(p.Commit, p.InState).Differences}}
	wanted = wanted.withDifferences(wanted.unapplied())
	for _, m := range p.Comparison.Mismatches {
		if m.Ignored && wanted.differsIn(m.Field) {
			p.NoLongerIgnored = append(p.NoLongerIgnored, m.Field)
		}
	}
	// Lifting ignore_changes counts even if state does not differ: the live object may have an edit that state will
	// show only after its next refresh.
	isLifted := func(path fieldpath.Path) bool {
		return !slices.ContainsFunc(p.Commit.IgnoredPaths(), func(still fieldpath.Path) bool { return still.Covers(path) })
	}
	if len(p.NoLongerIgnored) > 0 || slices.ContainsFunc(p.Base.IgnoredPaths(), isLifted) {
		p.Changed = append(p.Changed, "ignore_changes")
	}
}

// isTriggered reports whether something that both declarations have in replace_triggered_by differs between them.
func isTriggered(now, then *tfeval.Resource) bool {
	for name, fingerprint := range now.Triggers {
		if then.Triggers[name] != "" && then.Triggers[name] != fingerprint {
			return true
		}
	}
	return false
}

// changedArguments returns the names of the arguments that differ between two declarations. Those that ignore_changes
// covers completely are returned in ignored.
func changedArguments(now, then *tfeval.Resource) (changed, ignored []string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(now.Arguments)), maps.Keys(then.Arguments))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		wholly := func(path []string) bool { return len(path) == 0 || len(path) == 1 && path[0] == name }
		switch {
		case now.Arguments[name].Value.Fingerprint() == then.Arguments[name].Value.Fingerprint():
		case slices.ContainsFunc(now.IgnoreChanges, wholly):
			ignored = append(ignored, name)
		default:
			changed = append(changed, name)
		}
	}
	if now.Alias != then.Alias {
		changed = append(changed, "provider")
	}
	return changed, ignored
}
