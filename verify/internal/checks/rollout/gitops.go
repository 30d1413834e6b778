package rollout

import (
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// maxRetryWait is how long an error that Argo CD or Flux would retry for ever stays pending before it fails. It is
// longer than Argo CD's refresh interval of three minutes, and shorter than the default --timeout.
const maxRetryWait = 4 * time.Minute

// gitOpsObject is an object that tells Argo CD or Flux to deploy something. rollcall judges only the status that the
// controller reports. It does not render what the object deploys, which may even be in another cluster.
type gitOpsObject struct {
	in   checks.Input
	unit *evidence.Unit
	ref  evidence.Ref
	body map[string]any
}

// judgeGitOps judges the readiness of an Argo CD or Flux object. ok is false for any other object, and for an object
// that is being deleted.
func judgeGitOps(in checks.Input, unit *evidence.Unit, ref evidence.Ref) (d *finding.Draft, whyUnverified string, ok bool) {
	o := gitOpsObject{in: in, unit: unit, ref: ref, body: unit.Live[ref].Body}
	switch {
	case nested.Value(o.body, "metadata", "deletionTimestamp") != nil:
		return nil, "", false
	case ref.IsArgoApplication():
		d, whyUnverified = application{o}.judge()
	case ref.IsFluxDelivery():
		d = fluxObject{o}.judge()
	default:
		return nil, "", false
	}
	if d != nil && d.Remedy == "" {
		o.advise(d, "See what is blocking it:")
	}
	return d, whyUnverified, true
}

// advise sets a finding's remedy to the advice, followed by the command that describes the object.
func (o gitOpsObject) advise(d *finding.Draft, advice string) *finding.Draft {
	return d.WithRemedy(advice, describeObject(o.unit, o.ref))
}

// written returns when the unit's tool last changed the object.
func (o gitOpsObject) written() time.Time { return lastWrite(o.body, o.unit.Tool.Manages) }

// retried returns the finding for an error that the controller keeps retrying. It is pending for maxRetryWait, and then
// fails. The wait starts when the spec was written or when the error began, whichever is later.
func (o gitOpsObject) retried(summary string, began time.Time) *finding.Draft {
	if o.in.Now.Sub(checks.Latest(began, o.written())) >= maxRetryWait {
		return finding.ObjectFailed.New("%s", summary)
	}
	return finding.ObjectNotReady.New("%s", summary).
		WithNotes("The controller is retrying. This fails once it has lasted for " + prose.Duration(maxRetryWait) + ".")
}

// timeAt returns the timestamp at a path in an object, or the zero time if there is none.
func timeAt(value any, keys ...string) time.Time {
	at, _ := time.Parse(time.RFC3339, nested.String(value, keys...))
	return at
}
