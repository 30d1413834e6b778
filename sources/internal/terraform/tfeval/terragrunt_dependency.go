package tfeval

import (
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// dependency returns the value of dependency.NAME. Its outputs come from that unit's state, and never from
// mock_outputs: those are for planning before the other unit exists, and say nothing of what was applied.
func (c *gruntFile) dependency(name string, at value.Location) value.Value {
	unknown := func(why string, inputs ...value.Value) value.Value {
		return value.NewUnknown(value.Reason{Cause: value.Dependency, Name: "dependency." + name + " " + why, At: at}, inputs...)
	}
	arguments := c.dependencyArguments(name)
	target := resolvePath(c.dir, arguments["config_path"])
	if path.Base(target.name) == unitFile {
		target.name = path.Dir(target.name)
	}
	isOff := func(argument, off string) bool {
		text, _ := arguments[argument].Text()
		return text == off || !arguments[argument].Known()
	}
	switch all := value.Object(arguments); {
	case arguments["config_path"].IsNull() || !target.exact || outside(target.name):
		return unknown("does not name a unit of the repository", all)
	case isOff("enabled", "false") || isOff("skip_outputs", "true"):
		return unknown("is not read by Terragrunt, which may use its mock outputs", all)
	case c.in.Outputs == nil:
		return unknown("belongs to another Terragrunt unit", value.String(target.name))
	}
	outputs, err := c.in.Outputs(c.ctx, target.name)
	if err != nil {
		return unknown("has a state that cannot be read: "+err.Error(), value.String(target.name))
	}
	fields := map[string]value.Value{}
	for key, output := range outputs {
		fields[key] = value.FromJSON(output.Value(), nil)
		if c.Handle(fields[key]); output.Sensitive {
			fields[key] = fields[key].With(value.Sensitive)
		}
	}
	known := c.in.Withhold.attributes("dependency."+name+".outputs", "", value.Object(fields))
	for _, key := range known.Keys() {
		fields[key], _ = known.Field(key)
	}
	missing := unknown("has no such output in its state", value.String(target.name))
	return value.Open(missing, map[string]value.Value{"outputs": value.Open(missing, fields)}).With(value.FromState)
}

// dependencyArguments merges the blocks of one name in the unit's file and in those that it includes.
func (c *gruntFile) dependencyArguments(name string) map[string]value.Value {
	top := c
	if c.includer != nil {
		top = c.includer
	}
	var files []*gruntFile
	for _, include := range top.includes {
		if c.literal(include.block, "merge_strategy") != "no_merge" {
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
