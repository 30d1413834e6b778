package sources

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// connections opens each kube context only once, so that the context's credential plugin also runs only once.
type connections struct {
	settings clusterSettings
	batch    *Batch
	// discovered has each connection that has been through discovery.
	discovered sync.Map

	mutex     sync.Mutex
	byContext map[string]*kube.Connection
}

// get returns the connection for a kube context. An empty name means the context of --context, or else the kubeconfig's
// current context.
func (c *connections) get(name string) *kube.Connection {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	name = cmp.Or(name, c.settings.context)
	known := c.byContext[name]
	if known != nil {
		return known
	}
	connection := kube.Open(c.settings.kubeconfig, name, c.settings.network, c.settings.env)
	// The current context may already be open under its own name, or under the empty name.
	for _, other := range c.byContext {
		if other.Identity.Name == connection.Identity.Name {
			connection = other
		}
	}
	if c.byContext == nil {
		c.byContext = map[string]*kube.Connection{}
	}
	c.byContext[name] = connection
	return connection
}

// forAlias returns the connection for the Helm provider with the given alias, which is "" for the default provider.
func (c *connections) forAlias(alias string) *kube.Connection {
	return c.get(c.settings.contexts[alias])
}

// forResource returns the connection for a resource's provider.
func (c *connections) forResource(r *evidence.Resource) *kube.Connection {
	return c.get(c.settings.contexts.of(r))
}

// discoveries caches, for the length of one read, what all stages need to know about each cluster: its API discovery,
// and what mutates objects on admission.
type discoveries struct {
	*connections
	// session records the requests of the clients that are handed out. It is nil if nothing will be watched.
	session   *kube.Session
	clients   parallel.Memo[*kube.Connection, *kube.Client]
	admission parallel.Memo[*kube.Client, evidence.Fetched[[]evidence.Mutator]]
	// isFirst means that this is the first read of a reader in a batch.
	isFirst atomic.Bool
}

func (d *discoveries) discover(ctx context.Context, connection *kube.Connection) *kube.Client {
	client, _ := d.clients.Get(connection, func() (*kube.Client, error) {
		// Only the first read takes the batch's answer, since the cluster may gain kinds during a wait.
		if _, isLater := d.discovered.LoadOrStore(connection, true); d.batch != nil && !isLater {
			d.isFirst.Store(true)
			return d.batch.discover(ctx, connection).WithSession(d.session), nil
		}
		return connection.Discover(ctx).WithSession(d.session), nil
	})
	return client
}

func (d *discoveries) mutators(ctx context.Context, client *kube.Client) evidence.Fetched[[]evidence.Mutator] {
	found, _ := d.admission.Get(client, func() (evidence.Fetched[[]evidence.Mutator], error) {
		if d.isFirst.Load() && client.Cluster.Problem == nil {
			return d.batch.mutators(ctx, client), nil
		}
		return client.Mutators(ctx), nil
	})
	return found
}

// forEKSCluster returns the connection to the EKS cluster with the given name, or nil if none can be identified.
//
// An explicit mapping to a kube context wins. Otherwise the candidates are the known clusters, which other stages have
// read, or else the default context. A candidate is chosen by its endpoint or its name. isOnly means that state refers
// to no other EKS cluster, in which case a single candidate is assumed to be the right one.
func (c *connections) forEKSCluster(name string, isOnly bool, known []*kube.Client, inState []evidence.EKSCluster) *kube.Connection {
	context := c.settings.contexts[name]
	if context != "" {
		return c.get(context)
	}
	var candidates []*kube.Connection
	for _, client := range known {
		candidates = append(candidates, client.Connection)
	}
	if len(candidates) == 0 {
		candidates = append(candidates, c.get(""))
	}
	if isOnly && len(candidates) == 1 {
		return candidates[0]
	}
	for _, connection := range candidates {
		atEndpoint := slices.ContainsFunc(inState, func(eks evidence.EKSCluster) bool {
			return eks.Name == name && connection.Identity.HasEndpoint(eks.Endpoint)
		})
		// The AWS CLI names a context after its cluster's ARN.
		if atEndpoint || strings.HasSuffix("/"+connection.Identity.Name, "/"+name) {
			return connection
		}
	}
	return nil
}

// kubeContexts maps provider aliases, and the names of EKS clusters, to kube contexts.
type kubeContexts map[string]string

// of returns the kube context of a resource's provider. An entry for one provider, such as "kubernetes.east", takes
// precedence over an entry for the alias alone, such as "east".
func (c kubeContexts) of(r *evidence.Resource) string {
	own := r.Provider()
	if r.Alias != "" {
		own += "." + r.Alias
	}
	return cmp.Or(c[own], c[r.Alias])
}
