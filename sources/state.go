package sources

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/hcp"
	"github.com/rollcall/rollcall/sources/internal/tfstate"
)

func (g *Gatherer) readWorkspace(ctx context.Context) {
	run := &g.seen.Run
	switch {
	case g.options.State != "":
		run.Skipped = "the state came from --state, which has no runs"
		return
	case !g.hasWorkspace():
		run.Skipped = "no workspace was given"
		return
	case run.Workspace.ID != "" || g.rootUnknown:
		return
	}
	g.options.Progress("reading the workspace")
	token := g.target.Token(ctx)
	g.seen.Tokens = append(g.seen.Tokens, token)
	var err error
	if g.hcp, err = hcp.Connect(ctx, g.target, token, g.options.Network); err == nil {
		run.Workspace, err = g.hcp.Workspace(ctx, g.options.Run)
	}
	if run.Problem = evidence.AsProblem(err); run.Workspace.Local {
		run.Skipped = "the workspace is in local execution mode, so it has state but no runs"
	}
}

// readState reports whether the state is new.
func (g *Gatherer) readState(ctx context.Context) bool {
	first := g.releases == nil
	switch {
	case g.options.State != "":
		if first {
			g.seen.State = g.readStateFile()
		}
	case !g.hasWorkspace():
		g.seen.State.Skipped = "no workspace or state was given"
	case g.seen.Run.Workspace.ID == "":
		g.seen.State.Problem = g.seen.Run.Problem
	default:
		return g.downloadState(ctx)
	}
	return first
}

func (g *Gatherer) readStateFile() evidence.State {
	name, input := "on standard input", g.options.Stdin
	if g.options.State != "-" {
		file, err := os.Open(g.options.State)
		if name, input = g.options.State, file; err != nil {
			return unusableState(name, err)
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil && info.Size() > tfstate.MaxSize {
			return unusableState(name, textfile.TooLargeError{Limit: tfstate.MaxSize})
		}
	}
	data, err := textfile.ReadAll(input, tfstate.MaxSize)
	var state evidence.State
	if err == nil {
		state, err = tfstate.Parse(data)
	}
	if err != nil {
		return unusableState(name, err)
	}
	return state
}

func unusableState(name string, err error) evidence.State {
	var onPath *fs.PathError
	if errors.As(err, &onPath) {
		err = onPath.Err
	}
	return evidence.State{Link: evidence.Link{Problem: &evidence.Problem{Summary: fmt.Sprintf("The state %s cannot be read: %v", name, err)}}}
}

func (g *Gatherer) downloadState(ctx context.Context) bool {
	workspace := g.seen.Run.Workspace
	version, err := g.hcp.CurrentState(ctx, workspace)
	if err == nil && version.Same(g.stateVersion) && g.seen.State.Problem == nil {
		return false
	}
	var data []byte
	if err == nil {
		g.options.Progress("downloading the state")
		data, err = g.hcp.State(ctx, version)
	}
	g.stateVersion = version
	if err != nil {
		g.seen.State = evidence.State{Link: evidence.Link{Problem: evidence.AsProblem(err)}}
	} else if g.seen.State, err = tfstate.Parse(data); err != nil {
		g.seen.State = unusableState("of workspace "+workspace.Name, err)
	}
	g.seen.State.Written = version.Created
	return true
}

// stateMoved reports whether the workspace has a newer state than the one that was read.
func (g *Gatherer) stateMoved(ctx context.Context) bool {
	if g.hcp == nil || !g.seen.State.Read() {
		return false
	}
	version, err := g.hcp.CurrentState(ctx, g.seen.Run.Workspace)
	g.seen.State.Problem = evidence.AsProblem(err)
	return err == nil && !version.Same(g.stateVersion)
}
