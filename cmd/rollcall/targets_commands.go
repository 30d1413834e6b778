package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// verify runs `rollcall verify` for the targets. Each waits and posts by itself, so one that is slow or cannot be read holds up no other.
func (l *targetList) verify(ctx context.Context, c *console) error {
	l.keepDeployedFrom(l.eventBranch(c.job.Event))
	// This refuses flags that no target could use.
	if _, err := l.top.request(ctx, c); err != nil {
		return err
	}
	if err := l.open(ctx, c, l.top.sourceOptions(c)); err != nil {
		return err
	}
	defer l.close()
	reports, errs := make([]verify.Report, len(l.targets)), make([][]error, len(l.targets))
	var running sync.WaitGroup
	for i, target := range l.targets {
		var verification *engine.Verification
		request, err := l.request(ctx, c, target)
		if err == nil {
			verification, err = l.start(target, request)
		}
		running.Go(func() {
			if err != nil {
				problem := unusable(target, err)
				reports[i], errs[i] = engine.UnreadReport(request, problem), []error{engine.PublishProblem(ctx, request, problem)}
			} else {
				defer verification.Close()
				reports[i], errs[i] = runAndPublish(ctx, verification)
			}
			errs[i] = append(errs[i], target.notify(ctx, c, l.sharingAnswers(request.Gate), verification, reports[i]))
		})
	}
	running.Wait()
	report := l.combine(reports)
	l.top.setExitCode(c, report, append([]error{l.top.writeReport(c, report)}, distinct(slices.Concat(errs...))...)...)
	return nil
}

// combine returns the report of the command, and lets the target that decides its verdict also decide whether it may fail.
func (l *targetList) combine(reports []verify.Report) verify.Report {
	report := verify.Combine(reports)
	if l.isPicked {
		report = reports[0]
	}
	l.top.Policy.ReportOnly = report.ReportOnly
	return report
}

// distinct leaves out nil, and errors that repeat an earlier one. When GitHub is down, every target has the same error.
func distinct(errs []error) (kept []error) {
	for _, err := range errs {
		if err != nil && !slices.ContainsFunc(kept, func(other error) bool { return other.Error() == err.Error() }) {
			kept = append(kept, err)
		}
	}
	return kept
}

// preview previews the commit for each target, and returns the report to write and post.
func (l *targetList) preview(ctx context.Context, c *console) (verify.Report, error) {
	l.keepDeployedFrom(l.branch.Name())
	if err := cmp.Or(l.top.check(c), l.top.refuseFilesOfCommit(l.branch, c.vars)); err != nil {
		return verify.Report{}, err
	}
	if err := l.open(ctx, c, l.top.baseOptions(c)); err != nil {
		return verify.Report{}, err
	}
	defer l.close()
	reports := make([]verify.Report, len(l.targets))
	var running sync.WaitGroup
	for i, target := range l.targets {
		// A preview fetches through its base branch, so each has its own.
		base, err := sources.OpenBaseBranch(ctx, target.baseOptions(c), evidence.Workspace{})
		var verification *engine.Verification
		if err == nil {
			target.Sources.Preview = &sources.PreviewOptions{Base: base}
			verification, err = l.startPreview(ctx, c, target)
		}
		if err != nil {
			reports[i] = target.unreadPreview(ctx, c, unusable(target, err))
		}
		running.Go(func() {
			if base != nil {
				defer base.Close()
			}
			if verification != nil {
				defer verification.Close()
				reports[i] = verification.Preview(ctx)
			}
		})
	}
	running.Wait()
	return l.combine(reports), nil
}

func (l *targetList) startPreview(ctx context.Context, c *console, target *settings) (_ *engine.Verification, err error) {
	base := target.Sources.Preview.Base
	if target.Sources.RootFiles, err = base.PreviewRoot(); err != nil {
		return nil, err
	}
	if err := target.refuseFilesOfCommit(base, c.vars); err != nil {
		return nil, err
	}
	request, err := l.request(ctx, c, target)
	if err != nil {
		return nil, err
	}
	return l.start(target, request)
}

// record runs `rollcall record` for the target that --name picks, or else for each that the job's push changed.
func (l *targetList) record(ctx context.Context, c *console) error {
	l.keepDeployedFrom(l.eventBranch(c.job.Event))
	options := l.top.sourceOptions(c)
	if err := l.open(ctx, c, options); err != nil {
		return err
	}
	defer l.close()
	commit, err := sources.FindCommit(ctx, options)
	if err != nil {
		l.top.endRefresh(c, evidence.GateRefresh{}, err)
		return nil
	}
	record := evidence.Record{Commit: commit, Result: l.top.Sources.ApplyResult}
	due := slices.DeleteFunc(slices.Clone(l.targets), func(t *settings) bool { return !l.isApplied(t) })
	names, errs := make([]string, len(due)), make([]error, len(due))
	var left evidence.GateRefresh
	var mutex sync.Mutex
	var running sync.WaitGroup
	for i, target := range due {
		names[i] = target.Policy.Name
		running.Go(func() {
			refresh, err := l.gateOf(target).Record(ctx, record, target.Sources.Branch)
			mutex.Lock()
			defer mutex.Unlock()
			// Each refresh covers every gate, so the one that ends last has the newest account of them.
			left, errs[i] = refresh, err
		})
	}
	running.Wait()
	switch {
	case len(due) == 0 && l.changed == nil:
		err = fmt.Errorf("nothing was recorded, because the targets that %s changes could not be read from git; give --name",
			evidence.Short(commit))
	case len(due) == 0:
		_, err = fmt.Fprintf(c.out, "%s changes no target, so nothing was recorded. To record a target's apply, give --name.\n",
			evidence.Short(commit))
	case errors.Join(errs...) == nil:
		_, err = fmt.Fprintf(c.out, "Recorded %s for the apply of %s to %s.\n", record.Result, evidence.Short(commit), prose.List(names))
	}
	if l.isPicked {
		l.top.Policy.ReportOnly = l.targets[0].Policy.ReportOnly
	}
	l.top.endRefresh(c, left, append(distinct(errs), err)...)
	return nil
}
