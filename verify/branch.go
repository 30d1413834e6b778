package verify

import (
	"github.com/rollcall/rollcall/internal/evidence"
)

func (j *judge) branch() []*draft {
	b := j.Branch
	if !b.Read() {
		return unread(b.Link)
	}
	drafts := []*draft{j.placeCommit().on(evidence.Short(b.Commit))}
	local := func(what string, files []string, remedy string) {
		if len(files) > 0 {
			drafts = append(drafts, codeLocalWork.say("The checkout has %s changes under the Terraform root, which were not verified", what).
				on(evidence.Short(b.Commit)).detail(some(files)).mend(remedy))
		}
	}
	local("uncommitted", b.Uncommitted, "A run from "+b.Name+" has never seen them. Commit and merge them, or discard them.")
	local("unpushed", b.Unpushed, "A run from "+b.Name+" has never seen them. Push and merge them.")
	return drafts
}

func (j *judge) placeCommit() *draft {
	b, commit := j.Branch, evidence.Short(j.Branch.Commit)
	pull := b.PullRequest
	switch {
	case b.OnBranch && b.Commit == b.Tip:
		return codeOnBranch.say("%s is the tip of %s", commit, b.Name)
	case b.OnBranch:
		return codeOnBranch.say("%s is on %s, whose tip is %s", commit, b.Name, evidence.Short(b.Tip))
	case b.Tag != "":
		return codeOnBranch.say("%s is in tag %s, which the workspace deploys", commit, b.Tag)
	case pull != nil && pull.Open:
		d := codeOpenPull.say("Commit %s is in pull request #%d, which has not been merged into %s", commit, pull.Number, b.Name).
			mend("Merge the pull request, then verify the commit that lands.")
		if d.URL = pull.URL; len(b.Elsewhere) > 0 {
			d.detail("It is on " + some(b.Elsewhere) + ".")
		}
		return d
	case b.WasThere != "":
		return codeForcePushed.say("Commit %s was on %s, and a force-push has dropped it", commit, b.Name).
			detail(b.WasThere).mend("If that was a mistake, put the change back on "+b.Name+":", command("git", "cherry-pick", b.Commit))
	case len(b.Elsewhere) > 0:
		return codeOtherBranch.say("Commit %s is on %s, but the deployed branch is %s", commit, some(b.Elsewhere), b.Name).
			mend("Merge it into " + b.Name + ". If it was squashed or rebased there, name its pull request with --pr.")
	case pull != nil:
		return codeOtherBranch.say("Commit %s belongs to pull request #%d, which did not land on %s", commit, pull.Number, b.Name).
			mend("Merge the change into " + b.Name + ".")
	case b.Local:
		return codeNotPushed.say("Commit %s is in this checkout, but on no branch of %s", commit, b.Remote).
			mend("Push it and merge it into " + b.Name + ".")
	}
	return codeNotPushed.say("No branch of %s has commit %s", b.Remote, commit).
		mend("Check the SHA. If it is right, the commit was never pushed, or a force-push dropped it.")
}
