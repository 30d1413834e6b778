// Package offline runs the real binary against real git, the stand-ins and recordings of the lab.
package offline

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

const (
	healthyRecording = "incident-3-cured"
	brokenRecording  = "incident-2-removed"
)

// healthy is a world in which one commit was merged, applied and rolled out.
func healthy(t *testing.T) (*lab.World, string) {
	t.Parallel()
	w := lab.NewWorld(t)
	return w, w.Replay(healthyRecording).Merged
}

// change is a file under the Terraform root that no release depends on.
func change(name string) lab.Files { return lab.Files{"infra/" + name + ".tf": "# " + name + "\n"} }

// deploy merges a change and gives it an applied run.
func deploy(w *lab.World, name string) *standin.Pull {
	pull := w.Merge(name, change(name))
	w.HCP.AddRun(standin.Run{Commit: pull.Merged})
	return pull
}

// event makes the world a GitHub Actions job.
func event(w *lab.World, sha string, payload standin.Object) {
	text, err := json.Marshal(payload)
	lab.Must(w, err)
	w.Env["GITHUB_ACTIONS"], w.Env["GITHUB_SHA"], w.Env["GITHUB_EVENT_PATH"] = "true", sha, w.File("event.json", string(text))
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	binary, err := lab.Binary()
	lab.Must(t, err)
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(lab.Root(), "testdata", "scripts"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("ROLLCALL_TIMEOUT", "0")
			return nil
		},
	})
}

func TestNoStandInIsLinkedIntoTheProduct(t *testing.T) {
	t.Parallel()
	w := lab.NewWorld(t)
	command := w.Command("go", "-C", lab.Root(), "list", "-deps", "./cmd/rollcall")
	command.Env = nil
	out, err := command.Output()
	if lab.Must(t, err); !strings.Contains(string(out), "rollcall/verify") || strings.Contains(string(out), "rollcall/test/lab") {
		t.Errorf("the product depends on:\n%s", out)
	}
}
