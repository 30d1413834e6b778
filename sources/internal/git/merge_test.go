package git

import "testing"

func TestMergeLines(t *testing.T) {
	const ancestor = "a\nb\nc\nd\n"
	for name, row := range map[string]struct{ ours, theirs, want string }{
		"apart":              {"A\nb\nc\nd\n", "a\nb\nc\nD\n", "A\nb\nc\nD\n"},
		"the same edit":      {"A\nb\nc\nd\n", "A\nb\nc\nD\n", "A\nb\nc\nD\n"},
		"one line":           {"A\nb\nc\nd\n", "Z\nb\nc\nd\n", ""},
		"neighbouring lines": {"A\nb\nc\nd\n", "a\nB\nc\nd\n", ""},
		"both append":        {ancestor + "e\n", ancestor + "f\n", ""},
	} {
		if got, clean := mergeLines(ancestor, row.ours, row.theirs); got != row.want || clean != (row.want != "") {
			t.Errorf("%s: got %q, %t", name, got, clean)
		}
	}
}
