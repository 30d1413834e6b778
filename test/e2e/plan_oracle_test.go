//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
)

// plan asks Terraform whether an apply would change anything, and anything that reaches the cluster.
func (r *editedRoot) plan() (isEmpty, reachesCluster bool) {
	file := filepath.Join(r.Home, "plan")
	r.Terraform(append([]string{"plan", "-out", file}, allInputs...)...)
	var plan struct {
		Changes []struct {
			Type   string
			Change struct{ Actions []string }
		} `json:"resource_changes"`
	}
	lab.Must(r, json.Unmarshal([]byte(r.Terraform("show", "-json", file)), &plan))
	isEmpty = true
	for _, each := range plan.Changes {
		if !slices.Equal(each.Change.Actions, []string{"no-op"}) {
			isEmpty, reachesCluster = false, reachesCluster || each.Type != "terraform_data"
		}
	}
	return isEmpty, reachesCluster
}

func TestTerraformsPlanIsTheOracle(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := deployVariedRoot(t, seed)
			// One pipeline gives rollcall its inputs, and another gives it only a record. A schedule has neither.
			informed := func() lab.Result { return verifyRoot(r.Scenario, append([]string{"--github"}, allInputs...)...) }
			recording := func() lab.Result { return verifyRoot(r.Scenario, "--github", "--name", "recording") }
			scheduled := func() lab.Result { return verifyRoot(r.Scenario) }
			record := func() {
				r.Start("record", "--dir", "infra", "--name", "recording", "--apply-result", "success").Result().Is(0)
			}
			record()
			informed().Is(0)
			var unapplied []string
			for range len(r.numbers) {
				unapplied = append(unapplied, r.edit())
				if r.random.IntN(3) == 0 {
					r.apply()
					record()
					unapplied = nil
				}
				isEmpty, reachesCluster := r.plan()
				require := func(who string, result lab.Result, mustPass bool) {
					t.Helper()
					if isGreen := result.Exit == 0; isGreen && reachesCluster || !isGreen && isEmpty && mustPass {
						t.Fatalf("with %q unapplied, %s got exit %d, and the plan is empty: %t\n%s", unapplied, who, result.Exit, isEmpty, result)
					}
					result.Omits("canary")
				}
				require("the schedule, coming first,", scheduled(), false)
				require("the pipeline with the inputs", informed(), true)
				require("the pipeline with a record", recording(), true)
				require("the schedule", scheduled(), true)
			}
		})
	}
}

// Once a baseline is known, nothing that is beside the point makes a verdict better.
func TestNoVerdictImprovesByItself(t *testing.T) {
	r := deployVariedRoot(t, 7)
	r.Grant("narrow", "get, list", r.Namespace)
	narrow, _ := r.Metered("narrow")
	noRights, _ := r.Metered("nobody")
	informed := append([]string{"--timeout", "0"}, allInputs...)
	verifyRoot(r.Scenario, append([]string{"--github"}, allInputs...)...).Is(0)
	baseline := r.Git("rev-parse", "HEAD")

	for range len(r.numbers) {
		for name := range r.numbers {
			r.numbers[name] = 1
		}
		edit := r.edit()
		if slices.Contains([]string{"readme", "comment", "unrelated"}, edit) {
			continue
		}
		before := verifyRoot(r.Scenario, informed...)
		if before.Exit != 1 {
			t.Fatalf("%s is not applied, and got:\n%s", edit, before)
		}
		// With the same evidence the verdict stays. With less it may become unknown.
		require := func(what string, after lab.Result, exits ...int) {
			t.Helper()
			if !slices.Contains(exits, after.Exit) {
				t.Fatalf("%s is not applied, and %s it got:\n%s", edit, what, after)
			}
		}
		comments := 1 + r.random.IntN(2)*22
		for i := range comments {
			r.Commit("Reword a comment", lab.Files{"infra/notes.tf": fmt.Sprintf("# %s %d\n", edit, i)})
		}
		r.Land(lab.Files{"docs/notes.md": edit})
		require("after unrelated commits", verifyRoot(r.Scenario, informed...), 1)
		r.Clone("main", func() {
			require("in a shallow clone", verifyRoot(r.Scenario, append(informed, "--state", r.StateFile())...), 1)
		})
		require("with no inputs", verifyRoot(r.Scenario, "--timeout", "0"), 1, 2)
		r.Clone("main", func() {
			require("with no module", verifyRoot(r.Scenario, append(informed, "--state", r.StateFile(), "--fetch-modules=false")...), 1, 2)
		})
		rights := []string{narrow, noRights}[r.random.IntN(2)]
		require("with fewer rights", verifyRoot(r.Scenario, "--timeout", "0", "--kubeconfig", rights), 1, 2)
		lab.Must(t, os.Chtimes(r.StateFile(), time.Now().Add(time.Hour), time.Now().Add(time.Hour)))
		r.RunHelm("upgrade", "app", chartDir(r.Scenario), "--reuse-values")
		require("after Helm and state were written again", verifyRoot(r.Scenario, "--timeout", "0"), 1, 2)

		r.Git("reset", "-q", "--hard", baseline)
		r.Push("+HEAD:refs/heads/main")
	}
	r.Proxies["github"].InjectAt("403", func(request *http.Request) bool { return !strings.Contains(request.URL.Path, "/pulls") })
	if result := verifyRoot(r.Scenario, "--github", "--timeout", "0"); !result.Report.Verdict.Blocks() {
		t.Errorf("with no right to read the baseline:\n%s", result)
	}
}
