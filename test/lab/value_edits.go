package lab

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
)

// CorpusCharts returns the directory of each chart in $CHARTS, or of our own charts if that is not set.
func CorpusCharts(t T) []string {
	dir := cmp.Or(os.Getenv("CHARTS"), filepath.Join(Root(), "testdata", "charts"))
	charts, _ := filepath.Glob(filepath.Join(dir, "*", "Chart.yaml"))
	if len(charts) == 0 {
		t.Fatalf("%s holds no chart", dir)
	}
	for i, file := range charts {
		charts[i] = filepath.Dir(file)
	}
	return charts
}

// ReadValues reads a file of values. One that does not exist has none.
func ReadValues(t T, file string) map[string]any {
	values := map[string]any{}
	text, _ := os.ReadFile(file)
	Must(t, yaml.Unmarshal(text, &values))
	return values
}

// WithDefaults returns a chart's defaults with some values merged in.
func WithDefaults(t T, chart string, values map[string]any) map[string]any {
	return nested.Merge(ReadValues(t, filepath.Join(chart, "values.yaml")), values)
}

// ValueEdit sets one of a chart's values.
type ValueEdit struct {
	Path  fieldpath.Path
	Value any
}

func (e ValueEdit) String() string { return fmt.Sprintf("%s=%#v", e.Path, e.Value) }

// WithEdits returns a copy of some values with the edits made.
func WithEdits(values map[string]any, edits []ValueEdit) map[string]any {
	edited := any(nested.Clone(values))
	for _, edit := range edits {
		edited, _ = edit.Path.Set(edited, edit.Value, false)
	}
	return nested.Clone(nested.Map(edited))
}

// Pick returns some edits at random.
func Pick(random *rand.Rand, edits []ValueEdit, count int) (picked []ValueEdit) {
	for _, i := range random.Perm(len(edits))[:min(count, len(edits))] {
		picked = append(picked, edits[i])
	}
	return picked
}

// editsOf returns an edit for each new value that a function offers for any of a chart's values. That function is given the value's
// name in lower case.
func editsOf(path fieldpath.Path, value any, offers func(name string, value any) []any) (edits []ValueEdit) {
	if len(path) > 0 {
		for _, offered := range offers(strings.ToLower(path.Last().Name), value) {
			edits = append(edits, ValueEdit{Path: path, Value: offered})
		}
	}
	fields := nested.Map(value)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		// What is switched off has many values, and none of them does anything.
		if fields["enabled"] != false || key == "enabled" {
			edits = append(edits, editsOf(path.Child(key), fields[key], offers)...)
		}
	}
	return edits
}

func endsWith(name string, ends ...string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(name, end) })
}

// UsualEdits changes a chart's values as people do.
func UsualEdits(values map[string]any) []ValueEdit {
	return editsOf(nil, values, func(name string, value any) []any {
		switch value := value.(type) {
		case map[string]any:
			if len(value) == 0 && endsWith(name, "labels", "annotations", "config", "env") {
				return []any{map[string]any{"edited": "value"}}
			}
		case bool:
			if endsWith(name, "enabled", "create") {
				return []any{!value}
			}
		case float64:
			if endsWith(name, "replicas", "replicacount", "seconds", "limit") {
				return []any{value + 1}
			}
		case string:
			if endsWith(name, "tag", "image", "repository", "nameoverride") {
				return []any{value + "edited"}
			}
		}
		return nil
	})
}

// mistakesByName holds wrong values that people give, in YAML, by the end of the value's name.
var mistakesByName = map[string][]string{
	"annotations":  {"{scrape: true}", "{port: 8080}"},
	"labels":       {"{version: 1}", "{team: two words}"},
	"env":          {"[{name: PORT, value: 8080}]", "{PORT: 8080}", "[{name: A, valueFrom: {secretKeyRef: {name: a}}}]"},
	"envs":         {"[{name: DEBUG, value: true}]"},
	"args":         {"[--port, 8080]"},
	"probe":        {"{exec: {command: [ls]}}", "{tcpSocket: {port: 80}}"},
	"resources":    {"{limits: {memory: 1GB}}", "{requests: {cpu: 2}, limits: {cpu: 1}}", "{memory: 1Gi}"},
	"tolerations":  {"[{key: a, operator: Exists, value: b}]", "[{key: spot, value: true}]", "[{effect: NoSchedule}]"},
	"nodeselector": {"{spot: true}"},
	"volumes":      {"[{name: extra_files, emptyDir: {}}]"},
	"volumemounts": {"[{name: missing, mountPath: /missing}]"},
	"strategy":     {"{type: Recreate}", "{type: OnDelete}", "{rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}"},
	"secrets":      {"[registry]"},
	"constraints":  {"[{topologyKey: zone}]"},
	"context":      {"{privileged: true}", "{runAsUser: root}", "{fsGroup: 1, readOnlyRootFilesystem: true}"},
	"budget":       {"{enabled: true, minAvailable: 1, maxUnavailable: 1}"},
	"ingress":      {"{enabled: true}", "{enabled: true, hosts: [Example.test]}"},
	"tag":          {"73920154"},
}

// Mistakes gives a chart's values the wrong type or the wrong form, as people do.
func Mistakes(values map[string]any) []ValueEdit {
	return editsOf(nil, values, func(name string, value any) (wrong []any) {
		for _, end := range slices.Sorted(maps.Keys(mistakesByName)) {
			for _, text := range mistakesByName[end] {
				var parsed any
				if strings.HasSuffix(name, end) && yaml.Unmarshal([]byte(text), &parsed) == nil {
					wrong = append(wrong, parsed)
				}
			}
		}
		switch value := value.(type) {
		case bool:
			wrong = append(wrong, "maybe")
		case float64:
			wrong = append(wrong, fmt.Sprint(value, "s"), float64(0), float64(-1))
		case string:
			wrong = append(wrong, float64(8080), "Two Words")
		}
		return wrong
	})
}
