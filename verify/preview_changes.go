package verify

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks/preview"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/forecast"
	"github.com/rollcall/rollcall/verify/internal/redact"
)

// Preview is what applying a commit would do to the cluster. It explains, and only findings decide the verdict.
type Preview struct {
	Summary string `json:"summary,omitempty"`
	// Base is the commit that it is compared with.
	Base        string `json:"base,omitempty"`
	PullRequest int    `json:"pullRequest,omitempty"`
	// Changes is what the commit does, and Unapplied what any apply of the base would do as well.
	Changes   []Prediction `json:"changes,omitempty"`
	Unapplied []Prediction `json:"unapplied,omitempty"`
}

// Prediction is what the apply does to one release or other resource.
type Prediction struct {
	Subject string `json:"subject"`
	Cluster string `json:"cluster,omitempty"`
	// Action is create, update, replace or delete.
	Action  string            `json:"action"`
	Objects []PredictedObject `json:"objects,omitempty"`
	// Hooks lists those that Helm runs.
	Hooks []string `json:"hooks,omitempty"`
	// Unknown names the values that are known only after the apply.
	Unknown []string `json:"unknown,omitempty"`
}

// PredictedObject is an object that is added, changed, replaced or removed.
type PredictedObject struct {
	Object string           `json:"object"`
	Kind   string           `json:"kind"`
	Fields []PredictedField `json:"fields,omitempty"`
	// Omitted counts the fields beyond maxParts.
	Omitted int `json:"omitted,omitempty"`
	// Pods is started, stopped, replaced, may-be-replaced or not-replaced. PodCount is how many it has now.
	Pods     string `json:"pods,omitempty"`
	PodCount int    `json:"podCount,omitempty"`
}

// PredictedField is a field that is added, changed or removed.
type PredictedField struct {
	Path     string `json:"path"`
	Kind     string `json:"kind"`
	Before   any    `json:"before,omitempty"`
	After    any    `json:"after,omitempty"`
	Redacted bool   `json:"redacted,omitempty"`
	// Unknown means that the new value is known only after the apply.
	Unknown bool `json:"unknown,omitempty"`
}

var actionNames = map[evidence.Action]string{
	evidence.Keep: "update", evidence.Create: "create", evidence.Update: "update", evidence.Replace: "replace", evidence.Delete: "delete",
}

// redactPreview is to the outcomes what publish is to findings.
func redactPreview(in preview.Input, common *redact.Redactor) *Preview {
	p := &Preview{Base: in.Preview.Base, PullRequest: in.Preview.PullRequest}
	for _, o := range in.Outcomes {
		if len(o.Objects)+len(o.Hooks) == 0 || in.Identity.Misplaced(o.Unit) {
			continue
		}
		w := predictionWriter{Outcome: o, cluster: common.For(o.Unit)}
		// A release's renders have stand-ins for its secrets, so only the second net is left to apply.
		if w.rendered = w.cluster; !o.Unit.Direct() {
			w.rendered = common.For(&evidence.Unit{History: o.Unit.History, Live: o.Unit.Live})
		}
		own := w.prediction(false)
		if o.ChangedByCommit {
			own.Hooks = mapSlice(o.Hooks, func(ref evidence.Ref) string { return w.own(ref.String()) })
		}
		if len(own.Objects)+len(own.Hooks) > 0 {
			own.Unknown = mapSlice(o.Unknown, w.own)
			p.Changes = append(p.Changes, own)
		}
		if merged := w.prediction(true); len(merged.Objects) > 0 {
			p.Unapplied = append(p.Unapplied, merged)
		}
	}
	return p
}

type predictionWriter struct {
	*forecast.Outcome
	// cluster redacts what was read from live objects, and rendered the rest.
	cluster, rendered *redact.Redactor
}

func (w predictionWriter) own(text string) string { return prose.Sanitize(w.rendered.Own(text)) }

// prediction has what is merged, or else what is the commit's own.
func (w predictionWriter) prediction(merged bool) Prediction {
	p := Prediction{Subject: w.own(w.Unit.ID), Cluster: prose.Sanitize(w.Unit.Cluster.Name), Action: actionNames[w.Action]}
	for _, object := range w.Objects {
		fields := slices.DeleteFunc(slices.Clone(object.Fields), func(f forecast.Field) bool { return f.Merged != merged })
		if len(fields) == 0 && (len(object.Fields) > 0 || object.Merged != merged) {
			continue
		}
		out := PredictedObject{Object: w.own(object.Ref.String()), Kind: string(object.Kind), Omitted: max(len(fields)-maxParts, 0)}
		if object.Kind != drift.Changed || w.DeletesPods || slices.ContainsFunc(fields, forecast.Field.InTemplate) {
			out.Pods, out.PodCount = string(object.Pods.Fate), object.Pods.Count
		}
		for _, field := range fields[:len(fields)-out.Omitted] {
			out.Fields = append(out.Fields, w.field(object.Ref, field))
		}
		p.Objects = append(p.Objects, out)
	}
	return p
}

func (w predictionWriter) field(ref evidence.Ref, f forecast.Field) PredictedField {
	secrets := w.rendered
	if f.FromLive {
		secrets = w.cluster
	}
	out := PredictedField{Path: prose.Sanitize(secrets.Path(f.Path)), Kind: string(f.Kind), Unknown: f.Unknown}
	if out.Redacted = !f.Unknown && (f.Hidden || secrets.HidesField(ref, f.Difference)); !out.Redacted && !f.Unknown {
		out.Before, out.After = f.Got, f.Want
	}
	return out
}
