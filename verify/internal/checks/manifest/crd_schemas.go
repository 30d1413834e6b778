package manifest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/version"

	"github.com/rollcall/rollcall/internal/nested"
)

// servedVersions returns the schema of each version that a CRD serves, by the version's name.
func servedVersions(crd map[string]any) map[string]map[string]any {
	schemas := map[string]map[string]any{}
	for _, v := range nested.List(crd, "spec", "versions") {
		if nested.Value(v, "served") == true {
			schemas[nested.String(v, "name")] = nested.Map(v, "schema", "openAPIV3Schema")
		}
	}
	return schemas
}

// missingFrom names the versions and fields that crd defines and other lacks.
func missingFrom(crd, other map[string]any) []string {
	wanted, served := servedVersions(crd), servedVersions(other)
	var found []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		schema, isServed := served[name]
		if !isServed {
			found = append(found, "version "+name)
			continue
		}
		for _, field := range prunedFields("", wanted[name], schema) {
			found = append(found, field+" in "+name)
		}
	}
	return found
}

// prunedFields returns the fields of the schema want that the API server would discard under the schema have. at is the
// path of the two schemas, and is empty at the root.
func prunedFields(at string, want, have map[string]any) []string {
	var pruned []string
	properties := nested.Map(want, "properties")
	keepsAny := have["x-kubernetes-preserve-unknown-fields"] == true || have["additionalProperties"] != nil
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		// The API server keeps these whether or not a schema has them.
		implicit := at == "" && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name)
		known := nested.Map(have, "properties", name)
		switch {
		case implicit:
		case known != nil:
			pruned = append(pruned, prunedFields(at+"."+name, nested.Map(properties, name), known)...)
		case !keepsAny:
			pruned = append(pruned, at+"."+name)
		}
	}
	for _, each := range []string{"items", "additionalProperties"} {
		wanted, known := nested.Map(want, each), nested.Map(have, each)
		if wanted != nil && known != nil {
			pruned = append(pruned, prunedFields(at+"[*]", wanted, known)...)
		}
	}
	return pruned
}

// isAhead reports whether crd serves a newer version than any that other serves.
func isAhead(crd, other map[string]any) bool {
	latest := func(crd map[string]any) string {
		names := append(slices.Collect(maps.Keys(servedVersions(crd))), "")
		// Kubernetes ranks v1 above v2beta1 because it is more stable, but v2beta1 is the newer of the two.
		return slices.MaxFunc(names, compareAge)
	}
	return compareAge(latest(crd), latest(other)) > 0
}

var majorVersion = regexp.MustCompile(`^v\d+`)

// compareAge orders API versions from oldest to newest: by major version first, and then alpha, beta and stable.
func compareAge(a, b string) int {
	return cmp.Or(
		version.CompareKubeAwareVersionStrings(majorVersion.FindString(a), majorVersion.FindString(b)),
		version.CompareKubeAwareVersionStrings(a, b))
}
