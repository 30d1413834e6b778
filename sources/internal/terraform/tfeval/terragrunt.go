package tfeval

import (
	"errors"
	"maps"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const unitFile = "terragrunt.hcl"

// terragruntUnit holds the settings of a Terragrunt unit, which is a directory with a terragrunt.hcl.
type terragruntUnit struct {
	source, inputs, remoteState, iamRole value.Value
	varFiles                             []string
	// generated holds the generate blocks, by name.
	generated map[string]value.Value

	// provenance is the provenance of the code that source names. unreadSource says why that code could not be read, and
	// is empty if it was read.
	provenance   value.Provenance
	unreadSource string
}

// readUnit reads the Terragrunt unit in Input.Dir, and sets up the working tree that Terragrunt would run Terraform in.
// For a plain Terraform root, it returns a unit that sets nothing.
func (e *evaluation) readUnit() (terragruntUnit, error) {
	if !IsUnit(e.files.tree, e.in.Dir) {
		return terragruntUnit{inputs: value.Object(nil)}, nil
	}
	e.result.Terragrunt = true
	reader := &terragruntReader{evaluation: e}
	u := reader.open(path.Join(e.in.Dir, unitFile), e.in.Dir, nil).withIncludes()
	if reader.err != nil {
		return terragruntUnit{}, reader.err
	}
	if root := e.readUnitSource(&u); root != e.in.Dir {
		e.files.setRoot(root)
		e.files.tree.overlays = []string{e.in.Dir}
	}
	e.generate(u.generated)
	return u, nil
}

// readUnitSource finds or downloads the unit's source, and returns the directory of the root module. If it cannot, it
// sets u.unreadSource and returns the unit's own directory.
func (e *evaluation) readUnitSource(u *terragruntUnit) string {
	p := resolvePath(e.in.Dir, u.source)
	address, isText := u.source.Text()
	switch {
	case u.source.IsNull():
		return e.in.Dir
	case p.exact && !outside(p.name) && !strings.ContainsAny(p.name, ":?") && tree.Exists(e.files.tree, p.name):
		return p.name
	case p.anchored || strings.HasPrefix(address, "."):
		e.files.Watch(u.source, value.Null())
		u.unreadSource = "is not in the repository"
		if _, err := e.files.tree.Resolve(p.name); errors.As(err, new(*tree.UnreachableError)) {
			u.unreadSource = "cannot be read: " + err.Error()
		}
		return e.in.Dir
	case !isText && !u.source.Known():
		u.unreadSource = "is not known: " + u.source.Unknown().Reasons[0].String()
		return e.in.Dir
	}
	call := CallKey{Source: tfconfig.RemoteSource{Address: address, OpenTofu: e.result.OpenTofu}}
	fetched, err := e.fetch(call)
	if err != nil {
		u.unreadSource = err.Error()
		return e.in.Dir
	}
	u.provenance = e.useRemote(RemoteCall{CallKey: call}, fetched)
	return e.files.tree.mount(path.Join(e.in.Dir, terragruntCache, "source"), fetched)
}

// addUnitGap adds a gap that covers the whole unit, for a unit whose source could not be read.
func (e *evaluation) addUnitGap(u terragruntUnit) {
	inputs := []value.Value{u.source, u.inputs, value.Object(u.generated)}
	for _, file := range append(e.files.autoVarFiles(), u.varFiles...) {
		data, _ := e.files.readUsed(file)
		inputs = append(inputs, value.String(string(data)))
	}
	e.files.watch(&e.files.used.Modules, e.in.Dir)
	at := u.source.Location()
	cause := value.NewUnknown(value.Reason{Cause: value.Module, Name: "the unit's source " + u.unreadSource, At: at})
	e.result.Gaps = nil
	e.result.addGap(Gap{Location: at}, cause, inputs...)
}

// withIncludes evaluates the file and merges it with the files that it includes. The file's own settings win.
func (f *terragruntFile) withIncludes() terragruntUnit {
	u := f.withoutIncludes()
	// A later include wins over an earlier one.
	for n := len(f.includes) - 1; n >= 0; n-- {
		include := f.includes[n]
		strategy := f.stringArgument(include.block, "merge_strategy")
		if strategy == "no_merge" {
			continue
		}
		base := include.file.withoutIncludes()
		u.source = orElse(u.source, base.source)
		u.remoteState = orElse(u.remoteState, base.remoteState)
		u.iamRole = orElse(u.iamRole, base.iamRole)
		maps.Copy(base.generated, u.generated)
		u.generated = base.generated
		u.inputs = mergeInputs(base.inputs, u.inputs, strategy == "deep")
		u.varFiles = append(base.varFiles, u.varFiles...)
	}
	return u
}

func orElse(v, fallback value.Value) value.Value {
	if v.IsNull() {
		return fallback
	}
	return v
}

// withoutIncludes evaluates only the file's own settings.
func (f *terragruntFile) withoutIncludes() terragruntUnit {
	u := terragruntUnit{
		inputs:      orElse(f.attribute("inputs").With(value.FromFile(f.name)), value.Object(nil)),
		remoteState: f.attribute("remote_state"), iamRole: f.attribute("iam_role"), generated: map[string]value.Value{},
	}
	generated := f.attribute("generate")
	for _, name := range generated.Keys() {
		u.generated[name], _ = generated.Field(name)
	}
	if !generated.ShapeKnown() {
		u.generated["in "+f.name] = generated
	}
	for _, block := range f.body.Blocks {
		switch block.Type {
		case "remote_state":
			u.remoteState = f.block(block)
		case "generate":
			u.generated[strings.Join(block.Labels, ".")] = f.block(block)
		case "terraform":
			u.source = memoized(&f.values, "source", "", locate(block), func() value.Value {
				return f.eval(argument(block, "source"))
			})
			for _, extra := range block.Body.Blocks {
				u.varFiles = append(u.varFiles, f.varFiles(extra)...)
			}
		}
	}
	return u
}

// attribute evaluates one of the file's own attributes, which is null if it is missing.
func (f *terragruntFile) attribute(name string) value.Value {
	attribute := f.body.Attributes[name]
	if attribute == nil {
		return value.Null()
	}
	return memoized(&f.values, name, "", expr.Locate(attribute.NameRange), func() value.Value { return f.eval(attribute.Expr) })
}

// block evaluates a block's attributes, as one object.
func (f *terragruntFile) block(block *hclsyntax.Block) value.Value {
	return memoized(&f.values, block.Type, strings.Join(block.Labels, "."), locate(block), func() value.Value {
		fields := map[string]value.Value{}
		for _, name := range sortedKeys(block.Body.Attributes) {
			fields[name] = f.eval(argument(block, name))
		}
		return value.Object(fields).At(locate(block))
	})
}

// varFiles returns the var files that an extra_arguments block names.
func (f *terragruntFile) varFiles(block *hclsyntax.Block) []string {
	var paths []value.Value
	for _, item := range f.eval(argument(block, "arguments")).Items() {
		spans := item.Spans()
		if rest, ok := strings.CutPrefix(spans[0].Text, "-var-file="); ok {
			spans[0].Text = rest
			paths = append(paths, value.Concat(spans))
		}
	}
	paths = append(paths, f.eval(argument(block, "required_var_files")).Items()...)
	paths = append(paths, f.eval(argument(block, "optional_var_files")).Items()...)
	var names []string
	for _, v := range paths {
		if p := resolvePath(f.dir, v); p.exact && !outside(p.name) {
			names = append(names, p.name)
		} else {
			f.files.Watch(v, value.Null())
		}
	}
	return names
}

// mergeInputs merges the inputs over into the inputs base, as merge_strategy says. A deep merge also merges nested maps
// and concatenates lists.
func mergeInputs(base, over value.Value, deep bool) value.Value {
	fields := map[string]value.Value{}
	if over.ShapeKnown() {
		for _, key := range base.Keys() {
			fields[key], _ = base.Field(key)
		}
	}
	for _, key := range over.Keys() {
		above, _ := over.Field(key)
		below, found := base.Field(key)
		switch {
		case !deep || above.Type().IsPrimitiveType() || !found && base.ShapeKnown():
		case !found || !above.ShapeKnown() || !below.ShapeKnown():
			above = value.Derive("deep merge", base, above)
		case above.IsMapping() && below.IsMapping():
			above = mergeInputs(below, above, true)
		case above.IsSequence() && below.IsSequence():
			above = value.Tuple(append(below.Items(), above.Items()...))
		}
		fields[key] = above
	}
	if !base.ShapeKnown() || !over.ShapeKnown() {
		return value.Open(value.Derive("merge", base, over), fields)
	}
	return value.Object(fields)
}

// assignInputs passes a unit's inputs to the root variables as Terragrunt does: as TF_VAR_ values, which are encoded as
// JSON unless they are strings.
func (e *evaluation) assignInputs(root *module, inputs value.Value) {
	for name, block := range root.Variables {
		input, found := inputs.Field(name)
		if !found && !inputs.ShapeKnown() {
			input = value.Derive("index", inputs, value.String(name))
		}
		if !found && inputs.ShapeKnown() {
			continue
		}
		e.assigned[name] = assignment{origin: value.TerragruntInput, value: func() value.Value {
			text, isText := input.Text()
			switch {
			case input.IsNull():
				// Terragrunt passes null through a var file, so it replaces the default.
				return input
			case input.Type() == cty.String && isText && !takesText(block):
				return e.parseValue(name, text, true).With(input.Provenance())
			case input.Type() == cty.String || !takesText(block):
				return input.WithUncertainType(value.MaybeOtherCollection)
			case !input.Known():
				return value.Derive("jsonencode", input)
			}
			encoded, _ := ctyjson.SimpleJSONValue{Value: input.Cty()}.MarshalJSON()
			return value.String(string(encoded)).With(input.Provenance()).At(input.Location())
		}}
	}
}
