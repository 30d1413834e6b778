package sources

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/hcp"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Gatherer looks at one deployment, as often as it is asked to.
type Gatherer struct {
	options Options
	// seen is the evidence so far. A later look replaces only what may have changed.
	seen evidence.Evidence

	target       hcp.Target
	rootUnknown  bool
	hcp          *hcp.Client
	stateVersion hcp.StateVersion
	sources      map[string]*evidence.RunSource

	history  *history
	clusters map[string]*kube.Client
	releases []*tracked
	puller   *helm.Puller
}

// New checks the options and reads what is on disk. Its errors are errors of usage.
func New(options Options) (*Gatherer, error) {
	g := &Gatherer{options: options, clusters: map[string]*kube.Client{}, sources: map[string]*evidence.RunSource{}}
	g.seen.Started = time.Now()
	g.seen.Tokens = []string{os.Getenv("GITHUB_TOKEN"), os.Getenv("RANCHER_TOKEN_KEY"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")}
	if options.State != "" {
		return g, nil
	}
	// A file that does not parse matters only if the backend block is in it, which shows below.
	config, configErr := tfconfig.Load(tree.Disk(options.Dir), ".")
	var err error
	if g.target, err = hcp.Find(options.Workspace, options.Address, config.Backend(), options.Dir); err != nil && options.Run == "" {
		return nil, err
	}
	if !g.hasWorkspace() && len(options.Releases) == 0 {
		return nil, errors.Join(errors.New("there is nothing to verify: give --workspace, --state or --release, or run in a Terraform root that has a cloud block"), configErr)
	}
	return g, nil
}

func (g *Gatherer) hasWorkspace() bool {
	return g.target.Address != nil && (g.target.Name != "" || g.options.Run != "")
}

// Close removes the git cache.
func (g *Gatherer) Close() {
	if g.history != nil && g.history.repo != nil {
		g.history.repo.Close()
	}
}

// Directory returns the Terraform root on disk, which may be the workspace's working directory.
// If its last call failed, looks do not try the workspace again: they would lack the root's configuration.
func (g *Gatherer) Directory(ctx context.Context) (string, error) {
	g.rootUnknown = false
	if g.readWorkspace(ctx); g.seen.Run.Problem != nil {
		g.rootUnknown = true
		return g.options.Dir, g.seen.Run.Problem
	}
	place := locate(g.options, g.seen.Run.Workspace)
	if place.checkout == nil {
		return g.options.Dir, nil
	}
	return filepath.Join(place.checkout.Root, filepath.FromSlash(place.dir)), nil
}

// Stale reports whether a check's evidence about a subject is worth reading again. An empty
// subject asks about the check as a whole.
type Stale func(check, subject string) bool

// Everything is the Stale of a first look.
func Everything(string, string) bool { return true }

// maxRounds bounds how often one look starts over because something moved under it.
const maxRounds = 4

// Look reads what is stale, and then makes sure that nothing it relies on has been replaced
// meanwhile. The evidence is valid until the next look.
func (g *Gatherer) Look(ctx context.Context, stale Stale) *evidence.Evidence {
	g.puller = nil
	if g.options.PullCharts {
		g.puller = &helm.Puller{Network: g.options.Network}
	}
	for round := 1; ; round++ {
		g.read(ctx, stale)
		moved, stateMoved := g.movedReleases(ctx), g.stateMoved(ctx)
		if len(moved) == 0 && !stateMoved || ctx.Err() != nil {
			break
		}
		if round == maxRounds {
			g.giveUpOn(moved, stateMoved)
			break
		}
		stale = func(_, subject string) bool {
			return stateMoved || slices.ContainsFunc(moved, func(t *tracked) bool { return t.id() == subject })
		}
	}
	seen := g.seen
	seen.Now = time.Now()
	if len(seen.Clusters) == 0 {
		seen.Clusters = append(seen.Clusters, kube.Open(g.options.Kubeconfig, g.options.Context, g.options.Network).Cluster)
	}
	seen.Tokens = slices.Clone(seen.Tokens)
	if g.history != nil && g.history.repo != nil {
		seen.Tokens = append(seen.Tokens, g.history.repo.Secrets()...)
	}
	for _, client := range g.clusters {
		seen.Tokens = append(seen.Tokens, client.Secrets()...)
	}
	for _, t := range g.releases {
		seen.Releases = append(seen.Releases, t.read.Release)
	}
	return &seen
}

func (g *Gatherer) giveUpOn(moved []*tracked, stateMoved bool) {
	again := "Verify again when nothing is being applied."
	for _, t := range moved {
		t.read.Problem = &evidence.Problem{Summary: "Helm kept making revisions while we read the cluster", Remedy: again}
	}
	if stateMoved {
		g.seen.State.Problem = &evidence.Problem{Summary: "The workspace's state kept changing while we read the cluster", Remedy: again}
	}
}

func (g *Gatherer) read(ctx context.Context, stale Stale) {
	g.readWorkspace(ctx)
	if g.readState(ctx) || g.releases == nil {
		stale = Everything
		g.releases = nil
	}
	var fresh []*tracked
	askGit := g.history == nil || g.seen.Branch.Problem != nil
	if askGit {
		stale = Everything
	}
	parallel.Do(
		func() {
			if askGit {
				g.readBranch(ctx)
			}
		},
		func() { fresh = g.readReleases(ctx, stale) },
	)
	// The runs are read after the cluster, so that an apply which began meanwhile is among them.
	before := g.deployedCommits()
	if surprised := slices.DeleteFunc(slices.Clone(fresh), (*tracked).accountedFor); stale("run", "") || len(surprised) > 0 {
		g.readRuns(ctx)
	}
	if !slices.Equal(before, g.deployedCommits()) {
		fresh = g.releases
	}
	g.options.Progress("rendering charts")
	g.render(ctx, fresh)
	g.readTaints(ctx, fresh)
	if stale("nodes", "") || stale("rancher", "") {
		g.readInfrastructure(ctx)
	}
}
