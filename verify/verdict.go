package verify

import (
	"github.com/rollcall/rollcall/verify/internal/finding"
)

// Verdict is the outcome of a check. Its zero value is Unknown, so forgetting one never passes.
// It has the methods String, MarshalText, UnmarshalText, ExitCode, Blocks and Worse.
type Verdict = finding.Verdict

// The verdicts.
const (
	Unknown = finding.Unknown
	Fail    = finding.Fail
	Pending = finding.Pending
	Warn    = finding.Warn
	Pass    = finding.Pass
	Skipped = finding.Skipped
)

// Codes lists every finding code.
func Codes() []string { return finding.Codes() }
