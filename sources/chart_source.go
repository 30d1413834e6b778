package sources

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/helm/chartrepo"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/sandbox"
)

// chartSource provides the charts that are not in git, from disk or from a chart repository, and the sandbox that
// renders charts.
type chartSource struct {
	// onlyFromGit forbids reading charts from disk. An untrusted repository can choose the state, and a chart's path in
	// that state could name any directory on this machine.
	onlyFromGit bool
	dir         string
	// puller is nil if charts are not pulled.
	puller *chartrepo.Puller
	// sandbox is nil when templates run in this process.
	sandbox *sandbox.Sandbox
}

// newChartSource returns a source for one read. Each read has its own, so that it notices a chart that was published
// again under the same version.
func newChartSource(settings chartSettings, client *fetch.Client) chartSource {
	source := chartSource{dir: settings.dir, onlyFromGit: settings.untrusted || settings.noCheckout}
	if settings.untrusted {
		client = client.Restricted()
	}
	if settings.pullCharts {
		// Helm's stored copy of the chart is a good fallback, so do not wait the whole timeout for a silent server.
		const timeoutsPerRequest = 4
		source.puller = chartrepo.NewPuller(client.WithIdleTimeout(settings.idleTimeout / timeoutsPerRequest))
	}
	if settings.renderer != nil {
		source.sandbox = &sandbox.Sandbox{Command: settings.renderer}
	}
	return source
}

// trustChartHosts lets any commit pull from the hosts that the releases in state were pulled from.
func trustChartHosts(client *fetch.Client, releases []*evidence.ReleaseInState) {
	for _, inState := range releases {
		address := helmchart.AddressOf(inState).URL()
		if address != nil {
			client.RecordAddress(address)
		}
	}
}
