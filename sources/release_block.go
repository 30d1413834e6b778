package sources

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcompare"
)

// withDeclaration adds to a release the facts that only the configuration has: its resource block, the names of its
// write-only values, and its pinned chart version.
func withDeclaration(r release, declaration tfcompare.Declaration) release {
	r.block, r.writeOnly = nil, evidence.Fetched[[]string]{}
	if declaration.Block != nil {
		r.block = new(*declaration.Block)
	}
	if declaration.Spec == nil {
		return r
	}
	r.writeOnly = evidence.Fetch(declaration.Spec.WriteOnly, nil)
	if r.block != nil {
		r.block.Version = pinnedVersion(declaration, r.records.Revisions)
	}
	return r
}

// pinnedVersion returns the chart version that the configuration asks for, or "" if that cannot be trusted more than
// the version in state.
//
// A version that comes from a variable may have been overridden at apply time. It is trusted only if the newest
// revision was made outside Terraform, and Terraform's own last revision, if there is one, has that version.
func pinnedVersion(declaration tfcompare.Declaration, revisions []*evidence.Revision) string {
	version := declaration.Spec.Version
	provenance := version.Provenance
	switch {
	case version.Unknown != nil || provenance.Sensitive() || declaration.Spec.Resource.Ignores("version"):
		return ""
	case provenance.Certain() && len(provenance.Variables()) == 0:
		return version.Value
	case len(revisions) == 0 || !revisions[0].OutsideTerraform():
		return ""
	}
	own := slices.IndexFunc(revisions, func(r *evidence.Revision) bool { return !r.OutsideTerraform() })
	if own >= 0 && strings.TrimPrefix(revisions[own].ChartVersion, "v") != strings.TrimPrefix(version.Value, "v") {
		return ""
	}
	return version.Value
}
