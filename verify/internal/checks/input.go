// Package checks defines Input, which every check receives, and the helpers that several checks share.
//
// Each check is a package beneath this one. In the order in which a change travels, they are branch, run, release,
// manifest, live and rollout, followed by nodes and rancher for the machines that the pods run on. Packages gate and
// preview judge pull requests. Start reading a check at its function Check, which turns evidence into drafts of
// findings. A check uses no network, disk or clock, and does not modify its Input.
package checks

import (
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/identity"
)

// Options is the part of the user's policy that the checks themselves need.
type Options struct {
	// Name is the name of the environment (--name). It may be empty.
	Name string
	// ExpectRollout holds the globs of --expect-rollout. The commit must have replaced the pods of each unit that
	// matches.
	ExpectRollout []string
	// NodeGrace is how long nodes and machines may take to converge before that counts as a failure. It also applies to
	// an EKS add-on that only lacks replicas.
	NodeGrace time.Duration
	// Settle is how long new pods must stay up before their rollout passes.
	Settle time.Duration
	// Deadline is when the caller stops waiting. It is zero if the caller does not wait, and Settle then delays no
	// verdict.
	Deadline time.Time
}

// Input is the evidence and the options, together with a few facts that are derived once for all checks.
type Input struct {
	*evidence.Evidence
	Options
	// Deployed lists every unit that has a manifest to compare with the cluster.
	Deployed []*evidence.Unit
	// Identity says which units were read from a cluster that does not seem to be theirs.
	Identity identity.Result

	// resources indexes the units that are not Helm releases by their Terraform address.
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

// EachUnit runs a check on all deployed units concurrently, and attributes the drafts to that unit. It skips a unit that was read
// from the wrong cluster or that collides with another release. If there are no drafts, it returns one that says so.
func (in Input) EachUnit(check func(Input, *evidence.Unit) []*finding.Draft) []*finding.Draft {
	var drafts []*finding.Draft
	units := slices.DeleteFunc(slices.Clone(in.Deployed), in.Identity.Misplaced)
	for i, found := range parallel.Map(units, func(unit *evidence.Unit) []*finding.Draft { return check(in, unit) }) {
		unit := units[i]
		for _, d := range found {
			// Permissions that were granted for the Helm releases may not cover the kinds that other resources write. A
			// denied read of such a resource is therefore reported as a missing permission.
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

// ReleaseOf returns the release in state that belongs to a configured helm_release, or nil.
func (in Input) ReleaseOf(configured *evidence.ConfiguredResource) *evidence.Release {
	if at := slices.IndexFunc(in.Releases, func(r *evidence.Release) bool { return r.Configured == configured }); at >= 0 {
		return in.Releases[at]
	}
	return nil
}

// ResourceOf returns the unit in state that belongs to a configured resource other than a helm_release, or nil.
func (in Input) ResourceOf(configured *evidence.ConfiguredResource) *evidence.Unit {
	if configured.Type == "" {
		return nil
	}
	return in.resources[configured.Address]
}

// FindRun returns the newest HCP Terraform run for which test is true, or nil.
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

// Ago formats a time relative to when the evidence was read, as in "5m ago".
func (in Input) Ago(t time.Time) string { return prose.Duration(in.Now.Sub(t)) + " ago" }

// HasCommit reports whether a run's configuration contains the commit under test. The run may be nil.
func HasCommit(run *evidence.TerraformRun) bool {
	return run != nil && run.Source != nil && run.Source.Contains
}

// Matches reports whether a name matches a user's glob. An empty pattern matches every name. A name always matches
// itself, because the brackets in an address such as helm_release.app[0] would otherwise be read as glob syntax.
func Matches(pattern, name string) bool {
	if pattern == "" || pattern == name {
		return true
	}
	matched, _ := doublestar.Match(pattern, name)
	return matched && name != ""
}

// OlderModuleNotes returns a note for each module that was applied at an older version than the next `terraform init`
// will download.
func (in Input) OlderModuleNotes() []string {
	var notes []string
	for _, module := range in.Configuration.OlderModules {
		notes = append(notes, module.String())
	}
	return notes
}
