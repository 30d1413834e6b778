package evidence

import "time"

// Nodes holds the EKS managed node groups that the pods run on.
type Nodes struct {
	ReadStatus
	Groups []*NodeGroup
}

// NodeGroup is one aws_eks_node_group, as Terraform's state and AWS describe it.
type NodeGroup struct {
	// Terraform is the group as state describes it.
	Terraform NodeGroupSpec
	// Cluster is nil when rollcall found no kube context that leads to the group's EKS cluster.
	Cluster *Cluster
	// AWS is the group as the EKS API describes it. It is nil without --aws, when AWS has no such group (AWSMissing),
	// and when the request failed (AWSProblem).
	AWS        *NodeGroupSpec
	AWSMissing bool
	AWSProblem *Problem
}

// NodeGroupSpec is a node group as Terraform, AWS or Rancher describes it. A nil or empty field is one that the
// description does not set.
type NodeGroupSpec struct {
	Address               string
	Cluster, Region, Name string
	Min, Desired, Max     *int
	Version               string
	// Template and TemplateVersion identify the EC2 launch template.
	Template, TemplateVersion string
	Status                    string
	Issues                    []string
	// CustomAMI means that the launch template names its own machine image. The image then decides the kubelet's
	// version.
	CustomAMI bool
	// Schedules lists the scheduled actions in state that resize the group.
	Schedules []ScalingSchedule
	// StatusSince is when AWS began to create or update the group, if it says.
	StatusSince time.Time
	// Modified is the modification time that AWS reports. It is never earlier than the last change, but AWS also
	// advances it when nothing has changed.
	Modified time.Time
}

// ScalingSchedule is an aws_autoscaling_schedule. Min or Max is nil if the schedule does not change it.
type ScalingSchedule struct {
	Address  string
	Min, Max *int
}

// RancherRefreshAnnotation holds the time at which Rancher last tried to read a hosted cluster from its cloud provider.
const RancherRefreshAnnotation = "clusters.management.cattle.io/ke-last-refresh"

// Rancher is what a Rancher management cluster says about one of the clusters that it manages. Rancher calls such a
// cluster "downstream".
type Rancher struct {
	ReadStatus
	ID, Name string
	// Management is the cluster that Rancher's objects live in.
	Management *Cluster
	// EKS is set for an EKS cluster, and RKE for a cluster that Rancher provisions itself.
	EKS *RancherEKS
	RKE *RancherRKE
	// Nodes holds the Nodes of the downstream cluster. NodesProblem says why they could not be listed.
	Nodes        []Node
	NodesProblem *Problem
	Downstream   *Cluster
}

// RancherEKS is what Rancher knows about an EKS cluster. Rancher keeps two lists of node groups: the groups that it
// wants (Spec), and the groups that it last saw in AWS (Cache).
type RancherEKS struct {
	Name, Region string
	// Imported means that Rancher did not create the cluster, and so would not delete it.
	Imported bool
	// ManagedTemplate is the ID of the launch template that Rancher created for its own node groups.
	ManagedTemplate string
	// Managed means that Rancher enforces Spec, and deletes any node group that Spec does not list.
	Managed     bool
	Spec, Cache []NodeGroupSpec
	// Settled means that Rancher has finished applying Spec. Only then does it copy changes back from AWS.
	Settled bool
	// Refreshed is when Rancher last tried to refresh Cache, and Interval is how often it does so.
	Refreshed time.Time
	Interval  time.Duration
	// Updated is the condition of that name on Rancher's Cluster object.
	Updated Condition
	// Failure is the error message of Rancher's EKS operator, if it has one.
	Failure string
	// AWS lists all of the cluster's node groups in AWS. It is read only with --aws, and AWSRead says whether it was.
	AWS     []NodeGroupSpec
	AWSRead bool
}

// RancherRKE is a cluster whose machines Rancher provisions itself.
type RancherRKE struct {
	Namespace, Name string
	CloudProvider   string
	// DeletesMissingMachines means that the cluster has the annotation rke.cattle.io/delete-missing-custom-machines-after, with which
	// Rancher deletes a custom machine whose Node is gone.
	DeletesMissingMachines bool
	// Updated is the condition of that name on Rancher's Cluster object.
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
	// Custom means that the machine was registered by running Rancher's command on it, and not created by Rancher.
	Custom   bool
	Deleting bool
	// Since is when the machine was created or, if it is being deleted, when the deletion began.
	Since       time.Time
	NodeHealthy Condition
	Plan        *MachinePlan
}

// Tier is the group of machines that a machine is updated with. Rancher updates the tiers one after another.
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

// MachinePlan is the progress of a Rancher machine plan, which is the list of files and commands that Rancher's agent applies
// on one machine. The plan's content holds credentials, so rollcall does not keep it.
type MachinePlan struct {
	Tier Tier
	// Written means that Rancher has written a plan for the machine. It is false until the machine's turn comes.
	Written bool
	// InSync means that the agent has applied the current plan.
	InSync bool
	// Running means that the agent is applying the plan. Only Rancher 2.15 and later report that.
	Running         bool
	Failed          bool
	Failures        int
	UnhealthyProbes []string
	// Updated is when Rancher last changed the plan.
	Updated time.Time
}
