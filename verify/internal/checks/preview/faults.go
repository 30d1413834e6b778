package preview

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/apiserver"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// faults reports the objects that the API server will refuse, and those that will not turn out as the commit asks.
func faults(o *forecast.Outcome) []*finding.Draft {
	if len(o.NoLongerServed) > 0 {
		return nil
	}
	var drafts []*finding.Draft
	for _, f := range o.Faults {
		found := slices.Concat(
			under(finding.CheckLive, rejected(f), invalid(o, f), conflicting(o, f), dropped(o, f), lostByPatch(o, f), leftOver(f)),
			under(finding.CheckRollout, badImage(f)),
		)
		for _, d := range found {
			if o.PostRendered && d.Verdict == finding.Fail {
				d.Verdict = finding.Unknown
				d.WithNotes("The post-renderer may correct this. rollcall does not run it.")
			}
			drafts = append(drafts, d.WithObject(f.Ref))
		}
	}
	for _, ref := range o.Orphans {
		drafts = append(drafts, under(finding.CheckLive,
			finding.ObjectLeftOver.New("Helm will not delete %s, because only a failed upgrade had it", ref).
				WithObject(ref).WithRemedy("Delete it by hand."))...)
	}
	return drafts
}

func listOf(paths []fieldpath.Path) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = path.String()
	}
	return prose.List(slices.Compact(names))
}

// maxViolations limits how many of an object's violations a finding lists.
const maxViolations = 10

// invalid reports an object that the API server will refuse, or returns nil.
func invalid(o *forecast.Outcome, f forecast.Faults) *finding.Draft {
	if len(f.Violations) == 0 && f.PatchFails {
		return finding.ApplyRefused.New("%s cannot patch %s", o.Unit.Tool.Name, f.Ref).
			WithNotes("This happens when items of a list, such as env or ports, lack their key or have the same one.").
			WithRemedy("Give each item a key of its own. If the deployed object has the fault, correct it there by hand first.")
	}
	if len(f.Violations) == 0 {
		return nil
	}
	name := f.Ref.String()
	if f.IsHook {
		name = "the hook " + name
	}
	d := finding.ObjectInvalid.New("The API server will refuse %s", name)
	for _, violation := range f.Violations[:min(len(f.Violations), maxViolations)] {
		d.WithDetails(strings.TrimSpace(violation.Path.String()+" "+violation.Rule) + ".")
	}
	fix := "Correct it in " + whereToChange(o) + "."
	says := func(words string) bool {
		return slices.ContainsFunc(f.Violations, func(v apiserver.Violation) bool { return strings.Contains(v.Rule, words) })
	}
	switch {
	case says("must be a string, not"):
		fix += " Put a number, true or false in quotes, or give set the type \"string\"."
	case says("at most 256 KiB") && o.Unit.WrittenDirectly() && o.Unit.Resource.Type == "kubectl_manifest" && !o.Unit.Tool.ServerSide:
		fix = "Set server_side_apply = true. Without it, the provider keeps a copy of the whole manifest in an annotation."
	case says("only one") && !o.Unit.WrittenDirectly():
		fix += " Helm merges your values with the chart's defaults, so set the default that you do not want to null."
	}
	d.WithRemedy(fix)
	isPresent := func(v apiserver.Violation) bool { return !v.Missing }
	if webhook := mutatorOf(o, f.Ref); webhook != "" && !slices.ContainsFunc(f.Violations, isPresent) {
		d.Verdict = finding.Warn
		d.WithNotes(webhook + " may fill in what is missing.")
	}
	return unlessHookUpgradesCRD(o, f.Ref, d)
}

// rejected reports a kubernetes_manifest on which the provider will fail, or returns nil.
func rejected(f forecast.Faults) *finding.Draft {
	switch {
	case len(f.Rejected) > 0:
		return finding.ApplyRefused.New("The provider will refuse the plan, because %s %s", f.Ref, prose.List(f.Rejected)).
			WithRemedy("Correct the manifest.")
	case len(f.Inconsistent) == 0 || len(f.Violations) > 0:
		return nil
	}
	fix := "Leave out a field that is empty, false or 0, and write a quantity as the API server does, such as 1 for 1000m."
	if f.Inconsistent[0][0].Name == "stringData" {
		fix = "Use data with base64encode in place of stringData."
	}
	return finding.ApplyRefused.New("The apply will fail with an inconsistent result, because the API server rewrites %s of %s",
		listOf(f.Inconsistent), f.Ref).WithRemedy(fix, "Or add the field to computed_fields. For an entry of a map, such as limits, add the map.")
}

// whereToChange says where the user can change an object.
func whereToChange(o *forecast.Outcome) string {
	if o.Unit.WrittenDirectly() {
		return "the configuration"
	}
	return "the chart or its values"
}

// mutatorOf names a mutating webhook or policy that is meant for the API group of a custom resource. Such a webhook usually
// fills in defaults. mutatorOf returns "" if there is none.
func mutatorOf(o *forecast.Outcome, ref evidence.Ref) string {
	for _, m := range o.Unit.Cluster.Mutators.Value {
		if o.LiveObject(ref).Custom && slices.Contains(m.Groups, ref.Group) {
			return m.Name
		}
	}
	return ""
}

// unlessHookUpgradesCRD makes a finding about the schema of a custom resource a warning if a new chart runs hooks. Some charts
// upgrade their CRDs in a Job.
func unlessHookUpgradesCRD(o *forecast.Outcome, ref evidence.Ref, d *finding.Draft) *finding.Draft {
	runsJob := slices.ContainsFunc(o.Hooks, func(hook evidence.Ref) bool { return hook.Kind == "Job" })
	if o.LiveObject(ref).Custom && o.Chart != nil && runsJob {
		d.Verdict = finding.Warn
		d.WithNotes("One of the chart's hooks may upgrade the CRD first.")
	}
	return d
}

// conflicting reports fields that other field managers own, on which a server-side apply will fail. Otherwise it returns nil.
func conflicting(o *forecast.Outcome, f forecast.Faults) *finding.Draft {
	if len(f.Conflicts) == 0 {
		return nil
	}
	var managers, fields []string
	for _, conflict := range f.Conflicts {
		managers, fields = append(managers, conflict.Manager), append(fields, strings.TrimPrefix(conflict.Field, "."))
	}
	slices.Sort(managers)
	slices.Sort(fields)
	return finding.ApplyRefused.New("The apply will conflict with %s, which has taken %s of %s",
		prose.List(slices.Compact(managers)), prose.List(slices.Compact(fields)), f.Ref).
		WithRemedy("Give the resource " + o.Unit.Tool.MissingForceSetting + ".")
}

// sharedManager reports a new resource that applies to an object as the same field manager as another resource, or returns nil.
// A server-side apply removes whatever its manager set before and does not set now.
func sharedManager(in Input, o *forecast.Outcome) *finding.Draft {
	for ref, object := range o.After {
		if !object.Partial || o.Action != evidence.Create {
			continue
		}
		for _, other := range in.declaredBy[placed{o.Unit.Cluster, ref}] {
			isSame := other.Unit.Tool.ServerSide && other.Unit.Tool.Manager == o.Unit.Tool.Manager
			if isSame && other.Unit != o.Unit && other.After[ref] != nil {
				return finding.ObjectCollision.New("This resource and %s will remove each other's fields from %s, since they have one field manager",
					other.Unit.Address, ref).WithObject(ref).WithRemedy("Give this resource a field_manager of its own.")
			}
		}
	}
	return nil
}

// dropped reports fields that the commit sets and the API server will discard, or returns nil.
func dropped(o *forecast.Outcome, f forecast.Faults) *finding.Draft {
	if len(f.Dropped) == 0 {
		return nil
	}
	d := finding.FieldNotInSchema.New("The API server will discard %s of %s, since this cluster's %s has no such field",
		listOf(f.Dropped), f.Ref, f.Ref.Kind).
		WithRemedy("Check its spelling and its indentation. If it is right, upgrade the CRD or the cluster first.")
	d.Verdict = finding.Fail
	return unlessHookUpgradesCRD(o, f.Ref, d)
}

// lostByPatch reports declared fields that the object will lack after the patch, or returns nil.
func lostByPatch(o *forecast.Outcome, f forecast.Faults) *finding.Draft {
	if len(f.Lost) == 0 {
		return nil
	}
	d := finding.PatchLosesField.New("After the apply, %s will not have %s as its manifest declares", f.Ref, listOf(f.Lost))
	if o.LiveObject(f.Ref).Custom {
		return d.WithNotes("For a custom resource, Helm sends only what differs from the last manifest that it applied in full.").
			WithRemedy("Delete the object just before the apply, or correct it by hand straight after.")
	}
	return d.WithNotes("The patch finds the items of a list by one key, such as name or port, so it mixes up two items with the same key.").
		WithRemedy("Keep one item for each key. To remove a duplicate, remove both items in one change and add one back in the next. " +
			"Otherwise, run `rollcall verify` straight after the apply. It prints the patch that corrects the object.")
}

// leftOver reports fields that the commit removes and the object will keep, or returns nil.
func leftOver(f forecast.Faults) *finding.Draft {
	if len(f.LeftOver) == 0 {
		return nil
	}
	d := finding.FieldLeftOver.New("%s will keep %s, which the commit removes", f.Ref, listOf(f.LeftOver))
	switch {
	case f.Ref.Is("", "Secret"):
		return d.WithNotes("Deleting a key from stringData leaves it in data.").
			WithRemedy("Once nothing needs it, delete it from the Secret by hand. Keys that are declared under data are removed automatically.")
	case f.LeftOver[0].Last().Name == "serviceAccountName":
		return d.WithNotes("The API server restores it from the deprecated field serviceAccount.").
			WithRemedy("Set it to default instead of removing it.")
	}
	return d.WithNotes("Another field manager owns it too, or only a failed upgrade had it.").
		WithRemedy("After the apply, `rollcall verify` prints the patch that removes it.")
}

// badImage reports images that no kubelet can pull, or returns nil.
func badImage(f forecast.Faults) *finding.Draft {
	if len(f.BadImages) == 0 {
		return nil
	}
	return finding.ImageInvalid.New("%s of %s will not be a valid image name, so its pods will not start", listOf(f.BadImages), f.Ref).
		WithRemedy("Correct the repository or the tag. Put a tag of digits in quotes, or Helm renders 73920154 as 7.3920154e+07.")
}
