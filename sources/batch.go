package sources

import (
	"context"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
)

// Batch is what the readers of one command have in common when they read several roots of a repository at once: the remote's refs and
// recent commits, downloads, what each cluster serves, and HCP Terraform's rate limits. The methods of a nil Batch share nothing.
type Batch struct {
	// base is nil if the remote could not be read. Each reader then meets the problem itself, and reports it.
	base      *BaseBranch
	downloads sync.Map
	limits    hcp.Limits
	clusters  parallel.Memo[clusterKey, *kube.Client]
	admission parallel.Memo[clusterKey, evidence.Fetched[[]evidence.Mutator]]
}

// clusterKey identifies a cluster together with the credentials that it is read with.
type clusterKey struct{ kubeconfig, context, server string }

func keyOfCluster(connection *kube.Connection) clusterKey {
	return clusterKey{kubeconfig: connection.Identity.Kubeconfig, context: connection.Identity.Name, server: connection.Identity.Server}
}

// OpenBatch fetches what every reader with these options will need from git: the branch, the commit and its parent. Close the batch
// after its readers.
func OpenBatch(ctx context.Context, options Options) *Batch {
	base, err := OpenBaseBranch(ctx, options, evidence.Workspace{})
	if err != nil {
		return &Batch{}
	}
	found := branch{Branch: evidence.Branch{Name: base.name, Tip: base.tip}, history: &history{
		repoLocation: base.history.repoLocation, repo: base.history.repo,
	}}
	_, _ = found.findProposal(ctx, newSettings(options.withDefaults()).commit) // each reader meets any error again
	return &Batch{base: base}
}

// Close removes the git cache.
func (b *Batch) Close() {
	if b.base != nil {
		b.base.Close()
	}
}

func (b *Batch) lend(to *git.Repo) {
	if b != nil && b.base != nil {
		b.base.history.repo.Lend(to)
	}
}

func (b *Batch) shareDownloads(client *fetch.Client) {
	if b != nil {
		client.Turns = &b.downloads
	}
}

func (b *Batch) hcpLimits() *hcp.Limits {
	if b == nil {
		return nil
	}
	return &b.limits
}

// discover returns a client for a connection. It asks the cluster only if no other reader has had an answer from it.
func (b *Batch) discover(ctx context.Context, connection *kube.Connection) *kube.Client {
	first, _ := b.clusters.Get(keyOfCluster(connection), func() (*kube.Client, error) { return connection.Discover(ctx), nil })
	switch {
	case first.Connection == connection:
		return first
	case first.Cluster.Problem != nil:
		return connection.Discover(ctx)
	}
	return connection.Like(first)
}

func (b *Batch) mutators(ctx context.Context, client *kube.Client) evidence.Fetched[[]evidence.Mutator] {
	found, _ := b.admission.Get(keyOfCluster(client.Connection), func() (evidence.Fetched[[]evidence.Mutator], error) {
		return client.Mutators(ctx), nil
	})
	return found
}
