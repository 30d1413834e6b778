package tfeval

import (
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/rollcall/rollcall/sources/internal/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const unitFile = "terragrunt.hcl"

// unit is a Terragrunt unit with its includes merged in.
type unit struct {
	source, inputs value.Value
	varFiles       []string
	// gap is set when the module is not in the repository.
	gap *Gap
}

// readUnit returns nil if the directory is not a Terragrunt unit. It moves the root to a local source.
func (e *evaluation) readUnit() (*unit, error) {
	name := path.Join(e.in.Dir, unitFile)
	if !tree.Exists(e.files.tree, name) {
		return nil, nil //nolint:nilnil // a plain root module is no error
	}
	e.result.Terragrunt = true
	reader := &gruntReader{evaluation: e}
	config := reader.open(name, e.in.Dir, nil)
	u := config.merged()
	if reader.err != nil {
		return nil, reader.err
	}
	if u.source.IsNull() {
		return &u, nil
	}
	p := resolvePath(e.in.Dir, u.source)
	if p.exact && !outside(p.name) && !strings.ContainsAny(p.name, ":?") && tree.Exists(e.files.tree, p.name) {
		e.files.setRoot(p.name)
		return &u, nil
	}
	at := u.source.Location()
	inputs := []value.Value{u.source, u.inputs}
	for _, file := range append(e.files.autoVarFiles(), u.varFiles...) {
		data, _ := e.files.readUsed(file)
		inputs = append(inputs, value.String(string(data)))
	}
	e.files.watch(&e.files.used.Modules, e.in.Dir)
	cause := value.NewUnknown(value.Reason{Cause: value.Module, Name: "the unit's source is not in the repository", At: at})
	var holder Result
	holder.addGap(Gap{Location: at}, cause, inputs...)
	u.gap = &holder.Gaps[0]
	return &u, nil
}

// merged evaluates the file and lays it over its includes.
func (c *gruntFile) merged() unit {
	u := c.own()
	// A later include wins over an earlier one.
	for n := len(c.includes) - 1; n >= 0; n-- {
		include := c.includes[n]
		strategy := c.literal(include.block, "merge_strategy")
		if strategy == "no_merge" {
			continue
		}
		base := include.file.own()
		if u.source.IsNull() {
			u.source = base.source
		}
		u.inputs = mergeInputs(base.inputs, u.inputs, strategy == "deep")
		u.varFiles = append(base.varFiles, u.varFiles...)
	}
	return u
}

func (c *gruntFile) own() unit {
	u := unit{inputs: value.Object(nil)}
	if attribute := c.body.Attributes["inputs"]; attribute != nil {
		u.inputs = named(&c.values, "inputs", "", expr.Locate(attribute.NameRange), func() value.Value {
			return c.eval(attribute.Expr).With(value.FromFile(c.name))
		})
	}
	for _, block := range c.body.Blocks {
		if block.Type != "terraform" {
			continue
		}
		u.source = named(&c.values, "source", "", locate(block), func() value.Value {
			return c.eval(argument(block, "source"))
		})
		for _, extra := range block.Body.Blocks {
			u.varFiles = append(u.varFiles, c.varFiles(extra)...)
		}
	}
	return u
}

// varFiles returns those that an extra_arguments block names.
func (c *gruntFile) varFiles(block *hclsyntax.Block) []string {
	var paths []value.Value
	for _, item := range c.eval(argument(block, "arguments")).Items() {
		spans := item.Spans()
		if rest, ok := strings.CutPrefix(spans[0].Text, "-var-file="); ok {
			spans[0].Text = rest
			paths = append(paths, value.Concat(spans))
		}
	}
	paths = append(paths, c.eval(argument(block, "required_var_files")).Items()...)
	paths = append(paths, c.eval(argument(block, "optional_var_files")).Items()...)
	var names []string
	for _, v := range paths {
		if p := resolvePath(c.dir, v); p.exact && !outside(p.name) {
			names = append(names, p.name)
		} else {
			c.files.Watch(v, value.Null())
		}
	}
	return names
}

// mergeInputs follows merge_strategy. A deep merge joins maps and concatenates lists.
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

// assignInputs passes inputs as Terragrunt does: as TF_VAR_ values, in JSON unless they are strings.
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
				return input.Doubting(value.CollectionKind)
			case !input.Known():
				return value.Derive("jsonencode", input)
			}
			encoded, _ := ctyjson.SimpleJSONValue{Value: input.Cty()}.MarshalJSON()
			return value.String(string(encoded)).With(input.Provenance()).At(input.Location())
		}}
	}
}
