// Package kube reads a Kubernetes cluster. Its transport refuses every method but GET.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

const (
	// maxInFlight keeps a large read polite. A server that answers 429 is sent fewer.
	maxInFlight = 32
	// maxOpening bounds the watches that are being started, which is when they count against the server's limit on concurrency.
	maxOpening = 8
)

// Connection is the way to one cluster. It holds nothing that was read, so it can outlive a read.
type Connection struct {
	// Identity names the cluster. Its Problem is set when the connection cannot be used.
	Identity evidence.Cluster

	config *rest.Config
	base   *url.URL
	// http retries, and reads each reply whole. The transport of watches does neither.
	http    *http.Client
	watches metadata.Interface
	// opening has an element for each watch that is being started.
	opening     chan struct{}
	idleTimeout time.Duration
	clock       clock.PassiveClock
	// refusedAcross holds the resources that we may not list across namespaces.
	refusedAcross sync.Map
}

// Open reads a kubeconfig as kubectl does.
func Open(kubeconfig, context string, network httpx.Network, vars env.Vars) *Connection {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig, Precedence: defaultKubeconfigs(vars)}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	config, err := loader.ClientConfig()
	raw, _ := loader.RawConfig() // err says the same, if it cannot be loaded
	if clientcmd.IsEmptyConfig(err) {
		return Unreachable(context, noServer(raw, cmp.Or(context, raw.CurrentContext)))
	} else if err != nil {
		return Unreachable(context, &evidence.Problem{
			Summary: "The kubeconfig cannot be used", Detail: err.Error(), Hint: "Check --kubeconfig and --context.",
		})
	}
	if plugin := config.ExecProvider; plugin != nil {
		plugin.Env = append(pluginVariables(vars), plugin.Env...)
	}
	connection := New(cmp.Or(context, raw.CurrentContext, "in-cluster"), config, network)
	connection.Identity.Kubeconfig = kubeconfig
	if context != raw.CurrentContext {
		connection.Identity.Context = context
	}
	return connection
}

// noServer says why a kubeconfig leads to no server. client-go has one error for all of these.
func noServer(config clientcmdapi.Config, context string) *evidence.Problem {
	chosen := config.Contexts[context]
	problem := &evidence.Problem{Hint: "Correct the kubeconfig, or choose another context with --context."}
	switch {
	case clientcmdapi.IsConfigEmpty(&config):
		problem.Summary, problem.Hint = "No kubeconfig was found", "Set KUBECONFIG, or give --kubeconfig."
	case chosen == nil:
		problem.Summary, problem.Hint = "The kubeconfig has no current context", "Choose one with --context."
	case chosen.Cluster == "":
		problem.Summary = "The kubeconfig's context " + context + " names no cluster"
	case config.Clusters[chosen.Cluster] == nil:
		problem.Summary = "Context " + context + " names the cluster " + chosen.Cluster + ", which the kubeconfig lacks"
	default:
		problem.Summary = "The kubeconfig's cluster " + chosen.Cluster + " has no server"
	}
	return problem
}

func defaultKubeconfigs(vars env.Vars) []string {
	if listed := vars[clientcmd.RecommendedConfigPathEnvVar]; listed != "" {
		return filepath.SplitList(listed)
	}
	return []string{filepath.Join(vars.Home(), clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)}
}

// pluginVariables gives a credential plugin the verification's variables, over those of the process.
func pluginVariables(vars env.Vars) []clientcmdapi.ExecEnvVar {
	var variables []clientcmdapi.ExecEnvVar
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		variables = append(variables, clientcmdapi.ExecEnvVar{Name: name, Value: vars[name]})
	}
	return variables
}

// Unreachable is a connection that cannot be used.
func Unreachable(name string, problem *evidence.Problem) *Connection {
	return &Connection{Identity: evidence.Cluster{Name: name, Problem: problem}}
}

// New makes a connection from a REST configuration.
func New(name string, config *rest.Config, network httpx.Network) *Connection {
	config.UserAgent, config.QPS, config.WarningHandler = "rollcall", -1, rest.NoWarnings{}
	base, _, err := rest.DefaultServerUrlFor(config)
	retrying := network.Transport()
	retrying.Limiter = httpx.NewLimiter(maxInFlight)
	if err == nil {
		retrying.Base, err = rest.TransportFor(config)
	}
	var watches metadata.Interface
	if err == nil {
		watches, err = metadata.NewForConfigAndClient(config, &http.Client{Transport: readOnly(retrying.Base, base)})
	}
	if err != nil {
		return Unreachable(name, &evidence.Problem{Summary: "The credentials for cluster " + name + " cannot be used", Detail: err.Error()})
	}
	server := *base
	server.User = nil
	return &Connection{
		Identity:    evidence.Cluster{Name: name, Server: strings.TrimSuffix(server.String(), "/")},
		config:      config,
		base:        base,
		http:        &http.Client{Transport: readOnly(retrying, base)},
		watches:     watches,
		opening:     make(chan struct{}, maxOpening),
		idleTimeout: retrying.IdleTimeout,
		clock:       network.WithDefaults().Clock,
	}
}

// readOnly refuses every request but a GET to the API server itself.
func readOnly(next http.RoundTripper, server *url.URL) http.RoundTripper {
	return httpx.Func(func(req *http.Request) (*http.Response, error) {
		if req.Method != http.MethodGet || !httpx.SameOrigin(req.URL, server) {
			return nil, fmt.Errorf("refused to send %s to %s: rollcall only reads the cluster", req.Method, req.URL.Host)
		}
		return next.RoundTrip(req)
	})
}

// Secrets returns the credentials that the kubeconfig holds in clear.
func (c *Connection) Secrets() []string {
	if c.config == nil {
		return nil
	}
	return []string{c.config.BearerToken, c.config.Password}
}

// errConnectionLost replaces the errors after which client-go would send a request again. It cannot wrap
// them, because client-go looks for them in both an error's chain and its text.
var errConnectionLost = errors.New("the connection to the API server was lost")

// bound returns the HTTP client for client-go's calls that take no context. Our transport has
// already retried, so it hides what would make client-go retry ten more times.
func (c *Connection) bound(ctx context.Context) *http.Client {
	return &http.Client{Transport: httpx.Func(func(req *http.Request) (*http.Response, error) {
		resp, err := c.http.Transport.RoundTrip(req.WithContext(ctx))
		if utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) {
			return nil, errConnectionLost
		} else if err != nil {
			return nil, err
		}
		resp.Header.Del("Retry-After")
		return resp, nil
	})}
}
