package sources

import (
	"context"
	"net/url"
	"path"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// previewCharts loads the charts of a preview's two commits.
type previewCharts struct {
	branch branch
	root   string
	// puller is nil without --pull-charts.
	puller *helm.Puller
	// logins holds state's credentials for each repository's scheme and host.
	logins map[string]*evidence.Intent
	// trusted holds the hosts that state or the base names. While forBase is set, any host is one.
	trusted map[string]bool
	forBase bool
	local   parallel.Memo[chartKey, *helm.Chart]
}

func newPreviewCharts(options Options, s Snapshot, root string) *previewCharts {
	c := &previewCharts{branch: s.branch, root: root, logins: map[string]*evidence.Intent{}, trusted: map[string]bool{}}
	for _, intent := range s.state.Releases {
		c.trusted[addressOf(intent).Host()] = true
		if intent.Username != "" {
			c.logins[originOf(intent)] = intent
		}
	}
	if options.PullCharts {
		c.puller = &helm.Puller{Network: options.Network, Trusts: func(host string) bool {
			host = strings.ToLower(host)
			c.trusted[host] = c.trusted[host] || c.forBase
			return c.trusted[host]
		}}
	}
	return c
}

// originOf returns the scheme and host that a chart is pulled from.
func originOf(intent *evidence.Intent) string {
	var origin string
	// An address in chart wins, unless the repository is a registry.
	for _, link := range []string{intent.Repository, intent.Chart} {
		if parsed, err := url.Parse(link); err == nil && parsed.Host != "" {
			origin += parsed.Scheme + "://" + strings.ToLower(parsed.Host) + " "
		}
	}
	return origin
}

// inGit returns a release's chart at a commit, or nil if that has none. known is where evaluation found it.
func (c *previewCharts) inGit(ctx context.Context, commit string, intent *evidence.Intent, known string) (*helm.Chart, string, error) {
	if commit == "" {
		return nil, "", nil
	}
	files, err := c.branch.repo.Snapshot(commit)
	if err != nil {
		return nil, "", err
	}
	side := chartSide{files: files, dir: known}
	if known == "" || !isChart(files, known) {
		dir, _ := localPath(intent)
		if side.dir = inRepository(files, c.root, dir); dir == "" || side.dir == "" {
			return nil, "", nil
		}
	}
	// The same content is the same chart, whichever commit has it.
	key := chartKey{commit: files.Hash(side.dir), dir: side.dir}
	if side.hasLocalDependencies() {
		key.commit = commit
	}
	c.forBase = commit == c.branch.proposal.base
	chart, err := c.local.Get(key, func() (*helm.Chart, error) { return helm.LoadChart(ctx, files, side.dir, c.puller) })
	return chart, side.dir, err
}

// pull sends a login only to where state has it for. It returns nil without --pull-charts.
func (c *previewCharts) pull(ctx context.Context, intent *evidence.Intent) (*helm.Chart, *evidence.Problem) {
	address := addressOf(intent)
	if c.puller == nil || address.Host() == "" {
		return nil, nil
	}
	c.forBase, address.Username, address.Password = false, "", ""
	if login := c.logins[originOf(intent)]; login != nil {
		address.Username, address.Password = login.Username, login.Password
	}
	chart, err := c.puller.Pull(ctx, address)
	if err != nil {
		return nil, httpx.Problem("The chart "+address.String()+" could not be pulled", err)
	}
	return chart, nil
}

// editedFiles lists what differs between two copies of a local chart, other than its documentation.
func editedFiles(before, after *helm.Chart, dir string) []string {
	var files []string
	for _, name := range helm.ChangedFiles(before, after) {
		if !strings.HasPrefix(strings.ToUpper(path.Base(name)), "README") {
			files = append(files, path.Join(dir, name))
		}
	}
	return files
}
