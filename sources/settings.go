package sources

import (
	"cmp"
	"io"
	"maps"
	"path/filepath"
	"time"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/eks"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
)

// settings is Options sorted by subject. Only the Reader and the other exported entry points hold all of it. A stage
// is given just the parts that it needs, so that its signature shows what it depends on.
//
// A field with no comment is a copy of the option with the same name, and is documented in Options.
type settings struct {
	environment
	repository repoSettings
	commit     commitSettings
	state      stateSettings
	pipeline   pipelineSettings
	inputs     inputSettings
	comparison comparisonSettings
	filter     resourceFilter
	clusters   clusterSettings
	aws        awsSettings
	rancher    rancherSettings
	downloads  downloadSettings
	charts     chartSettings
	// preview is nil for a verification.
	preview *PreviewOptions
}

// environment is what the process provides to any stage that talks to another system.
type environment struct {
	network   httpx.Network
	env       env.Vars
	awsConfig eks.LoadConfig
	progress  func(stage string)
}

// trustPolicy says how far the repository and its checkout are trusted.
type trustPolicy struct {
	untrusted    bool
	trustedHosts []string
	// preview is nil for a verification.
	preview *PreviewOptions
}

// trustsOnDisk reports whether a file or directory on this machine may be used. In a preview it may not if the
// previewed commit put it there. A relative name is resolved against dir.
func (t trustPolicy) trustsOnDisk(dir, name string) bool {
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	return t.preview == nil || t.preview.Base.IsTrusted(name)
}

// repoSettings says which repository, branch and Terraform root are deployed.
type repoSettings struct {
	environment
	repo, branch, dir string
	noCheckout        bool
	// jobCloneURL is the repository of the CI job, or "" outside a job.
	jobCloneURL string
	shared      *Shared
	batch       *Batch
}

// commitSettings says which commit to verify or preview.
type commitSettings struct {
	commit      string
	pullRequest int
	// required means that the commit is looked up even if no workspace or backend is found.
	required  bool
	isPreview bool
	job       forge.Job
	forge     func() (forge.Forge, error)
}

// rootSettings says where to find the files whose cloud or backend block says where the state is kept.
type rootSettings struct {
	trustPolicy
	dir        string
	rootFiles  *RootFiles
	noCheckout bool
	env        env.Vars
	// parsed holds the files of the repository that have been parsed. A preview shares it with its base branch.
	parsed *tfconfig.Cache
}

// stateSettings says where the state comes from, and how to reach it.
type stateSettings struct {
	environment
	root rootSettings
	// location is the value of --state: a file, a backend's URL, "-" for stdin, or "".
	location string
	stdin    io.Reader
	piped    *state
	// backendConfig completes the root's backend block.
	backendConfig []string
	// hcp and run name an HCP Terraform workspace, directly or through one of its runs.
	hcp hcp.Request
	run string
	// hcpLimits is nil unless the process shares its rate limits among several readers.
	hcpLimits *hcp.Limits
	// optional means that releases were named with --release, so they can be verified without any state.
	optional bool
	// kubeconfig and context are for Terraform's kubernetes backend.
	kubeconfig, context string
}

// pipelineSettings holds what this CI job says about its own apply, and where to read about earlier ones.
type pipelineSettings struct {
	applyResult evidence.ApplyResult
	jobFailed   bool
	// statuses is nil if commit statuses are not to be read, as in a preview.
	statuses         Statuses
	statusesRequired bool
	progress         func(stage string)
}

// inputSettings holds what is needed to evaluate the configuration with the inputs that Terraform had.
type inputSettings struct {
	root           rootSettings
	varFiles, vars []string
	filter         resourceFilter
}

// comparisonSettings says how the configuration is compared with state.
type comparisonSettings struct {
	// planFile is the value of --plan.
	planFile  string
	vars      []string
	filter    resourceFilter
	isPreview bool
	progress  func(stage string)
}

// clusterSettings says how to reach the clusters that Terraform deploys to.
type clusterSettings struct {
	environment
	kubeconfig, context string
	contexts            kubeContexts
}

// awsSettings says whether and how to query the EKS API.
type awsSettings struct {
	environment
	// enabled is the value of --aws.
	enabled bool
}

// rancherSettings says how to reach Rancher's management cluster, and which downstream cluster to read from it.
type rancherSettings struct {
	environment
	// kubeconfig, context and cluster are the values of the three --rancher-* flags.
	kubeconfig, context, cluster string
}

// downloadSettings says how modules, charts and submodules are downloaded.
type downloadSettings struct {
	environment
	trustPolicy
	cacheDir     string
	fetchModules bool
	// hcpAddress is the HCP Terraform host that the operator named. It is also a module registry.
	hcpAddress string
}

// chartSettings says where charts may come from, and how their templates are run.
type chartSettings struct {
	dir                               string
	untrusted, noCheckout, pullCharts bool
	renderer                          []string
	idleTimeout                       time.Duration
}

// newSettings sorts the options by subject. It does not fill in defaults.
func newSettings(o Options) settings {
	if o.TerraformWorkspace != "" {
		selected := env.Vars{}
		maps.Copy(selected, o.Env)
		selected["TF_WORKSPACE"], o.Env = o.TerraformWorkspace, selected
	}
	isPreview := o.Preview != nil
	process := environment{network: o.Network, env: o.Env, awsConfig: o.AWSConfig, progress: o.Progress}
	trust := trustPolicy{untrusted: o.Untrusted, trustedHosts: o.TrustedHosts, preview: o.Preview}
	root := rootSettings{trustPolicy: trust, dir: o.Dir, rootFiles: o.RootFiles, noCheckout: o.NoCheckout, env: o.Env}
	root.parsed = new(tfconfig.Cache)
	if base := o.Preview.base(); base != nil {
		root.parsed = &base.parsed
	}
	filter := resourceFilter{releasePatterns: o.Releases, isPreview: isPreview}
	statuses := o.Statuses
	if isPreview {
		statuses = nil
	}
	return settings{
		environment: process,
		repository: repoSettings{
			environment: process, repo: o.Repo, branch: o.Branch, dir: o.Dir,
			noCheckout: o.NoCheckout, jobCloneURL: o.Job.CloneURL(), shared: o.Shared, batch: o.Batch,
		},
		commit: commitSettings{
			commit: o.Commit, pullRequest: o.PullRequest, required: o.NeedsCommit || o.State != "",
			isPreview: isPreview, job: o.Job, forge: o.Forge,
		},
		state: stateSettings{
			environment: process, root: root, location: o.State, stdin: o.Stdin, piped: o.piped, backendConfig: o.BackendConfig,
			hcp: hcp.Request{Workspace: o.Workspace, Address: o.Address, AddressInRepository: o.AddressInRepository},
			run: o.Run, hcpLimits: cmp.Or(o.Shared.hcpLimits(), o.Batch.hcpLimits()), optional: len(o.Releases) > 0,
			kubeconfig: o.Kubeconfig, context: o.Context,
		},
		pipeline: pipelineSettings{
			applyResult: o.ApplyResult, jobFailed: o.JobFailed,
			statuses: statuses, statusesRequired: o.StatusesRequired, progress: o.Progress,
		},
		inputs:     inputSettings{root: root, varFiles: o.VarFiles, vars: o.Vars, filter: filter},
		comparison: comparisonSettings{planFile: o.Plan, vars: o.Vars, filter: filter, isPreview: isPreview, progress: o.Progress},
		filter:     filter,
		clusters:   clusterSettings{environment: process, kubeconfig: o.Kubeconfig, context: o.Context, contexts: o.Contexts},
		aws:        awsSettings{environment: process, enabled: o.AWS},
		rancher: rancherSettings{
			environment: process, kubeconfig: o.RancherKubeconfig, context: o.RancherContext, cluster: o.RancherCluster,
		},
		downloads: downloadSettings{
			environment: process, trustPolicy: trust, cacheDir: o.CacheDir, fetchModules: o.FetchModules, hcpAddress: o.Address,
		},
		charts: chartSettings{
			dir: o.Dir, untrusted: o.Untrusted, noCheckout: o.NoCheckout, pullCharts: o.PullCharts,
			renderer: o.Renderer, idleTimeout: o.Network.IdleTimeout,
		},
		preview: o.Preview,
	}
}
