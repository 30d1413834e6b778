// Package releasediff compares a Helm revision with what Terraform asks for. Its functions need a
// release that has an Intent.
package releasediff

import (
	"github.com/Masterminds/semver/v3"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Matches reports whether a revision has the chart and values that Terraform asks for.
func Matches(release *evidence.Release, revision *evidence.Revision) bool {
	return ChartMatches(release, revision) && len(ValueChanges(release, revision)) == 0
}

// ChartVersion prefers the configuration to state, whose version a refresh copies from the cluster.
func ChartVersion(release *evidence.Release) string {
	render := release.Render
	isLocal := render.Origin == evidence.FromGit || render.Origin == evidence.FromDisk
	switch {
	case isLocal && render.ChartVersion != "":
		return render.ChartVersion
	case release.Block != nil && release.Block.Version != "":
		return release.Block.Version
	}
	return release.InState.Version
}

// ChartMatches reports whether a revision has the wanted chart, at the wanted version or within its constraint.
func ChartMatches(release *evidence.Release, revision *evidence.Revision) bool {
	name := release.InState.ChartName
	return (name == "" || name == revision.Chart) && VersionMatches(release, revision)
}

// VersionMatches is ChartMatches for the version alone.
func VersionMatches(release *evidence.Release, revision *evidence.Revision) bool {
	wanted := ChartVersion(release)
	if wanted == "" || wanted == revision.ChartVersion {
		return true
	}
	constraint, constraintErr := semver.NewConstraint(wanted)
	version, versionErr := semver.NewVersion(revision.ChartVersion)
	return constraintErr == nil && versionErr == nil && constraint.Check(version)
}
