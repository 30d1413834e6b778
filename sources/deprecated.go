package sources

import (
	"context"
	"os"
	"slices"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
)

// Gatherer reads one deployment, and keeps its newest snapshot.
//
// Deprecated: use Reader.
type Gatherer struct {
	reader    *Reader
	snapshot  Snapshot
	announced bool
}

// New is Open with the process's environment as the default for Options.Env.
//
// Deprecated: use Open.
func New(options Options) (*Gatherer, error) {
	reader, err := Open(options.withProcessEnv())
	if err != nil {
		return nil, err
	}
	return &Gatherer{reader: reader}, nil
}

func (o Options) withProcessEnv() Options {
	if o.Env == nil {
		o.Env = env.Parse(os.Environ())
	}
	return o
}

// Close removes the git cache.
func (g *Gatherer) Close() { g.reader.Close() }

// Directory returns the Terraform root on disk, as Reader.Root does.
func (g *Gatherer) Directory(ctx context.Context) (dir string, err error) {
	dir, g.snapshot, err = g.reader.Root(ctx)
	return dir, err
}

// Lineage places the commit of the newest snapshot among its neighbours.
func (g *Gatherer) Lineage(ctx context.Context) (evidence.Lineage, error) {
	return g.snapshot.Lineage(ctx)
}

// Stale reports whether a check's evidence about a subject is worth reading again. An empty
// subject asks about the check as a whole.
//
// Deprecated: give Reader.Read the result of verify.Recheck.
type Stale func(check, subject string) bool

// Everything is the Stale of a full read.
//
// Deprecated: give Reader.Read the zero Snapshot.
func Everything(string, string) bool { return true }

// Look reads what is stale, as Reader.Read does. A nil stale reads everything.
func (g *Gatherer) Look(ctx context.Context, stale Stale) *evidence.Evidence {
	if onCommit := g.reader.options.OnCommit; onCommit != nil && !g.announced {
		g.snapshot = g.reader.Locate(ctx, g.snapshot)
		if commit, branch, found := g.snapshot.Commit(); found {
			g.announced = true
			onCommit(commit, branch)
		}
	}
	g.snapshot = g.reader.Read(ctx, g.snapshot, stale.scope(g.snapshot))
	// The caller judges once, and cannot say afterwards what its report has to print.
	g.snapshot = g.snapshot.Trace(ctx, evidence.Everything())
	return g.snapshot.Evidence()
}

func (stale Stale) scope(previous Snapshot) evidence.Scope {
	if stale == nil {
		return evidence.Everything()
	}
	scope := evidence.Scope{Runs: stale("run", ""), Infrastructure: stale("nodes", "") || stale("rancher", "")}
	for _, r := range previous.releases {
		isStale := func(check string) bool { return stale(check, r.id()) }
		if slices.ContainsFunc([]string{"release", "manifest", "live", "rollout"}, isStale) {
			scope.Units = append(scope.Units, r.id())
		}
	}
	return scope
}
