// Package git reads commits, history and files from git remotes. It fetches into a temporary cache of its own, and
// never writes to the user's checkout.
//
// Start with Repo, which is one remote and the part of its history that has been fetched. A Snapshot is the files of
// one commit. Checkout is the user's working copy, which supplies git's configuration and objects that then need not be
// fetched. Downloads fetches the repositories of modules and submodules. Mirror lets a long-running service share
// fetched commits between verifications.
package git

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
)

// Checkout is the user's working copy. It is opened as plain object storage, because go-git's Open rejects the
// repository extensions that a sparse checkout turns on.
type Checkout struct {
	Root    string
	storage *filesystem.Storage
	config  settings
	vars    env.Vars
	// complete is false if some objects may be stored elsewhere, as in a partial clone or a repository with alternates.
	complete bool
}

// FindCheckout returns the working copy that holds dir, or nil. dir itself need not exist.
func FindCheckout(dir string, vars env.Vars) *Checkout {
	dir, err := filepath.Abs(dir)
	for ; err == nil; dir = filepath.Dir(dir) {
		gitDir := gitDirOf(dir)
		if gitDir != "" {
			return openCheckout(dir, gitDir, vars)
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return nil
}

// gitDirOf returns the git directory of the working copy at root, or "" if root is not the top of one. In a linked
// worktree or a submodule, .git is a file that points to the directory.
func gitDirOf(root string) string {
	dotGit := filepath.Join(root, ".git")
	if _, err := os.Stat(filepath.Join(dotGit, "HEAD")); err == nil {
		return dotGit
	}
	return readPointer(dotGit, "gitdir:")
}

// readPointer returns the path that follows prefix in a file, or "". A relative path starts at the file's directory.
func readPointer(file, prefix string) string {
	data, err := os.ReadFile(file)
	target, ok := strings.CutPrefix(string(data), prefix)
	if err != nil || !ok {
		return ""
	}
	return relativeTo(filepath.Dir(file), strings.TrimSpace(target))
}

func relativeTo(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func openCheckout(root, gitDir string, vars env.Vars) *Checkout {
	common := readPointer(filepath.Join(gitDir, "commondir"), "")
	if common == "" {
		common = gitDir
	}
	promisorPacks, _ := filepath.Glob(filepath.Join(common, "objects", "pack", "*.promisor"))
	_, alternatesErr := os.Stat(filepath.Join(common, "objects", "info", "alternates"))
	files := dotgit.NewRepositoryFilesystem(osfs.New(gitDir), osfs.New(common))
	return &Checkout{
		Root:     root,
		storage:  filesystem.NewStorage(files, cache.NewObjectLRU(objectCache)),
		config:   readSettings(gitDir, filepath.Join(common, "config"), vars),
		vars:     vars,
		complete: len(promisorPacks) == 0 && errors.Is(alternatesErr, os.ErrNotExist),
	}
}

// Ref returns the object that a ref such as HEAD names, or "".
func (c *Checkout) Ref(name string) string {
	if c == nil {
		return ""
	}
	if c.extension("refstorage") == "reftable" {
		// go-git can only read refs that are stored as files, so ask git itself.
		out, _ := c.git(context.Background(), "rev-parse", "--verify", "--quiet", "--end-of-options", name).Output()
		return strings.TrimSpace(string(out))
	}
	ref, err := storer.ResolveReference(c.storage, plumbing.ReferenceName(name))
	if err != nil {
		return ""
	}
	return ref.Hash().String()
}

// Head returns the commit that is checked out. It is empty, with no error, if there is no checkout or no commit yet.
func (c *Checkout) Head() (string, error) {
	head := c.Ref("HEAD")
	if head == "" && c.extension("refstorage") == "reftable" {
		return "", &evidence.Problem{
			Summary: "The checkout keeps its refs in a reftable, and git did not say where HEAD is",
			Hint:    "Put git 2.45 or later on PATH, or name the commit with --commit.",
		}
	}
	return head, nil
}

// extension returns the value of extensions.NAME in the repository's configuration, or "".
func (c *Checkout) extension(name string) string {
	if c == nil {
		return ""
	}
	for _, s := range c.config {
		if s.section == "extensions" && s.key == name {
			return strings.ToLower(s.value)
		}
	}
	return ""
}

func (c *Checkout) git(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "git", append([]string{"-C", c.Root}, args...)...)
	command.Env = c.vars.List()
	return command
}

// Remotes returns the URL of each remote, by name.
func (c *Checkout) Remotes() map[string]string {
	remotes := map[string]string{}
	if c == nil {
		return remotes
	}
	for _, s := range c.config {
		if s.section == "remote" && s.key == "url" && remotes[s.subsection] == "" {
			replacement, rest := c.config.insteadOf(s.value)
			address := replacement + rest
			if isLocalPath(address) {
				address = relativeTo(c.Root, address)
			}
			remotes[s.subsection] = address
		}
	}
	return remotes
}

// DefaultRemote returns origin, else the remote of the current branch's upstream, else the only remote, else "".
func (c *Checkout) DefaultRemote() string {
	remotes := c.Remotes()
	if len(remotes) == 0 {
		return ""
	} else if remotes["origin"] != "" {
		return "origin"
	}
	if head, err := c.storage.Reference(plumbing.HEAD); err == nil {
		for _, s := range slices.Backward(c.config) {
			if s.section == "branch" && s.subsection == head.Target().Short() && s.key == "remote" && remotes[s.value] != "" {
				return s.value
			}
		}
	}
	names := slices.Collect(maps.Keys(remotes))
	if len(names) == 1 {
		return names[0]
	}
	return ""
}

// Uncommitted lists the changed files and the untracked files under paths. Only git itself knows which filters and
// ignore rules apply, so both lists are empty if git cannot be run.
func (c *Checkout) Uncommitted(ctx context.Context, paths []string) (changed, untracked []string) {
	args := append([]string{
		"--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--",
	}, paths...)
	out, err := c.git(ctx, args...).Output()
	if err != nil {
		return nil, nil
	}
	for entry := range strings.SplitSeq(string(out), "\x00") {
		if file, ok := strings.CutPrefix(entry, "?? "); ok {
			untracked = append(untracked, file)
		} else if len(entry) > len("XY ") {
			changed = append(changed, entry[len("XY "):])
		}
	}
	return changed, untracked
}
