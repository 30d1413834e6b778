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
	// documentSeparator is where the kubectl provider ends a document. The provider discards the rest of the separator's
	// line.
	documentSeparator = "\n---"
	// holeMark takes the place of a hole in spannedText.flat. YAML does not allow this character, so it cannot be
	// confused with real text. holeWord takes the place of a hole in text that is given to the YAML parser.
	holeMark = "\x00"
	holeWord = "rollcall-unknown"
)

var (
	// identityLines matches the lines with the fields that a manifest's key is built from. It also matches other fields
	// of the same names, such as a container's name.
	identityLines = regexp.MustCompile(`\b(apiVersion|kind|name|namespace|selfLink)["']?\s*:.*`)
	// leadingHoles matches holes at the start of a line, which are taken to be whole lines instead of values.
	leadingHoles = regexp.MustCompile(`(?m)^([ \t]*)\x00+`)
)

// spannedText is a string that can be sliced by offset without losing its holes and provenance.
type spannedText struct {
	spans []value.Span
	// flat is the text with a holeMark for each hole. Offsets refer to it.
	flat string
}

func flatten(v value.Value) spannedText { return textOf(v.Spans()) }

func textOf(spans []value.Span) spannedText {
	return spannedText{spans: spans, flat: strings.Join(value.Literals(spans), holeMark)}
}

// slice returns the spans between two offsets, including any empty spans at either end.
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

// influence returns what could have changed the text between two offsets.
func (t spannedText) influence(from, to int) value.Provenance {
	return value.Concat(t.slice(from, to)).Provenance().Influence()
}

// splitDocuments computes a data source's documents and manifests attributes from a list of YAML texts. Each manifest
// keeps the layout in which it was written, whereas the provider would reformat the same YAML.
func (e *evaluation) splitDocuments(texts value.Value, at value.Location) (documents, manifests value.Value) {
	unknown := func(what string) value.Value {
		if texts.Known() {
			return value.Fail(what, at, texts).Uncatchable()
		}
		return value.Derive(what, texts)
	}
	if !e.SpendOn(texts) || !texts.IsSequence() {
		return unknown("the list of documents"), unknown("the map of manifests")
	}
	s := documentSplitter{countProvenance: texts.Own().Influence(), manifests: map[string]value.Value{}}
	for _, text := range texts.Items() {
		if !s.split(text) {
			return unknown("the list of documents"), unknown("the map of manifests")
		}
	}
	documents = value.Tuple(s.documents).With(s.countProvenance).WithUncertainType(value.MaybeOtherCollection)
	if len(s.manifests) < len(s.documents) {
		return documents, unknown("the map of manifests")
	}
	return documents, value.Object(s.manifests).With(s.countProvenance.Union(s.keyProvenance)).WithUncertainType(value.MaybeOtherCollection)
}

// documentSplitter splits YAML texts into documents as the kubectl provider does, and collects the documents.
type documentSplitter struct {
	documents []value.Value
	// manifests holds the documents by their manifestKey. It has fewer entries than documents if a key is unknown or
	// repeated.
	manifests map[string]value.Value
	// countProvenance is what decided the number of documents, and keyProvenance is what decided their keys.
	countProvenance, keyProvenance value.Provenance
}

// split adds the documents of one text. It reports false if the number of documents cannot be determined.
func (s *documentSplitter) split(v value.Value) bool {
	text := flatten(v)
	if v.IsNull() || v.IsSequence() || v.IsMapping() || text.mayHideDocuments() {
		return false
	}
	s.countProvenance = s.countProvenance.Union(v.Own().Influence())
	for _, span := range text.spans {
		// An empty span comes from a condition that produced no text. With other inputs it might have produced a
		// document.
		if span.Text == "" && span.Hole == nil {
			s.countProvenance = s.countProvenance.Union(span.Provenance.Influence())
		}
	}
	for from := 0; from < len(text.flat); {
		document, after, _ := strings.Cut(text.flat[from:], documentSeparator)
		_, rest, lineEnds := strings.Cut(after, "\n")
		if after != "" && !lineEnds {
			// If the last line is a separator with more text and no line break, such as "--- # end", the provider drops
			// the document before it.
			return true
		}
		to, next := from+len(document), len(text.flat)-len(rest)
		s.countProvenance = s.countProvenance.Union(text.influence(to, next))
		start := to - len(strings.TrimLeftFunc(document, unicode.IsSpace))
		if !s.add(textOf(text.slice(start, start+len(strings.TrimSpace(document))))) {
			return false
		}
		from = next
	}
	return true
}

// add adds one document, unless it is empty. It reports false if the document is not valid YAML, or if a hole decides
// whether it is empty.
func (s *documentSplitter) add(text spannedText) bool {
	document := value.Concat(text.spans)
	parseable := strings.ReplaceAll(leadingHoles.ReplaceAllString(text.flat, "$1"), holeMark, holeWord)
	var fields map[string]any
	err := yaml.Unmarshal([]byte(parseable), &fields)
	switch {
	case err != nil && document.Known():
		return false
	case err == nil && len(fields) == 0:
		s.countProvenance = s.countProvenance.Union(document.Provenance().Influence())
		return !leadingHoles.MatchString(text.flat)
	}
	s.documents = append(s.documents, document)
	if key, ok := manifestKey(fields); ok && !text.anyChoiceHas("namespace:") {
		s.manifests[key] = document
	}
	for _, line := range identityLines.FindAllStringIndex(text.flat, -1) {
		s.keyProvenance = s.keyProvenance.Union(text.influence(line[0], line[1]))
	}
	return true
}

// mayHideDocuments reports whether a hole may contain a document separator. A hole that is in a value, or on an indented
// line, is assumed not to contain one.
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

// anyChoiceHas reports whether a piece of text occurs in any branch of a conditional or loop that could not be
// evaluated.
func (t spannedText) anyChoiceHas(piece string) bool {
	return slices.ContainsFunc(t.spans, func(span value.Span) bool {
		return span.Hole != nil && slices.ContainsFunc(span.Hole.Choices, func(choice []value.Span) bool {
			branch := textOf(choice)
			return strings.Contains(branch.flat, piece) || branch.anyChoiceHas(piece)
		})
	})
}

// manifestKey returns the key that the provider gives a manifest. The key is an API path, and uses the provider's simple
// rule for the plural of a kind.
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
