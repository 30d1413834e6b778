// Package verify judges evidence. Its functions use no network, disk or clock.
package verify

import (
	"slices"
	"time"
)

// SchemaVersion is the version of the report's JSON form.
const SchemaVersion = 1

// Report is the result of one verification, or one decision of the gate. It holds no secret.
type Report struct {
	SchemaVersion int     `json:"schemaVersion"`
	Verdict       Verdict `json:"verdict"`
	Commit        string  `json:"commit,omitempty"`
	// Name tells environments apart.
	Name       string    `json:"name,omitempty"`
	Branch     string    `json:"branch,omitempty"`
	Workspace  string    `json:"workspace,omitempty"`
	RunURL     string    `json:"runUrl,omitempty"`
	Clusters   []Cluster `json:"clusters,omitempty"`
	CheckedAt  time.Time `json:"checkedAt"`
	ReportOnly bool      `json:"reportOnly,omitempty"`
	// Change is nil when the commit could not be compared with the baseline.
	Change *CommitChange `json:"change,omitempty"`
	// Preview is set for a report of what a commit would do, and nil for one of what it did.
	Preview *Preview `json:"preview,omitempty"`
	// Ignored counts the findings and changes that ignore rules took out.
	Ignored  int      `json:"ignored,omitempty"`
	Findings Findings `json:"findings"`
	// Grants give the rights that the findings lack.
	Grants []Grant `json:"grants,omitempty"`

	waiting   Findings
	awaited   Awaited
	settlesAt time.Time
	untraced  []string
	foundWith []string
}

// Cluster names a cluster that was read.
type Cluster struct {
	Name    string `json:"name"`
	Server  string `json:"server,omitempty"`
	Version string `json:"version,omitempty"`
}

// Grant is YAML for kubectl apply. It gives every right that one cluster refused, and those that the
// refused reads lead to.
type Grant struct {
	Cluster  string `json:"cluster"`
	Manifest string `json:"manifest"`
}

// Right is the right to get and list one kind. Namespace is empty for the whole cluster.
type Right struct {
	Namespace string `json:"namespace,omitempty"`
	Group     string `json:"group,omitempty"`
	Resource  string `json:"resource"`
}

// Finding is one answer of one check.
type Finding struct {
	Check   Check   `json:"check"`
	Code    string  `json:"code"`
	Verdict Verdict `json:"verdict"`
	// Subject is what was checked: a release as NAMESPACE/NAME, another resource by its Terraform
	// address, a commit, a workspace, a node group or a machine.
	Subject string `json:"subject,omitempty"`
	// SubjectKind is "release", "resource" or "add-on" where the subject is one, and Address its place in state.
	SubjectKind string `json:"subjectKind,omitempty"`
	Address     string `json:"address,omitempty"`
	// Object is the Kubernetes object within the subject, as KIND/NAMESPACE/NAME.
	Object  string `json:"object,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Summary string `json:"summary"`
	// Details are further facts, often in another system's words.
	Details []string `json:"details,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Table sets views of one thing side by side. Its first row is the heading.
	Table [][]string `json:"table,omitempty"`
	// Remedy is prose. A line that starts with two spaces is a shell command, or from a line
	// "  ignore:" on, YAML for .rollcall.yaml.
	Remedy string `json:"remedy,omitempty"`
	// Denied is the right whose lack is the finding. The report's Grants give it.
	Denied *Right `json:"denied,omitempty"`
	// CausedBy is the code of the finding that this one follows from.
	CausedBy string `json:"causedBy,omitempty"`
	// CausedBySubject is that finding's subject, where it is another and the code may not tell.
	CausedBySubject string `json:"causedBySubject,omitempty"`
	// Notes say what the finding leaves out.
	Notes      []string    `json:"notes,omitempty"`
	Exemptions []Exemption `json:"exemptions,omitempty"`
	Location   *Location   `json:"location,omitempty"`
	URL        string      `json:"url,omitempty"`
}

// Change is one field that differs. Kind is added, removed or changed.
type Change struct {
	Path     string    `json:"path"`
	Kind     string    `json:"kind"`
	Want     any       `json:"want,omitempty"`
	Got      any       `json:"got,omitempty"`
	Redacted bool      `json:"redacted,omitempty"`
	Manager  string    `json:"manager,omitempty"`
	Time     time.Time `json:"time,omitzero"`
}

// Exemption is a difference that was seen and not counted.
type Exemption struct {
	Object string `json:"object,omitempty"`
	Path   string `json:"path,omitempty"`
	Reason string `json:"reason"`
}

// Location is a line of the repository.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// Findings is in the order of the chain.
type Findings []Finding

// Verdict is the worst of the findings' verdicts. Having none is Unknown.
func (f Findings) Verdict() Verdict {
	if len(f) == 0 {
		return Unknown
	}
	worst := Skipped
	for _, finding := range f {
		if finding.Verdict.Worse(worst) {
			worst = finding.Verdict
		}
	}
	return worst
}

// Where returns the findings that pass a test.
func (f Findings) Where(test func(Finding) bool) Findings {
	return slices.DeleteFunc(slices.Clone(f), func(finding Finding) bool { return !test(finding) })
}

// Waiting returns what a later read could settle. It is empty once something has failed for good.
func (r Report) Waiting() Findings { return r.waiting }

// LeftGatesWrong reports whether publishing a verification failed to bring some pull request's gate up to date.
func (r Report) LeftGatesWrong() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Check == CheckGate })
}
