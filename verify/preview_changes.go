package verify

import (
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks/preview"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/forecast"
	"github.com/rollcall/rollcall/verify/internal/impact"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// Preview describes what applying a commit would do to the cluster. It is for information: only findings decide the
// verdict.
type Preview struct {
	Summary string `json:"summary,omitempty"`
	// Base is the commit that the previewed commit is compared with.
	Base        string `json:"base,omitempty"`
	PullRequest int    `json:"pullRequest,omitempty"`
	// NotPreviewed names the resources that the commit changes, and for which some or all of the result is not known.
	NotPreviewed []string `json:"notPreviewed,omitempty"`
	// Changes is what the commit itself does. Unapplied is what an apply would do even without the commit. Both are sorted
	// by impact, as are their objects and the fields of those.
	Changes   []Prediction `json:"changes,omitempty"`
	Unapplied []Prediction `json:"unapplied,omitempty"`
}

// Prediction is what the apply does to one release or other resource.
type Prediction struct {
	Subject string `json:"subject"`
	Cluster string `json:"cluster,omitempty"`
	// Action is create, update, replace or delete.
	Action string `json:"action"`
	// Chart is set if the apply changes the version of the release's chart.
	Chart   *ChartChange      `json:"chart,omitempty"`
	Objects []PredictedObject `json:"objects,omitempty"`
	// Hooks lists the Helm hooks that the apply runs.
	Hooks []string `json:"hooks,omitempty"`
	// Unknown names the values that are known only after the apply.
	Unknown []string `json:"unknown,omitempty"`
}

// PredictedObject is an object that is added, changed, replaced or removed.
type PredictedObject struct {
	Object string `json:"object"`
	Kind   string `json:"kind"`
	// Impact is the greatest among the fields and what happens to the object and its pods. It is version-label only for an
	// object in which nothing else changes.
	Impact Impact           `json:"impact,omitempty"`
	Fields []PredictedField `json:"fields,omitempty"`
	// Omitted counts the fields that were left out to stay within maxOtherFields.
	Omitted int `json:"omitted,omitempty"`
	// Pods is started, stopped, replaced, may-be-replaced or not-replaced. PodCount is how many pods the workload has now.
	Pods     string `json:"pods,omitempty"`
	PodCount int    `json:"podCount,omitempty"`
	// PodsForVersionLabels means that nothing but version labels makes the workload replace its pods.
	PodsForVersionLabels bool `json:"podsForVersionLabels,omitempty"`
}

// PredictedField is a field that is added, changed or removed.
type PredictedField struct {
	Path     string `json:"path"`
	Kind     string `json:"kind"`
	Before   any    `json:"before,omitempty"`
	After    any    `json:"after,omitempty"`
	Redacted bool   `json:"redacted,omitempty"`
	// Unknown means that the new value is known only after the apply.
	Unknown bool   `json:"unknown,omitempty"`
	Impact  Impact `json:"impact,omitempty"`
}

var actionNames = map[evidence.Action]string{
	evidence.Keep: "update", evidence.Create: "create", evidence.Update: "update", evidence.Replace: "replace", evidence.Delete: "delete",
}

// redactPreview returns the report's description of what the apply would do, without secrets. common is the redactor that
// is not specific to any unit.
func redactPreview(in preview.Input, common *redact.Redactor) *Preview {
	p := &Preview{Base: in.Preview.Base, PullRequest: in.Preview.PullRequest}
	for _, o := range in.Outcomes {
		if len(o.Objects)+len(o.Hooks) == 0 && !upgradesUnasked(o) || in.Identity.Misplaced(o.Unit) {
			continue
		}
		w := predictionWriter{Outcome: o, cluster: common.For(o.Unit)}
		w.rendered = w.cluster
		// A Helm release was rendered with placeholders for its secret inputs, so those need no tracing. Its renders only
		// have to be checked for secrets that are recognised by their value or their name.
		if !o.Unit.WrittenDirectly() {
			w.rendered = common.For(&evidence.Unit{History: o.Unit.History, Live: o.Unit.Live})
		}
		byCommit := w.prediction(false)
		if o.ChangedByCommit {
			byCommit.Hooks = mapSlice(o.Hooks, func(ref evidence.Ref) string { return w.safeText(ref.String()) })
		}
		if len(byCommit.Objects)+len(byCommit.Hooks) > 0 || byCommit.hasUnpinnedChart() {
			byCommit.Unknown = mapSlice(o.Unknown, w.safeText)
			p.Changes = append(p.Changes, byCommit)
		}
		unapplied := w.prediction(true)
		if len(unapplied.Objects) > 0 {
			p.Unapplied = append(p.Unapplied, unapplied)
		}
	}
	for _, predictions := range [][]Prediction{p.Changes, p.Unapplied} {
		slices.SortStableFunc(predictions, func(a, b Prediction) int { return a.impact().Compare(b.impact()) })
	}
	return p
}

// upgradesUnasked reports whether the apply moves a release to a version of its chart that nobody has asked for.
func upgradesUnasked(o *forecast.Outcome) bool {
	return o.Chart != nil && o.Chart.Unpinned && o.After != nil && o.Refusal == nil
}

func (p Prediction) hasUnpinnedChart() bool { return p.Chart != nil && p.Chart.Unpinned }

// impact returns the greatest impact among the prediction's objects.
func (p Prediction) impact() Impact {
	if len(p.Objects) == 0 {
		return ImpactOther
	}
	return p.Objects[0].Impact
}

// predictionWriter turns the forecast for one resource into redacted predictions.
type predictionWriter struct {
	*forecast.Outcome
	// cluster redacts values that were read from live objects. rendered redacts everything else.
	cluster, rendered *redact.Redactor
}

func (w predictionWriter) safeText(text string) string {
	return prose.Sanitize(w.rendered.OwnText(text))
}

// prediction returns the changes that the commit causes or, if fromBase is set, the changes that an apply would make even
// without the commit.
func (w predictionWriter) prediction(fromBase bool) Prediction {
	p := Prediction{Subject: w.safeText(w.Unit.ID), Cluster: prose.Sanitize(w.Unit.Cluster.Name), Action: actionNames[w.Action]}
	for _, object := range w.Objects {
		fields := slices.DeleteFunc(slices.Clone(object.Fields), func(f forecast.Field) bool { return f.FromBase != fromBase })
		if len(fields) == 0 && (len(object.Fields) > 0 || object.FromBase != fromBase) {
			continue
		}
		p.Objects = append(p.Objects, w.object(object, fields))
	}
	slices.SortStableFunc(p.Objects, func(a, b PredictedObject) int { return a.Impact.Compare(b.Impact) })
	if w.Chart != nil && w.chartIsFromBase() == fromBase {
		p.Chart = redactChart(w.Chart, w.safeText)
	}
	return p
}

// chartIsFromBase reports whether an apply would move to the same version of the chart even without the commit.
func (w predictionWriter) chartIsFromBase() bool {
	return !w.ChangedByCommit || w.Base != nil && reflect.DeepEqual(w.Base.Chart, w.Chart)
}

// rankedField is a field with its impact.
type rankedField struct {
	forecast.Field
	impact Impact
}

// object describes what happens to an object, given those of its fields that the prediction covers.
func (w predictionWriter) object(object forecast.Object, fields []forecast.Field) PredictedObject {
	out := PredictedObject{Object: w.safeText(object.Ref.String()), Kind: string(object.Kind), Impact: ImpactOther}
	ranked := mapSlice(fields, func(f forecast.Field) rankedField {
		chart := w.Chart
		if f.Unknown {
			chart = nil // The new value is a placeholder.
		}
		return rankedField{Field: f, impact: impact.OfField(object.Ref, f.Difference, chart)}
	})
	slices.SortStableFunc(ranked, func(a, b rankedField) int { return a.impact.Compare(b.impact) })
	if len(ranked) > 0 {
		out.Impact = ranked[0].impact
	}
	if object.Kind != drift.Changed {
		out.Impact = impact.Greatest(out.Impact, impact.OfObject(object.Ref, object.Kind))
	}
	if object.Kind != drift.Changed || w.DeletesPods || slices.ContainsFunc(fields, forecast.Field.InTemplate) {
		out.Pods, out.PodCount = string(object.Pods.Fate), object.Pods.Count
	}
	if out.Pods == string(forecast.PodsReplaced) || out.Pods == string(forecast.MayBeReplaced) {
		out.Impact = impact.Greatest(out.Impact, ImpactPods)
		hasOtherCause := slices.ContainsFunc(ranked, func(f rankedField) bool { return f.InTemplate() && f.impact != ImpactVersionLabel })
		out.PodsForVersionLabels = object.Kind == drift.Changed && !w.DeletesPods && !hasOtherCause
	}
	ranked, out.Omitted = withinLimit(ranked, func(f rankedField) (evidence.Ref, Impact) { return object.Ref, f.impact })
	for _, f := range ranked {
		field := w.field(object.Ref, f.Field)
		field.Impact = f.impact
		out.Fields = append(out.Fields, field)
	}
	return out
}

func (w predictionWriter) field(ref evidence.Ref, f forecast.Field) PredictedField {
	secrets := w.rendered
	if f.FromLive {
		secrets = w.cluster
	}
	out := PredictedField{Path: prose.Sanitize(secrets.Path(f.Path)), Kind: string(f.Kind), Unknown: f.Unknown}
	if f.Unknown {
		return out
	}
	out.Redacted = f.Hidden || secrets.HidesField(ref, f.Difference)
	if !out.Redacted {
		out.Before, out.After = f.Got, f.Want
	}
	return out
}
