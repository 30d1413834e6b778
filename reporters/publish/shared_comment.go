package publish

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// SharedComment is the one comment of the targets that a repository lists. It has a marker with no name, and then a section for each
// target that has something to say. A section is the comment that its target would have had alone, followed by sectionEnd. Different
// jobs may write different sections. The zero value is ready to use.
type SharedComment struct {
	// OtherJobs means that other jobs may be writing other sections at the same time.
	OtherJobs bool
	// mutex makes the targets of one process write in turn.
	mutex sync.Mutex
}

const (
	markerStart = "<!-- rollcall:"
	sectionEnd  = markerStart + "end -->"
	// lostUpdateWindow is longer than another job takes between reading the comment and writing it.
	lostUpdateWindow = 3 * time.Second
)

// writeSection is like commentWriter.round run to its end, for this target's section. choose is given the sections of this target.
func (p Poster) writeSection(ctx context.Context, number int, commit string, choose chooseBody) error {
	p.Shared.mutex.Lock()
	defer p.Shared.mutex.Unlock()
	chooseWhole := func(posted []forge.Comment) (string, error) {
		var own []forge.Comment
		var others []comment
		for _, section := range sectionsOf(posted) {
			isTaken := func(other comment) bool { return strings.EqualFold(other.name, section.name) }
			if strings.EqualFold(section.name, p.Name) {
				own = append(own, forge.Comment{Body: section.body})
			} else if !slices.ContainsFunc(others, isTaken) {
				others = append(others, section)
			}
		}
		body, err := choose(own)
		if body == "" && len(own) > 0 {
			body = own[0].Body
		}
		if err != nil || body == "" {
			return "", err
		}
		whole := joinSections(append(others, comment{marker: parseMarker(body), body: body}))
		if len(posted) > 0 && parseMarker(posted[0].Body).saysSame(whole.marker) {
			return "", nil
		}
		return whole.body, nil
	}
	write := func() (wrote bool, err error) {
		w := commentWriter{poster: p, marker: markerPattern, isShared: true, commit: commit, baseContext: verifyContext}
		err = w.converge(ctx, func() (bool, error) { return w.round(ctx, number, chooseWhole) })
		return w.wrote, err
	}
	// Another job that read the comment before this write may be about to overwrite it.
	for range httpx.Attempts {
		wrote, err := write()
		if err != nil || !wrote || !p.Shared.OtherJobs || httpx.Sleep(ctx, p.Retry.Clock, lostUpdateWindow) != nil {
			return err
		}
	}
	return nil
}

// sectionsOf returns the sections of some comments. There is more than one comment only if two jobs have each created one.
func sectionsOf(posted []forge.Comment) (sections []comment) {
	for _, each := range posted {
		_, rest, _ := strings.Cut(strings.ReplaceAll(each.Body, "\r\n", "\n"), "\n")
		for part := range strings.SplitSeq("\n"+rest, "\n"+sectionEnd) {
			_, body, found := strings.Cut(part, "\n"+markerStart)
			if body = markerStart + body; found && markerPattern.MatchString(body) {
				sections = append(sections, comment{marker: parseMarker(body), body: body})
			}
		}
	}
	return sections
}

func (m marker) parsedVerdict() (verdict verify.Verdict) {
	_ = verdict.UnmarshalText([]byte(m.verdict)) // a verdict that this version does not know stays Unknown
	return verdict
}

// joinSections returns the whole comment, with the worst section first.
func joinSections(sections []comment) comment {
	slices.SortFunc(sections, func(a, b comment) int {
		return cmp.Or(reporters.CompareVerdicts(a.parsedVerdict(), b.parsedVerdict()), cmp.Compare(a.name, b.name))
	})
	whole, digest := marker{commit: sections[0].commit, verdict: sections[0].verdict}, crc32.NewIEEE()
	parts := make([]reporters.Section, len(sections))
	for i, section := range sections {
		whole.at = max(whole.at, section.at)
		_, _ = fmt.Fprintln(digest, section.name, section.commit, section.verdict, section.digest) // a hash cannot fail
		_, text, _ := strings.Cut(section.body, "\n")
		parts[i] = reporters.Section{
			Name: section.name, Verdict: section.parsedVerdict(), Before: section.String(), After: sectionEnd + "\n",
			// Text from a cluster must not be able to start or end a section.
			Markdown: strings.ReplaceAll(text, "\n"+markerStart, "\n "+markerStart),
		}
	}
	whole.digest = fmt.Sprintf("%08x", digest.Sum32())
	return comment{marker: whole, body: whole.String() + reporters.JoinSections(parts, MaxComment)}
}
