//go:build !linux

package lab

import "os/exec"

// dieWithParent has no counterpart outside Linux, where only Stop cleans up.
func dieWithParent(*exec.Cmd) {}
