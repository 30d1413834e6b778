package sources

import (
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// resourceFilter says which of Terraform's resources a run is about.
type resourceFilter struct {
	// releasePatterns holds the values of --release. If there are any, only the releases that match are verified.
	releasePatterns []string
	isPreview       bool
}

// verifiesResources is false when --release narrows the run to releases.
func (f resourceFilter) verifiesResources() bool { return len(f.releasePatterns) == 0 }

// evaluates reports whether a type's blocks are compared with state.
func (f resourceFilter) evaluates(resourceType string) bool {
	// A preview must not say of a change to the nodes that it changes nothing.
	isOther := tfstate.ReachesCluster(resourceType) || f.isPreview && provider.ShapesCluster(resourceType)
	return resourceType == provider.HelmRelease || f.verifiesResources() && isOther
}

// selects reports whether --release leaves a release in.
func (f resourceFilter) selects(id string) bool {
	return len(f.releasePatterns) == 0 || slices.ContainsFunc(f.releasePatterns, func(pattern string) bool {
		return matchesPattern(pattern, id)
	})
}

// maySelect is selects for a release of which a part is not known, and so is empty.
func (f resourceFilter) maySelect(namespace, name string) bool {
	return len(f.releasePatterns) == 0 || slices.ContainsFunc(f.releasePatterns, func(pattern string) bool {
		namespaces, names, _ := strings.Cut(pattern, "/")
		return (namespace == "" || matchesPattern(namespaces, namespace)) && (name == "" || matchesPattern(names, name))
	})
}

func matchesPattern(pattern, id string) bool {
	matched, _ := path.Match(pattern, id)
	return matched
}
