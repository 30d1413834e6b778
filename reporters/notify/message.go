package notify

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify"
)

// Slack allows 3,000 characters in a block and 50 blocks in a message, and may split a text of more than 4,000 bytes.
// These limits on the paragraphs leave room for the title and the links.
const (
	maxBodyBytes  = 2400
	maxParagraphs = 40
	maxNameLength = 80
)

// message is the body of a request to the webhook. Slack shows Blocks, uses Text for its notification, and ignores Event.
type message struct {
	Text        string  `json:"text"`
	Blocks      []block `json:"blocks"`
	Markdown    bool    `json:"mrkdwn"`
	UnfurlLinks bool    `json:"unfurl_links"`
	UnfurlMedia bool    `json:"unfurl_media"`
	Event       Event   `json:"rollcall"`
}

type block struct {
	Type string     `json:"type"`
	Text textObject `json:"text"`
}

type textObject struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitempty"`
	Verbatim bool   `json:"verbatim,omitempty"`
}

// plainBlock shows escaped text as it is. Slack finds no formatting, mention, link or emoji in it.
func plainBlock(escaped string) block {
	return block{Type: "section", Text: textObject{Type: "plain_text", Text: escaped, Emoji: new(false)}}
}

// markupBlock shows Slack's markup. Verbatim keeps Slack from making links and mentions of bare addresses and names.
func markupBlock(markup string) block {
	return block{Type: "section", Text: textObject{Type: "mrkdwn", Text: markup, Verbatim: true}}
}

var (
	// escape hides the three characters with which Slack writes mentions and links.
	escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	// notInName matches what a target's name cannot hold. An unnamed target is called after its workspace or repository.
	notInName = regexp.MustCompile(`[^\w./ -]`)
)

const fence = "```"

// paragraph is a piece of the message's body. Its text is escaped.
type paragraph struct {
	text   string
	isCode bool
}

func newParagraph(isCode bool, lines ...string) paragraph {
	var safe []string
	for line := range strings.SplitSeq(strings.Join(lines, "\n"), "\n") {
		safe = append(safe, escape(prose.Sanitize(line)))
	}
	return paragraph{text: strings.Join(safe, "\n"), isCode: isCode}
}

// block returns the paragraph as a block. Slack cannot escape a backtick, so code that has one is shown as plain text.
func (p paragraph) block() block {
	if p.isCode && !strings.Contains(p.text, "`") {
		return markupBlock(fence + p.text + fence)
	}
	return plainBlock(p.text)
}

// newMessage renders an event. Text from outside is put only in plain text or in a block of code.
func newMessage(e Event) message {
	title, links := titleOf(e), linksOf(e)
	m := message{Event: e, Blocks: []block{{Type: "header", Text: plainBlock(title).Text}}}
	var texts []string
	for _, p := range bodyOf(e) {
		m.Blocks, texts = append(m.Blocks, p.block()), append(texts, p.text)
	}
	if links != "" {
		m.Blocks = append(m.Blocks, markupBlock(links))
	}
	// A receiver that does not know blocks shows Text, perhaps as Markdown. So the body is one block of code there, which
	// nothing within it may end.
	code := strings.ReplaceAll(strings.Join(texts, "\n\n"), fence, "'''")
	m.Text = strings.TrimSpace(strings.Join([]string{title, fence, code, fence, links}, "\n"))
	return m
}

func titleOf(e Event) string {
	name := prose.Truncate(notInName.ReplaceAllString(e.Target, "-"), maxNameLength)
	title := map[verify.Verdict]string{
		verify.Fail:    "❌ %s has failed",
		verify.Unknown: "❓ %s cannot be verified",
		verify.Pending: "⏳ %s is still pending",
	}[e.Verdict]
	switch {
	case !e.Verdict.Blocks():
		title = "✅ %s passes again"
	case e.Verdict == verify.Fail && e.Previous != nil && e.Previous.Verdict == verify.Fail:
		title = "❌ %s still fails, and its problems have changed"
	case e.Drift != nil:
		title = "❌ %s has drifted"
	}
	if e.ReportOnly {
		title += " (report only)"
	}
	return fmt.Sprintf(title, name)
}

// linksOf returns the event's links, with labels that hold no text from outside.
func linksOf(e Event) string {
	var links []string
	for _, link := range []struct{ label, address string }{
		{"Pull request", e.Links.PullRequest}, {"Commit", e.Links.Commit}, {"Terraform run", e.Links.Run}, {"Workflow run", e.Links.Job},
	} {
		if link.address != "" {
			links = append(links, "<"+escape(link.address)+"|"+link.label+">")
		}
	}
	return strings.Join(links, " · ")
}

// body is a list of paragraphs that stays within Slack's limits.
type body []paragraph

// add appends all the paragraphs if they fit, and none otherwise.
func (b *body) add(more ...paragraph) (fits bool) {
	all, size := slices.Concat(*b, more), 0
	for _, p := range all {
		size += len(p.text) + len("\n\n")
	}
	if fits = size <= maxBodyBytes && len(all) <= maxParagraphs; fits {
		*b = all
	}
	return fits
}

// bodyOf describes as many problems as fit. A fix is shown whole or not at all, since a part of it may do harm.
func bodyOf(e Event) body {
	var b body
	if !b.add(newParagraph(false, e.Summary+".", contextOf(e))) {
		b.add(newParagraph(false, e.Summary+"."))
	}
	shown, isCut := 0, false
	for _, p := range e.Problems {
		heading := newParagraph(false, p.headingLines()...)
		var diff, fix []paragraph
		if len(p.Diff) > 0 {
			diff = append(diff, newParagraph(true, p.Diff...))
		}
		for _, step := range p.Fix {
			fix = append(fix, newParagraph(step.Language != "", step.Text))
		}
		if b.add(slices.Concat(body{heading}, diff, fix)...) {
			shown++
			continue
		}
		isCut = true
		if b.add(slices.Concat(body{heading}, fix)...) || b.add(slices.Concat(body{heading}, diff)...) || b.add(heading) {
			shown++
		}
	}
	if more := len(e.Problems) - shown + e.OmittedProblems; more > 0 {
		b = append(b, newParagraph(false, "The report has "+prose.Count(more, "more problem")+", and every fix."))
	} else if isCut {
		b = append(b, newParagraph(false, "Some differences or fixes are too long for this message. The report has them all."))
	}
	return b
}

// contextOf says what was verified and when, and what the last message said.
func contextOf(e Event) string {
	text := "Checked at " + prose.Timestamp(e.CheckedAt)
	if e.Commit != "" {
		text += ", at commit " + evidence.Short(e.Commit)
	}
	if e.Branch != "" {
		text += " of " + e.Branch
	}
	if e.Repository != "" {
		text += " in " + e.Repository
	}
	// Drift, an outage, and a failure that began with an earlier commit are not this author's doing.
	if e.CommitAuthor != "" && e.Verdict.Blocks() && e.Drift == nil && e.Origin == nil && !e.isUnread {
		text += fmt.Sprintf(". That commit is \"%s\", by %s", e.CommitTitle, e.CommitAuthor)
	}
	if e.Previous != nil && e.Previous.Verdict.Blocks() {
		text += fmt.Sprintf(". The last message, %s earlier, had the verdict %s",
			prose.Duration(e.CheckedAt.Sub(e.Previous.CheckedAt)), e.Previous.Verdict)
	}
	return text + "."
}

// headingLines says what is broken, and who wrote it.
func (p Problem) headingLines() []string {
	heading := fmt.Sprintf("%s (%s)", p.Summary, p.Code)
	if p.Subject != "" {
		heading = p.Subject + ": " + heading
	}
	lines := append([]string{heading}, p.Details...)
	if len(p.Writers) > 0 {
		lines = append(lines, "Written by "+prose.List(p.Writers)+".")
	}
	if len(p.Similar) > 0 {
		// Only the first few names are shown, so blanks can stand for the omitted ones in the count.
		lines = append(lines, "The same applies to "+prose.List(slices.Concat(p.Similar, make([]string, p.OmittedSimilar)))+".")
	}
	return lines
}
