package evidence

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Release is one Helm release, from Terraform's intent down to its pods.
type Release struct {
	Namespace, Name string
	Cluster         *Cluster
	// InState is nil when releases were chosen without a state.
	InState *ReleaseInState
	Block   *Block
	// Configured is nil unless state was compared with the configuration.
	Configured *ConfiguredResource
	// WriteOnly holds the names in the configuration's set_wo, which state lacks. A name that could
	// not be evaluated is "".
	WriteOnly Fetched[[]string]
	// Problem says why Helm's records could not be read.
	Problem *Problem
	// Revisions is newest first. It holds the recent ones, not the whole history.
	Revisions []*Revision
	Render    Render
	// Trace is nil until a report has needed it.
	Trace *Trace
	// Live holds the objects of the newest revision and of the recent ones before it.
	Live map[Ref]*LiveObject
}

// ID is NAMESPACE/NAME.
func (r *Release) ID() string { return r.Namespace + "/" + r.Name }

// Newest returns the newest revision, or nil when Helm has no record.
func (r *Release) Newest() *Revision {
	if len(r.Revisions) == 0 {
		return nil
	}
	return r.Revisions[0]
}

// Installed reports whether Helm's records were read and show a release that is not uninstalled.
func (r *Release) Installed() bool {
	return r.Problem == nil && r.Newest() != nil && r.Newest().Status != "uninstalled"
}

// Before returns the last revision before rev that was applied in full, or nil.
func (r *Release) Before(rev *Revision) *Revision {
	for _, earlier := range r.Revisions {
		if earlier.Number < rev.Number && earlier.Applied() {
			return earlier
		}
	}
	return nil
}

// Block is where a release is written in the Terraform configuration.
type Block struct {
	File string
	Line int
	// Version is the chart version, where the block pins one that no other input could have replaced.
	Version string
}

// Revision is one of Helm's records.
type Revision struct {
	Number              int
	Status, Description string
	// Created is by the API server's clock, and so compares with pods' times.
	Created       time.Time
	FirstDeployed time.Time
	Install       bool
	// ServerSide means that Helm 4 applied it on the server.
	ServerSide bool
	// Writer is the field manager that created the record, if the API server kept that.
	Writer string

	Chart, ChartVersion string
	Values              map[string]any
	Objects             Objects
	Hooks               Objects
}

// Applied reports whether Helm applied the revision in full.
func (r *Revision) Applied() bool { return r.Status == "deployed" || r.Status == "superseded" }

// OutsideTerraform reports whether the record is known to have been written by another program
// than Terraform's provider.
func (r *Revision) OutsideTerraform() bool {
	return r.Writer != "" && !strings.HasPrefix(r.Writer, "terraform-provider-")
}

// ByTerraform reports whether the record is known to have been written by Terraform's provider.
func (r *Revision) ByTerraform() bool { return r.Writer != "" && !r.OutsideTerraform() }

// Config returns a ConfigMap or Secret of the revision, which may be a hook, or nil.
func (r *Revision) Config(ref Ref) map[string]any {
	if body := r.Objects.Body(ref); body != nil {
		return body
	}
	return r.Hooks.Body(ref)
}

var rollback = regexp.MustCompile(`^Rollback to (\d+)`)

// Restored returns the number of the revision that a rollback restored, or 0 if rev is no rollback.
// Its description is not enough: the provider repeats an imported release's on every later revision.
func (r *Release) Restored(rev *Revision) int {
	match := rollback.FindStringSubmatch(rev.Description)
	if match == nil {
		return 0
	}
	// The provider rolls back only an atomic upgrade that has failed.
	previous := r.revision(rev.Number - 1)
	if rev.ByTerraform() && (previous == nil || previous.Applied()) {
		return 0
	}
	number, _ := strconv.Atoi(match[1])
	if target := r.revision(number); target != nil && !rev.copies(target) {
		return 0
	}
	return number
}

func (r *Release) revision(number int) *Revision {
	for _, revision := range r.Revisions {
		if revision.Number == number {
			return revision
		}
	}
	return nil
}

func (r *Revision) copies(other *Revision) bool {
	return r.ChartVersion == other.ChartVersion && reflect.DeepEqual(r.Values, other.Values)
}
