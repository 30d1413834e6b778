package evidence

import "time"

// State is what Terraform's state asks for.
type State struct {
	ReadStatus
	// Workspace is the one that was selected in a backend that has no runs, or empty.
	Workspace string
	// Written is when the state was stored, if its backend says.
	Written    time.Time
	Releases   []*ReleaseInState
	NodeGroups []NodeGroupSpec
	Addons     []AddonSpec
	EKS        []EKSCluster
	// Rancher holds the ids of the state's Rancher clusters.
	Rancher []string
	// Resources are the others that reach a cluster.
	Resources []*Resource
	// PartialResources are the resources that own some fields of another's object.
	PartialResources []PartialResource
	// Unverified lists what reaches a cluster, and is not checked.
	Unverified []string
	// Secrets holds every string that the state marks sensitive, but for releases' files of values.
	Secrets []string
	// NoAliases is set for `show -json`, which does not say which provider alias a resource uses.
	NoAliases bool
}

// ReleaseInState is one helm_release.
type ReleaseInState struct {
	Address string
	// Module is the names of the module calls that lead to the resource.
	Module []string
	Alias  string

	Namespace, Name            string
	Chart, Repository, Version string
	Username, Password         string
	// SensitiveChart stands for Chart and Version. Such an address is pulled, and no part of it is shown.
	SensitiveChart, SensitiveRepository bool

	// Values is `values` and every kind of `set`, merged as the provider merges them.
	Values map[string]any
	// ValuesProblem says why they could not be merged.
	ValuesProblem *Problem
	// Sensitive holds the part of Values that came from sensitive inputs.
	Sensitive map[string]any

	ResetValues, ReuseValues, WriteOnly, PostRender bool
	SkipCRDs, DependencyUpdate                      bool
	Tainted, Deposed                                bool
	Timeout                                         time.Duration

	// PostRenderer is its path and arguments, joined by spaces.
	PostRenderer      string
	WriteOnlyRevision int

	// These three are refreshed from the cluster, so they identify the release but are not intent.
	ChartName     string
	Revision      int
	FirstDeployed time.Time
}

// EKSCluster is an aws_eks_cluster resource or data source.
type EKSCluster struct{ Name, Region, Endpoint string }
