package lab

import (
	"os/exec"
	"syscall"
)

// dieWithParent cleans up even when the tests are killed or panic.
func dieWithParent(process *exec.Cmd) {
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
