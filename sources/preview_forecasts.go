package sources

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/helm/sandbox"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/predict"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// forecasts gathers what package predict needs for each resource of one preview. It works on one resource at a time.
type forecasts struct {
	forecaster *predict.Forecaster
	snapshot   Snapshot
	ev         *evidence.Evidence
	contexts   kubeContexts
	clusters   *discoveries
	clients    map[*evidence.Cluster]*kube.Client
	sandbox    *sandbox.Sandbox
	charts     *previewCharts
	// These index the snapshot, since every resource looks itself up. releaseAt holds positions in its releases.
	releaseAt  map[*evidence.ReleaseInState]int
	unitOf     map[*evidence.Resource]*evidence.Unit
	instanceAt map[string]*tfstate.Instance
	namespaces []string
}

// forecast returns the snapshot's evidence, with a forecast for each resource that applying the commit would write.
func (r *Reader) forecast(ctx context.Context, s Snapshot) *evidence.Evidence {
	ev, b := s.previewEvidence(), s.branch
	b.Commit = b.proposal.head
	proposals := s.proposals
	if proposals.err != nil {
		ev.Preview.Problem = evaluationProblem(proposals.err, &b)
		return ev
	}
	ev.Configuration.Secrets = slices.Concat(ev.Configuration.Secrets, proposals.Secrets)
	if ev.Preview.Problem = tooManyNewReleases(proposals.All); ev.Preview.Problem != nil {
		return ev
	}
	f := &forecasts{
		forecaster: predict.NewForecaster(), snapshot: s, ev: ev, contexts: r.settings.clusters.contexts,
		clusters: &discoveries{connections: r.clusters}, clients: map[*evidence.Cluster]*kube.Client{},
		sandbox: &sandbox.Sandbox{Command: r.settings.charts.renderer}, charts: r.newPreviewCharts(s),
	}
	defer f.sandbox.Close()
	f.indexSnapshot()
	for _, client := range s.clients() {
		f.clients[f.clusterOf(client)] = client
	}

	for _, refusal := range proposals.Refusals {
		ev.Preview.Forecasts = append(ev.Preview.Forecasts, predict.Refused(refusal, b.dir))
	}
	ev.Preview.Forecasts = append(ev.Preview.Forecasts, f.forResources(ctx)...)
	for _, gap := range proposals.Gaps {
		ev.Preview.Forecasts = append(ev.Preview.Forecasts, predict.Gap(gap, b.dir))
	}
	for _, name := range proposals.VarFiles {
		ev.Preview.Forecasts = append(ev.Preview.Forecasts, predict.PossiblyUsedVarFile(name, b.dir))
	}
	f.readClusters(ctx)
	f.readUsers(ctx)
	f.readConsumers(ctx)
	ev.Preview.Uncommitted = b.uncommitted(ctx, r.settings.commit.job.InCI)
	return ev
}

func (f *forecasts) indexSnapshot() {
	f.releaseAt, f.unitOf = map[*evidence.ReleaseInState]int{}, map[*evidence.Resource]*evidence.Unit{}
	f.instanceAt = map[string]*tfstate.Instance{}
	// These go backwards, so that the first of several is kept.
	for at, each := range slices.Backward(f.snapshot.releases) {
		f.releaseAt[each.inState] = at
	}
	for _, unit := range slices.Backward(f.ev.Resources) {
		f.unitOf[unit.Resource] = unit
	}
	for _, instance := range slices.Backward(f.snapshot.state.instances) {
		f.instanceAt[instance.Address] = instance
	}
	for _, inState := range f.snapshot.state.Releases {
		f.namespaces = append(f.namespaces, inState.Namespace)
	}
}

// maxNewReleases limits the releases that one commit may add. Each takes several renders, and a single count can add thousands.
const maxNewReleases = 1000

// tooManyNewReleases returns a problem if the commit adds more than maxNewReleases, and otherwise nil.
func tooManyNewReleases(proposals []tfcompare.Proposal) *evidence.Problem {
	added := 0
	for _, p := range proposals {
		if p.Type == provider.HelmRelease && p.InState == nil && p.Base == nil && p.Commit != nil {
			added++
		}
	}
	if added <= maxNewReleases {
		return nil
	}
	return &evidence.Problem{
		Summary: fmt.Sprintf("The commit adds %d releases, and a preview renders at most %d new ones", added, maxNewReleases),
		Hint:    "Check its count and for_each arguments. If so many are meant, preview them in parts with --release, or add them in steps.",
	}
}

// forResource returns the forecast for one resource, or nil if the apply would leave the resource alone.
func (f *forecasts) forResource(ctx context.Context, p tfcompare.Proposal, view *futureCluster) *evidence.Forecast {
	switch {
	case p.ExistenceUnknown:
		return predict.UnknownExistence(p)
	case p.Type != provider.HelmRelease && !provider.WritesObject(p.Type):
		return predict.OtherResource(p)
	case predict.IsAbsent(p), f.isOnlyListed(p.Release):
		return nil
	case p.Type == provider.HelmRelease:
		return f.forecaster.Release(f.proposedRelease(ctx, p, view))
	}
	return f.forecaster.Object(f.proposedObject(ctx, p, view))
}

// isOnlyListed reports whether the apply leaves a release alone, so that its records were not read.
func (f *forecasts) isOnlyListed(inState *evidence.ReleaseInState) bool {
	at, isSelected := f.releaseAt[inState]
	return isSelected && f.snapshot.releases[at].records.OnlyListed && f.snapshot.releases[at].failure() == nil
}

// proposedObject gathers what is needed to forecast a resource that writes one object directly.
func (f *forecasts) proposedObject(ctx context.Context, p tfcompare.Proposal, view *futureCluster) predict.ProposedObject {
	object := predict.ProposedObject{Proposal: p}
	object.StateAttributes = sync.OnceValue(func() map[string]any { return f.attributesInState(p.Address) })
	var client *kube.Client
	if unit := f.unitOf[p.Resource]; unit != nil && p.Resource != nil {
		object.Unit = *unit
		client = f.clients[object.Unit.Cluster]
	} else {
		resource := &evidence.Resource{Address: p.Address, Type: p.Type, Alias: p.Alias}
		object.Unit = evidence.Unit{ID: p.Address, Address: p.Address, Noun: "resource", Resource: resource}
		client, object.Unit.Cluster = f.connect(ctx, f.contexts.of(resource))
		object.Unit.Problem = client.Cluster.Problem
	}
	object.Unit.Block, object.Cluster = cmp.Or(p.Block, object.Unit.Block), view.reading(ctx, client)
	return object
}

// proposedRelease gathers what is needed to forecast a Helm release, whether or not it is in state yet.
func (f *forecasts) proposedRelease(ctx context.Context, p tfcompare.Proposal, view *futureCluster) predict.ProposedRelease {
	proposed := predict.ProposedRelease{Proposal: p, Engine: f.sandbox.Engine(ctx), NamespacesInState: f.namespaces}
	var client *kube.Client
	var records *storage.Release
	if at, isRead := f.releaseAt[p.Release]; !isRead || p.Release == nil {
		proposed.Unit = &evidence.Unit{ID: predict.NewReleaseID(p), Address: p.Address, Noun: "release"}
		client, proposed.Unit.Cluster = f.connect(ctx, f.contexts[p.Alias])
		proposed.Problem = client.Cluster.Problem
	} else {
		rel, facts := f.snapshot.releases[at], f.ev.Releases[at]
		client, proposed.Unit, proposed.Problem = rel.client, facts.Unit(), cmp.Or(facts.Problem, p.Release.ValuesProblem)
		if facts.Installed() {
			records = rel.records
			proposed.Installed, proposed.Records = records.Release, records
		}
		proposed.Classifier = sync.OnceValue(func() secrecy.Classifier { return f.snapshot.classifiedInputs(ctx, facts).Classifier })
		proposed.StateAttributes = sync.OnceValue(func() map[string]any { return f.attributesInState(p.Address) })
	}
	proposed.Unit.Block, proposed.Cluster, proposed.Charts = p.Block, view.reading(ctx, client), f.charts.of(ctx, p, records)
	return proposed
}

func (f *forecasts) attributesInState(address string) map[string]any {
	if instance := f.instanceAt[address]; instance != nil {
		return instance.Attributes()
	}
	return nil
}

// clusterOf returns the evidence's value for a client's cluster, and adds the cluster to the evidence if it is new.
func (f *forecasts) clusterOf(client *kube.Client) *evidence.Cluster {
	at := slices.IndexFunc(f.ev.Clusters, func(known *evidence.Cluster) bool { return known.Name == client.Cluster.Name })
	if at < 0 {
		at, f.ev.Clusters = len(f.ev.Clusters), append(f.ev.Clusters, new(*client.Cluster))
	}
	return f.ev.Clusters[at]
}

// connect returns the client and the cluster of a kube context. It is used for a resource that is not in state yet.
func (f *forecasts) connect(ctx context.Context, kubeContext string) (*kube.Client, *evidence.Cluster) {
	connection := f.clusters.get(kubeContext)
	for cluster, client := range f.clients {
		if client.Connection == connection {
			return client, cluster
		}
	}
	client := f.clusters.discover(ctx, connection)
	cluster := f.clusterOf(client)
	f.clients[cluster] = client
	return client, cluster
}
