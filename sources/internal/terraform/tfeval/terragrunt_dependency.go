package tfeval

import (
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// dependency returns the value of dependency.NAME. The outputs come from the other unit's state. They never come from
// mock_outputs, which are for planning before the other unit exists and say nothing about what was applied.
func (f *terragruntFile) dependency(name string, at value.Location) value.Value {
	unknown := func(why string, inputs ...value.Value) value.Value {
		return value.NewUnknown(value.Reason{Cause: value.Dependency, Name: "dependency." + name + " " + why, At: at}, inputs...)
	}
	arguments := f.dependencyArguments(name)
	target := resolvePath(f.dir, arguments["config_path"])
	if path.Base(target.name) == unitFile {
		target.name = path.Dir(target.name)
	}
	isOff := func(argument, off string) bool {
		text, _ := arguments[argument].Text()
		return text == off || !arguments[argument].Known()
	}
	all := value.Object(arguments)
	switch {
	case arguments["config_path"].IsNull() || !target.exact || outside(target.name):
		return unknown("does not name a unit of the repository", all)
	case isOff("enabled", "false") || isOff("skip_outputs", "true"):
		return unknown("may be disabled or have skip_outputs set, so Terragrunt may use its mock outputs", all)
	case f.in.Outputs == nil:
		return unknown("belongs to another Terragrunt unit", value.String(target.name))
	}
	outputs, err := f.in.Outputs(f.ctx, target.name)
	if err != nil {
		return unknown("has a state that cannot be read: "+err.Error(), value.String(target.name))
	}
	fields := map[string]value.Value{}
	for key, output := range outputs {
		fields[key] = value.FromJSON(output.Value(), nil)
		f.SpendOn(fields[key])
		if output.Sensitive {
			fields[key] = fields[key].With(value.Sensitive)
		}
	}
	known := f.in.Withhold.attributes("dependency."+name+".outputs", "", value.Object(fields))
	for _, key := range known.Keys() {
		fields[key], _ = known.Field(key)
	}
	missing := unknown("has no such output in its state", value.String(target.name))
	return value.Open(missing, map[string]value.Value{"outputs": value.Open(missing, fields)}).With(value.FromState)
}

// dependencyArguments returns the arguments of the named dependency block, merged from the unit's file and the files
// that it includes.
func (f *terragruntFile) dependencyArguments(name string) map[string]value.Value {
	top := f
	if f.includer != nil {
		top = f.includer
	}
	var files []*terragruntFile
	for _, include := range top.includes {
		if f.stringArgument(include.block, "merge_strategy") != "no_merge" {
			files = append(files, include.file)
		}
	}
	arguments := map[string]value.Value{}
	for _, file := range append(files, top) {
		at := slices.IndexFunc(file.body.Blocks, func(block *hclsyntax.Block) bool {
			return block.Type == "dependency" && slices.Equal(block.Labels, []string{name})
		})
		for _, key := range []string{"config_path", "enabled", "skip_outputs"} {
			if at >= 0 && argument(file.body.Blocks[at], key) != nil {
				arguments[key] = file.eval(argument(file.body.Blocks[at], key))
			}
		}
	}
	return arguments
}
