// Package fieldpath identifies a field of a Kubernetes object or of Helm values by a path, such as
// spec.template.spec.containers[name=app].image. Reports print paths in the same syntax that ignore rules use, so a
// user can copy one into a rule. Start with Path and Parse.
package fieldpath

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind says how a Step selects its child.
type Kind int

// The kinds of step.
const (
	Field    Kind = iota // a map key: .name or ["a.b/c"]
	Index                // a list position: [0]
	Item                 // a list item by its keys: [name=app]
	Wildcard             // any one step, in ignore rules and other patterns: *
)

// Key is a field that identifies a list item, with its value, as in name=app.
type Key struct{ Name, Value string }

// Step is one element of a Path. Kind says which of Name, Index and Keys is set.
type Step struct {
	Kind  Kind
	Name  string
	Index int
	Keys  []Key
}

// Path leads from the root of an object to one of its fields.
type Path []Step

var (
	plainName  = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	plainValue = regexp.MustCompile(`^[A-Za-z0-9_./:@-]+$`)
)

// Last returns the final step, or the zero Step for the root.
func (p Path) Last() Step {
	if len(p) == 0 {
		return Step{}
	}
	return p[len(p)-1]
}

// Fields returns the path's map keys, and leaves out its steps into lists.
func (p Path) Fields() []string {
	var names []string
	for _, step := range p {
		if step.Kind == Field {
			names = append(names, step.Name)
		}
	}
	return names
}

// Covers reports whether other is the field that p names, or lies inside that field. p may have wildcards.
func (p Path) Covers(other Path) bool {
	return len(p) <= len(other) && slices.EqualFunc(p, other[:len(p)], Step.selects)
}

// IsSuffixOf reports whether p matches the last steps of other.
func (p Path) IsSuffixOf(other Path) bool {
	return len(p) <= len(other) && p.Covers(other[len(other)-len(p):])
}

// selects reports whether s, taken as a pattern, matches another step. The step [port=53] matches
// [port=53,protocol=UDP], but not the other way round.
func (s Step) selects(other Step) bool {
	if s.Kind == Wildcard {
		return true
	}
	if s.Kind != other.Kind || s.Name != other.Name || s.Index != other.Index {
		return false
	}
	for _, key := range s.Keys {
		if !slices.Contains(other.Keys, key) {
			return false
		}
	}
	return true
}

func (p Path) String() string {
	var b strings.Builder
	for i, step := range p {
		text := step.text()
		if i > 0 && text[0] != '[' {
			b.WriteByte('.')
		}
		b.WriteString(text)
	}
	return b.String()
}

func (s Step) text() string {
	switch s.Kind {
	case Wildcard:
		return "*"
	case Index:
		return "[" + strconv.Itoa(s.Index) + "]"
	case Item:
		keys := make([]string, len(s.Keys))
		for i, key := range s.Keys {
			value := key.Value
			if !plainValue.MatchString(value) {
				value = strconv.Quote(value)
			}
			keys[i] = key.Name + "=" + value
		}
		return "[" + strings.Join(keys, ",") + "]"
	default:
		if plainName.MatchString(s.Name) {
			return s.Name
		}
		return "[" + strconv.Quote(s.Name) + "]"
	}
}
