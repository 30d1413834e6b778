package rancher

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/nodegroup"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

// missedRefreshes is how many intervals may pass without a refresh before refreshing counts as stopped.
const missedRefreshes = 2

// refreshSteps bring Rancher's cache up to date.
var refreshSteps = []string{
	"1. In Rancher, edit the cluster and save it unchanged, which forces a refresh.",
	"2. Let Terraform alone own the node groups: Rancher leaves them alone while spec.eksConfig.nodeGroups is null. " +
		"An empty list deletes them all.",
	"3. As a last resort, detach the cluster from Rancher and import it again. " +
		"It gets a new id, and loses its Rancher projects, role bindings and kubeconfigs.",
}

func refreshRemedy(lead string) []string { return append([]string{lead}, refreshSteps...) }

func judgeEKS(in checks.Input) []*finding.Draft {
	eks := in.Rancher.EKS
	syncFailure := syncError(eks.Updated)
	drafts := finding.List(syncFailure)
	views := groupViews(in)
	for _, view := range views {
		stale, threat := staleCache(in, view), specThreat(eks, view)
		// While Rancher has nothing of its own to apply, a refresh copies AWS into the spec as well.
		refreshIsDue := stale != nil && stale.Verdict == finding.Pending
		if threat != nil && refreshIsDue && eks.Settled {
			threat.Verdict, threat.CausedBy = finding.Pending, stale.Code
		}
		if stale != nil && syncFailure != nil {
			stale.CausedBy = syncFailure.Code
		}
		for _, d := range finding.List(stale, threat) {
			d.Table = view.Table()
			drafts = append(drafts, d.On(eks.Name+"/"+view.Terraform.Name))
		}
	}
	if len(drafts) > 0 {
		return drafts
	}
	updating := stillUpdating(in, eks.Updated, eks.Failure, refreshRemedy("Mildest first:")...)
	return finding.List(cmp.Or(updating, eksAgrees(eks, len(views))))
}

func eksAgrees(eks *evidence.RancherEKS, groups int) *finding.Draft {
	if groups == 0 {
		return finding.RancherAgrees.New("Rancher reports no error for %s", eks.Name).
			WithNotes("No node group was compared: the state has none. Add --aws to compare Rancher's view with AWS.")
	}
	d := finding.RancherAgrees.New("Rancher's view of %s is true", prose.Count(groups, "node group"))
	if !eks.AWSRead {
		d.WithNotes("Without --aws, Rancher's cache was compared " +
			"with Terraform's state and the cluster's Nodes, not with AWS.")
	}
	return d
}

func syncError(updated evidence.Condition) *finding.Draft {
	switch {
	case updated.Status != "False" || !strings.HasPrefix(updated.Message, "[Syncing error"):
		return nil
	case strings.HasPrefix(updated.Message, "[Syncing error: syncing failed]"):
		return finding.RancherSyncError.New("Rancher cannot read the cluster from AWS, so its view is frozen").
			WithDetails(updated.Message).
			WithRemedy(refreshRemedy("Check the cluster's cloud credential in Rancher. If that is sound:")...)
	}
	return finding.RancherSyncError.New("Rancher reports an error from the cluster's node groups").
		WithDetails(updated.Message).WithRemedy("Fix what the error names; Rancher clears it at its next refresh.")
}

// groupViews covers the state's groups and, with --aws, any other that AWS or Rancher's cache has.
func groupViews(in checks.Input) []nodegroup.View {
	eks := in.Rancher.EKS
	var views []nodegroup.View
	for _, group := range in.Nodes.Groups {
		if group.Terraform.Cluster == eks.Name {
			views = append(views, nodegroup.NewView(in.Evidence, group))
		}
	}
	if !eks.AWSRead {
		return views
	}
	for _, other := range slices.Concat(eks.AWS, eks.Cache) {
		if slices.ContainsFunc(views, func(view nodegroup.View) bool { return view.Terraform.Name == other.Name }) {
			continue
		}
		aws := nodegroup.Find(eks.AWS, other.Name)
		views = append(views, nodegroup.NewView(in.Evidence, &evidence.NodeGroup{
			Terraform: evidence.NodeGroupSpec{Cluster: eks.Name, Name: other.Name}, AWS: aws, AWSMissing: aws == nil,
		}))
	}
	return views
}

// actual returns the group as it is, and who says so.
func actual(view nodegroup.View) (spec evidence.NodeGroupSpec, source string) {
	if view.AWS != nil {
		return *view.AWS, "AWS"
	}
	spec = view.Intended()
	if len(view.Unready) == 0 && len(view.Ready) > 0 {
		spec.Desired = new(len(view.Ready))
	}
	return spec, "the cluster"
}

func staleCache(in checks.Input, view nodegroup.View) *finding.Draft {
	eks, name := in.Rancher.EKS, view.Terraform.Name
	truth, source := actual(view)
	var d *finding.Draft
	switch {
	case view.AWSMissing && view.RancherCache != nil:
		d = finding.RancherCacheStale.New("Rancher's cache has node group %s, which AWS does not", name)
	case view.AWSMissing, truth.Status == "DELETING":
		return nil
	case view.RancherCache == nil:
		d = finding.RancherCacheStale.New("Rancher's cache lacks node group %s", name)
	default:
		differences := nodegroup.Differences(truth, *view.RancherCache)
		if differences == "" {
			return nil
		}
		d = finding.RancherCacheStale.New("Rancher's cache disagrees with %s on the %s of node group %s",
			source, differences, name)
	}
	if !eks.Refreshed.IsZero() {
		d.WithDetails(fmt.Sprintf("Rancher last tried to refresh %s, and does so every %s.",
			in.Ago(eks.Refreshed), prose.Duration(eks.Interval)))
	}
	since := cmp.Or(view.Changed, in.Started)
	// A group that shrank has left no date, unless AWS gives one.
	if view.AWS == nil && isSmaller(truth, view.RancherCache) {
		since = in.Started
	}
	refreshStopped := !eks.Refreshed.IsZero() && in.Now.Sub(eks.Refreshed) > missedRefreshes*eks.Interval
	if in.Now.Sub(since) <= eks.Interval && !refreshStopped {
		d.Code, d.Verdict = finding.RancherConverging, finding.RancherConverging.Verdict
	}
	return d.WithRemedy(refreshRemedy("Mildest first:")...)
}

func isSmaller(group evidence.NodeGroupSpec, cache *evidence.NodeGroupSpec) bool {
	return cache != nil && group.Desired != nil && cache.Desired != nil && *group.Desired < *cache.Desired
}

// specThreat finds what Rancher would do to one of Terraform's groups at its next reconcile.
func specThreat(eks *evidence.RancherEKS, view nodegroup.View) *finding.Draft {
	want := view.Intended()
	if !eks.Managed || want.Address == "" {
		return nil
	}
	const fix = "Do not save the cluster in Rancher as it is. " +
		"Let Terraform alone own the node groups by setting spec.eksConfig.nodeGroups to null " +
		"(an empty list deletes them all), or make Rancher's list match Terraform's."
	if view.RancherSpec == nil {
		return finding.RancherWouldDelete.New(
			"Rancher manages the node groups and its spec lacks %s, so its next update would delete that group", want.Name).
			WithRemedy(fix)
	}
	if differences := nodegroup.Differences(want, *view.RancherSpec); differences != "" {
		return finding.RancherWouldRevert.New(
			"Rancher's spec has another %s for node group %s, so its next update would undo Terraform's change",
			differences, want.Name).WithRemedy(fix)
	}
	return nil
}
