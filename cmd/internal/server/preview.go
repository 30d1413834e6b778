package server

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/verify"
)

const (
	// maxPreviewTime caps the timeout of a preview. A repository may set a long timeout, and all repositories share one turn.
	maxPreviewTime = 5 * time.Minute
	// spareRunLists is how many run lists a minute verifications leave of HCP Terraform's limit. A preview may need one.
	spareRunLists = 4
	// maxYield is how long a preview waits for verifications to end. A server that is never idle would otherwise preview nothing.
	maxYield = 10 * time.Second
)

// previewTurn lets one preview run at a time, in a slot that no verification uses.
type previewTurn struct {
	// taken is a lock that a caller can stop waiting for. It guards listedRunsAt, which holds the times of the latest previews that may
	// have listed runs, oldest first.
	taken        chan struct{}
	listedRunsAt [spareRunLists]time.Time
}

// preview previews a pull request for one target, as `rollcall preview` does, but with the trust that the service gives a repository.
// It changes nothing that the target's verifications go by.
func (s *Server) preview(ctx context.Context, t *target, pull evidence.PullRequest, answers forge.Forge, outages *httpx.Outages) verify.Report {
	turn := &s.previewTurn
	select {
	case turn.taken <- struct{}{}:
		defer func() { <-turn.taken }()
	case <-ctx.Done():
		return verify.Report{}
	}
	at := t.lastLocation()
	// If ctx ends during either wait, so does the preview.
	if at.workspace != "" {
		_ = httpx.Sleep(ctx, s.Clock, turn.listedRunsAt[0].Add(time.Minute).Sub(s.Clock.Now()))
	}
	s.verifySlots.AwaitIdle(ctx, maxYield)

	request := engine.Request{OnPanic: func(text string) { t.log.Error("internal error", "error", text) }, Statuses: answers}
	options, err := s.sourceOptions(ctx, t)
	options.Network.Outages = outages
	if err == nil {
		source, openErr := s.openSource(ctx, t, options)
		if source != nil {
			defer source.Close()
		}
		if err = openErr; err == nil {
			options, err = source.PreviewOptions(), at.readRules(t, source)
		}
	}
	options.PullRequest, options.Commit = pull.Number, pull.Head
	options.VarFiles, options.Vars = at.rules.Variables.Files, at.rules.Variables.Assignments
	options.Forge = func() (forge.Forge, error) { return answers, nil }
	request.Sources, request.Policy, request.Timeout = options, s.policyOf(ctx, t, at.rules), min(at.rules.Timeout, maxPreviewTime)
	var verification *engine.Verification
	if err == nil {
		verification, err = engine.New(request)
	}
	if err != nil {
		return engine.UnreadPreview(request, evidence.AsProblem(err))
	}
	defer verification.Close()
	report := verification.Preview(ctx)
	if at.workspace != "" && !report.ChangesNothing() {
		copy(turn.listedRunsAt[:], turn.listedRunsAt[1:])
		turn.listedRunsAt[spareRunLists-1] = s.Clock.Now()
	}
	return report
}
