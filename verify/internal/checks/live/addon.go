package live

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// addonJudgement collects the findings about one EKS add-on. EKS publishes no manifest, so the add-on's objects are
// judged by which of their fields EKS still owns.
type addonJudgement struct {
	unit       *evidence.Unit
	drafts     []*finding.Draft
	exemptions []finding.Exemption
	// overriders are the field managers that have taken a field from EKS, where that was exempt from being reported as
	// drift.
	overriders []string
}

// judgeAddon checks that an add-on's objects exist, and that nobody has changed what EKS wrote.
func judgeAddon(in checks.Input, unit *evidence.Unit) []*finding.Draft {
	j, newest := &addonJudgement{unit: unit}, unit.Newest()
	for _, ref := range newest.Objects.Refs() {
		live := unit.Live[ref]
		switch {
		case live.Problem != nil:
			j.drafts = append(j.drafts, finding.FromProblem(live.Problem).WithObject(ref))
		case live.Body == nil:
			j.addNeedingUpdate(finding.ObjectMissing.New("%s is part of %s, but is not in the cluster", ref, newest.Name), ref, "")
		default:
			j.judgeObject(newAddonObject(object{in: in, unit: unit, ref: ref}))
		}
	}
	if !finding.AnyBlocks(j.drafts) {
		inSync := finding.InSync.New("%s as EKS wrote them", prose.Count(len(newest.Objects), "object"))
		j.drafts = slices.Insert(j.drafts, 0, inSync.WithNotes(addonCaveats(in, unit)...))
	}
	j.drafts[0].Exemptions = j.exemptions
	return j.drafts
}

// addonCaveats returns notes on what a pass does not prove. The notes are the same for all add-ons of a cluster, so
// only the first add-on gets them.
func addonCaveats(in checks.Input, unit *evidence.Unit) (notes []string) {
	name := unit.Addon.Terraform.Cluster
	first := slices.IndexFunc(in.Deployed, func(other *evidence.Unit) bool {
		return other.Addon != nil && other.Addon.Terraform.Cluster == name
	})
	if in.Deployed[first] != unit {
		return nil
	}
	if aws := unit.Addon.AWS; !aws.Done && aws.Problem == nil {
		notes = append(notes, "The add-ons of EKS cluster "+name+" were not compared with AWS; --aws does that.")
	}
	// If state has a release or another resource in this cluster, that unit is used to identify the cluster.
	isNeighbour := func(other *evidence.Unit) bool { return other.Addon == nil && other.Cluster == unit.Cluster }
	if unit.Addon.ClusterAssumed && !slices.ContainsFunc(in.Deployed, isNeighbour) {
		notes = append(notes, "Nothing in state shows that this is EKS cluster "+name+
			". To confirm that it is, add this to .rollcall.yaml: contexts: {"+name+": KUBE_CONTEXT}.")
	}
	return notes
}

// addonOrigin groups the drifts of an add-on's object. Drifts with the same addonOrigin share one finding.
type addonOrigin struct {
	origin
	uncertain bool
}

// judgeObject adds the findings and exemptions for one of the add-on's objects.
func (j *addonJudgement) judgeObject(a addonObject) {
	if !a.ownedByEKS {
		j.addNeedingUpdate(finding.FieldChanged.New("%s was replaced, and EKS owns none of its fields", a.ref), a.ref, "")
		return
	}
	var origins []addonOrigin
	byOrigin := map[addonOrigin][]drift.Drift{}
	for _, d := range a.drifts() {
		if d.Cause == drift.Exempt {
			j.exemptions = append(j.exemptions, finding.Exemption{Object: a.ref.String(), Path: d.Path.String(), Reason: d.Reason})
			if d.takenFromEKS && d.Manager != "" && !slices.Contains(installerNames, d.Manager) {
				j.overriders = append(j.overriders, d.Manager)
			}
			continue
		}
		from := addonOrigin{origin: originOf(d.Drift), uncertain: d.uncertain}
		if byOrigin[from] == nil {
			origins = append(origins, from)
		}
		byOrigin[from] = append(byOrigin[from], d.Drift)
	}
	for _, from := range origins {
		j.addDrifts(a, from, byOrigin[from])
	}
}

// addDrifts adds one finding, with its verdict and remedy, for drifts that have the same origin.
func (j *addonJudgement) addDrifts(a addonObject, from addonOrigin, drifts []drift.Drift) {
	var d *finding.Draft
	switch from.cause {
	case drift.Edited:
		d = finding.FieldChanged.New("%s differs from what EKS wrote for %s", a.ref, j.unit.Newest().Name)
	case drift.Labelled:
		d = finding.MetadataAdded.New("%s has labels or annotations that EKS does not own", a.ref)
	default:
		// This is only a warning, because AWS's own documentation tells users to add environment variables to aws-node.
		d = finding.FieldAdded.New("%s has fields that EKS does not own", a.ref)
		d.Verdict = finding.Warn
	}
	if from.tolerated || from.uncertain {
		d.Verdict = finding.Warn
	}
	d.Drifts = drifts
	const keep = "If the change should stay, make it in configuration_values. "
	switch {
	case from.author != drift.Hand:
		d.Undo = func(left []drift.Drift, redacted bool) finding.RemedyParts {
			return finding.WithoutPatch("If " + from.manager + " should not write these fields, stop it. If it is meant to, " +
				ignoreRules(a.ref, left, redacted))
		}
	case from.cause == drift.Edited:
		if from.uncertain {
			d.WithNotes("This change is harmless if it only undid an earlier edit. The workload's history does not rule that out.")
		}
		j.addNeedingUpdate(d, a.ref, keep)
		return
	case from.uncertain:
		// The remedy offers no patch. If EKS had set one of these fields, removing it would leave the add-on without
		// that field.
		d.WithNotes("EKS may have had values of its own for these fields.")
		d.Undo = func(left []drift.Drift, redacted bool) finding.RemedyParts {
			return finding.WithoutPatch(keep + "Or " + ignoreRules(a.ref, left, redacted))
		}
	default:
		d.Patch = func(left []drift.Drift) string {
			return a.kubectl("patch", "--type=json", "-p", drift.Patch(a.live, left))
		}
		d.Undo = func(left []drift.Drift, redacted bool) finding.RemedyParts {
			const intro = keep + "Or add an ignore rule for it. If nothing needs it, remove it:"
			if redacted || len(d.Patch(left)) > maxPatch {
				return finding.WithoutPatch(intro + "\n" + a.kubectl("edit"))
			}
			return finding.WithPatch(intro, d.Patch(left))
		}
	}
	j.drafts = append(j.drafts, d.WithObject(a.ref))
}

// addNeedingUpdate adds a finding that is fixed by having EKS write the add-on again. The remedy is built lazily,
// because it depends on the overriders of all of the add-on's objects. lead is a sentence to put before the advice, or
// "".
func (j *addonJudgement) addNeedingUpdate(d *finding.Draft, ref evidence.Ref, lead string) {
	d.Undo = func([]drift.Drift, bool) finding.RemedyParts {
		text := "Terraform's plan will not show this. " + lead
		others := slices.Compact(slices.Sorted(slices.Values(j.overriders)))
		if len(others) > 0 {
			return finding.WithoutPatch(text + "Updating the add-on with --resolve-conflicts OVERWRITE puts EKS's values back, " +
				"but would also undo what " + prose.List(others) + " set. Move that into configuration_values first.")
		}
		return finding.WithoutPatch(text + "To have EKS write the add-on again, which resets each of its fields that was edited, " +
			"on all of its objects:\n" + remedy.UpdateAddon(j.unit.Addon.Terraform))
	}
	j.drafts = append(j.drafts, d.WithObject(ref))
}
