package lab

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
)

// tool is a program that conda-forge lacks. A module under tools pins its version.
type tool struct {
	// dir holds that module, and command is the program's package within the pinned module.
	dir, module, command string
}

func (t tool) goCommand(args ...string) (string, error) {
	return runGo(filepath.Join(Root(), "tools", t.dir), args...)
}

// source returns the directory of the tool's source, which ends in its name and version.
func (t tool) source() (string, error) {
	if _, err := t.goCommand("mod", "download", t.module); err != nil {
		return "", err
	}
	return t.goCommand("list", "-m", "-f", "{{.Dir}}", t.module)
}

// build returns the program, which is built from source into the lab's cache unless it is there.
func (t tool) build(source string) (string, error) {
	program := filepath.Join(cacheDir(), filepath.Base(source))
	_, err := os.Stat(program)
	if err != nil {
		fmt.Fprintf(os.Stderr, "lab: building %s, which takes a few minutes once\n", filepath.Base(source))
		_, err = t.goCommand("build", "-o", program, path.Join(t.module, t.command))
	}
	return program, err
}
