package git

import (
	"bytes"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/gitattributes"

	"github.com/rollcall/rollcall/internal/textfile"
)

// attributes holds what .gitattributes says of one file. An attribute that is unspecified is absent.
type attributes map[string]gitattributes.Attribute

func (a attributes) value(name string) string {
	if a[name] == nil {
		return ""
	}
	return a[name].Value()
}

// attributeLines is one .gitattributes file. A line with no Pattern defines a macro.
type attributeLines []gitattributes.MatchAttribute

// builtInMacros are those that git defines itself.
var builtInMacros = parseAttributes([]byte("[attr]binary -diff -merge -text"))

// parseAttributes parses a .gitattributes file. Like git, it skips invalid lines.
func parseAttributes(text []byte) attributeLines {
	var lines attributeLines
	for line := range strings.Lines(string(textfile.UTF8(text))) {
		if parsed, err := gitattributes.ParseAttributesLine(line, nil, true); err == nil && parsed.Name != "" {
			lines = append(lines, parsed)
		}
	}
	return lines
}

// attributesIn returns the lines of a directory's .gitattributes file, or nil if the directory has no such file.
func (s Snapshot) attributesIn(dir string) attributeLines {
	found, err := s.find(path.Join(dir, ".gitattributes"), 0)
	if err != nil {
		return nil
	}
	lines, _ := s.repo.attributes.Get(found.Hash, func() (attributeLines, error) {
		text, err := s.blob(found)
		return parseAttributes(text), err
	})
	return lines
}

// attributesOf returns the attributes of a file. It applies each .gitattributes file from the root of the repository
// down to the file's own directory. For each attribute, the last matching line wins.
func (s Snapshot) attributesOf(name string) attributes {
	found, macros := attributes{}, map[string][]gitattributes.Attribute{}
	for _, lines := range []attributeLines{builtInMacros, s.attributesIn(".")} {
		for _, line := range lines {
			if line.Pattern == nil {
				macros[line.Name] = line.Attributes
			}
		}
	}
	parts := strings.Split(name, "/")
	for depth := range parts {
		for _, line := range s.attributesIn(path.Join(parts[:depth]...)) {
			if line.Pattern != nil && matchesPattern(line.Name, path.Join(parts[depth:]...)) {
				found.set(line.Attributes, macros)
			}
		}
	}
	return found
}

// set applies the attributes of one matching line, and expands the macros among them.
func (a attributes) set(all []gitattributes.Attribute, macros map[string][]gitattributes.Attribute) {
	for _, attribute := range all {
		name := attribute.Name()
		a[name] = attribute
		if attribute.IsUnspecified() {
			delete(a, name)
		}
		expansion := macros[name]
		if expansion != nil && attribute.IsSet() {
			delete(macros, name) // a macro may refer to itself
			a.set(expansion, macros)
			macros[name] = expansion
		}
	}
}

// matchesPattern reports whether a .gitattributes pattern matches a path. go-git's matcher is not used, because it does
// not backtrack over ** and panics on some patterns.
func matchesPattern(pattern, name string) bool {
	if !strings.Contains(pattern, "/") {
		name = path.Base(name)
	}
	matched, _ := doublestar.Match(escapeBraces.Replace(strings.TrimPrefix(pattern, "/")), name)
	return matched
}

// doublestar reads {a,b} as alternatives, but git treats braces as ordinary characters.
var escapeBraces = strings.NewReplacer("{", `\{`, "}", `\}`)

// filter returns the name of the filter or conversion that git would apply to a blob on checkout, if rollcall cannot
// reproduce it. Otherwise it returns "".
func (a attributes) filter(blob []byte) string {
	if filtered, ok := FilterOf(blob); ok && filtered.Encrypted {
		return "git-crypt"
	} else if ok {
		return "lfs"
	}
	name := a.value("filter")
	switch {
	// Git LFS and git-crypt put a marker in the blobs that they store, and check out any other blob unchanged. This
	// blob has no marker, so those two filters do not affect it.
	case name != "" && name != "lfs" && !strings.HasPrefix(name, "git-crypt"):
		return name
	case a.value("working-tree-encoding") != "" && !strings.EqualFold(a.value("working-tree-encoding"), "utf-8"):
		return "working-tree-encoding"
	}
	return ""
}

// checkOut applies the ident and eol attributes to a blob, as git does on checkout. Without an eol attribute, line
// endings depend on the machine that ran Terraform. rollcall then assumes that they are the same as in the blob.
func (a attributes) checkOut(blob []byte, hash plumbing.Hash) []byte {
	if a["ident"] != nil && a["ident"].IsSet() {
		blob = bytes.ReplaceAll(blob, []byte("$Id$"), []byte("$Id: "+hash.String()+" $"))
	}
	notText := a["text"] != nil && a["text"].IsUnset()
	// With text=auto, git does not convert a file that looks binary or that was committed with carriage returns.
	leftAlone := a.value("text") == "auto" && bytes.ContainsAny(blob, "\r\x00")
	if a.value("eol") != "crlf" || notText || leftAlone {
		return blob
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(blob, []byte("\r\n"), []byte("\n")), []byte("\n"), []byte("\r\n"))
}
