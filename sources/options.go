// Package sources reads the world into evidence. It gives no verdicts.
package sources

import (
	"io"

	"github.com/rollcall/rollcall/internal/httpx"
)

// Options says where to look. Its fields are the flags of the same names.
type Options struct {
	Workspace, Address, Run string
	State                   string
	Stdin                   io.Reader

	Commit            string
	PullRequest       int
	Dir, Repo, Branch string
	// NeedsCommit asks for the branch even when there is no workspace or state.
	NeedsCommit bool

	Kubeconfig, Context string
	// Contexts maps Helm provider aliases, and EKS clusters' names, to kube contexts.
	Contexts   map[string]string
	Releases   []string
	PullCharts bool

	AWS                                               bool
	RancherKubeconfig, RancherContext, RancherCluster string

	Network httpx.Network
	// Progress is told what is being read.
	Progress func(stage string)
	// OnCommit is told the commit once, as soon as the remote is known to have it.
	OnCommit func(commit, branch string)
}
