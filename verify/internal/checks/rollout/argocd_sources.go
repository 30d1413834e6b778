package rollout

import (
	"cmp"
	"reflect"

	"github.com/rollcall/rollcall/internal/nested"
)

// sameSources reports whether two parts of an Application name the same sources. Each part may be the spec,
// status.sync.comparedTo or status.operationState.syncResult.
func sameSources(a, b any) bool {
	return reflect.DeepEqual(withoutEmpty(sourcesOf(a), false), withoutEmpty(sourcesOf(b), false))
}

// sourcesOf returns the sources that Argo CD syncs from. The field sourceHydrator takes precedence over sources, and
// sources over source.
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

// sameDestination reports whether the spec and the status name the same destination. The status may have both the
// cluster's name and its address, while a spec gives only one of the two.
func sameDestination(spec, compared any) bool {
	for _, field := range []string{"server", "name", "namespace"} {
		want, got := nested.String(spec, "destination", field), nested.String(compared, "destination", field)
		if want != got && (want != "" || field == "namespace") {
			return false
		}
	}
	return true
}

// withoutEmpty removes empty values, which Argo CD loses when it copies the spec into the status through Go types and a
// merge patch. Helm values under valuesObject have no Go type, so false and "" survive there and are kept. inValues
// means that the value is under valuesObject.
func withoutEmpty(value any, inValues bool) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, child := range value {
			child = withoutEmpty(child, inValues || name == "valuesObject")
			if child != nil {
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
		// The same number may have been decoded as an int64 on one side and as a float64 on the other.
		return float64(value)
	}
	if !inValues && (value == "" || value == false) {
		return nil
	}
	return value
}
