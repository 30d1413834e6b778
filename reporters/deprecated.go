package reporters

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/publish"
	"github.com/rollcall/rollcall/verify"
)

// This file keeps released names working. Nothing else in the package reads the process's
// environment or uses the network.

func processVars() env.Vars { return env.Parse(os.Environ()) }

// Markdown writes the report as GitHub would show it, with links from the process's environment.
//
// Deprecated: use MarkdownWithLinks.
func Markdown(w io.Writer, report verify.Report) error {
	return MarkdownWithLinks(w, report, LinksFrom(processVars()))
}

// Actions gives the GitHub Actions job that this process runs in its annotations, its step summary
// and its outputs. Outside a job it does nothing.
//
// Deprecated: use Job.Write.
func Actions(log io.Writer, report verify.Report) error {
	return JobFrom(processVars()).Write(log, report)
}

// GitHub posts one environment's results. Each method reads before it writes, so it is safe to repeat.
type GitHub struct {
	// API defaults to the repository that the process's GITHUB_* variables describe.
	API        forge.Forge
	Name       string
	ReportOnly bool

	once       sync.Once
	defaultAPI forge.Forge
	defaultErr error
}

// poster returns a Poster even with an error, for the uses that send no request.
func (g *GitHub) poster() (publish.Poster, error) {
	vars := processVars()
	poster := publish.Poster{
		Forge:      g.API,
		Name:       g.Name,
		ReportOnly: g.ReportOnly,
		RunURL:     LinksFrom(vars).WorkflowRun(),
		Retry:      httpx.Network{}.Retry(),
	}
	if g.API != nil {
		return poster, nil
	}
	g.once.Do(func() { g.defaultAPI, g.defaultErr = github.New(vars, httpx.Network{}) })
	poster.Forge = g.defaultAPI
	return poster, g.defaultErr
}

// Begin marks a commit as being verified, and reports whether this is the first time.
func (g *GitHub) Begin(ctx context.Context, commit string) (first bool, err error) {
	poster, err := g.poster()
	if err != nil {
		return false, err
	}
	before, err := poster.MarkPending(ctx, commit)
	return len(before) == 0 && err == nil, err
}

// Publish posts a verification's status, and its comment on each pull request that it covers.
// readAt is when the report's evidence began to be read; a result posted since then is newer.
func (g *GitHub) Publish(ctx context.Context, report verify.Report, lineage evidence.Lineage, readAt time.Time) error {
	poster, err := g.poster()
	if err != nil {
		return err
	}
	summary := publish.Summary(Summarize(report, LinksFrom(processVars()), publish.MaxComment))
	return poster.Publish(ctx, publish.Verification{Report: report, Summary: summary, Lineage: lineage, ReadAt: readAt})
}

// ReadGate reads the gate on a pull request's head.
func (g *GitHub) ReadGate(ctx context.Context, head string) (GateStatus, error) {
	poster, err := g.poster()
	if err != nil {
		return GateStatus{}, err
	}
	status, err := poster.GateStatus(ctx, head)
	return GateStatus{status: status}, err
}

// Changes reports whether PostGate would write anything.
func (g *GitHub) Changes(current GateStatus, report verify.Report, watched evidence.Paths) bool {
	poster, _ := g.poster() // comparing needs no client
	return poster.GateChanges(current.status, report, watched)
}

// PostGate puts the gate's decision on a pull request's head, if that changes anything.
func (g *GitHub) PostGate(ctx context.Context, current GateStatus, report verify.Report, watched evidence.Paths) error {
	poster, err := g.poster()
	if err != nil {
		return err
	}
	return publish.Converge(ctx, poster.Retry, func() (bool, error) {
		return false, poster.PostGate(ctx, current.status, report, watched)
	})
}

// GateStatus is a pull request's current gate.
type GateStatus struct{ status publish.Status }

// Posted reports whether there is a status at all.
func (s GateStatus) Posted() bool { return s.status.Posted }

// Closed reports whether the status blocks a merge.
func (s GateStatus) Closed() bool { return s.status.Closed() }

// Affected says what the status already shows of whether its head touches the watched files.
func (s GateStatus) Affected(watched evidence.Paths) (affected, known bool) {
	return s.status.Affected(watched)
}
