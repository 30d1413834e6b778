package github

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/internal/forge"
)

// queueBranch matches a merge queue's branch. Only its name says which pull request it was made for, and on which commit.
var queueBranch = regexp.MustCompile(`^(?:refs/heads/)?gh-readonly-queue/(.+)/pr-(\d+)-([0-9a-f]+)$`)

// parseQueueBranch returns the base that a branch at head is queued for, or "", and its entry.
func parseQueueBranch(name, head string) (base string, entry forge.QueueEntry) {
	match := queueBranch.FindStringSubmatch(name)
	if match == nil {
		return "", forge.QueueEntry{Head: head}
	}
	number, _ := strconv.Atoi(match[2]) // the pattern admits only digits
	return match[1], forge.QueueEntry{PullRequest: number, Head: head, Parent: match[3]}
}

// QueueEntries finds the entries of a branch's merge queue, given the commit of every branch by name.
func QueueEntries(branches map[string]string, base string) []forge.QueueEntry {
	var entries []forge.QueueEntry
	for _, name := range slices.Sorted(maps.Keys(branches)) {
		if queuedFor, entry := parseQueueBranch(name, branches[name]); entry.PullRequest != 0 && queuedFor == base {
			entries = append(entries, entry)
		}
	}
	return entries
}
