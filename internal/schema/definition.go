package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Definition is the cluster's own OpenAPI schema of one kind, in full. A Node has only what it takes to compare two
// objects. A Definition also has what it takes to tell whether the API server would accept one.
type Definition struct {
	// Root is the name of the kind's schema. Schemas has that schema and all that it refers to, by name.
	Root    string
	Schemas map[string]*spec.Schema
}

// Definitions holds the schemas of a cluster's OpenAPI v3 document by name. They are not decoded until a kind needs
// them, because a document describes hundreds of types.
type Definitions map[string]jsontext.Value

// ParseDefinitions parses a document that the API server serves under /openapi/v3.
func ParseDefinitions(data []byte) (Definitions, error) {
	var document struct {
		Components struct {
			Schemas Definitions `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return nil, fmt.Errorf("the reply is not an OpenAPI document: %w", err)
	}
	return document.Components.Schemas, nil
}

const referencePrefix = "#/components/schemas/"

var reference = regexp.MustCompile(`"` + referencePrefix + `([^"]+)"`)

// Kind returns the definition of a kind. found is false if the document does not describe the kind.
func (d Definitions) Kind(gvk kubeschema.GroupVersionKind) (definition *Definition, found bool, err error) {
	for name, text := range d {
		var header struct {
			Kinds []kubeschema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
		}
		isCandidate := strings.HasSuffix(name, "."+gvk.Kind) && json.Unmarshal(text, &header, json.MatchCaseInsensitiveNames(true)) == nil
		if isCandidate && slices.Contains(header.Kinds, gvk) {
			definition = &Definition{Root: name, Schemas: map[string]*spec.Schema{}}
			return definition, true, d.decode(name, definition.Schemas)
		}
	}
	return nil, false, nil
}

// decode adds a schema to decoded, along with those that it refers to.
func (d Definitions) decode(name string, decoded map[string]*spec.Schema) error {
	if decoded[name] != nil || d[name] == nil {
		return nil
	}
	decoded[name] = &spec.Schema{}
	if err := decoded[name].UnmarshalJSON(d[name]); err != nil {
		return fmt.Errorf("the schema %s is not valid: %w", name, err)
	}
	for _, match := range reference.FindAllSubmatch(d[name], -1) {
		if err := d.decode(string(match[1]), decoded); err != nil {
			return err
		}
	}
	return nil
}

// Resolve returns the schema that s refers to, and its name. If s is not a reference, it returns s and no name.
func (d *Definition) Resolve(s *spec.Schema) (resolved *spec.Schema, name string) {
	target := s.Ref
	// OpenAPI allows nothing beside a reference, so a field with a description wraps its reference in allOf.
	if len(s.AllOf) == 1 && target.String() == "" {
		target = s.AllOf[0].Ref
	}
	name = strings.TrimPrefix(target.String(), referencePrefix)
	if d.Schemas[name] == nil {
		return s, ""
	}
	return d.Schemas[name], name
}
