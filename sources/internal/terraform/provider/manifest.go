package provider

import (
	"fmt"
	"regexp"
	"strconv"
)

// numberOrName matches the fields that take either, so that the live value does not show their type.
var numberOrName = regexp.MustCompile(`(?i)(port|available|surge)$`)

// TypedLike returns a kubernetes_manifest's object with each scalar in the type that the live one has.
// The provider converts them by the cluster's schema, and state keeps them as they were written.
func TypedLike(declared, live any) any { return typedLike("", declared, live) }

func typedLike(name string, declared, live any) any {
	switch declared := declared.(type) {
	case nil:
		return nil
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		converted := make(map[string]any, len(declared))
		for key, field := range declared {
			converted[key] = typedLike(key, field, liveFields[key])
		}
		return converted
	case []any:
		liveItems, _ := live.([]any)
		converted := make([]any, len(declared))
		for i, item := range declared {
			converted[i] = typedLike(name, item, counterpart(item, i, liveItems))
		}
		return converted
	}
	return scalarLike(name, declared, live)
}

// counterpart returns the item that has the same name, or else the same position.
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

func scalarLike(name string, declared, live any) any {
	spelled := fmt.Sprint(declared)
	switch live := live.(type) {
	case string:
		if live == spelled || !numberOrName.MatchString(name) {
			return spelled
		}
	case bool:
		if on, err := strconv.ParseBool(spelled); err == nil {
			return on
		}
	case int64, float64:
		if whole, err := strconv.ParseInt(spelled, 10, 64); err == nil {
			return whole
		}
		if number, err := strconv.ParseFloat(spelled, 64); err == nil {
			return number
		}
	}
	return declared
}
