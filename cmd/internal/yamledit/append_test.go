package yamledit

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

var item = []Item{{"a: 1", "b: 2"}}

func TestAppendKeepsTheRestOfTheText(t *testing.T) {
	const top, prod, target = "ignore", "environments.prod.ignore", "targets[0].ignore"
	// In each text, « and » surround what is added.
	for name, row := range map[string]struct{ list, text string }{
		"an empty file":           {top, "«ignore:\n  - a: 1\n    b: 2\n»"},
		"only comments":           {top, "---\n# nothing yet\n«ignore:\n  - a: 1\n    b: 2\n»"},
		"no last line ending":     {top, "x: 'y'«\nignore:\n  - a: 1\n    b: 2»"},
		"an end marker":           {top, "x: y\n«ignore:\n  - a: 1\n    b: 2\n»...\n"},
		"a key with no value":     {top, "ignore: # none\n«  - a: 1\n    b: 2\n»\nx: y\n"},
		"the next key's comment":  {top, "ignore:\n- c: 3 # why\n  # d: 4\n«- a: 1\n  b: 2\n»\n# about x\nx: y\n"},
		"a wide dash":             {top, "ignore:\n    -   c: 3\n«    -   a: 1\n        b: 2\n»"},
		"a dash on its own":       {top, "ignore: &unused\n  -\n    c: 3\n«  - a: 1\n    b: 2\n»"},
		"a block scalar":          {top, "ignore:\n  - c: |+\n      one\n\n      # two\n\n«  - a: 1\n    b: 2\n»x: y\n"},
		"a folded string":         {top, "ignore:\n  - c: \"one\n      two\"\n«  - a: 1\n    b: 2\n»"},
		"a flow item":             {top, "ignore:\n  - {c: 3,\n     d: 4\n    }\n«  - a: 1\n    b: 2\n»"},
		"a flow list":             {top, "ignore: [{c: 'é]}'}«,\n    {a: 1, b: 2}»] # ]\n"},
		"a trailing comma":        {top, "ignore: [\n    {c: 3},«\n    {a: 1, b: 2}»\n]\n"},
		"a comment in a flow":     {top, "ignore: [\n    {c: 3} # ]\n«,\n    {a: 1, b: 2}»]\n"},
		"a Unicode line break":    {top, "x: 'a\u2028b'\nignore:\n- c: 3\n«- a: 1\n  b: 2\n»y: z\n"},
		"the file's indentation":  {"x.ignore", "gate:\n    paths:\n    - x\n«x:\n    ignore:\n    - a: 1\n      b: 2\n»"},
		"another environment":     {prod, "environments:\n  dev:\n«  prod:\n    ignore:\n      - a: 1\n        b: 2\n»x: y\n"},
		"an empty environment":    {prod, "environments:\n  PROD:\n«    ignore:\n      - a: 1\n        b: 2\n»  dev: {}\n"},
		"a null in a flow":        {prod, "environments: {prod: « {ignore: [ {a: 1, b: 2}]}»}\n"},
		"a name that is a number": {"environments.2027.ignore", "«environments:\n  \"2027\":\n    ignore:\n      - a: 1\n        b: 2\n»"},
		"a target":                {target, "targets:\n- name: x\n«  ignore:\n  - a: 1\n    b: 2\n»\n# next\n- name: y\n"},
		"a target on one line":    {target, "targets:\n  - {name: x«, ignore: [\n      {a: 1, b: 2}]»} # x\n  - {name: y}\n"},
	} {
		for _, ending := range []string{"\n", "\r\n"} {
			for _, encoding := range encodings {
				start, rest, _ := strings.Cut(strings.ReplaceAll(row.text, "\n", ending), "«")
				added, end, _ := strings.Cut(rest, "»")
				if !strings.Contains(start+end, "\n") {
					added = strings.ReplaceAll(added, "\r", "")
				}
				before, _ := encoding.NewEncoder().Bytes([]byte(start + end))
				want, _ := encoding.NewEncoder().Bytes([]byte(start + added + end))
				if len(before) == 0 {
					want = []byte(added)
				}
				if got, err := Append(before, fieldpath.MustParse(row.list), item); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%s, in %s: got %q, %v; want %q", name, encoding, got, err, want)
					break
				}
			}
		}
	}
}

func TestAppendReplacesAnEmptyValue(t *testing.T) {
	for _, empty := range []string{"[]", "[ ]", "~", "null"} {
		got, err := Append([]byte("ignore: "+empty+" # none\nx: y\n"), fieldpath.MustParse("ignore"), item)
		if want := "ignore: # none\n  - a: 1\n    b: 2\nx: y\n"; err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v; want %q", empty, got, err, want)
		}
	}
}

func TestAppendRefusesToChangeAnythingElse(t *testing.T) {
	for text, want := range map[string]string{
		"dev: &all {x: y}\nprod: *all\n":                      "line 2: an alias shares this",
		"prod:\n  ignore: &all [{c: 3}]\ndev: {ignore: *all}": "line 2: an alias shares this",
		"prod:\n  ignore: {c: 3}\n":                           "line 2: write prod.ignore as a list",
		"# caf\xe9\n":                                         "not valid UTF-8",
	} {
		if _, err := Append([]byte(text), fieldpath.MustParse("prod.ignore"), item); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestWriteFileKeepsALinkAndThePermissions(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	for _, err := range []error{os.WriteFile(file, nil, 0o600), os.Symlink("file", link), WriteFile(link, []byte("new"))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	data, _ := os.ReadFile(file)
	info, _ := os.Stat(file)
	entries, _ := os.ReadDir(dir)
	if string(data) != "new" || info.Mode().Perm() != 0o600 || len(entries) != 2 {
		t.Errorf("got %q with mode %s, among %v", data, info.Mode(), entries)
	}
}
