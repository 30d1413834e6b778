package evidence

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
)

// Preview predicts what applying a commit would do. During a preview, the rest of the Evidence describes what is
// deployed, and the base, which is the deployed branch without the commit.
type Preview struct {
	Problem *Problem
	// Commit is the SHA of the commit that is previewed, and Base is the SHA that it is compared with.
	Commit, Base string
	// PullRequest is the number of the commit's pull request, or 0 if none is known.
	PullRequest int
	// Uncommitted lists the checkout's changes to files that the root uses. They are not previewed.
	Uncommitted []string

	// Forecasts has an entry for each resource that the commit changes, and for each one that the next apply would
	// write even without the commit.
	Forecasts []*Forecast
	// Pools holds the Karpenter NodePools of each cluster in which the apply would have pods scheduled. They show which
	// Nodes could be added for those pods.
	Pools map[*Cluster]Fetched[[]NodePool]
}

// NodePool holds the parts of a Karpenter NodePool that decide which pods its Nodes can run.
type NodePool struct {
	Labels       map[string]string
	Requirements []corev1.NodeSelectorRequirement
	Taints       []corev1.Taint
}

// Action is what an apply does to a resource.
type Action int

// The actions.
const (
	Keep Action = iota
	Create
	Update
	// Replace deletes all of the resource's objects, and creates them again.
	Replace
	Delete
)

// Forecast is what an apply would do to one resource.
type Forecast struct {
	// Unit is the resource as it is deployed. Its History is empty if the resource is not deployed.
	Unit   *Unit
	Action Action
	// ChangedByCommit means that the commit changes the resource or its chart.
	ChangedByCommit bool
	// WithoutCommit is what an apply of the base would do to the resource. It is nil if the commit does not change the
	// resource, or if the resource is in neither the base nor the state.
	WithoutCommit *Forecast

	// Renders has the deployed objects as Before, and the objects that the apply would write as After. After is nil if
	// they are not known. A release is rendered with placeholders for its secrets. Where that changes the output,
	// Before is rendered with placeholders too, so that the two can be compared.
	Renders
	// UpgradeWithoutChanges is what the deployed chart and values would render today, with the real secrets. It shows
	// changes that any upgrade would make, and that comparing Before with After cannot show. An example is the checksum
	// of a Secret that the chart reads with lookup. It may be nil.
	UpgradeWithoutChanges Objects
	// Chart is set if the upgrade moves the release to another version of its chart.
	Chart *ChartChange
	// Hooks lists the hooks that Helm would run. HookRenders has them as After, and the deployed hooks as Before.
	Hooks       []Ref
	HookRenders Renders
	// Live holds the cluster's copy of each object in After that the unit does not have yet, and of each hook that Helm
	// would not delete before it creates it. It also has the namespaces that those need, the storage classes of the
	// claims that change, and DefaultServiceCIDR if a Service that changes chooses its IP families.
	Live map[Ref]*LiveObject
	// Definitions holds the cluster's schema for each object and hook that the apply may write.
	Definitions map[Ref]Fetched[*schema.Definition]
	// Redefined holds the custom resources whose CRD the same apply changes, so that their Definitions may not hold.
	Redefined map[Ref]bool
	// Unserved lists the objects and hooks to be written whose kind or API version the cluster does not serve.
	// NoLongerServed lists such objects in Helm's stored manifest.
	Unserved, NoLongerServed []Ref
	// ClaimUsers lists the pods that mount the unit's PersistentVolumeClaim. It is read only for a resource that writes
	// such a claim itself.
	ClaimUsers Fetched[[]corev1.Pod]

	// Lost lists the changes that the commit asks for and that the apply would not make.
	Lost         []Loss
	UnusedValues []UnusedValue
	// CRDs lists the definitions in the chart's crds/ directory that an install would create, or that the commit
	// changes.
	CRDs []CRD
	// Refusal says why the apply would fail before it wrote anything. It is nil if no reason is known.
	Refusal *Refusal
	// Unknown names the values that are known only after the apply.
	Unknown []string
	// NotPreviewed says why some or all of the objects could not be predicted.
	NotPreviewed []string
	// Caveats says why objects that were predicted may turn out differently, as they may after a post-renderer.
	Caveats []string
	// Notes are remarks for the report, such as what rollcall used in place of an input that it did not have.
	Notes   []string
	Problem *Problem

	// Keeps reports whether the provider leaves a field as it is when the configuration does not set it. It is set only
	// for a typed resource, such as kubernetes_deployment_v1.
	Keeps func(fieldpath.Path) bool
	// Adopts means that the resource takes over an object that already exists, instead of failing.
	Adopts bool
	// Recreates means that the provider deletes and recreates the object when an immutable field changes.
	Recreates bool
	// MakesNamespace means that the release creates its namespace if that does not exist.
	MakesNamespace bool
	// InstallsInto is the namespace in which an install stores the release. It is empty for any other action.
	InstallsInto string
	// PostRendered means that a post-renderer changes the objects in After before Helm writes them.
	PostRendered bool
	// Protected means that the resource has prevent_destroy.
	Protected bool
	// DeletesPods means that the release has recreate_pods, with which Helm deletes all of its pods after an upgrade.
	DeletesPods bool
	// ReplacesObjects means that the release has force_update, with which Helm sends each object whole instead of
	// patching it.
	ReplacesObjects bool
}

// NewForecast returns a forecast in which the apply leaves the unit unchanged. Callers then fill in the changes.
func NewForecast(unit *Unit) *Forecast {
	forecast := &Forecast{Unit: unit}
	forecast.Before = forecast.Deployed()
	return forecast
}

// Deployed returns the objects of the unit's newest version, or nil if the unit is not deployed.
func (f *Forecast) Deployed() Objects {
	if len(f.Unit.History) == 0 {
		return nil
	}
	return f.Unit.Newest().Objects
}

// LastApplied returns the objects from which the tool computes its patches. After a failed upgrade, Helm goes by the
// last revision that succeeded, if there is one.
func (f *Forecast) LastApplied() Objects {
	for _, version := range f.Unit.History {
		if version.Applied {
			return version.Objects
		}
	}
	return f.Deployed()
}

// LiveObject returns the cluster's copy of an object in Before or After. An object that was not read is returned as one
// that does not exist.
func (f *Forecast) LiveObject(ref Ref) *LiveObject {
	for _, objects := range []map[Ref]*LiveObject{f.Unit.Live, f.Live} {
		if objects[ref] != nil {
			return objects[ref]
		}
	}
	return &LiveObject{}
}

// WillBeApplied reports whether the next apply is sure to remove the mismatch, even if that apply has inputs which
// rollcall was not given.
func (m Mismatch) WillBeApplied() bool {
	return !m.Ignored && (m.InputSource != MayBeOverridden || m.Outdated)
}

// PlacementFields lists the fields of a pod's spec that decide which Nodes the pod may run on.
var PlacementFields = []string{"nodeSelector", "affinity", "tolerations"}

// DefaultServiceCIDR is the object that shows which IP families a cluster's Services can have. Kubernetes has it from version 1.33.
var DefaultServiceCIDR = Ref{Group: "networking.k8s.io", Kind: "ServiceCIDR", Name: "kubernetes"}
