// Package releasediff compares the chart and values of a Helm revision with those that Terraform asks for. Start with
// Matches. Every function that takes a release needs its InState to be set.
package releasediff

import (
	"github.com/Masterminds/semver/v3"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Matches reports whether a revision has the chart and values that Terraform asks for.
func Matches(release *evidence.Release, revision *evidence.Revision) bool {
	return ChartMatches(release, revision) && len(ValueChanges(release, revision)) == 0
}

// ChartVersion returns the chart version, or version constraint, that Terraform asks for. It prefers a local chart's own
// version and then the configuration, because a refresh copies the deployed version into state.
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

// VersionMatches reports whether a revision's chart version is the wanted version, or is within the wanted constraint.
func VersionMatches(release *evidence.Release, revision *evidence.Revision) bool {
	wanted := ChartVersion(release)
	if wanted == "" || wanted == revision.ChartVersion {
		return true
	}
	constraint, constraintErr := semver.NewConstraint(wanted)
	version, versionErr := semver.NewVersion(revision.ChartVersion)
	return constraintErr == nil && versionErr == nil && constraint.Check(version)
}
