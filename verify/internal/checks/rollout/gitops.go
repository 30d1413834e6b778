package rollout

import (
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// retryPatience is how long a fault may last that Argo CD or Flux would retry for ever. It outlasts
// Argo CD's refresh interval of three minutes, and ends within the default --timeout.
const retryPatience = 4 * time.Minute

// delivery is an object that has a GitOps controller deploy something. The controller's own account
// is all that is judged: what it deploys is not rendered, and may be in another cluster.
type delivery struct {
	in   checks.Input
	unit *evidence.Unit
	ref  evidence.Ref
	body map[string]any
}

// judgeDelivery is readiness for Argo CD's and Flux's objects. ok is false for any other object, and
// for one that is being deleted.
func judgeDelivery(in checks.Input, unit *evidence.Unit, ref evidence.Ref) (d *finding.Draft, whyUnverified string, ok bool) {
	o := delivery{in: in, unit: unit, ref: ref, body: unit.Live[ref].Body}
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

func (o delivery) advise(d *finding.Draft, advice string) *finding.Draft {
	return d.WithRemedy(advice, describeObject(o.unit, o.ref))
}

// written returns when the unit's tool last changed the object.
func (o delivery) written() time.Time { return lastWrite(o.body, o.unit.Tool.Manages) }

// retried is the finding for a fault that the controller tries again and again to get past. It is
// timed from the write of the spec, or from when it began if that is later.
func (o delivery) retried(summary string, began time.Time) *finding.Draft {
	if o.in.Now.Sub(checks.Latest(began, o.written())) >= retryPatience {
		return finding.ObjectFailed.New("%s", summary)
	}
	return finding.ObjectNotReady.New("%s", summary).
		WithNotes("It is being retried, and fails once it has lasted for " + prose.Duration(retryPatience) + ".")
}

// timeAt returns a timestamp in an object, or the zero time.
func timeAt(value any, keys ...string) time.Time {
	at, _ := time.Parse(time.RFC3339, nested.String(value, keys...))
	return at
}
