package tfjson

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Text is a value that is kept to be decoded later, like json.RawMessage, but compressed when the file is large. The
// zero Text stands for a missing key. Once its Reader is done, it is safe for concurrent use.
type Text struct {
	store      *store
	start, end int
}

// Missing reports whether the key was absent.
func (t Text) Missing() bool { return t.store == nil }

// DecodeInto decodes the value into a struct.
func (t Text) DecodeInto(target any) error {
	if json.Unmarshal(t.bytes(), target, lenient) != nil {
		return errors.New("a field has the wrong type") // the library's error may quote the value
	}
	return nil
}

// Decode returns the value with numbers as json.Number, or nil if it is missing.
func (t Text) Decode() any { return t.DecodePart(nil, 0) }

// DecodePart is like Decode, but leaves out the fields of an object that wanted refuses, and empties the strings
// whose JSON text is longer than longest bytes. Nil and 0 leave out nothing.
func (t Text) DecodePart(wanted func(key string) bool, longest int) any {
	unmarshalers := exactNumbers
	if longest > 0 {
		unmarshalers = json.JoinUnmarshalers(emptyLongStrings(longest), exactNumbers)
	}
	// A Text was valid JSON when it was kept, so the only possible error is that of a missing one.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(t.bytes()), lenient, json.WithUnmarshalers(unmarshalers))
	decode := func() (value any) {
		_ = json.UnmarshalDecode(decoder, &value)
		return value
	}
	if wanted == nil || decoder.PeekKind() != '{' {
		return decode()
	}
	fields := map[string]any{}
	_ = eachField(decoder, func(key string) error {
		if !wanted(key) {
			return decoder.SkipValue()
		}
		fields[key] = decode()
		return nil
	})
	return fields
}

func emptyLongStrings(longest int) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, target *any) error {
		if decoder.PeekKind() != '"' {
			return errors.ErrUnsupported // the next unmarshaler decodes the value
		}
		quoted, err := decoder.ReadValue()
		var text string
		if err == nil && len(quoted) <= longest+len(`""`) {
			err = json.Unmarshal(quoted, &text, lenient)
		}
		*target = text
		return err
	})
}

// bytes returns a copy of the value's JSON text.
func (t Text) bytes() []byte {
	data := make([]byte, 0, t.end-t.start)
	for at := t.start; at < t.end; at = t.start + len(data) {
		rest := t.store.block(at / blockSize)[at%blockSize:]
		data = append(data, rest[:min(len(rest), t.end-at)]...)
	}
	return data
}
