package sources

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/helm/chartrepo"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/helm/sandbox"
)

// chartSource is where charts that are not in git come from.
type chartSource struct {
	// onlyFromGit keeps a state that the repository chose from naming any directory of this machine.
	onlyFromGit bool
	dir         string
	// puller is nil if charts are not pulled.
	puller *chartrepo.Puller
	// sandbox is nil when templates run in this process.
	sandbox *sandbox.Sandbox
}

// newChartSource lasts for one read, so that a chart that was published again is seen by the next.
func newChartSource(settings chartSettings, client *fetch.Client) chartSource {
	source := chartSource{dir: settings.dir, onlyFromGit: settings.untrusted || settings.noCheckout}
	if settings.untrusted {
		client = client.Restricted()
	}
	if settings.pullCharts {
		// Helm's copy of a chart will do, so a silent server is not worth the whole request timeout.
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
			client.Note(address)
		}
	}
}
