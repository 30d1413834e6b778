package tfjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

const testLimit = 1 << 30

func textOf(t *testing.T, value string) Text {
	t.Helper()
	var text Text
	if err := NewReader(strings.NewReader(`{"v":`+value+`}`), testLimit).Decode(Fields{"v": &text}); err != nil {
		t.Fatal(err)
	}
	return text
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a": "a\n\u00e9\ud83d\"", "n": -1.50E+3, "big": 12345678901234567890, "any": [1, {"a": null}, [], {}, true]}`,
		"\"\xff\"", `{"a": {"b": 1}, "a": {"c": 2}, "d": 1, "d": "x"}`, `null`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !json.Valid([]byte("["+value+"]")) || !json.Valid([]byte(value)) {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(value))
		decoder.UseNumber()
		var want any
		if err := decoder.Decode(&want); err != nil {
			t.Fatal(err)
		}
		text := textOf(t, value)
		for _, got := range []any{text.Decode(), text.DecodePart(func(string) bool { return true }, testLimit)} {
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("got %#v, want %#v", got, want)
			}
		}
	})
}

func TestObjectsAreFoundAmongLogLinesHoweverTheInputIsSplit(t *testing.T) {
	const object = "{\"NAME\": \"a\",\n\"other\": [{}]}"
	text := "log {line}\n" + object + "\n{\"name\":\n[1],\n\"last\": 1} " + object +
		"\n{\n\"name\": canary}\n{\"name\": \"b\"}\n{\"name\": \"c"
	want := []string{
		"a false <nil>", " true its field name has the wrong type at line 5", "a false <nil>", " false it is not valid JSON at line 9",
		"b false <nil>", fmt.Sprintf(" false it is cut short after %d bytes", len(text)),
	}
	for _, input := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		var got []string
		var digests []uint64
		for r := NewReader(input, testLimit); r.FindObject(""); {
			var name string
			var last Present
			err := r.Decode(Fields{"name": &name, "last": &last})
			got = append(got, fmt.Sprintf("%s %t %v", name, last, err))
			digests = append(digests, r.Digest())
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q", got)
		}
		if digests[0] != digests[2] || digests[0] == digests[4] {
			t.Errorf("the digests are %v", digests)
		}
	}
}

func TestTextsComeBackFromCompressedBlocks(t *testing.T) {
	var want []string
	for i := range 400 {
		want = append(want, fmt.Sprintf(`{"n":%d,"s":%q}`, i, strings.Repeat(fmt.Sprint(i, " "), i*70)))
	}
	r := NewReader(strings.NewReader(`{"texts": [`+strings.Join(want, " ,\n")+"]}"), testLimit)
	var texts []Text
	if err := r.Decode(Fields{"texts": &texts}); err != nil || len(texts) != len(want) {
		t.Fatalf("got %d texts and %v", len(texts), err)
	}
	for i, text := range texts {
		if string(text.bytes()) != want[i] {
			t.Fatalf("text %d came back changed", i)
		}
	}
	if last := r.store.full[len(r.store.full)-1]; len(last) > blockSize/10 {
		t.Errorf("the last block takes %d bytes", len(last))
	}
}

func TestDecodePart(t *testing.T) {
	got := textOf(t, `{"a": ["12345", "1234\n6", "x"], "b": 1}`).DecodePart(func(key string) bool { return key == "a" }, 5)
	if want := map[string]any{"a": []any{"12345", "", "x"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := (Text{}).Decode(); got != nil {
		t.Errorf("a missing value is %v", got)
	}
}

func TestDecodeIntoMatchesKeysLikeEncodingJSONAndQuotesNothing(t *testing.T) {
	var got struct {
		Count    int
		Name, ID string
	}
	err := textOf(t, `{"NAME": "a", "_id": "another field", "count": 1234.5}`).DecodeInto(&got)
	if err == nil || strings.Contains(err.Error(), "1234") || got.Name != "a" || got.ID != "" {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestTheErrorOfABrokenInputIsReported(t *testing.T) {
	broken := errors.New("broken")
	r := NewReader(io.MultiReader(strings.NewReader(`{"name": "a`), iotest.ErrReader(broken)), testLimit)
	if err := r.Decode(nil); err == nil || !errors.Is(r.Err(), broken) {
		t.Errorf("got %v and %v", err, r.Err())
	}
}
