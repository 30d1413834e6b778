// Command demo runs the real rollcall against a recording of the toleration incident. With the
// argument serve, it shows the service's page instead.
package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/test/lab"
)

// stage is the demo's lab.T.
type stage struct{ cleanups []func() }

func (s *stage) Helper()          {}
func (s *stage) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *stage) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "demo: "+format+"\n", args...)
	s.close()
	os.Exit(1)
}

func (s *stage) TempDir() string {
	dir, err := os.MkdirTemp("", "rollcall-demo-")
	lab.Must(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *stage) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func main() {
	s := &stage{}
	defer s.close()
	if slices.Contains(os.Args[1:], "serve") {
		serve(s)
		return
	}
	w := lab.NewWorld(s)
	w.Env["TERM"], w.Env["NO_COLOR"] = os.Getenv("TERM"), os.Getenv("NO_COLOR")
	binary, err := lab.Binary()
	lab.Must(s, err)
	run := func(exit int, args ...string) {
		fmt.Println("$ rollcall", strings.Join(args, " "))
		command := w.Command(binary, args...)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		_ = command.Run() // the exit code says it all
		fmt.Printf("[exit %d]\n", command.ProcessState.ExitCode())
		if command.ProcessState.ExitCode() != exit {
			s.Fatalf("expected exit %d", exit)
		}
	}
	fmt.Println("This is the real rollcall, run against a recording of a real cluster and Terraform, served on loopback.")

	fmt.Println("The release is made by a registry module, from a repository chart. Nothing is installed: rollcall fetches both.")

	w.PublishIncident()
	w.Replay("remote-incident-1-tolerated")
	w.Restore("remote-incident-preview")
	w.Propose(lab.Files{"infra/main.tf": lab.Testdata(w, "roots/remote-incident/2-removed.tf")})
	heading("1. A pull request removes a release's last value, a toleration. Terraform plans \"1 to change\".")
	run(1, "preview")
	w.Withdraw()

	pull := w.Replay("remote-incident-2-removed")
	heading("2. It is merged all the same, as #%d, and applied. Terraform says \"1 changed\".", pull.Number)
	run(1, "verify", "--github")

	heading("3. The comment on pull request #%d", pull.Number)
	_, comment, _ := strings.Cut(w.GitHub.CommentsOn(pull.Number)[0].Body, "\n")
	fmt.Print(comment)

	fix := w.Replay("remote-incident-3-cured")
	heading("4. Pull request #%d sets reset_values = true, and is applied.", fix.Number)
	run(0, "verify", "--github")
}

func heading(format string, args ...any) { fmt.Printf("\n━━ "+format+"\n\n", args...) }
