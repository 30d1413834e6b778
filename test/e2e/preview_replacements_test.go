//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	quantities "k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// blockEdit is one edit to the block of a typed resource.
type blockEdit struct {
	name  string
	apply func()
}

// otherChoices holds another valid value for some arguments that take one of a few.
var otherChoices = map[string]string{
	"In": "NotIn", "NotIn": "In", "Retain": "Delete", "Delete": "Retain", "Block": "Filesystem", "Filesystem": "Block",
	"Parallel": "OrderedReady", "TCP": "UDP", "UDP": "TCP", "Always": "Never", "IfNotPresent": "Always", "ReadWriteOnce": "ReadWriteOncePod",
	"Role": "ClusterRole", "ClusterRole": "Role", "WaitForFirstConsumer": "Immediate",
}

// changedValue returns a value that differs from v, and that is likely to be valid too.
func changedValue(v cty.Value) cty.Value {
	switch {
	case v.Type() == cty.Bool:
		return v.Not()
	case v.Type() == cty.Number:
		return v.Add(cty.NumberIntVal(1))
	case v.Type() == cty.String:
		if quantity, err := quantities.ParseQuantity(v.AsString()); err == nil {
			quantity.Add(quantity)
			return cty.StringVal(quantity.String())
		}
		return cty.StringVal(cmp.Or(otherChoices[v.AsString()], v.AsString()+"x"))
	case v.Type().IsObjectType() && v.LengthInt() > 0:
		entries := v.AsValueMap()
		first := slices.Min(slices.Collect(maps.Keys(entries)))
		entries[first] = changedValue(entries[first])
		return cty.ObjectVal(entries)
	case v.Type().IsTupleType() && v.LengthInt() > 0:
		items := v.AsValueSlice()
		items[0] = changedValue(items[0])
		return cty.TupleVal(items)
	}
	return v
}

// blockEdits changes and deletes each argument, and deletes and repeats each block. It does not enter the blocks that skip names.
func blockEdits(path string, body *hclwrite.Body, skip string) (edits []blockEdit) {
	for _, name := range slices.Sorted(maps.Keys(body.Attributes())) {
		edits = append(edits, blockEdit{name: "delete " + path + "." + name, apply: func() { body.RemoveAttribute(name) }})
		x, _ := hclsyntax.ParseExpression(body.GetAttribute(name).Expr().BuildTokens(nil).Bytes(), "", hcl.InitialPos)
		if v, diagnostics := x.Value(nil); !diagnostics.HasErrors() {
			edits = append(edits, blockEdit{name: "change " + path + "." + name, apply: func() { body.SetAttributeValue(name, changedValue(v)) }})
		}
	}
	for _, block := range body.Blocks() {
		if inner := path + "." + block.Type(); block.Type() != skip && block.Type() != "timeouts" {
			edits = append(edits,
				blockEdit{name: "delete " + inner, apply: func() { body.RemoveBlock(block) }},
				blockEdit{name: "repeat " + inner, apply: func() { body.AppendUnstructuredTokens(block.BuildTokens(nil)) }})
			edits = append(edits, blockEdits(inner, block.Body(), skip)...)
		}
	}
	return edits
}

// knownMisses lists the edits that the preview gets wrong. Each leaves a block empty or gives a volume a second spec,
// except the last, which keeps load_balancer_class on a Service that is no longer a load balancer.
var knownMisses = []string{
	"delete kubernetes_daemon_set_v1.spec.selector.match_labels",
	"delete kubernetes_persistent_volume_v1.spec.node_affinity.required",
	"delete kubernetes_storage_class_v1.allowed_topologies.match_label_expressions",
	"repeat kubernetes_persistent_volume_v1.spec",
	"delete kubernetes_service_v1.spec.type",
}

// diagnostic is an error or a warning in Terraform's JSON output.
type diagnostic struct {
	Severity string
	Range    struct{ Filename string }
}

// TestPreviewOfTypedReplacements makes single edits to the resources of the lab's typed root, and requires the preview to
// say "replaced" exactly where Terraform's plan does. Each edit gets its own copy of the resource in state. It makes a
// seeded sample of the edits, or all of them if ALL_EDITS is set.
func TestPreviewOfTypedReplacements(t *testing.T) {
	t.Parallel()
	s := alone(t, "replacements")
	s.Provider = lab.KubernetesProvider
	s.Land(lab.Files{"infra/provider.tf": `provider "kubernetes" {}`})
	s.Init()
	var originals []lab.Variant
	for i, each := range s.TypedResources() {
		originals = append(originals, each.Copy(t, fmt.Sprint(s.Namespace, "-", i)))
	}
	originals = s.ApplyVariants(originals)
	// The provider replaces some resources in every plan, such as a pod to which the API server has added requests.
	unedited := s.Plan("-refresh=false")
	originals = slices.DeleteFunc(originals, func(v lab.Variant) bool { return len(unedited[v.Address()].ReplacePaths) > 0 })

	var state map[string]any
	lab.Must(t, json.Unmarshal(s.State(), &state))
	applied := map[string]map[string]any{}
	for _, each := range nested.List(state, "resources") {
		applied[nested.String(each, "type")+"."+nested.String(each, "name")] = nested.Map(each)
	}
	var copies []any
	tried, random := map[string]bool{}, seeded(1)
	before, after, names := lab.Files{"infra/main.tf": "\n"}, lab.Files{}, map[string]string{}
	for _, original := range originals {
		kind := original.Labels()[0]
		skip := "template"
		if kind == "kubernetes_job_v1" {
			skip = ""
		}
		for i, edit := range blockEdits(kind, original.Body(), skip) {
			if tried[edit.name] || os.Getenv("ALL_EDITS") == "" && random.IntN(8) > 0 {
				continue
			}
			tried[edit.name] = true
			label := fmt.Sprint("edit", len(names))
			variant := original.Copy(t, original.Labels()[1])
			variant.SetLabels([]string{kind, label})
			before["infra/"+label+".tf"] = string(variant.BuildTokens(nil).Bytes())
			blockEdits(kind, variant.Body(), skip)[i].apply()
			after["infra/"+label+".tf"], names[kind+"."+label] = string(variant.BuildTokens(nil).Bytes()), edit.name
			inState := maps.Clone(applied[original.Address()])
			inState["name"] = label
			copies = append(copies, inState)
		}
	}
	state["resources"] = copies
	text, err := json.Marshal(state)
	lab.Must(t, err)
	lab.Must(t, os.WriteFile(s.StateFile(), text, 0o600))
	s.Land(before)

	// Take back the edits that the provider refuses. Most of them fail validation, which is quicker than a plan.
	for _, args := range [][]string{{"validate", "-json"}, {"plan", "-json", "-refresh=false", "-parallelism=30"}} {
		lab.Write(t, s.Checkout, after)
		command := s.Command(s.Path(s.Engine), args...)
		command.Dir, command.Env = filepath.Join(s.Checkout, "infra"), append(command.Env, "KUBECONFIG="+s.Cluster.Admin)
		out, _ := command.Output() // it fails if there is anything to take back
		for messages := json.NewDecoder(bytes.NewReader(out)); messages.More(); {
			var message struct {
				Diagnostic  diagnostic
				Diagnostics []diagnostic
			}
			lab.Must(t, messages.Decode(&message))
			for _, each := range append(message.Diagnostics, message.Diagnostic) {
				if file := "infra/" + each.Range.Filename; each.Severity == "error" {
					after[file] = before[file]
				}
			}
		}
	}
	s.Propose(after)
	predicted := map[string]bool{}
	result := s.Preview("--state", s.StateFile())
	for _, change := range result.Report.Preview.Changes {
		isReplaced := func(object verify.PredictedObject) bool { return object.Kind == "replaced" }
		predicted[change.Subject] = change.Action == "replace" || slices.ContainsFunc(change.Objects, isReplaced)
	}
	edits, replacements := 0, 0
	var wrong []string
	for address, change := range s.Plan("-refresh=false") {
		file := "infra/" + address[strings.Index(address, ".")+1:] + ".tf"
		if before[file] == after[file] {
			continue
		}
		replaces := slices.Contains(change.Actions, "delete")
		if edits++; replaces {
			replacements++
		}
		if (replaces != predicted[address]) != slices.Contains(knownMisses, names[address]) {
			wrong = append(wrong, fmt.Sprintf("%s: Terraform plans %v %v", names[address], change.Actions, change.ReplacePaths))
		}
	}
	t.Logf("%d edits, of which %d replace their resource", edits, replacements)
	if len(wrong) > 0 || replacements == 0 {
		t.Errorf("the preview disagrees on %d:\n%s", len(wrong), strings.Join(slices.Sorted(slices.Values(wrong)), "\n"))
	}
}
