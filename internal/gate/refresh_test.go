package gate_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/verify"
)

const reserve = 100

func TestRefreshClosesBeforeItOpens(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "failure")
		unaffected, affected := f.openPullRequest("README.md"), f.openPullRequest(watchedFile)
		_, err := f.gate(verify.Policy{}).Refresh(f.Context(), "main", reserve)
		f.must(err)
		if posted := f.github.Statuses[1:]; len(posted) != 2 || posted[0].Commit != affected.Head {
			f.Errorf("posted %+v", posted)
		}
		f.wantStates(affected.Head, gateContext, "failure")
		f.wantStates(unaffected.Head, gateContext, "success")
	})
}

func TestARepeatedRefreshCostsOneReadForEachPullRequest(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed(f.tip(), verifyContext, "success")
		for range 5 {
			f.openPullRequest("README.md")
			f.openPullRequest(watchedFile)
		}
		g := f.gate(verify.Policy{})
		for range 2 {
			f.github.Used = 0
			_, err := g.Refresh(f.Context(), "main", reserve)
			f.must(err)
		}
		// The two others list the pull requests and read the tip's status.
		if f.github.Used != 10+2 {
			f.Errorf("it made %d requests", f.github.Used)
		}
	})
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
		skipped, err := f.gate(verify.Policy{}).Refresh(f.Context(), "main", reserve)
		// Each of the five that are tried costs its status, its files and the refused write.
		if err == nil || !slices.Equal(skipped, all) || f.github.Used != 2+5*3 {
			f.Errorf("after %d requests: skipped %v, %v", f.github.Used, skipped, err)
		}
	})
}

func TestTwoHundredPullRequestsInSixEnvironments(t *testing.T) {
	const pulls, environments, hourlyLimit = 200, 6, 1000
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
			skipped, err := f.gate(verify.Policy{Name: name}).Refresh(f.Context(), "main", reserve)
			f.must(err)
			for _, pull := range f.github.Pulls[1:] {
				open := f.github.Status(pull.Head, gateContext+"/"+name).State == "success"
				if open && !slices.Contains(skipped, pull.Number) {
					f.Fatalf("%s left #%d open without saying so", name, pull.Number)
				}
			}
			return len(skipped) == 0
		}
		hours := 0
		for ; len(names) > 0 && hours < environments; hours++ {
			names = slices.DeleteFunc(names, finishes)
			if f.github.Used > hourlyLimit-reserve/2 {
				f.Fatalf("%d requests in one hour leave too few for verdicts", f.github.Used)
			}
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
