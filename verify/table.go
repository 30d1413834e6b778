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

// The checks' names. The report's schema lists them, so they are a closed set.
const (
	checkBranch   = "branch"
	checkRun      = "run"
	checkRelease  = "release"
	checkManifest = "manifest"
	checkLive     = "live"
	checkRollout  = "rollout"
	checkNodes    = "nodes"
	checkRancher  = "rancher"
	checkGate     = "gate"
)

// check is one link of the chain.
type check struct {
	name  string
	judge func(checks.Input) []*finding.Draft
	// reads is the evidence to read again while one of its findings is pending or unknown.
	reads part
}

// chain is the checks, in the order of the report.
var chain = []check{
	{name: checkBranch, judge: branch.Check, reads: repository},
	{name: checkRun, judge: run.Check, reads: runs},
	{name: checkRelease, judge: release.Check, reads: units},
	{name: checkManifest, judge: manifest.Check, reads: units},
	{name: checkLive, judge: live.Check, reads: units},
	{name: checkRollout, judge: rollout.Check, reads: units},
	{name: checkNodes, judge: nodes.Check, reads: infrastructure},
	{name: checkRancher, judge: rancher.Check, reads: infrastructure},
}

// Checks lists the checks' names in the order of the chain.
func Checks() []string {
	names := make([]string, len(chain))
	for i, c := range chain {
		names[i] = c.name
	}
	return names
}

// position returns a check's index in the chain, or -1.
func position(name string) int {
	return slices.IndexFunc(chain, func(c check) bool { return c.name == name })
}
