// Package branch checks that the commit is on the deployed branch. If it is not, the finding says where the commit is
// instead, such as in an open pull request or only in the local checkout. Start at Check.
package branch

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// Check reports where the commit is, and warns about local changes that have not been committed or pushed.
func Check(in checks.Input) []*finding.Draft {
	b := in.Branch
	if !b.WasRead() {
		return finding.List(finding.FromReadStatus(b.ReadStatus))
	}
	drafts := finding.List(
		locate(b),
		localChanges(b, "uncommitted", b.Uncommitted, "Commit and merge them, or discard them."),
		localChanges(b, "unpushed", b.Unpushed, "Push and merge them."),
	)
	for _, d := range drafts {
		d.On(evidence.Short(b.Commit))
	}
	return drafts
}

func localChanges(b evidence.Branch, kind string, files []string, fix string) *finding.Draft {
	if len(files) == 0 {
		return nil
	}
	return finding.LocalChanges.New("The checkout has %s changes under the Terraform root, which were not verified", kind).
		WithDetails(prose.List(files)).
		WithRemedy("An apply of " + b.Name + " does not include them. " + fix)
}

// locate returns the finding that says where the commit is. It passes if the commit is on the deployed branch, or in a
// tag that the workspace deploys.
func locate(b evidence.Branch) *finding.Draft {
	commit, pull := evidence.Short(b.Commit), b.PullRequest
	switch {
	case b.OnBranch && b.Commit == b.Tip:
		return finding.OnBranch.New("%s is the tip of %s", commit, b.Name)
	case b.OnBranch:
		return finding.OnBranch.New("%s is on %s, whose tip is %s", commit, b.Name, evidence.Short(b.Tip))
	case b.Tag != "":
		return finding.OnBranch.New("%s is in tag %s, which the workspace deploys", commit, b.Tag)
	case pull != nil && pull.Open:
		d := finding.PullRequestOpen.New("Commit %s is in pull request #%d, which has not been merged into %s",
			commit, pull.Number, b.Name).
			WithRemedy("Merge the pull request, then verify the commit that lands.").WithURL(pull.URL)
		if len(b.Elsewhere) > 0 {
			d.WithDetails("It is on " + prose.List(b.Elsewhere) + ".")
		}
		return d
	case b.WasThere != "":
		return finding.ForcePushed.New("Commit %s was on %s, and a force-push has dropped it", commit, b.Name).
			WithDetails(b.WasThere).
			WithRemedy("If that was a mistake, put the change back on "+b.Name+":",
				remedy.Command("git", "cherry-pick", b.Commit))
	case len(b.Elsewhere) > 0:
		return finding.OtherBranch.New("Commit %s is on %s, but the deployed branch is %s",
			commit, prose.List(b.Elsewhere), b.Name).
			WithRemedy("Merge it into " + b.Name + ". " +
				"If it was squashed or rebased there, name its pull request with --pr.")
	case pull != nil:
		return finding.OtherBranch.New("Commit %s belongs to pull request #%d, which did not land on %s",
			commit, pull.Number, b.Name).
			WithRemedy("Merge the change into " + b.Name + ".")
	case b.Local:
		return finding.NotPushed.New("Commit %s is in this checkout, but on no branch of %s", commit, b.Remote).
			WithRemedy("Push it and merge it into " + b.Name + ".")
	}
	return finding.NotPushed.New("No branch of %s has commit %s", b.Remote, commit).
		WithRemedy("Check the SHA. If it is right, the commit was never pushed, or a force-push dropped it.")
}
