package evidence

import (
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Branch says where the commit is on the git remote, and above all whether it is on the deployed branch.
type Branch struct {
	ReadStatus
	Remote string
	// Name is the name of the deployed branch, and Tip is its newest commit.
	Name string
	Tip  string
	// Commit is the SHA of the commit that is being verified.
	Commit string
	// Title is the first line of the commit's message, and Author is its author's name. Both are empty if the commit was not found.
	Title, Author string
	// Landed is when the commit reached the branch. It is a committer date, so it depends on the committer's clock.
	Landed   time.Time
	OnBranch bool
	// Tag is set for an HCP Terraform workspace whose runs are started by tags. It is such a tag that contains the
	// commit.
	Tag         string
	PullRequest *PullRequest

	// The next three fields are set only when the commit is not on the branch.

	// Elsewhere lists the other branches of the remote that have the commit.
	Elsewhere []string
	// WasThere is a sentence that says how rollcall knows that the branch once had the commit, as it did before a force
	// push. It is empty if nothing shows that.
	WasThere string
	// Local means that the local checkout has the commit.
	Local bool

	// Uncommitted and Unpushed list the watched files that have changes in the local checkout which the remote lacks.
	Uncommitted, Unpushed []string
}

// PullRequest is the pull request that the commit belongs to.
type PullRequest struct {
	Number int
	Open   bool
	// Base is the branch that the pull request is merged into. For one of a stack of pull requests, it is the branch
	// that the whole stack is merged into.
	Base string
	Head string
	// Commit is the commit that the merge added to the base branch. It is empty until the pull request is merged.
	Commit string
	URL    string
	Labels []string
	// Fork means that the head is not a branch of the repository itself.
	Fork bool
}

// Paths is a set of files in a repository. Each entry is a file, a directory or a glob, and an entry that starts with !
// excludes files. The last entry that matches a file decides. For example, {"infra", "!infra/docs"} has infra/main.tf
// but not infra/docs/a.md.
type Paths []string

// Has reports whether a file is in the set.
func (p Paths) Has(file string) bool {
	// Most files are under no entry that includes, and most entries that exclude are globs, which are slow to match.
	for at, entry := range slices.Backward(p) {
		if !strings.HasPrefix(entry, "!") && covers(entry, file) {
			return !slices.ContainsFunc(p[at+1:], func(later string) bool { return strings.HasPrefix(later, "!") && covers(later[1:], file) })
		}
	}
	return false
}

// covers reports whether an entry is the file itself, a directory above it, or a glob that matches it.
func covers(entry, file string) bool {
	entry = strings.Trim(entry, "/")
	if rest, isPrefix := strings.CutPrefix(file, entry); entry == "." || entry == "" || isPrefix && (rest == "" || rest[0] == '/') {
		return true
	}
	if !strings.ContainsAny(entry, `*?[{\`) {
		return false
	}
	matched, _ := doublestar.Match(entry, file)
	return matched
}

// Roots returns the entries that include files, leaving out each one that lies inside another.
func (p Paths) Roots() Paths {
	var roots Paths
	for _, entry := range slices.Sorted(slices.Values(p)) {
		if !strings.HasPrefix(entry, "!") && !roots.Has(entry) {
			roots = append(roots, entry)
		}
	}
	return roots
}

// Filter returns the files that are in the set.
func (p Paths) Filter(files []string) []string {
	var kept []string
	for _, file := range files {
		if p.Has(file) {
			kept = append(kept, file)
		}
	}
	return kept
}

// Commit is one commit of a branch's first-parent history.
type Commit struct {
	SHA  string
	Time time.Time
	// Watched lists the watched files that the commit changed.
	Watched []string
}

// SHAs returns the SHA of each commit.
func SHAs(commits []Commit) []string {
	shas := make([]string, len(commits))
	for i, commit := range commits {
		shas[i] = commit.SHA
	}
	return shas
}
