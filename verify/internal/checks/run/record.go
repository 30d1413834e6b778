package run

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// orRecord ends every remedy for a change that state cannot prove. A recorded apply proves the change, whatever the
// cause.
const orRecord = "give the apply's outcome with --apply-result."

// judgePipeline returns a finding if the pipeline shows that the apply failed, is still running or was undone, or if
// its required records could not be read. Otherwise it returns nil.
func judgePipeline(in checks.Input) *finding.Draft {
	pipeline, record := in.Pipeline, in.Pipeline.Record
	apply := "The apply"
	if record.Commit != "" {
		apply += " of " + record.Applied()
	}
	switch {
	case record.Result == evidence.ApplyUndone:
		return finding.RunUndone.New("The earlier commit %s was applied after %s", record.Applied(), evidence.Short(record.Commit)).
			WithURL(record.URL).
			WithRemedy("Run the pipeline of the newest commit again. After an apply by hand, record it:",
				recordCommand(in))
	case record.Result.Failed():
		ended := "failed"
		if record.Result == evidence.ApplyCancelled {
			ended = "was cancelled"
		}
		return finding.ApplyErrored.New("%s %s, so only some of its changes may have been made", apply, ended).WithURL(record.URL).
			WithRemedy("Read the apply's log, fix the cause, and run the pipeline again. After an apply by hand, record it:",
				recordCommand(in))
	case record.Result == evidence.ApplyStarted:
		return finding.RunInProgress.New("%s has started, and no result is recorded yet", apply).WithURL(record.URL).
			WithRemedy("Wait for the apply. If its CI job has died, run the job again. After an apply by hand, record it:",
				recordCommand(in))
	case pipeline.JobFailed:
		return finding.ChangeNotProven.New("An earlier step of this job failed, and nothing says that the apply succeeded").
			WithRemedy("Fix that step. If that step is not the apply, give the apply's outcome in the Action's input apply-result.")
	case pipeline.Problem != nil && pipeline.Required:
		return finding.FromProblem(pipeline.Problem)
	}
	return nil
}

func recordCommand(in checks.Input) string {
	words := []string{"rollcall", "record", "--apply-result", string(evidence.ApplySucceeded)}
	if in.Name != "" {
		words = append(words, "--name", in.Name)
	}
	return remedy.Command(words...)
}

// recorded returns the passing finding for a commit whose apply the pipeline recorded as a success.
func (c comparison) recorded() *finding.Draft {
	record := c.Pipeline.Record
	d := finding.ApplyRecorded.New("the pipeline has applied %s", c.commit())
	if record.Commit != c.Branch.Commit {
		d.Summary = "the pipeline has applied " + evidence.Short(record.Commit) + ", which includes everything that " +
			c.commit() + " asks for"
	}
	if c.config.Compared() {
		d.Summary += "; state holds " + c.count().String()
	}
	return c.withContext(d.WithURL(record.URL))
}
