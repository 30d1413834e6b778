package reporters

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify"
)

// These limit the rows of an account. A minor change is one whose impact is not major.
const (
	shownMinorRows = 6
	// shownMinorNames is how many objects the row for a minor change names.
	shownMinorNames = 3
	// If the minor changes do not all fit, a kind of object that needs more than maxRowsOfKind rows gets one that counts them.
	maxRowsOfKind = 3
)

// brevity says how far the rows of an account are condensed. No setting drops a major change: at most, it is counted
// together with others.
type brevity struct {
	// A change that more than sameChange objects have gets one row, which names up to names of them.
	sameChange, names int
	// An object that has more than majorFields or minorFields such fields gets one row that counts them.
	majorFields, minorFields int
	// byKind makes the objects of one kind share those counting rows.
	byKind bool
	// minorRows limits the rows for minor changes.
	minorRows int
	// atAGlance shortens the rows for images, and leaves out the checksums that only make a workload replace its pods.
	atAGlance bool
	// newObjects lists the objects of a new release, which are otherwise counted by kind.
	newObjects bool
	// versionLabels lists the version labels like any other minor change.
	versionLabels bool
}

const noLimit = math.MaxInt

var (
	inFull = brevity{sameChange: noLimit, names: noLimit, majorFields: noLimit, minorFields: noLimit, minorRows: noLimit, newObjects: true}
	// A terminal has no collapsed section to put the details in, so it lists every major field.
	forTerminal   = brevity{sameChange: 2, names: noLimit, majorFields: noLimit, minorFields: noLimit, minorRows: shownMinorRows}
	forComment    = brevity{sameChange: 1, names: noLimit, majorFields: 3, minorFields: noLimit, minorRows: shownMinorRows, atAGlance: true}
	countedByKind = brevity{sameChange: 1, names: 5, byKind: true, atAGlance: true}
)

// changeRow is one line beneath the title of an account.
type changeRow struct {
	// status is empty for a line that has no sign, such as a note or any line of a preview.
	status string
	impact verify.Impact
	text   string
	// edit holds values, and so is shown as code.
	edit string
	// names lists the objects that text counts.
	names string
	// changes is how many parts the row stands for.
	changes int
	// isChecksum means that the row is about a checksum, which tells less than any other row.
	isChecksum bool
	isBold     bool
}

// isMissing reports whether a status says that a change is not known to be in the cluster.
func isMissing(status string) bool { return status == "not-live" || status == "unknown" }

// trueFirst compares two booleans for a sort.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// rows returns the lines beneath an account's title: the chart, the changes in order of impact, and the notes.
func (a account) rows(b brevity) []changeRow {
	var rows []changeRow
	for _, sentence := range chartSentences(a.chart) {
		rows = append(rows, changeRow{text: sentence, impact: verify.ImpactImage, isBold: a.chart.Unpinned && len(rows) == 0})
	}
	minor, left := 0, a.omitted
	for _, row := range a.changeRows(b) {
		if !row.impact.Major() {
			minor++
		}
		if row.status != "" && row.status != a.status {
			row.text = "(" + statusWords(row.status) + ") " + row.text
		}
		// Bold is for what a reviewer is least likely to expect of a change.
		row.isBold = row.impact.Compare(verify.ImpactImage) < 0
		if row.impact.Major() || minor <= b.minorRows {
			rows = append(rows, row)
		} else {
			left += row.changes
		}
	}
	if left > 0 {
		rows = append(rows, changeRow{text: "… and " + prose.Count(left, "more field")})
	}
	if !b.versionLabels {
		for _, same := range groupBy(a.onlyRelabelled(), func(p part) string { return p.Status }) {
			row := changeRow{status: same[0].Status, text: relabelledSentence(len(same))}
			if row.status != a.status {
				row.text = "(" + statusWords(row.status) + ") " + row.text
			}
			rows = append(rows, row)
		}
	}
	for _, note := range slices.Concat(subchartSentences(a.chart), a.notes) {
		rows = append(rows, changeRow{text: note})
	}
	return rows
}

// changeRows returns a row for every change, or group of changes. Those that are missing from the cluster come first.
func (a account) changeRows(b brevity) []changeRow {
	var major, minor, counted []part
	for _, p := range a.parts {
		switch {
		case p.isVersionLabel() && !b.versionLabels:
		case b.atAGlance && p.isChecksum() && slices.ContainsFunc(a.workloads, func(w workload) bool { return w.object == p.Object }):
		case a.kind == "added" && p.Status == "live" && !b.newObjects:
			counted = append(counted, p)
		case p.Impact.Major():
			major = append(major, p)
		default:
			minor = append(minor, p)
		}
	}
	rows := slices.Concat(partRows(major, b), a.podRows(b), minorRows(minor, b))
	if len(counted) > 0 {
		rows = append(rows, changeRow{status: "live", impact: counted[0].Impact, text: countKinds(objectsOf(counted), noLimit) + " added"})
	}
	slices.SortStableFunc(rows, func(a, b changeRow) int {
		return cmp.Or(trueFirst(isMissing(a.status), isMissing(b.status)), a.impact.Compare(b.impact), trueFirst(b.isChecksum, a.isChecksum))
	})
	return rows
}

// minorRows returns the rows for minor changes. If there are too many, it counts the changes to the kinds that have the most,
// so that the schemas of a few CRDs cannot hide a change to a ConfigMap.
func minorRows(parts []part, b brevity) []changeRow {
	b.names = min(b.names, shownMinorNames)
	rows := partRows(parts, b)
	if len(rows) <= b.minorRows {
		return rows
	}
	rows = nil
	for _, same := range groupBy(parts, func(p part) [2]string { return [2]string{kindOfObject(p.Object), p.Status} }) {
		ofKind := partRows(same, b)
		if len(ofKind) > maxRowsOfKind && same[0].Object != "" {
			ofKind = []changeRow{countingRow(same, b)}
		}
		rows = append(rows, ofKind...)
	}
	return rows
}

// partRows returns a row for each change that several objects share, and then the rows for the remaining parts.
func partRows(parts []part, b brevity) []changeRow {
	var rows []changeRow
	var single []part
	for _, same := range groupBy(parts, sameChangeKey) {
		if objects := objectsOf(same); len(objects) > b.sameChange {
			rows = append(rows, sharedRow(same, objects, b))
		} else {
			single = append(single, same...)
		}
	}
	return append(rows, objectRows(single, b)...)
}

// changeKey is equal for the parts of different objects that can share a row.
type changeKey struct {
	status, kind, where, before, after string
	impact                             verify.Impact
}

func sameChangeKey(p part) changeKey {
	key := changeKey{status: p.Status, kind: p.Kind, where: p.Argument + " " + p.field(), impact: p.Impact}
	switch {
	case p.isWholeObject():
		key.where = kindOfObject(p.Object)
	case p.unknown, p.Redacted, p.isChecksum():
		key.after = p.edit()
	default:
		key.before, key.after = fmt.Sprintf("%#v", p.Before), fmt.Sprintf("%#v", p.After)
	}
	return key
}

func partRow(p part, b brevity) changeRow {
	row := changeRow{status: p.Status, impact: p.Impact, text: cmp.Or(p.Object, p.Argument), changes: 1, isChecksum: p.isChecksum()}
	switch {
	case p.isWholeObject():
		row.text += " " + p.Kind
	case b.atAGlance && p.imageEdit() != "":
		row.text, row.edit, row.names = "image", p.imageEdit(), p.Object
	default:
		row.edit = withLabel(prose.Truncate(p.Path, maxPartName), p.edit())
	}
	return row
}

// sharedRow returns the row for one change that several objects have.
func sharedRow(same []part, objects []string, b brevity) changeRow {
	first := same[0]
	count, names := describeObjects(objects, "object")
	first.Object = count
	if !b.atAGlance || first.imageEdit() == "" {
		first.Path = first.field()
	}
	row := partRow(first, b)
	if row.names != "" {
		row.text += " of " + count
	}
	row.names, row.changes = prose.ListUpTo(names, b.names), len(same)
	return row
}

// objectRows returns a row for each part, except that an object with many fields of one impact gets a row that counts them.
func objectRows(parts []part, b brevity) []changeRow {
	type key struct {
		owner, status string
		impact        verify.Impact
	}
	var rows []changeRow
	for _, same := range groupBy(parts, func(p part) key {
		if b.byKind && !p.isWholeObject() {
			return key{owner: kindOfObject(p.Object), status: p.Status, impact: p.Impact}
		}
		return key{owner: p.Object, status: p.Status, impact: p.Impact}
	}) {
		first, limit := same[0], b.minorFields
		if first.Impact.Major() {
			limit = b.majorFields
		}
		showsImages := first.Impact == verify.ImpactImage && !b.byKind
		if len(same) <= max(limit, 1) || showsImages || first.Object == "" || first.isWholeObject() {
			for _, p := range same {
				rows = append(rows, partRow(p, b))
			}
			continue
		}
		rows = append(rows, countingRow(same, b))
	}
	return rows
}

// countingRow returns a row that counts some changed fields, and says where they are.
func countingRow(fields []part, b brevity) changeRow {
	first := fields[0]
	row := changeRow{status: first.Status, impact: first.Impact, text: first.Object, changes: len(fields)}
	if objects := objectsOf(fields); len(objects) > 1 {
		var names []string
		row.text, names = describeObjects(objects, "object")
		row.names = prose.ListUpTo(names, b.names)
	}
	noun := "fields"
	if first.Impact == verify.ImpactImage {
		noun = "images"
	}
	row.edit = withLabel(sharedSection(fields), fmt.Sprintf("%d %s change", len(fields), noun))
	return row
}

// sharedSection returns the longest path that contains all of the parts, or "".
func sharedSection(parts []part) string {
	shared := parts[0].Path
	for _, p := range parts {
		shared = shared[:sharedStart(shared, p.Path)]
	}
	// The paths may part within the brackets of a step, or in the middle of a name.
	if open := strings.LastIndex(shared, "["); open > strings.LastIndex(shared, "]") {
		shared = shared[:open] + "."
	}
	return prose.Truncate(shared[:max(strings.LastIndex(shared, "."), strings.LastIndex(shared, "]")+1)], maxPartName)
}

var podVerbs = map[string]string{
	"replaced": "replaces the pods of ", "may-be-replaced": "may replace the pods of ", "not-replaced": "does not replace the pods of ",
}

const onlyForVersionLabels = ", only because of a version label"

// podRows says which workloads get new pods.
func (a account) podRows(b brevity) []changeRow {
	var rows []changeRow
	for _, same := range groupBy(a.workloads, func(w workload) workload { w.object = ""; return w }) {
		var objects []string
		for _, w := range same {
			objects = append(objects, w.object)
		}
		first := same[0]
		row := changeRow{status: first.status, impact: verify.ImpactPods, text: podVerbs[first.fate] + first.object}
		if len(objects) > 1 {
			count, names := describeObjects(objects, "workload")
			row.text, row.names = podVerbs[first.fate]+count, prose.ListUpTo(names, b.names)
		}
		if first.forVersionLabels {
			row.text += onlyForVersionLabels
		}
		rows = append(rows, row)
	}
	return rows
}
