package verify

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/internal/evidence"
)

// Policy is the user's say in how evidence is judged.
type Policy struct {
	Name               string
	Strict, ReportOnly bool
	// Narrowed means that --release was given, so a rule for a state's other releases may match nothing.
	Narrowed      bool
	ExpectRollout []string
	// NodeGrace is how long nodes and machines may be in flux before that is a failure.
	NodeGrace time.Duration
	Ignore    []config.Rule
	WarnOnly  []string
	// GateGrace is how long a merged change may stay undeployed before the gate closes.
	GateGrace time.Duration
}

// judge is what every check is given.
type judge struct {
	*evidence.Evidence
	policy Policy
	// misplaced holds the releases that were looked for in a cluster that is not theirs.
	misplaced map[*evidence.Release]bool
}

// checks is the chain, in order.
var checks = []struct {
	name string
	run  func(*judge) []*draft
}{
	{checkBranch, (*judge).branch},
	{checkRun, (*judge).run},
	{checkRelease, (*judge).releases},
	{checkManifest, perRelease((*judge).manifest)},
	{checkLive, perRelease((*judge).live)},
	{checkRollout, (*judge).rollouts},
	{checkNodes, (*judge).nodes},
	{checkRancher, (*judge).rancher},
}

// Checks lists the checks' names in the order of the chain.
func Checks() []string {
	names := make([]string, len(checks))
	for i, check := range checks {
		names[i] = check.name
	}
	return names
}

// Judge runs every check on the evidence.
func Judge(ev *evidence.Evidence, policy Policy) Report {
	j := &judge{Evidence: ev, policy: policy, misplaced: map[*evidence.Release]bool{}}
	var drafts []*draft
	for _, check := range checks {
		for _, d := range check.run(j) {
			d.Check = check.name
			drafts = append(drafts, d)
		}
	}
	report := j.header()
	drafts, report.Ignored = j.applyRules(drafts)
	j.linkCauses(drafts)
	order := Checks()
	slices.SortStableFunc(drafts, func(a, b *draft) int {
		return cmp.Compare(slices.Index(order, a.Check), slices.Index(order, b.Check))
	})
	report.Findings = publish(ev, drafts)
	report.settle(policy)
	return report
}

// perRelease runs a check on each release that Helm has, in the cluster where it belongs.
func perRelease(check func(*judge, *evidence.Release) []*draft) func(*judge) []*draft {
	return func(j *judge) []*draft {
		var drafts []*draft
		for _, release := range j.Releases {
			if !release.Installed() || j.misplaced[release] {
				continue
			}
			for _, d := range check(j, release) {
				drafts = append(drafts, d.about(release))
			}
		}
		if len(drafts) == 0 {
			return []*draft{codeSkipped.say("there is no release to look at")}
		}
		return drafts
	}
}

func (j *judge) header() Report {
	report := Report{Commit: j.Branch.Commit, Branch: clean(j.Branch.Name), CheckedAt: j.Now.UTC()}
	if workspace := j.Run.Workspace; workspace.Name != "" {
		report.Workspace = clean(workspace.Organization + "/" + workspace.Name)
	}
	if run := j.converged(); run != nil {
		report.RunURL = clean(run.URL)
	}
	for _, cluster := range j.Clusters {
		if cluster.Name != "" {
			report.Clusters = append(report.Clusters, Cluster{Name: clean(cluster.Name), Server: clean(cluster.Server), Version: clean(cluster.Version)})
		}
	}
	return report
}

// settle applies the policy to the verdicts. It notes first what is worth waiting for, because a
// check that only warns should still get the time to pass.
func (r *Report) settle(policy Policy) {
	r.SchemaVersion, r.Name, r.ReportOnly = SchemaVersion, policy.Name, policy.ReportOnly
	lenient := func(f Finding) bool { return slices.Contains(policy.WarnOnly, f.Check) }
	if !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Verdict == Fail && !lenient(f) }) {
		r.waiting = r.Findings.Where(func(f Finding) bool { return f.Verdict == Pending })
	}
	for i := range r.Findings {
		finding := &r.Findings[i]
		// Only warning about a blind look would turn it green.
		if lenient(*finding) && (finding.Verdict == Fail || finding.Verdict == Pending) {
			finding.Verdict = Warn
		}
		if policy.Strict && finding.Verdict == Warn {
			finding.Verdict = Fail
		}
	}
	r.Verdict = r.Findings.Verdict()
}

// Interrupted marks a report as cut short. What was found so far stands, but it cannot pass.
func (r Report) Interrupted(why string) Report {
	stopped := codeStopped.say("%s, so this report is partial", why).mend("Run rollcall again.").Finding
	stopped.Check = checkRollout
	if open := r.Findings.Where(func(f Finding) bool { return f.Verdict.Blocks() }); len(open) > 0 {
		stopped.Check = open[0].Check
	}
	at := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Check == stopped.Check })
	r.Findings = slices.Insert(slices.Clone(r.Findings), max(at, 0), stopped)
	r.Verdict, r.waiting = r.Findings.Verdict(), nil
	return r
}
