package apiserver

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// schemaCheck walks an object and its OpenAPI schema together.
type schemaCheck struct {
	definition *schema.Definition
	// builtIn means that the server decodes the object into a Go type, and that the schema only describes that type. For
	// a custom resource the schema is the rule itself.
	builtIn bool
	// converts is Write.ConvertsScalars.
	converts bool
	response Response
}

// checkSchema compares an object with the cluster's schema. The server ignores a status that is sent with an object.
func checkSchema(write Write) Response {
	c := schemaCheck{definition: write.Definition, builtIn: isBuiltIn(write.Object), converts: write.ConvertsScalars}
	object := maps.Clone(write.Object)
	delete(object, "status")
	root := *c.definition.Schemas[c.definition.Root]
	root.Required = slices.DeleteFunc(slices.Clone(root.Required), func(name string) bool { return name == "status" })
	c.response.Stored = nested.Map(c.check(object, &root, nil))
	return c.response
}

func (c *schemaCheck) refuse(path fieldpath.Path, format string, args ...any) {
	c.response.Violations = append(c.response.Violations, Violation{Path: path, Rule: fmt.Sprintf(format, args...)})
}

// check returns a value as the server stores it.
func (c *schemaCheck) check(value any, s *spec.Schema, path fieldpath.Path) any {
	s, name := c.definition.Resolve(s)
	if value == nil {
		return nil
	}
	allowed := allowedTypes(s)
	if c.converts && len(allowed) == 1 {
		value = converted(value, allowed[0])
	}
	if text, isText := value.(string); isText && c.converts && strings.HasSuffix(name, ".intstr.IntOrString") {
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			value = number
		}
	}
	if len(allowed) > 0 && !slices.ContainsFunc(allowed, func(each string) bool { return fits(value, each) }) {
		names := make([]string, len(allowed))
		for i, each := range allowed {
			names[i] = typeNames[each]
		}
		c.refuse(path, "must be %s, not %s", strings.Join(names, " or "), typeNames[typeOf(value)])
		return value
	}
	switch content := value.(type) {
	case map[string]any:
		value = c.checkFields(content, s, path)
	case []any:
		value = c.checkItems(content, s, path)
	}
	if c.builtIn {
		c.checkDecodes(value, s, name, path)
	} else if name == "" {
		c.checkConstraints(value, *s, path)
	}
	return value
}

func (c *schemaCheck) checkFields(fields map[string]any, s *spec.Schema, path fieldpath.Path) map[string]any {
	stored := make(map[string]any, len(fields))
	keepsUnknown, _ := s.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	embedsObject, _ := s.Extensions.GetBool("x-kubernetes-embedded-resource")
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		property, isKnown := s.Properties[name]
		switch {
		case isKnown && value == nil && !property.Nullable:
		case isKnown:
			stored[name] = c.check(value, &property, path.Child(name))
		case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
			if value != nil || c.builtIn {
				stored[name] = c.check(value, s.AdditionalProperties.Schema, path.Child(name))
			}
		case embedsObject && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name):
			stored[name] = value
		case keepsUnknown || len(s.Properties) == 0 || s.AdditionalProperties != nil:
			stored[name] = value
		case value != nil && !reflect.DeepEqual(value, []any{}):
			c.response.Dropped = append(c.response.Dropped, path.Child(name))
		}
	}
	return stored
}

func (c *schemaCheck) checkItems(items []any, s *spec.Schema, path fieldpath.Path) []any {
	if s.Items == nil || s.Items.Schema == nil {
		return items
	}
	listType, _ := s.Extensions.GetString("x-kubernetes-list-type")
	keys, _ := s.Extensions.GetStringSlice("x-kubernetes-list-map-keys")
	stored, seen := make([]any, len(items)), map[string]bool{}
	for i, item := range items {
		at := append(slices.Clip(path), fieldpath.Step{Kind: fieldpath.Index, Index: i})
		stored[i] = c.check(item, s.Items.Schema, at)
		if listType != "map" && listType != "set" {
			continue
		}
		identity := c.identityOf(stored[i], s.Items.Schema, keys)
		switch {
		case seen[identity] && c.builtIn:
			c.response.Repeated = append(c.response.Repeated, at)
		case seen[identity]:
			c.refuse(at, "is in the list twice")
		}
		seen[identity] = true
	}
	return stored
}

// identityOf returns a text that is the same for two list items exactly if they have the same keys. With no keys, the
// whole item is its own key.
func (c *schemaCheck) identityOf(item any, s *spec.Schema, keys []string) string {
	s, _ = c.definition.Resolve(s)
	parts := []any{item}
	if len(keys) > 0 {
		parts = nil
	}
	for _, key := range keys {
		value := nested.Value(item, key)
		if value == nil {
			value = s.Properties[key].Default
		}
		parts = append(parts, value)
	}
	text, _ := json.Marshal(parts) // the item came from JSON or YAML
	return string(text)
}

// checkDecodes checks a scalar of a built-in kind. name is the name of its schema.
func (c *schemaCheck) checkDecodes(value any, s *spec.Schema, name string, path fieldpath.Path) {
	text, isText := value.(string)
	number, isNumber := asNumber(value)
	switch {
	case isText && strings.HasSuffix(name, ".resource.Quantity"):
		if _, err := resource.ParseQuantity(strings.TrimSpace(text)); err != nil {
			c.refuse(path, "must be a quantity, such as 500m, 256Mi or 2G")
		}
	case isText && s.Format == "byte":
		if _, err := base64.StdEncoding.DecodeString(text); err != nil {
			c.refuse(path, "must be encoded in base64")
		}
	case isNumber && (s.Format == "int32" || s.Format == "int-or-string") && (number > math.MaxInt32 || number < math.MinInt32):
		c.refuse(path, "must fit in 32 bits")
	case isText && text != "" && len(s.Enum) > 0 && !slices.Contains(s.Enum, value):
		c.refuse(path, "must be one of %s", strings.Trim(fmt.Sprintf("%q", s.Enum), "[]"))
	}
}

// checkConstraints checks a value of a custom resource with the validator that the server uses. It leaves out what is
// inside the value, which has been checked already.
func (c *schemaCheck) checkConstraints(value any, s spec.Schema, path fieldpath.Path) {
	for _, name := range s.Required {
		if _, isSet := nested.Map(value)[name]; !isSet && nested.Map(value) != nil && s.Properties[name].Default == nil {
			c.refuse(path.Child(name), "is required")
		}
	}
	// A message about a format would quote the value.
	s.Type, s.Format, s.Required, s.Properties, s.AdditionalProperties, s.Items = nil, "", nil, nil, nil, nil
	if result := validate.NewSchemaValidator(&s, nil, "", strfmt.Default).Validate(value); !result.IsValid() {
		rule := strings.NewReplacer(" in body ", "", `"" `, "", "should", "must").Replace(result.Errors[0].Error())
		c.refuse(path, "%s", strings.TrimSpace(rule))
	}
}

// allowedTypes returns the OpenAPI types that a schema allows. It is empty if the schema allows any.
func allowedTypes(s *spec.Schema) []string {
	if isEither, _ := s.Extensions.GetBool("x-kubernetes-int-or-string"); isEither {
		return []string{"integer", "string"}
	}
	types := slices.Clone(s.Type)
	for _, alternative := range s.OneOf {
		types = append(types, alternative.Type...)
	}
	return types
}

var typeNames = map[string]string{
	"string": "a string", "integer": "a whole number", "number": "a number", "boolean": "true or false", "array": "a list", "object": "a map",
}

func fits(value any, openAPIType string) bool {
	number, isNumber := asNumber(value)
	return typeOf(value) == openAPIType || openAPIType == "integer" && isNumber && number == math.Trunc(number)
}

// converted returns a scalar as another type, if it can be read as that type. It returns any other value unchanged.
func converted(value any, openAPIType string) any {
	if text, isText := value.(string); isText && openAPIType != "string" {
		var parsed any
		if kubejson.Unmarshal([]byte(text), &parsed) == nil && parsed != nil && isScalar(parsed) {
			return parsed
		}
	}
	if openAPIType == "string" && isScalar(value) {
		return drift.Text(value)
	}
	return value
}

func isScalar(value any) bool { return typeOf(value) != "array" && typeOf(value) != "object" }

func typeOf(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "number"
}

func asNumber(value any) (float64, bool) {
	switch number := value.(type) {
	case int64:
		return float64(number), true
	case float64:
		return number, true
	}
	return 0, false
}
