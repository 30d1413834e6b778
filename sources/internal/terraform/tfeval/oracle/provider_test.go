//go:build e2e

package oracle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/plan"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
	"github.com/rollcall/rollcall/test/lab"
)

// repeatedSettings sets each of twelve names three times, so that only the right order gives Helm's values.
func repeatedSettings(blocks bool) string {
	var text strings.Builder
	for _, argument := range []string{"set", "set_sensitive"} {
		var items []string
		for i := range 18 {
			kind := []string{"", "\ntype = \"string\"", "\ntype = \"auto\"", ""}[i%4]
			items = append(items, fmt.Sprintf("{\nname = \"%s.k%d\"\nvalue = %d%s\n}", argument, i%6, 100-i, kind))
		}
		if blocks {
			text.WriteString(argument + " " + strings.Join(items, "\n"+argument+" ") + "\n")
		} else {
			text.WriteString(argument + " = [" + strings.Join(items, ",") + "]\n")
		}
	}
	return text.String()
}

// The configuration, the plan and state must each give the values that the provider passed to Helm.
func TestValuesAgainstTheProvider(t *testing.T) {
	t.Parallel()
	cluster, err := lab.StartControlPlane("oracle")
	lab.Must(t, err)
	t.Cleanup(cluster.Stop)
	for _, provider := range []lab.Program{lab.Provider2, lab.Provider3} {
		t.Run(provider.Version, func(t *testing.T) {
			s := lab.NewScenario(t, cluster)
			s.Provider = provider
			s.Land(lab.Release(`values = ["m: {a: 1, on: yes}", yamlencode({m = {b = [1, "2"]}})]` + "\n" +
				repeatedSettings(provider == lab.Provider2)))
			lab.Must(t, s.Apply())
			var installed map[string]any
			lab.Must(t, json.Unmarshal([]byte(s.RunHelm("get", "values", "app", "-o", "json")), &installed))
			state, err := tfstate.Read(bytes.NewReader(s.State()))
			lab.Must(t, err)
			truth := &evidence.ReleaseInState{
				Name: "app", Namespace: s.Namespace, Chart: "../charts/app", Version: state.Releases[0].Version, Values: installed,
			}

			evaluated, err := tfeval.Evaluate(t.Context(), tfeval.Input{Files: tree.Disk(s.Checkout), Dir: "infra"})
			lab.Must(t, err)
			s.Terraform("plan", "-out=saved.plan")
			planned, err := plan.Read(strings.NewReader(s.Terraform("show", "-json", "saved.plan")), nil)
			lab.Must(t, err)
			for name, spec := range map[string]*desired.Spec{
				"the configuration": desired.New(evaluated.Resources[0]),
				"the plan":          desired.New(planned.Resources[0]),
				"state":             desired.FromState(state.Releases[0]),
			} {
				if c := desired.Compare(spec, desired.FromState(truth)); len(c.Differences)+len(c.LeftOut) > 0 {
					t.Errorf("%s differs from Helm's record: %+v", name, c)
				}
			}
		})
	}
}
