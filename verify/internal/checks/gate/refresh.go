package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// CheckRefresh reports the pull requests whose gate status rollcall needed to update and could not.
func CheckRefresh(refresh evidence.GateRefresh) []*finding.Draft {
	var drafts []*finding.Draft
	if len(refresh.LeftOpen) > 0 {
		open := finding.GateNotClosed.New("The gate should be closed on %s, and is still open",
			prose.Count(len(refresh.LeftOpen), "pull request"))
		drafts = append(drafts, withPullRequests(open, refresh.LeftOpen).
			WithRemedy("Do not merge these pull requests. Run rollcall again to close their gates."))
	}
	if refresh.Unconfirmed {
		drafts = append(drafts, finding.GateNotClosed.New("Gates that should be closed may still be open").
			WithRemedy("Merge no change to the deployment until rollcall has run again."))
	}
	if len(refresh.Outdated) > 0 {
		outdated := finding.GateNotRefreshed.New("The gate was not brought up to date on %s",
			prose.Count(len(refresh.Outdated), "pull request"))
		drafts = append(drafts, withPullRequests(outdated, refresh.Outdated).
			WithRemedy("The next run of rollcall will try these pull requests again."))
	}
	if refresh.Problem != nil {
		for _, d := range drafts {
			d.WithDetails(refresh.Problem.Summary)
		}
	}
	return drafts
}

// withPullRequests sets a draft's subject to the first few pull requests, and lists all of them in its details.
func withPullRequests(d *finding.Draft, numbers []int) *finding.Draft {
	const perLine = 50 // a longer detail would be cut short
	var names []string
	for _, number := range numbers {
		names = append(names, fmt.Sprintf("#%d", number))
	}
	for line := range slices.Chunk(names, perLine) {
		d.WithDetails(strings.Join(line, " "))
	}
	return d.On(prose.List(names))
}
