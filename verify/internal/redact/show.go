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

// minFragmentLength is the length of the shortest part of a secret, or of a Secret's data, that is masked when it occurs
// alone.
const minFragmentLength = 6

// HidesAll reports whether the user asked for no value to be shown.
func (r *Redactor) HidesAll() bool { return r.hideValues }

// HidesField reports whether a change to an object's field must be shown without its values.
func (r *Redactor) HidesField(ref evidence.Ref, d drift.Difference) bool {
	plainFields := []string{"metadata", "type", "immutable"}
	if r.hideValues || ref.Is("", "Secret") && len(d.Path) > 0 && !slices.Contains(plainFields, d.Path[0].Name) {
		return true
	}
	return r.recordDecision(r.reaches(ref, d) || anyLeaf(d, r.isSecret) || anyLeaf(d, isCopyOfObject))
}

var copyAnnotation = regexp.MustCompile(`/(applied|last-applied|last-applied-configuration|original)$`)

// isCopyOfObject reports whether a field is an annotation in which a tool keeps a copy of the whole object. The copy may
// be compressed, so it cannot be searched for secrets.
func isCopyOfObject(path fieldpath.Path, _ any) bool {
	return copyAnnotation.MatchString(path.Last().Name)
}

// HidesValue reports whether a change to the unit's input values must be shown without its values. Even a string that is
// not marked as sensitive is shown only if an object other than a Secret has it too, or if git holds it in clear text.
func (r *Redactor) HidesValue(d drift.Difference) bool {
	return r.hideValues || r.recordDecision(anyLeaf(d, func(path fieldpath.Path, leaf any) bool {
		text, isCandidate := secretText(leaf)
		_, isString := leaf.(string)
		onlyInValues := isString && isCandidate && !r.inObjects.contains(text) && !slices.Contains(r.nameList, text)
		isSecretInput := r.unit != nil && r.unit.Inputs.LevelOf(path.Fields(), leaf) != secrecy.Harmless
		return isSecretInput || onlyInValues || r.isSecret(path, leaf)
	}))
}

// recordDecision notes for Untraced that something was judged, and whether it was hidden. It returns hidden.
func (r *Redactor) recordDecision(hidden bool) bool {
	r.wasConsulted, r.hidSomething = true, r.hidSomething || hidden
	return hidden
}

// anyLeaf reports whether any scalar on either side of a difference passes a test.
func anyLeaf(d drift.Difference, test func(fieldpath.Path, any) bool) bool {
	found := false
	for _, value := range []any{d.Want, d.Got} {
		if value != nil {
			walk(slices.Clip(d.Path), value, func(path fieldpath.Path, leaf any) { found = found || test(path, leaf) })
		}
	}
	return found
}

// isSecret reports whether a scalar is secret by its name or its text. A literal value of an environment variable is also
// secret if the manifest takes that variable from a Secret.
func (r *Redactor) isSecret(path fieldpath.Path, leaf any) bool {
	text, ok := secretText(leaf)
	name, within := variableAt(path)
	replacesReference := r.secretVariables[name] && len(within) == 1 && within[0].Name == "value"
	return ok && (replacesReference || isCredential(path, text) || r.holdsSecret(text))
}

// holdsSecret reports whether a text, or its base64 decoding, is or contains a secret.
func (r *Redactor) holdsSecret(text string) bool {
	return slices.ContainsFunc(slices.Compact([]string{text, unbase64(text)}), func(text string) bool {
		isKnown := r.unitSecrets.is(text) || r.tokens.is(text) || len(r.matches(text)) > 0
		return isKnown || len(embeddedCredentials(text)) > 0 || r.inSecret(text)
	})
}

// inSecret reports whether a text is a recognisable part of the data in one of the unit's Secrets.
func (r *Redactor) inSecret(text string) bool {
	return r.inSecrets.contains(text) && r.distinctive(text)
}

// distinctive reports whether a text is long enough to be recognised, and is not one of the names in reports.
func (r *Redactor) distinctive(text string) bool {
	return len(text) >= minFragmentLength && !r.names.contains(text)
}

// Path formats a path, with a Mask in place of each key that was made from a secret.
func (r *Redactor) Path(path fieldpath.Path) string {
	maskKey := func(name string) string {
		if r.keys[name] || r.markedSensitive.is(name) && !r.names.contains(name) {
			return Mask
		}
		return name
	}
	shown := slices.Clone(path)
	for i := range shown {
		step := &shown[i]
		step.Name, step.Keys = maskKey(step.Name), slices.Clone(step.Keys)
		for j := range step.Keys {
			step.Keys[j].Value = maskKey(step.Keys[j].Value)
		}
	}
	return r.OwnText(shown.String())
}

// HidesPartOfPath reports whether Path would mask anything in a path.
func (r *Redactor) HidesPartOfPath(path fieldpath.Path) bool { return r.Path(path) != path.String() }

var (
	word       = regexp.MustCompile(`[\w+/.~@!$%^*-]{8,}`)
	quotedText = regexp.MustCompile(`"[^"]+"`)
)

// ExternalText masks the secrets in text that came from another system, such as an error or an event.
func (r *Redactor) ExternalText(text string) string {
	var named matcher
	for _, secret := range embeddedCredentials(text) {
		// "token: Unauthorized" in an error is a sentence, not an assignment.
		if !plainWord.MatchString(secret) || !strings.Contains(text, ": "+secret) {
			named.add(secret)
		}
	}
	found := slices.AppendSeq(slices.AppendSeq(r.matches(text), r.onlyInValues.matches(text)), named.matches(text))
	masked := mask(text, found)
	for secret := range named.secrets {
		if len(secret) < minSecretLength {
			masked = maskWord(masked, secret)
		}
	}
	masked = quotedText.ReplaceAllStringFunc(masked, func(quoted string) string {
		inner := strings.Trim(quoted, `"`)
		if r.unitSecrets.is(inner) && !r.names.contains(inner) {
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
	r.recordDecision(masked != text)
	return masked
}

// maskWord masks a short secret where it is not part of a longer word.
func maskWord(text, secret string) string {
	alone := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(strings.ToValidUTF8(secret, "")) + `(\W|$)`)
	return alone.ReplaceAllString(text, "${1}"+Mask+"${2}")
}

// OwnText masks secrets in rollcall's own sentences. This is only a safeguard, since those sentences should quote nothing
// but names. It leaves short secrets and plain words alone. Otherwise a password such as "revision" would garble the
// sentences, and the gaps would reveal it.
func (r *Redactor) OwnText(text string) string {
	found := slices.DeleteFunc(r.matches(text), func(m match) bool {
		return m.end-m.start < 2*minSecretLength || plainWord.MatchString(text[m.start:m.end])
	})
	r.hidSomething = r.hidSomething || len(found) > 0
	return mask(text, found)
}

// HidesPartOf reports whether OwnText would mask anything in a text.
func (r *Redactor) HidesPartOf(text string) bool { return r.OwnText(text) != text }

// proseWord matches a word of a sentence, or a small number, with the punctuation around it.
var proseWord = regexp.MustCompile(`^[(\[]?([A-Za-z][a-z]{0,11}|-?\d{1,3})[)\]]?[.,:;]?$`)

// PlainWordsOnly masks everything in a text but the ordinary words of a sentence. It is for text that may hold secrets
// which were never collected, such as the message of a panic.
func (r *Redactor) PlainWordsOnly(text string) string {
	words := strings.Fields(quotedText.ReplaceAllString(r.ExternalText(text), Mask))
	for i, each := range words {
		if !proseWord.MatchString(each) {
			words[i] = Mask
		}
	}
	return strings.Join(slices.CompactFunc(words, func(a, b string) bool { return a == Mask && b == Mask }), " ")
}
