package tfcompare

import (
	"context"
	"errors"
	"path"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// Refusal is a mistake for which Terraform would refuse to plan a commit.
type Refusal struct {
	tfeval.Mistake
	// InBase means that the commit's base has the same mistake.
	InBase bool
}

// refusals returns what Terraform would refuse in the proposed commit. If the commit edits var files that the apply may
// be given, it is checked with each file that may be the one.
func (e *Evaluator) refusals(ctx context.Context, p proposer) ([]Refusal, error) {
	files, isInUse := e.candidateVarFiles(ctx, p)
	if len(files) == 0 {
		return e.refusalsWithInputs(ctx, p)
	}
	var all []Refusal
	counts := map[int]int{}
	for _, file := range files {
		found, err := e.withVarFiles(VarFile{Name: e.fromRoot(file)}).refusalsWithInputs(ctx, p)
		if err != nil {
			return nil, err
		}
		for _, refusal := range found {
			at := slices.IndexFunc(all, func(other Refusal) bool { return isSameMistake(other.Mistake, refusal.Mistake) })
			if at < 0 {
				refusal.IfGiven = e.fromRoot(file)
				at, all = len(all), append(all, refusal)
			}
			counts[at]++
		}
	}
	for at := range all {
		// It does not matter which file the apply is given if the mistake is there with every one, and is not in the file.
		isFromFile := slices.ContainsFunc(files, func(file string) bool {
			return all[at].At.File == file || slices.Contains(all[at].Provenance.Files(), file)
		})
		if isInUse || counts[at] == len(files) && !isFromFile {
			all[at].IfGiven = ""
		}
	}
	return slices.DeleteFunc(all, func(r Refusal) bool { return r.InBase && !r.IsCertain() }), nil
}

// candidateVarFiles returns the var files that the apply may be given, from the directories in which the commit edits an
// unnamed one. isInUse means that there is one, and that state points to it.
func (e *Evaluator) candidateVarFiles(ctx context.Context, p proposer) (files []string, isInUse bool) {
	var dirs, matching []string
	for _, file := range e.unnamedVarFiles(p.commit, p.changed) {
		dirs = sortedUnion(dirs, []string{path.Dir(file)})
	}
	for _, dir := range dirs {
		if p.base.files != nil {
			matching = append(matching, e.varFilesMatchingState(ctx, p, dir)...)
		}
		entries, _ := p.commit.files.List(dir) // the directory exists, since it holds the edited file
		for _, entry := range entries {
			files = append(files, path.Join(dir, entry.Name))
		}
	}
	if matching = e.unnamedVarFiles(p.commit, matching); len(matching) > 0 {
		return matching, len(matching) == 1
	}
	// A file that the base lacks is for an environment that has not been applied yet.
	return slices.DeleteFunc(e.unnamedVarFiles(p.commit, files), func(file string) bool { return !p.base.has(file) }), false
}

// checkAt checks the root at a commit. A commit that lacks the root has no mistakes.
func (e *Evaluator) checkAt(ctx context.Context, commit string) (*tfeval.Checked, error) {
	if commit == "" {
		return &tfeval.Checked{}, nil
	}
	in, _, err := e.inputAt(ctx, commit)
	if err != nil {
		return nil, err
	}
	checked, err := tfeval.Check(ctx, in, func(resourceType string) bool {
		return resourceType == provider.HelmRelease || provider.WritesObject(resourceType)
	})
	if errors.Is(err, tfeval.ErrNoConfiguration) {
		return &tfeval.Checked{}, nil
	}
	return checked, err
}

// refusalsWithInputs checks the commit and its base with the evaluator's inputs, and works out how certain each mistake
// of the commit is.
func (e *Evaluator) refusalsWithInputs(ctx context.Context, p proposer) ([]Refusal, error) {
	now, err := e.checkAt(ctx, p.commit.Commit)
	if err != nil || len(now.Mistakes)+len(now.Protected) == 0 {
		return nil, err
	}
	then, err := e.checkAt(ctx, p.base.Commit)
	if err != nil {
		return nil, err
	}
	overridden, confirmed := p.variablesByState()
	isDoubtful := func(v value.Variable) bool {
		switch {
		case p.AllInputs:
			return false
		case v.Origin == value.Unset, slices.Contains(overridden, v.Name), len(p.commit.files.unreadable()) > 0:
			return true
		}
		// A default is meant to take effect if the commit sets it, and does if state has it.
		isSetByCommit := now.Values[v.Name] != "" && now.Values[v.Name] != then.Values[v.Name]
		return v.Origin == value.Default && !isSetByCommit && !slices.Contains(confirmed, v.Name)
	}
	var refusals []Refusal
	for _, mistake := range slices.Concat(now.Mistakes, e.protectedReplacements(now, then)) {
		for _, variable := range mistake.Provenance.Overridable() {
			if isDoubtful(variable) {
				mistake.UnlessSet = append(mistake.UnlessSet, variable.Name)
			}
		}
		inBase := slices.ContainsFunc(then.Mistakes, func(other tfeval.Mistake) bool {
			return isSameMistake(other, mistake) && slices.Equal(other.Provenance.Variables(), mistake.Provenance.Variables())
		})
		// The base is what gets applied. So if it has the mistake too, the likelier explanation is that the apply has an
		// input or a generated file that rollcall lacks.
		if !inBase || mistake.IsCertain() && mistake.Reason != evidence.InvalidExpression {
			refusals = append(refusals, Refusal{Mistake: mistake, InBase: inBase})
		}
	}
	return refusals, nil
}

// isSameMistake compares two mistakes without their lines, which any edit to a file may shift.
func isSameMistake(a, b tfeval.Mistake) bool {
	return a.Reason == b.Reason && a.Address == b.Address && a.Name == b.Name && a.Detail == b.Detail
}

// variablesByState returns the root variables for which state shows that the apply has another value than rollcall, and
// those that the resources in state are made from.
func (p proposer) variablesByState() (overridden, used []string) {
	for _, configured := range p.compared.All() {
		for _, m := range configured.Mismatches {
			if !m.Ignored && !m.WillBeApplied() {
				overridden = append(overridden, m.Variables...)
			}
		}
	}
	for _, s := range p.subjectsInState() {
		if spec := p.base.specOf(s); spec != nil {
			for _, variable := range spec.Resource.Existence.Union(spec.Resource.Object().Provenance()).Variables() {
				used = append(used, variable.Name)
			}
		}
	}
	return overridden, used
}

// protectedReplacements returns a mistake for each instance with prevent_destroy that the commit is known to replace.
func (e *Evaluator) protectedReplacements(now, then *tfeval.Checked) []tfeval.Mistake {
	var mistakes []tfeval.Mistake
	for _, inState := range e.Input.State {
		resource, before := now.Protected[inState.Address], then.Protected[inState.Address]
		if resource == nil || before == nil {
			continue
		}
		if name, cause := replacingChange(resource, before, inState); name != "" {
			mistakes = append(mistakes, tfeval.Mistake{
				Refusal: evidence.Refusal{Reason: evidence.DestroyPrevented, Detail: "the change to " + name + " replaces it"},
				Address: inState.Address, At: resource.Location, Provenance: cause,
			})
		}
	}
	return mistakes
}

// replacingChange returns the name of an argument whose change replaces a resource, and the provenance of its new value.
// The name is empty if none is known to.
func replacingChange(now, then *tfeval.Resource, inState *tfstate.Instance) (string, value.Provenance) {
	if isTriggered(now, then) {
		return "what replace_triggered_by names", value.Provenance{}
	}
	changed, _ := changedArguments(now, then)
	for _, name := range changed {
		v := now.Arguments[name].Value
		if !provider.ForcesReplacement(now.Type, name) || now.Ignores(name) || !v.Known() || v.IsNull() {
			continue
		}
		// The commit may only spell out what state already has.
		stored := value.FromJSON(inState.Attributes()[name], nil)
		text, isText := v.Text()
		storedText, _ := stored.Text()
		if isText && text != storedText || !isText && !reflect.DeepEqual(v.Go(), stored.Go()) {
			return name, v.Provenance()
		}
	}
	return "", value.Provenance{}
}
