// Package kube reads a Kubernetes cluster. It cannot write: its transport refuses every method except GET.
//
// Open returns a Connection, and Connection.Discover returns a Client that knows which kinds the cluster serves. Start
// with Client.ReadLive, which reads the live objects of each unit together with their pods, events and autoscalers.
// List and Get are the requests that everything else is built on. A Session records what those requests returned, so
// that a Watch can wait until any of it changes.
package kube

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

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
	// maxInFlight limits concurrent requests, so that a large read does not overload the API server. The limit is
	// lowered if the server answers 429 Too Many Requests.
	maxInFlight = 32
	// maxOpening limits how many watches are being started at once. A watch counts against the server's concurrency
	// limit only while it starts.
	maxOpening = 8
)

// Connection holds the address, credentials and HTTP clients for one cluster. It caches no objects, so it can be reused
// from one read to the next.
type Connection struct {
	// Identity names the cluster. Its Problem is set when the connection cannot be used.
	Identity evidence.Cluster

	config *rest.Config
	base   *url.URL
	// http retries failed requests, and buffers each response. The client for watches does neither.
	http    *http.Client
	watches metadata.Interface
	// opening is a semaphore with one element for each watch that is being started.
	opening     chan struct{}
	idleTimeout time.Duration
	clock       clock.PassiveClock
	// refusedAcross holds the resources that rollcall was forbidden to list across all namespaces.
	refusedAcross sync.Map
	// pingQuery is the list that Ping asks for, or nil.
	pingQuery atomic.Pointer[Query]
}

// Open returns a connection to the cluster of a kubeconfig context. It finds and loads the kubeconfig as kubectl does.
// A failure is reported in the connection's Identity.Problem.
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

// noServer explains why a kubeconfig does not name a server. client-go returns the same error for all of these causes.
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

// pluginVariables returns the environment variables to give a credential plugin. They are those of the verification,
// and override those of the process.
func pluginVariables(vars env.Vars) []clientcmdapi.ExecEnvVar {
	var variables []clientcmdapi.ExecEnvVar
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		variables = append(variables, clientcmdapi.ExecEnvVar{Name: name, Value: vars[name]})
	}
	return variables
}

// Unreachable returns a connection that cannot be used, and that carries the reason.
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

// Secrets returns the credentials that the kubeconfig holds in plain text, so that they can be redacted.
func (c *Connection) Secrets() []string {
	if c.config == nil {
		return nil
	}
	return []string{c.config.BearerToken, c.config.Password}
}
