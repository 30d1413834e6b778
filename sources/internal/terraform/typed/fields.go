package typed

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// field is a field of one of the API's Go types.
type field struct {
	// name is the key in JSON. An inlined struct has none.
	name string
	// id is the declaring type and the name, such as Container.image. The tables in exceptions.go are keyed by it.
	id string
	// at is the kind and the path to the field, such as Job.spec.parallelism. The method child sets it on the way down
	// from the root.
	at string
	// goType is the field's type, or the type that it points to.
	goType reflect.Type
	// pointer means that the API can tell a zero from an unset field.
	pointer bool
}

// structure holds the fields of a struct, including those of the structs that it inlines.
type structure struct {
	name   string
	byName map[string]field
	// byWord is keyed by the field's name in lower case, which equals the attribute's name without its underscores.
	byWord map[string]field
}

var (
	structures sync.Map

	quantityType    = reflect.TypeFor[resource.Quantity]()
	intOrStringType = reflect.TypeFor[intstr.IntOrString]()
	bytesType       = reflect.TypeFor[[]byte]()
)

func structureOf(t reflect.Type) *structure {
	if cached, ok := structures.Load(t); ok {
		return cached.(*structure)
	}
	s := &structure{name: t.Name(), byName: map[string]field{}, byWord: map[string]field{}}
	s.addFields(t)
	structures.Store(t, s)
	return s
}

func (s *structure) addFields(t reflect.Type) {
	for goField := range t.Fields() {
		name, _, _ := strings.Cut(goField.Tag.Get("json"), ",")
		f := field{name: name, id: t.Name() + "." + name, goType: goField.Type}
		if f.goType.Kind() == reflect.Pointer {
			f.goType, f.pointer = f.goType.Elem(), true
		}
		switch {
		case name != "":
			s.byName[name] = f
			s.byWord[strings.ToLower(name)] = f
		case goField.Anonymous:
			// The provider gives one inlined struct a block of its own: persistent_volume_source.
			s.byWord[strings.ToLower(goField.Name)] = f
			s.addFields(f.goType)
		}
	}
}

// attribute finds the field that an attribute or a block sets.
func (s *structure) attribute(name string) (field, bool) {
	if renamed, ok := renames[s.name+"."+name]; ok {
		f, ok := s.byName[renamed]
		return f, ok
	}
	word := strings.ReplaceAll(name, "_", "")
	if f, ok := s.byWord[word]; ok {
		return f, true
	}
	// A block that may be repeated is named in the singular: the block container sets the field containers.
	for _, plural := range []string{word + "s", word + "es", strings.TrimSuffix(word, "y") + "ies"} {
		if f, ok := s.byWord[plural]; ok && isList(f.goType) {
			return f, true
		}
	}
	return field{}, false
}

// providerOnly reports whether an attribute is only for the provider, and sets nothing in the object.
func (s *structure) providerOnly(attribute string) bool {
	_, isObject := s.byName["kind"]
	_, hasMetadata := s.byName["metadata"]
	if isObject && hasMetadata && (strings.HasPrefix(attribute, "wait_") || slices.Contains(bookkeeping, attribute)) {
		return true
	}
	key := s.name + "." + attribute
	if shared[key] {
		_, hasField := s.attribute(attribute)
		return !hasField
	}
	return notSent[key]
}

// isBlock reports whether the provider writes a type as a block.
func isBlock(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != quantityType && t != intOrStringType
}

func isList(t reflect.Type) bool { return t.Kind() == reflect.Slice && t != bytesType }

// element returns the field that describes an item of this list, or a value of this map.
func (f field) element() field {
	return field{name: f.name, id: f.id, at: f.at, goType: f.goType.Elem()}
}

// child returns inner with its path set to lie within this field.
func (f field) child(inner field) field {
	inner.at = f.at
	if inner.name != "" {
		inner.at += "." + inner.name
	}
	return inner
}

func (t Type) root() field { return field{at: t.Kind, goType: t.goType} }
