package offline

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// The things that grow, each with its usual size. While one grows, the others are as in smallestFleet.
var dimensions = []struct {
	name  string
	usual int
	set   func(size *fleetSize, n int)
}{
	{"releases", 30, func(s *fleetSize, n int) { s.releases = n }},
	{"resources", 100, func(s *fleetSize, n int) { s.resources = n }},
	{"modules", 30, func(s *fleetSize, n int) { s.modules = n }},
	{"roots", 3, func(s *fleetSize, n int) { s.roots = n }},
	{"values", 500, func(s *fleetSize, n int) { s.keys, s.items, s.variables = n*6/10, n*3/10, n/10 }},
	{"commits", 20, func(s *fleetSize, n int) { s.commits = n }},
	{"files", 2000, func(s *fleetSize, n int) { s.files = n }},
	{"pulls", 5, func(s *fleetSize, n int) { s.pulls = n }},
}

var smallestFleet = fleetSize{roots: 1, releases: 1, keys: 1, variables: 1, commits: 1, pulls: 1}

// scaledCommand is one run of rollcall on a fleet whose branch has the generation "new".
type scaledCommand struct {
	name string
	// args may hold $PULL, which is an open pull request, and $TARGETS, which is a targets file for the service.
	args string
	// applied and live are the generations of state and of the cluster.
	applied, live string
	// The run must end with this exit code and this text, or it has not done the work that is being measured.
	exit int
	says string
}

var scaledCommands = []scaledCommand{
	{"verify", "verify --github", "new", "new", 0, "state holds what"},
	{"unapplied", "verify --github", "old", "old", 1, "never applied"},
	{"preview", "preview --github --pr $PULL", "new", "new", 0, "The apply will change"},
	{"gate", "gate --pr $PULL", "new", "new", 1, "deploy-stale"},
	{"record", "record --apply-result success", "new", "new", 0, "Recorded success"},
	{"init", "init", "new", "new", 0, ".rollcall.yaml"},
	{"accept", "accept --reason Measured", "new", "edited", 0, "Added"},
	{"serve", "serve --once --targets $TARGETS", "new", "new", 0, "fleet/root0"},
}

// BenchmarkScaling runs every command at a usual size and at ten times it, along each thing that grows. SCALE multiplies both sizes.
func BenchmarkScaling(b *testing.B) {
	scale, err := strconv.Atoi(cmp.Or(os.Getenv("SCALE"), "1"))
	lab.Must(b, err)
	meter := buildMeter(b)
	for _, dimension := range dimensions {
		b.Run(dimension.name, func(b *testing.B) {
			var jobs [2]*job
			for i, n := range []int{dimension.usual * scale, dimension.usual * scale * 10} {
				size := smallestFleet
				dimension.set(&size, n)
				jobs[i] = newJob(b, meter, size)
				jobs[i].openPulls(jobs[i].changeEverything("next"))
			}
			for _, command := range scaledCommands {
				b.Run(command.name, func(b *testing.B) {
					var usual, large cost
					for b.Loop() {
						usual, large = usual.least(jobs[0].run(b, command)), large.least(jobs[1].run(b, command))
					}
					usual.report(b, "")
					large.report(b, "-10x")
					b.ReportMetric(float64(large.cpu)/float64(usual.cpu), "cpu-ratio")
					b.ReportMetric(float64(large.peak)/float64(usual.peak), "MB-ratio")
				})
			}
		})
	}
}

// The benchmarks are not run with the tests, so this keeps their fleet and their commands working.
func TestEveryCommandWorksOnAFleet(t *testing.T) {
	t.Parallel()
	j := newJob(t, buildMeter(t), fleetSize{roots: 2, releases: 2, resources: 2, modules: 2, keys: 2, variables: 2, items: 2, commits: 2, files: 2, pulls: 2})
	j.openPulls(j.changeEverything("next"))
	for _, command := range scaledCommands {
		t.Run(command.name, func(t *testing.T) { j.run(t, command) })
	}
}

// cost is what a run of rollcall took, with the processes that it started. peak is in bytes.
type cost struct {
	cpu  time.Duration
	peak int64
}

// least returns the lesser of each figure, since other work on the machine can only add to them.
func (c cost) least(other cost) cost {
	return cost{cpu: min(cmp.Or(c.cpu, other.cpu), other.cpu), peak: min(cmp.Or(c.peak, other.peak), other.peak)}
}

func (c cost) report(b *testing.B, suffix string) {
	b.ReportMetric(0, "ns/op") // this would include the stand-ins' time
	b.ReportMetric(c.cpu.Seconds(), "cpu-s"+suffix)
	b.ReportMetric(float64(c.peak/1e6), "MB"+suffix)
}

// buildMeter builds test/cmd/measure, and returns its path.
func buildMeter(tb testing.TB) string {
	path, w := filepath.Join(tb.TempDir(), "measure"), lab.NewWorld(tb)
	command := w.Command("go", "-C", lab.Root(), "build", "-o", path, "./test/cmd/measure")
	command.Env = nil
	if out, err := command.CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
	return path
}

// job is a fleet with a history, and a shallow clone of its branch for the commands to run in.
type job struct {
	*fleet
	meter, clone string
	// statuses is what GitHub has before each run, and pull the pull request that commands are given.
	statuses []standin.Status
	pull     int
}

// newJob merges the generation "old", which is proven, and then the commits that lead to the generation "new".
func newJob(tb testing.TB, meter string, size fleetSize) *job {
	j := &job{fleet: newFleet(tb, size), meter: meter, clone: tb.TempDir()}
	j.mergeFirst("old")
	for i := range size.commits - 1 {
		j.commit(j.configuration(strconv.Itoa(i)))
	}
	j.GitHub.AddPull(standin.Pull{Merged: j.land(j.changeEverything("new"))})
	j.statuses = slices.Clone(j.GitHub.Statuses)
	j.Git("clone", "-q", "--template=", "--depth=1", "file://"+j.Origin, j.clone)
	j.Git("-C", j.clone, "remote", "set-url", "origin", j.Remote)
	return j
}

// changeEverything returns every file that has a generation.
func (j *job) changeEverything(generation string) lab.Files {
	files := j.configuration(generation)
	maps.Copy(files, j.otherFiles(generation))
	return files
}

// openPulls opens a pull request with the given files, and the fleet's other pull requests, each of which changes a root.
func (j *job) openPulls(files lab.Files) {
	j.pull = j.Propose(files).Number
	for range j.pulls - 1 {
		j.GitHub.AddPull(standin.Pull{Files: []string{"root0/main.tf"}})
	}
}

// run measures a command. Every run starts from the same clone and the same statuses.
func (j *job) run(tb testing.TB, command scaledCommand) (spent cost) {
	tb.Helper()
	j.deploy(command.applied, command.live)
	j.GitHub.ForgetWrites()
	j.GitHub.Update(func() { j.GitHub.Statuses, j.GitHub.Comments = slices.Clone(j.statuses), nil })
	j.Git("-C", j.clone, "checkout", "-q", ".rollcall.yaml")
	j.Git("-C", j.clone, "clean", "-qfd")
	if command.name == "init" {
		lab.Write(tb, j.clone, lab.Files{".rollcall.yaml": ""})
	}
	targets := j.File("targets.yaml",
		fmt.Sprintf("targets: [{name: fleet, repo: %q, githubRepository: %s, trustedHosts: %q}]", j.Remote, standin.Repository, j.stateHost))
	args := strings.Fields(command.args)
	for i, arg := range args {
		args[i] = strings.NewReplacer("$PULL", strconv.Itoa(j.pull), "$TARGETS", targets).Replace(arg)
	}
	binary, err := lab.Binary()
	lab.Must(tb, err)
	figures := filepath.Join(j.Home, "figures")
	process := j.Command(j.meter, slices.Concat([]string{figures, binary}, args)...)
	process.Dir = j.clone
	out, _ := process.CombinedOutput() // the exit code says it all
	if exit := process.ProcessState.ExitCode(); exit != command.exit || !bytes.Contains(out, []byte(command.says)) {
		tb.Fatalf("%s: got exit %d, want %d and %q:\n%.3000s", command.args, exit, command.exit, command.says, out)
	}
	text, err := os.ReadFile(figures)
	lab.Must(tb, err)
	_, err = fmt.Sscan(string(text), &spent.cpu, &spent.peak)
	lab.Must(tb, err)
	return spent
}
