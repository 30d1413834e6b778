package manifest

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// judgeCRDs compares the CRDs in a chart's crds/ directory with those in the cluster. Helm installs such CRDs once and
// never upgrades them, so they can fall behind the chart.
func judgeCRDs(release *evidence.Release) (drafts []*finding.Draft, notes []string) {
	var unread []string
	for _, crd := range release.Render.CRDs {
		live := crd.Live.Value
		var d *finding.Draft
		lacking := missingFrom(crd.Want, live)
		switch {
		case crd.Live.Problem != nil:
			drafts = append(drafts, finding.FromProblem(crd.Live.Problem).WithObject(crd.Ref))
		case !crd.Live.Done:
			unread = append(unread, crd.Ref.Name)
		case len(lacking) == 0, live == nil && release.InState.SkipCRDs:
		case live == nil:
			d = finding.CRDOutdated.New("The cluster lacks %s, which the chart has in %s", crd.Ref, crd.File)
		case isAhead(live, crd.Want):
			notes = append(notes, "The cluster has a newer "+crd.Ref.Name+" than the chart, without "+prose.List(lacking)+".")
		default:
			d = finding.CRDOutdated.New("%s lacks %s, which the chart's CRD has", crd.Ref, prose.List(lacking))
		}
		if d != nil {
			drafts = append(drafts, d.WithObject(crd.Ref).WithRemedy(updateCRD(release, crd)...))
		}
	}
	if len(unread) > 0 {
		notes = append(notes, "rollcall lacks permission to get customresourcedefinitions, so the chart's crds/ were not compared: "+
			prose.List(unread)+".")
	}
	return drafts, notes
}

// updateCRD returns the remedy for a CRD that is missing or out of date.
func updateCRD(release *evidence.Release, crd evidence.CRD) []string {
	const lead = "Helm installs crds/ once, and never upgrades them. "
	// kubectl applies a whole file, so every CRD in the file must be safe to apply.
	for _, other := range release.Render.CRDs {
		risk := riskOfApplying(release, other)
		if other.File == crd.File && risk != "" {
			return []string{lead + risk}
		}
	}
	command := remedy.ApplyChartFile(release, crd.File)
	if command == "" || crd.InDependency {
		return []string{lead + "Unpack the chart, and apply its " + crd.File +
			" with `kubectl apply --server-side --force-conflicts`."}
	}
	return []string{
		lead + "Apply the chart's copy:", command,
		"The API server discarded the missing fields from any custom resources that set them, so apply those resources again.",
	}
}

// riskOfApplying says why it is not safe to apply the chart's copy of a CRD. It returns "" if that is safe.
func riskOfApplying(release *evidence.Release, crd evidence.CRD) string {
	live := crd.Live.Value
	if owner := otherOwner(release, live); owner != "" {
		return crd.Ref.Name + " is managed by " + owner + ", so upgrade it there."
	}
	if release.InState.SkipCRDs {
		return "This release has skip_crds, so upgrade " + crd.Ref.Name + " where it is installed from."
	}
	if lost := missingFrom(live, crd.Want); len(lost) > 0 {
		return "Applying the chart's " + crd.File + " would also remove " + prose.List(lost) + " from " + crd.Ref.Name +
			". Follow the chart's upgrade notes, and apply that file once nothing uses them."
	}
	return ""
}

// otherOwner names another release or a controller that manages a CRD. It returns "" if only Helm's install and kubectl
// have written the CRD's versions.
func otherOwner(release *evidence.Release, live map[string]any) string {
	tool := release.Unit().Tool
	name := nested.String(live, "metadata", "annotations", tool.Signature)
	if name != "" && !tool.Marked(live) {
		return "release " + name
	}
	entries := nested.List(live, "metadata", "managedFields")
	at := slices.IndexFunc(entries, func(entry any) bool {
		manager := nested.String(entry, "manager")
		ownsVersions := nested.Value(entry, "fieldsV1", "f:spec", "f:versions") != nil
		return ownsVersions && !tool.Manages(manager) && !strings.HasPrefix(manager, "kubectl")
	})
	if at < 0 {
		return ""
	}
	return nested.String(entries[at], "manager")
}
