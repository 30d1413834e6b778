package tfstate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-version"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfjson"
)

type outputs = map[string]Output

// Output is an output of the root module.
type Output struct {
	Encoded   tfjson.Text `json:"value"`
	Sensitive bool
}

// Value decodes the output, with numbers as json.Number.
func (o Output) Value() any { return o.Encoded.Decode() }

type rawResource struct {
	Module, Mode, Type, Name, Provider string
	Instances                          []*rawInstance
}

type rawInstance struct {
	IndexKey                  any `json:"index_key"`
	Status, Deposed, Provider string
	Attributes                tfjson.Text
	Sensitive                 [][]struct{ Value any } `json:"sensitive_attributes"`
}

// rawResources reads the resources of raw state. listed tells an empty list from a missing one.
type rawResources struct {
	listed bool
	each   tfjson.Each
}

func (r *rawResources) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	r.listed = decoder.PeekKind() == '['
	return r.each.UnmarshalJSONFrom(decoder)
}

func (in *inventory) readRaw(decoder *jsontext.Decoder) error {
	var block rawResource
	if err := jsonv2.UnmarshalDecode(decoder, &block); err != nil {
		return err
	}
	for i, instance := range block.Instances {
		// Release each instance once it is read. One block may be most of the state, and should not be in memory twice.
		block.Instances[i] = nil
		if instance == nil {
			continue
		}
		in.add(resource{
			address: block.address(instance.IndexKey), module: block.Module, kind: block.Type, name: block.Name,
			data: block.Mode == "data", alias: aliasOf(cmp.Or(instance.Provider, block.Provider)),
			tainted: instance.Status == "tainted", deposed: instance.Deposed != "",
			attributes: instance.Attributes, raw: true, sensitive: instance.sensitivePaths(),
		})
	}
	return nil
}

func (r *rawResource) address(indexKey any) string {
	address := r.Type + "." + r.Name
	if r.Mode == "data" {
		address = "data." + address
	}
	address = strings.TrimPrefix(r.Module+"."+address, ".")
	if key, isName := indexKey.(string); isName {
		return address + InstanceKey(key)
	}
	if indexKey != nil {
		return address + "[" + formatKey(indexKey) + "]"
	}
	return address
}

func (i *rawInstance) sensitivePaths() [][]string {
	var paths [][]string
	for _, steps := range i.Sensitive {
		var path []string
		for _, step := range steps {
			if index, typed := step.Value.(map[string]any); typed {
				step.Value = index["value"]
			}
			path = append(path, formatKey(step.Value))
		}
		paths = append(paths, path)
	}
	return paths
}

// formatKey formats a map key or a list index. A tool that rewrote the state may have written the index 1 as 1.0.
func formatKey(step any) string {
	if number, isNumber := step.(json.Number); isNumber {
		return strings.TrimSuffix(number.String(), ".0")
	}
	return fmt.Sprint(step)
}

// aliasOf turns module.a.provider["…/helm"].east into module.a.east.
func aliasOf(provider string) string {
	module, rest, _ := strings.Cut(provider, `provider["`)
	_, alias, _ := strings.Cut(rest, `"]`)
	return strings.Trim(module+strings.TrimPrefix(alias, "."), ".")
}

// shownModule is a module in the output of `terraform show -json`.
type shownModule struct {
	Address   string
	Resources tfjson.Each
	Children  tfjson.Each `json:"child_modules"`
}

type shownResource struct {
	Address, Mode, Type, Name string
	Tainted                   bool
	Deposed                   string `json:"deposed_key"`
	Values                    tfjson.Text
	Sensitive                 markedPaths `json:"sensitive_values"`
}

// markedPaths holds the sensitive paths of a resource. It is read from sensitive_values, which has the shape of the
// resource's attributes with true at each sensitive one.
type markedPaths [][]string

func (m *markedPaths) UnmarshalJSON(data []byte) error {
	// Skip decoding if nothing is marked. That is the usual case, and the mask is as large as the attributes.
	if !bytes.Contains(data, []byte("true")) {
		return nil
	}
	var mask any
	err := json.Unmarshal(data, &mask)
	*m = MarkedPaths(nil, mask)
	return err
}

var shownFormats = version.MustConstraints(version.NewConstraint(">= 0.1, < 2.0"))

func checkShownFormat(formatVersion any) error {
	text, _ := formatVersion.(string)
	if format, err := version.NewVersion(text); err != nil || !shownFormats.Check(format) {
		return errors.New("it is not in a `show -json` format that this version of rollcall can read")
	}
	return nil
}

func (in *inventory) newModule() shownModule {
	return shownModule{Resources: in.readShown, Children: in.readChild}
}

func (in *inventory) readShown(decoder *jsontext.Decoder) error {
	var shown *shownResource
	if err := jsonv2.UnmarshalDecode(decoder, &shown); err != nil || shown == nil {
		return err
	}
	in.add(resource{
		address: shown.Address, kind: shown.Type, name: shown.Name,
		data: shown.Mode == "data", tainted: shown.Tainted, deposed: shown.Deposed != "",
		attributes: shown.Values, sensitive: shown.Sensitive,
	})
	return nil
}

func (in *inventory) readChild(decoder *jsontext.Decoder) error {
	module, first := in.newModule(), len(in.resources)
	err := jsonv2.UnmarshalDecode(decoder, &module)
	// Terraform writes a module's address after its resources, so fill it in afterwards. The resources of child modules
	// already have their own.
	for i := first; i < len(in.resources); i++ {
		in.resources[i].module = cmp.Or(in.resources[i].module, module.Address)
	}
	return err
}

// children returns the entries of a map by key, or the items of a list by index.
func children(value any) map[string]any {
	if items, ok := value.([]any); ok {
		byPosition := make(map[string]any, len(items))
		for i, item := range items {
			byPosition[strconv.Itoa(i)] = item
		}
		return byPosition
	}
	fields, _ := value.(map[string]any)
	return fields
}

// MarkedPaths returns the paths that are true in a mask of `show -json`, such as sensitive_values. Each result starts
// with path.
func MarkedPaths(path []string, mask any) [][]string {
	if mask == true {
		return [][]string{append([]string(nil), path...)}
	}
	var paths [][]string
	for key, child := range children(mask) {
		paths = append(paths, MarkedPaths(append(path, key), child)...)
	}
	return paths
}

func stringsIn(value any) []string {
	if text, ok := value.(string); ok {
		return []string{text}
	}
	var found []string
	for _, child := range children(value) {
		found = append(found, stringsIn(child)...)
	}
	return found
}
