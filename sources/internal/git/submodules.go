package git

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	format "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Submodule is a link to a commit of another repository.
type Submodule struct {
	// Path is the submodule's directory in the repository that contains it.
	Path, Address, Commit string
}

// WithSubmodules returns a snapshot that includes the files of submodules, like a recursive clone. open is called every
// time a path leads into a submodule, so it should cache its results.
func (s Snapshot) WithSubmodules(open func(Submodule) (*tree.Archive, error)) Snapshot {
	s.openSubmodule = open
	return s
}

// Submodules returns the paths of the submodules.
func (s Snapshot) Submodules() []string { return slices.Sorted(maps.Keys(s.submoduleAddresses())) }

// submoduleAddresses reads .gitmodules, and returns each address by its path.
func (s Snapshot) submoduleAddresses() map[string]string {
	text, err := s.WithSubmodules(nil).Read(".gitmodules")
	parsed := format.New()
	if err != nil || format.NewDecoder(bytes.NewReader(textfile.UTF8(text))).Decode(parsed) != nil {
		return nil
	}
	addresses := map[string]string{}
	for _, entry := range parsed.Section("submodule").Subsections {
		addresses[path.Clean(entry.Option("path"))] = entry.Option("url")
	}
	return addresses
}

// submoduleAt returns the submodule at a tree entry. Its Address is empty if .gitmodules does not list it. A relative
// address is resolved against the address of this repository.
func (s Snapshot) submoduleAt(link located) Submodule {
	address := s.submoduleAddresses()[link.path]
	if strings.HasPrefix(address, "./") || strings.HasPrefix(address, "../") {
		if own, err := ParseAddress(s.repo.address); err == nil {
			address = own.JoinPath(address).String()
		}
	}
	return Submodule{Path: link.path, Address: address, Commit: link.Hash.String()}
}

// inSubmodule returns the files of the submodule that a path leads into, or nil if it leads into none.
func (s Snapshot) inSubmodule(found located) (tree.Tree, error) {
	if found.Mode != filemode.Submodule {
		return nil, nil //nolint:nilnil // most paths are in no submodule
	}
	submodule := s.submoduleAt(found)
	// A submodule that .gitmodules does not list is an empty directory in a checkout.
	if s.openSubmodule == nil || submodule.Address == "" {
		return nil, &fs.PathError{Op: "read", Path: path.Join(found.path, found.rest), Err: fs.ErrNotExist}
	}
	files, err := s.openSubmodule(submodule)
	if err != nil {
		return nil, &tree.UnreachableError{Submodule: submodule.Path, Commit: submodule.Commit, Err: err}
	}
	return files, nil
}
