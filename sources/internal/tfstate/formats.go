package tfstate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// resource is one instance, from either format.
type resource struct {
	address, module  string
	kind, name       string
	data             bool
	alias            string
	tainted, deposed bool
	attributes       json.RawMessage
	// sensitive holds the paths of the sensitive attributes.
	sensitive [][]string
}

type rawOutput struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive"`
}

type rawResource struct {
	Module, Mode, Type, Name, Provider string
	Instances                          []struct {
		IndexKey                  any `json:"index_key"`
		Status, Deposed, Provider string
		Attributes                json.RawMessage
		Sensitive                 [][]struct{ Value any } `json:"sensitive_attributes"`
	}
}

func (doc document) fromRaw() (resources []resource, secrets []string) {
	for _, raw := range doc.Resources {
		for _, instance := range raw.Instances {
			r := resource{
				module: raw.Module, kind: raw.Type, name: raw.Name, data: raw.Mode == "data", attributes: instance.Attributes,
				alias: aliasOf(cmp.Or(instance.Provider, raw.Provider)), tainted: instance.Status == "tainted", deposed: instance.Deposed != "",
			}
			r.address = raw.Type + "." + raw.Name
			if r.data {
				r.address = "data." + r.address
			}
			r.address = strings.TrimPrefix(raw.Module+"."+r.address, ".")
			if key, isName := instance.IndexKey.(string); isName {
				r.address += InstanceKey(key)
			} else if instance.IndexKey != nil {
				r.address += fmt.Sprintf("[%v]", instance.IndexKey)
			}
			for _, steps := range instance.Sensitive {
				var path []string
				for _, step := range steps {
					if index, typed := step.Value.(map[string]any); typed {
						step.Value = index["value"]
					}
					path = append(path, fmt.Sprint(step.Value))
				}
				r.sensitive = append(r.sensitive, path)
			}
			resources = append(resources, r)
		}
	}
	for _, output := range doc.Outputs {
		var value any
		if output.Sensitive && json.Unmarshal(output.Value, &value) == nil {
			secrets = append(secrets, stringsIn(value)...)
		}
	}
	return resources, secrets
}

// aliasOf turns module.a.provider["…/helm"].east into module.a.east.
func aliasOf(provider string) string {
	module, rest, _ := strings.Cut(provider, `provider["`)
	_, alias, _ := strings.Cut(rest, `"]`)
	return strings.Trim(module+strings.TrimPrefix(alias, "."), ".")
}

func fromShow(text []byte) (resources []resource, secrets []string, err error) {
	var state tfjson.State
	state.UseJSONNumber(true)
	if state.UnmarshalJSON(text) != nil {
		return nil, nil, errors.New("it is not in a `show -json` format that this rollcall reads")
	}
	if state.Values == nil {
		return nil, nil, nil
	}
	for _, output := range state.Values.Outputs {
		if output != nil && output.Sensitive {
			secrets = append(secrets, stringsIn(output.Value)...)
		}
	}
	for modules := []*tfjson.StateModule{state.Values.RootModule}; len(modules) > 0; modules = modules[1:] {
		module := modules[0]
		if module == nil {
			continue
		}
		modules = append(modules, module.ChildModules...)
		for _, shown := range module.Resources {
			if shown == nil {
				continue
			}
			r := resource{
				address: shown.Address, module: module.Address, kind: shown.Type, name: shown.Name,
				data: shown.Mode == tfjson.DataResourceMode, tainted: shown.Tainted, deposed: shown.DeposedKey != "",
			}
			if r.attributes, err = json.Marshal(shown.AttributeValues); err != nil {
				return nil, nil, fmt.Errorf("the attributes of %s cannot be read", shown.Address)
			}
			var mask any
			if json.Unmarshal(shown.SensitiveValues, &mask) == nil {
				r.sensitive = MarkedPaths(nil, mask)
			}
			resources = append(resources, r)
		}
	}
	return resources, secrets, nil
}

// children returns the entries of a map or a list, by key or position.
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

// MarkedPaths returns the paths below path that are true in a mask of `show -json`.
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
