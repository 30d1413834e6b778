package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/impact"
)

// Impact says what is at stake in a change to an object or a field. It has the methods Compare and Major.
type Impact = impact.Impact

// The impacts, from the greatest to the least. Package impact describes them.
const (
	ImpactData         = impact.Data
	ImpactDeletion     = impact.Deletion
	ImpactNetwork      = impact.Network
	ImpactPermissions  = impact.Permissions
	ImpactAddition     = impact.Addition
	ImpactImage        = impact.Image
	ImpactPods         = impact.Pods
	ImpactOther        = impact.Other
	ImpactVersionLabel = impact.VersionLabel
)

// maxOtherFields is how many fields with the impact "other" a report has of one object. It keeps a new version of a large
// CRD from filling the report. There is no limit on any other field.
const maxOtherFields = 100

// withinLimit returns the items without those that are beyond maxOtherFields in their object, and the number that it left
// out. describe gives an item's object and its impact.
func withinLimit[Item any](items []Item, describe func(Item) (evidence.Ref, Impact)) (kept []Item, omitted int) {
	counts := map[evidence.Ref]int{}
	kept = slices.DeleteFunc(slices.Clone(items), func(item Item) bool {
		ref, impact := describe(item)
		if impact != ImpactOther {
			return false
		}
		counts[ref]++
		return counts[ref] > maxOtherFields
	})
	return kept, len(items) - len(kept)
}

// ChartChange is a release's move from one version of its chart to another.
type ChartChange struct {
	Name string `json:"name,omitempty"`
	From string `json:"from"`
	To   string `json:"to"`
	// FromApp and ToApp are the appVersion of each chart.
	FromApp string `json:"fromApp,omitempty"`
	ToApp   string `json:"toApp,omitempty"`
	// Unpinned means that the commit does not ask for the new version, and the apply takes it because it is the newest.
	Unpinned bool `json:"unpinned,omitempty"`
	// Subcharts lists the subcharts in use whose versions move too.
	Subcharts []ChartChange `json:"subcharts,omitempty"`
}

// maxVersion limits a chart's name and versions, which the chart's author chooses freely.
const maxVersion = 80

// redactChart returns the report's description of a chart's change, or nil for nil. safe makes a text fit to print.
func redactChart(chart *evidence.ChartChange, safe func(string) string) *ChartChange {
	if chart == nil {
		return nil
	}
	short := func(text string) string { return prose.Truncate(safe(text), maxVersion) }
	out := &ChartChange{
		Name: short(chart.Name), From: short(chart.From), To: short(chart.To),
		FromApp: short(chart.FromApp), ToApp: short(chart.ToApp), Unpinned: chart.Unpinned,
	}
	for _, subchart := range chart.Subcharts {
		out.Subcharts = append(out.Subcharts, *redactChart(&subchart, safe))
	}
	return out
}
