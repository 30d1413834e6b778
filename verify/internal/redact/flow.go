package redact

import (
	"slices"
	"strings"
	"unicode"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// flow is where a unit's secrets went.
type flow struct {
	// fields holds the places that a sensitive value reaches, and texts what a secret made in each object.
	fields map[evidence.Ref][]fieldpath.Path
	texts  map[evidence.Ref]map[string]bool
	// lines holds, for a text that is made from a secret in part, the lines that are.
	lines map[string]map[string]bool
	// keys holds the map keys and the names of list items that a secret made.
	keys map[string]bool
	// vocabulary holds the words that the unit has without its secrets.
	vocabulary map[string]bool
	// pieced holds the secrets whose pieces have been added.
	pieced map[string]bool
	// hasSecretNumber means that even a small number may be made from a secret.
	hasSecretNumber bool
	// untraced is the secrecy of the values for which twins are yet to be made.
	untraced secrecy.Level
}

// follow finds where the secrets of a unit, and of its ancestors, went.
func (r *Redactor) follow(unit *evidence.Unit) {
	r.flow = flow{
		fields: map[evidence.Ref][]fieldpath.Path{}, texts: map[evidence.Ref]map[string]bool{},
		lines: map[string]map[string]bool{}, keys: map[string]bool{}, vocabulary: map[string]bool{}, pieced: map[string]bool{},
	}
	in := unit.Inputs
	concealments := slices.Clone(in.Masked)
	var harmless []evidence.Objects
	for _, rendering := range in.Renderings {
		switch level := in.HighestLevel(rendering.Values); {
		case level == secrecy.Harmless && rendering.Recorded:
			harmless = append(harmless, rendering.Objects)
		case level != secrecy.Harmless && !in.Traced:
			r.untraced = max(r.untraced, level)
			concealments = append(concealments, in.PairWithMasked(rendering, nil))
		}
	}
	secrets := r.splitValues(in)
	if in.Opaque {
		r.suspectAllText(unit)
	}
	if len(concealments)+len(secrets) == 0 {
		return
	}
	r.learnVocabulary(unit, concealments, harmless)
	for _, secret := range secrets {
		if secret.level == secrecy.Sensitive || r.hasNewWord(secret.text) {
			r.addPieces(secret.text)
		}
	}
	for _, c := range concealments {
		for ref, original := range c.Original {
			r.compare(c, ref, original)
		}
	}
}

type secretValue struct {
	text  string
	level secrecy.Level
}

// splitValues returns the secrets among the input values, and learns the words of the rest.
func (r *Redactor) splitValues(in evidence.Inputs) (secrets []secretValue) {
	for _, values := range in.Values {
		rest, _ := in.Replace(values, func(secret any, level secrecy.Level) any {
			_, isString := secret.(string)
			r.hasSecretNumber = r.hasSecretNumber || !isString
			if text, substantial := secretText(secret); substantial {
				secrets = append(secrets, secretValue{text: text, level: level})
			}
			return ""
		})
		r.learn(rest)
	}
	return secrets
}

func (r *Redactor) learnVocabulary(unit *evidence.Unit, concealments []evidence.MaskedRender, harmless []evidence.Objects) {
	r.learn(unit.ID + " " + unit.Inputs.Package)
	for _, template := range unit.Inputs.Templates {
		r.learn(template)
	}
	for ref := range unit.Live {
		r.learn(ref.String())
	}
	for _, c := range concealments {
		harmless = append(harmless, c.Masked)
	}
	seen := map[*evidence.Object]bool{}
	for _, objects := range harmless {
		for ref, object := range objects {
			if !seen[object] && !ref.Is("", "Secret") {
				seen[object] = true
				r.learn(object.Body)
			}
		}
	}
}

// learn adds the words of a value, and of its keys, to the vocabulary.
func (f *flow) learn(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			f.learn(key)
			f.learn(field)
		}
	case []any:
		for _, item := range value {
			f.learn(item)
		}
	default:
		for _, word := range wordsOf(drift.Text(value)) {
			f.vocabulary[word] = true
		}
	}
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// hasNewWord reports whether a text holds something that the unit does not have without its secrets.
func (f *flow) hasNewWord(text string) bool {
	words := wordsOf(text)
	onlySymbols := len(words) == 0 && len(strings.TrimSpace(text)) >= shortestPart
	return onlySymbols || slices.ContainsFunc(words, func(word string) bool { return !f.vocabulary[word] })
}

// compare notes what an object has that its twin lacks.
func (r *Redactor) compare(c evidence.MaskedRender, ref evidence.Ref, original *evidence.Object) {
	twin, body := c.Masked[ref], drift.Comparable(ref, original.Body)
	if twin == original {
		return
	}
	if twin == nil {
		r.suspectNewWords(ref, body)
		return
	}
	node := schema.Builtin(original.APIVersion, ref.Kind)
	if live := r.unit.Live[ref]; live != nil && live.Schema != nil {
		node = live.Schema
	}
	for _, d := range drift.Objects(body, drift.Comparable(ref, twin.Body), node) {
		if !c.TextOnly {
			r.fields[ref] = append(r.fields[ref], d.Path)
		}
		if d.Kind == drift.Removed {
			r.addKeys(d.Path.Last())
		}
		text, isText := d.Want.(string)
		twinText, twinIsText := d.Got.(string)
		if isText && twinIsText && strings.Contains(text, "\n") {
			r.addLines(ref, text, twinText)
			continue
		}
		walk(nil, d.Want, func(path fieldpath.Path, leaf any) {
			// A whole item may differ for one field's sake, and a number is known by its place.
			text, substantial := secretText(leaf)
			if substantial && (r.hasNewWord(text) || !c.TextOnly && len(path) == 0) {
				r.addText(ref, text)
			}
		})
	}
}

// suspectNewWords is for an object that has no twin. All that the chart and its harmless values do
// not spell may be made from a secret.
func (r *Redactor) suspectNewWords(ref evidence.Ref, body map[string]any) {
	walk(nil, body, func(_ fieldpath.Path, leaf any) {
		_, substantial := secretText(leaf)
		mayBeSecret := substantial || r.hasSecretNumber && !secrecy.IsSwitch(leaf)
		if text := drift.Text(leaf); mayBeSecret && r.hasNewWord(text) {
			r.addText(ref, text)
		}
	})
}

// namingFields hold what a report prints anyway, or what its reader most needs.
var namingFields = []string{"apiVersion", "kind", "name", "namespace", "image"}

// suspectAllText is for a unit of which nothing says which parts are sensitive.
func (r *Redactor) suspectAllText(unit *evidence.Unit) {
	for _, version := range unit.History {
		for ref, object := range version.Objects {
			walk(nil, object.Body, func(path fieldpath.Path, leaf any) {
				text, isText := leaf.(string)
				if !isText || isCommonWord(text) || slices.Contains(namingFields, path.Last().Name) {
					return
				}
				r.noteText(ref, text)
				if r.distinctive(text) && !isName(text) {
					r.unused.add(text)
				}
			})
		}
	}
}

func (r *Redactor) addKeys(step fieldpath.Step) {
	names := []string{step.Name}
	for _, key := range step.Keys {
		names = append(names, key.Value)
	}
	for _, name := range names {
		if r.hasNewWord(name) {
			r.keys[name] = true
			r.addPieces(name)
		}
	}
}

func (r *Redactor) addText(ref evidence.Ref, text string) {
	r.noteText(ref, text)
	if r.hasNewWord(text) && len(text) >= shortestPart {
		r.addPieces(text)
	}
}

func (f *flow) noteText(ref evidence.Ref, text string) {
	if f.texts[ref] == nil {
		f.texts[ref] = map[string]bool{}
	}
	f.texts[ref][text] = true
}

// addLines notes the lines of a text that its twin lacks.
func (r *Redactor) addLines(ref evidence.Ref, text, twin string) {
	inTwin := map[string]bool{}
	for line := range strings.SplitSeq(twin, "\n") {
		inTwin[line] = true
	}
	r.noteText(ref, text)
	if r.lines[text] == nil {
		r.lines[text] = map[string]bool{}
	}
	for line := range strings.SplitSeq(text, "\n") {
		if !inTwin[line] && strings.TrimSpace(line) != "" {
			r.lines[text][line] = true
			if r.hasNewWord(line) && len(strings.TrimSpace(line)) >= shortestPart {
				r.addPieces(line)
			}
		}
	}
}

// addPieces makes a secret known, with each part of it that an error might quote by itself.
func (r *Redactor) addPieces(text string) {
	if r.pieced[text] {
		return
	}
	r.pieced[text] = true
	r.own.add(text)
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'/:@=,;`, r) }
	for _, piece := range slices.Concat(strings.Split(text, "\n"), strings.FieldsFunc(text, isSeparator), wordsOf(text)) {
		if piece = strings.TrimSpace(piece); len(piece) >= shortestFragment && !r.own.is(piece) && !isCommonWord(piece) && r.hasNewWord(piece) {
			r.own.addSpelling(piece, piece)
		}
	}
}

// reaches reports whether a secret reaches either side of a difference.
func (f *flow) reaches(ref evidence.Ref, d drift.Difference) bool {
	path := d.Path.List()
	overlaps := func(field fieldpath.Path) bool { return field.Covers(path) || path.Covers(field) }
	return slices.ContainsFunc(f.fields[ref], overlaps) ||
		anyLeaf(d, func(_ fieldpath.Path, leaf any) bool { return f.texts[ref][drift.Text(leaf)] })
}
