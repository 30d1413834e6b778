// Package nodes checks each EKS managed node group in state. The group's Nodes must be ready, within its bounds and on
// its Kubernetes version. With --aws, the group in AWS must also be healthy and match state. Start at Check.
package nodes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/nodegroup"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// Check judges each node group in state.
func Check(in checks.Input) []*finding.Draft {
	if !in.Nodes.WasRead() {
		return finding.List(finding.FromReadStatus(in.Nodes.ReadStatus))
	}
	var drafts []*finding.Draft
	reported := map[string]bool{}
	for _, group := range in.Nodes.Groups {
		cluster := group.Terraform.Cluster
		if d := wrongCluster(in, group); d != nil {
			if !reported[cluster] {
				reported[cluster] = true
				drafts = append(drafts, d.On(cluster).In(group.Cluster))
			}
			continue
		}
		view := nodegroup.NewView(in.Evidence, group)
		d := judgeAWS(in, view)
		if d == nil {
			d = judgeNodes(in, view)
		}
		if d.Verdict != finding.Pass {
			d.Table = view.Table()
		}
		subject := cluster + "/" + group.Terraform.Name
		drafts = append(drafts, d.On(subject).In(group.Cluster))
		if group.AWSProblem != nil {
			drafts = append(drafts, finding.FromProblem(group.AWSProblem).On(subject).In(group.Cluster))
		}
	}
	return drafts
}

// wrongCluster reports that rollcall did not reach the group's EKS cluster, so that its Nodes cannot be judged.
// Otherwise it returns nil.
func wrongCluster(in checks.Input, group *evidence.NodeGroup) *finding.Draft {
	name, cluster := group.Terraform.Cluster, group.Cluster
	if cluster == nil {
		return finding.WrongCluster.New("No kube context is known to point at EKS cluster %s", name).
			WithRemedy("Name it in .rollcall.yaml: contexts: {" + name + ": KUBE_CONTEXT}.")
	}
	at := slices.IndexFunc(in.State.EKS, func(eks evidence.EKSCluster) bool { return eks.Name == name })
	if at >= 0 && cluster.HasEndpoint(in.State.EKS[at].Endpoint) {
		return nil
	}
	if in.Identity.IsWrongCluster(cluster) || at >= 0 && !mayBeProxy(in, cluster) {
		return finding.WrongCluster.New("Cluster %s does not look like EKS cluster %s", cluster.Name, name).
			WithRemedy("Point --kubeconfig or --context at the cluster that this state manages.")
	}
	return nil
}

// mayBeProxy reports whether a cluster whose address differs from the endpoint in state may be the right cluster behind
// a proxy. The address must not be an EKS endpoint, and the Nodes, if they were read, must include some from a group in
// state.
func mayBeProxy(in checks.Input, cluster *evidence.Cluster) bool {
	hasMembers := slices.ContainsFunc(in.Nodes.Groups, func(group *evidence.NodeGroup) bool {
		return group.Cluster == cluster && len(nodegroup.Members(group)) > 0
	})
	return !cluster.OnEKS() && (hasMembers || !cluster.Nodes.Done)
}

// judgeAWS reports a group that AWS lacks, reports as unhealthy, or has with other settings than state. It returns nil
// if the group is fine or AWS was not asked.
func judgeAWS(in checks.Input, view nodegroup.View) *finding.Draft {
	want, aws := view.Intended(view.AWS), view.AWS
	if view.AWSMissing {
		return finding.NodeGroupMissing.New("AWS has no node group %s in cluster %s", want.Name, want.Cluster).
			WithRemedy(remedy.ApplyDifference(in.Terraform()))
	}
	if aws == nil {
		return nil
	}
	describe := remedy.Command("aws", "eks", "describe-nodegroup",
		"--cluster-name", want.Cluster, "--nodegroup-name", want.Name)
	differences := nodegroup.Differences(want, *aws)
	switch {
	case len(aws.Issues) > 0 || aws.Status == "DEGRADED" || strings.HasSuffix(aws.Status, "_FAILED"):
		return finding.NodeGroupUnhealthy.New("AWS reports node group %s as %s, with %s",
			want.Name, aws.Status, prose.Count(len(aws.Issues), "health issue")).
			WithDetails(aws.Issues...).WithRemedy("Fix what AWS reports:", describe)
	case aws.Status != "ACTIVE":
		d := finding.NodeGroupUnhealthy.New("AWS reports node group %s as %s", want.Name, aws.Status).
			WithRemedy("See what it is doing:", describe)
		since := view.ChangedAtLatest
		if !aws.StatusSince.IsZero() {
			// An update that is still replacing Nodes is not stuck.
			since = checks.Latest(aws.StatusSince, view.Changed)
		}
		return in.WithNodeGrace(d, since, finding.NodeGroupConverging)
	case differences != "":
		return finding.NodeGroupDiffers.New("AWS and Terraform disagree on the %s of node group %s",
			differences, want.Name).
			WithRemedy(restore(in, want, *aws))
	}
	return nil
}

// restore returns the remedy for a group that was changed in AWS. If the minimum or maximum size differs, it adds a
// caution: scheduled scaling that this state does not declare may have changed them, and an apply would then start or
// stop Nodes.
func restore(in checks.Input, want, aws evidence.NodeGroupSpec) string {
	apply := remedy.ApplyDifference(in.Terraform())
	if nodegroup.Differences(want, evidence.NodeGroupSpec{Min: aws.Min, Max: aws.Max}) == "" {
		return apply
	}
	return "If scheduled scaling changes the minimum or maximum size, declare it in this state as aws_autoscaling_schedule, " +
		"and do not apply while it is in force. Otherwise, " + apply
}

// judgeNodes compares the group's Nodes with the size and version that the group should have.
func judgeNodes(in checks.Input, view nodegroup.View) *finding.Draft {
	want := view.Terraform
	if !view.NodesRead {
		return finding.FromUnread(view.Cluster.Nodes, "The Nodes of cluster "+view.Cluster.Name)
	}
	if mismatch := nodesMismatch(view); mismatch != "" {
		d := finding.NodesDiffer.New("Node group %s %s", want.Name, mismatch).
			WithRemedy("Check its Nodes, and the activity of its Auto Scaling group:",
				remedy.Kubectl(view.Cluster, "", "get", "nodes", "-l", nodegroup.Label+"="+want.Name))
		if len(view.Unready) > 0 {
			d.WithDetails("Not ready: " + prose.List(view.Unready))
		}
		return in.WithNodeGrace(d, mismatchSince(view), finding.NodeGroupConverging)
	}
	minimum, maximum := view.Bounds()
	d := finding.NodeGroupAgrees.New("%s, within %s to %s",
		prose.Count(len(view.Ready), "ready node"), nodegroup.Size(minimum), nodegroup.Size(maximum))
	if view.AWS != nil {
		d.Summary += ", matching AWS"
	}
	if schedules := view.SchedulesChangingBounds(); len(schedules) > 0 {
		d.WithNotes("The bounds take into account " + prose.List(schedules) + ".")
	}
	if hasCustomAMI(view) && len(view.Versions) > 0 {
		d.WithNotes("Its custom AMI decides the version of Kubernetes, so the Nodes' " + view.Versions[0] +
			" was not compared with the group's.")
	}
	return d
}

func hasCustomAMI(view nodegroup.View) bool {
	return view.Terraform.CustomAMI || view.AWS != nil && view.AWS.CustomAMI
}

// nodesMismatch returns a phrase that says how the ready Nodes differ from what the group should have, or "" if they do
// not.
func nodesMismatch(view nodegroup.View) string {
	minimum, maximum := view.Bounds()
	version, ready := view.Terraform.Version, len(view.Ready)
	has := "has " + prose.Count(ready, "ready node")
	runs := "runs Kubernetes " + strings.Join(view.Versions, " and ")
	isOtherVersion := func(other string) bool { return other != version }
	switch {
	case minimum != nil && ready < *minimum:
		return fmt.Sprintf("%s, below its minimum of %d", has, *minimum)
	case maximum != nil && ready > *maximum:
		return fmt.Sprintf("%s, above its maximum of %d", has, *maximum)
	case view.AWS != nil && view.AWS.Desired != nil && ready != *view.AWS.Desired:
		return fmt.Sprintf("%s, where AWS wants %d", has, *view.AWS.Desired)
	case hasCustomAMI(view) && len(view.Versions) > 1:
		return runs + ", so not all of its Nodes have its custom AMI"
	case !hasCustomAMI(view) && version != "" && slices.ContainsFunc(view.Versions, isOtherVersion):
		return runs + ", where Terraform has " + version
	}
	return ""
}

// mismatchSince returns when the mismatch began, or the zero time if that is not known. A missing Node leaves no
// timestamp. Neither does a reduction of the desired size in AWS, for which the latest possible time is used.
func mismatchSince(view nodegroup.View) time.Time {
	wanted, _ := view.Bounds()
	if view.AWS != nil {
		wanted = view.AWS.Desired
	}
	switch {
	case wanted != nil && len(view.Ready)+len(view.Unready) < *wanted:
		return time.Time{}
	case wanted != nil && view.AWS != nil && len(view.Ready) > *wanted:
		return view.ChangedAtLatest
	}
	return view.Changed
}
