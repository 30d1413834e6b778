package jsonstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unicode/utf8"
)

// Present records only that a key was there.
type Present bool

// Each stands for an array that is not to be held whole. It is called for each item, and must call
// decode once, with a pointer to what the item is to be decoded into.
type Each func(decode func(target any))

// Chooser is implemented by a type that decides how to read its value only on meeting it.
type Chooser interface {
	// Target returns a pointer to what the value is to be decoded into.
	Target(isArray bool) any
}

// TypeError means that a field holds another kind of value than its Go type takes.
type TypeError struct {
	// Field is the outermost field that leads to the value.
	Field string
	Line  int
}

func (e TypeError) Error() string {
	return fmt.Sprintf("its field %s has the wrong type at line %d", e.Field, e.Line)
}

// Decode reads the next value into what target points to, by the rules of encoding/json with numbers
// as json.Number, but with no embedded structs and no options in tags. What a struct has no field
// for is never held in memory. After a TypeError, the other fields have still been read.
func (s *Scanner) Decode(target any) error {
	s.mistyped = nil
	s.digest.Reset()
	s.decode(reflect.ValueOf(target).Elem(), "")
	err := cmp.Or(s.err, s.mistyped)
	s.err = nil
	return err
}

// Digest identifies the value that was last decoded, among those of this scanner.
func (s *Scanner) Digest() uint64 { return s.digest.Sum64() }

func (s *Scanner) decode(v reflect.Value, field string) {
	switch target := v.Addr().Interface().(type) {
	case *Present:
		*target = true
		s.value()
	case *any:
		*target = s.decodeAny()
	case *Text:
		*target = s.keep()
	case *Each:
		s.decodeEach(*target, field)
	case Chooser:
		s.decode(reflect.ValueOf(target.Target(s.next() == '[')).Elem(), field)
	case json.Unmarshaler:
		s.decodeWhole(v, field)
	default:
		s.decodeByKind(v, field)
	}
}

func (s *Scanner) decodeEach(each Each, field string) {
	first := s.next()
	if first == '[' {
		decode := func(target any) { s.decode(reflect.ValueOf(target).Elem(), field) }
		s.items(']', func() { each(decode) })
		return
	}
	if first != 'n' {
		s.wrongType(field)
	}
	s.value()
}

func (s *Scanner) decodeByKind(v reflect.Value, field string) {
	switch kind, first := v.Kind(), s.next(); {
	case kind == reflect.Pointer && first != 'n':
		v.Set(reflect.New(v.Type().Elem()))
		s.decode(v.Elem(), field)
	case kind == reflect.Struct && first == '{':
		positions := fieldPositions(v.Type())
		s.fields(func(key string) {
			key = strings.ToLower(key)
			if at, wanted := positions[key]; wanted {
				s.decode(v.Field(at), cmp.Or(field, key))
			} else {
				s.value()
			}
		})
	case kind == reflect.Map && first == '{':
		v.Set(reflect.MakeMap(v.Type()))
		s.fields(func(key string) {
			item := reflect.New(v.Type().Elem()).Elem()
			s.decode(item, field)
			v.SetMapIndex(reflect.ValueOf(key), item)
		})
	case kind == reflect.Slice && first == '[':
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		s.items(']', func() {
			v.Grow(1)
			v.SetLen(v.Len() + 1)
			s.decode(v.Index(v.Len()-1), field)
		})
	case kind == reflect.String && first == '"' && v.Type() != reflect.TypeFor[json.Number]():
		v.SetString(unquote(s.capture(s.quoted)))
	case first == '{' || first == '[':
		s.wrongType(field)
		s.value()
	default:
		s.decodeWhole(v, field)
	}
}

func (s *Scanner) decodeAny() any {
	switch first := s.next(); first {
	case '{':
		fields := map[string]any{}
		s.fields(func(key string) { fields[key] = s.decodeAny() })
		return fields
	case '[':
		items := []any{}
		s.items(']', func() { items = append(items, s.decodeAny()) })
		return items
	case '"':
		return unquote(s.capture(s.quoted))
	case 't', 'f':
		s.value()
		return first == 't'
	case 'n':
		s.value()
		return nil
	}
	return json.Number(s.capture(s.value))
}

// decodeWhole leaves a value to encoding/json.
func (s *Scanner) decodeWhole(v reflect.Value, field string) {
	text := s.capture(s.value)
	if s.err == nil && json.Unmarshal(text, v.Addr().Interface()) != nil {
		s.wrongType(field)
	}
}

func (s *Scanner) wrongType(field string) {
	if s.mistyped == nil {
		s.mistyped = TypeError{Field: field, Line: s.line}
	}
}

// fields consumes an object, whose brace is the next byte. each must consume the key's value.
func (s *Scanner) fields(each func(key string)) {
	s.items('}', func() {
		key := s.capture(s.key)
		if s.err == nil {
			each(unquote(bytes.TrimSuffix(key, []byte(":"))))
		}
	})
}

// capture returns the tokens that scan consumes. They are valid until the next capture.
func (s *Scanner) capture(scan func()) []byte {
	s.scratch = s.scratch[:0]
	s.sink = func(token []byte) { s.scratch = append(s.scratch, token...) }
	scan()
	s.sink = nil
	return s.scratch
}

func unquote(quoted []byte) string {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 && utf8.Valid(quoted) {
		return string(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // the scanner has reported any fault
	return text
}

var knownStructs sync.Map

// fieldPositions maps the keys of a struct's fields, in lower case, to their positions.
func fieldPositions(t reflect.Type) map[string]int {
	if known, found := knownStructs.Load(t); found {
		return known.(map[string]int)
	}
	positions := map[string]int{}
	for i := range t.NumField() {
		if field := t.Field(i); field.IsExported() {
			positions[strings.ToLower(cmp.Or(field.Tag.Get("json"), field.Name))] = i
		}
	}
	knownStructs.Store(t, positions)
	return positions
}
