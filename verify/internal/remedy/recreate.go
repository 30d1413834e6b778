package remedy

import (
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Recreate is the remedy for a changed field that the resource's provider never sends to the cluster.
func Recreate(terraform evidence.Terraform, unit *evidence.Unit) string {
	const why = "The provider never updates this field, so applying again changes nothing. "
	ref, _ := unit.SoleObject()
	if !ref.Is("apps", "StatefulSet") {
		return why + "Undo the change, or replace the object, which deletes it first:\n" + Apply(terraform, unit.Address)
	}
	return why + "Undo the change, or recreate the StatefulSet while its pods keep running. " +
		"Existing volume claims stay as they are, so edit each of them too:\n" +
		Kubectl(unit.Cluster, ref.Namespace, "delete", ref.Resource(), "--cascade=orphan") + "\n" + Apply(terraform)
}

// Unserved is the remedy for an object whose kind the cluster no longer serves. restore is the remedy that recreates the
// object.
func Unserved(terraform evidence.Terraform, unit *evidence.Unit, release *evidence.Release, ref evidence.Ref, restore string) string {
	// The API group of a CRD always has a dot. Every built-in kind that Kubernetes removed without a successor was in a
	// group without one.
	if strings.Contains(ref.Group, ".") {
		return "The cluster no longer has the kind " + ref.Kind + ", so install its CRD first. " +
			"Until then the object cannot even be taken out of " + unit.Tool.Source + ". " + restore
	}
	fix := "Kubernetes no longer has the kind " + ref.Kind + ", so no apply can bring it back. "
	if release == nil {
		return fix + "Delete the resource from the configuration, and from state:\n" + State(terraform, "state", "rm", unit.Address)
	}
	return fix + "Helm refuses every upgrade while its stored manifest has such an object. " +
		"Remove it from the stored manifest with the Helm plugin mapkubeapis, and then from " + unit.Tool.Source + ":\n" +
		Helm(release, "mapkubeapis")
}
