package reporters

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify"
)

// account is what a change does to one release or other resource. A preview and a verification are both put in this form,
// so that they are summarised by the same rules.
type account struct {
	// subject names the resource, and title adds what happens to it.
	subject, title string
	// status is empty in a preview.
	status string
	chart  *verify.ChartChange
	// parts has the objects that are added or deleted whole, and the changed fields of the others. omitted counts the
	// fields that the report leaves out.
	parts   []part
	omitted int
	// workloads has those whose pods are affected.
	workloads []workload
	// kind says whether a merged commit added, removed or changed the resource. It is empty in a preview.
	kind  string
	notes []string
	// details returns the language and the lines of the full listing, with at most the given number of an object's minor
	// fields.
	details func(minorFields int) (language string, lines []string)
}

// workload says what a change does to the pods of one workload.
type workload struct {
	object, status string
	// fate is replaced, may-be-replaced or not-replaced.
	fate string
	// forVersionLabels means that version labels are the only change to the pod template.
	forVersionLabels bool
}

// isMajor reports whether the account has anything that must not be left out.
func (a account) isMajor() bool {
	isUnpinned := a.chart != nil && a.chart.Unpinned
	isWhole := a.kind == "added" || a.kind == "removed"
	hasMajorPart := slices.ContainsFunc(a.parts, func(p part) bool { return p.Impact.Major() })
	return isUnpinned || isWhole || hasMajorPart || len(a.workloads) > 0
}

// onlyRelabelled returns a part for each object in which only version labels change, and whose pods stay. It is the part
// with the worst status.
func (a account) onlyRelabelled() []part {
	listed := map[string]bool{}
	for _, p := range a.parts {
		listed[p.Object] = listed[p.Object] || !p.isVersionLabel()
	}
	for _, w := range a.workloads {
		listed[w.object] = true
	}
	var found []part
	for _, p := range a.parts {
		if !listed[p.Object] {
			found, listed[p.Object] = append(found, p), true
		}
	}
	return found
}

// relabelledSentence counts the objects that are not listed because only their version labels change.
func relabelledSentence(objects int) string {
	if objects == 1 {
		return "1 object changes only in version labels"
	}
	return prose.Count(objects, "object") + " change only in version labels"
}

// chartSentences returns what a report says first about a chart's new version. It is empty for nil.
func chartSentences(chart *verify.ChartChange) []string {
	switch {
	case chart == nil:
		return nil
	case !chart.Unpinned:
		return []string{"chart " + versionsOf(*chart)}
	}
	return []string{
		"chart " + versionsOf(*chart) + ", which the commit does not ask for",
		`The chart is not pinned, so the apply takes the newest version. To keep the deployed one, pin it: version = "` + chart.From + `".`,
	}
}

// subchartSentences names the new versions of a chart's subcharts in one sentence. It is empty if there are none.
func subchartSentences(chart *verify.ChartChange) []string {
	if chart == nil || len(chart.Subcharts) == 0 {
		return nil
	}
	var subcharts []string
	for pending := chart.Subcharts; len(pending) > 0; pending = slices.Concat(pending[1:], pending[0].Subcharts) {
		subcharts = append(subcharts, pending[0].Name+" "+versionsOf(pending[0]))
	}
	return []string{"subcharts: " + strings.Join(subcharts, ", ")}
}

// versionsOf returns a phrase such as "9.7.0 → 10.1.1 (app v3.4.4 → v3.4.5)".
func versionsOf(chart verify.ChartChange) string {
	text := chart.To
	if chart.From != chart.To {
		text = chart.From + " → " + chart.To
	}
	if chart.FromApp != chart.ToApp {
		text += " (app " + cmp.Or(chart.FromApp, "none") + " → " + cmp.Or(chart.ToApp, "none") + ")"
	}
	return text
}

// kindOfObject returns the KIND in KIND/NAMESPACE/NAME.
func kindOfObject(object string) string {
	kind, _, _ := strings.Cut(object, "/")
	return kind
}

// countKind returns a phrase such as "6 NetworkPolicies".
func countKind(n int, kind string) string {
	text := prose.Count(n, kind)
	switch {
	case n == 1:
		return text
	case strings.HasSuffix(kind, "ss"):
		return strings.TrimSuffix(text, "s") + "es"
	case strings.HasSuffix(kind, "s"):
		return strings.TrimSuffix(text, "s")
	case len(kind) > 1 && strings.HasSuffix(kind, "y") && !strings.ContainsAny(kind[len(kind)-2:], "aeou"):
		return strings.TrimSuffix(text, "ys") + "ies"
	}
	return text
}

// objectsOf returns the objects that some parts belong to, each once.
func objectsOf(parts []part) []string {
	var objects []string
	for _, same := range groupBy(parts, func(p part) string { return p.Object }) {
		objects = append(objects, same[0].Object)
	}
	return objects
}

// describeObjects counts some objects, by their kind if they have only one, and returns short names for them. The names
// leave out a kind or a namespace that all of them share. noun is the word for objects of several kinds.
func describeObjects(objects []string, noun string) (count string, names []string) {
	kinds, namespaces := map[string]bool{}, map[string]bool{}
	for _, object := range objects {
		fields := strings.SplitN(object, "/", 3)
		kinds[fields[0]] = true
		if len(fields) == 3 {
			namespaces[fields[1]] = true
		}
	}
	for _, object := range objects {
		fields := strings.SplitN(object, "/", 3)
		if len(fields) == 3 && len(namespaces) == 1 {
			fields = slices.Delete(fields, 1, 2)
		}
		if len(fields) > 1 && len(kinds) == 1 {
			fields = fields[1:]
		}
		names = append(names, strings.Join(fields, "/"))
	}
	if len(kinds) == 1 {
		noun = kindOfObject(objects[0])
	}
	return countKind(len(objects), noun), names
}
