package tfcompare

import (
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// outcome is how one version of a release compares with state, or with another version. A difference
// or an omission with no argument is about whether the release exists.
type outcome struct {
	desired.Comparison
	version *Version
	// intent is nil if the version does not declare the resource, or is known not to have changed it.
	intent *desired.Spec
}

// againstState compares a version with state.
func (v *Version) againstState(s subject) outcome {
	o := outcome{version: v, intent: v.find(s)}
	address := v.Current(s.address)
	gap, removal := v.GapOver(address), v.Removal(address)
	switch {
	case o.intent != nil && s.held != nil:
		o.Comparison = desired.Compare(o.intent, s.held)
		if s.isRelease() {
			o.forgiveChartPath(v.Root, path.Join(v.Root, s.stored.Chart))
		}
		if s.alias != anyAlias && s.alias != o.intent.Resource.Alias {
			o.LeftOut = append(o.LeftOut, otherProvider)
		}
		// Even an argument that the block does not set is decided by the version of its module.
		code := v.CodeOf(o.intent.Resource.Address)
		for i := range o.Differences {
			o.Differences[i].Provenance = o.Differences[i].Provenance.Union(code)
		}
	case o.intent != nil:
		o.Differences = []desired.Difference{existence(o.intent.Resource, false)}
	case gap != nil:
		o.LeftOut = []desired.Omission{{Unknown: gap.Unknown, Location: gap.Location}}
	case s.held == nil:
	case removal != nil && !removal.Destroy:
		// Applying this would change nothing in the cluster.
	default:
		o.Differences = []desired.Difference{{WantAbsent: true, Provenance: v.Existence(address)}}
	}
	return o
}

// against compares a version with an earlier one.
func (v *Version) against(before *Version, s subject) outcome {
	if now, then := v.instance(s), before.instance(s); !s.isRelease() && now != nil && then != nil && sameArguments(now, then) {
		return outcome{version: v}
	}
	o := outcome{version: v, intent: v.find(s)}
	old := before.find(s)
	gap, oldGap := v.GapOver(v.Current(s.address)), before.GapOver(before.Current(s.address))
	switch {
	case o.intent != nil && old != nil:
		o.Comparison = desired.Compare(o.intent, old)
		o.forgiveChartPath(v.Root, old.Resource.LocalChart)
		if old.Resource.Alias != o.intent.Resource.Alias {
			o.LeftOut = append(o.LeftOut, otherProvider)
		}
	case o.intent == nil && gap != nil:
		o.LeftOut = []desired.Omission{{Unknown: gap.Unknown, Location: gap.Location, Changed: !sameGap(gap, oldGap)}}
	case old == nil && oldGap != nil:
		o.LeftOut = []desired.Omission{{Unknown: oldGap.Unknown, Location: oldGap.Location, Changed: true}}
	case o.intent != nil:
		o.Differences = []desired.Difference{existence(o.intent.Resource, false)}
	case old != nil:
		o.Differences = []desired.Difference{existence(old.Resource, true)}
	}
	return o
}

// otherProvider is no difference for certain, since two provider configurations may be of one cluster.
var otherProvider = desired.Omission{Argument: "provider", Unknown: &value.Unknown{}, Changed: true}

func existence(resource *tfeval.Resource, removed bool) desired.Difference {
	return desired.Difference{WantAbsent: removed, GotAbsent: !removed, Provenance: resource.Existence}
}

func sameGap(a, b *tfeval.Gap) bool {
	return a != nil && b != nil && a.Unknown.Fingerprint == b.Unknown.Fingerprint
}

// forgiveChartPath drops the difference between two spellings of the path to one chart. Where
// downloaded modules are kept depends on TF_DATA_DIR, and where Terragrunt runs Terraform on a hash.
func (o *outcome) forgiveChartPath(root, other string) {
	chart := o.intent.Resource.LocalChart
	_, inModule, isDownloaded := strings.Cut(chart, ".terraform/modules/")
	inRoot, isInRoot := strings.CutPrefix(chart, root+"/")
	inTerragruntCache := isInRoot && strings.Count(other, "/.terragrunt-cache/") > strings.Count(root, "/.terragrunt-cache/")
	if chart != "" && chart == other || isDownloaded && strings.HasSuffix(other, "/modules/"+inModule) ||
		inTerragruntCache && strings.HasSuffix(other, "/"+inRoot) {
		o.Differences = slices.DeleteFunc(o.Differences, func(d desired.Difference) bool { return d.Argument == "chart" })
	}
}

// unapplied returns the differences that an apply would remove.
func (o outcome) unapplied() []desired.Difference {
	return slices.DeleteFunc(slices.Clone(o.Differences), func(d desired.Difference) bool { return d.Ignored })
}

// certain returns the unapplied differences that no other input could explain.
func (o outcome) certain() []desired.Difference {
	return slices.DeleteFunc(o.unapplied(), func(d desired.Difference) bool { return doubtOf(d.Provenance) != evidence.FromCommit })
}

func (o outcome) differsIn(field evidence.Field) bool {
	// Surplus within a field is no more than its defaults.
	isSurplus := func(d desired.Difference) bool { return !field.Whole() && d.Path.Covers(field.Path) }
	// An add-on whose configuration was deleted has lost none of its values.
	keepsValues := func(d desired.Difference) bool {
		return d.Argument == evidence.AddonConfiguration && field.Argument == evidence.ValuesArgument
	}
	return slices.ContainsFunc(o.Surplus, isSurplus) || slices.ContainsFunc(o.Differences, keepsValues) ||
		slices.ContainsFunc(o.Differences, func(d desired.Difference) bool { return fieldOf(d).Overlaps(field) })
}

func (o outcome) leavesOut(field evidence.Field) bool {
	return slices.ContainsFunc(o.LeftOut, func(each desired.Omission) bool { return omittedField(each).Overlaps(field) })
}

// settles reports whether the outcome shows agreement in every field in which another has differences.
func (o outcome) settles(differences []desired.Difference) bool {
	return !slices.ContainsFunc(differences, func(d desired.Difference) bool {
		if field := fieldOf(d); !field.Whole() {
			// Of a text with holes only the rest is known, so one that may spell state's is as good as it gets.
			hasHoles := d.WantIsPartial && o.intent != nil && o.intent.HasLiterals(d.Path)
			return o.differsIn(field) || o.leavesOut(field) && !hasHoles
		}
		// Whether a release exists is a question apart from what it holds.
		return slices.ContainsFunc(o.Differences, func(other desired.Difference) bool { return fieldOf(other).Whole() }) ||
			slices.ContainsFunc(o.LeftOut, func(other desired.Omission) bool { return omittedField(other).Whole() })
	})
}

// touches reports whether a comparison of two versions has changed a field, knowably or not.
func (o outcome) touches(field evidence.Field) bool {
	return o.differsIn(field) || slices.ContainsFunc(o.LeftOut, func(each desired.Omission) bool {
		return each.Changed && omittedField(each).Overlaps(field)
	})
}

func fieldOf(d desired.Difference) evidence.Field {
	return evidence.Field{Argument: d.Argument, Path: d.Path}
}

func omittedField(o desired.Omission) evidence.Field {
	return evidence.Field{Argument: o.Argument, Path: o.Path}
}

// withValues returns the variables that have given a value its known parts. One with no value gives only
// holes, and a difference is one that no filling of the holes would explain.
func withValues(p value.Provenance) []value.Variable {
	return slices.DeleteFunc(slices.Clone(p.Variables()), func(v value.Variable) bool { return v.Origin == value.Unset })
}

func doubtOf(p value.Provenance) evidence.InputSource {
	variables := withValues(p)
	switch {
	case p.State() || len(p.Unpinned()) > 0 || slices.ContainsFunc(variables, func(v value.Variable) bool { return !v.Origin.IsExplicit() }):
		return evidence.MayBeOverridden
	case slices.ContainsFunc(variables, func(v value.Variable) bool { return v.Origin != value.Flag }):
		return evidence.Explicit
	}
	return evidence.FromCommit
}
