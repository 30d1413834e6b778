package sources

import (
	"context"
	"errors"
	"net/url"
	"path"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/terraform/declared"
)

// previewCharts loads the charts of a preview's two commits.
type previewCharts struct {
	branch    branch
	proposals *declared.Proposals
	// The pullers are for what the base names, and for what the commit does. They are nil if charts are not pulled.
	basePuller, puller *helm.Puller
	// logins holds state's credentials for each repository's scheme and host.
	logins map[string]*evidence.ReleaseInState
	local  chartLoads
}

func newPreviewCharts(options Options, client *fetch.Client, s Snapshot, proposals *declared.Proposals) *previewCharts {
	c := &previewCharts{branch: s.branch, proposals: proposals, logins: map[string]*evidence.ReleaseInState{}}
	for _, intent := range s.state.Releases {
		if intent.Username != "" {
			c.logins[originOf(intent)] = intent
		}
	}
	if options.Untrusted {
		client = client.Restricted()
	}
	for _, p := range proposals.All {
		if p.Base != nil {
			trustChartHosts(client, []*evidence.ReleaseInState{{Repository: p.Base.Repository.Value, Chart: p.Base.Chart.Value}})
		}
	}
	if options.PullCharts {
		c.basePuller = helm.NewPuller(client)
		c.puller = c.basePuller.Restricted()
	}
	return c
}

// originOf returns the scheme and host that a chart is pulled from.
func originOf(intent *evidence.ReleaseInState) string {
	var origin string
	// An address in chart wins, unless the repository is a registry.
	for _, link := range []string{intent.Repository, intent.Chart} {
		if parsed, err := url.Parse(link); err == nil && parsed.Host != "" {
			origin += parsed.Scheme + "://" + strings.ToLower(parsed.Host) + " "
		}
	}
	return origin
}

// load returns a release's local chart at a commit, or nil if it has none. evaluated is where evaluation
// found it, and installed may be nil.
func (c *previewCharts) load(
	ctx context.Context, commit string, intent *evidence.ReleaseInState, evaluated string, installed *helm.Release,
) (*helm.Chart, string, error) {
	files := c.proposals.CommitFiles
	dependencies := helm.Dependencies{Puller: c.puller, Deployed: installed.DeployedLock(), Updates: intent.DependencyUpdate, Next: true}
	if commit == c.branch.proposal.base {
		files, dependencies.Puller = c.proposals.BaseFiles, c.basePuller
	}
	local := c.branch.evaluatedChart(commit, files, evaluated)
	if !local.found() {
		var err error
		if local, err = c.branch.chartInGit(ctx, commit, c.proposals.Root, intent, nil); err != nil || !local.found() {
			return nil, "", err
		}
	}
	chart, err := c.local.load(ctx, local, dependencies)
	return chart, local.dir, err
}

var errChartNotFound = errors.New("it is neither in git nor in a remote module that could be read")

// pull sends a login only to where state has it for.
func (c *previewCharts) pull(ctx context.Context, intent *evidence.ReleaseInState) (*helm.Chart, error) {
	address := addressOf(intent)
	if _, isLocal := localPath(intent); isLocal {
		return nil, errChartNotFound
	} else if c.puller == nil {
		return nil, helm.ErrNotPulled
	}
	address.Login = fetch.Login{}
	if stored := c.logins[originOf(intent)]; stored != nil {
		address.Login = addressOf(stored).Login
	}
	return c.puller.Pull(ctx, address)
}

// editedFiles lists what differs between two copies of a local chart, other than its documentation.
func editedFiles(before, after *helm.Chart, dir string) []string {
	var files []string
	for _, name := range helm.ChangedFiles(before, after) {
		if !strings.HasPrefix(strings.ToUpper(path.Base(name)), "README") {
			files = append(files, displayDir(path.Join(dir, name)))
		}
	}
	return files
}
