package sources

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/declared"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// unapplied returns what the base asks of a resource that state lacks, unless ignore_changes still covers it.
func unapplied(p declared.Proposal) []evidence.Mismatch {
	if p.Declared == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Declared.Mismatches), func(m evidence.Mismatch) bool {
		isLifted := m.Ignored && slices.ContainsFunc(p.Lifted, m.Overlaps)
		return !m.Established() && !isLifted || m.Whole()
	})
}

// withUnapplied returns state's values as an apply of the base would leave them.
func withUnapplied(p declared.Proposal, values map[string]any) map[string]any {
	for _, m := range unapplied(p) {
		if m.Argument != evidence.ValuesArgument || incomplete(p.Declared, evidence.Change{Mismatch: m}) {
			continue
		}
		if changed, fits := m.Path.Set(values, m.Want, m.WantAbsent); fits {
			values = nested.Map(changed)
		}
	}
	return values
}

// askedBy returns the intent that says what the commit asks for.
func askedBy(p declared.Proposal) *desired.Intent {
	if p.Planned != nil {
		return p.Planned
	}
	return p.Commit
}

// rebase lays the commit over what an apply of the base would leave, which is nil for a new resource.
func rebase(p declared.Proposal, current map[string]any, with standIns) desired.Rebased {
	onto := desired.Rebase{Current: current, Secret: with.secrets.For, Unknown: with.unknowns.For}
	switch {
	case p.Planned != nil:
		onto.Public = p.Commit
	case current != nil && !p.Touched():
		return desired.Rebased{Values: current}
	case current != nil:
		onto.Base = p.Base
	}
	if p.Resource != nil {
		onto.Held = p.Held
	}
	return askedBy(p).Onto(onto)
}

// withoutIgnored takes back the commit's changes that ignore_changes covers, and names them.
func withoutIgnored(p declared.Proposal, values, current map[string]any) (kept map[string]any, ignored []string) {
	if p.Held == nil || p.Base == nil || p.Commit == nil || !p.Touched() {
		return values, nil
	}
	for _, d := range desired.Compare(p.Commit, p.Base).Differences {
		if !d.Ignored {
			continue
		}
		ignored = append(ignored, evidence.Field{Argument: d.Argument, Path: d.Path}.String())
		held, has := d.Path.Get(current)
		if restored, fits := d.Path.Set(values, held, !has); fits && d.Argument == evidence.ValuesArgument {
			values = nested.Map(restored)
		}
	}
	return values, ignored
}

// nameUnknowns tells a forecast what its values lack.
func nameUnknowns(forecast *evidence.Forecast, rebased desired.Rebased) {
	name := func(unknown desired.UnknownPath) string {
		if len(unknown.Path) == 0 {
			return "What the commit sets"
		}
		return unknown.Path.String()
	}
	for _, unknown := range rebased.Opaque {
		notPreviewed(forecast, name(unknown), unknown.Unknown)
	}
	for _, unknown := range rebased.StandIns {
		isFaulty := func(reason value.Reason) bool { return reason.Cause == value.Limit || reason.Cause == value.Invalid }
		if slices.ContainsFunc(unknown.Unknown.Reasons, isFaulty) {
			notPreviewed(forecast, name(unknown), unknown.Unknown)
		} else {
			forecast.Unknown = append(forecast.Unknown, fmt.Sprintf("%s (%s)", name(unknown), reasonsOf(unknown.Unknown)))
		}
	}
}

// isOn reports whether an intent sets a switch.
func isOn(intent *desired.Intent, argument string) bool {
	if intent == nil {
		return false
	}
	text, _ := intent.Resource.Arguments[argument].Value.Text()
	return text == "true"
}

// unmappedForecast is for a resource whose objects we cannot tell. It is nil unless the commit changes that.
func unmappedForecast(p declared.Proposal) *evidence.Forecast {
	if !p.Touched() {
		return nil
	}
	forecast := &evidence.Forecast{
		Unit: &evidence.Unit{ID: p.Address, Address: p.Address, Noun: "resource", Block: p.Block}, Own: true, Action: evidence.Update,
		Unmapped: true,
	}
	what := "The commit changes " + strings.Join(p.Changed, ", ")
	switch {
	case p.InGap:
	case p.Commit == nil:
		forecast.Action, what = evidence.Delete, "The commit removes it"
	case p.Base == nil:
		forecast.Action, what = evidence.Create, "The commit adds it"
	case len(p.Ignored) > 0:
		forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.IgnoreChanges, Names: p.Ignored})
	}
	configured := func(intent *desired.Intent) bool {
		return intent != nil && !intent.Resource.Arguments[desired.AddonConfiguration].Value.IsNull()
	}
	if p.Commit != nil && configured(p.Base) && !configured(p.Commit) {
		forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.KeptByProvider, Names: []string{desired.AddonConfiguration}})
	}
	if forecast.Action != evidence.Update || len(p.Changed) > 0 {
		forecast.NotPreviewed = []string{what + ". What a " + p.Type + " does to the cluster cannot be worked out from here."}
	}
	return forecast
}
