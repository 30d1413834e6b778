package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

func read(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(lab.Root(), name))
	lab.Must(t, err)
	return string(data)
}

func decode(t *testing.T, text string) (value any) {
	lab.Must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func schemaOf(t *testing.T, name string) *jsonschema.Schema {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(lab.Root(), "docs", name))
	lab.Must(t, err)
	return schema
}

func TestEveryFlagHasItsInputItsKeyAndItsDocumentation(t *testing.T) {
	action, manual := decode(t, read(t, "action.yml")), read(t, "docs/configuration.md")
	steps := nested.List(action, "runs", "steps")
	variables := nested.Map(steps[len(steps)-1], "env")
	keys := nested.Map(decode(t, read(t, "docs/config.schema.json")), "properties")
	flags := 0
	verifyCommand(nil).Flags().VisitAll(func(flag *pflag.Flag) {
		flags++
		if nested.String(action, "inputs", flag.Name, "description") == "" || !strings.Contains(nested.String(variables, variableOf(flag.Name)), "inputs."+flag.Name+" ") {
			t.Errorf("action.yml does not describe and pass %s", flag.Name)
		}
		if (keys[config.Key(flag.Name)] != nil) != slices.Contains(vocabulary().Flags, flag.Name) {
			t.Errorf("config.schema.json is wrong about %s", flag.Name)
		}
		if !strings.Contains(manual, "`--"+flag.Name) {
			t.Errorf("configuration.md lacks --%s", flag.Name)
		}
	})
	if inputs := len(nested.Map(action, "inputs")); inputs != flags+len([]string{"command", "token"}) {
		t.Errorf("action.yml has %d inputs for %d flags", inputs, flags)
	}
}

func TestEveryCodeIsDocumentedWithItsRemedy(t *testing.T) {
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\| (?:fail|unknown|pending|warn|pass|skipped) \\|[^|]{9,}\\|[^|]{3,}\\|$").FindAllStringSubmatch(read(t, "docs/checks.md"), -1) {
		documented = append(documented, row[1])
	}
	if codes := slices.Sorted(slices.Values(verify.Codes())); !slices.Equal(slices.Sorted(slices.Values(documented)), codes) {
		t.Errorf("checks.md has %v\nwant %v", slices.Sorted(slices.Values(documented)), codes)
	}
}

func TestTheSchemasAcceptWhatRollcallDoes(t *testing.T) {
	lab.Must(t, schemaOf(t, "report.schema.json").Validate(decode(t, read(t, "testdata/golden/report.json"))))
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, "docs/configuration.md"))[1]
	environments := regexp.MustCompile("(?s)### Environments.*?```yaml\n(.*?)```").FindStringSubmatch(read(t, "docs/configuration.md"))[1]
	for text, valid := range map[string]bool{
		example: true, example + "misspelt: 1": false, "ignore: [{path: a}]": false, "ignore: [{reason: a}]": false,
		environments: true, "environments: {dev: }": true, "environments: {a: {name: b}}": false, "environments: {a b: {}}": false,
		"environments: {a: {environments: {}}}": false, "environments: {a: {misspelt: 1}}": false,
	} {
		_, parseErr := config.Parse([]byte(text), vocabulary())
		if schemaErr := schemaOf(t, "config.schema.json").Validate(decode(t, text)); (parseErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%q: rollcall says %v, and the schema %v", text, parseErr, schemaErr)
		}
	}
}
