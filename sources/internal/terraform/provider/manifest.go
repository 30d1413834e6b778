package provider

import (
	"fmt"
	"regexp"
	"strconv"
)

// numberOrName matches the fields that accept either a number or a string, such as targetPort and maxSurge. For these,
// the type of the live value says nothing about the type of the configured value.
var numberOrName = regexp.MustCompile(`(?i)(port|available|surge)$`)

// TypedLike returns a kubernetes_manifest's object with each scalar converted to the type that it has in the live
// object. The provider converts scalars according to the cluster's schema, but state keeps them as they were written.
func TypedLike(configured, live any) any { return typedLike("", configured, live) }

func typedLike(name string, configured, live any) any {
	switch configured := configured.(type) {
	case nil:
		return nil
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		converted := make(map[string]any, len(configured))
		for key, field := range configured {
			converted[key] = typedLike(key, field, liveFields[key])
		}
		return converted
	case []any:
		liveItems, _ := live.([]any)
		converted := make([]any, len(configured))
		for i, item := range configured {
			converted[i] = typedLike(name, item, counterpart(item, i, liveItems))
		}
		return converted
	}
	return scalarLike(name, configured, live)
}

// counterpart returns the one of items that has the same name as item, or else the one at the same position, or nil.
func counterpart(item any, position int, items []any) any {
	nameOf := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	for _, other := range items {
		if name := nameOf(item); name != "" && nameOf(other) == name {
			return other
		}
	}
	if position < len(items) {
		return items[position]
	}
	return nil
}

func scalarLike(name string, configured, live any) any {
	asText := fmt.Sprint(configured)
	switch live := live.(type) {
	case string:
		if live == asText || !numberOrName.MatchString(name) {
			return asText
		}
	case bool:
		if on, err := strconv.ParseBool(asText); err == nil {
			return on
		}
	case int64, float64:
		if whole, err := strconv.ParseInt(asText, 10, 64); err == nil {
			return whole
		}
		if number, err := strconv.ParseFloat(asText, 64); err == nil {
			return number
		}
	}
	return configured
}
