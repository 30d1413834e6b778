package evidence

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Preview is what applying a commit would do. The rest of the evidence is of what is deployed, and of
// the base: the deployed branch without the commit.
type Preview struct {
	Problem *Problem
	// Commit is the one that was asked about, and Base what it is compared with.
	Commit, Base string
	// PullRequest is 0 if the commit is not known to be one's.
	PullRequest int
	// Uncommitted lists the checkout's changes to files that the root uses. They are not previewed.
	Uncommitted []string

	// Forecasts has the resources that the commit changes, and those that any apply would write.
	Forecasts []*Forecast
	// Pools holds, for each cluster in which pods would be placed anew, what Karpenter can add to it.
	Pools map[*Cluster]Fetched[[]NodePool]
}

// NodePool is a Karpenter NodePool, reduced to what decides which pods it takes.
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
	// Replace deletes all that the resource has, and makes it anew.
	Replace
	Delete
)

// Forecast is what an apply would do to one resource.
type Forecast struct {
	// Unit is the resource as it is deployed. It has no history if it is not.
	Unit   *Unit
	Action Action
	// ChangedByCommit means that the commit changes the resource or its chart.
	ChangedByCommit bool
	// WithoutCommit is what an apply of the base would do to the resource. It is nil if the commit does not change it.
	WithoutCommit *Forecast

	// Renders has the objects that the apply would write as After, which is nil if they are not known. A release is rendered
	// with placeholders for its secrets. Before is the deployed objects, rendered in the same way if that makes a difference.
	Renders
	// UpgradeWithoutChanges is what the deployed chart and values render now, with the real secrets. It shows what
	// comparing Before and After hides, such as a checksum of what lookup has found since. It may be nil.
	UpgradeWithoutChanges Objects
	// Hooks are those that Helm would run.
	Hooks []Ref
	// Live holds the objects of After that the unit does not have, and the namespaces that they need.
	Live map[Ref]*LiveObject
	// Unserved lists the objects of After whose kind or version the cluster does not serve.
	Unserved []Ref

	// Lost is what the commit asks for and the apply would not do.
	Lost         []Loss
	UnusedValues []UnusedValue
	// CRDs are those in the chart's crds/ that an install would create, or that the commit changes.
	CRDs []CRD
	// Refusal says why the apply would fail before it wrote anything. It is nil if no reason is known.
	Refusal *Refusal
	// Unknown names the values that are known only after the apply, and NotPreviewed says why some or
	// all of the objects are not known.
	Unknown, NotPreviewed []string
	// Notes say what stood in for something that was not at hand.
	Notes   []string
	Problem *Problem

	// Keeps, which is set for a typed resource, reports whether its provider leaves a field that is not declared.
	Keeps func(fieldpath.Path) bool
	// Adopts means that the resource takes over an object that exists, and Recreates that it replaces an
	// object which cannot be updated. MakesNamespace means that it creates a missing namespace.
	Adopts, Recreates, MakesNamespace bool
	// Protected means prevent_destroy, and DeletesPods a release's recreate_pods.
	Protected, DeletesPods bool
	// Unmapped means a type whose effect on the cluster no preview can tell.
	Unmapped bool
}

// NewForecast returns the forecast of an apply that leaves a unit as it is.
func NewForecast(unit *Unit) *Forecast {
	forecast := &Forecast{Unit: unit}
	forecast.Before = forecast.Deployed()
	return forecast
}

// Refusal is a reason for which Terraform, a provider or Helm would refuse an apply.
type Refusal struct {
	Reason RefusalReason
	// Name is that of the chart or the release. For RenamedWithoutMove it is the resource's new address.
	Name string
	// Detail is the text of the error, which may hold a secret. For ChartVersionDiffers it is the chart's version.
	Detail string
	// TypeChange is set for TypeChanged.
	TypeChange *TypeChange
}

// RefusalReason is a kind of Refusal.
type RefusalReason int

const (
	// InvalidValues means that the provider cannot parse or merge the values.
	InvalidValues RefusalReason = iota
	// ChartDoesNotLoad means that the chart's files are not a valid chart.
	ChartDoesNotLoad
	// ChartDoesNotRender means that a template fails, or that the values do not fit the chart's schema.
	ChartDoesNotRender
	// ChartVersionDiffers means that the argument version names another version than the local chart has.
	ChartVersionDiffers
	// ReleaseNameTaken means that Helm already has a release of that name, and state does not.
	ReleaseNameTaken
	// RenamedWithoutMove means that the resource has a new address, and no moved block leads there.
	RenamedWithoutMove
	// TypeChanged means that the object is declared as another type of resource, and is not imported.
	TypeChanged
)

// Obstacle is why an apply would not do something.
type Obstacle int

// The obstacles.
const (
	// CarriedOver is Helm's rule that an upgrade with no values keeps the last ones, and Reused is reuse_values.
	CarriedOver Obstacle = iota
	Reused
	SameVersion
	WriteOnlyDropped
	WriteOnlyUnsent
	IgnoreChanges
	// KeptByProvider is an argument that keeps its value once it is deleted.
	KeptByProvider
	// NeverUpdated is an argument of which the provider plans a change, and never sends it.
	NeverUpdated
	LaterDocuments
)

// Loss is a part of a commit that an apply would not deliver.
type Loss struct {
	Obstacle Obstacle
	// Names are of the values, files, arguments or documents.
	Names []string
	// Intended is the objects as they would be without the obstacle, if that is known.
	Intended Objects
}

// Deployed returns the objects that are deployed.
func (f *Forecast) Deployed() Objects {
	if len(f.Unit.History) == 0 {
		return nil
	}
	return f.Unit.Newest().Objects
}

// LiveObject returns an object of either side as the cluster has it. One that was not read is absent.
func (f *Forecast) LiveObject(ref Ref) *LiveObject {
	for _, objects := range []map[Ref]*LiveObject{f.Unit.Live, f.Live} {
		if objects[ref] != nil {
			return objects[ref]
		}
	}
	return &LiveObject{}
}

// Established reports whether the difference is one that an apply would remove, whatever inputs it has
// that we were not told of.
func (m Mismatch) Established() bool {
	return !m.Ignored && (m.InputSource != MayBeOverridden || m.Outdated)
}

// PlacementFields are those of a pod's spec that say which Nodes it may run on.
var PlacementFields = []string{"nodeSelector", "affinity", "tolerations"}
