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
	// prefix starts the address of everything in it.
	prefix string
	// parent is nil for the root.
	parent *instance
	// caller is the scope of the module block's arguments.
	caller    expr.Scope
	existence value.Provenance
	// onlyConstants is set for evaluating a module's source, before the tree of modules is known.
	onlyConstants bool

	values memo[value.Value]
	calls  memo[*call]
}

// memo computes each entry once, and detects cycles.
type memo[T any] struct{ entries map[memoKey]*T }

type memoKey struct{ kind, name string }

// get reports false if the entry is being computed.
func (m *memo[T]) get(kind, name string, compute func() T) (T, bool) {
	key := memoKey{kind: kind, name: name}
	entry, seen := m.entries[key]
	switch {
	case entry != nil:
		return *entry, true
	case seen:
		var zero T
		return zero, false
	case m.entries == nil:
		m.entries = map[memoKey]*T{}
	}
	m.entries[key] = nil
	computed := compute()
	m.entries[key] = &computed
	return computed, true
}

func named(m *memo[value.Value], kind, name string, at value.Location, compute func() value.Value) value.Value {
	v, ok := m.get(kind, name, compute)
	if !ok {
		return expr.Limited(kind+" "+name+" depends on itself", at)
	}
	return v
}

func (i *instance) scope() expr.Scope { return expr.Scope{Names: i, Functions: i.function} }

// undeclared is not a failure, since try does not catch a reference to nothing.
func undeclared(reference string, at value.Location) value.Value {
	return value.Fail("the reference to "+reference, at).Settled()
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
			return named(&i.values, "variable", name, at, func() value.Value { return i.variable(block) }), 1
		}
	case "local":
		if local := i.module.Locals[name]; local != nil {
			return named(&i.values, "local", name, at, func() value.Value { return i.Value(local.Expr, i.scope()) }), 1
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
		if i.module.children[name].relevant && i.Err() == nil {
			i.collectCall(result, name)
		}
	}
}

func (i *instance) collectResource(result *Result, name string) {
	block := i.module.Resources[name]
	x := i.expand(block)
	template := i.template(block, x.shape())
	if i.flag(nestedBlock(block, "lifecycle"), "prevent_destroy", false) {
		result.Protected = append(result.Protected, WithoutKeys(i.prefix+name))
	}
	if x.failed {
		arguments := i.arguments(block.Body, i.anyRepetition(x.by).scope, metaArguments)
		i.files.chart(arguments)
		gap := Gap{Address: i.prefix + name, Type: template.Type, Location: template.Location, Calls: template.Calls}
		x.repetitions = i.listInstances(&gap, x)
		result.addGap(gap, x.by, objectOf(arguments))
	} else {
		result.addExpansion(x, i.prefix+name, template.Location)
	}
	for _, r := range x.repetitions {
		resource := template
		resource.Address = i.prefix + name + r.suffix
		resource.Arguments = i.withCode(i.arguments(block.Body, r.scope, metaArguments))
		resource.LocalChart = i.files.chart(resource.Arguments)
		resource.Triggers = i.triggers(block, r.scope)
		if i.in.Wanted(resource.Type) {
			i.noteProvider(block)
			result.Resources = append(result.Resources, &resource)
		} else {
			result.Others = append(result.Others, &resource)
		}
	}
}

// template returns what all the instances of a block have in common. shape is what decided them.
func (i *instance) template(block *hclsyntax.Block, shape value.Provenance) Resource {
	return Resource{
		Type: block.Labels[0], Name: block.Labels[1], Alias: i.alias(block), Location: locate(block),
		Calls: i.module.calls, IgnoreChanges: ignoredPaths(block), Existence: i.existence.Union(shape),
	}
}

// withCode makes arguments depend on what decided their module's code.
func (i *instance) withCode(arguments map[string]Argument) map[string]Argument {
	for name, a := range arguments {
		i.Handle(a.Value)
		a.Value = a.Value.With(i.module.provenance)
		arguments[name] = a
	}
	return arguments
}

// triggers evaluates replace_triggered_by.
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

// addGap records a gap whose reasons are cause's, and whose fingerprint covers inputs too.
func (r *Result) addGap(gap Gap, cause value.Value, inputs ...value.Value) {
	whole := value.Derive("gap", slices.Concat([]value.Value{cause}, inputs)...)
	gap.Unknown = &value.Unknown{Reasons: cause.Unknown().Reasons, Fingerprint: whole.Unknown().Fingerprint}
	gap.Provenance = whole.Provenance()
	r.Gaps = append(r.Gaps, gap)
}

func (r *Result) addExpansion(x expansion, address string, at value.Location) {
	if x.repeat != once {
		r.Expansions = append(r.Expansions, Expansion{Address: address, Location: at, Provenance: x.shape()})
	}
}

// touchFiles records the files that are named by what was not evaluated, such as other resources.
func (i *instance) touchFiles() {
	unlisted := value.Derive("instances")
	scope := i.anyRepetition(unlisted).scope
	for _, file := range i.module.Files {
		for _, x := range file.Calls {
			if expr.ReadsFiles(x.Name) {
				i.Touch(x, scope)
			}
		}
	}
	for _, name := range sortedKeys(i.module.Resources) {
		i.touchKubectlSource(i.module.Resources[name], scope)
	}
	for _, name := range sortedKeys(i.module.children) {
		if child := i.module.children[name]; child.problem == "" && i.Err() == nil {
			i.child(child, i.anyRepetition(unlisted), value.Provenance{}).touchFiles()
		}
	}
}
