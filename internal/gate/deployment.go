package gate

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/publish"
	"github.com/rollcall/rollcall/verify"
)

// Reading a commit's status costs a request. Past the newest commits, only those that changed a
// watched file are read, since in a busy repository only those may have been verified.
const (
	newestCommits  = 100
	maxStatusReads = 120
	maxCommits     = 4000
)

// FindVerification walks back from the tip to the newest commit on which the named environment has
// a final verdict, and returns deployment with what it found on the way.
func FindVerification(
	ctx context.Context, host forge.Forge, base Base, name string, deployment evidence.Deployment,
) (evidence.Deployment, error) {
	statuses := publish.Poster{Forge: host, Name: name}
	reads := 0
	for sha := base.Tip(); sha != "" && reads < maxStatusReads && len(deployment.Since) < maxCommits; {
		commit, parent, err := base.Describe(ctx, sha, deployment.Watched)
		if err != nil {
			return deployment, err
		}
		var status publish.Status
		if reads < newestCommits || len(commit.Watched) > 0 {
			reads++
			status, err = statuses.VerifyStatus(ctx, sha)
			if err != nil {
				return deployment, err
			}
		}
		if status.Posted {
			found := &evidence.Verification{Commit: commit, Verdict: status.Verdict.String(), URL: status.URL}
			if deployment.Verified == nil {
				deployment.Verified = found
			}
			if status.Verdict != verify.Pending {
				deployment.Settled = found
				break
			}
		}
		deployment.Since = append(deployment.Since, commit)
		sha = parent
	}
	return deployment, nil
}
