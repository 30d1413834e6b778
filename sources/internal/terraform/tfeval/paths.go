package tfeval

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// checkout is the absolute path of the repository on the machine that ran the apply, which rollcall cannot know. It is a
// hole, but a path that starts with this hole can still be followed within the repository.
var checkout = value.NewUnknown(value.Reason{Cause: value.Checkout, Name: "an absolute path"}).
	AsHole(value.Hole{Shape: value.Word})

// absolute returns the absolute path of a file in the repository. The path starts with the checkout hole.
func absolute(name string) value.Value {
	if name == "." {
		return checkout
	}
	return value.Concat(append(checkout.Spans(), value.Span{Text: "/" + name}))
}

// relative returns the path from dir to name. Both are relative to the top of the repository.
func relative(dir, name string) string {
	rel, err := filepath.Rel(dir, name)
	if err != nil {
		return name
	}
	return filepath.ToSlash(rel)
}

// outside reports whether a cleaned path leads out of the directory that it is relative to, which is usually the top of
// the repository.
func outside(name string) bool {
	return name == ".." || strings.HasPrefix(name, "../") || path.IsAbs(name) || strings.HasPrefix(name, "~")
}

// repoPath is a path relative to the top of the repository.
type repoPath struct {
	// name has a * for each hole.
	name string
	// exact means that the path has no holes. anchored means that it started with the checkout's absolute path.
	exact, anchored bool
}

// resolvePath converts a path that is relative to the directory base, or absolute, to a repoPath. A path that starts
// with any hole other than checkout could lead anywhere, and gets the name "/".
func resolvePath(base string, v value.Value) repoPath {
	spans := slices.DeleteFunc(v.Spans(), func(s value.Span) bool { return s.Text == "" && s.Hole == nil })
	var p repoPath
	if len(spans) > 0 && spans[0].Hole != nil {
		if spans[0].Hole.Unknown.Fingerprint != checkout.Spans()[0].Hole.Unknown.Fingerprint {
			return repoPath{name: "/"}
		}
		p.anchored, spans = true, spans[1:]
	}
	literals := value.Literals(spans)
	p.name, p.exact = strings.Join(literals, "*"), len(literals) == 1
	switch {
	case p.anchored:
		p.name = path.Clean("./" + p.name)
	case !path.IsAbs(p.name) && !strings.HasPrefix(p.name, "~"):
		p.name = path.Join(base, p.name)
	}
	return p
}

// pathFunction evaluates dirname or basename of an absolute path within the repository. It reports false for any other
// call.
func (f *files) pathFunction(name string, args []value.Value, _ value.Location) (value.Value, bool) {
	if name != "dirname" && name != "basename" || len(args) != 1 || args[0].Known() {
		return value.Value{}, false
	}
	p := resolvePath(f.base, args[0])
	literals := value.Literals(args[0].Spans())
	if !p.anchored || !p.exact || outside(p.name) || literals[len(literals)-1] != "/"+p.name {
		return value.Value{}, false
	}
	if name == "dirname" {
		return absolute(path.Dir(p.name)).With(args[0].Provenance()), true
	}
	return value.String(path.Base(p.name)).With(args[0].Provenance()), true
}

// matchesPattern reports whether a file matches a pattern in which * matches any text. A Markdown file matches only if
// the pattern ends in .md, because a pattern such as ${path.module}/* would otherwise match a module's documentation.
func matchesPattern(pattern, name string) bool {
	documentation := strings.HasSuffix(name, ".md") && !strings.HasSuffix(pattern, ".md")
	return !documentation && value.Matches(strings.Split(pattern, "*"), name)
}

func matchesGlob(glob, name string) bool {
	ok, _ := doublestar.Match(glob, name)
	return ok
}

// globEscapes escapes the characters in a path that have a meaning in a glob.
var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
