package sources

import (
	"context"
	"net/url"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/chartrepo"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/predict"
)

// commitCharts finds the charts of one release before and after a commit, which may be merged or only proposed. It
// implements predict.Charts.
type commitCharts struct {
	ctx    context.Context
	branch *branch
	loads  *chartLoads
	// before and after say how to find a local chart without the commit and with it.
	before, after commitSide
	// puller is nil if charts are not pulled.
	puller *chartrepo.Puller
	// logins are the releases in state whose repository credentials may be used.
	logins []*evidence.ReleaseInState
}

// commitSide says how to find a release's local chart at one commit.
type commitSide struct {
	commit       string
	find         func(commit string, arguments *evidence.ReleaseInState) (localChart, error)
	dependencies func(arguments *evidence.ReleaseInState) helmchart.Dependencies
}

func (c commitCharts) Local(side predict.Side, arguments *evidence.ReleaseInState) (predict.LocalChart, error) {
	at := c.after
	if side == predict.BeforeCommit {
		at = c.before
	}
	local, err := at.find(at.commit, arguments)
	load := func() (*helmchart.Chart, error) { return c.loads.load(c.ctx, local, at.dependencies(arguments)) }
	version := func() string { return helmchart.VersionIn(local.files, local.dir) }
	return predict.LocalChart{Dir: local.dir, ID: local.id, Version: version, Load: load}, err
}

// Pull downloads a release's chart. It sends a username and password only to the scheme and host that state has them
// for, because a commit could point the release at any other host.
func (c commitCharts) Pull(arguments *evidence.ReleaseInState) (*helmchart.Chart, error) {
	if c.puller == nil {
		return nil, helmchart.ErrNotPulled
	}
	address := helmchart.AddressOf(arguments)
	address.Username, address.Password = "", ""
	for _, release := range c.logins {
		if release.Username != "" && originOf(release) == originOf(arguments) {
			address.Username, address.Password = release.Username, release.Password
		}
	}
	return c.puller.Pull(c.ctx, address)
}

// EditsDirectory reports whether the commit changes a file in a directory. It reports true if it cannot tell.
func (c commitCharts) EditsDirectory(dir string) bool {
	changed, err := c.branch.repo.Changed(c.before.commit, c.after.commit)
	return err != nil || len(evidence.Paths{dir}.Filter(changed)) > 0
}

// originOf returns the schemes and hosts in a release's repository and chart arguments. Either may be a URL.
func originOf(release *evidence.ReleaseInState) string {
	var origin string
	for _, address := range []string{release.Repository, release.Chart} {
		if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
			origin += parsed.Scheme + "://" + strings.ToLower(parsed.Host) + " "
		}
	}
	return origin
}
