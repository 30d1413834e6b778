package sources

import (
	"cmp"
	"context"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// connections opens each kube context once, so that its credential plugin runs once too.
type connections struct {
	options Options

	mutex     sync.Mutex
	byContext map[string]*kube.Connection
}

// get returns the connection for a kube context; "" is the one that --context names.
func (c *connections) get(name string) *kube.Connection {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	name = cmp.Or(name, c.options.Context)
	if known := c.byContext[name]; known != nil {
		return known
	}
	connection := kube.Open(c.options.Kubeconfig, name, c.options.Network, c.options.Env)
	// The current context can be reached both by its name and by none.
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

// discoveries asks each cluster once what every stage of one read needs to know of it.
type discoveries struct {
	*connections
	// session records the requests of the clients that are handed out. It is nil if nothing will be watched.
	session   *kube.Session
	clients   parallel.Memo[*kube.Connection, *kube.Client]
	admission parallel.Memo[*kube.Client, evidence.Fetched[[]evidence.Mutator]]
}

func (d *discoveries) discover(ctx context.Context, connection *kube.Connection) *kube.Client {
	client, _ := d.clients.Get(connection, func() (*kube.Client, error) {
		return connection.Discover(ctx).WithSession(d.session), nil
	})
	return client
}

func (d *discoveries) mutators(ctx context.Context, client *kube.Client) evidence.Fetched[[]evidence.Mutator] {
	found, _ := d.admission.Get(client, func() (evidence.Fetched[[]evidence.Mutator], error) { return client.Mutators(ctx), nil })
	return found
}
