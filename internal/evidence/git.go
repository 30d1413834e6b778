package evidence

import (
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Branch is what the remote says about the commit.
type Branch struct {
	ReadStatus
	Remote string
	Name   string
	Tip    string
	Commit string
	// Landed is when the commit reached the branch, by the committer's clock.
	Landed   time.Time
	OnBranch bool
	// Tag is a tag that starts runs and contains the commit.
	Tag         string
	PullRequest *PullRequest

	// These say where a commit is when it is not on the branch.
	Elsewhere []string
	WasThere  string // how we know that the branch once had it
	Local     bool   // the checkout has it

	// These list files under the Terraform root that the remote has not seen.
	Uncommitted, Unpushed []string
}

// PullRequest is the pull request that the commit belongs to.
type PullRequest struct {
	Number int
	Open   bool
	// Base is the branch that it lands on. For a layer of a stack, that is the trunk.
	Base string
	Head string
	// Commit is what merging put on the base branch.
	Commit string
	URL    string
	Labels []string
}

// Paths is a set of repository paths. Each entry is a file, a directory or a glob. One that starts
// with ! takes files out again, and the last entry that matches a file decides.
type Paths []string

// Has reports whether the set takes in a file.
func (p Paths) Has(file string) bool {
	for _, entry := range slices.Backward(p) {
		entry, excluded := strings.CutPrefix(entry, "!")
		if covers(strings.Trim(entry, "/"), file) {
			return !excluded
		}
	}
	return false
}

func covers(entry, file string) bool {
	if entry == "." || entry == "" || file == entry || strings.HasPrefix(file, entry+"/") {
		return true
	}
	matched, _ := doublestar.Match(entry, file)
	return matched
}

// Roots returns the outermost entries that take files in.
func (p Paths) Roots() Paths {
	var roots Paths
	for _, entry := range slices.Sorted(slices.Values(p)) {
		if !strings.HasPrefix(entry, "!") && !roots.Has(entry) {
			roots = append(roots, entry)
		}
	}
	return roots
}

// Filter returns the files that the set takes in.
func (p Paths) Filter(files []string) []string {
	var kept []string
	for _, file := range files {
		if p.Has(file) {
			kept = append(kept, file)
		}
	}
	return kept
}

// Commit is one step of a branch's first-parent history.
type Commit struct {
	SHA  string
	Time time.Time
	// Watched lists the watched files that the commit changed.
	Watched []string
}

// SHAs returns those of some commits.
func SHAs(commits []Commit) []string {
	shas := make([]string, len(commits))
	for i, commit := range commits {
		shas[i] = commit.SHA
	}
	return shas
}
