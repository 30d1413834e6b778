package gate_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github/githubtest"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

const interleavings = 1000

// The simulation races the real gate, publisher and GitHub client on a fake clock. A seed decides who
// does what and when, how long each request takes, and what goes wrong. To replay one, use
// -run 'Simulation/seed=N$'.
func TestSimulation(t *testing.T) {
	t.Parallel()
	var reported, requests atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d requests; %d interleavings ended with a gate reported open", requests.Load(), reported.Load())
	})
	for seed := range uint64(interleavings) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			run(t, func(f *fixture) {
				s := simulate(f, seed, nil)
				if violations := s.violations(); len(violations) > 0 {
					f.Errorf("%s\n\n%s", strings.Join(violations, "\n"), s.story())
				}
				requests.Add(int64(f.github.Queries + f.github.Used - s.usedBefore))
				if len(s.wronglyOpen()) > 0 {
					reported.Add(1)
				}
			})
		})
	}
}

// Each defect takes one safeguard away, to show that the simulation would notice.
func TestSimulationCatches(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, want string
		defect     func(forge.Forge) forge.Forge
	}{
		{"deciding only once", "is open", func(f forge.Forge) forge.Forge { return &readsStatusesOnce{Forge: f} }},
		{"not looking under a pass", "covers a failure", func(f forge.Forge) forge.Forge { return seesNewestOnly{f} }},
		{"not reading records", "is open", func(f forge.Forge) forge.Forge { return seesNoRecord{f} }},
		{"not removing a duplicate", "2 comments", func(f forge.Forge) forge.Forge { return seesOneComment{f} }},
		{"not reporting a gate left open", "is open", func(f forge.Forge) forge.Forge { return hidesRefusals{f} }},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			caught, seed := false, uint64(0)
			for ; seed < interleavings && !caught; seed++ {
				run(t, func(f *fixture) {
					caught = strings.Contains(strings.Join(simulate(f, seed, test.defect).violations(), "\n"), test.want)
				})
			}
			if !caught {
				t.Fatalf("no seed found %q", test.want)
			}
			t.Logf("found by seed %d", seed-1)
		})
	}
}

type readsStatusesOnce struct {
	forge.Forge
	read sync.Map
}

func (f *readsStatusesOnce) Statuses(ctx context.Context, commits []string) ([][]forge.Status, error) {
	statuses, err := f.Forge.Statuses(ctx, commits)
	if isOnBranch := strings.HasPrefix(commits[0], "c"); err == nil && isOnBranch {
		first, _ := f.read.LoadOrStore(commits[0], statuses[:1])
		statuses = first.([][]forge.Status)
	}
	return statuses, err
}

type seesNewestOnly struct{ forge.Forge }

func (f seesNewestOnly) StatusHistory(ctx context.Context, commit, name string) ([]forge.Status, error) {
	history, err := f.Forge.StatusHistory(ctx, commit, name)
	for i := range history {
		history[i] = history[0]
	}
	return history, err
}

type seesNoRecord struct{ forge.Forge }

func (f seesNoRecord) Statuses(ctx context.Context, commits []string) ([][]forge.Status, error) {
	all, err := f.Forge.Statuses(ctx, commits)
	for i := range all {
		all[i] = slices.DeleteFunc(all[i], func(status forge.Status) bool { return status.Context == applyContext })
	}
	return all, err
}

type seesOneComment struct{ forge.Forge }

func (f seesOneComment) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	comments, err := f.Forge.Comments(ctx, number)
	return comments[:min(len(comments), 1)], err
}

type hidesRefusals struct{ forge.Forge }

func (f hidesRefusals) CreateStatus(ctx context.Context, commit string, status forge.Status) error {
	if err := f.Forge.CreateStatus(ctx, commit, status); status.Context != gateContext {
		return err
	}
	return nil
}

// simulation is one interleaving.
type simulation struct {
	*fixture
	number uint64
	random *rand.Rand
	defect func(forge.Forge) forge.Forge
	start  time.Time
	pulls  []*standin.Pull

	// calm means that no limit, fault or cancellation stands in anybody's way.
	calm, flaky bool
	usedBefore  int
	jobs        []*job
}

// job is one run of verify or of gate, with a client of its own as a process would have.
type job struct {
	name string
	gate *gate.Gate
	// These are those of a verification.
	commit          string
	verdict         verify.Verdict
	readAt, begunAt time.Time
	// result is that of the apply, for a job that records one.
	result evidence.ApplyResult

	cancelled bool
	report    verify.Report
	err       error
}

func simulate(f *fixture, seed uint64, defect func(forge.Forge) forge.Forge) *simulation {
	s := &simulation{fixture: f, number: seed, random: rand.New(rand.NewPCG(seed, 0)), defect: defect}
	s.arrange()
	var running sync.WaitGroup
	// Everything is drawn before anything runs, so that the scheduler has no say in it.
	for i := range 3 + s.random.IntN(2) {
		j := s.newJob(i)
		act := s.choose(j, i)
		startAfter := s.upTo(3 * time.Second)
		// A job that comes after the others has nobody to repair what it leaves.
		if i >= 2 && s.chance(3) {
			startAfter += 30 * time.Second
		}
		ctx, cancel := context.WithCancel(f.Context())
		if !s.calm && s.chance(4) {
			j.cancelled = true
			timer := time.AfterFunc(startAfter+s.upTo(4*time.Second), cancel)
			defer timer.Stop()
		}
		running.Go(func() {
			defer cancel()
			time.Sleep(startAfter)
			act(ctx)
		})
	}
	running.Wait()
	return s
}

func (s *simulation) chance(oneIn int) bool { return s.random.IntN(oneIn) == 0 }

func (s *simulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

// arrange starts from a deployment that passed or failed, with its gates as they should be.
func (s *simulation) arrange() {
	if s.chance(4) {
		s.remote.config = "gate: {grace: 10h}"
	}
	state := "success"
	if s.chance(3) {
		state = "failure"
	}
	s.seed(s.tip(), verifyContext, state)
	for range 2 + s.random.IntN(2) {
		pull := s.openPullRequest(watchedFile)
		s.pulls = append(s.pulls, pull)
		gateState := state
		if s.chance(4) {
			pull.Labels, gateState = []string{overrideLabel}, "success"
		}
		s.seed(pull.Head, gateContext, gateState)
		if s.chance(3) {
			if len(s.remote.queue) > 0 && len(pull.Labels) == 0 && s.remote.config == "" {
				gateState = "pending"
			}
			s.seed(s.enqueue(pull).Head, gateContext, gateState)
		}
	}
	if s.chance(4) {
		s.openPullRequest("README.md")
	}
	time.Sleep(time.Minute)
	s.start = time.Now()

	s.github.NoGraphQL = s.chance(10)
	switch s.random.IntN(6) {
	case 0:
		// This is mostly little enough to run out, and at times enough to open a gate or two.
		s.usedBefore = 1000 - s.random.IntN(40)
		if s.chance(4) {
			s.usedBefore -= reserve
		}
		s.github.Used = s.usedBefore
	case 1:
		s.github.SpendWrites(70+s.random.IntN(10), s.upTo(time.Minute))
	case 2:
		s.github.SpendWrites(488+s.random.IntN(12), 10*time.Minute)
	case 3:
		s.flaky = true
	default:
		s.calm = true
	}
}

// choose draws what a job does. The first two are verifications, since they are what others race.
func (s *simulation) choose(j *job, i int) func(context.Context) {
	pull := s.pulls[s.random.IntN(len(s.pulls))]
	verdicts := []verify.Verdict{
		verify.Pass, verify.Pass, verify.Pass, verify.Fail, verify.Fail, verify.Unknown, verify.Pending,
	}
	j.verdict = verdicts[s.random.IntN(len(verdicts))]
	takes := s.upTo(2 * time.Second)
	results := []evidence.ApplyResult{evidence.ApplyStarted, evidence.ApplySucceeded, evidence.ApplyFailed, evidence.ApplySkipped}
	result := results[s.random.IntN(len(results))]
	record := func(ctx context.Context, commit string, result evidence.ApplyResult) {
		var left evidence.GateRefresh
		j.result = result
		left, j.err = j.gate.Record(ctx, evidence.Record{Commit: commit, Result: result}, "main")
		j.report = verify.Report{Verdict: verify.Pass}.WithGateRefresh(left)
	}
	verifyCommit := func(ctx context.Context, commit string) { s.verify(ctx, j, commit, takes) }
	enforce := func(ctx context.Context, number int, event forge.Event) {
		j.report, j.err = j.gate.Enforce(ctx, number, event)
	}
	actions := []struct {
		name string
		do   func(context.Context)
	}{
		{"merges", func(ctx context.Context) { verifyCommit(ctx, s.merge(watchedFile)) }},
		{"verifies the tip", func(ctx context.Context) { verifyCommit(ctx, s.tip()) }},
		{"verifies the tip", func(ctx context.Context) { verifyCommit(ctx, s.tip()) }},
		{"merges, applies and verifies", func(ctx context.Context) {
			commit := s.merge(watchedFile)
			record(ctx, commit, evidence.ApplyStarted)
			if j.result = evidence.ApplySucceeded; j.verdict == verify.Fail {
				j.result = evidence.ApplyFailed
			}
			verifyCommit(ctx, commit)
		}},
		{"records an apply of the tip", func(ctx context.Context) { record(ctx, s.tip(), result) }},
		{"records an apply of the first commit", func(ctx context.Context) { record(ctx, commitSHA(0), result) }},
		{"verifies the tip, knowing less", func(ctx context.Context) {
			j.verdict = verify.Unknown
			verifyCommit(ctx, s.tip())
		}},
		{"verifies the first commit", func(ctx context.Context) { verifyCommit(ctx, commitSHA(0)) }},
		{"toggles the label", func(ctx context.Context) {
			s.github.Update(func() {
				if len(pull.Labels) > 0 {
					pull.Labels = nil
				} else {
					pull.Labels = []string{overrideLabel}
				}
			})
			enforce(ctx, pull.Number, forge.Event{})
		}},
		{"pushes", func(ctx context.Context) {
			s.github.Update(func() { pull.Head = fmt.Sprintf("d%039x", i) })
			enforce(ctx, pull.Number, forge.Event{})
		}},
		{"queues", func(ctx context.Context) {
			enforce(ctx, 0, forge.Event{QueueEntry: new(s.enqueue(pull))})
		}},
	}
	const verifications = 4
	if i < 2 {
		actions = actions[:verifications]
	}
	action := actions[s.random.IntN(len(actions))]
	j.name += " " + action.name
	return action.do
}

func (s *simulation) verify(ctx context.Context, j *job, commit string, takes time.Duration) {
	j.commit, j.readAt = commit, time.Now()
	publisher := j.gate.NewPublisher(j.result)
	publisher.Begin(ctx, commit, "main")
	j.begunAt = time.Now()
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		j.verdict = verify.Unknown
	}
	r := result("", j.verdict)
	r.ReadAt = j.readAt
	r.Report.Findings = append(r.Report.Findings, verify.Finding{Check: "run", Code: "applied", Verdict: verify.Pass})
	r.Lineage = func(context.Context) (evidence.Lineage, error) { return s.lineage(commit), nil }
	j.report, j.err = publisher.End(ctx, r)
}

func (s *simulation) newJob(i int) *job {
	j := &job{name: fmt.Sprint("job ", i), gate: s.gate(verify.Policy{})}
	j.gate.Links = reporters.Links{RunURL: fmt.Sprint("https://github.test/runs/", i)}
	j.gate.Forge = githubtest.Connect(s, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.carry(w, r, s.draw(i, r.Method+r.URL.Path))
	}))
	if s.defect != nil {
		j.gate.Forge = s.defect(j.gate.Forge)
	}
	j.gate.OpenBase = func(ctx context.Context, _ string) (gate.Base, error) {
		travel := func(ctx context.Context) error {
			return httpx.Sleep(ctx, j.gate.Retry.Clock, latency(s.draw(i, "git")))
		}
		return s.remote.open(ctx, travel)
	}
	s.jobs = append(s.jobs, j)
	return j
}

// draw returns the random numbers for one request. They depend on no other request's.
func (s *simulation) draw(job int, request string) *rand.Rand {
	hash := fnv.New64()
	_, _ = fmt.Fprint(hash, job, request, time.Since(s.start).Nanoseconds())
	return rand.New(rand.NewPCG(s.number, hash.Sum64()))
}

// latency is the time of one leg of a request. A few stall, long enough for another run to overtake.
func latency(random *rand.Rand) time.Duration {
	longest := 100 * time.Millisecond
	if random.IntN(15) == 0 {
		longest = 3 * time.Second
	}
	return time.Duration(1 + random.Int64N(int64(longest)))
}

// carry takes a request to GitHub and back. One that has been sent arrives even if its sender gives up.
func (s *simulation) carry(w http.ResponseWriter, r *http.Request, random *rand.Rand) {
	time.Sleep(latency(random))
	switch fault := random.IntN(20); {
	case s.flaky && fault == 0:
		w.WriteHeader(http.StatusBadGateway)
	case s.flaky && fault == 1:
		s.github.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	default:
		s.github.ServeHTTP(w, r)
	}
	time.Sleep(latency(random))
}

// story says what happened, for a seed that fails.
func (s *simulation) story() string {
	lines := []string{fmt.Sprintf("calm %t, flaky %t, configuration %q", s.calm, s.flaky, s.remote.config)}
	for _, j := range s.jobs {
		line := fmt.Sprintf("%s: cancelled %t, error %v", j.name, j.cancelled, j.err)
		if j.commit != "" {
			line += fmt.Sprintf("; read %s from %s: %s", j.commit, j.readAt.Sub(s.start), j.verdict)
		}
		lines = append(lines, line)
	}
	for _, status := range s.github.Statuses {
		at := status.At.Sub(s.start)
		lines = append(lines, fmt.Sprintf("%s %s %q %s", at, status.Commit, status.Description, status.URL))
	}
	return strings.Join(lines, "\n")
}
