package evidence

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Release is everything that is known about one Helm release: what the configuration and state say, the revisions that
// Helm stored, and the live objects.
type Release struct {
	Namespace, Name string
	Cluster         *Cluster
	// InState is the release's helm_release in state. It is nil when rollcall runs with --release and no state.
	InState *ReleaseInState
	// Block is where the configuration declares the release, or nil.
	Block *Block
	// Configured is nil unless state was compared with the configuration.
	Configured *ConfiguredResource
	// WriteOnly holds the names of the values that set_wo sets. They come from the configuration, because state does
	// not record them. A name that could not be evaluated is "".
	WriteOnly Fetched[[]string]
	// Problem says why Helm's records could not be read.
	Problem *Problem
	// Revisions holds the recent revisions, newest first. It is not the whole history.
	Revisions []*Revision
	// OnlyListed means that a preview has read just the labels of Helm's records, because the apply leaves the release alone.
	// Revisions then has only the number and the status of the newest, and there are no objects.
	OnlyListed bool
	// Render compares the newest revision's manifest with what the chart renders from Terraform's values.
	Render Render
	// Trace records which fields were made from secrets. It is nil until a report needs it.
	Trace *Trace
	// Live holds the cluster's copy of each object in Revisions.
	Live map[Ref]*LiveObject
}

// ID returns NAMESPACE/NAME.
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

// Block is a location in the Terraform configuration, usually the first line of a resource block.
type Block struct {
	File string
	Line int
	// Version is the chart version that a helm_release block sets. It is empty unless it can be trusted over the
	// version in state, which Terraform refreshes from the cluster.
	Version string
}

// Revision is one revision of a release, as Helm stored it in the cluster.
type Revision struct {
	Number              int
	Status, Description string
	// Created is when the revision was stored. It comes from the API server's clock, so it can be compared with the
	// creation times of pods.
	Created       time.Time
	FirstDeployed time.Time
	// Install means that the revision was made by an install, and not by an upgrade or a rollback.
	Install bool
	// ServerSide means that Helm 4 wrote the revision's objects with server-side apply.
	ServerSide bool
	// Writer is the field manager that created Helm's record of the revision. It shows which program made the revision,
	// and is empty if the API server did not keep it.
	Writer string

	Chart, ChartVersion string
	Values              map[string]any
	Objects             Objects
	Hooks               Objects
}

// Applied reports whether Helm applied the revision in full.
func (r *Revision) Applied() bool { return r.Status == "deployed" || r.Status == "superseded" }

// OutsideTerraform reports whether the revision is known to have been made by a program other than Terraform, such as
// the helm command. If Writer is empty, both OutsideTerraform and ByTerraform are false.
func (r *Revision) OutsideTerraform() bool {
	return r.Writer != "" && !strings.HasPrefix(r.Writer, "terraform-provider-")
}

// ByTerraform reports whether the revision is known to have been made by Terraform's provider.
func (r *Revision) ByTerraform() bool { return r.Writer != "" && !r.OutsideTerraform() }

// Config returns the content of a ConfigMap or Secret among the revision's objects or hooks, or nil.
func (r *Revision) Config(ref Ref) map[string]any {
	if body := r.Objects.Body(ref); body != nil {
		return body
	}
	return r.Hooks.Body(ref)
}

var rollback = regexp.MustCompile(`^Rollback to (\d+)`)

// Restored returns the number of the revision that rev rolled back to, or 0 if rev is not a rollback. The description
// "Rollback to N" is not enough to tell, because the provider copies the description of an imported release to every
// later revision.
func (r *Release) Restored(rev *Revision) int {
	match := rollback.FindStringSubmatch(rev.Description)
	if match == nil {
		return 0
	}
	// The provider rolls back only after an atomic upgrade has failed.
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

// copies reports whether two revisions have the same chart version and values.
func (r *Revision) copies(other *Revision) bool {
	return r.ChartVersion == other.ChartVersion && reflect.DeepEqual(r.Values, other.Values)
}
