// Package verify turns evidence, which package sources collects, into a report. It uses no network, disk or clock, so the
// same evidence always gives the same report.
//
// Start with Judge, which verifies a merged commit. It runs the checks in table.go, adjusts their draft findings by the
// user's Policy, links consequences to their causes, and redacts secrets. JudgePreview does the same for a commit that is
// not merged yet, and Gate decides whether a pull request may merge.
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
	// CommitTitle is the first line of the commit's message, and CommitAuthor is its author's name.
	CommitTitle  string `json:"commitTitle,omitempty"`
	CommitAuthor string `json:"commitAuthor,omitempty"`
	// Name identifies the environment, if the repository deploys to several.
	Name      string `json:"name,omitempty"`
	Branch    string `json:"branch,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// RunURL is the page of the HCP Terraform run that the verdict is about: the one that applied the commit, is to apply it, or failed to.
	RunURL     string    `json:"runUrl,omitempty"`
	Clusters   []Cluster `json:"clusters,omitempty"`
	CheckedAt  time.Time `json:"checkedAt"`
	ReportOnly bool      `json:"reportOnly,omitempty"`
	// Untouched means that no commit since the baseline, up to the verified one, changed a watched file. Otherwise ChangedBy
	// lists those that did, newest first. Neither is set if that is not known.
	Untouched bool     `json:"untouched,omitempty"`
	ChangedBy []string `json:"changedBy,omitempty"`
	// Drift is set if every failure is drift. Otherwise Origin is set if the failure began with an earlier commit.
	Drift  *Drift  `json:"drift,omitempty"`
	Origin *Origin `json:"origin,omitempty"`
	// Change is nil when the commit could not be compared with the baseline.
	Change *CommitChange `json:"change,omitempty"`
	// Preview is set in the report of a preview, and nil in the report of a verification.
	Preview *Preview `json:"preview,omitempty"`
	// Ignored counts the findings and drifts that ignore rules removed.
	Ignored  int      `json:"ignored,omitempty"`
	Findings Findings `json:"findings"`
	// Releases says what each Helm release runs. It is set only in the reports of the service.
	Releases []Release `json:"releases,omitempty"`
	// Grants holds the RBAC manifests that would give rollcall the permissions it was denied.
	Grants []Grant `json:"grants,omitempty"`
	// Targets is set in the report of several targets, and holds the report of each.
	Targets []Report `json:"targets,omitempty"`

	// The methods Waiting, Awaited, SettlesAt, Untraced, FoundWith and WasProven return these fields.
	waiting   Findings
	awaited   Awaited
	settlesAt time.Time
	untraced  []string
	foundWith []string
	wasProven bool
	// service is Policy.Service.
	service *Service
}

// Cluster names a cluster that was read.
type Cluster struct {
	Name    string `json:"name"`
	Server  string `json:"server,omitempty"`
	Version string `json:"version,omitempty"`
}

// Grant is an RBAC manifest for kubectl apply. It gives every permission that one cluster denied, and the permissions that
// rollcall would need next.
type Grant struct {
	Cluster  string `json:"cluster"`
	Manifest string `json:"manifest"`
}

// Right is the permission to get and list one resource type. Namespace is empty if the permission is cluster-wide.
type Right struct {
	Namespace string `json:"namespace,omitempty"`
	Group     string `json:"group,omitempty"`
	Resource  string `json:"resource"`
}

// Finding is one result of one check.
type Finding struct {
	Check   Check   `json:"check"`
	Code    string  `json:"code"`
	Verdict Verdict `json:"verdict"`
	// Target is set in the report of several targets, and names the one that the finding is about.
	Target string `json:"target,omitempty"`
	// Subject is what was checked: a release as NAMESPACE/NAME, another resource by its Terraform
	// address, a commit, a workspace, a node group or a machine.
	Subject string `json:"subject,omitempty"`
	// SubjectKind is "release", "resource" or "add-on" if the subject is one of those. Address is then its Terraform
	// address.
	SubjectKind string `json:"subjectKind,omitempty"`
	Address     string `json:"address,omitempty"`
	// Object is the Kubernetes object within the subject, as KIND/NAMESPACE/NAME.
	Object  string `json:"object,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Summary string `json:"summary"`
	// Details are further facts, often in another system's words.
	Details []string `json:"details,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Table compares what several systems say about one thing. Its first row is the heading.
	Table [][]string `json:"table,omitempty"`
	// Remedy says how to fix the finding. A line that starts with two spaces is a shell command. If such a line is
	// "ignore:", it and the lines after it are YAML for .rollcall.yaml instead.
	Remedy string `json:"remedy,omitempty"`
	// Denied is the missing permission that caused the finding. Report.Grants has a manifest that gives it.
	Denied *Right `json:"denied,omitempty"`
	// CausedBy is the code of the finding that this one follows from.
	CausedBy string `json:"causedBy,omitempty"`
	// CausedBySubject is the subject of the causing finding. It is set only if that differs from this finding's subject.
	CausedBySubject string `json:"causedBySubject,omitempty"`
	// Drift means that the finding blocks because of a change that something other than the apply made.
	Drift bool `json:"drift,omitempty"`
	// Notes give caveats, such as what was not checked.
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

// Exemption is a difference that was seen but does not count as drift.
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

// Findings is a list of findings, in the order in which the checks run.
type Findings []Finding

// Verdict returns the worst of the findings' verdicts, or Unknown if there are no findings.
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

// Waiting returns the pending findings, which a later read could resolve. It is empty once something has failed.
func (r Report) Waiting() Findings { return r.waiting }

// LeftGatesWrong reports whether publishing a verification failed to bring some pull request's gate up to date.
func (r Report) LeftGatesWrong() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Check == CheckGate })
}
