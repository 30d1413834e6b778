package evidence

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/secrecy"
)

const helmReleaseAnnotation = "meta.helm.sh/release-name"

// helmManagers matches the field managers that Helm writes as. The API server uses the name before-first-apply for the
// fields that an object had before it tracked field managers.
var helmManagers = regexp.MustCompile(`(?i)^(helm\d*(\.exe)?|terraform-provider-helm.*|before-first-apply)$`)

// Unit converts the release to a Unit, which is what the checks of live objects and pods work on. The unit has a
// History only if the release is installed.
func (r *Release) Unit() *Unit {
	unit := &Unit{ID: r.ID(), Noun: "release", Cluster: r.Cluster, Block: r.Block, Live: r.Live}
	if r.Installed() {
		unit.Tool = r.tool()
		unit.HelmRevision = &HelmRevision{Namespace: r.Namespace, Name: r.Name, Number: r.Newest().Number}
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
		unit.Inputs.InState = r.InState.Values
		if unit.Inputs.InState == nil {
			// A nil map would mean that there is no state.
			unit.Inputs.InState = map[string]any{}
		}
		unit.Inputs.Renderings = r.renderings()
	}
	unit.Inputs.Rendered = slices.Concat([]Objects{r.Render.After, r.Render.Before}, r.Render.Repeats, r.Render.Hooks.objects())
	if r.Configured != nil {
		configured := r.Configured.Inputs
		unit.Inputs.Values = append(unit.Inputs.Values, configured.Values...)
		unit.Inputs.Rendered = append(unit.Inputs.Rendered, configured.Rendered...)
		unit.Inputs.Sensitive = secrecy.MergeMarks(unit.Inputs.Sensitive, configured.Sensitive)
		unit.Inputs.Public = configured.Public
		unit.Inputs.Clearances = configured.Clearances
	}
	if trace := r.Trace; trace != nil {
		unit.Inputs.Traced, unit.Inputs.Clearances = true, trace.Clearances
		unit.Inputs.Masked, unit.Inputs.Templates = trace.Masked, trace.ChartText
	}
	if !r.Installed() {
		// The unit has no History, but the revisions that could be read may still contain secrets.
		for _, revision := range r.Revisions {
			unit.Inputs.Rendered = append(unit.Inputs.Rendered, revision.Objects, revision.Hooks)
		}
	}
	return unit
}

// tool describes Helm as the writer of the release's objects.
func (r *Release) tool() Tool {
	return Tool{
		Name:   "Helm",
		Source: "the chart or its values",
		// Helm's field manager is named after whichever program embeds Helm, so Signature is needed as well.
		Managers:       helmManagers,
		Signature:      helmReleaseAnnotation,
		Labels:         map[string]string{"app.kubernetes.io/managed-by": "Helm"},
		Annotations:    map[string]string{helmReleaseAnnotation: r.Name, "meta.helm.sh/release-namespace": r.Namespace},
		KeepAnnotation: "helm.sh/resource-policy",
		ServerSide:     r.Newest().ServerSide,
	}
}

// manifest converts the revision to a Manifest. For a revision that failed, it works out from Helm's description which
// objects were written.
func (r *Revision) manifest() *Manifest {
	manifest := &Manifest{
		Name: "revision " + strconv.Itoa(r.Number), Created: r.Created, First: r.Install,
		Objects: r.Objects, Hooks: r.Hooks, Applied: r.Applied(),
	}
	if manifest.Applied {
		return manifest
	}
	// When the API server rejects an object, Helm names it in the description and still writes the others. Only a
	// failed pre-upgrade hook stops Helm before it writes anything.
	manifest.Aborted = strings.Contains(r.Description, "pre-upgrade")
	for _, ref := range slices.Concat(r.Objects.Refs(), r.Hooks.Refs()) {
		if strings.Contains(r.Description, ref.Kind+" "+strconv.Quote(ref.Name)) {
			manifest.Rejected = append(manifest.Rejected, ref)
		}
	}
	return manifest
}
