package sources

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// localPath returns the path that the provider would try on disk. repo/name may be either a path
// or a chart in a repository that Helm knows by name.
func localPath(intent *evidence.Intent) (dir string, certain bool) {
	if strings.Contains(intent.Repository+intent.Chart, "://") {
		return "", false
	}
	dir = strings.ReplaceAll(intent.Chart, `\`, "/")
	if intent.Repository != "" && !strings.Contains(dir, "/") {
		dir = strings.ReplaceAll(intent.Repository, `\`, "/") + "/" + dir
	}
	return dir, strings.Count(dir, "/") != 1 || strings.HasPrefix(dir, ".") || strings.HasSuffix(dir, ".tgz")
}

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
	return tree.Exists(files, path.Join(name, "Chart.yaml")) || strings.HasSuffix(name, "gz") && tree.Exists(files, name)
}
