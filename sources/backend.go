package sources

import (
	"context"
	"io"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/backend"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// readBackend reads the state from a backend other than HCP Terraform. It returns previous until confirm finds that the
// backend has a newer state, so that each poll makes only one request to the backend.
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

// confirmBackendState returns s itself if it is still the backend's current state. Otherwise it returns a copy that is
// marked as replaced, or that has the problem with asking.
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
