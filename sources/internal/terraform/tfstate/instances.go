package tfstate

import (
	"encoding/json"
	"strconv"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfjson"
)

// Instance is one instance of a resource or data source in state, never a deposed one. It is safe for concurrent use.
type Instance struct {
	Address, Type string
	// Sensitive holds the paths of the sensitive attributes.
	Sensitive [][]string
	// Tainted means that the instance's creation failed partway, so the next apply replaces it.
	Tainted bool

	attributes tfjson.Text
	raw        bool
}

// IsData reports whether the instance belongs to a data source.
func (i *Instance) IsData() bool { return strings.Contains("."+i.Address, ".data."+i.Type+".") }

var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

// InstanceKey formats a for_each key as it appears at the end of an address, such as ["east"].
func InstanceKey(key string) string { return "[" + templateEscapes.Replace(strconv.Quote(key)) + "]" }

// Attributes decodes the attributes, with numbers as json.Number. The result is not cached.
func (i *Instance) Attributes() map[string]any { return i.SomeAttributes(nil) }

// SomeAttributes is like Attributes, but decodes only those whose names wanted accepts.
func (i *Instance) SomeAttributes(wanted func(name string) bool) map[string]any {
	attributes, _ := i.attributes.DecodePart(wanted, 0).(map[string]any)
	if !i.raw {
		return attributes
	}
	for name, attribute := range attributes {
		attributes[name] = unwrapDynamic(attribute)
	}
	return attributes
}

// unwrapDynamic returns the value of a dynamically typed attribute, which raw state stores as {"value": ..., "type":
// ...}. It returns any other attribute unchanged.
func unwrapDynamic(attribute any) any {
	wrapper, _ := attribute.(map[string]any)
	inner, ok := wrapper["value"]
	if !ok || len(wrapper) != 2 || wrapper["type"] == nil {
		return attribute
	}
	text, _ := json.Marshal(wrapper["type"])
	if _, err := ctyjson.UnmarshalType(text); err != nil {
		return attribute
	}
	return inner
}
