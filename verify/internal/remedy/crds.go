package remedy

import (
	"net/url"
	"path"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// ApplyChartFile returns a command that applies one file of a release's chart, such as a CRD. It is empty if the chart is
// a local archive, or has no address that may be shown.
func ApplyChartFile(release *evidence.Release, file string) string {
	// --force-conflicts takes the fields from whoever created the object. --server-side is needed because a large CRD does
	// not fit in kubectl's last-applied-configuration annotation.
	apply := Kubectl(release.Cluster, "", "apply", "--server-side", "--force-conflicts")
	render, chart := release.Render, release.InState.Chart
	pull := pullArguments(release)
	switch {
	case pull != nil:
		return indent + `dir=$(mktemp -d) && ` + quoteWords(append([]string{"helm", "pull"}, pull...)...) +
			` --untar --untardir "$dir" && ` + strings.TrimSpace(apply) +
			` -f "$dir"/` + quoteWords(path.Join(release.Newest().Chart, file))
	case strings.HasSuffix(chart, "gz"):
		return ""
	case render.Origin == evidence.FromGit:
		return apply + ` -f "$(git rev-parse --show-toplevel)"/` + quoteWords(path.Join(render.Where, file))
	case strings.HasPrefix(chart, "."):
		return apply + " -f " + quoteWords(path.Join(chart, file))
	}
	return ""
}

// quoteWords quotes words as Command does, for use in the middle of a line.
func quoteWords(all ...string) string { return strings.TrimPrefix(Command(all...), indent) }

// pullArguments returns the arguments with which `helm pull` finds the deployed chart. It is nil if the chart has no URL
// that may be shown.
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
