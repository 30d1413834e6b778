package remedy

import (
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Recreate is the remedy for a change to a resource's object that its provider never sends.
func Recreate(terraform evidence.Terraform, unit *evidence.Unit) string {
	const why = "The provider never updates this field, so applying again changes nothing. "
	ref, _ := unit.SoleObject()
	if !ref.Is("apps", "StatefulSet") {
		return why + "Undo the change, or replace the object, which deletes it first:\n" + Apply(terraform, unit.Address)
	}
	return why + "Undo the change, or make the StatefulSet anew around its running pods. " +
		"Claims that exist stay as they are, so edit each of those too:\n" +
		Kubectl(unit.Cluster, ref.Namespace, "delete", ref.Resource(), "--cascade=orphan") + "\n" + Apply(terraform)
}

// Unserved is the remedy for an object of a kind that the cluster no longer serves. restore puts the object back.
func Unserved(terraform evidence.Terraform, unit *evidence.Unit, release *evidence.Release, ref evidence.Ref, restore string) string {
	// The group of a CRD has a dot, and each kind that Kubernetes has removed with no successor had none.
	if strings.Contains(ref.Group, ".") {
		return "The cluster no longer has the kind " + ref.Kind + ", so install its CRD first. " +
			"Until then the object cannot even be taken out of " + unit.Tool.Source + ". " + restore
	}
	fix := "Kubernetes no longer has the kind " + ref.Kind + ", so no apply can bring it back. "
	if release == nil {
		return fix + "Delete the resource from the configuration, and from state:\n" + State(terraform, "state", "rm", unit.Address)
	}
	return fix + "Helm refuses every upgrade while its stored manifest has one. Take it out of that with Helm's plugin mapkubeapis, " +
		"and then out of " + unit.Tool.Source + ":\n" + Helm(release, "mapkubeapis")
}
