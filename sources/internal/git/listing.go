package git

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Files lists the files of the working copy that are tracked, or that git would add. It leaves out ignored files, which a
// workflow's checkout would not have.
func (c *Checkout) Files(ctx context.Context) ([]string, error) {
	out, err := c.git(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		return nil, fmt.Errorf("git could not list the files in %s: %w", c.Root, err)
	}
	return slices.Compact(slices.Sorted(strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }))), nil
}

// DefaultBranch returns the remote's default branch as it was when the repository was cloned, else main or master if it exists,
// else the current branch, else "".
func (c *Checkout) DefaultBranch(ctx context.Context) string {
	target := func(ref, prefix string) string {
		out, _ := c.git(ctx, "symbolic-ref", "--quiet", ref).Output() // it prints nothing if the ref is not symbolic
		return strings.TrimPrefix(strings.TrimSpace(string(out)), prefix)
	}
	remote := "refs/remotes/" + c.DefaultRemote() + "/"
	if branch := target(remote+"HEAD", remote); branch != "" {
		return branch
	}
	for _, usual := range []string{"main", "master"} {
		if c.Ref(remote+usual) != "" || c.Ref("refs/heads/"+usual) != "" {
			return usual
		}
	}
	return target("HEAD", "refs/heads/")
}
