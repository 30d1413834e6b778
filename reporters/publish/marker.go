package publish

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/internal/evidence"
)

// marker is the hidden first line of a verification's comment, by which rollcall finds the comment again and knows
// which result it shows. Later releases must keep reading this form.
type marker struct {
	name, commit, verdict, digest string
	// at is when the result was reached, in Unix milliseconds.
	at int64
}

var markerPattern = regexp.MustCompile(
	`^<!-- rollcall:v1 name=(\S*) commit=(\S*) verdict=(\w+) digest=(\w+) at=(\d+) -->`)

func (m marker) String() string {
	return fmt.Sprintf("<!-- rollcall:v1 name=%s commit=%s verdict=%s digest=%s at=%d -->\n",
		m.name, m.commit, m.verdict, m.digest, m.at)
}

// parseMarker reads a comment that markerPattern matches.
func parseMarker(body string) marker {
	match := markerPattern.FindStringSubmatch(body)
	at, _ := strconv.ParseInt(match[5], 10, 64) // the pattern admits only digits
	return marker{name: match[1], commit: match[2], verdict: match[3], digest: match[4], at: at}
}

// replaces reports whether m's result should replace a posted result, because it is newer and says something different.
// The order of the two commits on the branch decides which is newer. If that order is not known, the time decides.
func (m marker) replaces(posted marker, lineage evidence.Lineage) bool {
	switch {
	case posted.commit == m.commit:
		return m.at >= posted.at && !m.saysSame(posted)
	case slices.Contains(lineage.Later, posted.commit):
		return false
	case slices.ContainsFunc(lineage.Earlier, func(c evidence.Commit) bool { return c.SHA == posted.commit }):
		return true
	}
	return m.at >= posted.at
}

func (m marker) saysSame(other marker) bool {
	return m.commit == other.commit && m.verdict == other.verdict && m.digest == other.digest
}

// agreesWith reports whether a status stands for the marker's verdict. A status shows a warning as a pass, so those two
// agree.
func (m marker) agreesWith(status Status) bool {
	verdict := m.parsedVerdict()
	return verdict == status.Verdict || (!verdict.Blocks() && !status.Verdict.Blocks())
}
