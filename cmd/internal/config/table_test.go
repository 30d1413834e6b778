package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/nested"
)

func inRepository(name string) string { return filepath.Join("..", "..", "..", name) }

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(inRepository(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decode(t *testing.T, name string) (document any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(read(t, name)), &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func TestEveryDefaultParses(t *testing.T) {
	for _, setting := range new(Settings).table() {
		if setting.initial != "" && setting.value.set(setting.initial) != nil {
			t.Errorf("--%s has the invalid default %q", setting.flag, setting.initial)
		}
	}
}

// Adding a flag to one of these lists gives a repository more say, so it takes a change here too.
func TestWhatEachKindOfFileMaySet(t *testing.T) {
	for origin, want := range map[Origin]string{
		ServedRepository: "backend-config expect-rollout hide-values node-grace report-only settle strict " +
			"terraform-workspace timeout var var-file",
		UntrustedBase: "branch name report-only strict timeout",
		GateBase:      "branch name report-only var var-file",
		RefreshBase:   "var var-file",
	} {
		var flags []string
		for _, setting := range new(Settings).table() {
			if setting.mayBeSetBy(origin) {
				flags = append(flags, setting.flag)
			}
		}
		slices.Sort(flags)
		if got := strings.Join(flags, " "); got != want {
			t.Errorf("origin %d may set %s, want %s", origin, got, want)
		}
	}
}

func TestEveryFlagHasItsActionInputAndItsKeyInTheSchema(t *testing.T) {
	action := decode(t, "action.yml")
	steps := nested.List(action, "runs", "steps")
	variables := nested.Map(steps[len(steps)-1], "env")
	keys := nested.Map(decode(t, "docs/config.schema.json"), "properties")
	settings := (&Settings{command: oneRun}).settingsOfCommand()
	for _, setting := range settings {
		isPassed := strings.Contains(nested.String(variables, setting.variable()), "inputs."+setting.flag+" ")
		if nested.String(action, "inputs", setting.flag, "description") == "" || !isPassed {
			t.Errorf("action.yml does not describe and pass %s", setting.flag)
		}
		if (keys[setting.key()] != nil) != setting.mayBeSetBy(TrustedFile) {
			t.Errorf("config.schema.json is wrong about %s", setting.flag)
		}
	}
	targetKeys := nested.Map(decode(t, "docs/config.schema.json"), "$defs", "target", "properties")
	for key := range keys {
		if (targetKeys[key] == nil) != slices.Contains([]string{"version", "environments", "targets"}, key) {
			t.Errorf("config.schema.json is wrong about %s in a target", key)
		}
	}
	if inputs := len(nested.Map(action, "inputs")); inputs != len(settings)+len([]string{"command", "token"}) {
		t.Errorf("action.yml has %d inputs for %d flags", inputs, len(settings))
	}
}

var generatedFlags = regexp.MustCompile(`(?s)(<!-- flags:begin .*?-->\n).*(<!-- flags:end -->)`)

func TestTheManualsTableOfFlagsIsCurrent(t *testing.T) {
	const name = "docs/configuration.md"
	manual := read(t, name)
	at := generatedFlags.FindStringSubmatchIndex(manual)
	if at == nil {
		t.Fatalf("%s has lost the comments around its table of flags", name)
	}
	want := manual[:at[3]] + "\n" + tableOfFlags() + "\n" + manual[at[4]:]
	switch {
	case os.Getenv("UPDATE") != "":
		if err := os.WriteFile(inRepository(name), []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	case manual != want:
		t.Errorf("%s is out of date; UPDATE=1 go test ./cmd/internal/config rewrites it", name)
	}
}

var flagInText = regexp.MustCompile(`--[a-z-]+`)

func tableOfFlags() string {
	names := map[Command]string{Verify: "verify", Preview: "preview", Gate: "gate", Record: "record", Serve: "serve"}
	table := "| Flag | Used by | Meaning |\n|---|---|---|\n"
	for _, setting := range new(Settings).table() {
		argument, help := pflag.UnquoteUsage(&pflag.Flag{Usage: setting.help, Value: &flagValue{setting: setting}})
		help = strings.ToUpper(help[:1]) + flagInText.ReplaceAllString(help[1:], "`$0`")
		if setting.initial != "" && setting.initial != "false" {
			help += " (default: `" + setting.initial + "`)"
		}
		var users []string
		for command := Verify; command <= Serve; command <<= 1 {
			if setting.commands&^setting.unusedBy&command != 0 {
				users = append(users, names[command])
			}
		}
		usage := strings.TrimSpace("--" + setting.flag + " " + strings.ToUpper(argument))
		table += fmt.Sprintf("| `%s` | %s | %s |\n", usage, strings.Join(users, ", "), help)
	}
	return table
}
