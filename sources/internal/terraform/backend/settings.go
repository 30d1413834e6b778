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

// settings holds a backend's arguments as decoded JSON. Its methods convert between strings, numbers and booleans, as
// Terraform does.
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

// initRecord is what `terraform init` saves about the backend in .terraform/terraform.tfstate: the block's arguments,
// merged with those from -backend-config.
type initRecord struct {
	Type   string
	Config settings
	// Hash is a hash of the block alone, without -backend-config.
	Hash int64
}

const initAgain = "Run `terraform init -reconfigure` in this directory, or give the state's URL with --state."

// readInitRecord reads what `terraform init` saved. It returns an empty record if there is none for this type of
// backend. It also does so if rollcall was given the -backend-config, because init may last have run for another environment.
func readInitRecord(root tfconfig.Root, backendType string) (initRecord, error) {
	if len(root.BackendConfig) > 0 {
		return initRecord{}, nil
	}
	var file struct{ Backend initRecord }
	data, err := root.Recorded("terraform.tfstate")
	if errors.Is(err, fs.ErrNotExist) {
		return initRecord{}, nil
	}
	if err != nil || json.Unmarshal(data, &file) != nil {
		return initRecord{}, &evidence.Problem{
			Summary: "What `terraform init` recorded of the backend cannot be read",
			Hint:    initAgain,
		}
	}
	if file.Backend.Type != backendType {
		return initRecord{}, nil
	}
	return file.Backend, nil
}

// settingsOf returns the backend settings that Terraform would use in the root's directory.
func settingsOf(block *tfconfig.BackendBlock, root tfconfig.Root) (settings, error) {
	recorded, err := readInitRecord(root, block.Type)
	if err != nil {
		return nil, err
	}
	configured := settings{}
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
		configured[name] = value
	}
	if recorded.Config == nil {
		return configured, nil
	}
	// If the block and the record differ, either -backend-config replaced an argument, or the block was edited after
	// init. The hash tells the two cases apart.
	if name := firstDifference(configured, recorded.Config); name != "" && !recorded.isOf(configured) {
		return nil, &evidence.Problem{
			Summary: fmt.Sprintf("The backend block's %s has changed since `terraform init`, so which state is meant is ambiguous", name),
			Hint:    initAgain,
		}
	}
	return recorded.Config, nil
}

// dataOf converts a value to decoded JSON. isConstant is false if the value is not known.
func dataOf(value cty.Value) (data any, isConstant bool) {
	if value.IsNull() {
		return nil, true
	}
	text, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	return data, err == nil && json.Unmarshal(text, &data) == nil
}

// firstDifference returns the name of an argument that the block sets to another value than the record has, or "".
func firstDifference(configured, recorded settings) string {
	asSet := func(s settings, name string) []string {
		return slices.Compact(slices.Sorted(slices.Values(s.list(name))))
	}
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		same := configured.text(name) == recorded.text(name) && slices.Equal(asSet(configured, name), asSet(recorded, name)) &&
			firstDifference(configured.object(name), recorded.object(name)) == ""
		if configured[name] != nil && !same {
			return name
		}
	}
	return ""
}

// isOf reports whether the record was made from a block with these arguments. Terraform hashes the block as a value of
// the backend's schema. rollcall does not have that schema, so it takes the types from the record.
func (r initRecord) isOf(configured settings) bool {
	block := withRecordedType("", map[string]any(configured), map[string]any(r.Config))
	return int64(cty.TupleVal([]cty.Value{cty.StringVal(r.Type), block}).Hash()) == r.Hash
}

// withRecordedType converts a configured argument to the type of the recorded one.
func withRecordedType(name string, configured, recorded any) cty.Value {
	null := cty.NullVal(cty.String)
	switch configured := configured.(type) {
	case nil:
		return null
	case []any:
		items := cty.NewValueSet(cty.String)
		for _, item := range configured {
			items.Add(cty.StringVal(scalar(item)))
		}
		return cty.SetValFromValueSet(items)
	case map[string]any:
		fields := map[string]cty.Value{}
		isMap := name == "tags" || name == "headers"
		if isMap && len(configured) > 0 {
			for key, item := range configured {
				fields[key] = cty.StringVal(scalar(item))
			}
			return cty.MapVal(fields)
		}
		schema, _ := recorded.(map[string]any)
		for key := range schema {
			fields[key] = withRecordedType(key, configured[key], schema[key])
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
	if value, err := convert.Convert(cty.StringVal(scalar(configured)), wanted); err == nil {
		return value
	}
	return null
}

// onDisk returns the path on this machine of a file that the block names. It returns "" for an empty name.
func onDisk(root tfconfig.Root, name string) string {
	name = tree.ExpandHome(name, root.Vars.Home())
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	disk, _ := root.Files.(tree.Disk)
	return filepath.Join(string(disk), root.Dir, name)
}
