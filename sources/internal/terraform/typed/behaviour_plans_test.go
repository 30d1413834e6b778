//go:build e2e

package typed

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/test/lab"
)

// unknown is a value of any type that no plan knows, so the provider does not validate it.
const unknown = "${jsondecode(timestamp())}"

// configured has the optional blocks down to a depth, and unknown values for every argument or just for the required ones.
// complete reports whether no block was left out.
func configured(f field, schema lab.SchemaBlock, depth int, every bool) (body map[string]any, complete bool) {
	body, complete = map[string]any{}, true
	for name, attribute := range schema.Attributes {
		if _, mapped := inside(f, name); attribute.Required || every && attribute.Optional && mapped {
			body[name] = unknown
		}
	}
	for name, nested := range schema.BlockTypes {
		switch inner, mapped := inside(f, name); {
		case !mapped:
		case nested.MinItems > 0 || depth > 0:
			// Only the optional ones count, so that few resources leave each out once.
			block, whole := configured(inner, nested.Block, depth-1+min(nested.MinItems, 1), every)
			body[name], complete = []any{block}, complete && whole
		default:
			complete = false
		}
	}
	return body, complete
}

// stored has every block once, and a value for every argument.
func stored(f field, schema lab.SchemaBlock) map[string]any {
	var sample func(of any) any
	sample = func(of any) any {
		collection, isCollection := of.([]any)
		switch {
		case !isCollection:
			return map[any]any{"string": "1", "number": 1, "bool": true}[of]
		case collection[0] == "map":
			return map[string]any{"storage": sample(collection[1])}
		}
		return []any{sample(collection[1])}
	}
	attributes := map[string]any{}
	for name, attribute := range schema.Attributes {
		// What is replaced only because it is immutable does not belong in the table.
		if _, mapped := inside(f, name); mapped && name != "immutable" || name == "id" {
			attributes[name] = sample(attribute.Type)
		}
	}
	for name, nested := range schema.BlockTypes {
		if inner, mapped := inside(f, name); mapped {
			attributes[name] = []any{stored(inner, nested.Block)}
		}
	}
	return attributes
}

// learnFromPlans plans to create each type with ever more of its blocks, and to change a full one into each of those.
func (l *learner) learnFromPlans() {
	const everyDepth = 100
	resources := map[string]map[string]any{}
	var state []any
	for name, t := range types {
		// The older names are the same resources. The default account differs from another only in its name.
		if !strings.HasSuffix(name, "_v1") && !strings.HasSuffix(name, "_v2") || strings.Contains(name, "default") {
			continue
		}
		schema, instances := l.schemas[name], map[string]any{}
		update := func(label string, body map[string]any) {
			instances[label] = body
			state = append(state, map[string]any{
				"mode": "managed", "type": name, "name": label, "provider": `provider["registry.terraform.io/hashicorp/kubernetes"]`,
				"instances": []any{map[string]any{"schema_version": schema.Version, "attributes": stored(t.root(), schema.Block)}},
			})
		}
		for depth, complete := 0, false; !complete; depth++ {
			var body map[string]any
			body, complete = configured(t.root(), schema.Block, depth, false)
			if instances["create"+strconv.Itoa(depth)] = body; !complete {
				update("update"+strconv.Itoa(depth), body)
			}
		}
		body, _ := configured(t.root(), schema.Block, everyDepth, true)
		update("update", body)
		resources[name] = instances
	}
	configuration, configurationErr := json.Marshal(map[string]any{"resource": resources})
	stateText, stateErr := json.Marshal(map[string]any{"version": 4, "serial": 1, "lineage": "lab", "resources": state})
	lab.Must(l, errors.Join(configurationErr, stateErr))
	lab.Write(l, l.Checkout, lab.Files{"infra/all.tf.json": string(configuration), "infra/terraform.tfstate": string(stateText)})
	defer lab.Write(l, l.Checkout, lab.Files{"infra/all.tf.json": "", "infra/terraform.tfstate": ""})

	for address, change := range l.Plan("-refresh=false") {
		name, label, _ := strings.Cut(address, ".")
		if strings.HasPrefix(label, "create") {
			l.readCreation(types[name].root(), l.schemas[name].Block, change.After, change.AfterUnknown)
		}
		for _, path := range change.ReplacePaths {
			f, mapped := types[name].root(), false
			for _, step := range path {
				if name, isName := step.(string); isName && f.goType.Kind() != reflect.Map {
					if f, mapped = inside(f, name); !mapped {
						break
					}
				}
			}
			if mapped && f.name != "" {
				l.of(f).forcesReplacement = true
			}
		}
	}
}

// readCreation takes what a plan has put in for the arguments and blocks that were left out.
func (l *learner) readCreation(parent field, schema lab.SchemaBlock, after, afterUnknown any) {
	values, _ := after.(map[string]any)
	unknowns, _ := afterUnknown.(map[string]any)
	for name, attribute := range schema.Attributes {
		if f, mapped := inside(parent, name); mapped {
			o := l.of(f)
			o.kept = o.kept || attribute.Optional && unknowns[name] == true
			if text := fmt.Sprint(values[name]); !slices.Contains([]string{"<nil>", "", "0", "false", "[]", "map[]"}, text) {
				o.byDefault = text
			}
		}
	}
	for name, nested := range schema.BlockTypes {
		f, mapped := inside(parent, name)
		if !mapped {
			continue
		} else if f.name != "" {
			l.of(f).kept = l.of(f).kept || unknowns[name] == true
		}
		if blocks, _ := values[name].([]any); len(blocks) > 0 {
			blocksUnknown, _ := unknowns[name].([]any)
			l.readCreation(f, nested.Block, blocks[0], objectAt(blocksUnknown, 0))
		}
	}
}
