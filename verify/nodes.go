package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
)

// groupLabel is on the Nodes of managed groups only, not on Karpenter's, Auto Mode's or Fargate's.
const groupLabel = "eks.amazonaws.com/nodegroup"

func (j *judge) nodes() []*draft {
	if !j.Nodes.Read() {
		return unread(j.Nodes.Link)
	}
	var drafts []*draft
	said := map[string]bool{}
	for _, group := range j.Nodes.Groups {
		if d := j.placeGroup(group); d != nil {
			if !said[group.Terraform.Cluster] {
				said[group.Terraform.Cluster] = true
				drafts = append(drafts, d.on(group.Terraform.Cluster).in(group.Cluster))
			}
			continue
		}
		view := j.viewOf(group)
		found := []*draft{j.nodeGroup(view)}
		if found[0].Verdict != Pass {
			found[0].Table = view.table()
		}
		if group.AWSProblem != nil {
			found = append(found, unreadable(group.AWSProblem))
		}
		for _, d := range found {
			drafts = append(drafts, d.on(group.Terraform.Cluster+"/"+group.Terraform.Name).in(group.Cluster))
		}
	}
	return drafts
}

// placeGroup says why a group's Nodes cannot be judged, or is nil.
func (j *judge) placeGroup(group *evidence.NodeGroup) *draft {
	name, cluster := group.Terraform.Cluster, group.Cluster
	if cluster == nil {
		return codeWrongPlace.say("No kube context is known to lead to EKS cluster %s", name).
			mend(fmt.Sprintf("Name it in .rollcall.yaml: contexts: {%s: KUBE_CONTEXT}.", name))
	}
	at := slices.IndexFunc(j.State.EKS, func(eks evidence.EKSCluster) bool { return eks.Name == name })
	if at >= 0 && cluster.At(j.State.EKS[at].Endpoint) {
		return nil
	}
	hasOurs := slices.ContainsFunc(j.Nodes.Groups, func(other *evidence.NodeGroup) bool {
		return other.Cluster == cluster && len(members(other)) > 0
	})
	misplaced := slices.ContainsFunc(j.Releases, func(release *evidence.Release) bool { return release.Cluster == cluster && j.misplaced[release] })
	if misplaced || at >= 0 && (cluster.OnEKS() || !hasOurs) {
		return codeWrongPlace.say("Cluster %s does not look like EKS cluster %s", cluster.Name, name).
			mend("Point --kubeconfig or --context at the cluster that this state manages.")
	}
	return nil
}

func members(group *evidence.NodeGroup) []evidence.Node {
	return slices.DeleteFunc(slices.Clone(group.Cluster.Nodes.Value), func(node evidence.Node) bool { return node.Labels[groupLabel] != group.Terraform.Name })
}

// groupView is every system's idea of one node group.
type groupView struct {
	*evidence.NodeGroup
	cache, spec *evidence.NodeGroupSpec
	ready       []evidence.Node
	unready     []string
	versions    []string
	// moved is the last time that anything about the group is known to have changed.
	moved time.Time
}

func (j *judge) viewOf(group *evidence.NodeGroup) groupView {
	view := groupView{NodeGroup: group, moved: j.State.Written}
	if group.AWS != nil {
		view.moved = latest(view.moved, group.AWS.Modified)
	}
	if eks := j.Rancher.EKS; eks != nil && eks.Name == group.Terraform.Cluster {
		view.cache, view.spec = findGroup(eks.Cache, group.Terraform.Name), findGroup(eks.Spec, group.Terraform.Name)
	}
	if group.Cluster == nil {
		return view
	}
	for _, node := range members(group) {
		view.moved = latest(view.moved, node.Created, node.Changed)
		if !node.Ready {
			view.unready = append(view.unready, node.Name)
			continue
		}
		view.ready = append(view.ready, node)
		if version := minorVersion(node.Version); version != "" && !slices.Contains(view.versions, version) {
			view.versions = append(view.versions, version)
		}
	}
	slices.Sort(view.versions)
	return view
}

func findGroup(groups []evidence.NodeGroupSpec, name string) *evidence.NodeGroupSpec {
	if at := slices.IndexFunc(groups, func(group evidence.NodeGroupSpec) bool { return group.Name == name }); at >= 0 {
		return &groups[at]
	}
	return nil
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func minorVersion(version string) string {
	if parts := strings.Split(strings.TrimPrefix(version, "v"), "."); len(parts) >= 2 {
		return parts[0] + "." + parts[1]
	}
	return ""
}

// overdue reports whether something has stood for longer than the grace. With no date, it has
// stood at least since we first looked.
func (j *judge) overdue(since time.Time) bool {
	return j.Now.Sub(cmp.Or(since, j.Started)) >= j.policy.NodeGrace
}

// unlessRecent turns a failure into the given pending code while it is within the grace.
func (j *judge) unlessRecent(d *draft, since time.Time, pending code) *draft {
	if !j.overdue(since) {
		d.Code, d.Verdict = pending.name, pending.verdict
		d.note(fmt.Sprintf("This fails once it has stood for %s (--node-grace).", span(j.policy.NodeGrace)))
	} else if !since.IsZero() {
		d.Summary += ", for " + span(j.Now.Sub(since))
	}
	return d
}

func (j *judge) nodeGroup(view groupView) *draft {
	want, aws := view.Terraform, view.AWS
	apply := []string{"Terraform sees this difference, so an apply mends it:", j.applyCommand()}
	if view.AWSMissing {
		return codeGroupMissing.say("AWS has no node group %s in cluster %s", want.Name, want.Cluster).mend(apply...)
	}
	if aws != nil {
		differences := specDifferences(want, *aws, false)
		inspect := command("aws", "eks", "describe-nodegroup", "--cluster-name", want.Cluster, "--nodegroup-name", want.Name)
		switch {
		case len(aws.Issues) > 0 || aws.Status == "DEGRADED" || strings.HasSuffix(aws.Status, "_FAILED"):
			return codeGroupUnhealthy.say("AWS reports node group %s as %s, with %s", want.Name, aws.Status, count(len(aws.Issues), "health issue")).
				detail(aws.Issues...).mend("Mend what AWS reports:", inspect)
		case aws.Status != "ACTIVE":
			return j.unlessRecent(codeGroupUnhealthy.say("AWS reports node group %s as %s", want.Name, aws.Status).mend("See what it is doing:", inspect), view.moved, codeGroupConverging)
		case len(differences) > 0:
			return codeGroupDiffers.say("AWS and Terraform disagree on the %s of node group %s", strings.Join(differences, " and "), want.Name).mend(apply...)
		}
	}
	if problem := view.nodesProblem(); problem != "" {
		d := codeNodesDiffer.say("Node group %s %s", want.Name, problem).
			mend("Look at its Nodes, and at the activity of its Auto Scaling group:", kubectl(view.Cluster, "", "get", "nodes", "-l", groupLabel+"="+want.Name))
		if len(view.unready) > 0 {
			d.detail("Not ready: " + some(view.unready))
		}
		return j.unlessRecent(d, view.since(), codeGroupConverging)
	}
	d := codeGroupAgrees.say("%s, within %s to %s", count(len(view.ready), "ready node"), size(want.Min), size(want.Max))
	if aws != nil {
		d.Summary += ", as AWS has it"
	}
	return d
}

// since is when the Nodes came to be as they are. A Node that is absent has left no date.
func (v groupView) since() time.Time {
	wanted := v.Terraform.Min
	if v.AWS != nil {
		wanted = v.AWS.Desired
	}
	if wanted != nil && len(v.ready)+len(v.unready) < *wanted {
		return time.Time{}
	}
	return v.moved
}

func (v groupView) nodesProblem() string {
	want, ready := v.Terraform, len(v.ready)
	switch {
	case want.Min != nil && ready < *want.Min:
		return fmt.Sprintf("has %s, below its minimum of %d", count(ready, "ready node"), *want.Min)
	case want.Max != nil && ready > *want.Max:
		return fmt.Sprintf("has %s, above its maximum of %d", count(ready, "ready node"), *want.Max)
	case v.AWS != nil && v.AWS.Desired != nil && ready != *v.AWS.Desired:
		return fmt.Sprintf("has %s, where AWS wants %d", count(ready, "ready node"), *v.AWS.Desired)
	case want.Version != "" && slices.ContainsFunc(v.versions, func(version string) bool { return version != want.Version }):
		return fmt.Sprintf("runs Kubernetes %s, where Terraform has %s", strings.Join(v.versions, " and "), want.Version)
	}
	return ""
}

// specDifferences names the settings that both views have and disagree on. The desired size is
// an autoscaler's to change, so it counts only between views that should be copies.
func specDifferences(a, b evidence.NodeGroupSpec, withDesired bool) []string {
	var names []string
	add := func(name, x, y string) {
		if x != y && x != "" && y != "" && x != absent && y != absent {
			names = append(names, name)
		}
	}
	add("minimum size", size(a.Min), size(b.Min))
	if withDesired {
		add("desired size", size(a.Desired), size(b.Desired))
	}
	add("maximum size", size(a.Max), size(b.Max))
	add("version", a.Version, b.Version)
	add("launch template", a.Template, b.Template)
	// $Latest and $Default name no version that could be compared.
	if !strings.HasPrefix(a.TemplateVersion, "$") && !strings.HasPrefix(b.TemplateVersion, "$") {
		add("launch template version", a.TemplateVersion, b.TemplateVersion)
	}
	return names
}

const absent = "-"

func size(n *int) string {
	if n == nil {
		return absent
	}
	return strconv.Itoa(*n)
}

func (v groupView) table() [][]string {
	rows := [][]string{{"view", "min", "nodes", "max", "version", "launch template", "status"}}
	add := func(name string, spec *evidence.NodeGroupSpec) {
		if spec != nil {
			template := strings.TrimSuffix(spec.Template+":"+spec.TemplateVersion, ":")
			rows = append(rows, []string{name, size(spec.Min), size(spec.Desired), size(spec.Max), cmp.Or(spec.Version, absent), cmp.Or(template, absent), cmp.Or(spec.Status, absent)})
		}
	}
	if v.Terraform.Address != "" {
		add("Terraform", &v.Terraform)
	}
	add("AWS", v.AWS)
	if v.Cluster != nil {
		ready := len(v.ready)
		add("Cluster", &evidence.NodeGroupSpec{Desired: &ready, Version: strings.Join(v.versions, ", "), Status: fmt.Sprintf("%d not ready", len(v.unready))})
	}
	add("Rancher cache", v.cache)
	add("Rancher spec", v.spec)
	return rows
}
