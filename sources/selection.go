package sources

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/storage"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
)

// selection is the result of deciding which releases to verify.
type selection struct {
	releases []releaseRef
	// unmatched lists the --release patterns that selected nothing.
	unmatched []string
	// searched holds the cluster that was searched for releases. It is set only when there is no state.
	searched []*kube.Client
	problem  *evidence.Problem
}

// releaseRef says where to find a release. inState is nil when there is no state.
type releaseRef struct {
	connection      *kube.Connection
	namespace, name string
	inState         *evidence.ReleaseInState
}

func (r releaseRef) id() string { return r.namespace + "/" + r.name }

// selectReleases decides which releases to verify. It takes them from state or, if there is no state, searches the
// cluster for releases that match --release.
func selectReleases(ctx context.Context, filter resourceFilter, state evidence.State, clusters *discoveries) selection {
	var found selection
	if state.Skipped != "" {
		found = searchCluster(ctx, clusters.discover(ctx, clusters.get("")), filter.releasePatterns)
	} else {
		found = selectFromState(filter, state, clusters.connections)
	}
	slices.SortStableFunc(found.releases, func(a, b releaseRef) int { return cmp.Compare(a.id(), b.id()) })
	found.unmatched = slices.DeleteFunc(slices.Clone(filter.releasePatterns), func(pattern string) bool {
		return slices.ContainsFunc(found.releases, func(r releaseRef) bool { return matchesPattern(pattern, r.id()) })
	})
	return found
}

func selectFromState(filter resourceFilter, state evidence.State, clusters *connections) selection {
	var found selection
	for _, inState := range state.Releases {
		r := releaseRef{namespace: inState.Namespace, name: inState.Name, inState: inState}
		if filter.selects(r.id()) {
			r.connection = clusters.forAlias(inState.Alias)
			found.releases = append(found.releases, r)
		}
	}
	problem := aliasProblem(filter, clusters.settings.contexts, state)
	if problem != nil {
		return selection{problem: problem}
	}
	return found
}

// aliasProblem returns a problem if the cluster of some resources cannot be determined. That happens when provider
// aliases are mapped to kube contexts, but the state is in a format that does not record aliases.
func aliasProblem(filter resourceFilter, contexts kubeContexts, state evidence.State) *evidence.Problem {
	anyRelease := slices.ContainsFunc(state.Releases, func(i *evidence.ReleaseInState) bool {
		return filter.selects(i.Namespace + "/" + i.Name)
	})
	anyObject := filter.verifiesResources() &&
		slices.ContainsFunc(state.Resources, func(r *evidence.Resource) bool { return provider.WritesObject(r.Type) })
	if !state.NoAliases || len(contexts) == 0 || !anyRelease && !anyObject {
		return nil
	}
	return &evidence.Problem{
		Summary: "The configuration maps provider aliases to clusters, and `show -json` does not say which alias a resource uses",
		Hint:    "Pass the output of `terraform state pull` instead.",
	}
}

// searchCluster finds the installed releases that match the patterns, from Helm's records in the cluster.
func searchCluster(ctx context.Context, client *kube.Client, patterns []string) selection {
	found := selection{searched: []*kube.Client{client}, problem: client.Cluster.Problem}
	if found.problem != nil {
		return found
	}
	seen := map[string]bool{}
	searches := make([]storage.Search, len(patterns))
	for i, pattern := range patterns {
		searches[i].Namespace, searches[i].Names = literalParts(pattern)
	}
	for i, result := range storage.ReadIndexes(ctx, client, searches, false) {
		pattern, names, index, err := patterns[i], searches[i].Names, result.Index, result.Err
		if err != nil && (names == nil || len(index) == 0) {
			// After a permission error, go on to the other namespaces, so that the report can list every missing
			// permission at once.
			problem := evidence.AsProblem(err)
			switch {
			case problem.Denied == nil:
				found.problem = problem
				return found
			case found.problem == nil:
				found.problem = problem
			default:
				found.problem.AlsoDenied = append(found.problem.AlsoDenied, *problem.Denied)
			}
			continue
		}
		for id, entries := range index {
			newest := entries[0]
			if matchesPattern(pattern, id) && newest.Status != "uninstalled" && !seen[id] {
				seen[id] = true
				found.releases = append(found.releases, releaseRef{
					connection: client.Connection, namespace: newest.Namespace, name: newest.Release,
				})
			}
		}
	}
	return found
}

// literalParts returns the parts of a --release pattern that have no wildcards, which can be used to narrow a request.
func literalParts(pattern string) (namespace string, names []string) {
	const globs = `*?[\`
	namespace, name, _ := strings.Cut(pattern, "/")
	switch {
	case strings.ContainsAny(namespace, globs):
		return "", nil
	case strings.ContainsAny(name, globs):
		return namespace, nil
	}
	return namespace, []string{name}
}
