package tfcompare

import (
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
)

// This file asks an outcome about single fields. Callers ask once for each of a resource's differences, and there may be thousands
// of those, so the answers come from an index.

// outcomeIndex holds the fields of an outcome's differences and omissions.
type outcomeIndex struct {
	differing evidence.FieldSet
	// onlyInState holds the paths of OnlyInState. certainValues holds those of the certain differences in values that the
	// configuration sets.
	onlyInState, certainValues fieldpath.Set
	// differingValues holds the paths of all differences in values.
	differingValues fieldpath.Set
	// leftOut holds every omission, and the other two sets hold the omissions that are marked as changed or as ignored.
	leftOut, changedLeftOut, ignoredLeftOut evidence.FieldSet
	// isChangedAt says, by the text of a path in the values, whether the first omission at that path is marked as changed.
	isChangedAt map[string]bool
}

// indexed returns the outcome with an index of what it holds now. The index is built when it is first needed.
func (o outcome) indexed() outcome {
	o.lazyIndex = sync.OnceValue(o.buildIndex)
	return o
}

// withDifferences returns the outcome with other differences.
func (o outcome) withDifferences(differences []desired.Difference) outcome {
	o.Differences = differences
	return o.indexed()
}

func (o outcome) index() *outcomeIndex {
	if o.lazyIndex == nil {
		return o.buildIndex()
	}
	return o.lazyIndex()
}

func (o outcome) buildIndex() *outcomeIndex {
	index := &outcomeIndex{isChangedAt: map[string]bool{}}
	for _, d := range o.Differences {
		index.differing.Add(fieldOf(d))
		if d.Argument == evidence.ValuesArgument {
			index.differingValues.Add(d.Path)
			if isCertain(d) && !d.WantAbsent {
				index.certainValues.Add(d.Path)
			}
		}
	}
	for _, d := range o.OnlyInState {
		index.onlyInState.Add(d.Path)
	}
	for _, each := range o.LeftOut {
		index.leftOut.Add(omittedField(each))
		if each.Changed {
			index.changedLeftOut.Add(omittedField(each))
		}
		if each.Ignored {
			index.ignoredLeftOut.Add(omittedField(each))
		}
		if _, isRepeated := index.isChangedAt[each.Path.String()]; each.Argument == evidence.ValuesArgument && !isRepeated {
			index.isChangedAt[each.Path.String()] = each.Changed
		}
	}
	return index
}

// differsIn reports whether the outcome has a difference in a field, or in something above or below it.
func (o outcome) differsIn(field evidence.Field) bool {
	index := o.index()
	// A field that only state has counts if it is this field or contains it. Such fields below it are just defaults.
	isSurplus := !field.IsWholeResource() && index.onlyInState.Covers(field.Path)
	// When an add-on's configuration_values is removed, the add-on keeps all of its values, so each of them differs.
	keepsValues := field.Argument == evidence.ValuesArgument && index.differing.Has(evidence.Field{Argument: evidence.AddonConfiguration})
	return isSurplus || keepsValues || index.differing.Overlaps(field)
}

// leavesOut reports whether any part of a field could not be compared.
func (o outcome) leavesOut(field evidence.Field) bool { return o.index().leftOut.Overlaps(field) }

// agreesOn reports whether this outcome shows agreement in every field in which another outcome has the given
// differences. A field that could not be compared is not in agreement.
func (o outcome) agreesOn(differences ...desired.Difference) bool {
	for _, d := range differences {
		field := fieldOf(d)
		if field.IsWholeResource() {
			// This difference is about whether the resource exists, so differences in its fields do not count.
			if o.index().differing.Has(field) || o.index().leftOut.Has(field) {
				return false
			}
			continue
		}
		// For a string with holes, it is enough that its known parts fit the value in state. No more can be known.
		hasHoles := d.WantIsPartial && o.spec != nil && o.spec.HasLiterals(d.Path)
		if o.differsIn(field) || o.leavesOut(field) && !hasHoles {
			return false
		}
	}
	return true
}

// touches reports whether a field has changed between two versions, or is unknown and computed differently in each.
func (o outcome) touches(field evidence.Field) bool {
	return o.differsIn(field) || o.index().changedLeftOut.Overlaps(field)
}

// stateOutcomes compares versions with state, and remembers the outcomes. It is for loops that ask about each difference in turn.
type stateOutcomes map[versionOfSubject]outcome

type versionOfSubject struct {
	version *Version
	// A resource that state lacks may have the address of one that it has.
	address string
	inState *desired.Spec
}

func (known stateOutcomes) of(v *Version, s subject) outcome {
	key := versionOfSubject{version: v, address: s.address, inState: s.inState}
	if _, isKnown := known[key]; !isKnown {
		known[key] = v.againstState(s)
	}
	return known[key]
}
