package helmchart

import (
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/rollcall/rollcall/internal/spelling"
)

// NotFoundError means that a repository listed what it has, and that the chart or the version is not on the list. Unlike
// a download that failed, that is certain to stop Helm too.
type NotFoundError struct {
	// Chart names what was asked for, as Address.String does.
	Chart string
	// HasOtherVersions means that only the version is missing.
	HasOtherVersions bool
	// Nearest holds the closest versions, in order, or the closest name. It is empty if the chart's address is sensitive.
	Nearest []string
}

func (e *NotFoundError) Error() string {
	if e.HasOtherVersions {
		return "the repository does not have this version"
	}
	return "the repository does not have this chart"
}

// NotAmongCharts returns the error for a chart that is not among a repository's charts.
func (a Address) NotAmongCharts(names []string) error {
	err := &NotFoundError{Chart: a.String()}
	if name := spelling.Nearest(a.Chart, names); name != "" && !a.SensitiveChart {
		err.Nearest = []string{name}
	}
	return err
}

// NotAmongVersions returns the error for a version that is not among a chart's versions. It offers the two versions on
// either side, and the newest. For a range it offers the newest two.
func (a Address) NotAmongVersions(versions []string) error {
	err := &NotFoundError{Chart: a.String(), HasOtherVersions: true}
	if a.SensitiveChart {
		return err
	}
	wanted, _ := semver.NewVersion(a.Version) // nil for a range
	wantsPrerelease := wanted != nil && wanted.Prerelease() != ""
	var sorted []*semver.Version
	for _, text := range versions {
		if version, err := semver.NewVersion(text); err == nil && (version.Prerelease() == "" || wantsPrerelease) {
			sorted = append(sorted, version)
		}
	}
	slices.SortFunc(sorted, (*semver.Version).Compare)
	at := len(sorted)
	if wanted != nil {
		at, _ = slices.BinarySearchFunc(sorted, wanted, (*semver.Version).Compare)
	}
	for i, version := range sorted {
		if at-2 <= i && i < at+2 || i == len(sorted)-1 {
			err.Nearest = append(err.Nearest, version.Original())
		}
	}
	return err
}
