package sources

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// inRepository returns the path of a chart within the repository, or "" if there is no chart there. A relative dir is
// relative to root. An absolute dir comes from the machine that ran Terraform, so the longest suffix of it that names a
// chart is used. For example, /home/ci/repo/charts/app is found as charts/app.
func inRepository(files tree.Tree, root, dir string) string {
	candidates := []string{path.Join(root, dir)}
	if path.IsAbs(dir) || filepath.VolumeName(dir) != "" {
		candidates = nil
		for parts := strings.Split(path.Clean(dir), "/"); len(parts) > 1; parts = parts[1:] {
			candidates = append(candidates, path.Join(parts[1:]...), path.Join(root, path.Join(parts[1:]...)))
		}
	}
	at := slices.IndexFunc(candidates, func(name string) bool { return isChart(files, name) })
	if at < 0 {
		return ""
	}
	return candidates[at]
}

// isChart reports whether a path is a chart's directory or archive, or may be one whose files are not known.
func isChart(files tree.Tree, name string) bool {
	_, err := files.Resolve(path.Join(name, "Chart.yaml"))
	return err == nil || helmchart.IsUnknownContent(err) || strings.HasSuffix(name, "gz") && tree.Exists(files, name)
}

// localChart is a chart that Terraform reads from a directory or an archive, in the repository, a submodule or a remote
// module. The zero value means that there is no chart.
type localChart struct {
	files tree.Tree
	dir   string
	// id identifies the chart's content, so that the same chart at two commits is loaded only once.
	id string
}

func (c localChart) found() bool { return c.dir != "" }

// chartID returns the id of a chart. That covers its own directory, and the paths that it takes from elsewhere
// through a symbolic link or a file:// dependency. contentID identifies what is at a path, or returns "" if it cannot. The commit
// then stands in for it.
func chartID(commit, dir string, paths []string, contentID func(name string) string) (id string) {
	for _, name := range slices.Compact(slices.Concat([]string{dir}, paths)) {
		id += cmp.Or(contentID(name), commit) + " " + name + "\n"
	}
	return id
}

// chartInGit finds, at a commit, the chart that a release's chart argument names relative to the root module's
// directory. stored holds Helm's copy of the chart's files. It may be nil, and only saves time.
func (h *history) chartInGit(
	ctx context.Context, commit, root string, inState *evidence.ReleaseInState, stored map[string][]byte,
) (localChart, error) {
	dir, _ := helmchart.AddressOf(inState).LocalPath()
	if dir == "" || commit == "" {
		return localChart{}, nil
	}
	files, err := h.filesAt(ctx, commit)
	if err != nil {
		return localChart{}, err
	}
	dir = inRepository(files, root, dir)
	if dir == "" {
		return localChart{}, nil
	}
	id, _ := h.chartIDs.Get([2]string{commit, dir}, func() (string, error) {
		return chartID(commit, dir, tfconfig.ChartPaths(files, dir), files.Hash), nil
	})
	return localChart{files: files.WithExpectedContent(dir, stored), dir: dir, id: id}, nil
}

// evaluatedChart returns the chart in dir, which was found by evaluating a commit. An empty dir means that there is no
// chart.
func (h *history) evaluatedChart(commit string, files *tfeval.WorkingTree, dir string) localChart {
	if dir == "" {
		return localChart{}
	}
	snapshot, err := h.repo.Snapshot(commit)
	return localChart{files: files, dir: dir, id: chartID(commit, dir, files.ChartPaths(dir), func(name string) string {
		id := files.PackageID(name)
		if id == "" && err == nil && !files.IsOverlaid(name) {
			return snapshot.Hash(name)
		}
		return id
	})}
}

// chartLoads is a cache, so that each local chart is loaded only once.
type chartLoads struct {
	loaded parallel.Memo[string, *helmchart.Chart]
}

func (l *chartLoads) load(ctx context.Context, chart localChart, dependencies helmchart.Dependencies) (*helmchart.Chart, error) {
	return l.loaded.Get(chart.id+" "+dependencies.Key(), func() (*helmchart.Chart, error) {
		return helmchart.Load(ctx, chart.files, chart.dir, dependencies)
	})
}
