package tfcompare

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// VarFile is a file that Terraform is given with -var-file.
type VarFile struct {
	// Name is relative to the root.
	Name string
	// OnDisk is the file's content on this machine, or nil. It is used only if the commit lacks the file.
	OnDisk []byte
}

// MissingVarFileError means that a var file is neither in the commit nor on disk.
type MissingVarFileError struct{ Name string }

func (e MissingVarFileError) Error() string {
	return fmt.Sprintf("the var file %s is neither in git nor on disk", e.Name)
}

// resolveVarFiles decides for each var file whether to read it from the commit or to use its content on disk.
func resolveVarFiles(files tree.Tree, dir string, named []VarFile) ([]tfeval.VarFile, error) {
	resolved := make([]tfeval.VarFile, len(named))
	for i, file := range named {
		resolved[i].Name = file.Name
		inCommit := !path.IsAbs(file.Name) && tree.Exists(files, path.Join(dir, file.Name))
		switch {
		case inCommit:
		case file.OnDisk == nil:
			return nil, MissingVarFileError{file.Name}
		default:
			resolved[i].Data = file.OnDisk
		}
	}
	return resolved, nil
}

// IsVarFile reports whether a file name ends in .tfvars or .tfvars.json.
func IsVarFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars")
}

// isAutoLoaded reports whether Terraform loads a var file in the root automatically, without -var-file.
func isAutoLoaded(name string) bool {
	stem := strings.TrimSuffix(path.Base(name), ".json")
	return stem == "terraform.tfvars" || strings.HasSuffix(stem, ".auto.tfvars")
}

// commitFiles is a commit's files. It reads a var file that is stored behind a git filter, such as git-crypt, as an
// empty file, and remembers its name. The file's variables are then treated like any others that rollcall was not
// given.
type commitFiles struct {
	tree.Tree
	mutex     sync.Mutex
	encrypted []string
}

func (c *commitFiles) Read(name string) ([]byte, error) {
	data, err := c.Tree.Read(name)
	if !tree.IsFiltered(err) || !IsVarFile(name) {
		return data, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.encrypted = append(c.encrypted, name)
	return EmptyVarFile(name), nil
}

// EmptyVarFile returns the content of a var file that sets nothing, as JSON or HCL according to the file's name.
func EmptyVarFile(name string) []byte {
	if strings.HasSuffix(name, ".json") {
		return []byte("{}")
	}
	return []byte("\n")
}

// unreadable lists the var files that were read as empty because they are behind a git filter.
func (c *commitFiles) unreadable() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(c.encrypted)))
}
