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

// verifiesResources reports whether resources other than Helm releases are verified. They are not when --release is
// given.
func (f resourceFilter) verifiesResources() bool { return len(f.releasePatterns) == 0 }

// evaluates reports whether the resource blocks of a type are evaluated and compared with state.
func (f resourceFilter) evaluates(resourceType string) bool {
	// A preview also covers the types that make clusters and nodes. Otherwise it would report a change to the nodes as
	// changing nothing.
	isOther := tfstate.ReachesCluster(resourceType) || f.isPreview && provider.ShapesCluster(resourceType)
	return resourceType == provider.HelmRelease || f.verifiesResources() && isOther
}

// selects reports whether the release with the ID NAMESPACE/NAME is to be verified.
func (f resourceFilter) selects(id string) bool {
	return len(f.releasePatterns) == 0 || slices.ContainsFunc(f.releasePatterns, func(pattern string) bool {
		return matchesPattern(pattern, id)
	})
}

// maySelect is like selects, for a release whose namespace or name could not be evaluated. An empty part matches any
// pattern.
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
