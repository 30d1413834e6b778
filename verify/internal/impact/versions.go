package impact

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// repeatsVersion reports whether a change is to a label or an annotation whose old and new values differ only by the
// versions of the chart, its subcharts and their applications. A selector is not a label. Nor do the labels of a claim
// template count, because they cannot be updated.
func repeatsVersion(d drift.Difference, chart *evidence.ChartChange) bool {
	before, wasText := d.Got.(string)
	after, isText := d.Want.(string)
	names := d.Path.Fields()
	if chart == nil || !wasText || !isText || len(names) < 3 || slices.Contains(names, "volumeClaimTemplates") {
		return false
	}
	parent, section := names[len(names)-3], names[len(names)-2]
	isLabel := parent == "metadata" && (section == "labels" || section == "annotations")
	return isLabel && differOnlyBy(before, after, movesOf(*chart))
}

// move is an old version, and the one that takes its place.
type move struct{ from, to string }

// movesOf returns each version that changes, in the spellings that charts give it. The leading v is optional, and a label
// has _ in place of +.
func movesOf(chart evidence.ChartChange) []move {
	var moves []move
	for _, m := range []move{{chart.From, chart.To}, {chart.FromApp, chart.ToApp}} {
		from, to := strings.TrimPrefix(m.from, "v"), strings.TrimPrefix(m.to, "v")
		if from != "" && to != "" && m.from != m.to {
			moves = append(moves, m, move{from, to}, move{strings.ReplaceAll(from, "+", "_"), strings.ReplaceAll(to, "+", "_")})
		}
	}
	for _, subchart := range chart.Subcharts {
		moves = append(moves, movesOf(subchart)...)
	}
	return moves
}

// differOnlyBy reports whether making some of the moves turns one text into the other.
func differOnlyBy(before, after string, moves []move) bool {
	i, j := 0, 0
	for i < len(before) && j < len(after) {
		at := slices.IndexFunc(moves, func(m move) bool { return hasVersionAt(before, i, m.from) && hasVersionAt(after, j, m.to) })
		switch {
		case at >= 0:
			i, j = i+len(moves[at].from), j+len(moves[at].to)
		case before[i] == after[j]:
			i, j = i+1, j+1
		default:
			return false
		}
	}
	return i == len(before) && j == len(after)
}

// hasVersionAt reports whether a text has a whole version at an offset. For example, 1.2 is not in 11.2, 1.25 or 1.2.5.
func hasVersionAt(text string, at int, version string) bool {
	const digits = "0123456789"
	rest, found := strings.CutPrefix(text[at:], version)
	rest = strings.TrimPrefix(rest, ".")
	continuesLeft := at > 0 && strings.ContainsAny(text[at-1:at], digits+".")
	continuesRight := rest != "" && strings.ContainsAny(rest[:1], digits)
	return found && !continuesLeft && !continuesRight
}
