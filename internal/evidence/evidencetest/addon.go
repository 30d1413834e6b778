package evidencetest

import (
	"regexp"

	"github.com/rollcall/rollcall/internal/evidence"
)

// AddonAddress is the resource of the add-on that InstallAddon adds.
const AddonAddress = "aws_eks_addon.web"

// InstallAddon removes the releases, and adds an EKS add-on named web whose objects are the given manifests.
func (w *World) InstallAddon(manifests ...string) *evidence.Unit {
	w.RemoveReleases()
	spec := evidence.AddonSpec{Address: AddonAddress, Cluster: "prod", Region: "eu-west-1", Name: "web", Version: "v2"}
	unit := &evidence.Unit{
		ID: AddonAddress, Address: AddonAddress, Noun: "add-on", Cluster: w.Cluster,
		Addon: &evidence.Addon{Terraform: spec, Namespace: Namespace},
		Tool: evidence.Tool{
			Name: "EKS", Source: evidence.AddonConfiguration, ServerSide: true,
			Managers: regexp.MustCompile("^" + evidence.AddonManager + "$"),
		},
		Live: map[evidence.Ref]*evidence.LiveObject{},
	}
	w.Resources = append(w.Resources, unit)
	if len(manifests) == 0 {
		return unit
	}
	version := &evidence.Manifest{Name: "web v2", Created: Installed, First: true, Applied: true, Objects: Objects(manifests...)}
	unit.History = []*evidence.Manifest{version}
	for ref, object := range version.Objects {
		unit.Live[ref] = w.write(ref, object.APIVersion, object.Body, evidence.AddonManager, Installed)
	}
	return unit
}
