package backend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// newLocal returns the store of a local backend. If the root is read from git or from a confined directory, a relative
// path must stay inside the repository. An absolute path is allowed only if the root is trusted.
func newLocal(b *Backend, s settings, access Access) (store, error) {
	const usualName = "terraform.tfstate"
	name := cmp.Or(s.text("path"), usualName)
	if b.Workspace != defaultWorkspace {
		name = filepath.Join(cmp.Or(s.text("workspace_dir"), usualName+".d"), b.Workspace, usualName)
	}
	b.Name = name
	root := access.Root
	disk, unconfined := root.Files.(tree.Disk)
	if unconfined || filepath.IsAbs(name) && !root.Untrusted {
		if !filepath.IsAbs(name) {
			name = filepath.Join(string(disk), root.Dir, name)
		}
		return localFile{name: b.Name, path: name}, nil
	}
	inRepository := path.Join(root.Dir, filepath.ToSlash(name))
	if filepath.IsAbs(name) || !filepath.IsLocal(inRepository) {
		return nil, &evidence.Problem{
			Summary: "The backend block names a file outside the repository",
			Detail:  name,
			Hint:    "If the state is there, have rollcall's operator give the file as `state`.",
		}
	}
	if confined, onDisk := root.Files.(tree.Confined); onDisk {
		return localFile{name: b.Name, path: inRepository, within: confined}, nil
	}
	data, err := root.Files.Read(inRepository)
	return committedFile(data), localProblem(b.Name, err)
}

// localFile is a state file on disk. It reports no time of writing, because the time of a file that git checked out is
// not the time of the apply.
type localFile struct {
	name, path string
	// within is optional. If it is set, path is relative to that directory and may not lead out of it.
	within tree.Confined
}

func (f localFile) get(_ context.Context, known stamp, consume func(io.Reader)) (stamp, error) {
	stat, open := os.Stat, os.Open
	if f.within != "" {
		root, err := os.OpenRoot(string(f.within))
		if err != nil {
			return stamp{}, localProblem(f.name, err)
		}
		defer func() { _ = root.Close() }()
		stat, open = root.Stat, root.Open
	}
	info, err := stat(f.path)
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	if err != nil {
		return stamp{}, localProblem(f.name, err)
	}
	found := stamp{tag: fmt.Sprint(info.Size(), info.ModTime().UnixNano())}
	if found.tag == known.tag {
		return found, nil
	}
	file, err := open(f.path)
	if err != nil {
		return stamp{}, localProblem(f.name, err)
	}
	defer func() { _ = file.Close() }()
	consume(file)
	return found, nil
}

// committedFile is a state that was read from git.
type committedFile []byte

func (f committedFile) get(_ context.Context, known stamp, consume func(io.Reader)) (stamp, error) {
	found := stamp{tag: "committed"}
	if found.tag != known.tag {
		consume(bytes.NewReader(f))
	}
	return found, nil
}

func localProblem(name string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errors.Join(fs.ErrNotExist, &evidence.Problem{
			Summary: "The local backend has no state in " + name,
			Hint:    "Run rollcall where Terraform applied, with the same workspace selected, or give the file with --state.",
		})
	}
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	return &evidence.Problem{
		Summary: fmt.Sprintf("The state %s cannot be read: %v", name, err),
		Hint:    "Check the backend block's path, and the right to read the file.",
	}
}
