package github

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/internal/forge"
)

// queueBranch matches the name of a temporary branch of a merge queue. That name is the only place that says which pull
// request the branch is for, and which commit it was built on.
var queueBranch = regexp.MustCompile(`^(?:refs/heads/)?gh-readonly-queue/(.+)/pr-(\d+)-([0-9a-f]+)$`)

// parseQueueBranch takes the name and the head commit of a merge queue's branch, and returns the base branch and the
// entry. base is empty if the name is not that of a queue's branch.
func parseQueueBranch(name, head string) (base string, entry forge.QueueEntry) {
	match := queueBranch.FindStringSubmatch(name)
	if match == nil {
		return "", forge.QueueEntry{Head: head}
	}
	number, _ := strconv.Atoi(match[2]) // the pattern admits only digits
	return match[1], forge.QueueEntry{PullRequest: number, Head: head, Parent: match[3]}
}

// QueueEntries returns the entries in the merge queue of the branch base. branches maps the name of every branch on the
// remote to its head commit.
func QueueEntries(branches map[string]string, base string) []forge.QueueEntry {
	var entries []forge.QueueEntry
	for _, name := range slices.Sorted(maps.Keys(branches)) {
		queuedFor, entry := parseQueueBranch(name, branches[name])
		if entry.PullRequest != 0 && queuedFor == base {
			entries = append(entries, entry)
		}
	}
	return entries
}
