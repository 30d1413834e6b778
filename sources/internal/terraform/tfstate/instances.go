package tfstate

import (
	"encoding/json"
	"strconv"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfjson"
)

// Instance is the current object of one resource or data source instance. It is safe for concurrent use.
type Instance struct {
	Address, Type string
	// Sensitive holds the paths of the sensitive attributes.
	Sensitive [][]string
	// Tainted means that its creation failed part of the way, so that the next apply replaces it.
	Tainted bool

	attributes tfjson.Text
	raw        bool
}

// IsData reports whether it is of a data source.
func (i *Instance) IsData() bool { return strings.Contains("."+i.Address, ".data."+i.Type+".") }

var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

// InstanceKey spells a for_each key as it ends an address.
func InstanceKey(key string) string { return "[" + templateEscapes.Replace(strconv.Quote(key)) + "]" }

// Attributes decodes the attributes, with numbers as json.Number. The instance does not keep the result.
func (i *Instance) Attributes() map[string]any {
	attributes, _ := i.attributes.Decode().(map[string]any)
	if !i.raw {
		return attributes
	}
	for name, attribute := range attributes {
		attributes[name] = unwrapDynamic(attribute)
	}
	return attributes
}

// unwrapDynamic undoes how raw state stores an attribute of any type: as its value beside its type.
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
