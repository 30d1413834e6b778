package evidence

import "time"

// Nodes is what stands beneath the pods on EKS.
type Nodes struct {
	ReadStatus
	Groups []*NodeGroup
}

// NodeGroup is one aws_eks_node_group, with the other views of it.
type NodeGroup struct {
	Terraform NodeGroupSpec
	// Cluster is nil when no kube context could be tied to the group's EKS cluster.
	Cluster *Cluster
	// AWS is nil without --aws, and when AWSMissing or AWSProblem is set.
	AWS        *NodeGroupSpec
	AWSMissing bool
	AWSProblem *Problem
}

// NodeGroupSpec is a node group as Terraform, AWS or Rancher describes it. Nil and empty mean unset.
type NodeGroupSpec struct {
	Address                   string
	Cluster, Region, Name     string
	Min, Desired, Max         *int
	Version                   string
	Template, TemplateVersion string
	Status                    string
	Issues                    []string
	// CustomAMI means that the launch template names the image, which then decides the kubelet's version.
	CustomAMI bool
	Schedules []ScalingSchedule
	// StatusSince is when AWS began to create or update the group, if it says.
	StatusSince time.Time
	// Modified is no earlier than the last change in AWS. It also advances while nothing changes.
	Modified time.Time
}

// ScalingSchedule is an aws_autoscaling_schedule. A nil bound is one that it leaves alone.
type ScalingSchedule struct {
	Address  string
	Min, Max *int
}

// RancherRefreshAnnotation holds when Rancher last tried to read a hosted cluster from its cloud.
const RancherRefreshAnnotation = "clusters.management.cattle.io/ke-last-refresh"

// Rancher is what the management cluster says about one downstream cluster.
type Rancher struct {
	ReadStatus
	ID, Name string
	// Management is the cluster that Rancher's objects live in.
	Management *Cluster
	EKS        *RancherEKS
	RKE        *RancherRKE
	// Nodes are the downstream cluster's.
	Nodes        []Node
	NodesProblem *Problem
	Downstream   *Cluster
}

// RancherEKS is Rancher's two views of an EKS cluster.
type RancherEKS struct {
	Name, Region string
	// Imported means that Rancher did not create the cluster, and so would not delete it.
	Imported bool
	// ManagedTemplate is the id of the launch template that Rancher made for its own groups.
	ManagedTemplate string
	// Managed means that Rancher enforces Spec, deleting any group that it does not list.
	Managed     bool
	Spec, Cache []NodeGroupSpec
	// Settled means that Rancher has applied its spec, and so copies changes back from AWS.
	Settled   bool
	Refreshed time.Time
	Interval  time.Duration
	Updated   Condition
	Failure   string
	// AWS lists every group that AWS has. It is read only with --aws, which AWSRead says.
	AWS     []NodeGroupSpec
	AWSRead bool
}

// RancherRKE is a cluster that Rancher provisions.
type RancherRKE struct {
	Namespace, Name string
	CloudProvider   string
	// CleansUp means that the cluster has Rancher's annotation that deletes missing machines.
	CleansUp bool
	Updated  Condition
	Machines []Machine
}

// Condition is one of an object's status conditions.
type Condition struct {
	Status, Reason, Message string
	Since                   time.Time
}

// Machine is a Cluster API Machine.
type Machine struct {
	Name, ProviderID, NodeName string
	BootstrapSecret            string
	Custom, Deleting           bool
	// Since is when it was created or, if it is being deleted, when that began.
	Since       time.Time
	NodeHealthy Condition
	Plan        *Plan
}

// Tier is a machine's place in the order in which Rancher's planner works.
type Tier int

// The tiers, earliest first.
const (
	TierBootstrap Tier = iota
	TierEtcd
	TierControlPlane
	TierWorker
	TierWindows
)

func (t Tier) String() string {
	return [...]string{"bootstrap", "etcd", "control plane", "worker", "Windows worker"}[t]
}

// Plan is the state of a machine's plan. The plan itself holds credentials and is not kept.
type Plan struct {
	Tier Tier
	// Written is false while the planner has not reached the machine.
	Written bool
	InSync  bool
	// Running is known from Rancher 2.15 on.
	Running         bool
	Failed          bool
	Failures        int
	UnhealthyProbes []string
	Updated         time.Time
}
