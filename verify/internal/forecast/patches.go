package forecast

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/util/csaupgrade"
	managedpath "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/apiserver"
)

// write is the request that the apply makes for one object, with the API server's response.
type write struct {
	apiserver.Response
	// wanted is the object that the tool means to get.
	wanted map[string]any
	// isPatch means that Stored is the live object with the tool's patch applied. Otherwise it is only wanted, as it is for a
	// new object. A typed resource has no such patch either, because its provider works from arguments and not from manifests.
	isPatch bool
	// patchFails means that the tool cannot compute its patch, or that the server cannot apply it.
	patchFails bool
}

// request returns a write of an object, without its Object.
func (o *Outcome) request(ref evidence.Ref, old map[string]any) apiserver.Write {
	request := apiserver.Write{Old: old, ConvertsScalars: o.isType("kubernetes_manifest")}
	for _, addresses := range nested.List(o.LiveObject(evidence.DefaultServiceCIDR).Body, "spec", "cidrs") {
		request.ServiceRanges = append(request.ServiceRanges, nested.String(addresses))
	}
	if !o.Redefined[ref] {
		request.Definition = o.Definitions[ref].Value
	}
	return request
}

func (o *Outcome) isType(resourceType string) bool {
	return o.Unit.WrittenDirectly() && o.Unit.Resource.Type == resourceType
}

// appliesServerSide reports whether an object is written with a server-side apply that rollcall has the schema for.
func (o *Outcome) appliesServerSide(ref evidence.Ref) bool {
	return o.Unit.WrittenDirectly() && o.Unit.Tool.ServerSide && o.Definitions[ref].Value != nil && !o.Redefined[ref]
}

// creation returns the write that creates an object.
func (o *Outcome) creation(ref evidence.Ref, wanted map[string]any) write {
	request := o.request(ref, nil)
	request.Object = wanted
	switch {
	case o.appliesServerSide(ref), o.isType("kubernetes_manifest") && request.Definition != nil:
		return write{Response: apiserver.Apply(request, o.Unit.Tool.Manager), wanted: wanted}
	case o.isType("kubectl_manifest") && o.Unit.Tool.Name != "" && !o.Unit.Tool.ServerSide:
		request.Object = withLastApplied(wanted)
	}
	return write{Response: apiserver.Review(request), wanted: wanted}
}

// update returns the write that updates an existing object.
func (o *Outcome) update(ref evidence.Ref) write {
	live := o.LiveObject(ref).Body
	request, w := o.request(ref, live), write{wanted: o.After.Body(ref), isPatch: true}
	var err error
	switch version := nested.String(live, "apiVersion"); {
	case w.wanted == nil, version != "" && version != o.After[ref].APIVersion:
		// Only the server can convert the live object to another API version.
		request.Object, request.Old, w.isPatch = w.wanted, nil, false
	case o.appliesServerSide(ref):
		request.Object = o.withComputedFields(ref, w.wanted, live)
		w.wanted, w.Response = request.Object, apiserver.Apply(request, o.Unit.Tool.Manager)
		if o.isType("kubectl_manifest") && nested.Value(live, "metadata", "annotations", corev1.LastAppliedConfigAnnotation) != nil {
			// kubectl then takes over the fields of earlier client-side applies, and applies once more.
			conflicts := w.Conflicts
			request.Old = withoutClientSideOwners(live, o.Unit.Tool.Manager)
			w.Response = apiserver.Apply(request, o.Unit.Tool.Manager)
			w.Conflicts = conflicts
		}
		return w
	case o.isType("kubectl_manifest") && !o.Unit.Tool.ServerSide:
		request.Object, err = kubectlApply(w.wanted, live)
	case o.Unit.WrittenDirectly():
		request.Object, w.isPatch = w.wanted, false
	default:
		w.wanted = withHelmMetadata(w.wanted, o.Unit.Tool)
		request.Object, err = o.helmUpgrade(ref, w.wanted, live)
	}
	if err != nil {
		request.Object, w.isPatch, w.patchFails = w.wanted, false, true
	}
	w.Response = apiserver.Review(request)
	return w
}

// helmUpgrade returns the live object after Helm has updated it.
func (o *Outcome) helmUpgrade(ref evidence.Ref, wanted, live map[string]any) (map[string]any, error) {
	// Before is the deployed manifest with the same placeholders as wanted, so that a secret does not count as a change.
	old := o.LastApplied()[ref]
	if old != nil && old == o.Deployed()[ref] {
		old = cmp.Or(o.Before[ref], old)
	}
	original := wanted // as Helm has it for an object that it adopts
	if old != nil {
		original = old.Body
	}
	goType, isBuiltIn := apiserver.Decode(wanted)
	switch {
	case o.ReplacesObjects:
		return wanted, nil
	case isBuiltIn:
		return patched(original, wanted, live, strategicMerge(goType))
	case old == nil && o.Adopts:
		return patched(original, wanted, live, threeWayMerge)
	}
	return patched(original, wanted, live, twoWayMerge)
}

// withHelmMetadata adds the labels and annotations that Helm puts on every object.
func withHelmMetadata(body map[string]any, helm evidence.Tool) map[string]any {
	metadata := map[string]any{}
	for section, entries := range map[string]map[string]string{"labels": helm.Labels, "annotations": helm.Annotations} {
		added := map[string]any{}
		for name, value := range entries {
			added[name] = value
		}
		// A section of the wrong type stays as it is, since Helm refuses it.
		if declared := nested.Value(body, "metadata", section); declared == nil || nested.Map(declared) != nil {
			metadata[section] = added
		}
	}
	return nested.Merge(body, map[string]any{"metadata": metadata})
}

// kubectlApply returns the live object after a client-side apply.
func kubectlApply(wanted, live map[string]any) (map[string]any, error) {
	original := map[string]any{}
	// An object that was never applied has no such annotation, and nothing is removed from it.
	_ = kubejson.Unmarshal([]byte(nested.String(live, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)), &original)
	if goType, isBuiltIn := apiserver.Decode(wanted); isBuiltIn {
		return patched(original, withLastApplied(wanted), live, strategicMerge(goType))
	}
	return patched(original, withLastApplied(wanted), live, threeWayMerge)
}

// withLastApplied adds the annotation in which a client-side apply keeps a copy of the manifest.
func withLastApplied(body map[string]any) map[string]any {
	text, _ := json.Marshal(body) // the body came from YAML
	annotations := map[string]any{corev1.LastAppliedConfigAnnotation: string(text)}
	return nested.Merge(body, map[string]any{"metadata": map[string]any{"annotations": annotations}})
}

// withoutClientSideOwners returns a live object in which the fields of client-side applies belong to a server-side field manager.
func withoutClientSideOwners(live map[string]any, manager string) map[string]any {
	object := &unstructured.Unstructured{Object: nested.Clone(live)}
	annotation := managedpath.NewSet(managedpath.MakePathOrDie("metadata", "annotations", corev1.LastAppliedConfigAnnotation))
	owners := sets.New[string]()
	for _, entry := range csaupgrade.FindFieldsOwners(object.GetManagedFields(), metav1.ManagedFieldsOperationUpdate, annotation) {
		owners.Insert(entry.Manager)
	}
	if csaupgrade.UpgradeManagedFields(object, owners, manager) != nil {
		return live
	}
	return object.Object
}

// withComputedFields returns what a kubernetes_manifest sends. For each of its computed_fields that the commit leaves alone,
// that is the live value.
func (o *Outcome) withComputedFields(ref evidence.Ref, wanted, live map[string]any) map[string]any {
	if !o.isType("kubernetes_manifest") || o.Deployed()[ref] == nil {
		return wanted
	}
	computed := o.Deployed()[ref].Ignored
	if !slices.ContainsFunc(computed, func(f evidence.IgnoredField) bool { return f.By == "computed_fields" }) {
		computed = slices.Concat(computed, []evidence.IgnoredField{{Path: "metadata.labels"}, {Path: "metadata.annotations"}})
	}
	for _, field := range computed {
		var path fieldpath.Path
		for name := range strings.SplitSeq(field.Path, ".") {
			if index, err := strconv.Atoi(name); err == nil {
				path = append(path, fieldpath.Step{Kind: fieldpath.Index, Index: index})
			} else {
				path = path.Child(name)
			}
		}
		before, _ := path.Get(o.Before.Body(ref))
		after, isDeclared := path.Get(wanted)
		current, exists := path.Get(live)
		if changed, ok := path.Set(wanted, current, !exists); ok && isDeclared && reflect.DeepEqual(before, after) {
			wanted = nested.Map(changed)
		}
	}
	return wanted
}

// merge computes a patch from the previous manifest, the new one and the live object, and applies it to the live object. All are
// JSON.
type merge func(original, modified, live []byte) ([]byte, error)

// strategicMerge is for a built-in kind. It merges lists by the keys that the kind's Go type names.
func strategicMerge(goType any) merge {
	return func(original, modified, live []byte) ([]byte, error) {
		keys, err := strategicpatch.NewPatchMetaFromStruct(goType)
		if err != nil {
			return nil, err
		}
		patch, err := strategicpatch.CreateThreeWayMergePatch(original, modified, live, keys, true)
		if err != nil {
			return nil, err
		}
		return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, keys)
	}
}

// threeWayMerge writes every declared field that the live object lacks, and replaces lists whole.
func threeWayMerge(original, modified, live []byte) ([]byte, error) {
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, live)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(live, patch)
}

// twoWayMerge writes only what differs between the two manifests, so it leaves other edits to the live object in place.
func twoWayMerge(original, modified, live []byte) ([]byte, error) {
	patch, err := jsonpatch.CreateMergePatch(original, modified)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(live, patch)
}

// patched returns the live object after a merge.
func patched(original, modified, live map[string]any, with merge) (map[string]any, error) {
	// The patch does not depend on managedFields, which can be as large as the rest of the object.
	metadata := maps.Clone(nested.Map(live, "metadata"))
	delete(metadata, "managedFields")
	live = maps.Clone(live)
	live["metadata"] = metadata
	var texts [3][]byte
	for i, body := range []map[string]any{original, modified, live} {
		var err error
		if texts[i], err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	text, err := with(texts[0], texts[1], texts[2])
	if err != nil {
		return nil, err
	}
	var result map[string]any
	err = kubejson.Unmarshal(text, &result)
	return result, err
}
