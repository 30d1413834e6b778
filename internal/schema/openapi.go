package schema

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Document is a cluster's OpenAPI v3 document for one API group and version, reduced to the schemas.
type Document struct {
	Components struct {
		Schemas map[string]*definition `json:"schemas"`
	} `json:"components"`
}

type definition struct {
	Ref        string                 `json:"$ref"`
	AllOf      []*definition          `json:"allOf"`
	Properties map[string]*definition `json:"properties"`
	Additional json.RawMessage        `json:"additionalProperties"`
	Items      *definition            `json:"items"`
	Format     string                 `json:"format"`
	Pattern    string                 `json:"pattern"`
	Default    any                    `json:"default"`
	Preserve   bool                   `json:"x-kubernetes-preserve-unknown-fields"`
	ListType   string                 `json:"x-kubernetes-list-type"`
	ListKeys   []string               `json:"x-kubernetes-list-map-keys"`
	Rules      []struct {
		Rule string `json:"rule"`
	} `json:"x-kubernetes-validations"`
	Kinds []struct {
		Kind string `json:"kind"`
	} `json:"x-kubernetes-group-version-kind"`
}

// ParseOpenAPI parses a document that the API server serves under /openapi/v3.
func ParseOpenAPI(data []byte) (*Document, error) {
	var doc Document
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("the reply is not an OpenAPI document: %w", err)
	}
	return &doc, nil
}

// Kind returns the schema of a kind. If the document does not describe the kind, it returns Schemaless.
func (d *Document) Kind(kind string) *Node {
	for _, def := range d.Components.Schemas {
		if def == nil || len(def.Kinds) != 1 || def.Kinds[0].Kind != kind || def.Properties == nil {
			continue
		}
		if node := d.convert(def, 0); node != nil && node.Fields != nil {
			node.Fields["metadata"] = Schemaless().Fields["metadata"]
			return node
		}
	}
	return Schemaless()
}

// maxReferences limits how many nested $ref links are followed, so that a recursive type is not expanded forever. The
// limit does not affect custom resources, whose schemas have no references.
const maxReferences = 6

// convert turns an OpenAPI schema into a Node. references is the number of $ref links that were followed to reach it.
func (d *Document) convert(def *definition, references int) *Node {
	switch {
	case def == nil || references > maxReferences:
		return nil
	case def.Ref != "":
		return d.convert(d.Components.Schemas[strings.TrimPrefix(def.Ref, "#/components/schemas/")], references+1)
	case len(def.AllOf) == 1 && def.AllOf[0] != nil && def.AllOf[0].Ref != "":
		return d.convert(def.AllOf[0], references)
	}
	node := &Node{Elem: d.convert(def.Items, references), Keys: def.ListKeys, Unordered: def.ListType == "set"}
	for _, each := range def.Rules {
		rule := strings.ReplaceAll(each.Rule, " ", "")
		node.Immutable = node.Immutable || rule == "self==oldSelf" || rule == "oldSelf==self"
	}
	if def.Properties != nil {
		node.Fields = make(map[string]*Node, len(def.Properties))
		node.Closed = !def.Preserve && def.Additional == nil
		for name, property := range def.Properties {
			node.Fields[name] = d.convert(property, references)
		}
	}
	var values definition
	if json.Unmarshal(def.Additional, &values) == nil {
		node.Elem = d.convert(&values, references)
	}
	switch {
	case def.Format == "byte":
		node.Format = Base64
	case strings.Contains(def.Pattern, "[KMGTPE]i"): // the pattern that controller-gen writes for a quantity
		node.Format = Quantity
	}
	if encoded, err := json.Marshal(def.Default); def.Default != nil && err == nil {
		node.Default = is(string(encoded))
	}
	return node
}
