package tfeval

import (
	"math"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// These data sources of the kubectl provider only read the configuration's own files, so rollcall evaluates them itself.
// State holds their results from the last apply, which would hide any later edit to a file.
const (
	fileDocuments = "kubectl_file_documents"
	pathDocuments = "kubectl_path_documents"
	filenameList  = "kubectl_filename_list"
)

func isKubectlSource(block *hclsyntax.Block) bool {
	return block.Type == "data" && slices.Contains([]string{fileDocuments, pathDocuments, filenameList}, block.Labels[0])
}

// kubectlSource evaluates one instance of a data source for which isKubectlSource is true.
func (i *instance) kubectlSource(address string, block *hclsyntax.Block, arguments map[string]Argument) value.Value {
	at, fields := locate(block), map[string]value.Value{}
	for name, a := range arguments {
		fields[name] = a.Value
	}
	switch block.Labels[0] {
	case fileDocuments:
		fields["documents"], fields["manifests"] = i.splitDocuments(value.Tuple([]value.Value{fields["content"]}), at)
	case pathDocuments:
		if secrets, set := fields["sensitive_vars"]; set {
			fields["sensitive_vars"] = secrets.With(value.Sensitive)
		}
		fields["documents"], fields["manifests"] = i.splitDocuments(i.renderMatches(fields, at), at)
	case filenameList:
		fields["matches"] = i.files.match(fields["pattern"], at)
		fields["basenames"] = i.mapItems(fields["matches"], func(name value.Value) value.Value {
			return i.Call("basename", i.scope(), at, name)
		})
	}
	reason := value.Reason{Cause: value.Resource, Name: address, At: at}
	return value.Open(value.NewUnknown(reason, value.Object(fields)), fields)
}

// watchKubectlSource records as used the files that a kubectl data source names, even if no evaluated resource refers to
// it.
func (i *instance) watchKubectlSource(block *hclsyntax.Block, s expr.Scope) {
	if pattern := argument(block, "pattern"); pattern != nil && isKubectlSource(block) {
		i.files.match(i.Value(pattern, s), locate(block))
	}
}

// renderMatches returns the text of each file that kubectl_path_documents reads.
func (i *instance) renderMatches(fields map[string]value.Value, at value.Location) value.Value {
	variables, disabled := templateVariables(fields["vars"], fields["sensitive_vars"]), fields["disable_template"]
	return i.mapItems(i.files.match(fields["pattern"], at), func(name value.Value) value.Value {
		text, known := disabled.Text()
		switch {
		case text == "true":
			return i.Call("file", i.scope(), at, name).With(disabled.Provenance())
		case known || disabled.IsNull():
			return i.Call("templatefile", i.scope(), at, name, variables).With(disabled.Provenance())
		}
		return value.Derive(pathDocuments, disabled, variables, i.Call("file", i.scope(), at, name))
	})
}

// templateVariables merges maps of variables, and a later map wins. It converts every value to a string, as the
// provider's schema does.
func templateVariables(layers ...value.Value) value.Value {
	merged := map[string]value.Value{}
	for _, layer := range layers {
		if !layer.IsNull() && !layer.IsMapping() {
			return value.Derive("vars", layers...)
		}
		for _, name := range layer.Keys() {
			variable, _ := layer.Field(name)
			if text, ok := variable.Convert(cty.String); ok {
				merged[name] = text
			}
		}
	}
	return value.Object(merged)
}

// mapItems transforms each item of a list. It returns an unknown list unchanged.
func (e *evaluation) mapItems(list value.Value, transform func(value.Value) value.Value) value.Value {
	if !list.IsSequence() {
		return list
	}
	items := list.Items()
	for n, item := range items {
		items[n] = transform(item)
	}
	return value.Tuple(items).With(list.Own()).WithUncertainType(value.MaybeOtherCollection)
}

// goGlob converts a pattern of Go's filepath.Glob to a pattern of fileset, by disabling the syntax that only fileset
// has.
var goGlob = strings.NewReplacer("{", `\{`, "}", `\}`, "[!", `[\!`, "**", "*")

// match does what the provider does with filepath.Glob. It returns the files and directories that match a pattern,
// sorted. Each path starts as the pattern does, so it is absolute if the pattern is absolute.
func (f *files) match(pattern value.Value, at value.Location) value.Value {
	if pattern.IsNull() {
		return value.Fail("a missing pattern", at).Uncatchable()
	}
	if p := resolvePath(f.base, pattern); !p.exact || outside(p.name) {
		unknown, _ := f.unreachable(p, pattern, at)
		return unknown
	}
	// The only hole that the pattern can have at this point is the checkout's absolute path, at its start.
	text := flatten(pattern)
	wildcard := strings.IndexAny(text.flat, `*?[\`)
	fixed := text.flat
	if wildcard >= 0 {
		fixed = text.flat[:wildcard]
	}
	split := strings.LastIndex(fixed, "/") + 1
	dir, rest := value.Concat(text.slice(0, split)), text.flat[split:]
	if files := f.Glob(dir, value.String(goGlob.Replace(rest)), at); !files.Known() {
		return files.Uncatchable().With(pattern.Provenance())
	}

	start := f.resolve(dir)
	var matches []value.Value
	for _, name := range f.entriesMatching(start.name, rest) {
		switch {
		case wildcard < 0:
			matches = append(matches, pattern)
		case start.anchored:
			matches = append(matches, absolute(path.Join(start.name, name)))
		default:
			matches = append(matches, value.String(path.Join(text.flat[:split], name)))
		}
	}
	return value.Tuple(matches).With(pattern.Provenance()).WithUncertainType(value.MaybeOtherCollection)
}

// entriesMatching returns the files and directories that match a pattern below dir, relative to it.
func (f *files) entriesMatching(dir, pattern string) []string {
	depth := strings.Count(pattern, "/") + 1
	var names []string
	files, _ := f.walk(dir, math.MaxInt) // Glob has reported a submodule that cannot be fetched
	for _, file := range files {
		steps := strings.Split(relative(dir, file), "/")
		name := path.Join(steps[:min(depth, len(steps))]...)
		if matched, _ := path.Match(pattern, name); matched {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
