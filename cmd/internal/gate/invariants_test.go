package gate_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// This file says what must hold once every job of a simulation has ended. It goes by the stand-in's
// records and the manual's rules, and shares no code with the gate.

func (s *simulation) violations() []string {
	return slices.Concat(s.gateViolations(), s.statusViolations(), s.lesserRunViolations(), s.commentViolations())
}

// lesserRunViolations requires that a failure is not left replaced by a run that could not tell.
func (s *simulation) lesserRunViolations() []string {
	history := s.github.History(s.tip(), verifyContext)
	last := len(history) - 1
	if s.calm && last > 0 && history[last].State == "error" && history[last-1].State == "failure" {
		return []string{"an unknown on " + s.tip() + " covers a failure"}
	}
	return nil
}

// deployed reports whether an affected pull request with no label may merge.
func (s *simulation) deployed() bool {
	commits, _ := s.remote.snapshot()
	undeployed, recorded := false, false
	for i, commit := range slices.Backward(commits) {
		// The newest record decides. One of a start is like a change that is not yet verified.
		if record, isOlder := s.newestRecord(commits[:i+1]); !recorded && record.State != "" {
			if record.State == "failure" || isOlder && record.State == "success" {
				return false
			}
			recorded, undeployed = true, undeployed || record.State == "pending"
		}
		pending := false
		for _, status := range slices.Backward(s.github.History(commit.SHA, verifyContext)) {
			switch hasGrace := s.remote.config != ""; {
			case status.State == "pending":
				pending = true
				continue
			case status.State != "success":
				return false
			case !pending:
				return !undeployed || hasGrace
			}
			break // its own earlier pass gives a commit no grace
		}
		undeployed = true // every simulated merge changes a watched file
	}
	return false
}

// newestRecord returns the last commit's record, or else that of an earlier commit whose job has run since.
func (s *simulation) newestRecord(commits []evidence.Commit) (newest standin.Status, isOlder bool) {
	for i, commit := range slices.Backward(commits) {
		record := s.github.Status(commit.SHA, applyContext)
		counts := record.State != "" && !strings.HasPrefix(record.Description, "Apply skipped")
		if i == len(commits)-1 {
			if newest = record; !counts {
				return standin.Status{}, false
			}
			continue
		}
		isLater := record.At.Truncate(time.Second).After(newest.At.Truncate(time.Second)) && !strings.Contains(record.Description, "skipped")
		if counts && isLater && (record.State != "success" || newest.State != "pending") {
			newest, isOlder = record, true
		}
	}
	return newest, isOlder
}

// gated is a commit that needs the gate's status in order to merge.
type gated struct {
	pull            *standin.Pull
	head            string
	open, mayBeOpen bool
}

func (s *simulation) gates() []gated {
	var all []gated
	deployed := s.deployed()
	add := func(pull *standin.Pull, head string) {
		open := s.github.Status(head, gateContext).State == "success"
		all = append(all, gated{pull: pull, head: head, open: open, mayBeOpen: deployed || len(pull.Labels) > 0})
	}
	for _, pull := range s.pulls {
		add(pull, pull.Head)
	}
	_, queue := s.remote.snapshot()
	for i, entry := range queue {
		// Every queued pull request is affected, so only a grace lets one merge right after another.
		deployed = deployed && (i == 0 || s.remote.config != "")
		add(s.github.Pulls[entry.PullRequest-1], entry.Head)
	}
	return all
}

func (s *simulation) wronglyOpen() []gated {
	return slices.DeleteFunc(s.gates(), func(g gated) bool { return !g.open || g.mayBeOpen })
}

// reportsOpen reports whether a job said, with an exit code to match, that a gate may be open.
func (j *job) reportsOpen(number int) bool {
	return j.report.Verdict.ExitCode() != 0 && slices.ContainsFunc(j.report.Findings, func(f verify.Finding) bool {
		named := slices.Contains(strings.Fields(strings.Join(f.Details, " ")), fmt.Sprint("#", number))
		return f.Code == "gate-not-closed" && (named || f.Subject == "")
	})
}

func (s *simulation) gateViolations() (violations []string) {
	for _, g := range s.wronglyOpen() {
		reported := slices.ContainsFunc(s.jobs, func(j *job) bool { return j.reportsOpen(g.pull.Number) })
		if s.calm || !reported {
			violations = append(violations, fmt.Sprintf("#%d is open on %s", g.pull.Number, g.head))
		}
	}
	// Closing everything would be safe, too.
	for _, g := range s.gates() {
		if s.calm && g.mayBeOpen && !g.open {
			violations = append(violations, fmt.Sprintf("#%d is needlessly closed on %s", g.pull.Number, g.head))
		}
	}
	for _, j := range s.jobs {
		if s.calm && j.err != nil {
			violations = append(violations, fmt.Sprintf("%s failed: %v", j.name, j.err))
		}
	}
	return violations
}

// statusViolations requires that the newest verified commit shows a pass only if a run which began
// after its last failure passed.
func (s *simulation) statusViolations() []string {
	commit := s.tip()
	history := s.github.History(commit, verifyContext)
	if s.github.Status(commit, verifyContext).State != "success" {
		return nil
	}
	for _, status := range history {
		if status.State != "failure" {
			continue
		}
		answered := slices.ContainsFunc(s.jobs, func(j *job) bool {
			passed := j.commit == commit && j.verdict == verify.Pass
			// A read of the cluster begins only once Begin has looked at the commit's statuses.
			return passed && (j.begunAt.After(status.At) || j.reportsOpen(0))
		})
		if !answered {
			return []string{"the pass on " + commit + " covers a failure"}
		}
	}
	return nil
}

var verdictsByState = map[string]string{"success": "pass", "failure": "fail", "error": "unknown", "pending": "pending"}

// commentViolations excuses only what a run said, by an error, that it could not finish.
func (s *simulation) commentViolations() (violations []string) {
	if slices.ContainsFunc(s.jobs, func(j *job) bool { return j.commit != "" && j.err != nil }) {
		return nil
	}
	for _, pull := range s.github.Pulls {
		comments := s.github.CommentsOn(pull.Number)
		// A run that cannot tell says nothing beside a failure.
		failed := slices.ContainsFunc(s.github.History(pull.Merged, verifyContext), func(status standin.Status) bool { return status.State == "failure" })
		verified := slices.ContainsFunc(s.jobs, func(j *job) bool {
			return j.commit == pull.Merged && j.commit != "" && (j.verdict != verify.Unknown || !failed)
		})
		if len(comments) > 1 || len(comments) == 0 && verified && s.calm {
			violations = append(violations, fmt.Sprintf("#%d has %d comments", pull.Number, len(comments)))
		}
		if len(comments) != 1 || pull.Merged != s.tip() {
			continue
		}
		want := verdictsByState[s.github.Status(pull.Merged, verifyContext).State]
		if !strings.Contains(comments[0].Body, " verdict="+want+" ") {
			first, _, _ := strings.Cut(comments[0].Body, "\n")
			violations = append(violations, fmt.Sprintf("%s is %s, but has %s", evidence.Short(pull.Merged), want, first))
		}
	}
	return violations
}
