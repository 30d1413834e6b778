package rancher

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/nodegroup"
)

// missedRefreshes is how many refresh intervals may pass without a refresh before Rancher is considered to have stopped
// refreshing.
const missedRefreshes = 2

// judgeEKS checks both of Rancher's copies of an EKS cluster's node groups. The cache is what Rancher last read from
// AWS, and the spec is what Rancher enforces in AWS. A stale spec is dangerous, because Rancher will change AWS to
// match it.
func judgeEKS(in checks.Input) []*finding.Draft {
	eks := in.Rancher.EKS
	syncFailure := syncError(in.Rancher)
	drafts := finding.List(syncFailure)
	views := groupViews(in)
	for _, view := range views {
		stale, harm := staleCache(in, view), harmFromSpec(in, view)
		// When Rancher has no change of its own to apply, a refresh also copies AWS's values into the spec. The refresh
		// that the cache is waiting for will then correct the spec too.
		awaitsRefresh := stale != nil && stale.Verdict == finding.Pending
		if harm != nil && awaitsRefresh && eks.Settled {
			harm.Verdict, harm.CausedBy = finding.Pending, stale.Code
		}
		if stale != nil && syncFailure != nil {
			stale.CausedBy = syncFailure.Code
		}
		for _, d := range finding.List(stale, harm) {
			d.Table = view.Table()
			drafts = append(drafts, d.On(eks.Name+"/"+view.Terraform.Name))
		}
	}
	if len(drafts) > 0 {
		return drafts
	}
	known := slices.DeleteFunc(views, func(view nodegroup.View) bool { return !isKnown(view) })
	updating := stillUpdating(in, eks.Updated, eks.Failure, refreshCache(in.Rancher)...)
	return finding.List(cmp.Or(updating, eksAgrees(eks, len(known))))
}

// eksAgrees returns the passing finding. groups is the number of node groups that were compared.
func eksAgrees(eks *evidence.RancherEKS, groups int) *finding.Draft {
	if groups == 0 {
		return finding.RancherAgrees.New("Rancher reports no error for %s", eks.Name).
			WithNotes("No node group was compared: the state has none. Add --aws to compare Rancher's view with AWS.")
	}
	d := finding.RancherAgrees.New("Rancher's view of %s is accurate", prose.Count(groups, "node group"))
	if !eks.AWSRead {
		d.WithNotes("Without --aws, Rancher's cache was compared " +
			"with Terraform's state and the cluster's Nodes, not with AWS.")
	}
	return d
}

// syncError reports an error from Rancher's last refresh from AWS, or returns nil.
func syncError(r evidence.Rancher) *finding.Draft {
	updated := r.EKS.Updated
	switch {
	case updated.Status != "False" || !strings.HasPrefix(updated.Message, "[Syncing error"):
		return nil
	case strings.HasPrefix(updated.Message, "[Syncing error: syncing failed]"):
		return finding.RancherSyncError.New("Rancher cannot read the cluster from AWS, so its view is frozen").
			WithDetails(updated.Message).
			WithRemedy(slices.Insert(refreshCache(r), 0, "First check the cluster's cloud credential in Rancher.")...)
	}
	return finding.RancherSyncError.New("Rancher reports an error from the cluster's node groups").
		WithDetails(updated.Message).WithRemedy("Fix what the error names; Rancher clears it at its next refresh.")
}

// groupViews returns a view of each node group that is in state or in Rancher's spec. With --aws, it includes the
// groups that are only in AWS or in Rancher's cache.
func groupViews(in checks.Input) []nodegroup.View {
	eks := in.Rancher.EKS
	var views []nodegroup.View
	for _, group := range in.Nodes.Groups {
		if group.Terraform.Cluster == eks.Name {
			views = append(views, nodegroup.NewView(in.Evidence, group))
		}
	}
	others := eks.Spec
	if eks.AWSRead {
		others = slices.Concat(eks.AWS, eks.Cache, eks.Spec)
	} else if !in.Nodes.WasRead() {
		return views // with neither state's groups nor AWS's, there is nothing to set Rancher's beside
	}
	for _, other := range others {
		if slices.ContainsFunc(views, func(view nodegroup.View) bool { return view.Terraform.Name == other.Name }) {
			continue
		}
		group := &evidence.NodeGroup{
			Terraform: evidence.NodeGroupSpec{Cluster: eks.Name, Name: other.Name},
			Cluster:   in.Rancher.Downstream,
			AWS:       nodegroup.Find(eks.AWS, other.Name),
		}
		group.AWSMissing = eks.AWSRead && group.AWS == nil
		views = append(views, nodegroup.NewView(in.Evidence, group))
	}
	return views
}

// isKnown reports whether state or AWS describes the group, so that Rancher's view can be compared.
func isKnown(view nodegroup.View) bool {
	return view.AWS != nil || view.Terraform.Address != "" && !view.AWSMissing
}

// actual returns the best available description of the real node group, and the name of its source for messages.
// Without --aws, the description is made from state and from the number of ready Nodes.
func actual(view nodegroup.View) (spec evidence.NodeGroupSpec, source string) {
	if view.AWS != nil {
		return *view.AWS, "AWS"
	}
	spec = view.Intended(view.RancherCache)
	if len(view.Unready) == 0 && len(view.Ready) > 0 {
		spec.Desired = new(len(view.Ready))
	}
	return spec, "the cluster"
}

// staleCache reports a group in which Rancher's cache differs from the real group, or returns nil. The finding is
// pending as long as Rancher's next refresh may correct the cache.
func staleCache(in checks.Input, view nodegroup.View) *finding.Draft {
	eks, name := in.Rancher.EKS, view.Terraform.Name
	truth, source := actual(view)
	var d *finding.Draft
	switch {
	case view.AWSMissing && view.RancherCache != nil:
		d = finding.RancherCacheStale.New("Rancher's cache has node group %s, which AWS does not", name)
	case !isKnown(view), truth.Status == "DELETING":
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
		d.WithDetails(fmt.Sprintf("Rancher last tried to refresh %s, and refreshes every %s.",
			in.Ago(eks.Refreshed), prose.Duration(eks.Interval)))
	}
	if refreshIsDue(in, staleSince(in, view, truth)) {
		d.Code, d.Verdict = finding.RancherConverging, finding.RancherConverging.Verdict
	}
	return d.WithRemedy(refreshCache(in.Rancher)...)
}

// staleSince estimates when the real group changed, which is when the cache became stale. A change of settings is dated
// by state, and growth by the new Nodes. Any other change leaves no timestamp, so the latest possible time is used.
func staleSince(in checks.Input, view nodegroup.View, truth evidence.NodeGroupSpec) time.Time {
	asInState := view.Terraform.Address != "" && nodegroup.Differences(view.Intended(nil), truth) == ""
	nodesShowSize := truth.Desired == nil || *truth.Desired == len(view.Ready)
	if view.AWSMissing || asInState && nodesShowSize && !isSmaller(truth, view.RancherCache) {
		return cmp.Or(view.Changed, in.Started)
	}
	return view.ChangedAtLatest
}

// refreshIsDue reports whether Rancher is still refreshing, and its next refresh may be the first since the given
// change.
func refreshIsDue(in checks.Input, changed time.Time) bool {
	eks := in.Rancher.EKS
	stopped := !eks.Refreshed.IsZero() && in.Now.Sub(eks.Refreshed) > missedRefreshes*eks.Interval
	return !stopped && in.Now.Sub(changed) <= eks.Interval
}

func isSmaller(group evidence.NodeGroupSpec, cache *evidence.NodeGroupSpec) bool {
	return cache != nil && group.Desired != nil && cache.Desired != nil && *group.Desired < *cache.Desired
}
