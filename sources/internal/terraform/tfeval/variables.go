package tfeval

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// assignment is a value given to a root variable.
type assignment struct {
	origin value.Origin
	value  func() value.Value
	// committed means that the value is in the repository.
	committed bool
}

// assignVariables applies every source of root variables, the weakest first.
func (e *evaluation) assignVariables(root *module, unit unit) error {
	e.assignInputs(root, unit.inputs)
	e.assignWorkspace(root, func(v WorkspaceVariable) bool { return v.Environment })
	for _, name := range append(e.files.autoVarFiles(), unit.varFiles...) {
		if err := e.assignFile(name, nil, value.AutoFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// The CLI sends a TF_VAR_ along with a run, where it beats the workspace's, unless one of those files has beaten it.
	environment := maps.Clone(e.in.Environment)
	maps.DeleteFunc(environment, func(name, _ string) bool { return e.assigned[name].origin == value.AutoFile })
	e.assignWorkspace(root, func(v WorkspaceVariable) bool { return !v.Environment && !v.Priority })
	for name, text := range environment {
		e.assignText(root, name, text, value.Environment)
	}
	for _, file := range e.in.VarFiles {
		name := file.Name
		if file.Data == nil {
			name = path.Join(e.in.Dir, name)
		}
		if err := e.assignFile(name, file.Data, value.VarFile); err != nil {
			return err
		}
	}
	for n, flag := range e.in.Vars {
		name, text, ok := strings.Cut(flag, "=")
		if !ok {
			return fmt.Errorf("variable %d on the command line is not NAME=VALUE", n+1)
		}
		e.assignText(root, name, text, value.Flag)
	}
	e.assignWorkspace(root, func(v WorkspaceVariable) bool { return !v.Environment && v.Priority })
	return nil
}

func (e *evaluation) assignFile(name string, data []byte, origin value.Origin) error {
	committed := data == nil
	if committed {
		var err error
		if data, err = e.files.readUsed(name); err != nil {
			return fmt.Errorf("read var file %s: %w", name, err)
		}
		if _, unknown := e.files.unknownContents[name]; unknown {
			return fmt.Errorf("the generated var file %s cannot be evaluated", path.Base(name))
		}
	}
	file, err := e.in.Cache.Parse(name, data)
	if err != nil {
		return err
	}
	for key, attribute := range file.Syntax.Attributes {
		e.assigned[key] = assignment{origin: origin, committed: committed, value: func() value.Value {
			return e.inputValue(key, attribute.Expr).With(value.FromFile(name))
		}}
	}
	return nil
}

// takesText reports whether a -var or TF_VAR_ is taken literally, and not as an expression.
func takesText(variable *hclsyntax.Block) bool {
	t, _ := typeOf(variable)
	return argument(variable, "type") == nil || t.IsPrimitiveType()
}

func (e *evaluation) assignText(root *module, name, text string, origin value.Origin) {
	e.assigned[name] = assignment{origin: origin, value: func() value.Value {
		return e.parseValue(name, text, !takesText(root.Variables[name]))
	}}
}

func (e *evaluation) parseValue(name, text string, isHCL bool) value.Value {
	if !isHCL {
		return value.String(text)
	}
	x, err := tfconfig.Expression("", text)
	if err != nil {
		return value.Fail("the value of variable "+name, value.Location{}, value.String(text)).Settled()
	}
	return e.inputValue(name, x)
}

// inputValue evaluates what was given to a root variable. The reason for a failure would quote it, as the name of
// a reference if a password has lost its quotes, so only the variable is named.
func (e *evaluation) inputValue(name string, x hclsyntax.Expression) value.Value {
	v := e.Value(x, expr.Scope{})
	if unknown := v.Unknown(); unknown != nil && slices.ContainsFunc(unknown.Reasons, func(r value.Reason) bool { return r.Cause != value.Limit }) {
		return value.Fail("the value of variable "+name, value.Location{}, v).Settled()
	}
	return v
}

// byPrecedence puts the weakest first. The narrowest scope wins, but among priority sets the widest.
// Between sets of one scope, the first by name wins.
func byPrecedence(a, b WorkspaceVariable) int {
	rank := func(v WorkspaceVariable) int {
		if v.Priority {
			return 1 + int(v.Scope)
		}
		return -int(v.Scope)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.Set, a.Set))
}

func (e *evaluation) assignWorkspace(root *module, include func(WorkspaceVariable) bool) {
	for _, v := range slices.SortedStableFunc(slices.Values(e.in.WorkspaceVariables), byPrecedence) {
		name, isVariable := v.variable()
		if !include(v) || !isVariable {
			continue
		}
		e.assigned[name] = assignment{origin: value.Workspace, value: func() value.Value {
			if v.Sensitive {
				return value.NewUnknown(value.Reason{Cause: value.UnreadableVariable, Name: name}).With(value.Sensitive)
			}
			if v.Environment {
				return e.parseValue(name, v.Value, !takesText(root.Variables[name]))
			}
			return e.parseValue(name, v.Value, v.HCL)
		}}
	}
}

// typeOf returns a block's type constraint, which is any if it has none that we can read.
func typeOf(block *hclsyntax.Block) (cty.Type, *typeexpr.Defaults) {
	x := argument(block, "type")
	if x == nil {
		return cty.DynamicPseudoType, nil
	}
	switch hcl.ExprAsKeyword(x) {
	case "list":
		return cty.List(cty.DynamicPseudoType), nil
	case "map":
		return cty.Map(cty.DynamicPseudoType), nil
	}
	t, defaults, diagnostics := typeexpr.TypeConstraintWithDefaults(x)
	if diagnostics.HasErrors() {
		return cty.DynamicPseudoType, nil
	}
	return t, defaults
}

// given returns what the caller, or for the root the user, gave a variable.
func (i *instance) given(name string) (value.Value, value.Origin) {
	if i.module.parent == nil {
		if a, ok := i.assigned[name]; ok {
			return a.value(), a.origin
		}
	} else if x := argument(i.module.call, name); x != nil {
		return i.Value(x, i.caller), value.Flag
	}
	return value.Value{}, value.Unset
}

func (i *instance) variable(block *hclsyntax.Block) value.Value {
	name, at := block.Labels[0], locate(block)
	v, origin := i.given(name)
	fallback := argument(block, "default")
	nullable := i.flag(block, "nullable", true)
	switch {
	case origin == value.Unset && fallback == nil:
		v = value.NewUnknown(value.Reason{Cause: value.UnsetVariable, Name: i.prefix + name, At: at})
	case origin == value.Unset:
		v, origin = i.Value(fallback, expr.Scope{}), value.Default
	case !nullable && fallback != nil && v.IsNull():
		v = i.Value(fallback, expr.Scope{}).With(v.Provenance())
	case !nullable && fallback != nil && !v.NotNull():
		v = value.Derive("default", v, i.Value(fallback, expr.Scope{}))
	}
	if i.module.parent == nil && slices.Contains(i.in.Overridden, name) {
		v, origin = value.NewUnknown(value.Reason{Cause: value.UnsetVariable, Name: name, At: at}, v), value.Unset
	}
	v = i.conform(v, block)
	if i.module.parent == nil {
		v = i.in.Withhold.variable(name, v, i.assigned[name]).With(value.FromVariable(name, origin))
	}
	if i.isSensitive(block) || i.module.parent == nil && i.isSensitiveInput(name) {
		v = i.MarkSensitive(v)
	}
	return v
}

// isSensitiveInput reports whether a root variable is marked outside its block. The workspace's mark holds whichever
// source gives the value, since a job often has the same secret.
func (e *evaluation) isSensitiveInput(name string) bool {
	return slices.Contains(e.in.Sensitive, name) || slices.ContainsFunc(e.in.WorkspaceVariables, func(v WorkspaceVariable) bool {
		variable, isVariable := v.variable()
		return v.Sensitive && isVariable && variable == name
	})
}

// variable returns the name of the Terraform variable that a workspace's variable sets, if it sets one.
func (v WorkspaceVariable) variable() (string, bool) {
	if v.Environment {
		return strings.CutPrefix(v.Key, "TF_VAR_")
	}
	return v.Key, true
}

func (i *instance) isSensitive(variable *hclsyntax.Block) bool {
	return i.flag(variable, "sensitive", false) || i.flag(variable, "ephemeral", false)
}

// conform fills in optional attributes and converts a value to its variable's type.
func (i *instance) conform(v value.Value, block *hclsyntax.Block) value.Value {
	t, defaults := typeOf(block)
	if t == cty.DynamicPseudoType || !i.Handle(v) {
		return v
	}
	if defaults != nil {
		v = withDefaults(v, defaults)
	}
	converted, ok := v.Convert(t)
	if !ok {
		return value.Fail("the value of variable "+block.Labels[0], locate(block), v).Settled()
	}
	return converted
}

func withDefaults(v value.Value, defaults *typeexpr.Defaults) value.Value {
	if !v.Known() {
		v = dependOnDefaults(v, defaults)
	}
	return v.Retype(defaults.Apply(v.Cty()))
}

// dependOnDefaults makes the defaults part of the fingerprint of each unknown that they may fill in.
func dependOnDefaults(v value.Value, defaults *typeexpr.Defaults) value.Value {
	switch {
	case v.Known() || defaults == nil:
		return v
	case !v.ShapeKnown():
		return value.Derive("defaults", v, defaultValues(defaults))
	}
	var items []value.Value
	fields := map[string]value.Value{}
	for _, element := range expr.Elements(v) {
		key, _ := element.Key.Text()
		child := dependOnDefaults(element.Value, cmp.Or(defaults.Children[key], defaults.Children[""]))
		if fallback, ok := defaults.DefaultValues[key]; ok && !child.ShapeKnown() && !child.NotNull() {
			child = value.Derive("default", child, value.FromCty(fallback))
		}
		items, fields[key] = append(items, child), child
	}
	if v.IsMapping() {
		return value.Object(fields).With(v.Own())
	}
	return value.Tuple(items).With(v.Own())
}

func defaultValues(defaults *typeexpr.Defaults) value.Value {
	fields := map[string]value.Value{}
	for name, child := range defaults.Children {
		fields["."+name] = defaultValues(child)
	}
	for name, fallback := range defaults.DefaultValues {
		fields[name] = value.FromCty(fallback)
	}
	return value.Object(fields)
}
