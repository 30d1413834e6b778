package tfcompare

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestWhichValuesHistoryClears(t *testing.T) {
	const secretVariable = `variable "key" { sensitive = true }`
	for name, row := range map[string]struct {
		commits line
		// want is the clearance of tag = "old", without and with a search of history.
		recent, want secrecy.Clearance
	}{
		"the parent has it":     {branchOf(root(`"old"`), root(`"new"`)), secrecy.KnownHarmless, secrecy.KnownHarmless},
		"an older commit does":  {branchOf(root(`"old"`), root(`"mid"`), root(`"new"`)), secrecy.NotCleared, secrecy.KnownHarmless},
		"no commit does":        {branchOf(root(`"mid"`), root(`"new"`)), secrecy.NotCleared, secrecy.NotCleared},
		"it was sensitive then": {branchOf(root(`sensitive("old")`), root(`"mid"`), root(`"new"`)), secrecy.NotCleared, secrecy.NotCleared},
		"it was made sensitive": {branchOf(root(`"old"`), root(`var.key`, secretVariable)), secrecy.NotCleared, secrecy.NotCleared},
		"it is beside a secret": {branchOf(root(`"old", key = var.key`, secretVariable)), secrecy.KnownHarmless, secrecy.KnownHarmless},
	} {
		t.Run(name, func(t *testing.T) {
			state, leaf := stateWith("new"), secrecy.NewLeaf([]string{"tag"}, "old")
			result := compareAt(t, row.commits, len(row.commits)-1, state)
			all := result.Clearances(t.Context(), state.Releases[0], func(secrecy.Clearances) bool { return false })
			if recent := result.Releases[0].Inputs.Clearances[leaf]; recent != row.recent || all[leaf] != row.want {
				t.Errorf("got %v and then %v, want %v and %v", recent, all[leaf], row.recent, row.want)
			}
		})
	}
}

func TestTheHarmlessLinesOfAFileAreCleared(t *testing.T) {
	const file = "level info\nkey\n  one\n  two\nlast line\n"
	const release = `resource "helm_release" "app" {
  name      = "app"
  namespace = "apps"
  chart     = "app"
  values    = [VALUES]
}
`
	const heredoc = "<<EOT\ntag: |\n  level info\n  key\n    ${indent(4, var.key)}\n  last line\nEOT\n"
	const encoded = `yamlencode({ tag = "level info\nkey\n  ${indent(2, var.key)}\nlast line\n" })`
	const known, unknown = "variable \"key\" {\nsensitive = true\ndefault = \"one\\ntwo\"\n}", `variable "key" { sensitive = true }`
	for name, configuration := range map[string]string{
		"in a template":                   strings.Replace(release, "VALUES", heredoc, 1) + known,
		"in a template, with no variable": strings.Replace(release, "VALUES", heredoc, 1) + unknown,
		"in jsonencode":                   strings.Replace(release, "VALUES", strings.Replace(encoded, "yaml", "json", 1), 1) + known,
		"in yamlencode":                   strings.Replace(release, "VALUES", encoded, 1) + known,
		"in yamlencode, with no variable": strings.Replace(release, "VALUES", encoded, 1) + unknown,
	} {
		t.Run(name, func(t *testing.T) {
			state := stateWith(file)
			inputs := compareAt(t, branchOf(tree.Memory{"infra/main.tf": configuration}), 0, state).Releases[0].Inputs
			inputs.InState, inputs.Sensitive = state.Releases[0].Values, state.Releases[0].Values
			got, _ := inputs.Replace(inputs.InState, func(any, secrecy.Level) any { return "X" })
			if want := "level info\nkey\n  X\n  X\nlast line\n"; got["tag"] != want {
				t.Errorf("got %q, want %q", got["tag"], want)
			}
		})
	}
}

func TestNoLineIsClearedOfAFileThatIsSensitiveAsAWhole(t *testing.T) {
	files := root(`"a\n${sensitive("b")}"`)
	files["infra/main.tf"] = strings.NewReplacer("[yamlencode(", "[sensitive(yamlencode(", "})]", "}))]").Replace(files["infra/main.tf"])
	if clearances := compareAt(t, branchOf(files), 0, stateWith("a\nb")).Releases[0].Inputs.Clearances; len(clearances) > 0 {
		t.Errorf("got %v", clearances)
	}
}
