package evidence

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/secrecy"
)

const helmReleaseAnnotation = "meta.helm.sh/release-name"

// before-first-apply is who the API server says wrote an object from before it kept track.
var helmManagers = regexp.MustCompile(`(?i)^(helm\d*(\.exe)?|terraform-provider-helm.*|before-first-apply)$`)

// Unit returns the release as a unit of verification. It has a history only if the release is installed.
func (r *Release) Unit() *Unit {
	unit := &Unit{ID: r.ID(), Noun: "release", Cluster: r.Cluster, Block: r.Block, Live: r.Live}
	if r.Installed() {
		unit.Tool, unit.HelmRevision = r.tool(), &HelmRevision{Namespace: r.Namespace, Name: r.Name, Number: r.Newest().Number}
		for _, revision := range r.Revisions {
			unit.History = append(unit.History, revision.manifest())
		}
	}
	for _, revision := range r.Revisions {
		unit.Inputs.Values = append(unit.Inputs.Values, revision.Values)
	}
	if r.InState != nil {
		unit.Address, unit.Inputs.Package = r.InState.Address, r.InState.Chart
		unit.Inputs.Values = append(unit.Inputs.Values, r.InState.Values)
		unit.Inputs.Sensitive = secrecy.MergeMarks(r.writeOnlyValues(), r.InState.Sensitive)
		if unit.Inputs.InState = r.InState.Values; r.InState.Values == nil {
			unit.Inputs.InState = map[string]any{}
		}
		unit.Inputs.Renderings = r.renderings()
	}
	unit.Inputs.Rendered = slices.Concat([]Objects{r.Render.After, r.Render.Before}, r.Render.Repeats, r.Render.Hooks.objects())
	if r.Configured != nil {
		declared := r.Configured.Inputs
		unit.Inputs.Values = append(unit.Inputs.Values, declared.Values...)
		unit.Inputs.Rendered = append(unit.Inputs.Rendered, declared.Rendered...)
		unit.Inputs.Sensitive, unit.Inputs.Public = secrecy.MergeMarks(unit.Inputs.Sensitive, declared.Sensitive), declared.Public
		unit.Inputs.Clearances = declared.Clearances
	}
	if trace := r.Trace; trace != nil {
		unit.Inputs.Traced, unit.Inputs.Clearances = true, trace.Clearances
		unit.Inputs.Masked, unit.Inputs.Templates = trace.Masked, trace.ChartText
	}
	if !r.Installed() {
		// What could be read of its revisions may still hold secrets.
		for _, revision := range r.Revisions {
			unit.Inputs.Rendered = append(unit.Inputs.Rendered, revision.Objects, revision.Hooks)
		}
	}
	return unit
}

func (r *Release) tool() Tool {
	return Tool{
		Name:   "Helm",
		Source: "the chart or its values",
		// Helm's manager is named after whatever program embeds it, so the name alone is not enough.
		Managers:       helmManagers,
		Signature:      helmReleaseAnnotation,
		Labels:         map[string]string{"app.kubernetes.io/managed-by": "Helm"},
		Annotations:    map[string]string{helmReleaseAnnotation: r.Name, "meta.helm.sh/release-namespace": r.Namespace},
		KeepAnnotation: "helm.sh/resource-policy",
		ServerSide:     r.Newest().ServerSide,
	}
}

func (r *Revision) manifest() *Manifest {
	desired := &Manifest{
		Name: "revision " + strconv.Itoa(r.Number), Created: r.Created, First: r.Install,
		Objects: r.Objects, Hooks: r.Hooks, Applied: r.Applied(),
	}
	if desired.Applied {
		return desired
	}
	// Helm goes on past an object that is refused, and names it. Only a failed hook stops it early.
	desired.Aborted = strings.Contains(r.Description, "pre-upgrade")
	for _, ref := range slices.Concat(r.Objects.Refs(), r.Hooks.Refs()) {
		if strings.Contains(r.Description, ref.Kind+" "+strconv.Quote(ref.Name)) {
			desired.Rejected = append(desired.Rejected, ref)
		}
	}
	return desired
}
