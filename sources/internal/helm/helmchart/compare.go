package helmchart

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/nested"
)

// EditedFiles lists the templates, CRDs, Chart.yaml and values.yaml in which a chart differs from Helm's copy of it. A
// default that the release's values override is not compared, because reuse_values writes those values into the
// defaults of Helm's copy.
func EditedFiles(current, stored *chart.Chart, values map[string]any) []string {
	contents := map[string][2][]byte{}
	for side, c := range []*chart.Chart{current, stored} {
		crds := slices.DeleteFunc(slices.Clone(c.Files), func(file *chart.File) bool { return !strings.HasPrefix(file.Name, crdDir) })
		for _, template := range slices.Concat(c.Templates, crds) {
			pair := contents[template.Name]
			pair[side] = template.Data
			contents[template.Name] = pair
		}
	}
	var edited []string
	for name, pair := range contents {
		if !sameLines(pair[0], pair[1]) && !strings.HasSuffix(name, "NOTES.txt") {
			edited = append(edited, name)
		}
	}
	versionsDiffer := current.Metadata.Version != stored.Metadata.Version || current.AppVersion() != stored.AppVersion()
	if versionsDiffer || asksForOtherDependencies(current, stored) {
		edited = append(edited, "Chart.yaml")
	}
	if !within(nested.Merge(current.Values, values), nested.Merge(stored.Values, values)) {
		edited = append(edited, "values.yaml")
	}
	slices.Sort(edited)
	return edited
}

func sameLines(a, b []byte) bool {
	unix := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return bytes.Equal(a, b) || bytes.Equal(unix(a), unix(b))
}

// within reports whether whole has every value that part has. whole may have more, because Helm merges the defaults of
// subcharts into the defaults of its copy of a chart.
func within(part, whole map[string]any) bool {
	for name, value := range part {
		inner, isMap := value.(map[string]any)
		outer, _ := whole[name].(map[string]any)
		if isMap && !within(inner, outer) || !isMap && !reflect.DeepEqual(value, whole[name]) {
			return false
		}
	}
	return true
}

// SameInputs reports whether two charts, leaving out their subcharts, give a render the same inputs.
func SameInputs(a, b *chart.Chart) bool {
	sameValues := len(a.Values)+len(b.Values) == 0 || reflect.DeepEqual(a.Values, b.Values)
	return sameValues && reflect.DeepEqual(a.Metadata, b.Metadata) && sameFiles(a.Templates, b.Templates) && sameFiles(a.Files, b.Files)
}

func sameFiles(a, b []*chart.File) bool {
	return maps.EqualFunc(FilesByName(a), FilesByName(b), bytes.Equal)
}

// ChangedFiles lists the files in which two versions of a chart differ.
func ChangedFiles(before, after *Chart) []string {
	old := map[string][]byte{}
	for _, file := range before.files {
		old[file.Name] = file.Data
	}
	var changed []string
	for _, file := range after.files {
		data, had := old[file.Name]
		if !had || !bytes.Equal(data, file.Data) {
			changed = append(changed, file.Name)
		}
		delete(old, file.Name)
	}
	return slices.Sorted(slices.Values(slices.AppendSeq(changed, maps.Keys(old))))
}

// ChangesMissing reports whether an edit to a chart affects a dependency that could not be loaded, so that no render
// would show the effect. It compares the dependency's entries in Chart.yaml and Chart.lock, and the defaults that the
// chart gives it.
func ChangesMissing(before, after *Chart) bool {
	if before == nil || after == nil {
		return false
	}
	missing := slices.Concat(before.Missing, after.Missing)
	inputs := func(c *Chart) (all []any) {
		loaded, err := c.Copy()
		if err != nil {
			return nil
		}
		for _, dependency := range loaded.Metadata.Dependencies {
			if slices.Contains(missing, dependency.Name) {
				defaults := loaded.Values[cmp.Or(dependency.Alias, dependency.Name)]
				locked := lockedVersion(loaded.Lock, &chart.Dependency{Name: dependency.Name, Version: ">= 0.0.0-0"})
				all = append(all, dependency, locked, defaults, loaded.Values["global"])
			}
		}
		return all
	}
	return len(missing) > 0 && !reflect.DeepEqual(inputs(before), inputs(after))
}

// asksForOtherDependencies reports whether a chart names another version or repository of a dependency
// than Helm's copy of it does. That copy lists only the dependencies that are enabled, each by its alias.
func asksForOtherDependencies(current, stored *chart.Chart) bool {
	return slices.ContainsFunc(stored.Metadata.Dependencies, func(deployed *chart.Dependency) bool {
		return deployed != nil && !slices.ContainsFunc(current.Metadata.Dependencies, func(inChart *chart.Dependency) bool {
			sameName := cmp.Or(inChart.Alias, inChart.Name) == cmp.Or(deployed.Alias, deployed.Name)
			return sameName && inChart.Version == deployed.Version && inChart.Repository == deployed.Repository
		})
	})
}
