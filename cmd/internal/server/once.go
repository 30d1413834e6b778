package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"text/tabwriter"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// Once verifies each target as `rollcall verify` would, prints one table and then the problems with their remedies, and
// returns the worst verdict. A target in report-only mode does not count towards that verdict. A target whose
// result could not be posted is at best unknown.
func (s *Server) Once(ctx context.Context, out io.Writer) (verify.Verdict, error) {
	defer s.close(ctx)
	s.lastPollAt.Store(new(s.Clock.Now()))
	for _, t := range s.targets {
		_ = s.recoverPanic(t, func() { s.listTargets(ctx, t) }) // the target is then verified as one root, which reports its problem
	}
	var running sync.WaitGroup
	for _, t := range s.active() {
		running.Go(func() {
			if err := s.recoverPanic(t, func() { s.verifyOnce(ctx, t) }); err != nil {
				s.saveReport(t, t.unreadReport(s, err), 0)
			}
		})
	}
	running.Wait()
	s.notifyOnce(ctx)

	worst, table := verify.Pass, tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "TARGET\tVERDICT\tCOMMIT\tSUMMARY") // Flush reports any error
	for _, t := range s.active() {
		// Use the report itself, and not s.view, which would call an early result stale after a long wait for the other
		// targets.
		report, summary := *t.status.report, summarize(*t.status.report)
		if t.status.postError != "" && !report.Verdict.Blocks() {
			report.Verdict, summary = verify.Unknown, "The result could not be posted: "+t.status.postError
		}
		verdict := report.Verdict.String()
		if report.ReportOnly {
			verdict += " (report only)"
		} else if report.Verdict.Worse(worst) {
			worst = report.Verdict
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.Name, verdict, cmp.Or(evidence.Short(report.Commit), "-"), reporters.Line(summary))
	}
	err := table.Flush()
	for _, t := range s.active() {
		report := *t.status.report
		report.Name = t.Name
		err = cmp.Or(err, reporters.Problems(out, report))
	}
	return worst, err
}

// verifyOnce verifies one target, waits for it up to its timeout, and publishes the result.
func (s *Server) verifyOnce(ctx context.Context, t *target) {
	release := s.slotsFor(t).Take(ctx)
	defer func() { release() }()
	sess := s.openSession(ctx, t)
	defer sess.close()
	if sess.problem == nil {
		release()
		_ = sess.source.WaitForRateLimit(ctx) // if ctx has ended, the report says so
		release = s.slotsFor(t).Take(ctx)
	}
	started := s.Clock.Now()
	var result engine.Result
	once := *serviceAdvice
	once.KeepsVerifying = false
	sess.request.Policy.Service = &once
	sess.createVerification()
	if sess.problem == nil {
		result = sess.verification.Run(ctx)
	} else {
		result.Report = t.unreadReport(s, sess.problem)
	}
	s.saveReport(t, result.Report, s.Clock.Since(started))
	gatesLeft, err := sess.publish(ctx, result)
	if err == nil && gatesLeft {
		t.log.Warn("some gates could not be brought up to date")
	}
	s.noteWrite(t, &t.status.postError, err)
}
