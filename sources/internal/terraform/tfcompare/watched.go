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

// documents excludes documentation from the watched files. A document is still watched if the configuration reads it or
// a chart contains it.
var documents = []string{
	"!**/*.{md,markdown,rst,adoc,png,jpg,jpeg,gif,svg,drawio,pdf}",
	"!**/{README,LICENSE,CHANGELOG,NOTICE,CODEOWNERS}{,.txt}",
	"!**/{doc,docs}/**/*.{txt,html}",
}

// dataFiles matches every file that a path in a variable may refer to. That is all files except Terraform's own code
// and var files, and the hidden files of other tools.
var dataFiles = evidence.Paths{".", "!**/*.{tf,tofu,tfvars}{,.json}", "!**/.*", "!**/.*/**"}

// Watched returns the files whose change may affect what a version deploys. named holds the paths that a scan of the
// code found, which include those that would be used with other inputs than rollcall's. allVarFiles means that rollcall
// was given every var file that the real apply has, so any other var file belongs to another environment.
func (v *Version) Watched(named evidence.Paths, allVarFiles bool) evidence.Paths {
	watched := slices.Concat(named, v.Used.Modules, documents)
	if v.Used.HasUnknownPath {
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

// PossibleCharts returns the files of every chart in the repository if the path of some release's chart is not known, and
// otherwise nil. Only state can say which of them that release has.
func (v *Version) PossibleCharts() evidence.Paths {
	if !v.Used.HasUnknownChart {
		return nil
	}
	return slices.Concat(v.expand("*"), v.expand("*.tgz"))
}

// expand turns a path that is only partly known, with * for the unknown parts, into entries of evidence.Paths.
func (v *Version) expand(pattern string) []string {
	fixed, _, _ := strings.Cut(pattern, "*")
	dir, ending := path.Dir(fixed+"x"), pattern[strings.LastIndex(pattern, "*")+1:]
	if ending != "" {
		return []string{path.Join(dir, "**", "*"+ending)}
	}
	// A path with no known ending may be a chart or a file of any name. Only charts are collected here, because the
	// scan of the code already covers a directory of such files.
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
