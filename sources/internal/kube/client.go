// Package kube reads a Kubernetes cluster. Its transport refuses every method but GET.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// maxInFlight keeps a large look polite.
const maxInFlight = 32

// Client reads one cluster.
type Client struct {
	// Cluster names it. Discover and the node readers fill in the rest.
	Cluster *evidence.Cluster

	config   *rest.Config
	base     *url.URL
	http     *http.Client
	inFlight chan struct{}

	catalog catalog
	schemas *parallel.Memo[string, *schema.Document]
}

// Open reads a kubeconfig as kubectl does. A failure is kept in Cluster.Problem.
func Open(kubeconfig, context string, network httpx.Network) *Client {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return Unreachable(context, &evidence.Problem{Summary: "No kubeconfig was found", Remedy: "Set KUBECONFIG, or give --kubeconfig."})
	} else if err != nil {
		return Unreachable(context, &evidence.Problem{Summary: "The kubeconfig cannot be used", Detail: err.Error(), Remedy: "Check --kubeconfig and --context."})
	}
	raw, _ := loader.RawConfig()
	client := New(cmp.Or(context, raw.CurrentContext, "in-cluster"), config, network)
	client.Cluster.Kubeconfig = kubeconfig
	if context != raw.CurrentContext {
		client.Cluster.Context = context
	}
	return client
}

// Unreachable is a client for a cluster that cannot be read.
func Unreachable(name string, problem *evidence.Problem) *Client {
	return &Client{Cluster: &evidence.Cluster{Name: name, Problem: problem}}
}

// New makes a client from a REST configuration.
func New(name string, config *rest.Config, network httpx.Network) *Client {
	config.UserAgent, config.QPS, config.WarningHandler = "rollcall", -1, rest.NoWarnings{}
	base, _, err := rest.DefaultServerUrlFor(config)
	var authenticated http.RoundTripper
	if err == nil {
		authenticated, err = rest.TransportFor(config)
	}
	if err != nil {
		return Unreachable(name, &evidence.Problem{Summary: "The credentials for cluster " + name + " cannot be used", Detail: err.Error()})
	}
	retrying := network.Transport()
	retrying.Base = authenticated
	server := *base
	server.User = nil
	return &Client{
		Cluster: &evidence.Cluster{Name: name, Server: strings.TrimSuffix(server.String(), "/")},
		config:  config, base: base, inFlight: make(chan struct{}, maxInFlight),
		http: &http.Client{Transport: httpx.Func(func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodGet || !httpx.SameOrigin(req.URL, base) {
				return nil, fmt.Errorf("refused to send %s to %s: rollcall only reads the cluster", req.Method, req.URL.Host)
			}
			return retrying.RoundTrip(req)
		})},
	}
}

// Secrets returns the credentials that the kubeconfig holds in clear.
func (c *Client) Secrets() []string {
	if c.config == nil {
		return nil
	}
	return []string{c.config.BearerToken, c.config.Password}
}

// bound returns the HTTP client for client-go's calls that take no context. Our transport has
// already retried, so it hides what would make client-go retry ten more times.
func (c *Client) bound(ctx context.Context) *http.Client {
	return &http.Client{Transport: httpx.Func(func(req *http.Request) (*http.Response, error) {
		resp, err := c.http.Transport.RoundTrip(req.WithContext(ctx))
		if err != nil {
			return nil, errors.New(strings.ReplaceAll(err.Error(), "connection reset by peer", "connection was reset"))
		}
		resp.Header.Del("Retry-After")
		return resp, nil
	})}
}

// Lookups answers a chart's lookup calls. It implements Helm's engine.ClientProvider.
type Lookups struct {
	client  *Client
	dynamic dynamic.Interface
}

// Lookups returns a provider whose requests end with ctx.
func (c *Client) Lookups(ctx context.Context) (Lookups, error) {
	client, err := dynamic.NewForConfigAndClient(c.config, c.bound(ctx))
	return Lookups{client: c, dynamic: client}, err
}

// GetClientFor returns a client for a kind, and whether the kind is namespaced.
func (l Lookups) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	resource, err := l.client.Resource(apiVersion, kind)
	if err != nil {
		return nil, false, err
	}
	return l.dynamic.Resource(resource.gvr()), resource.Namespaced, nil
}
