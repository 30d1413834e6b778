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

// parseAttributes passes over a line that is not valid, as git does.
func parseAttributes(text []byte) attributeLines {
	var lines attributeLines
	for line := range strings.Lines(string(textfile.UTF8(text))) {
		if parsed, err := gitattributes.ParseAttributesLine(line, nil, true); err == nil && parsed.Name != "" {
			lines = append(lines, parsed)
		}
	}
	return lines
}

// attributesIn returns the .gitattributes file of one directory, which most do not have.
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

// attributesOf applies the files from the top of the repository down to a file's own directory. The last
// line that matches decides each attribute.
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

func (a attributes) set(all []gitattributes.Attribute, macros map[string][]gitattributes.Attribute) {
	for _, attribute := range all {
		name := attribute.Name()
		a[name] = attribute
		if attribute.IsUnspecified() {
			delete(a, name)
		}
		if expansion := macros[name]; expansion != nil && attribute.IsSet() {
			delete(macros, name) // a macro may name itself
			a.set(expansion, macros)
			macros[name] = expansion
		}
	}
}

// matchesPattern is not go-git's matcher, which does not go back over ** and panics on some patterns.
func matchesPattern(pattern, name string) bool {
	if !strings.Contains(pattern, "/") {
		name = path.Base(name)
	}
	// Git has no alternatives in braces.
	pattern = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(strings.TrimPrefix(pattern, "/"))
	matched, _ := doublestar.Match(pattern, name)
	return matched
}

// filter names what would change a blob on checkout in a way that we cannot repeat, or is empty.
func (a attributes) filter(blob []byte) string {
	if filtered, ok := FilterOf(blob); ok && filtered.Encrypted {
		return "git-crypt"
	} else if ok {
		return "lfs"
	}
	switch name := a.value("filter"); {
	// These two mark what they store, and check out any other blob as it is.
	case name != "" && name != "lfs" && !strings.HasPrefix(name, "git-crypt"):
		return name
	case a.value("working-tree-encoding") != "" && !strings.EqualFold(a.value("working-tree-encoding"), "utf-8"):
		return "working-tree-encoding"
	}
	return ""
}

// checkOut returns a blob as a checkout holds it. A text file with no eol attribute has the line endings of
// the machine that ran Terraform, which are taken to be those that git stores.
func (a attributes) checkOut(blob []byte, hash plumbing.Hash) []byte {
	if a["ident"] != nil && a["ident"].IsSet() {
		blob = bytes.ReplaceAll(blob, []byte("$Id$"), []byte("$Id: "+hash.String()+" $"))
	}
	notText := a["text"] != nil && a["text"].IsUnset()
	// With text=auto, git leaves alone what looks binary and what was committed with carriage returns.
	leftAlone := a.value("text") == "auto" && bytes.ContainsAny(blob, "\r\x00")
	if a.value("eol") != "crlf" || notText || leftAlone {
		return blob
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(blob, []byte("\r\n"), []byte("\n")), []byte("\n"), []byte("\r\n"))
}
