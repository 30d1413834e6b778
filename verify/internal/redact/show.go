package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// shortestFragment is the shortest part of a secret, or of a Secret's data, that counts by itself.
const shortestFragment = 6

// HidesAll reports whether the user asked for no value to be shown.
func (r *Redactor) HidesAll() bool { return r.hideValues }

// HidesField reports whether a change to an object's field must be shown without its values.
func (r *Redactor) HidesField(ref evidence.Ref, d drift.Difference) bool {
	plainFields := []string{"metadata", "type", "immutable"}
	if r.hideValues || ref.Is("", "Secret") && len(d.Path) > 0 && !slices.Contains(plainFields, d.Path[0].Name) {
		return true
	}
	return r.decided(r.reaches(ref, d) || anyLeaf(d, r.isSecret) || anyLeaf(d, isCopyOfObject))
}

var copyAnnotation = regexp.MustCompile(`/(applied|last-applied|last-applied-configuration|original)$`)

// isCopyOfObject reports whether a field is a tool's record of the whole object, which may be compressed.
func isCopyOfObject(path fieldpath.Path, _ any) bool {
	return copyAnnotation.MatchString(path.Last().Name)
}

// HidesValue is HidesField for a change to the unit's input values. A harmless string is shown only if
// an object that is not a Secret shows it too, or git holds it in clear.
func (r *Redactor) HidesValue(d drift.Difference) bool {
	return r.hideValues || r.decided(anyLeaf(d, func(path fieldpath.Path, leaf any) bool {
		text, substantial := secretText(leaf)
		_, isString := leaf.(string)
		onlyInValues := isString && substantial && !strings.Contains(r.inObjects.String(), text) && !slices.Contains(r.nameList, text)
		isSecretInput := r.unit != nil && r.unit.Inputs.LevelOf(path.Fields(), leaf) != secrecy.Harmless
		return isSecretInput || onlyInValues || r.isSecret(path, leaf)
	}))
}

// decided keeps an answer for Untraced, and returns it.
func (r *Redactor) decided(hidden bool) bool {
	r.asked, r.hid = true, r.hid || hidden
	return hidden
}

func anyLeaf(d drift.Difference, test func(fieldpath.Path, any) bool) bool {
	found := false
	for _, value := range []any{d.Want, d.Got} {
		if value != nil {
			walk(slices.Clip(d.Path), value, func(path fieldpath.Path, leaf any) { found = found || test(path, leaf) })
		}
	}
	return found
}

func (r *Redactor) isSecret(path fieldpath.Path, leaf any) bool {
	text, ok := secretText(leaf)
	name, within := variableAt(path)
	replacesReference := r.secretVariables[name] && len(within) == 1 && within[0].Name == "value"
	return ok && (replacesReference || isCredential(path, text) || r.holdsSecret(text))
}

func (r *Redactor) holdsSecret(text string) bool {
	return slices.ContainsFunc(slices.Compact([]string{text, unbase64(text)}), func(text string) bool {
		return r.own.is(text) || r.tokens.is(text) || len(r.matches(text)) > 0 || len(embedded(text)) > 0 || r.inSecret(text)
	})
}

func (r *Redactor) inSecret(text string) bool {
	return strings.Contains(r.inSecrets.String(), text) && r.distinctive(text)
}

// distinctive reports whether a text is long enough to be recognised, and is not one of the names in reports.
func (r *Redactor) distinctive(text string) bool {
	return len(text) >= shortestFragment && !strings.Contains(r.names, text)
}

// Path prints a path, with a Mask for each key that a secret made.
func (r *Redactor) Path(path fieldpath.Path) string {
	conceal := func(name string) string {
		if r.keys[name] || r.stated.is(name) && !strings.Contains(r.names, name) {
			return Mask
		}
		return name
	}
	shown := slices.Clone(path)
	for i := range shown {
		step := &shown[i]
		step.Name, step.Keys = conceal(step.Name), slices.Clone(step.Keys)
		for j := range step.Keys {
			step.Keys[j].Value = conceal(step.Keys[j].Value)
		}
	}
	return r.Own(shown.String())
}

// HidesPartOfPath reports whether Path would mask anything in a path.
func (r *Redactor) HidesPartOfPath(path fieldpath.Path) bool { return r.Path(path) != path.String() }

var (
	word       = regexp.MustCompile(`[\w+/.~@!$%^*-]{8,}`)
	quotedText = regexp.MustCompile(`"[^"]+"`)
)

// Foreign masks the secrets in text that came from outside, such as an error or an event.
func (r *Redactor) Foreign(text string) string {
	var named matcher
	for _, secret := range embedded(text) {
		// "token: Unauthorized" in an error is a sentence, not an assignment.
		if !plainWord.MatchString(secret) || !strings.Contains(text, ": "+secret) {
			named.add(secret)
		}
	}
	found := slices.AppendSeq(slices.AppendSeq(r.matches(text), r.unused.matches(text)), named.matches(text))
	masked := mask(text, found)
	for secret := range named.secrets {
		if len(secret) < shortestPart {
			masked = maskWord(masked, secret)
		}
	}
	masked = quotedText.ReplaceAllStringFunc(masked, func(quoted string) string {
		if inner := strings.Trim(quoted, `"`); r.own.is(inner) && !strings.Contains(r.names, inner) {
			return Mask
		}
		return quoted
	})
	masked = word.ReplaceAllStringFunc(masked, func(found string) string {
		if !plainWord.MatchString(found) && r.inSecret(found) {
			return Mask
		}
		return found
	})
	r.decided(masked != text)
	return masked
}

// maskWord masks a short secret where it is not part of a longer word.
func maskWord(text, secret string) string {
	alone := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(strings.ToValidUTF8(secret, "")) + `(\W|$)`)
	return alone.ReplaceAllString(text, "${1}"+Mask+"${2}")
}

// Own is the last guard on our own sentences, which quote only names. It leaves plain words
// alone, so that a password of "revision" does not garble them and thereby show itself.
func (r *Redactor) Own(text string) string {
	found := slices.DeleteFunc(r.matches(text), func(m match) bool {
		return m.end-m.start < 2*shortestPart || plainWord.MatchString(text[m.start:m.end])
	})
	r.hid = r.hid || len(found) > 0
	return mask(text, found)
}

// HidesPartOf reports whether Own would mask anything in a text.
func (r *Redactor) HidesPartOf(text string) bool { return r.Own(text) != text }

// proseWord matches a word of a sentence, or a small number, with the punctuation around it.
var proseWord = regexp.MustCompile(`^[(\[]?([A-Za-z][a-z]{0,11}|-?\d{1,3})[)\]]?[.,:;]?$`)

// Unknown is Foreign for text that may hold secrets which were never collected, as a panic's may.
// It keeps only the words of a sentence.
func (r *Redactor) Unknown(text string) string {
	words := strings.Fields(quotedText.ReplaceAllString(r.Foreign(text), Mask))
	for i, each := range words {
		if !proseWord.MatchString(each) {
			words[i] = Mask
		}
	}
	return strings.Join(slices.CompactFunc(words, func(a, b string) bool { return a == Mask && b == Mask }), " ")
}
