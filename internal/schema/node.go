// Package schema describes what the API server does to each field of an object: how it identifies list items, which
// values it normalises, and which defaults it fills in. rollcall needs that to compare a manifest with a live object
// without reporting the server's own changes as drift.
//
// Start with Node. Builtin returns the schema of a built-in kind, and ParseOpenAPI reads those of custom kinds.
package schema

import kubejson "k8s.io/apimachinery/pkg/util/json"

// Format identifies a type of scalar in which one value can be written in several ways, such as the quantities 0.5 and
// 500m.
type Format int

// The formats. The API server rewrites a Quantity or a Base64 value in its canonical form.
const (
	Plain Format = iota
	Quantity
	Base64
)

// Node is the schema of one field. A nil Node means that nothing is known about the field, and its methods still work.
type Node struct {
	// Fields is set for a structure, and Elem for a list or a map.
	Fields map[string]*Node
	Elem   *Node
	// Closed means that the server drops any field that Fields lacks.
	Closed bool
	// Keys names the fields that identify an item of a list. The first key is enough unless two items have the same
	// value for it.
	Keys []string
	// Unordered means that the order of a list's items does not matter.
	Unordered bool
	Format    Format
	// ZeroIsUnset means that the server treats false, 0, "" and {} the same as a missing field.
	ZeroIsUnset bool
	// Immutable means that a validation rule in the CRD rejects any change to the field.
	Immutable bool
	Default   Default
}

// Field returns the schema of a structure's field or a map's value.
func (n *Node) Field(name string) *Node {
	if n == nil {
		return nil
	}
	if field, ok := n.Fields[name]; ok {
		return field
	}
	return n.Elem
}

// Item returns the schema of a list's items.
func (n *Node) Item() *Node {
	if n == nil {
		return nil
	}
	return n.Elem
}

// Drops reports whether the server discards a field of this name.
func (n *Node) Drops(name string) bool {
	if n == nil || !n.Closed {
		return false
	}
	_, known := n.Fields[name]
	return !known
}

// IsMap reports whether the field holds free-form keys, as labels and data do.
func (n *Node) IsMap() bool { return n != nil && n.Fields == nil && n.Elem != nil }

// IsDefault reports whether the server would have filled in this value. siblings is the structure that contains the
// field.
func (n *Node) IsDefault(value any, siblings map[string]any) bool {
	return n != nil && n.Default.matches != nil && n.Default.matches(value, siblings)
}

// DefaultValue returns what the server fills in when the field is left out. It is nil if there is no default, or if the
// default depends on other fields.
func (n *Node) DefaultValue() (value any) {
	if n != nil {
		_ = kubejson.Unmarshal([]byte(n.Default.constant), &value) // the constant is empty or valid
	}
	return value
}
