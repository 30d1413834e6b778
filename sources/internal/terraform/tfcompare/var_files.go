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

// VarFile is a -var-file.
type VarFile struct {
	// Name is relative to the root.
	Name string
	// OnDisk is the file's content on this machine, or nil. It counts only if the commit lacks the file.
	OnDisk []byte
}

// MissingVarFileError is a var file that is neither in the commit nor on disk.
type MissingVarFileError struct{ Name string }

func (e MissingVarFileError) Error() string {
	return fmt.Sprintf("the var file %s is neither in git nor on disk", e.Name)
}

func resolveVarFiles(files tree.Tree, dir string, named []VarFile) ([]tfeval.VarFile, error) {
	resolved := make([]tfeval.VarFile, len(named))
	for i, file := range named {
		resolved[i].Name = file.Name
		switch inCommit := !path.IsAbs(file.Name) && tree.Exists(files, path.Join(dir, file.Name)); {
		case inCommit:
		case file.OnDisk == nil:
			return nil, MissingVarFileError{file.Name}
		default:
			resolved[i].Data = file.OnDisk
		}
	}
	return resolved, nil
}

// IsVarFile goes by the name.
func IsVarFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars")
}

// loadedUnasked reports whether Terraform reads a var file in the root without -var-file.
func loadedUnasked(name string) bool {
	stem := strings.TrimSuffix(path.Base(name), ".json")
	return stem == "terraform.tfvars" || strings.HasSuffix(stem, ".auto.tfvars")
}

// clearFiles reads a var file that git keeps behind a filter as one that sets nothing. Its variables are
// then like any others that we were not told of.
type clearFiles struct {
	tree.Tree
	mutex     sync.Mutex
	encrypted []string
}

func (c *clearFiles) Read(name string) ([]byte, error) {
	data, err := c.Tree.Read(name)
	if !tree.IsFiltered(err) || !IsVarFile(name) {
		return data, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.encrypted = append(c.encrypted, name)
	return EmptyVarFile(name), nil
}

// EmptyVarFile returns content that sets nothing, in the syntax that a file's name calls for.
func EmptyVarFile(name string) []byte {
	if strings.HasSuffix(name, ".json") {
		return []byte("{}")
	}
	return []byte("\n")
}

func (c *clearFiles) unreadable() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(c.encrypted)))
}
