package evidence

import "github.com/rollcall/rollcall/internal/fieldpath"

// FieldSet holds fields of one resource. It is for asking about many fields, each of which would otherwise be compared with
// every member. The zero FieldSet is empty and ready to use.
type FieldSet struct{ paths fieldpath.Set }

// fromResource returns the path that leads to the field from the resource, which starts with the argument.
func (f Field) fromResource() fieldpath.Path {
	if f.IsWholeResource() {
		return nil
	}
	return append(fieldpath.Path{{Name: f.Argument}}, f.Path...)
}

// Add adds a field.
func (s *FieldSet) Add(field Field) { s.paths.Add(field.fromResource()) }

// Has reports whether the field itself is a member.
func (s *FieldSet) Has(field Field) bool { return s.paths.Has(field.fromResource()) }

// HasBelow reports whether a member lies inside the field, and is not the field itself.
func (s *FieldSet) HasBelow(field Field) bool { return s.paths.HasBelow(field.fromResource()) }

// Overlaps reports whether the field overlaps a member, in the sense of Field.Overlaps.
func (s *FieldSet) Overlaps(field Field) bool { return s.paths.Overlaps(field.fromResource()) }
