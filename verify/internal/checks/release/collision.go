package release

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// collision reports several helm_release resources that manage the same release through the same provider. The remedy
// keeps the resource whose chart and values are deployed.
func collision(terraform evidence.Terraform, releases []*evidence.Release) *finding.Draft {
	var addresses []string
	for _, release := range releases {
		addresses = append(addresses, release.InState.Address)
	}
	inForce := slices.IndexFunc(releases, func(release *evidence.Release) bool {
		return release.Installed() && releasediff.Matches(release, release.Newest())
	})
	kept := max(inForce, 0)
	d := finding.ReleaseCollision.New("%s manage the same Helm release, so applying one overwrites the other",
		strings.Join(addresses, " and ")).About(releases[kept].Unit())
	if inForce >= 0 {
		d.WithNotes("The release now has the chart and values of " + addresses[kept] + ".")
	}
	others := slices.Delete(slices.Clone(addresses), kept, kept+1)
	return d.WithRemedy(
		"Terraform would uninstall the release if one were simply deleted or renamed. "+
			"To keep "+addresses[kept]+", remove the other resources from state, then delete or rename them:",
		remedy.State(terraform, append([]string{"state", "rm"}, others...)...))
}
