package evidence

import (
	"time"

	"github.com/rollcall/rollcall/internal/nested"
)

// AddonManager is the field manager under which EKS applies an add-on's objects.
const AddonManager = "eks"

// AddonConfiguration is the argument that holds an add-on's values. A Mismatch has it as its Argument
// when the configuration sets none, and state has some.
const AddonConfiguration = "configuration_values"

// AddonSpec is an EKS add-on as Terraform's state or AWS describes it.
type AddonSpec struct {
	Address               string
	Cluster, Region, Name string
	Version, Role         string
	// ClusterARN is taken from the add-on's own ARN, and is empty without that.
	ClusterARN string
	// Namespace is empty unless AWS has said where the add-on runs.
	Namespace string
	// Configuration is configuration_values, parsed. Sensitive means that state marks it so.
	Configuration map[string]any
	Sensitive     bool
	// Identities counts its pod identity associations. It is nil if the provider is older than they are.
	Identities *int
	// Problem says why state's attributes could not be read.
	Problem *Problem

	// Only AWS has the rest.
	Status   string
	Issues   []AddonIssue
	Modified time.Time
}

// InFlux reports whether EKS is creating or updating the add-on. The spec may be nil.
func (s *AddonSpec) InFlux() bool {
	return s != nil && (s.Status == "CREATING" || s.Status == "UPDATING")
}

// AddonIssue is one of the health issues that AWS reports.
type AddonIssue struct{ Code, Message string }

// Addon is what is known of an aws_eks_addon beside its objects. EKS publishes no manifest, so its
// unit's desired objects are the fields of the live ones that EKS still owns.
type Addon struct {
	Terraform AddonSpec
	// AWS is read only with --aws. Its value is nil when AWS has no such add-on.
	AWS Fetched[*AddonSpec]
	// AWSDenied means that AWS.Problem is for lack of a right.
	AWSDenied bool

	// Namespace is where its objects were looked for.
	Namespace string
	// WrongCluster is nil unless no cluster that rollcall reaches can be taken for the add-on's.
	WrongCluster *ClusterMismatch
	// ClusterAssumed means that nothing contradicts its cluster, and nothing but its add-ons speaks for it.
	ClusterAssumed bool
	// Problems are the lists of its namespace that failed. It may have more objects than were found.
	Problems []*Problem
}

// Gone reports whether AWS has said that there is no such add-on.
func (a *Addon) Gone() bool { return a.AWS.Done && a.AWS.Value == nil }

// Autoscaled reports whether the configuration leaves the number of replicas to EKS.
func (a *Addon) Autoscaled() bool {
	return nested.Value(a.Terraform.Configuration, "autoScaling", "enabled") == true
}

// ClusterMismatch is the sign that a kube context does not lead to an add-on's EKS cluster.
type ClusterMismatch struct {
	Reason MismatchReason
	// Cluster is where the kube context leads. It is nil for NoKubeContext.
	Cluster *Cluster
	// Endpoint is the one that state has for the EKS cluster. It is set for OtherEndpoint.
	Endpoint string
}

// MismatchReason is a kind of ClusterMismatch.
type MismatchReason int

const (
	// NoKubeContext means that no kube context is known for the EKS cluster.
	NoKubeContext MismatchReason = iota
	// OtherEndpoint means that the context's server is an EKS endpoint, and not the one in state.
	OtherEndpoint
	// OtherARN means that the context is named after the ARN of another cluster.
	OtherARN
	// OtherRegion means that the context's server is in another AWS region.
	OtherRegion
	// NoObjectsOfEKS means that EKS has written nothing in the namespaces where the add-ons would be.
	NoObjectsOfEKS
)
