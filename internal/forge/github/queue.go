package github

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/internal/forge"
)

// queueBranch matches a merge queue's branch. Only its name says which pull request it was made for.
var queueBranch = regexp.MustCompile(`^(?:refs/heads/)?gh-readonly-queue/(.+)/pr-(\d+)-[0-9a-f]+$`)

// parseQueueBranch returns the base and the pull request that a branch is queued for, or zero values.
func parseQueueBranch(name string) (base string, pullRequest int) {
	match := queueBranch.FindStringSubmatch(name)
	if match == nil {
		return "", 0
	}
	pullRequest, _ = strconv.Atoi(match[2]) // the pattern admits only digits
	return match[1], pullRequest
}

// QueueEntries finds the entries of a branch's merge queue, given the commit of every branch by name.
func QueueEntries(branches map[string]string, base string) []forge.QueueEntry {
	var entries []forge.QueueEntry
	for _, name := range slices.Sorted(maps.Keys(branches)) {
		if queuedFor, number := parseQueueBranch(name); number != 0 && queuedFor == base {
			entries = append(entries, forge.QueueEntry{PullRequest: number, Head: branches[name]})
		}
	}
	return entries
}
