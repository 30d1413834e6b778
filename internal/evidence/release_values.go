package evidence

import (
	"reflect"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/nested"
)

// Reuses reports whether each upgrade starts from the previous revision's values and chart defaults.
func (i *ReleaseInState) Reuses() bool { return i.ReuseValues && !i.ResetValues }

// WriteOnlyUnnamed reports whether set_wo may set values whose names are not known. A revision with
// no names suggests that they come from a variable that was set elsewhere.
func (r *Release) WriteOnlyUnnamed() bool {
	names := r.WriteOnly.Value
	return r.InState.WriteOnly && (len(names) == 0 || slices.Contains(names, ""))
}

// MayHoldMore reports whether Helm may rightly hold values that Terraform is not known to set.
func (r *Release) MayHoldMore() bool { return r.InState.Reuses() || r.WriteOnlyUnnamed() }

// WriteOnlyPaths returns where each known name in set_wo puts its value, among a revision's values.
func (r *Release) WriteOnlyPaths(revision *Revision) [][]string {
	var paths [][]string
	for _, name := range r.WriteOnly.Value {
		// With the type "literal", the whole name is one key.
		if _, literal := revision.Values[name]; literal {
			paths = append(paths, []string{name})
		} else if name != "" {
			paths = append(paths, KeysOf(name))
		}
	}
	return paths
}

// KeysOf splits a name in Helm's --set syntax. It stops at an index, since set_wo replaces a list whole.
func KeysOf(name string) []string {
	var keys []string
	var key strings.Builder
	escaped := false
	for _, char := range name {
		switch {
		case escaped:
			escaped = false
			key.WriteRune(char)
		case char == '\\':
			escaped = true
		case char == '[':
			return append(keys, key.String())
		case char == '.':
			keys = append(keys, key.String())
			key.Reset()
		default:
			key.WriteRune(char)
		}
	}
	return append(keys, key.String())
}

// WantedValues returns Terraform's values, with those that state cannot show taken from a revision.
func (r *Release) WantedValues(revision *Revision) map[string]any {
	wanted := r.InState.Values
	if r.MayHoldMore() {
		wanted = nested.Merge(revision.Values, wanted)
	}
	return nested.Merge(wanted, pick(revision.Values, r.WriteOnlyPaths(revision)))
}

// writeOnlyValues returns the values that came, or may have come, from set_wo, which are secrets.
func (r *Release) writeOnlyValues() map[string]any {
	found := map[string]any{}
	for _, revision := range r.Revisions {
		found = nested.Merge(found, pick(revision.Values, r.WriteOnlyPaths(revision)))
	}
	if !r.InState.WriteOnly || len(r.Revisions) == 0 {
		return found
	}
	// A name may be unknown, or have left the configuration since Terraform's last revision.
	last := slices.IndexFunc(r.Revisions, func(revision *Revision) bool { return !revision.OutsideTerraform() })
	return nested.Merge(found, beyond(r.Revisions[max(last, 0)].Values, r.InState.Values))
}

// pick returns the part of some values that lies at the given paths.
func pick(values map[string]any, paths [][]string) map[string]any {
	picked := map[string]any{}
	for _, path := range paths {
		value, found := nested.Lookup(values, path)
		if !found {
			continue
		}
		for _, key := range slices.Backward(path[1:]) {
			value = map[string]any{key: value}
		}
		picked = nested.Merge(picked, map[string]any{path[0]: value})
	}
	return picked
}

// beyond returns the part of some values that known lacks, or has otherwise.
func beyond(values, known map[string]any) map[string]any {
	rest := map[string]any{}
	for name, value := range values {
		if inner, isMap := value.(map[string]any); isMap {
			if more := beyond(inner, nested.Map(known, name)); len(more) > 0 {
				rest[name] = more
			}
		} else if !reflect.DeepEqual(value, known[name]) {
			rest[name] = value
		}
	}
	return rest
}
