// Package nodegroup sets side by side what Terraform, AWS, the cluster and Rancher say of an EKS node group.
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

// Label is on the Nodes of managed groups only, not on Karpenter's, Auto Mode's or Fargate's.
const Label = "eks.amazonaws.com/nodegroup"

// View is every system's idea of one node group.
type View struct {
	*evidence.NodeGroup
	// RancherCache and RancherSpec are nil where Rancher lacks the group.
	RancherCache, RancherSpec *evidence.NodeGroupSpec
	// NodesRead means that Ready, Unready and Versions say something.
	NodesRead bool
	// Ready and Unready name its Nodes, and Versions are the ready ones' minor versions.
	Ready, Unready, Versions []string
	// Changed is when state or the group's Nodes last changed.
	Changed time.Time
	// ChangedBy also allows for a change that has left no date, such as a Node that is gone or a new
	// size in AWS. The group has been as it is since then at the latest.
	ChangedBy time.Time
}

// NewView gathers the views of a group.
func NewView(ev *evidence.Evidence, group *evidence.NodeGroup) View {
	view := View{NodeGroup: group, Changed: ev.State.Written}
	if eks := ev.Rancher.EKS; eks != nil && eks.Name == group.Terraform.Cluster {
		view.RancherCache, view.RancherSpec = Find(eks.Cache, group.Terraform.Name), Find(eks.Spec, group.Terraform.Name)
	}
	view.NodesRead = group.Cluster != nil && group.Cluster.Nodes.Done
	if view.NodesRead {
		view.addNodes()
	}
	// AWS's own date advances by itself, so it counts only up to when the verification began.
	undated := ev.Started
	if aws := group.AWS; aws != nil && !aws.Modified.IsZero() && aws.Modified.Before(undated) {
		undated = aws.Modified
	}
	view.ChangedBy = checks.Latest(view.Changed, undated)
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
		if version := minorVersion(node.Version); version != "" && !slices.Contains(v.Versions, version) {
			v.Versions = append(v.Versions, version)
		}
	}
	slices.Sort(v.Versions)
}

// Members returns the Nodes of a group that has a cluster.
func Members(group *evidence.NodeGroup) []evidence.Node {
	return slices.DeleteFunc(slices.Clone(group.Cluster.Nodes.Value), func(node evidence.Node) bool {
		return node.Labels[Label] != group.Terraform.Name
	})
}

func minorVersion(version string) string {
	if parts := strings.Split(strings.TrimPrefix(version, "v"), "."); len(parts) >= 2 {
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
