// Command program prints the path of one of the lab's programs, installing it if need be.
package main

import (
	"fmt"
	"os"

	"github.com/rollcall/rollcall/test/lab"
)

func main() {
	for _, program := range []lab.Program{lab.GolangciLint, lab.Actionlint, lab.Goreleaser} {
		if len(os.Args) != 2 || os.Args[1] != program.Name {
			continue
		}
		path, err := program.Path()
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Println(path)
		return
	}
	fmt.Fprintln(os.Stderr, "usage: program golangci-lint|actionlint|goreleaser")
	os.Exit(2)
}
