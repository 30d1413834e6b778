package gate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

const reserve = 100

func TestRefreshClosesBeforeItOpens(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "failure")
		unaffected, affected := f.openPullRequest("README.md"), f.openGates(1)[0]
		_, err := f.gate(verify.Policy{}).Refresh(f.Context(), "main", reserve)
		f.must(err)
		if posted := f.github.Statuses[2:]; len(posted) != 2 || posted[0].Commit != affected.Head {
			f.Errorf("posted %+v", posted)
		}
		f.wantStates(affected.Head, gateContext, "success failure")
		f.wantStates(unaffected.Head, gateContext, "success")
	})
}

func TestARepeatedRefreshCostsTheSameForAnyNumberOfPullRequests(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "success")
		for range 20 {
			f.openPullRequest("README.md")
			f.openPullRequest(watchedFile)
		}
		g := f.gate(verify.Policy{})
		for range 2 {
			f.github.Used, f.github.Queries = 0, 0
			f.must(second(g.Refresh(f.Context(), "main", reserve)))
		}
		// These list the pull requests, read the tip's status, and read every gate.
		if f.github.Used != 2 || f.github.Queries != 1 {
			f.Errorf("it made %d requests and %d queries", f.github.Used, f.github.Queries)
		}
	})
}

func TestAQueueEntryFollowsTheDeployment(t *testing.T) {
	run(t, func(f *fixture) {
		pull := f.openPullRequest(watchedFile)
		publisher := f.begin()
		entry := f.enqueue(pull)
		f.enforce(f.gate(verify.Policy{}), 0, forge.Event{QueueEntry: &entry})
		f.must(second(publisher.End(f.Context(), result("", verify.Pass))))
		f.wantStates(entry.Head, gateContext, "pending success")
		time.Sleep(time.Minute)
		f.must(second(f.begin().End(f.Context(), result("", verify.Fail))))
		f.wantStates(entry.Head, gateContext, "pending success failure")
	})
}

func TestTheMergeQueueDeploysOneAffectedEntryAtATime(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "success")
		var entries []forge.QueueEntry
		for _, file := range []string{"README.md", watchedFile, "README.md", watchedFile} {
			entry := f.enqueue(f.openPullRequest(file))
			f.enforce(f.gate(verify.Policy{}), 0, forge.Event{QueueEntry: &entry})
			entries = append(entries, entry)
		}
		for _, entry := range entries[:3] {
			f.wantStates(entry.Head, gateContext, "success")
		}
		last := entries[3]
		if got := f.github.Status(last.Head, gateContext); got.State != "pending" || !strings.HasPrefix(got.Description, "Queued: #3 is ahead") {
			f.Errorf("the last entry has %+v", got)
		}

		// The first three merge. A failure would throw the last one out while their deploy has yet to begin.
		f.merge(watchedFile)
		f.remote.queue = entries[3:]
		_, _, err := f.gate(verify.Policy{}).RefreshAfter(f.Context(), forge.Event{})
		f.must(err)
		f.wantStates(last.Head, gateContext, "pending pending")
		f.must(second(f.begin().End(f.Context(), result("", verify.Pass))))
		f.wantStates(last.Head, gateContext, "pending pending success")
	})
}

func TestALabelOpensASharedHeadOnlyIfEveryPullRequestHasIt(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "failure")
		labelled := f.github.AddPull(standin.Pull{Files: []string{watchedFile}, Labels: []string{overrideLabel}})
		f.github.AddPull(standin.Pull{Files: labelled.Files, Head: labelled.Head})
		f.must(second(f.gate(verify.Policy{}).Refresh(f.Context(), "main", reserve)))
		f.wantStates(labelled.Head, gateContext, "failure")
	})
}

func TestAnOvertakenRefreshStopsAfterOneOpeningAndTakesItBack(t *testing.T) {
	for name, overtake := range map[string]func(*fixture){
		"failure": func(f *fixture) { f.seed(f.tip(), verifyContext, "failure") },
		"merge":   func(f *fixture) { f.merge(watchedFile) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				f.seed(f.tip(), verifyContext, "success")
				first, next := f.openGates(1)[0], f.openPullRequest(watchedFile)
				f.seed(first.Head, gateContext, "pending")
				f.seed(next.Head, gateContext, "pending")
				f.beforeWrite("/statuses/"+first.Head, func() { overtake(f) })
				f.must(second(f.gate(verify.Policy{}).Refresh(f.Context(), "main", reserve)))
				f.wantStates(first.Head, gateContext, "success pending success failure")
				f.wantStates(next.Head, gateContext, "pending failure")
			})
		})
	}
}

func TestAReportOnlyRefreshOpensNoClosedGate(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "failure")
		closed, fresh := f.openPullRequest(watchedFile), f.openPullRequest(watchedFile)
		f.seed(closed.Head, gateContext, "failure")
		_, err := f.gate(verify.Policy{ReportOnly: true}).Refresh(f.Context(), "main", reserve)
		f.must(err)
		f.wantStates(closed.Head, gateContext, "failure")
		f.wantStates(fresh.Head, gateContext, "success")
	})
}

func TestRefreshGivesUpAfterRepeatedFailures(t *testing.T) {
	run(t, func(f *fixture) {
		var all []int
		for range 8 {
			all = append(all, f.openPullRequest(watchedFile).Number)
		}
		f.github.ReadOnly = true
		left, err := f.gate(verify.Policy{}).Refresh(f.Context(), "main", reserve)
		// The files of five are listed once. Each of three rounds costs two reads and five refused writes.
		if err == nil || !slices.Equal(left.Outdated, all) || f.github.Used != 5+3*(2+5) {
			f.Errorf("after %d requests: %+v, %v", f.github.Used, left, err)
		}
	})
}

func TestTwoHundredPullRequestsInSixEnvironments(t *testing.T) {
	const pulls, environments = 200, 6
	run(t, func(f *fixture) {
		var heads, names []string
		for range pulls {
			heads = append(heads, f.openPullRequest(watchedFile).Head)
		}
		for i := range environments {
			name := fmt.Sprint("env", i)
			names = append(names, name)
			f.seed(f.tip(), verifyContext+"/"+name, "failure")
			for _, head := range heads {
				f.seed(head, gateContext+"/"+name, "success")
			}
		}
		seeded := len(f.github.Statuses)
		// finishes refreshes an environment, and checks that it names every gate that it left open.
		finishes := func(name string) bool {
			left, err := f.gate(verify.Policy{Name: name}).Refresh(f.Context(), "main", reserve)
			if (err != nil) != (len(left.LeftOpen) > 0) {
				f.Fatalf("%s left %+v with the error %v", name, left, err)
			}
			for _, pull := range f.github.Pulls[1:] {
				open := f.github.Status(pull.Head, gateContext+"/"+name).State == "success"
				if open && !slices.Contains(left.LeftOpen, pull.Number) {
					f.Fatalf("%s left #%d open without saying so", name, pull.Number)
				}
			}
			return err == nil
		}
		hours := 0
		for ; len(names) > 0 && hours < environments; hours++ {
			names = slices.DeleteFunc(names, finishes)
			time.Sleep(time.Hour + time.Second)
		}
		if hours < 2 || len(names) > 0 {
			f.Fatalf("after %d hours, %v are unfinished", hours, names)
		}
		finishes("env0") // with nothing to change, it must post nothing
		if posted := len(f.github.Statuses) - seeded; posted != environments*pulls {
			f.Errorf("%d statuses were posted", posted)
		}
	})
}
