//go:build unix

// Command measure runs a program, and writes its CPU time in nanoseconds and its peak memory in bytes to a file:
//
//	measure FILE PROGRAM ARGUMENTS...
//
// Linux counts the peak memory of a process as at least that of the process which started it. So a benchmark, which holds
// large fixtures, starts rollcall through this small program.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

func main() {
	command := exec.CommandContext(context.Background(), os.Args[2], os.Args[3:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := command.Run()
	ended := command.ProcessState
	if ended == nil {
		log.Fatal(err)
	}
	peak := ended.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024 // only macOS counts in bytes
	}
	if err := os.WriteFile(os.Args[1], fmt.Appendf(nil, "%d %d\n", ended.UserTime()+ended.SystemTime(), peak), 0o600); err != nil {
		log.Fatal(err)
	}
	os.Exit(ended.ExitCode())
}
