// Package nodegroup compares what Terraform, AWS, the cluster and Rancher say about an EKS managed node group. The nodes
// and rancher checks share it. Start with NewView.
package nodegroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
)

// Label names a Node's managed node group. Nodes from Karpenter, EKS Auto Mode and Fargate do not have it.
const Label = "eks.amazonaws.com/nodegroup"

// View holds what each system says about one node group.
type View struct {
	*evidence.NodeGroup
	// RancherCache and RancherSpec are nil if Rancher does not have the group.
	RancherCache, RancherSpec *evidence.NodeGroupSpec
	// NodesRead means that the cluster's Nodes were read. Ready, Unready and Versions are empty otherwise.
	NodesRead bool
	// Ready and Unready name the group's Nodes. Versions lists the minor Kubernetes versions of the ready Nodes.
	Ready, Unready, Versions []string
	// Changed is when state or the group's Nodes last changed.
	Changed time.Time
	// ChangedAtLatest is the latest time at which the group can have last changed. Unlike Changed, it allows for changes that
	// leave no timestamp, such as a deleted Node or a new size in AWS.
	ChangedAtLatest time.Time
}

// NewView collects what each system says about a group.
func NewView(ev *evidence.Evidence, group *evidence.NodeGroup) View {
	view := View{NodeGroup: group, Changed: ev.State.Written}
	eks := ev.Rancher.EKS
	if eks != nil && eks.Name == group.Terraform.Cluster {
		view.RancherCache, view.RancherSpec = Find(eks.Cache, group.Terraform.Name), Find(eks.Spec, group.Terraform.Name)
	}
	view.NodesRead = group.Cluster != nil && group.Cluster.Nodes.Done
	if view.NodesRead {
		view.addNodes()
	}
	// AWS advances its modification time even when nothing changes, so a time after the start of the verification is not
	// used.
	undated := ev.Started
	aws := group.AWS
	if aws != nil && !aws.Modified.IsZero() && aws.Modified.Before(undated) {
		undated = aws.Modified
	}
	view.ChangedAtLatest = checks.Latest(view.Changed, undated)
	return view
}

func (v *View) addNodes() {
	for _, node := range Members(v.NodeGroup) {
		v.Changed = checks.Latest(v.Changed, node.Created, node.Changed)
		if !node.Ready {
			v.Unready = append(v.Unready, node.Name)
			continue
		}
		v.Ready = append(v.Ready, node.Name)
		version := minorVersion(node.Version)
		if version != "" && !slices.Contains(v.Versions, version) {
			v.Versions = append(v.Versions, version)
		}
	}
	slices.Sort(v.Versions)
}

// Members returns the Nodes of a group. The group's Cluster must not be nil.
func Members(group *evidence.NodeGroup) []evidence.Node {
	return slices.DeleteFunc(slices.Clone(group.Cluster.Nodes.Value), func(node evidence.Node) bool {
		return node.Labels[Label] != group.Terraform.Name
	})
}

func minorVersion(version string) string {
	parts := strings.Split(strings.TrimPrefix(version, "v"), ".")
	if len(parts) >= 2 {
		return parts[0] + "." + parts[1]
	}
	return ""
}

// Table has a heading, and a row for each system that knows the group.
func (v View) Table() [][]string {
	rows := [][]string{{"view", "min", "nodes", "max", "version", "launch template", "status"}}
	add := func(name string, spec *evidence.NodeGroupSpec) {
		if spec == nil {
			return
		}
		template := strings.TrimSuffix(spec.Template+":"+spec.TemplateVersion, ":")
		rows = append(rows, []string{
			name, Size(spec.Min), Size(spec.Desired), Size(spec.Max),
			cmp.Or(spec.Version, unset), cmp.Or(template, unset), cmp.Or(spec.Status, unset),
		})
	}
	if v.Terraform.Address != "" {
		add("Terraform", &v.Terraform)
	}
	add("AWS", v.AWS)
	if v.NodesRead {
		add("Cluster", &evidence.NodeGroupSpec{
			Desired: new(len(v.Ready)),
			Version: strings.Join(v.Versions, ", "),
			Status:  fmt.Sprintf("%d not ready", len(v.Unready)),
		})
	}
	add("Rancher cache", v.RancherCache)
	add("Rancher spec", v.RancherSpec)
	return rows
}
