package verify

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

func (j *judge) rancher() []*draft {
	r := j.Rancher
	if !r.Read() {
		return unread(r.Link)
	}
	var drafts []*draft
	switch {
	case r.EKS != nil:
		drafts = j.rancherEKS()
	case r.RKE != nil:
		drafts = j.rancherRKE()
	case len(j.Releases) == 0 && j.Nodes.Skipped != "":
		drafts = []*draft{codeNothingChecked.say("Rancher holds no node groups or machines for %s, and the state no release, so nothing was verified", r.Name)}
	default:
		drafts = []*draft{codeSkipped.say("%s is a generic import, for which Rancher holds no node groups or machines", r.Name)}
	}
	for _, d := range drafts {
		if d.Subject == "" {
			d.on(r.Name)
		}
		d.in(r.Downstream)
	}
	return drafts
}

var refreshRemedy = []string{
	"Mildest first:",
	"1. In Rancher, edit the cluster and save it unchanged, which forces a refresh.",
	"2. Let Terraform alone own the node groups: Rancher leaves them alone while spec.eksConfig.nodeGroups is null. An empty list deletes them all.",
	"3. As a last resort, detach the cluster from Rancher and import it again. It gets a new id, and loses its Rancher projects, role bindings and kubeconfigs.",
}

func (j *judge) rancherEKS() []*draft {
	eks := j.Rancher.EKS
	var drafts []*draft
	syncFailed := eks.Updated.Status == "False" && strings.HasPrefix(eks.Updated.Message, "[Syncing error")
	if syncFailed {
		d := codeSyncError.say("Rancher reports an error from the cluster's node groups").mend("Mend what the error names; Rancher clears it at its next refresh.")
		if strings.HasPrefix(eks.Updated.Message, "[Syncing error: syncing failed]") {
			d = codeSyncError.say("Rancher cannot read the cluster from AWS, so its view is frozen").
				mend(append([]string{"Check the cluster's cloud credential in Rancher. If that is sound:"}, refreshRemedy[1:]...)...)
		}
		drafts = append(drafts, d.detail(eks.Updated.Message))
	}
	views := j.rancherViews()
	for _, view := range views {
		stale, threat := j.staleCache(view), specThreat(eks, view)
		// While Rancher has nothing of its own to apply, a refresh copies AWS into the spec as well.
		if threat != nil && stale != nil && stale.Verdict == Pending && eks.Settled {
			threat.Verdict, threat.CausedBy = Pending, stale.Code
		}
		for _, d := range []*draft{stale, threat} {
			if d == nil {
				continue
			}
			if d.Table = view.table(); syncFailed && d.is(codeCacheStale, codeRancherUpdating) {
				d.CausedBy = codeSyncError.name
			}
			drafts = append(drafts, d.on(eks.Name+"/"+view.Terraform.Name))
		}
	}
	if d := j.stillUpdating(eks.Updated, eks.Failure, refreshRemedy...); d != nil && len(drafts) == 0 {
		drafts = append(drafts, d)
	}
	if len(drafts) > 0 {
		return drafts
	}
	if len(views) == 0 {
		return []*draft{codeRancherAgrees.say("Rancher reports no error for %s", eks.Name).note("No node group was compared: the state has none. Add --aws to compare Rancher's view with AWS.")}
	}
	d := codeRancherAgrees.say("Rancher's view of %s is true", count(len(views), "node group"))
	if !eks.AWSRead {
		d.note("Without --aws, Rancher's cache was compared with Terraform's state and the cluster's Nodes, not with AWS.")
	}
	return []*draft{d}
}

func (j *judge) stillUpdating(updated evidence.Condition, failure string, remedy ...string) *draft {
	if updated.Status == "" || updated.Status == "True" {
		return nil
	}
	d := codeRancherStuck.say("Rancher has been updating %s", j.Rancher.Name).detail(updated.Message).mend(remedy...)
	if failure != updated.Message {
		d.detail(failure)
	}
	return j.unlessRecent(d, updated.Since, codeRancherUpdating)
}

// rancherViews covers the state's groups and, with --aws, any other that AWS or Rancher's cache has.
func (j *judge) rancherViews() []groupView {
	eks := j.Rancher.EKS
	var views []groupView
	var seen []string
	for _, group := range j.Nodes.Groups {
		if group.Terraform.Cluster == eks.Name {
			views, seen = append(views, j.viewOf(group)), append(seen, group.Terraform.Name)
		}
	}
	for _, other := range slices.Concat(eks.AWS, eks.Cache) {
		if aws := findGroup(eks.AWS, other.Name); eks.AWSRead && !slices.Contains(seen, other.Name) {
			group := &evidence.NodeGroup{Terraform: evidence.NodeGroupSpec{Cluster: eks.Name, Name: other.Name}, AWS: aws, AWSMissing: aws == nil}
			views, seen = append(views, j.viewOf(group)), append(seen, other.Name)
		}
	}
	return views
}

func (j *judge) staleCache(view groupView) *draft {
	eks, name := j.Rancher.EKS, view.Terraform.Name
	truth, source := view.AWS, "AWS"
	if truth == nil {
		// Terraform's desired size is not the truth once an autoscaler has been at work.
		observed := view.Terraform
		if observed.Desired = nil; view.Cluster != nil && len(view.unready) == 0 && len(view.ready) > 0 {
			ready := len(view.ready)
			observed.Desired = &ready
		}
		truth, source = &observed, "the cluster"
	}
	var d *draft
	switch {
	case view.AWSMissing && view.cache != nil:
		d = codeCacheStale.say("Rancher's cache has node group %s, which AWS does not", name)
	case view.AWSMissing, truth.Status == "DELETING":
		return nil
	case view.cache == nil:
		d = codeCacheStale.say("Rancher's cache lacks node group %s", name)
	default:
		differences := specDifferences(*truth, *view.cache, true)
		if len(differences) == 0 {
			return nil
		}
		d = codeCacheStale.say("Rancher's cache disagrees with %s on the %s of node group %s", source, strings.Join(differences, " and "), name)
	}
	if !eks.Refreshed.IsZero() {
		d.detail("Rancher last tried to refresh " + j.ago(eks.Refreshed) + ", and does so every " + span(eks.Interval) + ".")
	}
	d.mend(refreshRemedy...)
	since := cmp.Or(view.moved, j.Started)
	// A group that shrank has left no date, unless AWS gives one.
	if view.AWS == nil && view.cache != nil && truth.Desired != nil && view.cache.Desired != nil && *truth.Desired < *view.cache.Desired {
		since = j.Started
	}
	refresherStopped := !eks.Refreshed.IsZero() && j.Now.Sub(eks.Refreshed) > 2*eks.Interval
	if j.Now.Sub(since) <= eks.Interval && !refresherStopped {
		d.Code, d.Verdict = codeRancherUpdating.name, codeRancherUpdating.verdict
	}
	return d
}

// specThreat finds what Rancher would do to one of Terraform's groups at its next reconcile.
func specThreat(eks *evidence.RancherEKS, view groupView) *draft {
	want := view.Terraform
	if !eks.Managed || want.Address == "" {
		return nil
	}
	remedy := "Do not save the cluster in Rancher as it is. Let Terraform alone own the node groups by setting spec.eksConfig.nodeGroups to null " +
		"(an empty list deletes them all), or make Rancher's list match Terraform's."
	if view.spec == nil {
		return codeWouldDelete.say("Rancher manages the node groups and its spec lacks %s, so its next update would delete that group", want.Name).mend(remedy)
	}
	if differences := specDifferences(want, *view.spec, false); len(differences) > 0 {
		return codeWouldRevert.say("Rancher's spec has another %s for node group %s, so its next update would undo Terraform's change", strings.Join(differences, " and "), want.Name).mend(remedy)
	}
	return nil
}
