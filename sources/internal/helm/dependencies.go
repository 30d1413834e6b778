package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Dependencies says how to get those dependencies of a chart that are not vendored.
type Dependencies struct {
	// Puller is nil if they may not be downloaded.
	Puller *Puller
	// Deployed is the Chart.lock in Helm's copy of the chart, or nil. It says which versions the last upgrade took.
	Deployed *chart.Lock
	// Updates means that the release has dependency_update, with which the provider ignores the Chart.lock in git.
	Updates bool
	// Next means that a range which no lock resolves takes the newest version, as the next apply would.
	// Otherwise it counts as missing, since a version that came out after the last apply proves nothing.
	Next bool
}

// Key is the same for two values with which a chart loads alike.
func (d Dependencies) Key() string {
	key := fmt.Sprint(d.Updates, d.Next)
	for _, locked := range cmp.Or(d.Deployed, &chart.Lock{}).Dependencies {
		if locked != nil {
			key += " " + locked.Name + "@" + locked.Version
		}
	}
	return key
}

// versionOf returns the version of a dependency to pull, and reports false if that is not known. A lock
// that Chart.yaml has since left behind does not count.
func (d Dependencies) versionOf(parent *chart.Chart, dependency *chart.Dependency) (string, bool) {
	locks := []*chart.Lock{parent.Lock, d.Deployed}
	if d.Updates {
		slices.Reverse(locks)
	}
	for _, lock := range locks {
		if version := lockedVersion(lock, dependency); version != "" && !isExact(dependency.Version) {
			return version, true
		}
	}
	return dependency.Version, d.Next || isExact(dependency.Version)
}

// lockedVersion returns the version that a lock has for a dependency, if its constraint allows that, or "".
func lockedVersion(lock *chart.Lock, dependency *chart.Dependency) string {
	for _, locked := range cmp.Or(lock, &chart.Lock{}).Dependencies {
		if locked != nil && locked.Name == dependency.Name && meets(locked.Version, dependency.Version) {
			return locked.Version
		}
	}
	return ""
}

// addDependencies adds to a chart in dir the files of the dependencies that it does not vendor.
func (c *Chart) addDependencies(ctx context.Context, files tree.Tree, dir string, from Dependencies, room int) error {
	loaded, err := c.shared()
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
			if sub, err = loadChart(ctx, files, path.Join(dir, relative), Dependencies{Puller: from.Puller, Next: from.Next}, room-1); err != nil {
				return fmt.Errorf("dependency %s: %w", dependency.Name, err)
			}
		} else if sub, err = from.pull(ctx, loaded, dependency); err != nil {
			c.Missing, c.WhyMissing = append(c.Missing, dependency.Name), cmp.Or(c.WhyMissing, err)
			continue
		}
		c.Missing, c.WhyMissing = append(c.Missing, sub.Missing...), cmp.Or(c.WhyMissing, sub.WhyMissing)
		for _, file := range sub.files {
			c.files = append(c.files, &loader.BufferedFile{Name: path.Join("charts", subdirectory, file.Name), Data: file.Data})
		}
		// A few charts that each depend on the next many times would fill any memory.
		if len(c.files) > maxChartFiles {
			return fmt.Errorf("with its dependencies it has more than %d files", maxChartFiles)
		}
	}
	return nil
}

// ErrNotPulled means that charts may not be downloaded.
var ErrNotPulled = errors.New("--pull-charts is false")

func (d Dependencies) pull(ctx context.Context, parent *chart.Chart, dependency *chart.Dependency) (*Chart, error) {
	version, known := d.versionOf(parent, dependency)
	switch {
	case d.Puller == nil:
		return nil, ErrNotPulled
	case !known:
		return nil, fmt.Errorf("no Chart.lock says which version of %s was deployed", dependency.Name)
	}
	address := Address{Repository: dependency.Repository, Chart: dependency.Name, Version: version}
	pulled, err := d.Puller.Pull(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%s could not be pulled: %w", address, err)
	}
	return pulled, nil
}

// ChangesMissing reports whether a chart's edit concerns a dependency that is missing, which no render
// would show: its entry in Chart.yaml or Chart.lock, or the defaults that it is given.
func ChangesMissing(before, after *Chart) bool {
	if before == nil || after == nil {
		return false
	}
	missing := slices.Concat(before.Missing, after.Missing)
	inputs := func(c *Chart) (all []any) {
		loaded, err := c.load()
		if err != nil {
			return nil
		}
		for _, dependency := range loaded.Metadata.Dependencies {
			if slices.Contains(missing, dependency.Name) {
				defaults := loaded.Values[cmp.Or(dependency.Alias, dependency.Name)]
				locked := lockedVersion(loaded.Lock, &chart.Dependency{Name: dependency.Name, Version: ">= 0.0.0-0"})
				all = append(all, dependency, locked, defaults, loaded.Values["global"])
			}
		}
		return all
	}
	return len(missing) > 0 && !reflect.DeepEqual(inputs(before), inputs(after))
}

// asksForOtherDependencies reports whether a chart names another version or repository of a dependency
// than Helm's copy of it does. That copy lists only the dependencies that are enabled, each by its alias.
func asksForOtherDependencies(current, stored *chart.Chart) bool {
	return slices.ContainsFunc(stored.Metadata.Dependencies, func(deployed *chart.Dependency) bool {
		return deployed != nil && !slices.ContainsFunc(current.Metadata.Dependencies, func(asked *chart.Dependency) bool {
			sameName := cmp.Or(asked.Alias, asked.Name) == cmp.Or(deployed.Alias, deployed.Name)
			return sameName && asked.Version == deployed.Version && asked.Repository == deployed.Repository
		})
	})
}

// DeployedLock returns the Chart.lock in Helm's copy of a release's chart, or nil.
func (r *Release) DeployedLock() *chart.Lock {
	if r == nil || !r.Installed() {
		return nil
	}
	stored, err := r.storedChart()
	if err != nil {
		return nil
	}
	return stored.Lock
}
