package helm

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	"helm.sh/helm/v3/pkg/releaseutil"
)

// sameAsLibrary requires that whatever readBlocks takes, the library reads alike. It reports whether it took the text.
func sameAsLibrary(t *testing.T, text string) bool {
	got, ok := readBlocks(text)
	if !ok {
		return false
	}
	if want, lenient, err := decodeThroughJSON(text); err != nil || lenient || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q gave\n%#v, want\n%#v, %v, %v", text, got, want, lenient, err)
	}
	return true
}

var commonYAML = []string{
	"\n# nothing\n",
	"a:\n  b: 1 # one\n  c:\n  - x\n  -\n  - - y\n    - z: ~\n      'y': \"it's\"\n\n  d:\n    {}\ne: [1, {f: g}]\nf:\n",
	"a: |\n  one\n\n   \ttwo\n  # three\n\nb: |-\n    four\nc: >\n  five\n  six\nd: |+\n  seven\n\n",
	"a: one\n  two\n\n  - three\nb: 'it''s\n  long'\nc: \"a\\tb\\\n  \\ é\"\nd: http://a:1/b#c\n",
	"a:\n- 1.0\n- 1e3\n- -0\n- -1\n- 0x10\n- 010\n- 1_000\n- 9223372036854775808\n- 2001-01-01\n- on\n- No\n- 100m\n- --flag\n",
}

func TestCommonYAMLIsReadWithoutTheLibrary(t *testing.T) {
	for _, text := range commonYAML {
		if !sameAsLibrary(t, text) {
			t.Errorf("%q was left to the library", text)
		}
	}
}

func TestBlocksAreReadAsTheLibraryReadsThem(t *testing.T) {
	starts := []string{"", "", "a: ", "b: ", "c:", "d:", "- ", "-", "- a: ", "- - ", "'e': ", `"f":`, "y: ", "1: ", "<<: ", "? ", "g : ", "# "}
	values := []string{
		"", "", "", "x", "x y ", "1", "true", "Off", "~", ".5", "|", "|-", "|+", ">", "|2", "| # c", "'", `"`, "'x'", `"x\n"`, "\\", "{}", "[", "]", "[x]",
		"{a: 1, a: 2}", "&x x", "*x", "[&x 1]", "[*x]", "!!str 1", "x: y", "x #c", "x#c", "x:", "\t", "x\ty", "---", "...", "-x", "%x", "é",
	}
	random := rand.New(rand.NewPCG(1, 16))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 100 {
		// A document grows only by the lines that leave it readable, since few random ones are.
		text := "top:\n"
		for range 80 {
			if line := pick("", "", " ", "  ", "  ", "    ") + pick(starts...) + pick(values...) + "\n"; sameAsLibrary(t, text+line) {
				text += line
			}
		}
	}
}

func FuzzReadBlocks(f *testing.F) {
	for _, text := range commonYAML {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { sameAsLibrary(t, text+"\n") })
}

func FuzzSplitDocuments(f *testing.F) {
	for _, text := range []string{"", "a", "---", "\n---\na\n \n--- b\n---\n---\nc\n---", "a --- b\n ---\r\n----\n\v\n---\u00a0\n---"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, file string) {
		got := map[string]string{}
		for i, document := range splitDocuments(file) {
			got["manifest-"+strconv.Itoa(i)] = document
		}
		if want := releaseutil.SplitManifests(file); !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
