//go:build e2e

package e2e

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

const observedKinds = "deployments,statefulsets,daemonsets,jobs,cronjobs,services,configmaps,secrets,serviceaccounts," +
	"persistentvolumeclaims,roles,rolebindings,poddisruptionbudgets,horizontalpodautoscalers,ingresses,networkpolicies,pods"

// observation is what a cluster holds, without a word from rollcall.
type observation struct {
	// objects is by KIND/NAMESPACE/NAME, and pods holds the UIDs of each workload's.
	objects map[string]map[string]any
	pods    map[string][]string
}

// observe looks at the scenario's namespace or, on a cluster of its own, at all that Helm manages.
func observe(s *lab.Scenario, wholeCluster bool) observation {
	s.Helper()
	args := []string{"get", observedKinds, "-o", "json"}
	var bodies []map[string]any
	if wholeCluster {
		all, err := s.Cluster.Everything("app.kubernetes.io/managed-by=Helm")
		lab.Must(s, err)
		bodies = slices.DeleteFunc(all, func(body map[string]any) bool { return nested.Value(body, "metadata", "ownerReferences") != nil })
		args = []string{"get", "pods", "-A", "-o", "json"}
	}
	var list struct{ Items []map[string]any }
	// Warnings may stand around the JSON.
	_, out, _ := strings.Cut(s.Kubectl(args...), "{")
	lab.Must(s, json.NewDecoder(strings.NewReader("{"+out)).Decode(&list))
	o := observation{objects: map[string]map[string]any{}, pods: map[string][]string{}}
	for _, body := range append(bodies, list.Items...) {
		metadata := nested.Map(body, "metadata")
		ref := evidence.Ref{Kind: nested.String(body, "kind"), Namespace: nested.String(metadata, "namespace"), Name: nested.String(metadata, "name")}
		isReleases := nested.Value(metadata, "annotations", "meta.helm.sh/release-name") != nil
		switch owners := nested.List(metadata, "ownerReferences"); {
		case metadata["deletionTimestamp"] != nil, body["type"] == "helm.sh/release.v1":
		case ref.Kind == "Pod" && len(owners) > 0:
			owner := evidence.Ref{Kind: nested.String(owners[0], "kind"), Namespace: ref.Namespace, Name: nested.String(owners[0], "name")}
			if owner.Kind == "ReplicaSet" {
				owner.Kind, owner.Name = "Deployment", owner.Name[:strings.LastIndex(owner.Name, "-")]
			}
			o.pods[owner.String()] = append(o.pods[owner.String()], nested.String(metadata, "uid"))
		case isReleases || !wholeCluster:
			annotations := nested.Map(metadata, "annotations")
			maps.DeleteFunc(annotations, func(name string, _ any) bool {
				return strings.HasSuffix(name, "/revision") || strings.HasSuffix(name, ".generation") || strings.HasSuffix(name, "/last-applied-configuration")
			})
			body["metadata"] = []any{metadata["uid"], metadata["labels"], annotations}
			delete(body, "status")
			o.objects[ref.String()] = body
		}
	}
	return o
}

// effectsSince lists what has happened to the objects and their pods since an earlier observation.
func (o observation) effectsSince(before observation) []string {
	uid := func(body map[string]any) any { return nested.List(body, "metadata")[0] }
	var effects []string
	for name, now := range o.objects {
		switch then := before.objects[name]; {
		case then == nil:
			effects = append(effects, name+" added")
		case uid(now) != uid(then):
			effects = append(effects, name+" replaced")
		case !reflect.DeepEqual(now, then):
			effects = append(effects, name+" changed")
		}
		survives := func(pod string) bool { return slices.Contains(o.pods[name], pod) }
		if len(before.pods[name]) > 0 && len(o.pods[name]) > 0 && !slices.ContainsFunc(before.pods[name], survives) {
			effects = append(effects, name+" has new pods")
		}
	}
	for name := range before.objects {
		if o.objects[name] == nil {
			effects = append(effects, name+" removed")
		}
	}
	return slices.Sorted(slices.Values(effects))
}

// predictedEffects is effectsSince by a preview's account.
func predictedEffects(preview *verify.Preview) []string {
	var effects []string
	for _, prediction := range slices.Concat(preview.Changes, preview.Unapplied) {
		for _, object := range prediction.Objects {
			if onlyPods := object.Kind == "changed" && len(object.Fields) == 0 && object.Pods == "replaced"; !onlyPods {
				effects = append(effects, object.Object+" "+object.Kind)
			}
			if object.Pods == "replaced" && object.PodCount > 0 {
				effects = append(effects, object.Object+" has new pods")
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(effects)))
}

// refusalCodes are the findings which say that the apply will end in an error.
var refusalCodes = []string{"chart-does-not-render", "field-immutable", "kind-not-served", "object-taken", "object-invalid", "apply-refused"}

func predictsRefusal(preview lab.Result) bool {
	return slices.ContainsFunc(preview.Report.Findings, func(f verify.Finding) bool { return slices.Contains(refusalCodes, f.Code) })
}

// oracle previews a change, and then lets the real apply say whether that was right.
type oracle struct {
	*lab.Scenario
	wholeCluster bool
	// more is added to each preview's arguments, and applyWith to each apply's.
	more, applyWith []string
}

func (o oracle) preview(files lab.Files) lab.Result {
	o.Helper()
	expanded := lab.Files{}
	for name, content := range files {
		expanded[name] = o.Expand(content)
	}
	o.Propose(expanded)
	return o.Preview(append([]string{"--state", o.StateFile()}, o.more...)...)
}

// takeBack withdraws the proposed change, and applies the branch again.
func (o oracle) takeBack() {
	o.Helper()
	o.Withdraw()
	// After a failed upgrade, provider 3 may do the right thing and then object to its own result.
	if o.Apply(o.applyWith...) != nil {
		lab.Must(o, o.Apply(o.applyWith...))
	}
}

// try returns the preview of a change, once the apply has borne it out. A change that the apply refuses
// is taken back.
func (o oracle) try(files lab.Files) lab.Result {
	o.Helper()
	result := o.preview(files)
	if result.Report.Preview == nil {
		o.Fatalf("there is no preview:\n%s", result)
	}
	before := observe(o.Scenario, o.wholeCluster)
	err := o.Apply(o.applyWith...)
	if predictsRefusal(result) != (err != nil) {
		o.Fatalf("the apply ended with %v, and the preview said:\n%s", err, result)
	}
	if err != nil {
		o.takeBack()
		o.Settle()
		return result
	}
	o.Push("HEAD:refs/heads/main")
	// Held pods never settle.
	if !slices.Contains(result.Alarms(), "pods-not-replaced") && !slices.Contains(result.Alarms(), "no-node-fits") {
		o.Settle()
	}
	happened, predicted := observe(o.Scenario, o.wholeCluster).effectsSince(before), predictedEffects(result.Report.Preview)
	if slices.Contains(result.Alarms(), "no-node-fits") {
		predicted = slices.DeleteFunc(predicted, func(effect string) bool { return strings.HasSuffix(effect, "new pods") })
	}
	if !slices.Equal(happened, predicted) {
		o.Fatalf("this happened:\n%s\nand this was predicted:\n%s\n%s", strings.Join(happened, "\n"), strings.Join(predicted, "\n"), result)
	}
	return result
}
