package sources

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/terraform/declared"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/plan"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Previewing turns a Reader to what a commit would do. That commit is not trusted, and nor is the
// checkout, which may hold it.
type Previewing struct {
	// Base is where the settings come from.
	Base *BaseBranch
}

// ServeRenders runs charts' templates for Options.Renderer. The process must exit when it returns.
func ServeRenders(in io.Reader, out io.Writer) error { return helm.ServeRenders(in, out) }

// Preview reads what is deployed, and what applying the commit would do to it. The reader's options
// must have Preview and Renderer set.
func (r *Reader) Preview(ctx context.Context, start Snapshot) *evidence.Evidence {
	start.workspace = readWorkspace(ctx, r.options, r.origin, start.workspace)
	if ev := r.options.Preview.Base.unaffected(ctx, r.options, start.workspace); ev != nil {
		return ev
	}
	s := r.Read(ctx, start, evidence.Everything())
	ev := s.Evidence()
	b := &s.branch
	ev.Preview = &evidence.Preview{Commit: b.proposal.head, Base: b.proposal.base}
	if b.PullRequest != nil {
		ev.Preview.PullRequest = b.PullRequest.Number
	}
	switch {
	case b.Problem != nil:
		ev.Preview.Problem = b.Problem
	case ev.State.Problem != nil:
		ev.Preview.Problem = ev.State.Problem
	case !s.state.WasRead():
		ev.Preview.Problem = &evidence.Problem{Summary: "A preview needs Terraform's state", Remedy: "Give --workspace or --state."}
	case s.comparison.Problem != nil:
		ev.Preview.Problem = s.comparison.Problem
	case s.comparison.Unrelated:
		ev.Preview.Problem = &evidence.Problem{
			Summary: "The configuration in " + b.dir + " declares none of the resources in state",
			Remedy:  "Point --dir at the Terraform root that this state belongs to.",
		}
	default:
		ev.Preview.Problem = r.forecast(ctx, s, ev)
	}
	if problem := b.incomplete(); problem != nil {
		ev.Preview.Problem, ev.Preview.Forecasts = problem, nil
	}
	ev.Tokens = r.tokens(s) // the commit may have named more
	ev.Now = r.options.Network.Clock.Now()
	return ev
}

// forecaster is what the forecasts of one preview share. It works on one at a time.
type forecaster struct {
	options  Options
	snapshot Snapshot
	ev       *evidence.Evidence
	clusters *discoveries
	clients  map[*evidence.Cluster]*kube.Client
	charts   *previewCharts
	sandbox  *helm.Sandbox
	// variants holds the stand-ins of After, of OtherSecrets and of OtherUnknowns.
	variants [3]standIns
}

// standIns makes what is rendered in place of secrets, and of unknown values.
type standIns struct{ secrets, unknowns *helm.StandIns }

func (r *Reader) forecast(ctx context.Context, s Snapshot, ev *evidence.Evidence) *evidence.Problem {
	b := s.branch
	b.Commit = b.proposal.head
	proposals, err := propose(ctx, r.options, s)
	if err != nil {
		return evaluationProblem(err, &b)
	}
	ev.Configuration.Secrets = slices.Concat(ev.Configuration.Secrets, proposals.Secrets)
	first := standIns{secrets: helm.NewStandIns(), unknowns: helm.NewStandIns()}
	f := &forecaster{
		options: r.options, snapshot: s, ev: ev,
		clusters: &discoveries{connections: r.clusters}, clients: map[*evidence.Cluster]*kube.Client{},
		charts:  newPreviewCharts(r.options, r.fetch, s, proposals),
		sandbox: &helm.Sandbox{Command: r.options.Renderer},
		variants: [3]standIns{
			first, {secrets: helm.NewStandIns(), unknowns: first.unknowns}, {secrets: first.secrets, unknowns: helm.NewStandIns()},
		},
	}
	defer f.sandbox.Close()
	for _, client := range s.clients() {
		f.clients[f.clusterOf(client)] = client
	}
	for _, p := range proposals.All {
		if forecast := f.forecast(ctx, p); forecast != nil {
			forecast.Protected = p.Protected
			ev.Preview.Forecasts = append(ev.Preview.Forecasts, forecast)
		}
	}
	for _, gap := range proposals.Gaps {
		forecast := &evidence.Forecast{Own: true, Unit: &evidence.Unit{ID: gap.Address, Address: gap.Address, Noun: "block"}}
		if gap.Address == "" {
			forecast.Unit.ID = b.dir
		}
		forecast.Unit.Block = &evidence.Block{File: gap.Location.File, Line: gap.Location.Line}
		notPreviewed(forecast, "What it declares", gap.Unknown)
		ev.Preview.Forecasts = append(ev.Preview.Forecasts, forecast)
	}
	for _, name := range proposals.VarFiles {
		ev.Preview.Forecasts = append(ev.Preview.Forecasts, &evidence.Forecast{
			Own: true, Unit: &evidence.Unit{ID: b.dir, Noun: "root"},
			NotPreviewed: []string{"The commit changes " + name + ", and it is not known whether the apply is given that file."},
		})
	}
	f.readTargets(ctx)
	ev.Preview.Uncommitted = b.uncommitted(ctx, r.options)
	return nil
}

func propose(ctx context.Context, options Options, s Snapshot) (*declared.Proposals, error) {
	b := s.branch
	request := declared.Request{Commit: b.proposal.merged, State: s.state.State, Selects: options.maySelect}
	request.Watches = b.watches(ctx)
	if options.verifiesResources() {
		request.Resources = s.state.held()
	}
	var planned *plan.Plan
	if options.Plan != "" {
		var err error
		if planned, err = readPlan(options, b.proposal.head, b.repo.CommitTime(b.proposal.head)); err != nil {
			return nil, err
		}
	}
	return b.evaluator(b.Tip, s.state.instances).Propose(ctx, request, &s.comparison.Result, b.proposal.base, planned, b.downloads.proposed.modules)
}

func (f *forecaster) forecast(ctx context.Context, p declared.Proposal) *evidence.Forecast {
	switch {
	case p.Untold:
		return &evidence.Forecast{
			Own: true, Unit: &evidence.Unit{ID: p.Address, Address: p.Address, Noun: "resource", Block: p.Block},
			NotPreviewed: []string{"Whether it exists depends on a variable, and state shows that the apply has another value for that."},
		}
	case p.Type == provider.HelmRelease:
		return f.release(ctx, p)
	case provider.WritesObject(p.Type):
		return f.object(ctx, p)
	}
	return unmappedForecast(p)
}

// clusterOf returns the one value that stands for a client's cluster in the evidence.
func (f *forecaster) clusterOf(client *kube.Client) *evidence.Cluster {
	at := slices.IndexFunc(f.ev.Clusters, func(known *evidence.Cluster) bool { return known.Name == client.Cluster.Name })
	if at < 0 {
		at, f.ev.Clusters = len(f.ev.Clusters), append(f.ev.Clusters, new(*client.Cluster))
	}
	return f.ev.Clusters[at]
}

// connect is for a resource that state lacks.
func (f *forecaster) connect(ctx context.Context, kubeContext string) (*kube.Client, *evidence.Cluster) {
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

// existence is whether a resource is to exist after an apply of the base, and after one of the commit.
func existence(p declared.Proposal) (base, commit bool) {
	base = p.Held != nil
	if p.Declared != nil && slices.ContainsFunc(p.Declared.Mismatches, func(m evidence.Mismatch) bool { return m.Whole() && m.Established() }) {
		base = !base
	}
	switch {
	case p.Actions != nil:
		return base, p.Planned != nil
	case p.Touched():
		return base, p.Commit != nil
	}
	return base, base
}

// notPreviewed names a part that cannot be evaluated. One that met a limit is a problem.
func notPreviewed(forecast *evidence.Forecast, what string, unknown *value.Unknown) {
	text := what + " is not known: " + reasonsOf(unknown)
	if slices.ContainsFunc(unknown.Reasons, func(reason value.Reason) bool { return reason.Cause == value.Limit }) {
		forecast.Problem = &evidence.Problem{Summary: "An expression of the commit met a limit", Detail: text, Remedy: "Simplify it."}
	}
	forecast.NotPreviewed = append(forecast.NotPreviewed, text+".")
}

func reasonsOf(unknown *value.Unknown) string {
	var reasons []string
	for _, reason := range unknown.Reasons {
		reasons = append(reasons, reason.String())
	}
	return strings.Join(slices.Compact(reasons), "; ")
}
