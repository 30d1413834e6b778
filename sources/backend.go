package sources

import (
	"context"
	"io"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/backend"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// readBackend keeps a state until confirm has found it replaced, so that a poll asks the backend once.
func readBackend(ctx context.Context, progress func(string), from *backend.Backend, previous *state) *state {
	if previous != nil && previous.Problem == nil && !previous.replaced {
		return previous
	}
	progress("reading the state " + from.Name)
	found := unusableState(from.Name, tfstate.ErrEmpty)
	version, err := from.Read(ctx, func(body io.Reader) { found = parseState(from.Name, body) })
	if err != nil {
		return new(state).withProblem(evidence.AsProblem(err))
	}
	found.backendVersion, found.Written, found.Workspace = version, version.Written, from.Workspace
	return found
}

// confirmBackendState returns the state itself if its backend still has it.
func confirmBackendState(ctx context.Context, from *backend.Backend, s *state) *state {
	version, err := from.Current(ctx)
	if err != nil {
		return s.withProblem(evidence.AsProblem(err))
	}
	if version.Same(s.backendVersion) {
		return s
	}
	copied := *s
	copied.replaced = true
	return &copied
}
