package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/test/lab"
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

func TestTheManualNamesEveryCommandOfTheActionAndEveryExampleWorkflow(t *testing.T) {
	manual := read(t, "docs/github.md")
	commands := regexp.MustCompile(`(?m)^ +([a-z |]+)\) exec "\$BINARY"`).FindStringSubmatch(read(t, "action.yml"))[1]
	documented := regexp.MustCompile("(?s)`command`\\s+is (.*?), and `token`").FindStringSubmatch(manual)[1]
	for command := range strings.SplitSeq(commands, " | ") {
		if !strings.Contains(documented, "`"+command+"`") {
			t.Errorf("github.md does not list the command %s", command)
		}
	}
	workflows, err := filepath.Glob(filepath.Join(lab.Root(), "docs", "examples", "*.yml"))
	if err != nil || len(workflows) == 0 {
		t.Fatalf("no workflow was found: %v", err)
	}
	for _, workflow := range workflows {
		if !strings.Contains(manual, "(examples/"+filepath.Base(workflow)+")") {
			t.Errorf("github.md does not link to %s", filepath.Base(workflow))
		}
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
		_, parseErr := config.Parse([]byte(text))
		if schemaErr := schemaOf(t, "config.schema.json").Validate(decode(t, text)); (parseErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%q: rollcall says %v, and the schema %v", text, parseErr, schemaErr)
		}
	}
}
