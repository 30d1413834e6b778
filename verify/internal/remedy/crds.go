package remedy

import (
	"net/url"
	"path"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// ApplyChartFile is a command that applies one file of a release's chart. It is empty if the file
// cannot be reached by a path.
func ApplyChartFile(release *evidence.Release, file string) string {
	// Whoever created the object owns its fields, and a large one does not fit kubectl's annotation.
	apply := Kubectl(release.Cluster, "", "apply", "--server-side", "--force-conflicts")
	render, chart := release.Render, release.InState.Chart
	pull := pullArguments(release)
	switch {
	case pull != nil:
		return indent + `dir=$(mktemp -d) && ` + words(append([]string{"helm", "pull"}, pull...)...) +
			` --untar --untardir "$dir" && ` + strings.TrimSpace(apply) +
			` -f "$dir"/` + words(path.Join(release.Newest().Chart, file))
	case strings.HasSuffix(chart, "gz"):
		return ""
	case render.Origin == evidence.FromGit:
		return apply + ` -f "$(git rev-parse --show-toplevel)"/` + words(path.Join(render.Where, file))
	case strings.HasPrefix(chart, "."):
		return apply + " -f " + words(path.Join(chart, file))
	}
	return ""
}

func words(all ...string) string { return strings.TrimPrefix(Command(all...), indent) }

// pullArguments says where `helm pull` finds the deployed chart, or is nil if it has no URL that may be shown.
func pullArguments(release *evidence.Release) []string {
	if release.InState.SensitiveChart || release.InState.SensitiveRepository {
		return nil
	}
	repository, chart := withoutCredentials(release.InState.Repository), withoutCredentials(release.InState.Chart)
	version := release.Newest().ChartVersion
	switch {
	case strings.Contains(chart, "://"):
		return []string{chart, "--version", version}
	case strings.HasPrefix(repository, "oci://"):
		return []string{strings.TrimSuffix(repository, "/") + "/" + chart, "--version", version}
	case strings.Contains(repository, "://"):
		return []string{chart, "--repo", repository, "--version", version}
	}
	return nil
}

func withoutCredentials(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}
