package finding

import (
	"fmt"
)

// Verdict is the outcome of a check. Its zero value is Unknown, so forgetting one never passes.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota
	Fail
	Pending
	Warn
	Pass
	Skipped
)

var verdictNames = [...]string{
	Unknown: "unknown", Fail: "fail", Pending: "pending", Warn: "warn", Pass: "pass", Skipped: "skipped",
}

func (v Verdict) String() string { return verdictNames[v] }

// MarshalText writes the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's name.
func (v *Verdict) UnmarshalText(text []byte) error {
	for verdict, name := range verdictNames {
		if name == string(text) {
			*v = Verdict(verdict)
			return nil
		}
	}
	return fmt.Errorf("%q is not a verdict", text)
}

// ExitCode is the process's exit code for the verdict.
func (v Verdict) ExitCode() int { return [...]int{Fail: 1, Unknown: 2, Pending: 3, Skipped: 0}[v] }

// Blocks reports whether the verdict stops a pipeline.
func (v Verdict) Blocks() bool { return v.ExitCode() != 0 }

// Worse reports whether v is more severe than other. A report takes the most severe verdict of its findings.
func (v Verdict) Worse(other Verdict) bool {
	rank := [...]int{Fail: 0, Unknown: 1, Pending: 2, Warn: 3, Pass: 4, Skipped: 5}
	return rank[v] < rank[other]
}
