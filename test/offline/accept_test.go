package offline

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// drifted is a healthy world in which a Service has another target port than its manifest says.
func drifted(t *testing.T) *lab.World {
	w, _ := healthy(t)
	lab.Must(t, w.Tape.Replace("/services/", `"targetPort":8080`, `"targetPort":9191`))
	return w
}

func accept(w *lab.World, args ...string) lab.Result {
	return w.Start(append([]string{"accept", "--reason", "Known", "--expires", "2999-01-31"}, args...)...).Result()
}

func readFile(w *lab.World, name string) string {
	data, err := os.ReadFile(filepath.Join(w.Checkout, name))
	lab.Must(w, err)
	return string(data)
}

var writtenRule = regexp.MustCompile(`(?s)- object: .*?expires: 2999-01-31`)

func TestWhereAcceptPutsItsRules(t *testing.T) {
	t.Parallel()
	const (
		own     = "infra/.rollcall.yaml"
		targets = "targets:\n- name: a\n  dir: infra\n  release: '*/*'\n%a- name: b\n  dir: infra\n%b"
	)
	listed := func(a, b string) string { return strings.NewReplacer("%a", a, "%b", b).Replace(targets) }
	const inTarget = "  ignore:\n  RULE\n"
	for name, test := range map[string]struct {
		file, before, after string
		args                []string
	}{
		"a new file in the workspace's root": {file: own, after: "version: 1\nignore:\n  RULE\n"},
		"a new file that --config names":     {file: "x.yaml", args: []string{"--config", "x.yaml"}, after: "version: 1\nignore:\n  RULE\n"},
		"the file's only name":               {file: own, before: "name: prod\n", after: "name: prod\nignore:\n  RULE\n"},
		"an environment": {
			file: own, args: []string{"--name", "prod"},
			before: "environments:\n  prod:\n  dev:\n", after: "environments:\n  prod:\n    ignore:\n      RULE\n  dev:\n",
		},
		"an environment that is not listed yet": {
			file: own, args: []string{"--name", "prod"},
			before: "# ours\n", after: "# ours\nenvironments:\n  prod:\n    ignore:\n      RULE\n",
		},
		"every target": {file: ".rollcall.yaml", before: listed("", ""), after: listed(inTarget, inTarget)},
		"one target":   {file: ".rollcall.yaml", args: []string{"--name", "b"}, before: listed("", ""), after: listed("", inTarget)},
	} {
		t.Run(name, func(t *testing.T) {
			w := drifted(t)
			if test.before != "" {
				lab.Write(t, w.Checkout, lab.Files{test.file: test.before})
			}
			if test.file == ".rollcall.yaml" {
				delete(w.Env, "ROLLCALL_WORKSPACE")
				lab.Write(t, w.Checkout, lab.Files{test.file: test.before + "workspace: " + standin.Workspace + "\n"})
				test.after += "workspace: " + standin.Workspace + "\n"
			}
			for _, says := range []string{"Added 1 rule", "No rule was added"} {
				accept(w, test.args...).Is(0).Says(says)
				if got := readFile(w, test.file); writtenRule.ReplaceAllString(got, "RULE") != test.after {
					t.Fatalf("the file is:\n%s", got)
				}
			}
		})
	}
}

func TestAcceptPostsNothing(t *testing.T) {
	w := drifted(t)
	lab.Write(t, w.Checkout, lab.Files{"infra/.rollcall.yaml": "github: true\n"})
	accept(w, "--apply-result", "success").Is(0).Says("Added 1 rule")
	w.GitHub.Update(func() {
		if len(w.GitHub.Statuses) > 0 || len(w.GitHub.Comments) > 0 {
			t.Errorf("it posted %v and %v", w.GitHub.Statuses, w.GitHub.Comments)
		}
	})
}

func TestAcceptWritesNoValueIntoAPublicRepository(t *testing.T) {
	w := drifted(t)
	w.GitHub.Update(func() { w.GitHub.Public = true })
	lab.Write(t, w.Checkout, lab.Files{"infra/.rollcall.yaml": "github: true\n"})
	accept(w).Is(1).Says("No rule was added", "Its value is hidden")
	if got := readFile(w, "infra/.rollcall.yaml"); got != "github: true\n" {
		t.Errorf("the file is:\n%s", got)
	}
}

func TestAcceptTakesNothingThatARunMayStillChange(t *testing.T) {
	w := drifted(t)
	w.Merge("Not applied", change("more"))
	accept(w).Is(3).Says("No rule was added", "pending run-not-started", "pending field-changed")
}

func TestAcceptRefusesBadInput(t *testing.T) {
	w := drifted(t)
	accept(w, "--reason", " ").Is(2).Says("give --reason")
	accept(w, "--expires", "2020-01-31").Is(2).Says("2020-01-31 has passed")
	accept(w, "--expires", "1/2/27").Is(2).Says("not a date of the form")
	const shared = "environments:\n  dev: &same {strict: true}\n  prod: *same\n"
	lab.Write(t, w.Checkout, lab.Files{"infra/.rollcall.yaml": shared})
	accept(w, "--name", "prod").Is(2).Says("was not changed: line 3: an alias shares this")
	if got := readFile(w, "infra/.rollcall.yaml"); got != shared {
		t.Errorf("the file is:\n%s", got)
	}
}
