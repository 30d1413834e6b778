// Package sources reads git, Terraform, clusters, EKS and Rancher into evidence. It gives no verdicts.
//
// Reading is a series of stages. Each is a function that takes the results of earlier stages and
// returns its own, and a Snapshot holds them all.
package sources

import (
	"io"
	"net/url"
	"regexp"
	"strings"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/eks"
)

// ConfigFileName is the name of rollcall's own file in a Terraform root.
const ConfigFileName = ".rollcall.yaml"

// Options says what to read, and how to reach it. The first groups of fields are the flags of the
// same names. Every field may be left out.
type Options struct {
	Workspace, Address, Run string
	// AddressInRepository means that Address is from a file of the repository, so it is not sent a token that names no host.
	AddressInRepository bool
	State               string
	Stdin               io.Reader
	// piped stands in for Stdin once that has been read.
	piped *state

	Commit            string
	PullRequest       int
	Dir, Repo, Branch string
	// NeedsCommit asks for the branch even when there is no workspace or state.
	NeedsCommit bool

	// ApplyResult is how this job's apply of the commit ended, if it has said.
	ApplyResult evidence.ApplyResult
	// JobFailed means that an earlier step of this job has failed.
	JobFailed bool
	// Statuses is nil if the branch's statuses are not to be read. With StatusesRequired, nothing is proven without them.
	Statuses         Statuses
	StatusesRequired bool

	// VarFiles and Vars are as Terraform's -var-file and -var.
	VarFiles, Vars []string
	Plan           string

	Kubeconfig, Context string
	// Contexts maps provider aliases, and EKS clusters' names, to kube contexts.
	Contexts map[string]string
	Releases []string

	PullCharts, FetchModules bool
	// CacheDir keeps modules, charts and indexes between runs. If it is empty, nothing is kept.
	CacheDir string

	AWS                                               bool
	RancherKubeconfig, RancherContext, RancherCluster string

	// Untrusted means that the repository may not choose a host, a profile of AWS, or a file outside
	// itself. The other options are still believed, so none of them may come from the repository.
	Untrusted bool
	// TrustedHosts are those that an untrusted cloud or backend block may name, besides AWS's, HCP
	// Terraform's and those in Env. An untrusted repository or a previewed commit may also fetch modules
	// and charts from them, with this machine's credentials. Each is HOST[:PORT] for https, or SCHEME://HOST[:PORT].
	TrustedHosts []string
	// RootFiles is where to look for that block. By default it is looked for on disk, in Dir.
	RootFiles *RootFiles
	// Preview is nil for a verification.
	Preview *Previewing
	// Renderer is a command that calls ServeRenders, to run charts' templates within limits of time and
	// memory. A preview needs one. By default they run in this process.
	Renderer []string
	// NoCheckout means that the working directory has nothing to do with the deployment. Dir and
	// relative VarFiles are then paths in Repo, and are never looked for on disk.
	NoCheckout bool
	// UnsettledSince is when an earlier reader first saw the nodes or Rancher in trouble that has lasted.
	// A fault that has no date is timed from then, and by default from when the reader was opened.
	UnsettledSince time.Time
	// Shared is set by a process that runs many verifications.
	Shared *Shared

	// Job is the CI job that rollcall runs in. It is zero outside one.
	Job forge.Job

	Network httpx.Network
	// Env holds the environment variables to use, credentials among them.
	Env env.Vars
	// Forge connects to the service that has the pull requests. By default that is the GitHub
	// repository that Env names.
	Forge func() (forge.Forge, error)
	// AWSConfig finds AWS credentials. By default the SDK does, from the process's environment.
	AWSConfig eks.LoadConfig
	// Progress is told what is being read, possibly from several goroutines.
	Progress func(stage string)
}

// tokenVariable matches the variables that hold a credential of ours, or of Terraform's.
var tokenVariable = regexp.MustCompile(
	`^(GITHUB_TOKEN|RANCHER_TOKEN_KEY|AWS_SECRET_ACCESS_KEY|AWS_SESSION_TOKEN|` +
		`TFE_TOKEN|TF_API_TOKEN|TF_HTTP_PASSWORD|TG_TF_REGISTRY_TOKEN|TF_TOKEN_.+|ROLLCALL_.*(TOKEN|SECRET))$`)

// Tokens lists the credentials that are known before anything is read, so that no output shows one.
func (o Options) Tokens() []string {
	var tokens []string
	for name, value := range o.Env {
		if value != "" && tokenVariable.MatchString(name) {
			tokens = append(tokens, value)
		}
	}
	if remote, err := url.Parse(o.Repo); err == nil {
		if password, has := remote.User.Password(); has {
			tokens = append(tokens, password)
		}
	}
	return tokens
}

func (o Options) withDefaults() Options {
	o.Network = o.Network.WithDefaults()
	if o.Stdin == nil {
		o.Stdin = strings.NewReader("")
	}
	if o.Forge == nil {
		o.Forge = func() (forge.Forge, error) { return github.New(o.Env, o.Network) }
	}
	if o.AWSConfig == nil {
		o.AWSConfig = awsconfig.LoadDefaultConfig
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	return o
}
