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

// outcome is how one version of a resource compares with state, or with another version. A difference or an omission
// with an empty Argument is about whether the resource exists.
type outcome struct {
	desired.Comparison
	version *Version
	// spec is nil if the version does not declare the resource, or is known not to have changed it.
	spec *desired.Spec
	// lazyIndex may be nil. Change the differences only with withDifferences, which renews it.
	lazyIndex func() *outcomeIndex
}

// againstState compares a resource in this version with the same resource in state.
func (v *Version) againstState(s subject) outcome {
	o := outcome{version: v, spec: v.specOf(s)}
	address := v.AddressAfterMoves(s.address)
	gap, removal := v.GapCovering(address), v.Removal(address)
	switch {
	case o.spec != nil && s.inState != nil:
		o.Comparison = desired.Compare(o.spec, s.inState)
		if s.isRelease() {
			o.ignoreEquivalentChartPath(v.Root, path.Join(v.Root, s.release.Chart))
		}
		if s.alias != anyAlias && s.alias != o.spec.Resource.Alias {
			o.LeftOut = append(o.LeftOut, otherProvider)
		}
		// Every argument depends on the version of the resource's module, even one that the block does not set.
		code := v.ModuleCodeProvenance(o.spec.Resource.Address)
		for i := range o.Differences {
			o.Differences[i].Provenance = o.Differences[i].Provenance.Union(code)
		}
	case o.spec != nil:
		o.Differences = []desired.Difference{existence(o.spec.Resource, false)}
	case gap != nil:
		o.LeftOut = []desired.Omission{{Unknown: gap.Unknown, Location: gap.Location}}
	case s.inState == nil:
	case removal != nil && !removal.Destroy:
		// A removed block with destroy = false only forgets the resource, so applying it changes nothing in the
		// cluster.
	default:
		o.Differences = []desired.Difference{{WantAbsent: true, Provenance: v.Existence(address)}}
	}
	return o.indexed()
}

// against compares a resource in this version with the same resource in an earlier version.
func (v *Version) against(before *Version, s subject) outcome {
	now, then := v.instance(s), before.instance(s)
	if !s.isRelease() && now != nil && then != nil && sameArguments(now, then) {
		return outcome{version: v}.indexed()
	}
	o := outcome{version: v, spec: v.specOf(s)}
	old := before.specOf(s)
	gap, oldGap := v.GapCovering(v.AddressAfterMoves(s.address)), before.GapCovering(before.AddressAfterMoves(s.address))
	switch {
	case o.spec != nil && old != nil:
		o.Comparison = desired.Compare(o.spec, old)
		o.ignoreEquivalentChartPath(v.Root, old.Resource.LocalChart)
		if old.Resource.Alias != o.spec.Resource.Alias {
			o.LeftOut = append(o.LeftOut, otherProvider)
		}
	case o.spec == nil && gap != nil:
		o.LeftOut = []desired.Omission{{Unknown: gap.Unknown, Location: gap.Location, Changed: !sameGap(gap, oldGap)}}
	case old == nil && oldGap != nil:
		o.LeftOut = []desired.Omission{{Unknown: oldGap.Unknown, Location: oldGap.Location, Changed: true}}
	case o.spec != nil:
		o.Differences = []desired.Difference{existence(o.spec.Resource, false)}
	case old != nil:
		o.Differences = []desired.Difference{existence(old.Resource, true)}
	}
	return o.indexed()
}

// otherProvider records that a resource has another provider configuration. It is an omission rather than a difference,
// because both configurations may point to the same cluster.
var otherProvider = desired.Omission{Argument: "provider", Unknown: &value.Unknown{}, Changed: true}

// existence returns the difference that says that a resource was added or removed.
func existence(resource *tfeval.Resource, removed bool) desired.Difference {
	return desired.Difference{WantAbsent: removed, GotAbsent: !removed, Provenance: resource.Existence}
}

// sameGap reports whether two gaps both exist and are computed in the same way.
func sameGap(a, b *tfeval.Gap) bool {
	return a != nil && b != nil && a.Unknown.Fingerprint == b.Unknown.Fingerprint
}

// ignoreEquivalentChartPath drops the difference in the chart argument if both sides are paths to the same chart. The
// paths may differ because TF_DATA_DIR decides where downloaded modules are kept, and because Terragrunt runs Terraform
// in a cache directory that is named after a hash.
func (o *outcome) ignoreEquivalentChartPath(root, other string) {
	chart := o.spec.Resource.LocalChart
	_, inModule, isDownloaded := strings.Cut(chart, ".terraform/modules/")
	inRoot, isInRoot := strings.CutPrefix(chart, root+"/")
	inTerragruntCache := isInRoot && strings.Count(other, "/.terragrunt-cache/") > strings.Count(root, "/.terragrunt-cache/")
	isSamePath := chart != "" && chart == other
	isSameInModule := isDownloaded && strings.HasSuffix(other, "/modules/"+inModule)
	isSameInCache := inTerragruntCache && strings.HasSuffix(other, "/"+inRoot)
	if isSamePath || isSameInModule || isSameInCache {
		o.Differences = slices.DeleteFunc(o.Differences, func(d desired.Difference) bool { return d.Argument == "chart" })
	}
}

// unapplied returns the differences that an apply would remove.
func (o outcome) unapplied() []desired.Difference {
	return slices.DeleteFunc(slices.Clone(o.Differences), func(d desired.Difference) bool { return d.Ignored })
}

// certain returns the unapplied differences that cannot be explained by an input that rollcall was not given.
func (o outcome) certain() []desired.Difference {
	return slices.DeleteFunc(slices.Clone(o.Differences), func(d desired.Difference) bool { return !isCertain(d) })
}

func isCertain(d desired.Difference) bool {
	return !d.Ignored && inputSourceOf(d.Provenance) == evidence.FromCommit
}

func fieldOf(d desired.Difference) evidence.Field {
	return evidence.Field{Argument: d.Argument, Path: d.Path}
}

func omittedField(o desired.Omission) evidence.Field {
	return evidence.Field{Argument: o.Argument, Path: o.Path}
}

// variablesWithValues returns the variables that supplied the known parts of a value. A variable with no value only
// leaves holes. It cannot be the reason for a difference, because a difference is reported only if no content of the
// holes could explain it.
func variablesWithValues(p value.Provenance) []value.Variable {
	return slices.DeleteFunc(slices.Clone(p.Variables()), func(v value.Variable) bool { return v.Origin == value.Unset })
}

// inputSourceOf classifies a value by how likely it is that the real apply had another input for it than rollcall had.
func inputSourceOf(p value.Provenance) evidence.InputSource {
	variables := variablesWithValues(p)
	isImplicit := func(v value.Variable) bool { return !v.Origin.IsExplicit() }
	switch {
	case p.State() || len(p.Unpinned()) > 0 || slices.ContainsFunc(variables, isImplicit):
		return evidence.MayBeOverridden
	case slices.ContainsFunc(variables, func(v value.Variable) bool { return v.Origin != value.Flag }):
		return evidence.Explicit
	}
	return evidence.FromCommit
}
