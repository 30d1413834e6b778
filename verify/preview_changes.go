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

// Preview describes what applying a commit would do to the cluster. It is for information: only findings decide the
// verdict.
type Preview struct {
	Summary string `json:"summary,omitempty"`
	// Base is the commit that the previewed commit is compared with.
	Base        string `json:"base,omitempty"`
	PullRequest int    `json:"pullRequest,omitempty"`
	// Changes is what the commit itself does. Unapplied is what an apply would do even without the commit.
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
	// Hooks lists the Helm hooks that the apply runs.
	Hooks []string `json:"hooks,omitempty"`
	// Unknown names the values that are known only after the apply.
	Unknown []string `json:"unknown,omitempty"`
}

// PredictedObject is an object that is added, changed, replaced or removed.
type PredictedObject struct {
	Object string           `json:"object"`
	Kind   string           `json:"kind"`
	Fields []PredictedField `json:"fields,omitempty"`
	// Omitted counts the fields that were left out to stay within maxParts.
	Omitted int `json:"omitted,omitempty"`
	// Pods is started, stopped, replaced, may-be-replaced or not-replaced. PodCount is how many pods the workload has now.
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

// redactPreview returns the report's description of what the apply would do, without secrets. common is the redactor that
// is not specific to any unit.
func redactPreview(in preview.Input, common *redact.Redactor) *Preview {
	p := &Preview{Base: in.Preview.Base, PullRequest: in.Preview.PullRequest}
	for _, o := range in.Outcomes {
		if len(o.Objects)+len(o.Hooks) == 0 || in.Identity.Misplaced(o.Unit) {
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
		if len(byCommit.Objects)+len(byCommit.Hooks) > 0 {
			byCommit.Unknown = mapSlice(o.Unknown, w.safeText)
			p.Changes = append(p.Changes, byCommit)
		}
		unapplied := w.prediction(true)
		if len(unapplied.Objects) > 0 {
			p.Unapplied = append(p.Unapplied, unapplied)
		}
	}
	return p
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
		out := PredictedObject{Object: w.safeText(object.Ref.String()), Kind: string(object.Kind), Omitted: max(len(fields)-maxParts, 0)}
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
	if f.Unknown {
		return out
	}
	out.Redacted = f.Hidden || secrets.HidesField(ref, f.Difference)
	if !out.Redacted {
		out.Before, out.After = f.Got, f.Want
	}
	return out
}
