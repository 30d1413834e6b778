package tfeval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// instance is one instance of a module. It evaluates each named value on first use.
type instance struct {
	*evaluation
	module *module
	// prefix is the start of the address of everything in the instance, such as `module.a["east"].`. It is empty for the
	// root.
	prefix string
	// parent is nil for the root.
	parent *instance
	// caller is the scope in which the arguments of the calling module block are evaluated.
	caller expr.Scope
	// existence is the provenance of whatever decides that this instance exists.
	existence value.Provenance
	// onlyConstants is set while the source and version of module calls are evaluated. The tree of modules is not known
	// yet at that point, so references to resources and modules are not allowed.
	onlyConstants bool

	values memo[value.Value]
	calls  memo[*call]
}

func (i *instance) scope() expr.Scope { return expr.Scope{Names: i, Functions: i.function} }

// undeclared returns the unknown value for a reference to something that is not declared. try cannot catch that error.
func undeclared(reference string, at value.Location) value.Value {
	return value.Fail("the reference to "+reference, at).Uncatchable()
}

// Resolve implements expr.Names.
func (i *instance) Resolve(root string, keys []value.Value, at value.Location) (value.Value, int) {
	if len(keys) == 0 {
		return undeclared(root, at), 0
	}
	name, _ := keys[0].Text()
	if i.onlyConstants && !slices.Contains([]string{"var", "local", "path", "terraform", "tofu"}, root) {
		return undeclared(root+"."+name, at), 1
	}
	switch root {
	case "var":
		if block := i.module.Variables[name]; block != nil {
			return memoized(&i.values, "variable", name, at, func() value.Value { return i.variable(block) }), 1
		}
	case "local":
		if local := i.module.Locals[name]; local != nil {
			return memoized(&i.values, "local", name, at, func() value.Value { return i.Value(local.Expr, i.scope()) }), 1
		}
	case "module":
		if i.module.Calls[name] != nil {
			v, used := i.moduleReference(name, keys[1:], at)
			return v, 1 + used
		}
	case "path":
		return i.path(name, at), 1
	case "terraform", "tofu":
		if name == "workspace" && i.in.Workspace != "" {
			return value.String(i.in.Workspace), 1
		}
		return value.NewUnknown(value.Reason{Cause: value.WorkspaceName, Name: root + "." + name, At: at}), 1
	case "data", "ephemeral", "resource":
		if len(keys) > 1 {
			second, _ := keys[1].Text()
			if root == "resource" {
				return i.resourceReference(name+"."+second, at), 2
			}
			return i.resourceReference(root+"."+name+"."+second, at), 2
		}
	case "each", "count", "self":
	default:
		return i.resourceReference(root+"."+name, at), 1
	}
	return undeclared(root+"."+name, at), 1
}

// path returns the value of path.module, path.root or path.cwd.
func (i *instance) path(name string, at value.Location) value.Value {
	switch name {
	case "module":
		return value.String(relative(i.files.root, i.module.dir))
	case "root":
		return value.String(".")
	case "cwd":
		return absolute(i.files.root)
	}
	return undeclared("path."+name, at)
}

// collect adds the wanted resources of the instance, and of the modules that it calls, to a result.
func (i *instance) collect(result *Result) {
	for _, name := range sortedKeys(i.module.Resources) {
		if block := i.module.Resources[name]; block.Type == "resource" && i.in.collects(block.Labels[0]) {
			i.collectResource(result, name)
		}
	}
	for _, name := range sortedKeys(i.module.children) {
		if i.module.children[name].mayHoldWanted && i.Err() == nil {
			i.collectCall(result, name)
		}
	}
}

// collectResource adds each instance of a resource block to a result. It adds a gap if the instances are unknown.
func (i *instance) collectResource(result *Result, name string) {
	block := i.module.Resources[name]
	x := i.expand(block)
	common := i.commonFields(block, x.provenance())
	if x.unknown {
		arguments := i.arguments(block.Body, i.placeholderRepetition(x.countOrForEach).scope, metaArguments)
		i.files.localChart(arguments)
		gap := Gap{Address: i.prefix + name, Type: common.Type, Location: common.Location, Calls: common.Calls}
		x.repetitions = i.listInstances(&gap, x)
		result.addGap(gap, x.countOrForEach, objectOf(arguments))
	} else {
		result.addExpansion(x, i.prefix+name, common.Location)
	}
	for _, r := range x.repetitions {
		resource := common
		resource.Address = i.prefix + name + r.suffix
		resource.Arguments = i.withModuleProvenance(i.arguments(block.Body, r.scope, metaArguments))
		resource.LocalChart = i.files.localChart(resource.Arguments)
		resource.Triggers = i.triggers(block, r.scope)
		if i.in.Wanted(resource.Type) {
			i.noteProvider(block)
			result.Resources = append(result.Resources, &resource)
		} else {
			result.Others = append(result.Others, &resource)
		}
	}
}

// commonFields returns a Resource with the fields that all the instances of a block share. decidedBy is the provenance
// of the block's count or for_each.
func (i *instance) commonFields(block *hclsyntax.Block, decidedBy value.Provenance) Resource {
	return Resource{
		Type: block.Labels[0], Name: block.Labels[1], Alias: i.alias(block), Location: locate(block),
		Calls: i.module.calls, IgnoreChanges: ignoredPaths(block), Existence: i.existence.Union(decidedBy),
	}
}

// withModuleProvenance adds to each argument the provenance of the module's code, such as an unpinned version. It
// modifies the map.
func (i *instance) withModuleProvenance(arguments map[string]Argument) map[string]Argument {
	for name, a := range arguments {
		i.SpendOn(a.Value)
		a.Value = a.Value.With(i.module.provenance)
		arguments[name] = a
	}
	return arguments
}

// triggers evaluates replace_triggered_by, for Resource.Triggers.
func (i *instance) triggers(block *hclsyntax.Block, scope expr.Scope) map[string]string {
	list, ok := argument(nestedBlock(block, "lifecycle"), "replace_triggered_by").(*hclsyntax.TupleConsExpr)
	if !ok {
		return nil
	}
	fingerprints := map[string]string{}
	for _, item := range list.Exprs {
		references := item.Variables()
		if len(references) == 0 || len(references[0]) < 2 {
			continue
		}
		if name, isName := references[0][1].(hcl.TraverseAttr); isName {
			fingerprints[references[0].RootName()+"."+name.Name] += i.Value(item, scope).Fingerprint()
		}
	}
	return fingerprints
}

// addGap records a gap. The gap's reasons come from cause, and its fingerprint covers both cause and inputs.
func (r *Result) addGap(gap Gap, cause value.Value, inputs ...value.Value) {
	whole := value.Derive("gap", slices.Concat([]value.Value{cause}, inputs)...)
	gap.Unknown = &value.Unknown{Reasons: cause.Unknown().Reasons, Fingerprint: whole.Unknown().Fingerprint}
	gap.Provenance = whole.Provenance()
	r.Gaps = append(r.Gaps, gap)
}

func (r *Result) addExpansion(x expansion, address string, at value.Location) {
	if x.repeat != once {
		r.Expansions = append(r.Expansions, Expansion{Address: address, Location: at, Provenance: x.provenance()})
	}
}

// watchUnevaluatedFiles records as used the files that are named in code which was not evaluated, such as resources of
// other types.
func (i *instance) watchUnevaluatedFiles() {
	unlisted := value.Derive("instances")
	scope := i.placeholderRepetition(unlisted).scope
	for _, file := range i.module.Files {
		for _, x := range file.Calls {
			if expr.ReadsFiles(expr.FunctionName(x)) {
				i.WatchPaths(x, scope)
			}
		}
	}
	for _, name := range sortedKeys(i.module.Resources) {
		i.watchKubectlSource(i.module.Resources[name], scope)
	}
	for _, name := range sortedKeys(i.module.children) {
		if child := i.module.children[name]; child.problem == "" && i.Err() == nil {
			i.child(child, i.placeholderRepetition(unlisted), value.Provenance{}).watchUnevaluatedFiles()
		}
	}
}
