package predict

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Forecaster works out what applying a pull request would do to each resource.
//
// The pull request is not trusted, so its templates are never given a secret. They get a placeholder for each secret,
// and another for each value that is known only after the apply. To find the fields that depend on either kind,
// a forecast is made three times: with the usual placeholders, with others for the secrets, and with others for the unknowns.
type Forecaster struct {
	usual, otherSecrets, otherUnknowns masks
}

// masks makes the placeholders of one render.
type masks struct{ secrets, unknowns *secrecy.Mask }

// NewForecaster returns a Forecaster with new placeholders.
func NewForecaster() *Forecaster {
	usual := masks{secrets: secrecy.NewMask(), unknowns: secrecy.NewMask()}
	return &Forecaster{
		usual:         usual,
		otherSecrets:  masks{secrets: secrecy.NewMask(), unknowns: usual.unknowns},
		otherUnknowns: masks{secrets: usual.secrets, unknowns: secrecy.NewMask()},
	}
}

// IsAbsent reports whether a resource is not in state, and would not be after the apply either.
func IsAbsent(p tfcompare.Proposal) bool {
	_, withCommit := existence(p)
	return p.InState == nil && !withCommit
}

// existence reports whether a resource would exist after an apply of the base branch, and after an apply of the commit.
func existence(p tfcompare.Proposal) (withBase, withCommit bool) {
	withBase = p.InState != nil
	addsOrRemoves := func(m evidence.Mismatch) bool { return m.IsWholeResource() && m.WillBeApplied() }
	if p.Comparison != nil && slices.ContainsFunc(p.Comparison.Mismatches, addsOrRemoves) {
		withBase = !withBase
	}
	switch {
	case p.Actions != nil:
		return withBase, p.Planned != nil
	case p.Touched():
		return withBase, p.Commit != nil
	}
	return withBase, withBase
}

// withoutCommit returns the proposal of a commit that changes nothing.
func withoutCommit(p tfcompare.Proposal) tfcompare.Proposal {
	p.Commit, p.Changed, p.Ignored, p.Renamed, p.Planned, p.Actions = p.Base, nil, nil, "", nil, nil
	p.NoLongerIgnored, p.Replaced, p.TypeChange, p.Protected = nil, false, nil, p.ProtectedInBase
	return p
}

// unreadable returns the forecast for a resource whose deployed objects could not be read.
func unreadable(unit *evidence.Unit, changedByCommit bool, problem *evidence.Problem) *evidence.Forecast {
	forecast := evidence.NewForecast(unit)
	forecast.ChangedByCommit, forecast.Problem = changedByCommit, problem
	return forecast
}

// UnknownExistence returns the forecast for a resource of which it is not known whether the apply would create it.
func UnknownExistence(p tfcompare.Proposal) *evidence.Forecast {
	return &evidence.Forecast{
		ChangedByCommit: true, Unit: unitOf(p),
		NotPreviewed: []string{
			"Whether it exists depends on a variable. State shows that the apply gives that variable a different value than rollcall has.",
		},
	}
}

// Gap returns the forecast for a block that the commit changes, and that cannot be evaluated. root is the root module's directory.
func Gap(gap tfeval.Gap, root string) *evidence.Forecast {
	block := &evidence.Block{File: gap.Location.File, Line: gap.Location.Line}
	forecast := &evidence.Forecast{
		ChangedByCommit: true, Unit: &evidence.Unit{ID: cmp.Or(gap.Address, root), Address: gap.Address, Noun: "block", Block: block},
	}
	addNotPreviewed(forecast, "What it declares", gap.Unknown)
	return forecast
}

// Refused returns the forecast for a part of the configuration that Terraform itself would refuse. root is the root
// module's directory.
func Refused(refusal tfcompare.Refusal, root string) *evidence.Forecast {
	block := &evidence.Block{File: refusal.At.File, Line: refusal.At.Line}
	return &evidence.Forecast{
		ChangedByCommit: !refusal.InBase, Refusal: &refusal.Refusal,
		Unit: &evidence.Unit{ID: cmp.Or(refusal.Address, root), Address: refusal.Address, Noun: "resource", Block: block},
	}
}

// PossiblyUsedVarFile returns the forecast for a changed var file, when it is not known whether the apply is given that
// file.
func PossiblyUsedVarFile(name, root string) *evidence.Forecast {
	return &evidence.Forecast{
		ChangedByCommit: true, Unit: &evidence.Unit{ID: root, Noun: "root"},
		NotPreviewed: []string{"The commit changes " + name + ", and it is not known whether the apply is given that file."},
	}
}

// OtherResource returns the forecast for a type of resource whose effect on the cluster cannot be predicted.
// It is nil unless the commit changes the resource.
func OtherResource(p tfcompare.Proposal) *evidence.Forecast {
	if !p.Touched() {
		return nil
	}
	forecast := &evidence.Forecast{Unit: unitOf(p), ChangedByCommit: true, Action: evidence.Update}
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
	configuresAddon := func(spec *desired.Spec) bool {
		return spec != nil && !spec.Resource.Arguments[desired.AddonConfiguration].Value.IsNull()
	}
	if p.Commit != nil && configuresAddon(p.Base) && !configuresAddon(p.Commit) {
		forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.KeptByProvider, Names: []string{desired.AddonConfiguration}})
	}
	if forecast.Action != evidence.Update || len(p.Changed) > 0 {
		forecast.NotPreviewed = []string{what + ". rollcall cannot predict what a " + p.Type + " does to the cluster."}
	}
	return forecast
}

func unitOf(p tfcompare.Proposal) *evidence.Unit {
	return &evidence.Unit{ID: p.Address, Address: p.Address, Noun: "resource", Block: p.Block}
}

// addNotPreviewed records in a forecast that a part cannot be evaluated. If evaluation exceeded one of rollcall's
// limits, it also sets the forecast's Problem.
func addNotPreviewed(forecast *evidence.Forecast, what string, unknown *value.Unknown) {
	text := what + " is not known: " + reasonsOf(unknown)
	if slices.ContainsFunc(unknown.Reasons, func(reason value.Reason) bool { return reason.Cause == value.Limit }) {
		forecast.Problem = &evidence.Problem{
			Summary: "An expression in the commit exceeded an evaluation limit", Detail: text, Hint: "Simplify the expression.",
		}
	}
	forecast.NotPreviewed = append(forecast.NotPreviewed, text+".")
}

func reasonsOf(unknown *value.Unknown) string {
	var reasons []string
	for _, reason := range unknown.Reasons {
		reasons = append(reasons, reason.String())
	}
	return strings.Join(slices.Compact(reasons), "; ")
}

// haveSameObjects reports whether some renders have the same objects as the first, by name. It skips those that are nil.
func haveSameObjects(first evidence.Objects, others ...evidence.Objects) bool {
	return !slices.ContainsFunc(others, func(other evidence.Objects) bool {
		return other != nil && !slices.Equal(other.Refs(), first.Refs())
	})
}

// Reasons for which a resource is not previewed, whatever its type.
const (
	needsSecret   = "Its configuration depends on a secret, which a preview is not given."
	otherProvider = "The commit changes its provider, which may point to a different cluster."
)
