package tfstate

import (
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rollcall/rollcall/internal/evidence"
)

const raw = `{
  "version": 4,
  "outputs": {"kubeconfig": {"value": {"token": "canary-output"}, "sensitive": true}},
  "resources": [{
    "module": "module.a[\"x.module.y\"].module.b[0]", "mode": "managed", "type": "helm_release", "name": "this",
    "provider": "provider[\"registry.terraform.io/hashicorp/helm\"].west",
    "instances": [
      {"index_key": "é", "deposed": "00000001", "attributes": {"name": "old"}},
      {"index_key": "é", "status": "tainted",
       "attributes": {"name": "web", "values": ["", "# only a comment", null, "a: {b: 1, c: 2}", "a: {b: canary-values}"], "set": [{"name": "n", "value": "10000000"}],
         "metadata": [{"revision": 3, "values": "{\"ignored\": true}"}]},
       "sensitive_attributes": [[{"type": "get_attr", "value": "values"}, {"type": "index", "value": {"value": 4, "type": "number"}}]]}]
  }]
}
`

func parse(t *testing.T, text string) evidence.State {
	t.Helper()
	state, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(state.Secrets)
	return state.State
}

func TestWhatIsReadOfARelease(t *testing.T) {
	state := parse(t, raw)
	want := []*evidence.ReleaseInState{{
		Address: `module.a["x.module.y"].module.b[0].helm_release.this["é"]`, Module: []string{"a", "b"}, Alias: "west",
		Namespace: "default", Name: "web", Tainted: true, Deposed: true, Revision: 3,
		Values:    map[string]any{"a": map[string]any{"b": "canary-values", "c": 2.0}, "n": int64(10000000)},
		Sensitive: map[string]any{"a": map[string]any{"b": "canary-values"}},
	}}
	if !reflect.DeepEqual(state.Releases, want) {
		t.Errorf("got %+v", state.Releases[0])
	}
	if !slices.Equal(state.Secrets, []string{"canary-output"}) {
		t.Errorf("the secrets are %q", state.Secrets)
	}
}

func TestStateAsPeopleSaveIt(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(raw)
		return text
	}
	oneLine := strings.ReplaceAll(raw, "\n", "")
	for name, text := range map[string]string{
		"BOM":             "\ufeff" + raw,
		"CRLF":            strings.ReplaceAll(raw, "\n", "\r\n"),
		"PowerShell":      utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"logged values":   `{"values":[1],"level":"info"}` + "\n" + raw,
		"setup-terraform": "[command]/bin/terraform-bin state pull\n" + oneLine + "\n::debug::stdout: " + oneLine + "\n::debug::exitcode: 0\n",
		"lock messages":   "Acquiring state lock. This may take a few moments...\n" + raw + "Releasing state lock.\n",
		"JSON log lines":  `{"level":"info","msg":"pulling"}` + "\n" + raw + `{"level":"info"}` + "\n",
		"printed twice":   raw + raw,
	} {
		if got := parse(t, text); !reflect.DeepEqual(got, parse(t, raw)) {
			t.Errorf("%s reads as %+v", name, got)
		}
	}
}

var refused = map[string]string{
	" \n":                                             "it is empty",
	raw[:200]:                                         "cut short after 200 bytes",
	raw + `{"version":4,"lineage":"other"}`:           "more than one",
	"{\n\"version\": canary}":                         "not valid JSON at line 2",
	`{"version": 4, "resources": "canary"}`:           "field resources has the wrong type",
	`{"version": 3, "modules": []}`:                   "state format 4",
	`{"version": 3, "backend": {}}`:                   "backend's settings",
	`{"encrypted_data": "canary"}`:                    "encrypted by OpenTofu",
	`{"sops": {}}`:                                    "encrypted by SOPS",
	`{"format_version": "1.2", "planned_values": {}}`: "a plan, not a state",
	`{"format_version": "9.0"}`:                       "format that this version of rollcall can read",
	`{"message": "canary"}`:                           "neither raw state nor",
	"PK\x03\x04canary":                                "saved plan",
	"\x1f\x8bcanary":                                  "compressed",
	"# helm_release.a:\nresource canary {\n}":         "without -json",
	`{"a":` + strings.Repeat("[", 20000):              "not valid JSON at line 1",
	"{\x00}\x00":                                      "not valid JSON at line 1", // UTF-16 with no byte order mark
	`{"version": "canary", "sops": {}}`:               "encrypted by SOPS",
}

func TestWhatIsRefusedNamesItsCauseAndQuotesNothing(t *testing.T) {
	for text, cause := range refused {
		_, err := Read(strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%.40q gave %v, want %q", text, err, cause)
		}
	}
}

func TestValuesThatCannotBeMergedSpoilOnlyTheirRelease(t *testing.T) {
	for values, cause := range map[string]string{
		"canary: [": "values[4] is not a YAML map",
		"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300): "nested more than 200",
	} {
		quoted, _ := json.Marshal(values)
		problem := parse(t, strings.Replace(raw, `"a: {b: canary-values}"`, string(quoted), 1)).Releases[0].ValuesProblem
		if problem == nil || !strings.Contains(problem.Summary, cause) || strings.Contains(problem.Error(), "canary") {
			t.Errorf("got %v, want %q", problem, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(raw)
	f.Add(`{"format_version":"1.0","values":{"root_module":{"child_modules":[null,{"resources":[{"type":"helm_release","values":{"name":"a","set":[{"name":"a[1].b","value":"{x}"}]},"sensitive_values":{"set":[true]}}]}]}}}`)
	for text := range refused {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		state, _ := Read(strings.NewReader(text))
		for _, release := range state.Releases {
			if release.Name == "" || release.Namespace == "" || (release.Values == nil) == (release.ValuesProblem == nil) {
				t.Fatalf("an incomplete release was read: %+v", release)
			}
		}
	})
}

func TestSecretsOfOtherResources(t *testing.T) {
	attributes := `{"a": {"b": "in b", "c": "in c"}, "d": "in d", "huge": "` + strings.Repeat("x", longestSecret+1) + `"}`
	for paths, want := range map[string][]string{
		`[]`:                                   nil,
		`[[{"value": "a"}, {"value": "b"}]]`:   {"in b"},
		`[[{"value": "a"}], [{"value": "d"}]]`: {"in b", "in c", "in d"},
		`[[{"value": "unknown"}]]`:             {"in b", "in c", "in d"},
		`[[]]`:                                 {"in b", "in c", "in d"},
		`[[{"value": "huge"}]]`:                nil,
	} {
		// As `jq --sort-keys` writes it, with the type after the instances.
		state := parse(t, `{"resources": [{"instances": [{"attributes": `+attributes+`, "sensitive_attributes": `+paths+
			`}], "mode": "managed", "name": "x", "type": "other"}], "version": 4}`)
		if !slices.Equal(state.Secrets, want) {
			t.Errorf("%s: got %.20q, want %q", paths, state.Secrets, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := Read(io.MultiReader(strings.NewReader(raw), endless{}))
	if err == nil || !strings.Contains(err.Error(), "limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
}
