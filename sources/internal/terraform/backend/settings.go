package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// settings holds a backend's arguments as JSON data. Terraform turns strings, numbers and booleans
// into one another, and so do the methods.
type settings map[string]any

func scalar(value any) string {
	switch value.(type) {
	case string, bool, float64:
		return fmt.Sprint(value)
	}
	return ""
}

func (s settings) text(name string) string { return scalar(s[name]) }

func (s settings) flag(name string) bool {
	on, _ := strconv.ParseBool(s.text(name))
	return on
}

func (s settings) object(name string) settings {
	fields, _ := s[name].(map[string]any)
	return fields
}

// block returns the first nested block of a type, or nil.
func (s settings) block(name string) settings {
	blocks, _ := s[name].([]any)
	if len(blocks) == 0 {
		return nil
	}
	fields, _ := blocks[0].(map[string]any)
	return fields
}

func (s settings) list(name string) []string {
	items, _ := s[name].([]any)
	var texts []string
	for _, item := range items {
		texts = append(texts, scalar(item))
	}
	return texts
}

// record is what `terraform init` keeps of the backend: the block, with -backend-config laid over it.
type record struct {
	Type   string
	Config settings
	// Hash is of the block alone.
	Hash int64
}

const initAgain = "Run `terraform init -reconfigure` in this directory, or give the state's URL with --state."

// readRecord returns an empty record if there is none for this type of backend.
func readRecord(root tfconfig.Root, backendType string) (record, error) {
	var file struct{ Backend record }
	data, err := root.Recorded("terraform.tfstate")
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	if err != nil || json.Unmarshal(data, &file) != nil {
		return record{}, &evidence.Problem{Summary: "What `terraform init` recorded of the backend cannot be read", Hint: initAgain}
	}
	if file.Backend.Type != backendType {
		return record{}, nil
	}
	return file.Backend, nil
}

// settingsOf returns what Terraform would use in this directory.
func settingsOf(block *tfconfig.BackendBlock, root tfconfig.Root) (settings, error) {
	recorded, err := readRecord(root, block.Type)
	if err != nil {
		return nil, err
	}
	declared := settings{}
	for _, name := range slices.Sorted(maps.Keys(block.Arguments)) {
		value, isConstant := dataOf(block.Arguments[name])
		if !isConstant && recorded.Config == nil {
			return nil, &evidence.Problem{
				Summary: fmt.Sprintf("The backend block's %s is not a constant, and `init` has not recorded its value", name),
				Hint:    "Run `tofu init` in this directory first, or give the state's URL with --state.",
			}
		}
		if !isConstant {
			value = recorded.Config[name]
		}
		declared[name] = value
	}
	if recorded.Config == nil {
		return declared, nil
	}
	// Where they differ, either -backend-config has replaced an argument or the block has been edited since.
	if name := firstDifference(declared, recorded.Config); name != "" && !recorded.isOf(declared) {
		return nil, &evidence.Problem{
			Summary: fmt.Sprintf("The backend block's %s has changed since `terraform init`, so which state is meant is ambiguous", name),
			Hint:    initAgain,
		}
	}
	return recorded.Config, nil
}

func dataOf(value cty.Value) (data any, isConstant bool) {
	if value.IsNull() {
		return nil, true
	}
	text, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	return data, err == nil && json.Unmarshal(text, &data) == nil
}

// firstDifference names an argument that the block sets, and for which the record has another value.
func firstDifference(declared, recorded settings) string {
	asSet := func(s settings, name string) []string {
		return slices.Compact(slices.Sorted(slices.Values(s.list(name))))
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		same := declared.text(name) == recorded.text(name) && slices.Equal(asSet(declared, name), asSet(recorded, name)) &&
			firstDifference(declared.object(name), recorded.object(name)) == ""
		if declared[name] != nil && !same {
			return name
		}
	}
	return ""
}

// isOf reports whether the record was made from a block with these arguments. Terraform hashes the
// block as a value of the backend's schema, whose shape the record shows.
func (r record) isOf(declared settings) bool {
	block := shaped("", map[string]any(declared), map[string]any(r.Config))
	return int64(cty.TupleVal([]cty.Value{cty.StringVal(r.Type), block}).Hash()) == r.Hash
}

// shaped converts a declared argument to the type of the recorded one.
func shaped(name string, declared, recorded any) cty.Value {
	null := cty.NullVal(cty.String)
	switch declared := declared.(type) {
	case nil:
		return null
	case []any:
		items := cty.NewValueSet(cty.String)
		for _, item := range declared {
			items.Add(cty.StringVal(scalar(item)))
		}
		return cty.SetValFromValueSet(items)
	case map[string]any:
		fields := map[string]cty.Value{}
		if isMap := name == "tags" || name == "headers"; isMap && len(declared) > 0 {
			for key, item := range declared {
				fields[key] = cty.StringVal(scalar(item))
			}
			return cty.MapVal(fields)
		}
		schema, _ := recorded.(map[string]any)
		for key := range schema {
			fields[key] = shaped(key, declared[key], schema[key])
		}
		return cty.ObjectVal(fields)
	}
	wanted := cty.String
	switch recorded.(type) {
	case bool:
		wanted = cty.Bool
	case float64:
		wanted = cty.Number
	}
	if value, err := convert.Convert(cty.StringVal(scalar(declared)), wanted); err == nil {
		return value
	}
	return null
}

// onDisk returns where a file that the block names is, or "" for "".
func onDisk(root tfconfig.Root, name string) string {
	name = tree.ExpandHome(name, root.Vars.Home())
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	disk, _ := root.Files.(tree.Disk)
	return filepath.Join(string(disk), root.Dir, name)
}
