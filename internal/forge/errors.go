package forge

import (
	"errors"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

var (
	// ErrRefused is wrapped by the error of a request that is known to have changed nothing. After any other error, a
	// write may have taken effect.
	ErrRefused = errors.New("the request was refused")
	// ErrLocked is wrapped by the error of an attempt to comment on a pull request whose conversation is locked.
	ErrLocked = errors.New("the conversation is locked")
)

// LimitError means that the forge's rate limit does not allow a request. It wraps an *evidence.Problem for the report,
// httpx.ErrRateLimited for the retry policy, and ErrRefused.
type LimitError struct {
	// Forge is the service's name.
	Forge string
	// Wait is how long until a request is allowed again. It is 0 if that is too long to be worth waiting for.
	Wait time.Duration
}

func (e LimitError) Error() string { return e.Forge + "'s rate limit is used up" }

func (e LimitError) Unwrap() []error {
	problem := &evidence.Problem{Summary: e.Error(), Hint: "Run again when it has reset."}
	return []error{problem, httpx.ErrRateLimited, ErrRefused}
}

// WaitFor returns how long a rate limit asks the caller to wait, or 0 if waiting would not help.
func WaitFor(err error) time.Duration {
	limit, _ := errors.AsType[LimitError](err)
	return limit.Wait
}

// MayHaveWritten reports whether a write that returned err can have taken effect.
func MayHaveWritten(err error) bool { return !errors.Is(err, ErrRefused) }
