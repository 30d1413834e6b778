package reporters

import (
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify"
)

// The most characters that are shown of a minor change's value, and of a path.
const (
	maxValueLength = 60
	maxPartName    = 200
)

// part is a changed object or field.
type part struct {
	verify.ChangedPart
	// unknown means that the new value is known only after the apply.
	unknown bool
}

func (p part) isWholeObject() bool  { return p.Object != "" && p.Path == "" }
func (p part) isVersionLabel() bool { return p.Impact == verify.ImpactVersionLabel }

// field returns the path by which a row that several objects share calls the field. The path of an image has the name of
// its container, which differs from one workload to the next.
func (p part) field() string {
	if p.Impact == verify.ImpactImage && strings.HasSuffix(p.Path, ".image") && !p.Redacted {
		return "image"
	}
	return p.Path
}

// sha256Length is the number of hexadecimal digits that the template function sha256sum returns.
const sha256Length = 64

// isChecksum reports whether a part is an annotation that goes from one SHA-256 sum to another.
func (p part) isChecksum() bool {
	isSum := func(value any) bool {
		text, _ := value.(string)
		return len(text) == sha256Length && evidence.IsChecksum(text)
	}
	return strings.Contains(p.Path, "metadata.annotations") && isSum(p.Before) && isSum(p.After)
}

// edit says how a field's value changed, for example `1 → 2` or `added "x"`.
func (p part) edit() string {
	width := maxValueLength
	if p.Impact.Major() {
		width = valueWidth
	}
	before, after := compactJSON(p.Before), compactJSON(p.After)
	switch {
	case p.unknown:
		return "known only after the apply"
	case p.Redacted:
		return p.Kind + "; the value is not shown"
	case p.Before == nil && p.After == nil, p.isChecksum():
		return p.Kind
	case p.Kind == "added":
		return "added " + prose.Truncate(after, width)
	case p.Kind == "removed":
		return "removed " + prose.Truncate(before, width)
	}
	before, after = fromFirstDifference(before, after, width)
	return prose.Truncate(before, width) + " → " + prose.Truncate(after, width)
}

// fromFirstDifference drops most of the beginning that two long texts share, so that the difference is still visible
// after they are truncated to a width.
func fromFirstDifference(before, after string, width int) (string, string) {
	const context = 20
	a, b := []rune(before), []rune(after)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if max(len(a), len(b)) <= width || same <= context {
		return before, after
	}
	return "…" + string(a[same-context:]), "…" + string(b[same-context:])
}

// imageEdit says how an image changed, and names a repository that stays only once, as in "example.test/app:1.0 → 2.0". It
// returns "" for any other change.
func (p part) imageEdit() string {
	before, wasText := p.Before.(string)
	after, isText := p.After.(string)
	if p.field() != "image" || !wasText || !isText {
		return ""
	}
	shared := before[:sharedStart(before, after)]
	// The tag or the digest starts after the last slash. A colon before that slash is the registry's port.
	name := strings.LastIndex(shared, "/") + 1
	if end := strings.IndexAny(shared[name:], ":@"); end >= 0 && !strings.Contains(before[name:]+after[name:], "/") {
		after = after[name+end+1:]
	}
	bare := func(text string) string { return prose.Truncate(strings.Trim(compactJSON(text), `"`), valueWidth) }
	return bare(before) + " → " + bare(after)
}
