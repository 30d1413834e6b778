package scaffold

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/sources/layout"
)

// text collects the lines of the summary.
type text struct{ strings.Builder }

// line adds a line. Whatever the repository has put into it cannot control the terminal.
func (t *text) line(format string, args ...any) {
	t.WriteString(prose.Sanitize(fmt.Sprintf(format, args...)) + "\n")
}

// Findings describes the targets, and the directories that were left out.
func (p *Plan) Findings() string {
	var out text
	if ready := where(p.Targets, func(t *target) bool { return t.Obstacle() == "" }); len(ready) > 0 {
		out.line("Found %s on the branch %s:", prose.Count(len(ready), "target"), p.Branch)
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		for _, t := range ready {
			_, _ = fmt.Fprintf(table, "  %s\t%s\t%s\n", t.Name, prose.Sanitize(t.Dir), prose.Sanitize(t.appliedBy())) // a Builder cannot fail
		}
		_ = table.Flush()
	}
	if incomplete := where(p.deploying(), func(t *target) bool { return t.Obstacle() != "" }); len(incomplete) > 0 {
		out.line("Found %s whose state the repository does not show.", prose.Count(len(incomplete), "target"))
	}
	var uncertain []string
	for _, t := range where(p.Targets, func(t *target) bool { return t.Uncertain }) {
		uncertain = append(uncertain, t.Dir)
	}
	byReason := map[layout.Reason][]string{}
	for _, omission := range p.repository.Omitted {
		byReason[omission.Reason] = append(byReason[omission.Reason], omission.Dir)
		if omission.Reason == layout.Unreadable {
			out.line("Left out, because it cannot be read: %s: %s", omission.Dir, omission.Detail)
		}
	}
	for _, group := range []struct {
		why  string
		dirs []string
		// limit is how many of the directories are named.
		limit int
	}{
		{"with nothing that deploys to a cluster", byReason[layout.NoCluster], 50},
		{"unless a module from outside the repository deploys to a cluster", slices.Compact(uncertain), 50},
		{"because another directory has the same state", byReason[layout.SharedState], 50},
		{"as modules or shared code", byReason[layout.Module], 5},
		{"as examples or tests", byReason[layout.Example], 5},
	} {
		if len(group.dirs) > 0 {
			out.line("Left out, %s: %s", group.why, prose.ListUpTo(group.dirs, group.limit))
		}
	}
	return out.String()
}

// appliedBy says what applies a target.
func (t *target) appliedBy() string {
	switch {
	case len(t.AppliedBy) > 0:
		return "applied by " + t.AppliedBy[0].Workflow.File
	case t.InAtlantis:
		return "applied by Atlantis"
	case t.State.Backend == "cloud":
		return "applied by HCP Terraform"
	}
	return "apply not identified"
}

// Summary says what became of the files, and lists the steps that are left.
func (p *Plan) Summary(files []File) string {
	var out text
	for _, file := range files {
		out.line(map[Outcome]string{
			Written:   "Wrote %s",
			Unchanged: "Left %s, which is up to date",
			Kept:      "Left %s, which exists and differs. To get a new one, move it away and run this again.",
		}[file.Outcome], file.Name)
	}
	out.line("")
	out.line("What is left to do:")
	for i, step := range p.steps(files) {
		out.line("%2d. %s", i+1, step[0])
		for _, more := range step[1:] {
			out.line("      %s", more)
		}
	}
	p.suggestRecords(&out)
	return out.String()
}

// suggestRecords shows the steps that would record an apply. Each names its target, because a record with no name would claim
// the apply of every target.
func (p *Plan) suggestRecords(out *text) {
	if len(p.ApplyingWorkflows()) == 0 {
		return
	}
	byJob := map[string][]string{}
	for _, t := range p.deploying() {
		for _, job := range t.AppliedBy {
			place := job.Workflow.File + ", job " + job.ID
			byJob[place] = append(byJob[place], t.Name)
		}
	}
	out.line("")
	out.WriteString(`Optional: state cannot prove a change that depends on a secret, but a record of the apply can. Put these steps around
each step that applies one whole target, give that step the id apply, and give its job the permissions contents: read,
pull-requests: read and statuses: write.
      - uses: ` + action + `
        with: {command: record, name: NAME, apply-result: started}
      - uses: ` + action + `
        if: ${{ always() }}
        with: {command: record, name: NAME, apply-result: "${{ steps.apply.outcome }}"}
`)
	for _, place := range slices.Sorted(maps.Keys(byJob)) {
		out.line("  NAME in %s: %s", place, strings.Join(byJob[place], ", "))
	}
}
