package addon

import (
	"maps"
	"reflect"
	"strings"
	"time"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/writers"
)

// ownedByEKS returns the fields of an object that EKS manages, in the fieldsV1 format of managedFields, and when EKS
// last wrote them. fields is nil if EKS manages none.
func ownedByEKS(body map[string]any) (fields map[string]any, written time.Time) {
	for _, writer := range writers.Of(body, evidence.Tool{}) {
		// EKS may have patched the object as well as applied it, which makes a second, smaller entry in
		// managedFields. Take the entry with the most fields.
		if writer.Name == evidence.AddonManager && countFields(writer.Fields) > countFields(fields) {
			fields, written = writer.Fields, writer.Time
		}
	}
	return fields, written
}

// countFields counts the keys of a fieldsV1 set at every depth.
func countFields(fields map[string]any) int {
	total := len(fields)
	for _, inner := range fields {
		total += countFields(nested.Map(inner))
	}
	return total
}

// extract returns the part of a value that a fieldsV1 set names. For example, the set {"f:spec": {"f:replicas": {}}}
// keeps only spec.replicas of an object. An empty set keeps the whole value.
//
// client-go's extractors need either the server's OpenAPI schema or client-go's own Go types, and those types would
// drop the fields of a newer server.
func extract(value any, fields map[string]any) any {
	if len(fields) == 0 {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, child := range value {
			if inner, owned := fields["f:"+name]; owned {
				kept[name] = extract(child, nested.Map(inner))
			}
		}
		return kept
	case []any:
		var kept []any
		for _, item := range value {
			if part, owned := extractItem(item, fields); owned {
				kept = append(kept, part)
			}
		}
		return kept
	}
	return value
}

// extractItem returns the part of a list item that a fieldsV1 set names. The set identifies an item by its keys, as in
// k:{"name":"a"}, or by its value, as in v:"a".
func extractItem(item any, fields map[string]any) (part any, owned bool) {
	for element, inner := range fields {
		prefix, text, _ := strings.Cut(element, ":")
		var selector any
		if kubejson.Unmarshal([]byte(text), &selector) != nil {
			continue
		}
		if prefix == "v" && reflect.DeepEqual(selector, item) {
			return item, true
		}
		keys := nested.Map(selector)
		if prefix == "k" && hasKeys(item, keys) {
			kept := maps.Clone(nested.Map(extract(item, nested.Map(inner))))
			maps.Copy(kept, keys)
			return kept, true
		}
	}
	return nil, false
}

// hasKeys reports whether a list item has all of the given keys, with the given values. It is false if there are none.
func hasKeys(item any, keys map[string]any) bool {
	for name, value := range keys {
		if !reflect.DeepEqual(nested.Value(item, name), value) {
			return false
		}
	}
	return len(keys) > 0
}
