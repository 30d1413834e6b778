package rollout

import (
	"cmp"
	"reflect"

	"github.com/rollcall/rollcall/internal/nested"
)

// sameSources compares two of an Application's spec, its comparedTo and its syncResult.
func sameSources(a, b any) bool {
	return reflect.DeepEqual(withoutEmpty(sourcesOf(a), false), withoutEmpty(sourcesOf(b), false))
}

// sourcesOf returns what Argo CD syncs from. A hydrator overrides sources, which override source.
func sourcesOf(holder any) []any {
	if hydrator := nested.Map(holder, "sourceHydrator"); hydrator != nil {
		from := hydrator["syncSource"]
		return []any{map[string]any{
			"repoURL":        cmp.Or(nested.String(from, "repoURL"), nested.String(hydrator, "drySource", "repoURL")),
			"path":           nested.String(from, "path"),
			"targetRevision": nested.String(from, "targetBranch"),
		}}
	}
	if sources := nested.List(holder, "sources"); len(sources) > 0 {
		return sources
	}
	return []any{nested.Value(holder, "source")}
}

// sameDestination allows for a status that has the cluster's name and its address, of which a spec gives one.
func sameDestination(spec, compared any) bool {
	for _, field := range []string{"server", "name", "namespace"} {
		want, got := nested.String(spec, "destination", field), nested.String(compared, "destination", field)
		if want != got && (want != "" || field == "namespace") {
			return false
		}
	}
	return true
}

// withoutEmpty drops what is lost on the way into the status, through Go types and a merge patch.
// Helm values have no Go type, so a false, a zero or an empty string stays there, and counts.
func withoutEmpty(value any, inValues bool) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, child := range value {
			if child = withoutEmpty(child, inValues || name == "valuesObject"); child != nil {
				kept[name] = child
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		if len(value) == 0 && !inValues {
			return nil
		}
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutEmpty(item, inValues)
		}
		return items
	case int64:
		// A declared number may have been read as either type.
		return float64(value)
	}
	if !inValues && (value == "" || value == false) {
		return nil
	}
	return value
}
