package evidence

import (
	"time"

	"github.com/rollcall/rollcall/internal/nested"
)

// AddonManager is the field manager under which EKS applies an add-on's objects.
const AddonManager = "eks"

// AddonConfiguration is the argument of aws_eks_addon that holds the add-on's values. It is used as the Argument of a
// Mismatch when state has values and the Terraform configuration sets none.
const AddonConfiguration = "configuration_values"

// AddonSpec is an EKS add-on as Terraform's state or AWS describes it.
type AddonSpec struct {
	// Address is the address of the Terraform resource.
	Address string
	// Cluster and Region identify the EKS cluster. Name is the add-on's name, such as coredns.
	Cluster, Region, Name string
	// Version is the add-on's version, and Role is the ARN of its service account's IAM role.
	Version, Role string
	// ClusterARN is derived from the add-on's own ARN. It is empty if that ARN is not known.
	ClusterARN string
	// Namespace is empty unless AWS has said where the add-on runs.
	Namespace string
	// Configuration is the parsed content of configuration_values.
	Configuration map[string]any
	// Sensitive means that state marks configuration_values as sensitive.
	Sensitive bool
	// PodIdentityCount is the number of the add-on's pod identity associations. It is nil if state was written by a version
	// of the AWS provider that does not support them.
	PodIdentityCount *int
	// Problem says why the resource's attributes in state could not be read.
	Problem *Problem

	// Status, Issues and Modified are set only in a description that came from AWS.
	Status   string
	Issues   []AddonIssue
	Modified time.Time
}

// IsChanging reports whether EKS is creating or updating the add-on. It returns false for a nil spec.
func (s *AddonSpec) IsChanging() bool {
	return s != nil && (s.Status == "CREATING" || s.Status == "UPDATING")
}

// AddonIssue is one of the health issues that AWS reports.
type AddonIssue struct{ Code, Message string }

// Addon is what rollcall knows about an aws_eks_addon, apart from its Kubernetes objects. EKS does not publish an
// add-on's manifests. The manifest of the add-on's unit is therefore rebuilt from the live objects, using the fields
// that the field manager AddonManager still owns.
type Addon struct {
	// Terraform is the add-on as state describes it.
	Terraform AddonSpec
	// AWS is the add-on as the EKS API describes it, and is read only with --aws. Its value is nil when AWS has no such
	// add-on.
	AWS Fetched[*AddonSpec]
	// AWSDenied means that the cause of AWS.Problem is a missing IAM permission.
	AWSDenied bool

	// Namespace is where rollcall looked for the add-on's objects.
	Namespace string
	// WrongCluster is set if rollcall has no kube context that leads to the add-on's EKS cluster.
	WrongCluster *ClusterMismatch
	// ClusterAssumed means that rollcall assumes that its kube context leads to the add-on's EKS cluster. Nothing
	// contradicts that, but neither the kubeconfig nor the user has confirmed it.
	ClusterAssumed bool
	// Problems holds the list requests in the namespace that failed. If there are any, the add-on may have more objects
	// than rollcall found.
	Problems []*Problem
}

// Gone reports whether AWS has said that there is no such add-on.
func (a *Addon) Gone() bool { return a.AWS.Done && a.AWS.Value == nil }

// Autoscaled reports whether configuration_values turns on autoscaling, so that EKS chooses the number of replicas.
func (a *Addon) Autoscaled() bool {
	return nested.Value(a.Terraform.Configuration, "autoScaling", "enabled") == true
}

// ClusterMismatch explains why rollcall concluded that a kube context does not lead to an add-on's EKS cluster.
type ClusterMismatch struct {
	Reason MismatchReason
	// Cluster is where the kube context leads. It is nil for NoKubeContext.
	Cluster *Cluster
	// Endpoint is the API server address that state records for the EKS cluster. It is set for OtherEndpoint.
	Endpoint string
}

// MismatchReason is a kind of ClusterMismatch.
type MismatchReason int

const (
	// NoKubeContext means that no kube context is known for the EKS cluster.
	NoKubeContext MismatchReason = iota
	// OtherEndpoint means that the context's server is an EKS endpoint, but not the endpoint that state records.
	OtherEndpoint
	// OtherARN means that the context is named after the ARN of another cluster.
	OtherARN
	// OtherRegion means that the context's server is in another AWS region.
	OtherRegion
	// NoObjectsOfEKS means that EKS has written nothing in the namespaces where the add-ons would be.
	NoObjectsOfEKS
)
