package sources

import (
	"bytes"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// inRepository finds a chart's path in a commit. An absolute path is from the machine that ran
// Terraform, so its longest ending that names a chart is taken.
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

func isChart(files tree.Tree, name string) bool {
	_, err := files.Resolve(path.Join(name, "Chart.yaml"))
	return err == nil || helmchart.IsUnknownContent(err) || strings.HasSuffix(name, "gz") && tree.Exists(files, name)
}

// localChart is a chart that Terraform reads from a directory or an archive: one of the repository, of a
// submodule, or of a remote module. The zero localChart is none.
type localChart struct {
	files tree.Tree
	dir   string
	// id is the same for two with the same content, at whichever commits.
	id string
}

func (c localChart) found() bool { return c.dir != "" }

// identified gives the chart an id. contentID is that of its own directory, or "" if that is not known.
func (c localChart) withID(commit, contentID string) localChart {
	takesOtherDirectories := slices.ContainsFunc([]string{"Chart.yaml", "requirements.yaml"}, func(name string) bool {
		text, _ := c.files.Read(path.Join(c.dir, name)) // either may be missing
		return bytes.Contains(text, []byte("file://"))
	})
	if contentID == "" || takesOtherDirectories {
		contentID = commit
	}
	c.id = contentID + " " + c.dir
	return c
}

// chartInGit finds the chart that an intent names, from the root module's directory.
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
	return localChart{files: files.Expecting(dir, stored), dir: dir}.withID(commit, files.Hash(dir)), nil
}

// evaluatedChart is the chart that evaluating a commit has found in dir, which may be empty.
func (h *history) evaluatedChart(commit string, files *tfeval.WorkingTree, dir string) localChart {
	if dir == "" {
		return localChart{}
	}
	contentID := files.PackageID(dir)
	if snapshot, err := h.repo.Snapshot(commit); err == nil && contentID == "" && !files.IsOverlaid(dir) {
		contentID = snapshot.Hash(dir)
	}
	return localChart{files: files, dir: dir}.withID(commit, contentID)
}

// chartLoads decodes each local chart once.
type chartLoads struct {
	loaded parallel.Memo[string, *helmchart.Chart]
}

func (l *chartLoads) load(ctx context.Context, chart localChart, dependencies helmchart.Dependencies) (*helmchart.Chart, error) {
	return l.loaded.Get(chart.id+" "+dependencies.Key(), func() (*helmchart.Chart, error) {
		return helmchart.Load(ctx, chart.files, chart.dir, dependencies)
	})
}
