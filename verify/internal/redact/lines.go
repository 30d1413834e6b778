package redact

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// MaskLines makes a hidden change to a multi-line string, such as a configuration file, safe to show. It returns both
// sides with a Mask in place of each secret line. ok is false unless the secret lines are known and are the same on both
// sides.
func (r *Redactor) MaskLines(ref evidence.Ref, d drift.Difference) (want, got string, ok bool) {
	want, wantIsText := d.Want.(string)
	got, gotIsText := d.Got.(string)
	if r.hideValues || !wantIsText || !gotIsText || ref.Is("", "Secret") || namedLikeCredential(d.Path) {
		return "", "", false
	}
	isSecret := func(line string) bool { return r.lines[want][line] || r.lines[got][line] }
	wantFile, gotFile := splitFile(want, isSecret), splitFile(got, isSecret)
	if len(wantFile.secrets) == 0 || !slices.Equal(wantFile.secrets, gotFile.secrets) {
		return "", "", false
	}
	for _, side := range []struct {
		text        string
		file, other file
	}{{want, wantFile, gotFile}, {got, gotFile, wantFile}} {
		switch {
		case r.lines[side.text] != nil:
		case r.texts[ref][side.text]:
			return "", "", false // The text was made from a secret, and it is not known which lines were.
		case side.file.growsAtSecret(side.other):
			return "", "", false
		}
		if slices.ContainsFunc(side.file.sections, r.anyLineIsSecret) || len(embeddedCredentials(side.file.masked())) > 0 {
			return "", "", false
		}
	}
	return wantFile.masked(), gotFile.masked(), true
}

func (r *Redactor) anyLineIsSecret(lines []string) bool {
	return len(r.matches(strings.Join(lines, "\n"))) > 0 || slices.ContainsFunc(lines, func(line string) bool {
		return r.hasNewWord(line) && r.holdsSecret(strings.TrimSpace(line))
	})
}

// file is a multi-line text, split at its secret lines.
type file struct {
	secrets []string
	// sections holds the other lines. sections[i] comes before secrets[i], and the last section comes after the last
	// secret.
	sections [][]string
}

func splitFile(text string, isSecret func(line string) bool) file {
	f := file{sections: [][]string{nil}}
	for line := range strings.SplitSeq(text, "\n") {
		if isSecret(line) {
			f.secrets, f.sections = append(f.secrets, line), append(f.sections, nil)
		} else {
			f.sections[len(f.secrets)] = append(f.sections[len(f.secrets)], line)
		}
	}
	return f
}

// growsAtSecret reports whether the file has gained a line next to a secret line. The new line may be a continuation of
// the secret.
func (f file) growsAtSecret(before file) bool {
	for i, lines := range f.sections {
		old := before.sections[i]
		if len(lines) <= len(old) {
			continue
		}
		newAtStart := len(old) == 0 || lines[0] != old[0]
		newAtEnd := len(old) == 0 || lines[len(lines)-1] != old[len(old)-1]
		if i > 0 && newAtStart || i < len(f.secrets) && newAtEnd {
			return true
		}
	}
	return false
}

// masked returns the text with one Mask for each group of adjacent secret lines, so that their number is not revealed.
func (f file) masked() string {
	lines := slices.Clone(f.sections[0])
	for i, secret := range f.secrets {
		if i == 0 || len(f.sections[i]) > 0 {
			indentation := secret[:len(secret)-len(strings.TrimLeft(secret, " \t"))]
			lines = append(lines, indentation+Mask)
		}
		lines = append(lines, f.sections[i+1]...)
	}
	return strings.Join(lines, "\n")
}
