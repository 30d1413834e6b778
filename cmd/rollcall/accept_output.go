package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// printAcceptance says which rules were added to a file, and what is left. environment may be empty.
func printAcceptance(w io.Writer, environment, file string, added []verify.Proposal, after verify.Acceptance) error {
	var out strings.Builder
	line := func(indent int, format string, args ...any) {
		out.WriteString(strings.Repeat("  ", indent) + reporters.Line(fmt.Sprintf(format, args...)) + "\n")
	}
	if environment != "" {
		environment += ": "
	}
	if len(added) == 0 {
		line(0, "%sNo rule was added to %s.", environment, file)
	} else {
		line(0, "%sAdded %s to %s, to expire after %s:", environment, prose.Count(len(added), "rule"), file, added[0].Rule.LastDay())
	}
	for _, each := range added {
		line(1, "%s, %s", strings.TrimSpace(each.Object+" "+each.Path), describePin(each.Rule))
	}
	if len(after.Left) > 0 {
		line(0, "Not accepted:")
	}
	for _, left := range after.Left {
		f := left.Finding
		if left.Path != "" {
			line(1, "%s %s: %s %s", f.Verdict, f.Code, f.Object, left.Path)
		} else {
			line(1, "%s %s: %s", f.Verdict, strings.TrimSpace(f.Code+" "+cmp.Or(f.Object, f.Subject)), f.Summary)
		}
		line(2, "%s", left.Why)
	}
	if len(after.Left) > 0 {
		line(0, "The verdict is now %s. `rollcall verify` has the details and the remedies.", after.Verdict)
	} else {
		line(0, "The verdict is now %s.", after.Verdict)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func describePin(rule verify.IgnoreRule) string {
	switch {
	case rule.Value == nil:
		return "until its next write (the value is not in the rule)"
	case rule.Value.Value == nil:
		return "while it is absent"
	}
	return "while it keeps its value"
}
