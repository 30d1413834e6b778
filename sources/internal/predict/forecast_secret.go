package predict

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// writeOnlyArguments lists the arguments of a typed Secret whose values state does not hold.
var writeOnlyArguments = []string{"data_wo", "binary_data_wo"}

// addWriteOnlyData adds what an update does with the write-only arguments of a typed Secret. The provider sends such an
// argument only if its revision differs from state, and then replaces all of the Secret's data.
func (o objectForecaster) addWriteOnlyData(forecast *evidence.Forecast, ref evidence.Ref) {
	if o.Commit == nil {
		return
	}
	sent := slices.DeleteFunc(slices.Clone(writeOnlyArguments), func(name string) bool { return !o.sends(name) })
	for _, name := range writeOnlyArguments {
		entries := argumentOf(o.Commit, name)
		switch {
		case entries.IsNull() || slices.Contains(sent, name):
		case len(sent) > 0 && entries.Len() > 0:
			forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.WriteOnlyDropped, Argument: name, Names: entries.Keys()})
		case slices.Contains(o.Changed, name):
			forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.WriteOnlyUnsent, Argument: name})
		}
	}
	if len(sent) == 0 {
		return
	}
	// The live values are never compared with the commit's, because that would let a commit test its guesses at them.
	before := map[string]any{}
	for key := range nested.Map(forecast.LiveObject(ref).Body, "data") {
		before[key] = o.usual.secrets.Value("the deployed " + key)
	}
	configured := nested.Map(forecast.After.Body(ref), "data")
	maps.Copy(before, nested.Map(forecast.Before.Body(ref), "data"))
	edited, others := o.sentKeys(sent, slices.Sorted(maps.Keys(before)))
	withData := func(objects evidence.Objects, with masks) evidence.Objects {
		data := map[string]any{}
		maps.Copy(data, configured)
		for _, key := range others {
			data[key] = with.unknowns.Value(key)
		}
		for _, key := range edited {
			data[key] = with.secrets.Value("the new " + key)
		}
		return withSecretData(objects, ref, data)
	}
	forecast.Before = withSecretData(forecast.Before, ref, before)
	forecast.OtherSecrets, forecast.OtherUnknowns = withData(forecast.After, o.otherSecrets), withData(forecast.After, o.otherUnknowns)
	forecast.After = withData(forecast.After, o.usual)
	if len(others) > 0 {
		forecast.Unknown = append(forecast.Unknown, "whether the values that the new revision sends differ from those in the Secret")
	}
	// The provider replaces an immutable Secret only for a change to its other arguments.
	forecast.Recreates = forecast.Recreates && slices.ContainsFunc(o.Changed, func(name string) bool {
		return name == "data" || name == "binary_data" || name == "immutable"
	})
}

// sends reports whether the revision of a write-only argument will differ from state.
func (o objectForecaster) sends(name string) bool {
	name += "_revision"
	revision := argumentOf(proposed(o.Proposal), name)
	text, known := revision.Text()
	switch isChanged := slices.Contains(o.Changed, name); {
	case revision.IsNull() || o.Commit.Resource.Ignores(name):
		return false
	case !known || !isChanged && !revision.Provenance().Certain():
		return isChanged
	}
	return text != fmt.Sprint(o.stateAttributes()[name])
}

// sentKeys returns the keys that some write-only arguments set. edited holds those whose values the commit changes, and
// others holds the rest. If the keys of an argument are not known, they are taken to be the deployed ones.
func (o objectForecaster) sentKeys(arguments, deployed []string) (edited, others []string) {
	for _, name := range arguments {
		entries := argumentOf(o.Commit, name)
		if !entries.ShapeKnown() {
			others = append(others, deployed...)
			continue
		}
		for _, key := range entries.Keys() {
			now, _ := entries.Field(key)
			then, _ := argumentOf(o.Base, name).Field(key)
			if now.Known() && now.Fingerprint() != then.Fingerprint() {
				edited = append(edited, key)
			} else {
				others = append(others, key)
			}
		}
	}
	return edited, others
}

// argumentOf returns an argument of a resource, which may be nil. It is null if the argument is not set.
func argumentOf(resource *desired.Spec, name string) value.Value {
	if resource == nil {
		return value.Null()
	}
	return resource.Resource.Arguments[name].Value
}

// withSecretData returns a set of one Secret, copied from objects and given other data.
func withSecretData(objects evidence.Objects, ref evidence.Ref, data map[string]any) evidence.Objects {
	secret := *objects[ref]
	secret.Body = maps.Clone(secret.Body)
	secret.Body["data"] = data
	return evidence.Objects{ref: &secret}
}
