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

// ConfigFileName is the name of rollcall's configuration file in a Terraform root.
const ConfigFileName = ".rollcall.yaml"

// Options says what to read, and how to reach it. Most fields with no comment hold a command-line flag, usually of the
// same name. cmd/internal/config/table.go shows which flag fills which field. Every field is optional.
type Options struct {
	Workspace, Address, Run string
	// AddressInRepository means that Address came from a file in the repository, and not from the operator. Such an
	// address is never sent a token that is not tied to a host, such as TFE_TOKEN.
	AddressInRepository bool
	State               string
	Stdin               io.Reader
	// TerraformWorkspace takes the place of TF_WORKSPACE, and BackendConfig has the same meaning as -backend-config. With them,
	// one process can read several states of a root in which `terraform init` has not run.
	TerraformWorkspace string
	BackendConfig      []string
	// piped is the state that an earlier reader parsed from Stdin, which can be read only once.
	piped *state

	Commit            string
	PullRequest       int
	Dir, Repo, Branch string
	// NeedsCommit makes the reader look up the commit on the branch even when there is no workspace or state.
	NeedsCommit bool

	// ApplyResult is how this job's apply of the commit ended. It is empty if the job did not say.
	ApplyResult evidence.ApplyResult
	// JobFailed means that an earlier step of this job has failed.
	JobFailed bool
	// Statuses reads the commit statuses on the deployed branch. If it is nil, they are not read. StatusesRequired
	// means that no commit can be proven while they are unreadable.
	Statuses         Statuses
	StatusesRequired bool

	// VarFiles and Vars have the same meaning as Terraform's -var-file and -var.
	VarFiles, Vars []string
	Plan           string

	Kubeconfig, Context string
	// Contexts maps provider aliases, and the names of EKS clusters, to kube contexts.
	Contexts map[string]string
	Releases []string

	PullCharts, FetchModules bool
	// CacheDir keeps modules, charts and indexes between runs. If it is empty, nothing is kept.
	CacheDir string

	AWS                                               bool
	RancherKubeconfig, RancherContext, RancherCluster string

	// Untrusted means that the repository may not choose a host, an AWS profile, or a file outside itself. The other
	// options are still trusted, so none of them may come from the repository.
	Untrusted bool
	// TrustedHosts lists the hosts that an untrusted cloud or backend block may name, in addition to those of AWS,
	// those of HCP Terraform and those named in Env. An untrusted repository or a previewed commit may also download
	// modules and charts from these hosts, with this machine's credentials. Each entry is HOST[:PORT] for https, or
	// SCHEME://HOST[:PORT].
	TrustedHosts []string
	// RootFiles is where to look for the root's cloud or backend block. By default rollcall looks on disk, in Dir.
	RootFiles *RootFiles
	// Preview is set to preview a commit, and nil to verify one.
	Preview *PreviewOptions
	// Renderer is a command that calls ServeRenders. It runs chart templates in a separate process, within limits of
	// time and memory. A preview needs one. By default templates run in this process.
	Renderer []string
	// NoCheckout means that the working directory has nothing to do with the deployment. Dir and
	// relative VarFiles are then paths in Repo, and are never looked for on disk.
	NoCheckout bool
	// UnsettledSince is when an earlier reader first saw a problem with the nodes or Rancher that still persists. A
	// problem that has no timestamp of its own is timed from then. By default it is timed from when the reader was
	// opened.
	UnsettledSince time.Time
	// Shared is set by a process that runs many verifications.
	Shared *Shared
	// Batch is set by a command that reads several roots of one repository at once.
	Batch *Batch

	// Job is the CI job that rollcall runs in. It is zero outside one.
	Job forge.Job

	Network httpx.Network
	// Env holds the environment variables to use, including credentials.
	Env env.Vars
	// Forge connects to the service that hosts the pull requests. By default that is the GitHub repository that Env
	// names.
	Forge func() (forge.Forge, error)
	// AWSConfig finds AWS credentials. By default the AWS SDK finds them in the process's environment.
	AWSConfig eks.LoadConfig
	// Progress is called with a description of what is being read, possibly from several goroutines.
	Progress func(stage string)
}

// tokenVariable matches the names of environment variables that hold a credential for rollcall or for Terraform.
var tokenVariable = regexp.MustCompile(
	`^(GITHUB_TOKEN|RANCHER_TOKEN_KEY|AWS_SECRET_ACCESS_KEY|AWS_SESSION_TOKEN|` +
		`TFE_TOKEN|TF_API_TOKEN|TF_HTTP_PASSWORD|TG_TF_REGISTRY_TOKEN|TF_TOKEN_.+|ROLLCALL_.*(TOKEN|SECRET)|ROLLCALL_NOTIFY_URL.*)$`)

// Tokens lists the credentials that are known before anything is read, so that they can be redacted from all output.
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
