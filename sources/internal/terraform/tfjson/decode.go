package tfjson

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// lenient makes the decoder accept what encoding/json accepts, since Terraform reads these files with that.
var lenient = json.JoinOptions(
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
	json.MatchCaseInsensitiveNames(true),
	jsonv1.MatchCaseSensitiveDelimiter(true),
)

// exactNumbers decodes numbers as encoding/json's Number, which loses no digits.
var exactNumbers = json.JoinUnmarshalers(
	json.UnmarshalFunc(func(data []byte, number *stdjson.Number) error { return stdjson.Unmarshal(data, number) }),
	json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, target *any) error {
		if decoder.PeekKind() != '0' {
			*target = nil                // a repeated key replaces the earlier value
			return errors.ErrUnsupported // the library decodes the value in its usual way
		}
		number, err := decoder.ReadValue()
		*target = stdjson.Number(number)
		return err
	}),
)

// CutShortError means that the input ends inside an object.
type CutShortError struct{ Bytes int64 }

func (e CutShortError) Error() string { return fmt.Sprintf("it is cut short after %d bytes", e.Bytes) }

// SyntaxError means that the input is not JSON.
type SyntaxError struct{ Line int }

func (e SyntaxError) Error() string { return fmt.Sprintf("it is not valid JSON at line %d", e.Line) }

// TypeError means that a field holds another kind of value than its Go type takes.
type TypeError struct {
	// Field is the top-level field that contains the value.
	Field string
	Line  int
}

func (e TypeError) Error() string {
	return fmt.Sprintf("its field %s has the wrong type at line %d", e.Field, e.Line)
}

// Fields maps the top-level keys of an object, in lower case, to pointers to what their values are decoded into.
type Fields map[string]any

// Decode reads the object that FindObject found. It skips the keys that are not in fields.
//
// After a TypeError the other fields have still been read, so that the caller can tell what kind of file it was given.
func (r *Reader) Decode(fields Fields) error {
	r.digest.Reset()
	input := &decoderInput{reader: r, start: r.offset}
	decoder := jsontext.NewDecoder(input, lenient,
		json.WithUnmarshalers(json.JoinUnmarshalers(exactNumbers, json.UnmarshalFromFunc(r.store.keep))))
	var wrongType error
	err := eachField(decoder, func(key string) error {
		key = strings.ToLower(key)
		if fields[key] == nil {
			return decoder.SkipValue()
		}
		err := json.UnmarshalDecode(decoder, fields[key])
		if !errors.As(err, new(*json.SemanticError)) {
			return err
		}
		if wrongType == nil {
			input.consumeTo(decoder.InputOffset())
			wrongType = TypeError{Field: key, Line: r.line}
		}
		return skipRestOfField(decoder)
	})
	if err == nil {
		input.consumeTo(decoder.InputOffset())
		return wrongType
	}
	// The library's errors quote the input, so they are replaced.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		input.consumeTo(syntax.ByteOffset)
		return SyntaxError{Line: r.line}
	}
	return CutShortError{Bytes: r.offset}
}

// Digest identifies the text of the object that Decode has just read. Only the digests of one Reader can be compared.
func (r *Reader) Digest() uint64 { return r.digest.Sum64() }

// decoderInput feeds one object to a decoder. A decoder reads ahead, but what follows the object is for the Reader.
// So bytes are consumed only when the decoder asks for more, or when it has said where it stopped.
type decoderInput struct {
	reader *Reader
	// start is the Reader's offset at the opening brace, and given counts the bytes that the decoder has had since.
	start, given int64
}

func (in *decoderInput) Read(p []byte) (int, error) {
	in.consumeTo(in.given)
	chunk, err := in.reader.peek()
	n := copy(p, chunk)
	in.given += int64(n)
	return n, err
}

// consumeTo takes an offset from the start of the object.
func (in *decoderInput) consumeTo(offset int64) {
	in.reader.advance(int(max(in.start+offset-in.reader.offset, 0)))
}

// eachField reads an object. read must consume the value of the key that it is given.
func eachField(decoder *jsontext.Decoder, read func(key string) error) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for {
		key, err := decoder.ReadToken()
		if err != nil || key.Kind() == '}' {
			return err
		}
		if err := read(key.String()); err != nil {
			return err
		}
	}
}

// skipRestOfField reads on until the decoder is between two fields of the top-level object.
func skipRestOfField(decoder *jsontext.Decoder) error {
	for {
		_, keysAndValues := decoder.StackIndex(1)
		if decoder.StackDepth() == 1 && keysAndValues%2 == 0 {
			return nil
		}
		if _, err := decoder.ReadToken(); err != nil {
			return err
		}
	}
}

// Present records only that a key was there.
type Present bool

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (p *Present) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*p = true
	return decoder.SkipValue()
}

// Each stands for an array that is too large to hold. It is called once for each item, and must decode that item.
type Each func(decoder *jsontext.Decoder) error

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (each Each) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	opening, err := decoder.ReadToken()
	if err != nil || opening.Kind() == 'n' {
		return err
	}
	// The function is nil if its struct was cleared by an earlier null under the same key.
	if opening.Kind() != '[' || each == nil {
		return errors.New("an array is expected")
	}
	for decoder.PeekKind() != ']' {
		if err := each(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.ReadToken()
	return err
}
