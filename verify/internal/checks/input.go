// Package checks holds what every check is given. Each check is a package beneath it, with one
// function, Check, that uses no network, disk or clock and changes nothing in its Input.
package checks

import (
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/identity"
)

// Options is the part of the user's policy that the checks themselves need.
type Options struct {
	// Name is the environment's, and may be empty.
	Name string
	// ExpectRollout holds globs of the units whose pods the commit must have replaced.
	ExpectRollout []string
	// NodeGrace is how long nodes and machines may be in flux before that is a failure.
	NodeGrace time.Duration
	// Settle is how long new pods must stay up, unless Deadline is zero because nobody waits.
	Settle   time.Duration
	Deadline time.Time
}

// Input is the evidence, with what is derived from it once for all checks.
type Input struct {
	*evidence.Evidence
	Options
	// Deployed is every unit that has desired objects.
	Deployed []*evidence.Unit
	Identity identity.Result

	resources map[string]*evidence.Unit
}

// NewInput derives the checks' input from the evidence.
func NewInput(ev *evidence.Evidence, options Options) Input {
	in := Input{Evidence: ev, Options: options, Deployed: ev.Units(), Identity: identity.Resolve(ev)}
	in.resources = make(map[string]*evidence.Unit, len(ev.Resources))
	for _, unit := range ev.Resources {
		in.resources[unit.Address] = unit
	}
	return in
}

// EachUnit runs a check on each deployed unit that was read from its own cluster.
func (in Input) EachUnit(check func(Input, *evidence.Unit) []*finding.Draft) []*finding.Draft {
	var drafts []*finding.Draft
	for _, unit := range in.Deployed {
		if in.Identity.Misplaced(unit) {
			continue
		}
		for _, d := range check(in, unit) {
			// Rights that were granted for the releases need not reach the other resources' kinds.
			if d.Denied != nil && d.Is(finding.Unreadable) && in.resources[unit.Address] == unit {
				d.Code, d.Verdict = finding.RightMissing, finding.RightMissing.Verdict
			}
			drafts = append(drafts, d.About(unit))
		}
	}
	if len(drafts) == 0 {
		return finding.List(finding.NotChecked.New("there is nothing deployed to check"))
	}
	return drafts
}

// ReleaseOf returns the release that state holds for a declaration, or nil.
func (in Input) ReleaseOf(declared *evidence.ConfiguredResource) *evidence.Release {
	if at := slices.IndexFunc(in.Releases, func(r *evidence.Release) bool { return r.Configured == declared }); at >= 0 {
		return in.Releases[at]
	}
	return nil
}

// ResourceOf is ReleaseOf for any other declaration.
func (in Input) ResourceOf(declared *evidence.ConfiguredResource) *evidence.Unit {
	if declared.Type == "" {
		return nil
	}
	return in.resources[declared.Address]
}

// FindRun returns the newest run that passes a test, or nil.
func (in Input) FindRun(test func(*evidence.TerraformRun) bool) *evidence.TerraformRun {
	if at := slices.IndexFunc(in.Run.Runs, test); at >= 0 {
		return in.Run.Runs[at]
	}
	return nil
}

// ConvergedRun returns the last run that left the workspace matching its configuration, or nil.
func (in Input) ConvergedRun() *evidence.TerraformRun {
	return in.FindRun((*evidence.TerraformRun).Converged)
}

// Ago says how long before the evidence was read something happened.
func (in Input) Ago(t time.Time) string { return prose.Duration(in.Now.Sub(t)) + " ago" }

// HasCommit reports whether a run's configuration contains the commit under test. The run may be nil.
func HasCommit(run *evidence.TerraformRun) bool {
	return run != nil && run.Source != nil && run.Source.Contains
}

// Matches reports whether a user's glob takes in a name. An empty pattern is no condition. A name
// always matches itself, since the brackets of a Terraform address would read as a glob.
func Matches(pattern, name string) bool {
	if pattern == "" || pattern == name {
		return true
	}
	matched, _ := doublestar.Match(pattern, name)
	return matched && name != ""
}

// OlderModuleNotes says which modules state has an older version of than the next init will take.
func (in Input) OlderModuleNotes() []string {
	var notes []string
	for _, module := range in.Configuration.OlderModules {
		notes = append(notes, module.String())
	}
	return notes
}
