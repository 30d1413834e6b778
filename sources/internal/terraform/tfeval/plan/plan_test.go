package plan

import (
	"reflect"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

const address = `module.m["a.b"].helm_release.r`

var shown = strings.ReplaceAll(`{"format_version":"1.2","timestamp":"2026-01-02T03:04:05Z","complete":true,"planned_values":{},
"resource_changes":[
  {"address":"module.m[\"a.b\"].helm_release.r","module_address":"module.m[\"a.b\"]","mode":"managed",
   "type":"helm_release","name":"r","previous_address":"helm_release.old","change":{"actions":["update"],
   "after":{"name":"app","values":["a: 1\nb: 1"],"set":[{"name":"b"},{"name":"pw","value":"canary"}]},
   "after_unknown":{"version":true,"values":[false],"set":[{"value":true},{}]},
   "after_sensitive":{"set":[{},{"value":true}]}}},
  {"address":"helm_release.kept","mode":"managed","type":"helm_release","change":{"actions":["forget"],"after":null}},
  {"address":"other.x","mode":"managed","type":"other","change":{"actions":["no-op"],"after":{}}}],
"prior_state":{"values":{"root_module":{"resources":[{"address":"helm_release.kept","mode":"managed"}]}}},
"configuration":{"provider_config":{"helm.east":{"alias":"east"}},"root_module":{"resources":[],
  "module_calls":{"m":{"for_each_expression":{},"module":{"resources":[
    {"address":"helm_release.r","mode":"managed","type":"helm_release","provider_config_key":"helm.east"}]}}}}}}`, "\n", "")

func read(t *testing.T, text string) *Plan {
	t.Helper()
	p, err := Read(strings.NewReader(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestPlannedRelease(t *testing.T) {
	p := read(t, shown)
	r := p.Resource(address)
	if len(p.Resources) != 1 || r == nil || r.Alias != "east" || len(r.Calls) != 1 || r.Calls[0].Name != "m" {
		t.Fatalf("got %+v", p.Resources)
	}
	if p.AddressAfterMoves("helm_release.old") != address || p.Removal("helm_release.kept") == nil || p.Time.Year() != 2026 {
		t.Errorf("got %+v", p)
	}
	spec := desired.New(r)
	if !reflect.DeepEqual(spec.Values, map[string]any{"a": 1.0, "pw": "canary"}) || spec.Version.Unknown == nil {
		t.Errorf("got %+v", spec)
	}
	for _, leaf := range spec.Leaves() {
		if leaf.Provenance.Sensitive() != (leaf.Value == "canary") {
			t.Errorf("the sensitivity of %s is wrong", leaf.Path)
		}
	}
}

func TestAnnotate(t *testing.T) {
	evaluated, err := tfeval.Evaluate(t.Context(), tfeval.Input{Files: tree.Memory{
		"main.tf":   "module \"m\" {\nsource = \"./m\"\nfor_each = toset([\"a.b\"])\n}",
		"m/main.tf": "resource \"helm_release\" \"r\" {\nname = \"app\"\nlifecycle { ignore_changes = all }\n}",
	}})
	if err != nil {
		t.Fatal(err)
	}
	p := read(t, shown)
	p.Annotate(evaluated)
	r := p.Resource(address)
	if r.Arguments["name"].Location.String() != "m/main.tf:2" || !r.Ignores("values") || !p.Used.Has("m/main.tf") {
		t.Errorf("got %+v", r)
	}
}

func TestPartialPlans(t *testing.T) {
	const skipped = `"root_module":{"resources":[{"address":"helm_release.x","mode":"managed","type":"helm_release"}]`
	const deferred = `"deferred_changes":[{"resource_change":{"address":"helm_release.x[*]","type":"helm_release"}}]`
	for name, c := range map[string]struct {
		old, replacement                   string
		targeted, incomplete, errored, gap bool
	}{
		"whole":    {},
		"targeted": {old: `"complete":true`, replacement: `"complete":false`, targeted: true, incomplete: true},
		"targeted, with no flag": {
			old: `"root_module":{"resources":[]`, replacement: skipped, targeted: true, incomplete: true, gap: true,
		},
		"deferred": {old: `"complete":true`, replacement: deferred, incomplete: true, gap: true},
		"errored":  {old: `"complete":true`, replacement: `"errored":true`, errored: true},
	} {
		p := read(t, strings.Replace(shown, c.old, c.replacement, 1))
		gap := p.GapCovering("helm_release.x") != nil
		if p.Targeted != c.targeted || p.Incomplete != c.incomplete || p.Errored != c.errored || gap != c.gap {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}

func TestPlansAsWrappersPrintThem(t *testing.T) {
	for name, text := range map[string]string{
		"BOM":             "\ufeff" + shown,
		"Terragrunt":      "10:00:00.000 INFO   Downloading {source}\n10:00:01.000 STDOUT tofu: " + shown + "\n",
		"an open brace":   "{\n" + shown,
		"JSON log lines":  `{"level":"info"}` + "\n" + shown + "\n" + `{"level":"info"}`,
		"setup-terraform": "[command]terraform-bin show\n" + shown + "\n::debug::stdout: " + shown + "\n",
	} {
		if read(t, text).Resource(address) == nil {
			t.Errorf("%s: the release is missing", name)
		}
	}
}

var refused = map[string]string{
	"{\n\"format_version\": \"1.2\",\ncanary}": "not valid JSON at line 3",
	" ":                                    "it is empty",
	"PK\x03\x04canary":                     "binary plan",
	"Plan: 1 to add. canary":               "no plan in JSON",
	shown[:300]:                            "cut short",
	`{"version":4,"lineage":"canary"}`:     "a state, not a plan",
	`{"format_version":"1.0","values":{}}`: "a state, not a plan",
	`{"type":"version","ui":"1.2"}`:        "log of `plan -json`",
	`{"format_version":"9.0","planned_values":{}}`:         "format that this version of rollcall can read",
	`{"format_version":"1.0","resource_changes":"canary"}`: "format that this version of rollcall can read",
	shown + "\n" + strings.Replace(shown, "app", "b", 1):   "more than one plan",
	strings.Replace(shown, "2026-01-02", "canary", 1):      "timestamp",
}

func TestWhatIsRefusedNamesItsCauseAndQuotesNothing(t *testing.T) {
	for text, cause := range refused {
		_, err := Read(strings.NewReader(text), nil)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%.40q gave %v, want %q", text, err, cause)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(shown)
	for text := range refused {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Read(strings.NewReader(text), nil)
		if err != nil {
			return
		}
		for _, r := range p.Resources {
			spec := desired.New(r)
			if found := desired.Compare(spec, spec).Differences; len(found) > 0 {
				t.Errorf("a release differs from itself: %+v", found)
			}
		}
	})
}

func TestDeletingADeposedObjectDoesNotHideTheChangeToItsInstance(t *testing.T) {
	const instance = `"address":"aws_launch_template.nodes","mode":"managed","type":"aws_launch_template","name":"nodes"`
	p := read(t, `{"format_version":"1.2","planned_values":{},"resource_changes":[
{`+instance+`,"change":{"actions":["update"],"after":{"image_id":"ami-2"}}},
{`+instance+`,"deposed":"00000001","change":{"actions":["delete"],"after":null}}]}`)
	if p.After("aws_launch_template.nodes").IsNull() {
		t.Error("the planned attributes are gone")
	}
}
