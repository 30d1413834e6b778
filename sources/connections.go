package sources

import (
	"cmp"
	"sync"

	"github.com/rollcall/rollcall/sources/internal/kube"
)

// connections opens each kube context once, so that its credential plugin runs once too.
type connections struct {
	options Options

	mutex     sync.Mutex
	byContext map[string]*kube.Connection
}

// get returns the connection for a kube context; "" is the one that --context names.
func (c *connections) get(context string) *kube.Connection {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	context = cmp.Or(context, c.options.Context)
	if known := c.byContext[context]; known != nil {
		return known
	}
	connection := kube.Open(c.options.Kubeconfig, context, c.options.Network, c.options.Env)
	// The current context can be reached both by its name and by none.
	for _, other := range c.byContext {
		if other.Identity.Name == connection.Identity.Name {
			connection = other
		}
	}
	if c.byContext == nil {
		c.byContext = map[string]*kube.Connection{}
	}
	c.byContext[context] = connection
	return connection
}
