package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/terraform/backend"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// state is the result of reading Terraform's state.
type state struct {
	evidence.State
	// instances holds every resource in state, so that references in the configuration can be resolved.
	instances []*tfstate.Instance
	outputs   map[string]tfstate.Output
	// resources returns the decoded attributes of the resources that write to a cluster, other than Helm releases. It
	// decodes them on first use.
	resources func() map[*evidence.Resource]decodedResource
	// version is set if the state came from an HCP Terraform workspace.
	version hcp.StateVersion
	// backendVersion is set if the state came from another backend. replaced means that the backend has since been seen
	// to hold a newer state.
	backendVersion backend.Version
	replaced       bool
}

func (s *state) withProblem(problem *evidence.Problem) *state {
	copied := *s
	copied.Problem = problem
	return &copied
}

// readState reads the state from the workspace, the backend, stdin or a file. If there is no newer state it returns
// previous itself, so callers can compare the pointers. previous is nil on the first read.
func readState(ctx context.Context, settings stateSettings, workspace workspace, previous *state) *state {
	switch {
	case workspace.unreadable():
		return new(state).withProblem(workspace.status.Problem)
	case workspace.named:
		return downloadState(ctx, settings.progress, workspace, previous)
	case workspace.backend != nil:
		return readBackend(ctx, settings.progress, workspace.backend, previous)
	case previous != nil:
		return previous
	case settings.location == "-" && settings.piped != nil:
		return settings.piped
	case settings.location == "-":
		return parseState("on standard input", settings.stdin)
	case settings.location != "":
		return readStateFile(settings.location)
	}
	return &state{State: evidence.State{ReadStatus: evidence.ReadStatus{Skipped: "no workspace or state was given"}}}
}

func readStateFile(name string) *state {
	file, err := os.Open(name)
	if err != nil {
		return unusableState(name, err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > tfstate.MaxSize {
		return unusableState(name, textfile.TooLargeError{Limit: tfstate.MaxSize})
	}
	return parseState(name, file)
}

func parseState(name string, input io.Reader) *state {
	parsed, err := tfstate.Read(input)
	if err != nil {
		return unusableState(name, err)
	}
	resources := sync.OnceValue(func() map[*evidence.Resource]decodedResource {
		return decodeResources(parsed.Resources, parsed.Instances)
	})
	return &state{State: parsed.State, instances: parsed.Instances, outputs: parsed.Outputs, resources: resources}
}

// unusableState returns a state whose problem is that it could not be read or parsed.
func unusableState(name string, err error) *state {
	problem := &evidence.Problem{Summary: fmt.Sprintf("The state %s cannot be read: %v", name, withoutPath(err))}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, tfstate.ErrEmpty) {
		problem.Hint = "Check that `terraform state pull` prints a state in the Terraform root. There is none before the first apply."
	}
	return new(state).withProblem(problem)
}

// withoutPath strips the file's name from an error, for a message that names the file already.
func withoutPath(err error) error {
	var onPath *fs.PathError
	if errors.As(err, &onPath) {
		return onPath.Err
	}
	return err
}

// downloadState downloads the workspace's current state, unless previous already holds that version.
func downloadState(ctx context.Context, progress func(string), workspace workspace, previous *state) *state {
	version, err := workspace.client.CurrentState(ctx, workspace.Workspace)
	if err == nil && previous != nil && previous.Problem == nil && version.Same(previous.version) {
		return previous
	}
	name := "of workspace " + workspace.Name
	found := unusableState(name, tfstate.ErrEmpty)
	if err == nil {
		progress("downloading the state")
		err = workspace.client.State(ctx, version, func(body io.Reader) { found = parseState(name, body) })
	}
	if err != nil {
		found = new(state).withProblem(evidence.AsProblem(err))
	}
	found.version, found.Written = version, version.Created
	return found
}
