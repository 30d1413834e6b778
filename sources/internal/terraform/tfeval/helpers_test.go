package tfeval

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// release is a block whose argument v is under test.
func release(expression string) string {
	return "\nresource \"helm_release\" \"r\" {\n  v = " + expression + "\n}\n"
}

func mustEvaluate(t testing.TB, in Input) *Result {
	t.Helper()
	result, err := Evaluate(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// valueOf returns the argument v of the only release.
func valueOf(t *testing.T, in Input) value.Value {
	t.Helper()
	result := mustEvaluate(t, in)
	if len(result.Resources) != 1 {
		t.Fatalf("got %d resources and the gaps %+v", len(result.Resources), result.Gaps)
	}
	return result.Resources[0].Arguments["v"].Value
}

func oneFile(text string) Input { return Input{Files: tree.Memory{"main.tf": text}} }

// show is like JSON, with ? for an unknown value and for a hole in a string.
func show(v value.Value) string {
	var parts []string
	switch {
	case v.IsSequence():
		for _, item := range v.Items() {
			parts = append(parts, show(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case v.IsMapping():
		for _, key := range v.Keys() {
			field, _ := v.Field(key)
			parts = append(parts, key+":"+show(field))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case v.Known():
		text, _ := json.Marshal(v.Go())
		return string(text)
	case v.Type() == cty.String:
		return strings.Join(value.Literals(v.Spans()), "?")
	}
	return "?"
}

func stateOf(t *testing.T, resources string) []*tfstate.Instance {
	t.Helper()
	contents, err := tfstate.Read(strings.NewReader(`{"version": 4, "resources": [` + resources + `]}`))
	if err != nil {
		t.Fatal(err)
	}
	return contents.Instances
}

func addresses(result *Result) string {
	var all []string
	for _, resource := range result.Resources {
		all = append(all, resource.Address)
	}
	for _, gap := range result.Gaps {
		all = append(all, gap.Address+"?")
	}
	return strings.Join(all, " ")
}
