package modules

import (
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/git"
)

// gitSource splits a git address into the repository and the ref.
func (l *Loader) gitSource(link *url.URL) (source git.Source, ref string, err error) {
	parameters := takeParameters(link, "ref", "depth", "sshkey")
	// A + in a query is decoded as a space, and people often paste the key without escaping it.
	key, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(parameters.Get("sshkey"), " ", "+"))
	if err != nil {
		return git.Source{}, "", errors.New("the sshkey in its source is not in base64")
	}
	return git.Source{Client: l.Client, Address: link.String(), SSHKey: string(key)}, parameters.Get("ref"), nil
}

// fromGit downloads a commit. If commit is empty, it downloads the commit that the address's ref currently points to.
func (l *Loader) fromGit(ctx context.Context, link *url.URL, commit string) (download, error) {
	source, ref, err := l.gitSource(link)
	if err != nil {
		return download{}, err
	}
	pinned := false
	if commit == "" {
		revision, err := l.Git.Resolve(ctx, source, ref)
		if err != nil {
			return download{}, err
		}
		commit, pinned = revision.Commit, !revision.Branch && pinsCommit(ref)
	}
	archive, err := l.Git.Archive(ctx, source, commit)
	if err != nil {
		return download{}, err
	}
	found := fromArchive(archive, pinned)
	found.version = commit
	return found, nil
}

// pinsCommit reports whether a ref that is not a branch is a SHA, or a tag that is not expected to move.
func pinsCommit(ref string) bool {
	const shortestSHA = 7
	return releaseName.MatchString(ref) || len(ref) >= shortestSHA && strings.Trim(ref, "0123456789abcdef") == ""
}

// earlierCommits returns the commits that a branch or a moving tag may have pointed to before, newest first.
func (l *Loader) earlierCommits(ctx context.Context, from location) []string {
	current, err := l.download(ctx, from, "")
	link, parseErr := url.Parse(from.url)
	if err != nil || parseErr != nil {
		return nil
	}
	source, _, _ := l.gitSource(link)                                            // cannot fail, since the download succeeded
	commits, _ := l.Git.Ancestors(ctx, source, current.version, maxAlternatives) // use as many as can be read
	return commits
}
