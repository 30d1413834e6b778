package helmchart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/Masterminds/semver/v3"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Dependencies says how to get those dependencies of a chart that are not vendored.
type Dependencies struct {
	// Pull downloads a chart. It is nil if charts may not be downloaded.
	Pull func(context.Context, Address) (*Chart, error)
	// Deployed is the Chart.lock in Helm's copy of the chart, or nil. It says which versions the last upgrade used.
	Deployed *chart.Lock
	// Updates means that the release sets dependency_update, so the provider ignores the Chart.lock in git.
	Updates bool
	// Next means that a version range with no entry in either lock resolves to the newest version, as it would in the
	// next apply. Otherwise such a dependency counts as missing, because the newest version may have been published
	// after the last apply.
	Next bool
}

// Key returns a cache key. Two Dependencies with the same key choose the same versions.
func (d Dependencies) Key() string {
	key := fmt.Sprint(d.Updates, d.Next)
	for _, locked := range cmp.Or(d.Deployed, &chart.Lock{}).Dependencies {
		if locked != nil {
			key += " " + locked.Name + "@" + locked.Version
		}
	}
	return key
}

// versionOf returns the version of a dependency to pull, or false if that is not known. It ignores a locked version
// that does not satisfy the constraint in Chart.yaml.
func (d Dependencies) versionOf(parent *chart.Chart, dependency *chart.Dependency) (string, bool) {
	locks := []*chart.Lock{parent.Lock, d.Deployed}
	if d.Updates {
		slices.Reverse(locks)
	}
	for _, lock := range locks {
		version := lockedVersion(lock, dependency)
		if version != "" && !IsExactVersion(dependency.Version) {
			return version, true
		}
	}
	return dependency.Version, d.Next || IsExactVersion(dependency.Version)
}

// lockedVersion returns the version that a lock has for a dependency, if its constraint allows that, or "".
func lockedVersion(lock *chart.Lock, dependency *chart.Dependency) string {
	for _, locked := range cmp.Or(lock, &chart.Lock{}).Dependencies {
		if locked != nil && locked.Name == dependency.Name && Satisfies(locked.Version, dependency.Version) {
			return locked.Version
		}
	}
	return ""
}

// addDependencies adds to a chart in dir the files of the dependencies that it does not vendor.
func (c *Chart) addDependencies(ctx context.Context, files tree.Tree, dir string, from Dependencies, depthLeft int) error {
	loaded, err := c.Decoded()
	if err != nil {
		return err
	}
	var added []string
	for _, dependency := range loaded.Metadata.Dependencies {
		isVendored := slices.ContainsFunc(loaded.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == dependency.Name })
		// Two aliases may share one chart, or take two versions of it.
		id := dependency.Name + " " + dependency.Version
		if isVendored || slices.Contains(added, id) {
			continue
		}
		subdirectory := dependency.Name
		if slices.ContainsFunc(added, func(other string) bool { return strings.HasPrefix(other, dependency.Name+" ") }) {
			subdirectory = fmt.Sprint(dependency.Name, "-", len(added))
		}
		added = append(added, id)
		var sub *Chart
		if relative, local := strings.CutPrefix(dependency.Repository, "file://"); local {
			sub, err = load(ctx, files, path.Join(dir, relative), Dependencies{Pull: from.Pull, Next: from.Next}, depthLeft-1)
			if err != nil {
				return fmt.Errorf("dependency %s: %w", dependency.Name, err)
			}
		} else if sub, err = from.download(ctx, loaded, dependency); err != nil {
			c.Missing, c.WhyMissing = append(c.Missing, dependency.Name), cmp.Or(c.WhyMissing, err)
			continue
		}
		c.Missing, c.WhyMissing = append(c.Missing, sub.Missing...), cmp.Or(c.WhyMissing, sub.WhyMissing)
		for _, file := range sub.files {
			c.files = append(c.files, &loader.BufferedFile{Name: path.Join("charts", subdirectory, file.Name), Data: file.Data})
		}
		// Without a limit, a few charts that each depend on the next one many times could exhaust memory.
		if len(c.files) > maxChartFiles {
			return fmt.Errorf("with its dependencies it has more than %d files", maxChartFiles)
		}
	}
	return nil
}

// ErrNotPulled means that downloading charts is turned off.
var ErrNotPulled = errors.New("--pull-charts is false")

func (d Dependencies) download(ctx context.Context, parent *chart.Chart, dependency *chart.Dependency) (*Chart, error) {
	version, known := d.versionOf(parent, dependency)
	switch {
	case d.Pull == nil:
		return nil, ErrNotPulled
	case !known:
		return nil, fmt.Errorf("no Chart.lock says which version of %s was deployed", dependency.Name)
	}
	address := Address{Repository: dependency.Repository, Chart: dependency.Name, Version: version}
	pulled, err := d.Pull(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%s could not be pulled: %w", address, err)
	}
	return pulled, nil
}

// IsExactVersion reports whether a constraint names one version.
func IsExactVersion(constraint string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(constraint, "v"))
	return err == nil
}

// Satisfies reports whether a version satisfies a constraint. An empty constraint allows any version except a
// prerelease.
func Satisfies(version, constraint string) bool {
	parsed, err := semver.NewVersion(version)
	constraints, constraintErr := semver.NewConstraint(cmp.Or(constraint, "*"))
	return err == nil && constraintErr == nil && constraints.Check(parsed)
}
