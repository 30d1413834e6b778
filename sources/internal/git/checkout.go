// Package git asks a remote about commits. It fetches into a bare cache of its own, and only ever
// reads the user's checkout.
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

// Checkout is a working copy. It is opened as plain storage, because go-git's Open refuses the
// extensions that a sparse checkout turns on.
type Checkout struct {
	Root    string
	storage *filesystem.Storage
	config  settings
	vars    env.Vars
	// complete is false when objects may be elsewhere, as in a partial clone.
	complete bool
}

// FindCheckout returns the working copy that holds dir, or nil. dir itself need not exist.
func FindCheckout(dir string, vars env.Vars) *Checkout {
	dir, err := filepath.Abs(dir)
	for ; err == nil; dir = filepath.Dir(dir) {
		if gitDir := gitDirOf(dir); gitDir != "" {
			return openCheckout(dir, gitDir, vars)
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return nil
}

func gitDirOf(root string) string {
	dotGit := filepath.Join(root, ".git")
	if _, err := os.Stat(filepath.Join(dotGit, "HEAD")); err == nil {
		return dotGit
	}
	return readPointer(dotGit, "gitdir:")
}

// readPointer reads a file that holds a path, which may be relative to the file.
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
	promised, _ := filepath.Glob(filepath.Join(common, "objects", "pack", "*.promisor"))
	_, noAlternates := os.Stat(filepath.Join(common, "objects", "info", "alternates"))
	return &Checkout{
		Root:     root,
		storage:  filesystem.NewStorage(dotgit.NewRepositoryFilesystem(osfs.New(gitDir), osfs.New(common)), cache.NewObjectLRU(objectCache)),
		config:   readSettings(gitDir, filepath.Join(common, "config"), vars),
		vars:     vars,
		complete: len(promised) == 0 && errors.Is(noAlternates, os.ErrNotExist),
	}
}

// Ref returns the object that a ref such as HEAD names, or "".
func (c *Checkout) Ref(name string) string {
	if c == nil {
		return ""
	}
	if c.extension("refstorage") == "reftable" {
		// go-git reads only refs that are files.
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

// extension returns what the repository's configuration says of one of git's formats, or "".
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
	if names := slices.Collect(maps.Keys(remotes)); len(names) == 1 {
		return names[0]
	}
	return ""
}

// Uncommitted lists the changed and the untracked files under paths. Only git itself knows its
// filters and ignore rules, so without it the answer is none.
func (c *Checkout) Uncommitted(ctx context.Context, paths []string) (changed, untracked []string) {
	args := append([]string{"--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--"}, paths...)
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
