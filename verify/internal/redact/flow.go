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

// flow records which parts of a unit's objects were made from its secret inputs.
type flow struct {
	// fields holds, for each object, the paths that a sensitive value reaches. texts holds the strings that were made from
	// a secret.
	fields map[evidence.Ref][]fieldpath.Path
	texts  map[evidence.Ref]map[string]bool
	// lines maps a multi-line string to those of its lines that were made from a secret.
	lines map[string]map[string]bool
	// keys holds the map keys and the names of list items that were made from a secret.
	keys map[string]bool
	// vocabulary holds the words that occur in the unit without its secrets. Any other word may come from a secret.
	vocabulary map[string]bool
	// fragmented holds the secrets that addWithFragments has already handled.
	fragmented map[string]bool
	// hasSecretNumber means that a secret input is a number, so even a small number in an object may be secret.
	hasSecretNumber bool
	// untraced is the highest level of secrecy among the values that have no masked render yet.
	untraced secrecy.Level
}

// traceSecrets fills r.flow, by comparing the current and earlier versions of a unit's objects with their masked renders.
func (r *Redactor) traceSecrets(unit *evidence.Unit) {
	r.flow = flow{
		fields: map[evidence.Ref][]fieldpath.Path{}, texts: map[evidence.Ref]map[string]bool{},
		lines: map[string]map[string]bool{}, keys: map[string]bool{}, vocabulary: map[string]bool{}, fragmented: map[string]bool{},
	}
	in := unit.Inputs
	maskedRenders := slices.Clone(in.Masked)
	var harmless []evidence.Objects
	for _, rendering := range in.Renderings {
		level := in.HighestLevel(rendering.Values)
		switch {
		case level == secrecy.Harmless && rendering.Recorded:
			harmless = append(harmless, rendering.Objects)
		case level != secrecy.Harmless && !in.Traced:
			r.untraced = max(r.untraced, level)
			maskedRenders = append(maskedRenders, in.PairWithMasked(rendering, nil))
		}
	}
	secrets := r.splitValues(in)
	if in.Opaque {
		r.treatAllTextAsSecret(unit)
	}
	if len(maskedRenders)+len(secrets) == 0 {
		return
	}
	r.learnVocabulary(unit, maskedRenders, harmless)
	for _, secret := range secrets {
		if secret.level == secrecy.Sensitive || r.hasNewWord(secret.text) {
			r.addWithFragments(secret.text)
		}
	}
	for _, pair := range maskedRenders {
		for ref, original := range pair.Original {
			r.compareWithMasked(pair, ref, original)
		}
	}
}

type secretValue struct {
	text  string
	level secrecy.Level
}

// splitValues returns the secrets among the input values, and adds the words of all other values to the vocabulary.
func (r *Redactor) splitValues(in evidence.Inputs) (secrets []secretValue) {
	for _, values := range in.Values {
		rest, _ := in.Replace(values, func(secret any, level secrecy.Level) any {
			_, isString := secret.(string)
			r.hasSecretNumber = r.hasSecretNumber || !isString
			if text, isCandidate := secretText(secret); isCandidate {
				secrets = append(secrets, secretValue{text: text, level: level})
			}
			return ""
		})
		r.learn(rest)
	}
	return secrets
}

// learnVocabulary adds the words that are known not to come from a secret: those in names, in the chart's templates, in
// masked renders and in objects that were rendered from harmless values. It skips Secrets.
func (r *Redactor) learnVocabulary(unit *evidence.Unit, maskedRenders []evidence.MaskedRender, harmless []evidence.Objects) {
	r.learn(unit.ID + " " + unit.Inputs.Package)
	for _, template := range unit.Inputs.Templates {
		r.learn(template)
	}
	for ref := range unit.Live {
		r.learn(ref.String())
	}
	for _, pair := range maskedRenders {
		harmless = append(harmless, pair.Masked)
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

// hasNewWord reports whether a text has a word that is not in the vocabulary, and so may come from a secret. A text that
// consists only of symbols counts too, unless it is very short.
func (f *flow) hasNewWord(text string) bool {
	words := wordsOf(text)
	onlySymbols := len(words) == 0 && len(strings.TrimSpace(text)) >= minSecretLength
	return onlySymbols || slices.ContainsFunc(words, func(word string) bool { return !f.vocabulary[word] })
}

// compareWithMasked records as secret whatever an object has that its masked render lacks.
func (r *Redactor) compareWithMasked(pair evidence.MaskedRender, ref evidence.Ref, original *evidence.Object) {
	masked, body := pair.Masked[ref], drift.Comparable(ref, original.Body)
	if masked == original {
		return
	}
	if masked == nil {
		r.treatNewWordsAsSecret(ref, body)
		return
	}
	node := schema.Builtin(original.APIVersion, ref.Kind)
	live := r.unit.Live[ref]
	if live != nil && live.Schema != nil {
		node = live.Schema
	}
	for _, d := range drift.Objects(body, drift.Comparable(ref, masked.Body), node) {
		if !pair.TextOnly {
			r.fields[ref] = append(r.fields[ref], d.Path)
		}
		if d.Kind == drift.Removed {
			r.addKeys(d.Path.Last())
		}
		text, isText := d.Want.(string)
		maskedText, maskedIsText := d.Got.(string)
		if isText && maskedIsText && strings.Contains(text, "\n") {
			r.addLines(ref, text, maskedText)
			continue
		}
		walk(nil, d.Want, func(path fieldpath.Path, leaf any) {
			// A whole list item may differ because of one field, so its other fields are secret only if they have a new
			// word. A small number is hidden by its path, and is not recorded as a text.
			text, isCandidate := secretText(leaf)
			if isCandidate && (r.hasNewWord(text) || !pair.TextOnly && len(path) == 0) {
				r.addText(ref, text)
			}
		})
	}
}

// treatNewWordsAsSecret handles an object that has no masked render. Any value with a word that neither the chart nor its
// harmless values contain may have been made from a secret.
func (r *Redactor) treatNewWordsAsSecret(ref evidence.Ref, body map[string]any) {
	walk(nil, body, func(_ fieldpath.Path, leaf any) {
		_, isCandidate := secretText(leaf)
		mayBeSecret := isCandidate || r.hasSecretNumber && !secrecy.IsSwitch(leaf)
		text := drift.Text(leaf)
		if mayBeSecret && r.hasNewWord(text) {
			r.addText(ref, text)
		}
	})
}

// namingFields are never treated as secret by treatAllTextAsSecret. Reports print them anyway, or readers need them most.
var namingFields = []string{"apiVersion", "kind", "name", "namespace", "image"}

// treatAllTextAsSecret handles a unit that may hold secrets anywhere, with nothing to say where. It records every string
// in the unit's objects as secret, except for common words and namingFields.
func (r *Redactor) treatAllTextAsSecret(unit *evidence.Unit) {
	for _, version := range unit.History {
		for ref, object := range version.Objects {
			walk(nil, object.Body, func(path fieldpath.Path, leaf any) {
				text, isText := leaf.(string)
				if !isText || isCommonWord(text) || slices.Contains(namingFields, path.Last().Name) {
					return
				}
				r.noteText(ref, text)
				if r.distinctive(text) && !isName(text) {
					r.onlyInValues.add(text)
				}
			})
		}
	}
}

// addKeys records the map key or item name in a path step as secret, if it has a new word.
func (r *Redactor) addKeys(step fieldpath.Step) {
	names := []string{step.Name}
	for _, key := range step.Keys {
		names = append(names, key.Value)
	}
	for _, name := range names {
		if r.hasNewWord(name) {
			r.keys[name] = true
			r.addWithFragments(name)
		}
	}
}

// addText records a string of an object as secret. If the string has a new word, it is also masked in any other text.
func (r *Redactor) addText(ref evidence.Ref, text string) {
	r.noteText(ref, text)
	if r.hasNewWord(text) && len(text) >= minSecretLength {
		r.addWithFragments(text)
	}
}

func (f *flow) noteText(ref evidence.Ref, text string) {
	if f.texts[ref] == nil {
		f.texts[ref] = map[string]bool{}
	}
	f.texts[ref][text] = true
}

// addLines records as secret the lines of a text that its masked render lacks.
func (r *Redactor) addLines(ref evidence.Ref, text, masked string) {
	inMasked := map[string]bool{}
	for line := range strings.SplitSeq(masked, "\n") {
		inMasked[line] = true
	}
	r.noteText(ref, text)
	if r.lines[text] == nil {
		r.lines[text] = map[string]bool{}
	}
	for line := range strings.SplitSeq(text, "\n") {
		if !inMasked[line] && strings.TrimSpace(line) != "" {
			r.lines[text][line] = true
			if r.hasNewWord(line) && len(strings.TrimSpace(line)) >= minSecretLength {
				r.addWithFragments(line)
			}
		}
	}
}

// addWithFragments adds a secret to the unit's secrets, along with each line or word of it that an error might quote
// alone.
func (r *Redactor) addWithFragments(text string) {
	if r.fragmented[text] {
		return
	}
	r.fragmented[text] = true
	r.unitSecrets.add(text)
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'/:@=,;`, r) }
	for _, piece := range slices.Concat(strings.Split(text, "\n"), strings.FieldsFunc(text, isSeparator), wordsOf(text)) {
		piece = strings.TrimSpace(piece)
		if len(piece) >= minFragmentLength && !r.unitSecrets.is(piece) && !isCommonWord(piece) && r.hasNewWord(piece) {
			r.unitSecrets.addSpelling(piece, piece)
		}
	}
}

// reaches reports whether either value of a difference was made from a secret.
func (f *flow) reaches(ref evidence.Ref, d drift.Difference) bool {
	path := d.Path.OutermostList()
	overlaps := func(field fieldpath.Path) bool { return field.Covers(path) || path.Covers(field) }
	return slices.ContainsFunc(f.fields[ref], overlaps) ||
		anyLeaf(d, func(_ fieldpath.Path, leaf any) bool { return f.texts[ref][drift.Text(leaf)] })
}
