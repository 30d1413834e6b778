package tfcompare

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// documents are not watched unless the configuration reads them, or a chart holds them.
var documents = []string{
	"!**/*.{md,markdown,rst,adoc,png,jpg,jpeg,gif,svg,drawio,pdf}",
	"!**/{README,LICENSE,CHANGELOG,NOTICE,CODEOWNERS}{,.txt}",
	"!**/{doc,docs}/**/*.{txt,html}",
}

// dataFiles is every file that a variable may name: all but Terraform's own, and the hidden ones of other tools.
var dataFiles = evidence.Paths{".", "!**/*.{tf,tofu,tfvars}{,.json}", "!**/.*", "!**/.*/**"}

// Watched returns the files that a version uses. named is what a scan of its code finds, which
// covers the paths that other inputs than ours would select. With allVarFiles, the evaluation was
// given every var file that the real run has, so the others belong to other environments.
func (v *Version) Watched(named evidence.Paths, allVarFiles bool) evidence.Paths {
	watched := slices.Concat(named, v.Used.Modules, documents)
	if v.Used.Anywhere {
		watched = slices.Concat(dataFiles, watched)
	}
	if allVarFiles {
		watched = append(watched, "!**/*.tfvars{,.json}")
	}
	coarse := slices.Clone(watched)
	used := slices.Concat(v.Used.Paths, v.Used.Globs)
	for _, pattern := range v.Used.Patterns {
		used = append(used, v.expand(pattern)...)
	}
	for _, entry := range used {
		if !tfconfig.IsSource(entry) || !coarse.Has(entry) {
			watched = append(watched, entry)
		}
	}
	return watched
}

// expand turns a partly computed path into entries of evidence.Paths.
func (v *Version) expand(pattern string) []string {
	fixed, _, _ := strings.Cut(pattern, "*")
	dir, ending := path.Dir(fixed+"x"), pattern[strings.LastIndex(pattern, "*")+1:]
	if ending != "" {
		return []string{path.Join(dir, "**", "*"+ending)}
	}
	// With no fixed ending it is a chart or a file of any name. The scan has a directory of such files.
	var charts []string
	_ = tree.Walk(v.files, dir, func(relative string, entry tree.Entry) error { // it need not exist
		name := path.Join(dir, relative)
		if entry.Dir && v.has(path.Join(name, "Chart.yaml")) {
			charts = append(charts, tfconfig.ChartPaths(v.files, name)...)
			return fs.SkipDir
		}
		return nil
	})
	return charts
}
