package jsonstream

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

type sample struct {
	Name  string
	Count json.Number `json:"n"`
	On    *bool
	Any   any
	Items []*sample
	ByKey map[string][]string `json:"by_key"`
}

func (t Text) bytes() []byte {
	data, _ := io.ReadAll(&textReader{t})
	return data
}

func standard(text string, target any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(target)
}

// FuzzAgreesWithEncodingJSON reads a byte at a time, so that every token crosses the end of the buffer.
func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"NAME": "a\n\u00e9\ud83d\"", "n": -1.5E+3, "on": false, "any": [1, {"a": null}], "other": [[], {}]}`,
		`{"items": [null, {"name": "é", "items": []}], "by_key": {"a\/": ["b"], "c": null}, "on": null}`,
		"{\"name\": \"\xff\"}", `{"name": 1}`, `{"items": {}}`, `{"n": "x"}`, `{"by_key": []}`, `[]`, ` 0 `,
		`{"a": 01}`, `{"a": 1.}`, `{"a": -}`, `{"a": 1e}`, `{"a": tru}`, `{"a": "\x"}`, `{"a": "\u12g4"}`, "{\"a\": \"\n\"}",
		`{"a": 1,}`, `[1,]`, `[,1]`, `{"a" 1}`, `{a: 1}`, `{"a": 1]`, `{"a": "`, `{} x`, "[\x00]", ``,
		strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth),
		strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := NewScanner(iotest.OneByteReader(strings.NewReader(text)))
		var kept Text
		valid := s.Decode(&kept) == nil && s.AtEnd()
		if valid != json.Valid([]byte(text)) {
			t.Fatalf("valid is %t", valid)
		}
		var got, want sample
		err := NewScanner(strings.NewReader(text)).Decode(&got)
		if !valid {
			return
		}
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(text)) != nil || !bytes.Equal(kept.bytes(), compact.Bytes()) {
			t.Fatalf("kept %s", kept.bytes())
		}
		if wantErr := standard(text, &want); (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, want %v", err, wantErr)
		}
		// encoding/json merges the values of a repeated key, which Terraform never writes.
		repeats := func(key string) bool { return strings.Count(strings.ToLower(text), key) > 1 }
		if err == nil && !repeats(`"by_key"`) && !repeats(`"items"`) && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestTextsComeBackFromCompressedBlocks(t *testing.T) {
	var want []string
	for i := range 400 {
		want = append(want, fmt.Sprintf(`{"n":%d,"s":%q}`, i, strings.Repeat(fmt.Sprint(i, " "), i*70)))
	}
	s := NewScanner(strings.NewReader("[" + strings.Join(want, " ,\n") + "]"))
	var texts []Text
	if err := s.Decode(&texts); err != nil || len(texts) != len(want) {
		t.Fatalf("got %d texts and %v", len(texts), err)
	}
	for i, text := range texts {
		if string(text.bytes()) != want[i] {
			t.Fatalf("text %d came back changed", i)
		}
	}
	if last := s.store.full[len(s.store.full)-1]; len(last) > blockSize/10 {
		t.Errorf("the last block takes %d bytes", len(last))
	}
}

func TestDecodePart(t *testing.T) {
	var text Text
	if err := NewScanner(strings.NewReader(`{"a": ["12345", "1234\n6", "x"], "b": 1}`)).Decode(&text); err != nil {
		t.Fatal(err)
	}
	got := text.DecodePart(func(key string) bool { return key == "a" }, 5)
	if want := map[string]any{"a": []any{"12345", "", "x"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := (Text{}).Decode(); got != nil {
		t.Errorf("a missing value is %v", got)
	}
}

func TestABrokenInputIsNotTakenForAShortOne(t *testing.T) {
	broken := errors.New("broken")
	s := NewScanner(io.MultiReader(strings.NewReader(`{"name": "a`), iotest.ErrReader(broken)))
	if err := s.Decode(new(sample)); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
