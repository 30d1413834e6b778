package tfeval

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

const (
	// documentSeparator ends a document for the kubectl provider, along with the rest of its line.
	documentSeparator = "\n---"
	// holeMark stands for a hole in flat text, where YAML allows no such character, and holeWord in
	// text that is parsed.
	holeMark = "\x00"
	holeWord = "rollcall-unknown"
)

var (
	// identityLines take in the fields that a manifest's key is made of, and some others.
	identityLines = regexp.MustCompile(`\b(apiVersion|kind|name|namespace|selfLink)["']?\s*:.*`)
	// leadingHoles stand for whole lines, and not for a value.
	leadingHoles = regexp.MustCompile(`(?m)^([ \t]*)\x00+`)
)

// spannedText is a string that can be cut by offset, and keeps its holes and provenance.
type spannedText struct {
	spans []value.Span
	flat  string
}

func flatten(v value.Value) spannedText { return textOf(v.Spans()) }

func textOf(spans []value.Span) spannedText {
	return spannedText{spans: spans, flat: strings.Join(value.Literals(spans), holeMark)}
}

// slice returns the spans between two offsets, with the empty ones at either end.
func (t spannedText) slice(from, to int) []value.Span {
	var spans []value.Span
	end := 0
	for _, span := range t.spans {
		start := end
		end += len(span.Text)
		switch {
		case span.Hole != nil:
			end += len(holeMark)
			if start >= from && end <= to {
				spans = append(spans, span)
			}
		case start == end && start >= from && end <= to:
			spans = append(spans, span)
		case max(start, from) < min(end, to):
			skipped := span.Text[:max(from-start, 0)]
			if span.Verbatim {
				span.At.Line += strings.Count(skipped, "\n")
			}
			span.Text = span.Text[len(skipped) : min(end, to)-start]
			spans = append(spans, span)
		}
	}
	return spans
}

// influence returns what could have made a stretch of the text different.
func (t spannedText) influence(from, to int) value.Provenance {
	return value.Concat(t.slice(from, to)).Provenance().Influence()
}

// splitDocuments returns the attributes documents and manifests for a list of texts. A manifest is
// its document as it was written, where the provider would write the same YAML in its own layout.
func (e *evaluation) splitDocuments(texts value.Value, at value.Location) (documents, manifests value.Value) {
	unknown := func(what string) value.Value {
		if texts.Known() {
			return value.Fail(what, at, texts).Settled()
		}
		return value.Derive(what, texts)
	}
	if !e.Handle(texts) || !texts.IsSequence() {
		return unknown("the list of documents"), unknown("the map of manifests")
	}
	s := splitter{shape: texts.Own().Influence(), manifests: map[string]value.Value{}}
	for _, text := range texts.Items() {
		if !s.split(text) {
			return unknown("the list of documents"), unknown("the map of manifests")
		}
	}
	documents = value.Tuple(s.documents).With(s.shape).Doubting(value.CollectionKind)
	if len(s.manifests) < len(s.documents) {
		return documents, unknown("the map of manifests")
	}
	return documents, value.Object(s.manifests).With(s.shape.Union(s.naming)).Doubting(value.CollectionKind)
}

// splitter collects the documents of some texts.
type splitter struct {
	documents []value.Value
	// manifests lacks a document whose key is unknown or taken.
	manifests map[string]value.Value
	// shape is what decided the number of documents, and naming their keys.
	shape, naming value.Provenance
}

// split adds a text's documents. It reports false if they cannot be counted.
func (s *splitter) split(v value.Value) bool {
	text := flatten(v)
	if v.IsNull() || v.IsSequence() || v.IsMapping() || text.mayHideDocuments() {
		return false
	}
	s.shape = s.shape.Union(v.Own().Influence())
	for _, span := range text.spans {
		// A condition that wrote nothing might have written a document.
		if span.Text == "" && span.Hole == nil {
			s.shape = s.shape.Union(span.Provenance.Influence())
		}
	}
	for from := 0; from < len(text.flat); {
		document, after, _ := strings.Cut(text.flat[from:], documentSeparator)
		_, rest, lineEnds := strings.Cut(after, "\n")
		if after != "" && !lineEnds {
			// The provider loses the document before a last line such as "--- # end".
			return true
		}
		to, next := from+len(document), len(text.flat)-len(rest)
		s.shape = s.shape.Union(text.influence(to, next))
		start := to - len(strings.TrimLeftFunc(document, unicode.IsSpace))
		if !s.add(textOf(text.slice(start, start+len(strings.TrimSpace(document))))) {
			return false
		}
		from = next
	}
	return true
}

// add takes one document, unless it is empty. It reports false if that cannot be told.
func (s *splitter) add(text spannedText) bool {
	document := value.Concat(text.spans)
	parseable := strings.ReplaceAll(leadingHoles.ReplaceAllString(text.flat, "$1"), holeMark, holeWord)
	var fields map[string]any
	switch err := yaml.Unmarshal([]byte(parseable), &fields); {
	case err != nil && document.Known():
		return false
	case err == nil && len(fields) == 0:
		s.shape = s.shape.Union(document.Provenance().Influence())
		return !leadingHoles.MatchString(text.flat)
	}
	s.documents = append(s.documents, document)
	if key, ok := manifestKey(fields); ok && !text.anyChoiceHas("namespace:") {
		s.manifests[key] = document
	}
	for _, line := range identityLines.FindAllStringIndex(text.flat, -1) {
		s.naming = s.naming.Union(text.influence(line[0], line[1]))
	}
	return true
}

// mayHideDocuments reports whether a hole may hold a separator. One in a value, or on an indented
// line, is taken not to.
func (t spannedText) mayHideDocuments() bool {
	before := "\n"
	for _, span := range t.spans {
		switch {
		case span.Hole == nil && span.Text == "":
		case span.Hole == nil:
			before = span.Text
		case span.Hole.Choices == nil && strings.HasSuffix(before, "\n"):
			return true
		}
	}
	return t.anyChoiceHas("---")
}

// anyChoiceHas reports whether some branch of an undecided condition or loop has a piece of text.
func (t spannedText) anyChoiceHas(piece string) bool {
	return slices.ContainsFunc(t.spans, func(span value.Span) bool {
		return span.Hole != nil && slices.ContainsFunc(span.Hole.Choices, func(choice []value.Span) bool {
			branch := textOf(choice)
			return strings.Contains(branch.flat, piece) || branch.anyChoiceHas(piece)
		})
	})
}

// manifestKey is the provider's key for a manifest: an API path, with its guess at the kind's plural.
func manifestKey(fields map[string]any) (key string, known bool) {
	apiVersion, kind := nested.String(fields, "apiVersion"), nested.String(fields, "kind")
	name, namespace := nested.String(fields, "metadata", "name"), nested.String(fields, "metadata", "namespace")
	key = "/apis/" + apiVersion
	if apiVersion == "v1" {
		key = "/api/v1"
	}
	if namespace != "" {
		key += "/namespaces/" + namespace
	}
	key += "/" + strings.ToLower(kind)
	if strings.HasSuffix(kind, "s") {
		key += "e"
	}
	key += "s"
	if name != "" {
		key += "/" + name
	}
	if link := nested.String(fields, "metadata", "selfLink"); link != "" {
		key = link
	}
	return key, apiVersion != "" && kind != "" && !strings.Contains(key, holeWord)
}
