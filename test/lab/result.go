package lab

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

// Result is one run of rollcall.
type Result struct {
	T
	Exit           int
	Stdout, Stderr string
	Report         verify.Report
}

// Running is rollcall in the background.
type Running struct {
	*exec.Cmd
	t              T
	stdout, stderr bytes.Buffer
	report         string
}

// Start starts a command of rollcall, keeping a JSON copy of its report.
func (w *World) Start(args ...string) *Running {
	w.Helper()
	binary, err := Binary()
	Must(w, err)
	report, err := os.CreateTemp(w.Home, "report-")
	Must(w, err)
	Must(w, report.Close())
	r := &Running{Cmd: w.Command(binary, append(args, "--output", "json="+report.Name())...), t: w.T, report: report.Name()}
	r.Stdout, r.Stderr = &r.stdout, &r.stderr
	Must(w, r.Start())
	return r
}

// Result waits for rollcall to end. A panic fails the test.
func (r *Running) Result() Result {
	r.t.Helper()
	_ = r.Wait() // the exit code says it all
	result := Result{T: r.t, Exit: r.ProcessState.ExitCode(), Stdout: r.stdout.String(), Stderr: r.stderr.String()}
	if all := result.Stdout + result.Stderr; strings.Contains(all, "goroutine ") || strings.Contains(all, "had an internal error") {
		r.t.Fatalf("rollcall panicked:\n%s", all)
	}
	if data, _ := os.ReadFile(r.report); len(data) > 0 {
		Must(r.t, json.Unmarshal(data, &result.Report))
	}
	return result
}

// Verify runs rollcall verify. Unless args say otherwise, it looks once.
func (w *World) Verify(args ...string) Result {
	w.Helper()
	return w.Start(append([]string{"verify"}, args...)...).Result()
}

// Preview runs rollcall preview for the Terraform root infra.
func (w *World) Preview(args ...string) Result {
	w.Helper()
	return w.Start(append([]string{"preview", "--dir", "infra"}, args...)...).Result()
}

// Gate runs rollcall gate for the Terraform root infra.
func (w *World) Gate(args ...string) Result {
	w.Helper()
	return w.Start(append([]string{"gate", "--dir", "infra"}, args...)...).Result()
}

func (r Result) String() string { return r.Stdout + r.Stderr }

// Alarms returns the codes of the findings that are worse than a pass and follow from no other.
// A failure ends the wait, so what was pending then is left out.
func (r Result) Alarms() []string {
	var codes []string
	for _, f := range r.Report.Findings {
		if f.Verdict.Worse(verify.Pass) && f.CausedBy == "" && (f.Verdict != verify.Pending || r.Report.Verdict != verify.Fail) {
			codes = append(codes, f.Code)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(codes)))
}

// Is requires the exit code, and that these are exactly the alarms.
func (r Result) Is(exit int, alarms ...string) Result {
	r.Helper()
	if slices.Sort(alarms); r.Exit != exit || !slices.Equal(r.Alarms(), alarms) {
		r.Fatalf("got exit %d with %v, want exit %d with %v\n%s", r.Exit, r.Alarms(), exit, alarms, r)
	}
	return r
}

// Says requires each text in the output, wherever lines were wrapped.
func (r Result) Says(texts ...string) Result {
	r.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(r.String()), " "), text) {
			r.Fatalf("the output lacks %q:\n%s", text, r)
		}
	}
	return r
}

// Omits requires that no text is in the output.
func (r Result) Omits(texts ...string) Result {
	r.Helper()
	for _, text := range texts {
		if strings.Contains(r.String(), text) {
			r.Fatalf("the output has %q:\n%s", text, r)
		}
	}
	return r
}

// Finding returns the first finding with a code.
func (r Result) Finding(code string) verify.Finding {
	r.Helper()
	found := r.Report.Findings.Where(func(f verify.Finding) bool { return f.Code == code })
	if len(found) == 0 {
		r.Fatalf("there is no finding %s:\n%s", code, r)
	}
	return found[0]
}

// Paths returns the paths of the changes in all findings with a code.
func (r Result) Paths(code string) []string {
	var paths []string
	for _, f := range r.Report.Findings.Where(func(f verify.Finding) bool { return f.Code == code }) {
		for _, change := range f.Changes {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

// At requires that these are exactly the paths of the findings with a code.
func (r Result) At(code string, paths ...string) Result {
	r.Helper()
	if !slices.Equal(r.Paths(code), paths) {
		r.Fatalf("%s is at %q, want %q\n%s", code, r.Paths(code), paths, r)
	}
	return r
}

// Remedy runs, in a shell, the commands that the findings with a code print.
func (w *World) Remedy(r Result, code string) {
	w.Helper()
	var ran []string
	for _, f := range r.Report.Findings.Where(func(f verify.Finding) bool { return f.Code == code }) {
		for line := range strings.SplitSeq(f.Remedy, "\n") {
			if strings.HasPrefix(line, "  ") && !slices.Contains(ran, line) {
				w.Exec("sh", "-ec", line)
				ran = append(ran, line)
			}
		}
	}
	if ran == nil {
		w.Fatalf("%s printed no command:\n%s", code, r)
	}
}
