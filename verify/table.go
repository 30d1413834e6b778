package verify

import (
	"slices"

	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/checks/branch"
	"github.com/rollcall/rollcall/verify/internal/checks/live"
	"github.com/rollcall/rollcall/verify/internal/checks/manifest"
	"github.com/rollcall/rollcall/verify/internal/checks/nodes"
	"github.com/rollcall/rollcall/verify/internal/checks/rancher"
	"github.com/rollcall/rollcall/verify/internal/checks/release"
	"github.com/rollcall/rollcall/verify/internal/checks/rollout"
	"github.com/rollcall/rollcall/verify/internal/checks/run"
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Check is the name of a check.
type Check = finding.Check

// The checks' names.
const (
	CheckBranch   = finding.CheckBranch
	CheckRun      = finding.CheckRun
	CheckRelease  = finding.CheckRelease
	CheckManifest = finding.CheckManifest
	CheckLive     = finding.CheckLive
	CheckRollout  = finding.CheckRollout
	CheckNodes    = finding.CheckNodes
	CheckRancher  = finding.CheckRancher
	CheckGate     = finding.CheckGate
)

// check is one step on the way from a commit to the pods.
type check struct {
	name  Check
	judge func(checks.Input) []*finding.Draft
	// reads is the evidence to read again while one of the check's findings is pending or unknown.
	reads evidencePart
}

// chain lists the checks in the order in which a change travels from git to the pods. Reports use the same order.
var chain = []check{
	{name: CheckBranch, judge: branch.Check, reads: repository},
	{name: CheckRun, judge: run.Check, reads: runs},
	{name: CheckRelease, judge: release.Check, reads: units},
	{name: CheckManifest, judge: manifest.Check, reads: units},
	{name: CheckLive, judge: live.Check, reads: units},
	{name: CheckRollout, judge: rollout.Check, reads: units},
	{name: CheckNodes, judge: nodes.Check, reads: infrastructure},
	{name: CheckRancher, judge: rancher.Check, reads: infrastructure},
}

// Checks lists the checks' names in the order of the chain.
func Checks() []Check {
	names := make([]Check, len(chain))
	for i, c := range chain {
		names[i] = c.name
	}
	return names
}

// position returns a check's index in the chain, or -1.
func position(name Check) int {
	return slices.IndexFunc(chain, func(c check) bool { return c.name == name })
}
