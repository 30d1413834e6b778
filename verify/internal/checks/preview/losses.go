package preview

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/change"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// losses reports the changes that the commit asks for and that the apply will silently not make.
func losses(in Input, o *forecast.Outcome) []*finding.Draft {
	var drafts []*finding.Draft
	for _, loss := range o.Lost {
		lost := lostIn(o, loss)
		if loss.Obstacle == evidence.KeptByProvider {
			var replicas []*finding.Draft
			lost, replicas = separateReplicas(in, o, lost)
			drafts = append(drafts, replicas...)
		}
		if d := describeLoss(in, o, loss, len(lost) > 0); d != nil {
			drafts = append(drafts, withLost(d, lost))
		}
	}
	return drafts
}

// lostObject is an object that the apply will not leave as the commit asks. differences is empty if the object as a
// whole will be missing, or will remain when it should be deleted.
type lostObject struct {
	ref         evidence.Ref
	differences []drift.Difference
	// placeholders are the fields that were rendered from a placeholder for a secret.
	placeholders []drift.Difference
}

// lostIn compares what the apply will write with what it would write without the obstacle, and returns the objects that
// differ.
func lostIn(o *forecast.Outcome, loss evidence.Loss) []lostObject {
	if loss.Intended == nil {
		return nil
	}
	got := o.After
	if got == nil {
		got = o.Before
	}
	var lost []lostObject
	for _, ref := range change.Refs(loss.Intended, got) {
		if loss.Intended[ref] == nil || got[ref] == nil {
			lost = append(lost, lostObject{ref: ref})
			continue
		}
		differences := o.Differences(ref, loss.Intended, got)
		if len(differences) > 0 {
			lost = append(lost, lostObject{ref: ref, differences: differences, placeholders: o.Placeholders(ref, loss.Intended)})
		}
	}
	return lost
}

// withLost adds the differences of the first object that has any to a finding, and names the other objects in a note.
func withLost(d *finding.Draft, lost []lostObject) *finding.Draft {
	var others []string
	for _, object := range lost {
		if len(d.Drifts) == 0 && len(object.differences) > 0 {
			d.Placeholders = object.placeholders
			d.WithObject(object.ref).WithDifferences(object.differences).
				WithDetails(object.ref.String() + " will differ from what the commit asks for.")
		} else {
			others = append(others, object.ref.String())
		}
	}
	if len(others) > 0 {
		d.WithNotes("This also affects " + prose.List(others) + ".")
	}
	return d
}

// describeLoss returns the finding for one loss, or nil if the loss makes no difference. showsInObjects means that at
// least one object is affected by it.
func describeLoss(in Input, o *forecast.Outcome, loss evidence.Loss, showsInObjects bool) *finding.Draft {
	names, address := prose.List(loss.Names), o.Unit.Address
	switch loss.Obstacle {
	case evidence.CarriedOver:
		return finding.ValuesCarriedOver.New("Helm will keep %s, because the upgrade passes no values at all", names).
			WithRemedy("Set reset_values = true on " + address + " in this change, or set any harmless value, such as a pod label.")
	case evidence.Reused:
		fix := "Replace reuse_values with reset_values = true on " + address + ". " +
			"First add to the configuration any value that is set only in Helm."
		if len(loss.Names) > 0 {
			return finding.ValuesCarriedOver.New("With reuse_values, Helm will keep %s", names).WithRemedy(fix)
		} else if showsInObjects {
			return finding.ValuesCarriedOver.New("With reuse_values, Helm will keep the old chart's defaults").WithRemedy(fix)
		}
	case evidence.SameVersion:
		if showsInObjects || loss.Intended == nil {
			return finding.ChartChanged.New(
				"The commit edits %s but not the chart's version, so Terraform will not upgrade the release", names).
				WithRemedy("Raise version in Chart.yaml in this change.")
		}
	case evidence.WriteOnlyDropped:
		return finding.WriteOnlyDropped.New("The apply will drop the values of %s: %s", loss.Argument, names).
			WithRemedy("Raise " + loss.Argument + "_revision on " + address + " in this change.")
	case evidence.WriteOnlyUnsent:
		return finding.ChangeNotSeen.New("The provider will not see the change to %s", loss.Argument).
			WithRemedy("Raise " + loss.Argument + "_revision on " + address + " in this change.")
	case evidence.IgnoreChanges:
		return finding.ChangeNotSeen.New("ignore_changes will keep Terraform from applying the change to %s", names).
			WithRemedy("Take it out of ignore_changes in the lifecycle block of " + address + ".")
	case evidence.KeptByProvider:
		if len(loss.Names) > 0 {
			return finding.ChangeNotSeen.New("The provider will keep the value of %s, which the commit deletes", names).
				WithRemedy(`Set it to "{}" instead.`)
		} else if showsInObjects {
			return finding.ChangeNotSeen.New("The provider will keep the values of arguments that the commit deletes").
				WithRemedy("Set each argument to its new value instead of deleting it, " +
					"such as limits = {} and requests = {} for resources.")
		}
	case evidence.NeverUpdated:
		if showsInObjects {
			return finding.ChangeNotSeen.New("The provider will plan this change, and never send it").
				WithRemedy(remedy.Recreate(in.Terraform(), o.Unit))
		}
	case evidence.LaterDocuments:
		return finding.DocumentsDropped.New("The provider will apply only the first document of yaml_body, and not %s", names).
			WithRemedy("Give each document a kubectl_manifest of its own.")
	}
	return nil
}

// unusedValues warns about values that the commit sets and that will change no object, such as a misspelled key.
func unusedValues(o *forecast.Outcome) *finding.Draft {
	if len(o.UnusedValues) == 0 {
		return nil
	}
	var names, reasons []string
	for _, value := range o.UnusedValues {
		names, reasons = append(names, value.Path.String()), append(reasons, releasediff.WhyUnused(value))
	}
	return finding.ChangeHadNoEffect.New("The commit sets %s, which will change no object", prose.List(names)).WithRemedy(reasons...)
}

// outdatedCRDs reports CRDs in the chart's crds/ directory that the commit changes and the cluster will not get. Helm
// creates such CRDs only at an install, and only if they do not exist.
func outdatedCRDs(o *forecast.Outcome) *finding.Draft {
	var names, files []string
	for _, crd := range o.CRDs {
		lacking := func(d drift.Difference) bool { return d.Kind != drift.Added && d.Path[0].Name == "spec" }
		differs := slices.ContainsFunc(drift.Objects(crd.Want, crd.Live.Value, nil), lacking)
		willBeCreated := installs(o) && crd.Live.Value == nil
		if differs && !willBeCreated {
			names, files = append(names, crd.Ref.Name), append(files, crd.File)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return finding.CRDOutdated.New("Helm does not upgrade crds/, so the cluster will not get the chart's %s", prose.List(names)).
		WithRemedy("Apply " + prose.List(slices.Compact(files)) + " before this change, with kubectl apply --server-side, " +
			"or manage the CRDs as separate Terraform resources.")
}

// installs reports whether the apply will install the release from scratch, rather than upgrade it.
func installs(o *forecast.Outcome) bool {
	return o.Action == evidence.Create || o.Action == evidence.Replace
}
