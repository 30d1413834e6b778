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
	// value is a function, so that only the variables that are used are evaluated.
	value func() value.Value
	// committed means that the value is in the repository.
	committed bool
}

// assignVariables applies every source of root variables in order of precedence, so that a later source replaces an
// earlier one.
func (e *evaluation) assignVariables(root *module, unit terragruntUnit) error {
	e.assignInputs(root, unit.inputs)
	e.assignWorkspace(root, func(v WorkspaceVariable) bool { return v.Environment })
	for _, name := range append(e.files.autoVarFiles(), unit.varFiles...) {
		if err := e.assignFile(name, nil, value.AutoFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// When the Terraform CLI starts a run in HCP Terraform, it sends the TF_VAR_ values along, and they override the
	// workspace's variables. A TF_VAR_ value that one of the auto var files has overridden is not sent.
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

// assignFile applies a var file. If data is nil, the file is read from the repository.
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

// takesText reports whether Terraform takes a -var or TF_VAR_ value for the variable as a literal string, instead of
// parsing it as an expression.
func takesText(variable *hclsyntax.Block) bool {
	t, _ := typeOf(variable)
	return argument(variable, "type") == nil || t.IsPrimitiveType()
}

// assignText applies a -var or TF_VAR_ value.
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
		return value.Fail("the value of variable "+name, value.Location{}, value.String(text)).Uncatchable()
	}
	return e.inputValue(name, x)
}

// inputValue evaluates the expression that was given to a root variable. If that fails, the reason names only the
// variable, because the original reason could reveal a secret. For example, a password without its quotes would be
// reported as an invalid reference.
func (e *evaluation) inputValue(name string, x hclsyntax.Expression) value.Value {
	v := e.Value(x, expr.Scope{})
	mayQuoteInput := func(r value.Reason) bool { return r.Cause != value.Limit }
	if unknown := v.Unknown(); unknown != nil && slices.ContainsFunc(unknown.Reasons, mayQuoteInput) {
		return value.Fail("the value of variable "+name, value.Location{}, v).Uncatchable()
	}
	return v
}

// byPrecedence sorts workspace variables from the lowest precedence to the highest. The narrowest scope wins, except
// among priority sets, where the widest scope wins. Between two sets of the same scope, the set whose name sorts first
// wins.
func byPrecedence(a, b WorkspaceVariable) int {
	rank := func(v WorkspaceVariable) int {
		if v.Priority {
			return 1 + int(v.Scope)
		}
		return -int(v.Scope)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.Set, a.Set))
}

// assignWorkspace applies the workspace variables that include selects.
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

// typeOf returns a block's type constraint and the defaults of its optional attributes. The type is `any` if the block
// has no constraint, or a constraint that cannot be read.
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

// assignedValue returns the value that was given to a variable: by the calling module block, or by the user for a root
// variable. The origin is Unset if no value was given.
func (i *instance) assignedValue(name string) (value.Value, value.Origin) {
	if i.module.parent == nil {
		if a, ok := i.assigned[name]; ok {
			return a.value(), a.origin
		}
	} else if x := argument(i.module.call, name); x != nil {
		return i.Value(x, i.caller), value.Flag
	}
	return value.Value{}, value.Unset
}

// variable evaluates a variable: it takes the assigned value or the default, converts it to the variable's type, and
// marks it if it is sensitive.
func (i *instance) variable(block *hclsyntax.Block) value.Value {
	name, at := block.Labels[0], locate(block)
	v, origin := i.assignedValue(name)
	fallback := argument(block, "default")
	nullable := i.boolArgument(block, "nullable", true)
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
	v = i.convertToVariableType(v, block)
	if i.module.parent == nil {
		v = i.in.Withhold.variable(name, v, i.assigned[name]).With(value.FromVariable(name, origin))
	}
	if i.isSensitive(block) || i.module.parent == nil && i.isSensitiveInput(name) {
		v = i.MarkSensitive(v)
	}
	return v
}

// isSensitiveInput reports whether a root variable is marked as sensitive somewhere other than in its block. A sensitive
// workspace variable counts even if another source provides the value, because a CI job often has the same secret.
func (e *evaluation) isSensitiveInput(name string) bool {
	return slices.Contains(e.in.Sensitive, name) || slices.ContainsFunc(e.in.WorkspaceVariables, func(v WorkspaceVariable) bool {
		variable, isVariable := v.variable()
		return v.Sensitive && isVariable && variable == name
	})
}

// variable returns the name of the Terraform variable that a workspace variable sets. It reports false if it sets none.
func (v WorkspaceVariable) variable() (string, bool) {
	if v.Environment {
		return strings.CutPrefix(v.Key, "TF_VAR_")
	}
	return v.Key, true
}

func (i *instance) isSensitive(variable *hclsyntax.Block) bool {
	return i.boolArgument(variable, "sensitive", false) || i.boolArgument(variable, "ephemeral", false)
}

// convertToVariableType fills in the defaults of optional attributes, and converts a value to the type of a variable
// block.
func (i *instance) convertToVariableType(v value.Value, block *hclsyntax.Block) value.Value {
	t, defaults := typeOf(block)
	if t == cty.DynamicPseudoType || !i.SpendOn(v) {
		return v
	}
	if defaults != nil {
		v = withDefaults(v, defaults)
	}
	converted, ok := v.Convert(t)
	if !ok {
		return value.Fail("the value of variable "+block.Labels[0], locate(block), v).Uncatchable()
	}
	return converted
}

func withDefaults(v value.Value, defaults *typeexpr.Defaults) value.Value {
	if !v.Known() {
		v = dependOnDefaults(v, defaults)
	}
	return v.Retype(defaults.Apply(v.Cty()))
}

// dependOnDefaults adds the defaults of optional attributes to the fingerprint of each unknown value that they may fill
// in, so that an edit to a default shows as a change.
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

// defaultValues returns all the defaults of a type as one value, for use in a fingerprint.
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
