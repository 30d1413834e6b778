package main

import (
	"os"
	"testing"
)

// A service that runs inside a test starts the test's binary to render charts.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == rendererName {
		main()
	}
	os.Exit(m.Run())
}
