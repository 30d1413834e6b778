// Package schema says what the API server does to each field of an object: how it tells list
// items apart, what it normalises, and what it fills in.
package schema

// Format is a kind of scalar that has more than one spelling.
type Format int

// The formats that the API server rewrites.
const (
	Plain Format = iota
	Quantity
	Base64
)

// Node describes one field. A nil Node describes a field about which nothing is known.
type Node struct {
	// Fields is set for a structure, and Elem for a list or a map.
	Fields map[string]*Node
	Elem   *Node
	// Closed means that the server drops any field that Fields lacks.
	Closed bool
	// Keys identify the items of a list. The first is enough unless two items share it.
	Keys      []string
	Unordered bool
	Format    Format
	// ZeroIsUnset means that the server cannot tell false, 0, "" or {} from absent.
	ZeroIsUnset bool
	// Immutable means that a custom resource's rules refuse any change to the field.
	Immutable bool
	// Default recognises a value that the server fills in; siblings is the enclosing structure.
	Default func(value any, siblings map[string]any) bool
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

// IsDefault reports whether the server would have filled in this value.
func (n *Node) IsDefault(value any, siblings map[string]any) bool {
	return n != nil && n.Default != nil && n.Default(value, siblings)
}
