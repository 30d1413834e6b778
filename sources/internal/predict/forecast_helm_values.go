package predict

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/helmvalues"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// applyWith returns the chart and the values that Helm would render the next revision from.
func (n *nextRevision) applyWith(with masks) apply {
	next := apply{chart: n.chart, values: n.passedValues(with).Values}
	if n.deployed == nil {
		next.values = n.withNewWriteOnly(next.values, with)
		return next
	}
	deployed := n.masked(n.deployed.Values, with)
	// The values of set_wo are in neither state nor git, so those that Helm has are used in their place.
	if n.hasWriteOnly() {
		release := evidence.Release{InState: &evidence.ReleaseInState{Values: next.values}, WriteOnly: evidence.Found(n.Commit.WriteOnly)}
		next.values = n.withNewWriteOnly(release.WantedValues(&evidence.Revision{Values: deployed}), with)
	}
	rule := n.valuesRule(next.values)
	next.values = rule.Values(deployed, next.values)
	if rule == helmvalues.Reuse {
		next.reusedValues = deployed
	}
	return next
}

func (n *nextRevision) valuesRule(passed map[string]any) helmvalues.Rule {
	return helmvalues.RuleFor(n.arguments.ResetValues, n.arguments.ReuseValues, passed)
}

func (n *nextRevision) hasWriteOnly() bool { return n.Commit != nil && len(n.Commit.WriteOnly) > 0 }

// findNewWriteOnly finds the values in set_wo that Helm does not have yet, and tells the forecast that they are unknown.
func (n *nextRevision) findNewWriteOnly(chartIsEdited bool) {
	if n.Commit == nil || n.deployed != nil && n.arguments.WriteOnlyRevision == n.Proposal.Release.WriteOnlyRevision {
		return
	}
	// Every upgrade needs a new set_wo_revision in order to keep these values. So a new one means that they change
	// only if it is the commit's only change.
	rotates := slices.Equal(n.Changed, []string{"set_wo_revision"}) && !chartIsEdited
	changed := n.Commit.ChangedWriteOnly(n.Base)
	for _, name := range n.Commit.WriteOnly {
		var path fieldpath.Path
		for _, key := range helmvalues.KeysOf(name) {
			path = path.Child(key)
		}
		helmHasIt := false
		if n.deployed != nil {
			_, found := path.Get(n.deployed.Values)
			helmHasIt = found || name == ""
		}
		switch {
		case helmHasIt && !rotates && !slices.Contains(changed, name):
		case name == "" || strings.Contains(name, "["):
			n.notPreviewed("The values that set_wo sets are not known.")
		default:
			n.newWriteOnly = append(n.newWriteOnly, path)
			n.forecast.Unknown = append(n.forecast.Unknown, path.String()+" (set_wo)")
		}
	}
}

// withNewWriteOnly returns values with a placeholder for each value in set_wo that Helm does not have yet.
func (n *nextRevision) withNewWriteOnly(values map[string]any, with masks) map[string]any {
	for _, path := range n.newWriteOnly {
		if changed, fits := path.Set(values, with.unknowns.Value(path.String()), false); fits {
			values = nested.Map(changed)
		}
	}
	return values
}

// recordKeptValues records the values and defaults that Helm would keep although the commit removes or changes them.
// passed is what the provider passes to Helm.
func (n *nextRevision) recordKeptValues(passed map[string]any, next apply) {
	if n.deployed == nil {
		return
	}
	var loss evidence.Loss
	intended := apply{chart: next.chart}
	switch n.valuesRule(passed) {
	case helmvalues.Replace:
		return
	case helmvalues.CarryOver:
		if len(next.values) == 0 || n.hasWriteOnly() {
			return
		}
		loss, intended.values = evidence.Loss{Obstacle: evidence.CarriedOver, Names: slices.Sorted(maps.Keys(next.values))}, passed
	case helmvalues.Reuse:
		loss, intended.values = evidence.Loss{Obstacle: evidence.Reused}, next.values
		for _, d := range n.changedValues() {
			_, isKept := d.Path.Get(next.values)
			if d.WantAbsent && isKept {
				without, _ := d.Path.Set(intended.values, nil, true) // Get has found the path
				loss.Names, intended.values = append(loss.Names, d.Path.String()), nested.Map(without)
			}
		}
	}
	loss.Intended, _ = n.release.renderManifest(n.release.requestFor(intended)) // without it, the names say enough
	n.forecast.Lost = append(n.forecast.Lost, loss)
}

// changedValues returns the changes that the commit is known to make to the values.
func (n *nextRevision) changedValues() []desired.Difference {
	if n.Base == nil || n.Commit == nil {
		return nil
	}
	return slices.DeleteFunc(desired.Compare(n.Commit, n.Base).Differences, func(d desired.Difference) bool {
		return d.Argument != evidence.ValuesArgument || d.Ignored
	})
}

// checkChangedValues finds the changed values that may be for a missing subchart, and those that the chart does not use.
func (n *nextRevision) checkChangedValues(next apply, passed desired.Rebased) {
	o, err := n.release.outlineOf(next)
	if err != nil {
		return
	}
	changes := n.changedValues()
	mayBeForSubchart := slices.ContainsFunc(changes, func(d desired.Difference) bool { return !o.covers(d.Path) }) ||
		slices.ContainsFunc(passed.Placeholders, func(unknown desired.UnknownPath) bool { return !o.covers(unknown.Path) })
	if n.deployed != nil {
		changesChart := n.chart != nil && !sameVersion(n.chart.Version, n.deployed.ChartVersion)
		if mayBeForSubchart || changesChart && o.lacksSubcharts() {
			n.notPreviewed(subchartsMissing)
		}
	}
	if !n.Touched() || len(passed.Opaque) > 0 || n.arguments.PostRender {
		return
	}
	before := n.baseValues(n.usual)
	if before == nil {
		n.forecast.UnusedValues = n.release.unusedValues(o, nil, newValues(next.values))
		return
	}
	var edits []valueEdit
	for _, d := range changes {
		from, had := d.Path.Get(before)
		if to, has := d.Path.Get(next.values); has && !d.WantAbsent && !d.WantIsPartial {
			edits = append(edits, valueEdit{path: d.Path, from: from, to: to, added: !had})
		}
	}
	n.forecast.UnusedValues = n.release.unusedValues(o, before, edits)
}
