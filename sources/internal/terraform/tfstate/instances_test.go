package tfstate

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestInstancesReadAlikeFromBothFormats(t *testing.T) {
	const address = `module.m[0].data.a.b["$${k}"]`
	for name, text := range map[string]string{
		"raw": `{"version": 4, "resources": [{"module": "module.m[0]", "mode": "data", "type": "a", "name": "b", "instances": [
			{"index_key": "${k}", "deposed": "1", "attributes": {}},
			{"index_key": "${k}", "attributes": {"n": 9007199254740993, "any": {"value": "x", "type": "string"}},
			 "sensitive_attributes": [[{"type": "get_attr", "value": "any"}]]}]}]}`,
		"show": `{"format_version": "1.0", "values": {"root_module": {"child_modules": [{"resources": [
			{"address": "module.m[0].data.a.b[\"$${k}\"]", "mode": "data", "type": "a",
			 "values": {"n": 9007199254740993, "any": "x"}, "sensitive_values": {"any": true}}]}]}}}`,
	} {
		contents, err := Read(strings.NewReader(text))
		instances := contents.Instances
		if err != nil || len(instances) != 1 {
			t.Fatalf("%s: got %v and %v", name, instances, err)
		}
		got, want := instances[0], map[string]any{"n": json.Number("9007199254740993"), "any": "x"}
		if got.Address != address || !reflect.DeepEqual(got.Attributes(), want) ||
			!reflect.DeepEqual(got.Sensitive, [][]string{{"any"}}) {
			t.Errorf("%s: got %+v with %v", name, got, got.Attributes())
		}
	}
}

func TestAShownReleaseKnowsItsModule(t *testing.T) {
	release := func(name string) string {
		return `"resources": [{"address": "` + name + `", "type": "helm_release", "values": {"name": "x"}}]`
	}
	state := parse(t, `{"format_version": "1.0", "values": {"root_module": {"child_modules": [{
		"child_modules": [{`+release("c")+`, "address": "module.b.module.c"}], `+release("b")+`, "address": "module.b"}], `+release("a")+`}}}`)
	var got [][]string
	for _, release := range state.Releases {
		got = append(got, release.Module)
	}
	if want := [][]string{nil, {"b"}, {"b", "c"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
