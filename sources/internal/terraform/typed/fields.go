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
	// id is the declaring type and the name, such as Container.image. The tables are keyed by it.
	id string
	// at is the kind and the fields that lead to it, such as Job.spec.parallelism. It is set on the way down from the root.
	at string
	// goType has no pointer.
	goType reflect.Type
	// pointer means that the API can tell a zero from an unset field.
	pointer bool
}

// structure is the fields of a struct, with those of the structs that it inlines.
type structure struct {
	name   string
	byName map[string]field
	// byWord is keyed by the name in lower case, which is an attribute's name without its underscores.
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
	for declared := range t.Fields() {
		name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		f := field{name: name, id: t.Name() + "." + name, goType: declared.Type}
		if f.goType.Kind() == reflect.Pointer {
			f.goType, f.pointer = f.goType.Elem(), true
		}
		switch {
		case name != "":
			s.byName[name] = f
			s.byWord[strings.ToLower(name)] = f
		case declared.Anonymous:
			// The provider gives one inlined struct a block of its own: persistent_volume_source.
			s.byWord[strings.ToLower(declared.Name)] = f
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
	// A block that may be repeated has its list's name in the singular.
	for _, plural := range []string{word + "s", word + "es", strings.TrimSuffix(word, "y") + "ies"} {
		if f, ok := s.byWord[plural]; ok && isList(f.goType) {
			return f, true
		}
	}
	return field{}, false
}

// providerOnly reports whether an attribute asks nothing of the object.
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

// element stands for an item of a list, or a value of a map.
func (f field) element() field {
	return field{name: f.name, id: f.id, at: f.at, goType: f.goType.Elem()}
}

// child places a field within this one.
func (f field) child(inner field) field {
	if inner.at = f.at; inner.name != "" {
		inner.at += "." + inner.name
	}
	return inner
}

func (t Type) root() field { return field{at: t.Kind, goType: t.goType} }
