package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/hcp"
	"github.com/rollcall/rollcall/sources/internal/tfstate"
)

// state is the result of reading Terraform's state.
type state struct {
	evidence.State
	// version is set for a workspace's state.
	version hcp.StateVersion
}

func (s *state) withProblem(problem *evidence.Problem) *state {
	copied := *s
	copied.Problem = problem
	return &copied
}

// readState returns previous itself, which may be nil at first, when there is no newer state.
func readState(ctx context.Context, options Options, workspace workspace, previous *state) *state {
	switch {
	case workspace.unreadable():
		return new(state).withProblem(workspace.link.Problem)
	case workspace.named:
		return downloadState(ctx, options, workspace, previous)
	case previous != nil:
		return previous
	case options.State == "-":
		return &state{State: parseState("on standard input", options.Stdin)}
	case options.State != "":
		return &state{State: readStateFile(options.State)}
	}
	return &state{State: evidence.State{Link: evidence.Link{Skipped: "no workspace or state was given"}}}
}

func readStateFile(name string) evidence.State {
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

func parseState(name string, input io.Reader) evidence.State {
	data, err := textfile.ReadAll(input, tfstate.MaxSize)
	if err != nil {
		return unusableState(name, err)
	}
	parsed, err := tfstate.Parse(data)
	if err != nil {
		return unusableState(name, err)
	}
	return parsed
}

func unusableState(name string, err error) evidence.State {
	var onPath *fs.PathError
	if errors.As(err, &onPath) {
		err = onPath.Err
	}
	problem := &evidence.Problem{Summary: fmt.Sprintf("The state %s cannot be read: %v", name, err)}
	return evidence.State{Link: evidence.Link{Problem: problem}}
}

func downloadState(ctx context.Context, options Options, workspace workspace, previous *state) *state {
	version, err := workspace.client.CurrentState(ctx, workspace.Workspace)
	if err == nil && previous != nil && previous.Problem == nil && version.Same(previous.version) {
		return previous
	}
	var data []byte
	if err == nil {
		options.Progress("downloading the state")
		data, err = workspace.client.State(ctx, version)
	}
	found := &state{version: version}
	if err != nil {
		found.Problem = evidence.AsProblem(err)
	} else if found.State, err = tfstate.Parse(data); err != nil {
		found.State = unusableState("of workspace "+workspace.Name, err)
	}
	found.Written = version.Created
	return found
}
