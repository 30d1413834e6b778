package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// cancelGrace is how long Guard waits for cancelled work to return a partial result.
const cancelGrace = time.Second

// PanicError is a panic's value and stack. It has not been redacted.
type PanicError string

func (e PanicError) Error() string { return string(e) }

// Guard runs work in a goroutine, and protects the caller from a panic or a hang in it. The work should stop when ctx
// ends, but an SSH dial or a credential plugin may not, so Guard abandons the work cancelGrace after that.
//
// The error is a PanicError, or the cause of ctx if the work was abandoned. If abandoned work returns a value later,
// the value is passed to discard, which may be nil.
func Guard[T any](ctx context.Context, clock clock.Clock, work func() T, discard func(T)) (result T, err error) {
	finished, panicked, abandoned := make(chan T), make(chan error, 1), make(chan struct{})
	defer close(abandoned)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				panicked <- PanicError(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
			}
		}()
		value := work()
		select {
		case finished <- value:
		case <-abandoned:
			if discard != nil {
				discard(value)
			}
		}
	}()
	var graceOver <-chan time.Time
	for cancelled := ctx.Done(); ; {
		select {
		case result = <-finished:
			return result, nil
		case err = <-panicked:
			return result, err
		case <-cancelled:
			cancelled, graceOver = nil, clock.After(cancelGrace)
		case <-graceOver:
			return result, context.Cause(ctx)
		}
	}
}

// problemOfGuardError turns an error from Guard into the problem that the report shows.
func (v *Verification) problemOfGuardError(err error) *evidence.Problem {
	panicked, isPanic := errors.AsType[PanicError](err)
	if !isPanic {
		return &evidence.Problem{Summary: "A source did not answer"}
	}
	text := verify.RedactPanic(string(panicked), v.request.Policy.Tokens)
	if v.request.OnPanic != nil {
		v.request.OnPanic(text)
	}
	firstLine, _, _ := strings.Cut(text, "\n")
	return &evidence.Problem{
		Summary: "rollcall had an internal error",
		Detail:  firstLine,
		Hint:    "Please report it, with the output of --verbose.",
	}
}
