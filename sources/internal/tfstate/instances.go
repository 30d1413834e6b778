package tfstate

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"sync"

	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// Instance is the current object of one resource or data source instance. It is safe for concurrent use.
type Instance struct {
	Address, Type string
	// Sensitive holds the paths of the sensitive attributes.
	Sensitive [][]string
	// Attributes decodes them on its first call, with numbers as json.Number. Do not modify the result.
	Attributes func() map[string]any
}

var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

// InstanceKey spells a for_each key as it ends an address.
func InstanceKey(key string) string { return "[" + templateEscapes.Replace(strconv.Quote(key)) + "]" }

func instancesOf(resources []resource, raw bool) []*Instance {
	instances := make([]*Instance, 0, len(resources))
	for _, r := range resources {
		if r.deposed {
			continue
		}
		decode := sync.OnceValue(func() map[string]any { return decodeAttributes(r.attributes, raw) })
		instance := &Instance{Address: r.address, Type: r.kind, Sensitive: r.sensitive, Attributes: decode}
		instances = append(instances, instance)
	}
	return instances
}

func decodeAttributes(text []byte, raw bool) map[string]any {
	var attributes map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&attributes) != nil || !raw {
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
