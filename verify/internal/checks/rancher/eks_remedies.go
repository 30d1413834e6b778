package rancher

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// doNotSave begins the remedies for a stale cache or spec. Rancher's edit form fills every unset field from the cache,
// and Rancher then enforces the list of node groups that was saved.
const doNotSave = "Do not save the cluster in Rancher's UI, even unchanged: " +
	"that can delete or recreate node groups from a list that is out of date."

// releaseGroups is the advice that stops Rancher from managing the node groups of an imported cluster.
const releaseGroups = "Let Terraform alone own the node groups by setting spec.eksConfig.nodeGroups to null " +
	"(an empty list deletes them all)."

// forceRefresh returns the command that makes Rancher refresh from AWS. It removes the annotation with the time of the
// last refresh, which makes the next refresh overdue.
func forceRefresh(r evidence.Rancher) string {
	return remedy.Kubectl(r.Management, "",
		"annotate", "clusters.management.cattle.io", r.ID, evidence.RancherRefreshAnnotation+"-")
}

// refreshCache says how to bring Rancher's cache up to date.
func refreshCache(r evidence.Rancher) []string {
	lines := []string{doNotSave, "Force a refresh from AWS, in Rancher's management cluster:", forceRefresh(r)}
	// Suggest detaching only for an imported cluster. Deleting a cluster that Rancher created deletes it in AWS too.
	if r.EKS.Imported {
		lines = append(lines, "As a last resort, detach the cluster from Rancher and import it again. "+
			"It gets a new id, and loses its Rancher projects, role bindings and kubeconfigs.")
	}
	return lines
}

// correctSpec says how to keep Rancher from enforcing a list of groups that is out of date.
func correctSpec(r evidence.Rancher) []string {
	lines := []string{doNotSave}
	if r.EKS.Settled {
		lines = append(lines, "Force a refresh, which copies AWS's groups into Rancher's spec:", forceRefresh(r))
	} else {
		lines = append(lines, "Make spec.eksConfig.nodeGroups of clusters.management.cattle.io/"+r.ID+
			" list the groups as AWS has them.")
	}
	if r.EKS.Imported {
		lines = append(lines, releaseGroups)
	}
	return lines
}
