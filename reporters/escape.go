package reporters

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// escapeLogCommands inserts a space into anything that a GitHub Actions runner would take for a command in its log: ##[
// anywhere, and :: at the start of a line.
func escapeLogCommands(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "##[", "## ["), "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			lines[i] = strings.Replace(line, "::", ": :", 1)
		}
	}
	return strings.Join(lines, "\n")
}

// escapeUnprintable writes control characters, which a terminal would act on, as \uXXXX. That form is also valid inside
// JSON.
func escapeUnprintable(text string) string {
	return escapeRunes(text, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) })
}

// escapeInvisible escapes every character that a reader could not see or could not tell from a space, and any trailing
// spaces.
func escapeInvisible(text string) string {
	body := strings.TrimRight(text, " ")
	trailing := strings.Repeat(`\u0020`, len(text)-len(body))
	body = strings.NewReplacer("\t", `\t`, "\r", `\r`, "##[", `#\u0023[`).Replace(body)
	return escapeRunes(body, func(r rune) bool {
		return !unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point, accents)
	}) + trailing
}

// accents combine with the letter before them, which then looks like its precomposed form.
var accents = &unicode.RangeTable{R16: []unicode.Range16{{Lo: 0x0300, Hi: 0x036f, Stride: 1}}}

// escapeRunes writes the characters that escapes selects as \uXXXX or \UXXXXXXXX.
func escapeRunes(text string, escapes func(rune) bool) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case !escapes(r):
			b.WriteRune(r)
		case r > '\uffff':
			fmt.Fprintf(&b, `\U%08x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// A zero-width space stops GitHub from making a mention, a link or an emoji of plain text.
const zeroWidth = "&#8203;"

var (
	htmlEscapes = strings.NewReplacer(
		"\u200b", zeroWidth, "&", "&amp;", "<", "&lt;", ">", "&gt;",
		"@", "@"+zeroWidth, "://", ":"+zeroWidth+"//", "www.", "www"+zeroWidth+".",
	)
	markdownEscapes = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "|", `\|`, "~", `\~`, "$", `\$`, "](", `]\(`, "![", `!\[`,
	)
	urlEscapes = strings.NewReplacer("(", "%28", ")", "%29", " ", "%20", "<", "%3C", ">", "%3E")

	// looseUnderscore matches underscores at the edge of a word. An underscore inside a word is not emphasis, and is
	// left alone so that a name like reset_values stays searchable.
	looseUnderscore = regexp.MustCompile(`(^|[^\pL\pN])_+|_+($|[^\pL\pN])`)
	blockStart      = regexp.MustCompile(`^(\s*\d*)([-+=.)#\[])`)
	issueReference  = regexp.MustCompile(`(?i)(#|\bGH-)(\d)`)
	// emojiName matches a name such as :smile:. No emoji's name is two digits, so times of day are left alone.
	emojiName = regexp.MustCompile(`:([\w+-]*[A-Za-z+-][\w+-]*:|\d{3,}:)`)
)

// escapeHTML makes text safe inside an HTML element on GitHub, where it must not become a mention, a link or an emoji
// either.
func escapeHTML(text string) string {
	text = issueReference.ReplaceAllString(text, "$1\u200b$2")
	// In :a:b: the two names share a colon, so one pass finds only every second name.
	for range 2 {
		text = emojiName.ReplaceAllString(text, ":\u200b$1")
	}
	return htmlEscapes.Replace(text)
}

// escapeMarkdown escapes text so that Markdown, HTML and GitHub all show it literally.
func escapeMarkdown(text string) string {
	text = looseUnderscore.ReplaceAllStringFunc(markdownEscapes.Replace(text), func(run string) string {
		return strings.ReplaceAll(run, "_", `\_`)
	})
	return escapeHTML(blockStart.ReplaceAllString(text, `$1\$2`))
}

// hyperlink returns a Markdown link, or "" if target is not an http or https address of reasonable length.
func hyperlink(label, target string) string {
	parsed, err := url.Parse(target)
	if err != nil || (parsed.Scheme != "https" && parsed.Scheme != "http") || len(target) > maxURL {
		return ""
	}
	return "[" + label + "](" + urlEscapes.Replace(parsed.String()) + ")"
}

// Line makes text safe to print as one line of a log.
func Line(text string) string {
	return escapeLogCommands(escapeUnprintable(strings.Join(strings.Fields(text), " ")))
}
