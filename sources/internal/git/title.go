package git

import (
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// TitleAndAuthor returns the first line of a commit's message, and its author's name. Both are empty if the commit has not
// been fetched.
func (r *Repo) TitleAndAuthor(sha string) (title, author string) {
	commit, err := r.commit(plumbing.NewHash(sha))
	if err != nil {
		return "", ""
	}
	title, _, _ = strings.Cut(strings.TrimSpace(commit.Message), "\n")
	return strings.TrimSpace(title), commit.Author.Name
}
