package tree

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/textfile"
)

// These limit an archive's unpacked size, its number of files, and how many symbolic links one path may pass through.
const (
	MaxArchive      = 512 * textfile.MiB
	maxArchiveFiles = 100_000
	maxLinks        = 20
)

// Archive is a Tree with the files of a downloaded module or submodule. It is a zip file in memory that is never
// unpacked to disk, so no name or link in it can lead to a file on this machine.
type Archive struct {
	// ID is the same for archives with the same content.
	ID string
	// Bytes is the zip file.
	Bytes []byte

	files map[string]*zip.File
	// dirs holds the names in each directory.
	dirs map[string][]string
}

// OpenArchive reads a zip file.
func OpenArchive(data []byte) (*Archive, error) {
	reader, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errors.New("it is not a zip archive")
	}
	a := &Archive{
		ID: fmt.Sprintf("%x", sha256.Sum256(data)), Bytes: data,
		files: map[string]*zip.File{}, dirs: map[string][]string{".": nil},
	}
	var limits archiveLimits
	for _, file := range reader.File {
		// The size in the header can be relied on, because archive/zip fails to read a file that turns out to be
		// larger.
		name, err := limits.admit(file.Name, int64(min(file.UncompressedSize64, MaxArchive+1)))
		if err != nil {
			return nil, err
		}
		if !file.FileInfo().IsDir() && name != "." {
			a.files[name] = file
			a.addToParent(name)
		}
	}
	for dir, names := range a.dirs {
		slices.Sort(names)
		a.dirs[dir] = slices.Compact(names)
	}
	return a, nil
}

func (a *Archive) addToParent(name string) {
	parent := path.Dir(name)
	if _, known := a.dirs[parent]; !known {
		a.addToParent(parent)
	}
	a.dirs[parent] = append(a.dirs[parent], path.Base(name))
}

// Resolve implements Tree.
func (a *Archive) Resolve(name string) (string, error) { return a.resolve(name, new(int)) }

func (a *Archive) resolve(name string, links *int) (string, error) {
	resolved := "."
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		parent := resolved
		resolved = path.Join(parent, part)
		file := a.files[resolved]
		_, isDir := a.dirs[resolved]
		exists := file != nil || isDir
		if part == "" || !exists || *links > maxLinks {
			return "", &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
		}
		if file == nil || file.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		*links++
		target, err := readZipped(file)
		if err != nil {
			return "", err
		}
		if !path.IsAbs(string(target)) {
			target = []byte(path.Join(parent, string(target)))
		}
		if resolved, err = a.resolve(string(target), links); err != nil {
			return "", err
		}
	}
	return resolved, nil
}

// Read implements Tree.
func (a *Archive) Read(name string) ([]byte, error) {
	resolved, err := a.Resolve(name)
	if err != nil {
		return nil, err
	}
	file := a.files[resolved]
	if file == nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: errors.New("it is a directory")}
	}
	data, err := readZipped(file)
	if filter, isFiltered := strings.CutPrefix(file.Comment, filterComment); isFiltered && err == nil {
		err = &FilteredError{Name: name, Filter: filter}
	}
	return data, err
}

func readZipped(file *zip.File) ([]byte, error) {
	reader, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	return textfile.ReadAll(reader, MaxFile)
}

// List implements Tree. It leaves out broken links.
func (a *Archive) List(dir string) ([]Entry, error) {
	resolved, err := a.Resolve(dir)
	var entries []Entry
	for _, name := range a.dirs[resolved] {
		if target, err := a.Resolve(path.Join(resolved, name)); err == nil {
			entries = append(entries, Entry{Name: name, Dir: a.files[target] == nil, Link: target != path.Join(resolved, name)})
		}
	}
	return entries, err
}

// archiveLimits counts the files and bytes of one archive, to enforce the limits on them.
type archiveLimits struct {
	files int
	size  int64
}

// admit counts an entry, and returns its name as a clean path. It fails if the name is unsafe or a limit is exceeded.
func (l *archiveLimits) admit(name string, size int64) (string, error) {
	name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	l.files, l.size = l.files+1, l.size+min(size, MaxArchive+1)
	switch {
	case !fs.ValidPath(name) || strings.Count(name, "/") > maxDepth:
		return "", errors.New("the archive has an entry whose name leads out of it, or is nested too deeply")
	case l.files > maxArchiveFiles:
		return "", fmt.Errorf("the archive has more than %d files", maxArchiveFiles)
	case l.size > MaxArchive:
		return "", textfile.TooLargeError{Limit: MaxArchive}
	}
	return name, nil
}

// filterComment is the prefix of the zip comment that marks a file which git stores through a filter. See
// FilteredError.
const filterComment = "git filter: "

// ArchiveWriter makes the bytes that OpenArchive reads. Its zero value is ready to use.
type ArchiveWriter struct {
	buffer bytes.Buffer
	zip    *zip.Writer
	limits archiveLimits
}

// ArchiveEntry is a file or a symbolic link.
type ArchiveEntry struct {
	Name string
	Size int64
	// Link means that the entry is a symbolic link, and its content is the link's target.
	Link bool
	// Filter names the git filter, such as git-crypt, through which the content was stored. It is usually empty.
	Filter string
}

// Add writes an entry.
func (w *ArchiveWriter) Add(entry ArchiveEntry, content io.Reader) error {
	name, err := w.limits.admit(entry.Name, entry.Size)
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	if entry.Link {
		header.SetMode(fs.ModeSymlink)
	}
	if entry.Filter != "" {
		header.Comment = filterComment + entry.Filter
	}
	file, err := w.writer().CreateHeader(header)
	if err == nil {
		_, err = io.CopyN(file, content, entry.Size)
	}
	return err
}

// AddAll copies another archive into a directory.
func (w *ArchiveWriter) AddAll(dir string, other *Archive) error {
	for _, name := range slices.Sorted(maps.Keys(other.files)) {
		renamed := *other.files[name]
		var err error
		if renamed.Name, err = w.limits.admit(path.Join(dir, name), int64(renamed.UncompressedSize64)); err != nil {
			return err
		}
		if err := w.writer().Copy(&renamed); err != nil {
			return err
		}
	}
	return nil
}

// Finish returns the archive.
func (w *ArchiveWriter) Finish() ([]byte, error) {
	err := w.writer().Close()
	return w.buffer.Bytes(), err
}

func (w *ArchiveWriter) writer() *zip.Writer {
	if w.zip == nil {
		w.zip = zip.NewWriter(&w.buffer)
	}
	return w.zip
}
