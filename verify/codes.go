package verify

import "github.com/rollcall/rollcall/verify/internal/finding"

// Code is a kind of finding. A Finding holds only its name, which is what the JSON report shows.
type Code = finding.Code

// The codes that reporters treat specially.
var (
	CodeIgnored         = finding.Ignored
	CodeNotPreviewed    = finding.NotPreviewed
	CodeNotVerified     = finding.NotVerified
	CodeRolledOut       = finding.RolledOut
	CodeRunNotStarted   = finding.RunNotStarted
	CodeRunNotTriggered = finding.RunNotTriggered
	CodeTagsNotResolved = finding.TagsNotResolved
)

// The reasons of the gate's decisions.
var (
	CodeGateOpen      = finding.GateOpen
	CodeNotAffected   = finding.NotAffected
	CodeOverridden    = finding.Overridden
	CodeWithinGrace   = finding.WithinGrace
	CodeDeployPending = finding.DeployPending
	CodeQueuedBehind  = finding.QueuedBehind
	CodeDeployStale   = finding.DeployStale
	CodeDeployFailed  = finding.DeployFailed
	CodeDrifted       = finding.Drifted
	CodeDeployUnknown = finding.DeployUnknown
	CodeNeverVerified = finding.NeverVerified
)

// Is reports whether the finding has the code.
func (f Finding) Is(code Code) bool { return f.Code == code.Name }
