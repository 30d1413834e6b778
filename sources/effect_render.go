package sources

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// effectOn works out what the commit does to one release. target is nil unless that is installed.
func (r *rendering) effectOn(ctx context.Context, t touched, target *release, findsIdle bool) *evidence.Effect {
	var effect evidence.Effect
	switch {
	case target == nil:
		effect.Unrendered = "no Helm record of the release was read"
	case target.intent.ValuesProblem != nil:
		effect.Unrendered = "Terraform's values could not be read"
	default:
		effect = r.renderEffect(ctx, t, target, findsIdle)
	}
	effect.Files = t.files
	if target != nil && effect.After == nil {
		if before, after := revisionsAround(t, target, r.branch.Branch); after != nil {
			effect.Before, effect.After, effect.Revisions = before.Objects, after.Objects, [2]int{before.Number, after.Number}
		}
	}
	return &effect
}

func (r *rendering) renderEffect(ctx context.Context, t touched, target *release, findsIdle bool) evidence.Effect {
	declared := t.declared
	isWhole := slices.ContainsFunc(declared.Changes, func(c evidence.Change) bool { return c.Whole() })
	if isWhole && !findsIdle {
		return evidence.Effect{}
	}
	renderer, err := helm.NewRenderer(ctx, target.client, target.records, r.sandbox)
	if err != nil {
		return evidence.Effect{Unrendered: "the chart cannot be rendered for this cluster"}
	}
	oldChart, newChart := r.chartSides(ctx, declared)
	var before, after helm.Side
	var known bool
	before.Values, after.Values, known = valueSides(declared, renderer.Values())
	var outline *helm.Outline
	if after.Chart, err = r.loadSide(ctx, newChart, target); err == nil {
		outline, err = renderer.Outline(after)
	}
	if err != nil {
		return evidence.Effect{Unrendered: "the chart cannot be loaded"}
	}
	if isWhole {
		if first := declared.Changes[0]; first.GotAbsent && first.InState && declared.Later == "" {
			return evidence.Effect{Idle: renderer.IdleValues(outline, nil, []helm.Edit{{New: after.Values, Added: true}})}
		}
		return evidence.Effect{}
	}

	otherChart := len(t.files) > 0 || changesArgument(declared, "chart", "repository", "version")
	before.Chart = after.Chart
	if otherChart {
		before.Chart, err = r.loadSide(ctx, oldChart, target)
	}
	forSubchart := slices.ContainsFunc(declared.Changes, func(c evidence.Change) bool {
		return c.Argument == evidence.ValuesArgument && !outline.Covers(c.Path)
	})
	var effect evidence.Effect
	switch {
	case !known:
		effect.Unrendered = "a changed value cannot be evaluated"
	case changesArgument(declared, "name", "namespace", "reset_values", "reuse_values"):
		effect.Unrendered = "more than its chart and values changed"
	case target.intent.PostRender, changesArgument(declared, "postrender"):
		effect.Unrendered = "the post-renderer is not run"
	case err != nil:
		effect.Unrendered = "the earlier chart cannot be loaded"
	case otherChart && (before.Chart == nil || after.Chart == nil):
		effect.Unrendered = "the two versions of the chart were not both pulled"
	case forSubchart || otherChart && (outline.Partial() || len(before.Chart.Missing) > 0):
		effect.Unrendered = "subcharts may be involved, which were not pulled"
	default:
		// The error may quote a value, and the manifest check reports a chart that is broken.
		if effect, err = renderer.RenderSides(before, after); err != nil {
			effect.Unrendered = "the chart does not render on both sides of the commit"
		} else if values, differ := withoutSensitive(declared, after.Values); differ {
			effect.Concealed, _ = renderer.Render(helm.Side{Chart: after.Chart, Values: values}) // without it, no value is shown
		}
	}
	// Helm's copy is the commit's chart only once a new version has been applied.
	stale := after.Chart == nil && slices.ContainsFunc(declared.Changes, func(c evidence.Change) bool {
		return c.Argument != evidence.ValuesArgument && !c.InState
	})
	if edits := appliedEdits(declared); len(edits) > 0 && !stale && findsIdle {
		effect.Idle = renderer.IdleValues(outline, before.Values, edits)
	}
	return effect
}

func changesArgument(declared *evidence.ConfiguredResource, arguments ...string) bool {
	return slices.ContainsFunc(declared.Changes, func(c evidence.Change) bool { return slices.Contains(arguments, c.Argument) })
}

// valueSides puts each side of the commit's changes into state's values, which hold what we cannot
// evaluate. known is false if some change had to be left as state has it.
func valueSides(declared *evidence.ConfiguredResource, state map[string]any) (before, after map[string]any, known bool) {
	before, after = nested.Merge(state, nil), nested.Merge(state, nil)
	known = len(declared.UnevaluatedChanges()) == 0
	for _, change := range declared.Changes {
		if change.Argument != evidence.ValuesArgument {
			continue
		}
		old, oldFits := change.Path.Set(before, change.Got, change.GotAbsent)
		current, fits := change.Path.Set(after, change.Want, change.WantAbsent)
		if !oldFits || !fits || incomplete(declared, change) {
			known = false
			continue
		}
		before, after = nested.Map(old), nested.Map(current)
	}
	return before, after, known
}

// withoutSensitive takes back the commit's changes to sensitive values, and reports whether it has any.
func withoutSensitive(declared *evidence.ConfiguredResource, after map[string]any) (values map[string]any, differ bool) {
	values = after
	for _, change := range declared.Changes {
		if change.Sensitive && change.Argument == evidence.ValuesArgument {
			old, _ := change.Path.Set(values, change.Got, change.GotAbsent) // valueSides has tried the path
			values, differ = nested.Map(old), true
		}
	}
	return values, differ
}

// incomplete reports whether part of a changed value is unknown.
func incomplete(declared *evidence.ConfiguredResource, change evidence.Change) bool {
	return strings.Contains(fmt.Sprint(change.Got, change.Want), desired.HoleText) ||
		slices.ContainsFunc(declared.Unevaluated, func(each evidence.Unevaluated) bool {
			return each.Argument == change.Argument && change.Path.Covers(each.Path)
		})
}

// appliedEdits returns the values that the commit set, and that state holds.
func appliedEdits(declared *evidence.ConfiguredResource) []helm.Edit {
	var edits []helm.Edit
	for _, c := range declared.Changes {
		if c.Argument == evidence.ValuesArgument && c.InState && !c.WantAbsent && !incomplete(declared, c) {
			edits = append(edits, helm.Edit{Path: c.Path, Old: c.Got, New: c.Want, Added: c.GotAbsent})
		}
	}
	return edits
}
