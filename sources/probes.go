package sources

import (
	"context"
	"fmt"

	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// Probe is a cheap request that shows whether a source can be read. It stays usable after whatever returned it has been closed.
type Probe struct {
	// Source names what is asked, as the subject of a sentence.
	Source string
	// Key is the same for two probes if either can stand for the other.
	Key string
	// Ask sends the request. It is safe for concurrent use, and waits for no other request to the source.
	Ask func(ctx context.Context) error
}

// GitProbe returns the probe of the remote and the branch that the options name.
func GitProbe(options Options) Probe {
	remote := git.Display(options.Repo)
	return Probe{
		Source: "The git remote " + remote, Key: fmt.Sprintf("git %q %q", options.Repo, options.Branch),
		Ask: func(ctx context.Context) error {
			repo, err := git.Open(options.Repo, nil, options.Network.WithDefaults(), options.Env)
			if err != nil {
				return err
			}
			defer repo.Close()
			if err := repo.ReadRefs(ctx); err != nil {
				return err
			}
			heads := git.Heads{Branches: repo.Refs("refs/heads/"), Default: repo.DefaultBranch()}
			_, tip, err := tipAmong(heads, options)
			if err != nil {
				return err
			}
			return repo.Ping(ctx, tip)
		},
	}
}

// StateProbes returns the probe of the target's workspace or backend, or none if it has neither or may not ask it.
func (t *Target) StateProbes() []Probe {
	source, options := t.stateSource, t.Options
	ask := func(ctx context.Context) error {
		_, err := (&Target{Options: options, stateSource: source}).Activity(ctx)
		return err
	}
	options.RootFiles = nil // they would keep the target's git cache in memory
	switch {
	case source.refused != nil:
	case t.hasWorkspace():
		return []Probe{{Source: "The workspace " + options.Workspace, Key: "workspace " + options.Address + " " + options.Workspace, Ask: ask}}
	case source.backend != nil:
		key := fmt.Sprintf("state %q", []string{source.backend.Name, options.State, options.Repo, options.Dir, options.Kubeconfig, options.Context})
		return []Probe{{Source: "The backend that holds the state", Key: key, Ask: ask}}
	}
	return nil
}

// ClusterProbes returns a probe for each cluster that the reader has tried to read.
func (r *Reader) ClusterProbes() (probes []Probe) {
	for connection := range r.clusters.discovered.Range {
		probes = append(probes, probesOf(connection.(*kube.Connection))...)
	}
	return probes
}

// DefaultClusterProbes returns the probe of the cluster that a reader with these options will read, or none if only the state can
// tell which that is.
func DefaultClusterProbes(options Options) []Probe {
	if len(options.Contexts) > 0 {
		return nil
	}
	return probesOf(kube.Open(options.Kubeconfig, options.Context, options.Network, options.Env))
}

func probesOf(connection *kube.Connection) []Probe {
	if connection.Identity.Problem != nil {
		return nil
	}
	return []Probe{{Source: "Cluster " + connection.Identity.Name, Key: fmt.Sprintf("cluster %q", keyOfCluster(connection)), Ask: connection.Ping}}
}
