package remedy

import "github.com/rollcall/rollcall/internal/evidence"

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
	fix := "The cluster no longer serves the kind " + ref.Kind + ". "
	if release == nil {
		fix += "If it is gone for good, delete the resource from the configuration, and from state:\n" + State(terraform, "rm", unit.Address)
	} else {
		fix += "Helm refuses every upgrade while its stored manifest has one. If Kubernetes has removed the kind, take it out of the " +
			"chart or its values, and out of that manifest with Helm's plugin mapkubeapis:\n" + Helm(release, "mapkubeapis")
	}
	return fix + "\nIf a CRD defined it, install that again first. " + restore
}
