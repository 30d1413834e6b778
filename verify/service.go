package verify

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// Service describes `rollcall serve` to the checks. Its reports list what each release runs, and their advice names the keys of
// the targets file, since a target has no flags.
//
// The checks and sources write their advice once, with flags, and one rule translates it. In rollcall's own sentences, a flag is
// rollcall's, unless it is part of a command: a line to paste, or a text in backquotes. Commands and text from other systems are
// never changed.
type Service struct {
	// Keys maps each flag that a target has, such as --var-file, to its key, such as varFile.
	Keys map[string]string
	// Commands maps each of rollcall's other flags to the command that takes it, such as "rollcall verify".
	Commands map[string]string
	// KeepsVerifying means that nobody has to run rollcall again, or to give it more time. It is false with --once.
	KeepsVerifying bool

	// lastReleases are those of the target's last report.
	lastReleases []Release
}

// After returns the Service for the verification that follows a report of the same target. Images that the report shows are shown again
// without masked renders, as long as nothing has changed that could make them secret.
func (s Service) After(last Report) *Service {
	s.lastReleases = last.Releases
	return &s
}

const (
	waitForService = "Wait. The service verifies the target again by itself."
	whereKeysGo    = "These keys belong to the target's entry in the targets file."
	whereKeyGoes   = "That key belongs to the target's entry in the targets file."
)

// quotedOrFlag matches a text in backquotes, or a flag at the start of a word.
var quotedOrFlag = regexp.MustCompile("`[^`]*`|(?:^|[ (])--[a-z][a-z0-9-]*")

// contextsInFile matches advice to set the key contexts in the repository's file, where the service ignores it.
var contextsInFile = regexp.MustCompile(`\.rollcall\.yaml(: contexts:)|(contexts in )\.rollcall\.yaml`)

// Reword translates the flags in one of rollcall's own sentences. A nil Service leaves the sentence as it is.
func (s *Service) Reword(sentence string) string {
	reworded, _ := s.reword(sentence)
	return reworded
}

// reword is Reword, and also counts the keys that it has named.
func (s *Service) reword(sentence string) (reworded string, keys int) {
	if s == nil {
		return sentence, 0
	}
	keys = len(contextsInFile.FindAllString(sentence, -1))
	sentence = contextsInFile.ReplaceAllString(sentence, "${2}the targets file$1")
	return quotedOrFlag.ReplaceAllStringFunc(sentence, func(found string) string {
		flag := strings.TrimLeft(found, " (")
		before := strings.TrimSuffix(found, flag)
		switch {
		case s.Keys[flag] != "":
			keys++
			return before + "`" + s.Keys[flag] + "`"
		case s.Commands[flag] != "":
			return before + "`" + s.Commands[flag] + " " + flag + "`"
		}
		return found
	}), keys
}

// remedy translates a remedy, and says where its keys are set.
func (s *Service) remedy(text string) string {
	if s == nil {
		return text
	}
	if s.KeepsVerifying && (text == remedy.Wait || text == remedy.RunAgain) {
		return waitForService
	}
	lines, keys := strings.Split(text, "\n"), 0
	for i, line := range lines {
		if !remedy.IsToPaste(line) {
			var named int
			lines[i], named = s.reword(line)
			keys += named
		}
	}
	if keys == 1 {
		lines = append(lines, whereKeyGoes)
	} else if keys > 1 {
		lines = append(lines, whereKeysGo)
	}
	return strings.Join(lines, "\n")
}

// IsOfService reports whether the report was made for `rollcall serve`.
func (r Report) IsOfService() bool { return r.service != nil }

// Advise returns a piece of advice as this report would give it.
func (r Report) Advise(advice string) string { return r.service.remedy(advice) }

// adviseFor translates all of a report's own sentences for a service, which may be nil.
func (r *Report) adviseFor(s *Service) {
	if r.service = s; s == nil {
		return
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Summary, f.Notes, f.Remedy = s.Reword(f.Summary), mapSlice(f.Notes, s.Reword), s.remedy(f.Remedy)
		for j, exemption := range f.Exemptions {
			f.Exemptions[j].Reason = s.Reword(exemption.Reason)
		}
		// Details are another system's words, except those that say why something is left out or could not be evaluated.
		if f.Is(finding.ChangeNotProven) || slices.Equal(f.Details, []string{detailsHidden}) {
			f.Details = mapSlice(f.Details, s.Reword)
		}
		if s.KeepsVerifying && f.Is(finding.RunNeedsApproval) {
			f.Remedy = "Confirm or discard it. The service then verifies the target again by itself."
		}
	}
	if r.Change != nil {
		for i, release := range r.Change.Releases {
			r.Change.Releases[i].Notes = mapSlice(release.Notes, s.Reword)
		}
	}
}
