package evidence

import "time"

// State holds the parts of Terraform's state that concern a cluster.
type State struct {
	ReadStatus
	// Workspace is the Terraform workspace that was selected in a backend such as S3. It is empty for HCP Terraform,
	// whose workspace is in Run.
	Workspace string
	// Written is when the state was stored. It is zero if the backend does not say.
	Written    time.Time
	Releases   []*ReleaseInState
	NodeGroups []NodeGroupSpec
	Addons     []AddonSpec
	EKS        []EKSCluster
	// Rancher holds the IDs of the Rancher clusters in state.
	Rancher []string
	// Resources holds the resources, other than releases, that write to a cluster.
	Resources []*Resource
	// PartialResources holds the resources that manage only some fields of an object which something else creates.
	PartialResources []PartialResource
	// Unverified lists the addresses of the resources that write to a cluster, and that rollcall does not verify.
	Unverified []string
	// Secrets holds every string that state marks as sensitive, except the YAML documents in a release's "values".
	// State marks such a document as a whole, so it is handled through ReleaseInState.Sensitive.
	Secrets []string
	// NoAliases means that the state is the output of `terraform show -json`, which does not say which provider alias a
	// resource uses.
	NoAliases bool
}

// ReleaseInState is one helm_release as Terraform's state records it.
type ReleaseInState struct {
	Address string
	// Module lists the names of the module calls that lead from the root to the resource.
	Module []string
	// Alias identifies the provider configuration. It is "" for the default one, "east" for an alias in the root, and
	// "module.a.east" for an alias in a module.
	Alias string

	Namespace, Name            string
	Chart, Repository, Version string
	// Username and Password are the credentials for the chart repository.
	Username, Password string
	// SensitiveChart means that Chart or Version is marked as sensitive, and SensitiveRepository that Repository is.
	// rollcall still pulls the chart, but shows no part of a sensitive address.
	SensitiveChart, SensitiveRepository bool

	// Values is the argument "values" and every kind of set block, merged as the provider merges them.
	Values map[string]any
	// ValuesProblem says why the values could not be merged.
	ValuesProblem *Problem
	// Sensitive holds the part of Values that came from sensitive inputs.
	Sensitive map[string]any

	// These fields mirror the resource's arguments. WriteOnly means that set_wo_revision is set, and PostRender that
	// the release has a post-renderer.
	ResetValues, ReuseValues, WriteOnly, PostRender bool
	SkipCRDs, DependencyUpdate                      bool
	// Tainted means that Terraform will replace the release. Deposed means that state still has an old instance, which
	// a replacement with create_before_destroy has not destroyed.
	Tainted, Deposed bool
	Timeout          time.Duration

	// PostRenderer is the post-renderer's path and arguments, joined by spaces.
	PostRenderer string
	// WriteOnlyRevision is the argument set_wo_revision.
	WriteOnlyRevision int

	// Terraform refreshes these three fields from the cluster. They identify the release, but do not show what
	// Terraform applied.
	ChartName     string
	Revision      int
	FirstDeployed time.Time
}

// EKSCluster is an aws_eks_cluster resource or data source.
type EKSCluster struct{ Name, Region, Endpoint string }
