package offline

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

func TestValuesThatAreTooDeepAreCalledThat(t *testing.T) {
	t.Parallel()
	for _, depth := range []int{300, 20_000} {
		w := lab.NewWorld(t)
		w.Replay("incident-1-tolerated")
		w.Restore("incident-preview")
		root := strings.Replace(lab.Testdata(t, "roots/incident/1-tolerated.tf"), "values = [", `values = [file("deep.yaml"), `, 1)
		w.Propose(lab.Files{"infra/main.tf": root, "infra/deep.yaml": strings.Repeat("{a: ", depth) + "1" + strings.Repeat("}", depth)})
		const cause = "values[0] is nested more than 200 levels deep"
		w.Preview().Says(cause).Omits("not a YAML map")
		w.Push("HEAD:refs/heads/main")
		state := w.File("state", string(w.Restore("incident-1-tolerated").State))
		w.Verify("--dir", "infra", "--state", state, "--workspace=").Is(2, "change-not-proven").Says(cause)
	}
}
