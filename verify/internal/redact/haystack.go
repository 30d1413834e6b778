package redact

import (
	"index/suffixarray"
	"strings"
)

// scansPerIndex is about how many scans of a text take as long as indexing it.
const scansPerIndex = 500

// haystack is a text that may be searched for thousands of strings. Most are searched for only a few, so it is indexed only once
// scanning has cost as much as the index will. Its zero value is an empty text.
type haystack struct {
	text  strings.Builder
	scans int
	index *suffixarray.Index
}

func (h *haystack) addLine(line string) {
	h.scans, h.index = 0, nil
	h.text.WriteString(line + "\n")
}

func (h *haystack) contains(needle string) bool {
	if h.scans++; h.scans <= scansPerIndex || needle == "" {
		return strings.Contains(h.text.String(), needle)
	}
	if h.index == nil {
		h.index = suffixarray.New([]byte(h.text.String()))
	}
	return len(h.index.Lookup([]byte(needle), 1)) > 0
}
