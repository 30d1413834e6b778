package forge_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/forge"
)

func TestAWalkSendsOnlyTheRequestsThatItNeeds(t *testing.T) {
	type walk = forge.StatusWalk[string]
	for _, test := range []struct {
		name string
		// perRequest is how many commits the forge answers for. It refuses a request that starts at failAt.
		perRequest     int
		stopAt, failAt string
		arrange        func(*walk)
		seen, requests string
	}{
		{name: "to the end", perRequest: 9, seen: "abcdefgh", requests: "a bcd efg h"},
		{name: "stopping early", perRequest: 9, stopAt: "b", seen: "ab", requests: "a bcd"},
		{name: "partial answers", perRequest: 2, stopAt: "d", seen: "abcd", requests: "a bcd def"},
		{name: "an error", perRequest: 9, failAt: "b", seen: "a", requests: "a bcd"},
		{name: "a limit", perRequest: 1, arrange: func(w *walk) { w.MaxRequests = 2 }, seen: "ab", requests: "a bcd"},
		{name: "skipping", perRequest: 1, seen: "ah", requests: "a h", arrange: func(w *walk) {
			w.MaxRequests, w.Skip = 2, func(i int) bool { return i%7 != 0 }
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			var requests []string
			w := &walk{BatchSizes: []int{1, 3}}
			w.Next = func(context.Context) (string, error) {
				return append(strings.Split("abcdefgh", ""), "")[len(w.Commits)], nil
			}
			w.Read = func(_ context.Context, commits []string) ([]string, error) {
				requests = append(requests, strings.Join(commits, ""))
				if commits[0] == test.failAt {
					return commits, errors.New("refused")
				}
				return commits[:min(len(commits), test.perRequest)], nil
			}
			if test.arrange != nil {
				test.arrange(w)
			}
			// The second pass must be answered from memory.
			for range 2 {
				seen := ""
				for i, status := range w.All(t.Context()) {
					seen += status
					if w.Commits[i] == test.stopAt {
						break
					}
				}
				if seen != test.seen || strings.Join(requests, " ") != test.requests || (w.Err() != nil) != (test.failAt != "") {
					t.Errorf("saw %q with the requests %q, and %v", seen, requests, w.Err())
				}
			}
		})
	}
}
