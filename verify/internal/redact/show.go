package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// HidesField reports whether a change to an object's field must be shown without its values.
func (r *Redactor) HidesField(ref evidence.Ref, d drift.Difference) bool {
	plainFields := []string{"metadata", "type", "immutable"}
	if ref.Is("", "Secret") && len(d.Path) > 0 && !slices.Contains(plainFields, d.Path[0].Name) {
		return true
	}
	return r.madeFromSecret(ref, d) || r.anyLeaf(d, r.isSecret)
}

// madeFromSecret reports whether a field changes with the unit's sensitive inputs.
func (r *Redactor) madeFromSecret(ref evidence.Ref, d drift.Difference) bool {
	return r.unit != nil && slices.ContainsFunc(r.unit.Inputs.Concealed, func(c evidence.Concealment) bool {
		var node *schema.Node
		if live := r.unit.Live[ref]; live != nil {
			node = live.Schema
		}
		secret := drift.Objects(drift.Comparable(ref, c.Original.Body(ref)), drift.Comparable(ref, c.Twin.Body(ref)), node)
		return slices.ContainsFunc(secret, func(other drift.Difference) bool { return other.Overlaps(d.Path.List()) })
	})
}

// HidesValue is HidesField for a change to the unit's input values. A string there may once have been
// sensitive, so it is shown only if an object that is not a Secret shows it too.
func (r *Redactor) HidesValue(d drift.Difference) bool {
	return r.anyLeaf(d, func(path fieldpath.Path, leaf any) bool {
		text, substantial := secretText(leaf)
		_, isString := leaf.(string)
		onlyInValues := isString && substantial && !strings.Contains(r.inObjects.String(), text)
		marked := r.unit != nil && markedAt(r.unit.Inputs.Sensitive, path)
		return marked || onlyInValues || r.isSecret(path, leaf)
	})
}

func (r *Redactor) anyLeaf(d drift.Difference, test func(fieldpath.Path, any) bool) bool {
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
	if !ok {
		return false
	}
	if namedLikeCredential(path) {
		return true
	}
	return slices.ContainsFunc([]string{text, unbase64(text)}, func(text string) bool {
		return r.secrets[strings.TrimSpace(text)] || len(embedded(text)) > 0 || r.inSecret(text) ||
			slices.ContainsFunc(r.parts, func(part string) bool { return strings.Contains(text, part) })
	})
}

func (r *Redactor) inSecret(text string) bool {
	return r.distinctive(text) && strings.Contains(r.inSecrets.String(), text)
}

// distinctive reports whether a text is long enough to be recognised, and is not one of the names in reports.
func (r *Redactor) distinctive(text string) bool {
	return len(text) >= shortestFragment && !strings.Contains(r.names, text)
}

var (
	word       = regexp.MustCompile(`[\w+/.~@!$%^*-]{8,}`)
	plainWord  = regexp.MustCompile(`^[A-Za-z][a-z]{0,15}\.?$`)
	quotedText = regexp.MustCompile(`"[^"]+"`)
)

// Foreign masks the secrets in text that came from outside, such as an error or an event.
func (r *Redactor) Foreign(text string) string {
	for _, part := range r.parts {
		text = strings.ReplaceAll(text, part, Mask)
	}
	for _, secret := range embedded(text) {
		// "token: Unauthorized" in an error is a sentence, not an assignment.
		if !strings.Contains(secret, Mask) && (!plainWord.MatchString(secret) || !strings.Contains(text, ": "+secret)) {
			text = strings.ReplaceAll(text, secret, Mask)
		}
	}
	text = quotedText.ReplaceAllStringFunc(text, func(quoted string) string {
		if r.secrets[strings.Trim(quoted, `"`)] && !strings.Contains(r.names, strings.Trim(quoted, `"`)) {
			return Mask
		}
		return quoted
	})
	text = word.ReplaceAllStringFunc(text, func(found string) string {
		if !plainWord.MatchString(found) && r.inSecret(found) {
			return Mask
		}
		return found
	})
	for _, value := range r.onlyInValues() {
		text = strings.ReplaceAll(text, value, Mask)
	}
	return text
}

// onlyInValues returns the strings that input values hold and no ordinary object shows, longest first.
func (r *Redactor) onlyInValues() []string {
	var found []string
	keep := func(_ fieldpath.Path, leaf any) {
		if text, ok := leaf.(string); ok && r.distinctive(text) && !strings.Contains(r.inObjects.String(), text) {
			found = append(found, text)
		}
	}
	for unit := r.unit; unit != nil; unit = unit.Parent {
		for _, values := range unit.Inputs.Values {
			walk(nil, values, keep)
		}
	}
	slices.SortFunc(found, longestFirst)
	return found
}

// Own is the last guard on our own sentences, which quote only names. It leaves plain words
// alone, so that a password of "revision" does not garble them and thereby show itself.
func (r *Redactor) Own(text string) string {
	for _, part := range r.parts {
		if len(part) >= 2*shortestPart && !plainWord.MatchString(part) {
			text = strings.ReplaceAll(text, part, Mask)
		}
	}
	return text
}
