package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/env"
)

func TestATargetHasTheFlagsThenItsOwnKeysThenTheSharedOnes(t *testing.T) {
	given, err := Defaults(Verify).WithVariables(env.Vars{"ROLLCALL_TIMEOUT": "1m"})
	if err != nil {
		t.Fatal(err)
	}
	targets, err := given.Targets("top/.rollcall.yaml", []byte(`
context: shared
ignore: [{manager: a, reason: shared}]
targets:
  - {name: dev, dir: ./envs/dev/, timeout: 9m}
  - {name: prod, dir: envs/prod, context: own, state: prod.tfstate, ignore: [{manager: b, reason: own}]}
`), TrustedFile)
	var got []string
	for _, s := range targets {
		got = append(got, fmt.Sprintln(s.Policy.Name, s.Sources.Dir, s.Sources.Context, s.Sources.State, s.Timeout, len(s.Policy.Ignore), s.Listing.Line))
	}
	if want := "dev top/envs/dev shared  1m0s 1 5\nprod top/envs/prod own top/prod.tfstate 1m0s 2 6\n"; err != nil || strings.Join(got, "") != want {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestABadListOfTargetsIsRefusedWithItsLine(t *testing.T) {
	for list, want := range map[string]string{
		"- {name: a, dir: a}\n- {name: A, dir: b}": `line 3: the target on line 2 has the name "A" too`,
		"- {dir: a}":                         "line 2: a target needs a name",
		"- {name: a}":                        "line 2: the target a needs a dir",
		"- {name: a, dir: ../a}":             "line 2: ",
		"- {name: a, dir: a, tmeout: 1m}":    "line 2: ",
		"- {name: a, dir: a, timeout: soon}": "line 2: timeout",
		"- {name: a, dir: a}\n- {name: b, dir: a/, varFile: b.tfvars}":             "line 3: the target b has the same state as a on line 2",
		"- {name: a, dir: a, workspace: o/w}\n- {name: b, dir: b, workspace: o/w}": "line 3: the target b has the same state as a on line 2",
		"- {name: a, dir: a}\n- {name: b, dir: b, branch: b}":                      "line 2: the target a needs a branch",
		"- {name: a, dir: a}\nname: b":                                             "line 3: a file with targets cannot have a name",
		"- {name: a, dir: a}\nenvironments: {b: {}}":                               "line 2: a file with targets cannot have environments",
	} {
		data := []byte("targets:\n" + list)
		if _, err := Defaults(Verify).Targets(FileName, data, TrustedFile); err == nil || !strings.Contains(err.Error(), want) || !ListsTargets(data) {
			t.Errorf("%s: got %v, want %q", list, err, want)
		}
	}
}
