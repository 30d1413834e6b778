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

func TestAFileThatIsTooLargeIsRefusedByName(t *testing.T) {
	w := beforeTheIncident(t)
	w.Propose(lab.Files{"infra/large.tf": strings.Repeat("# A comment.\n", 400_000)})
	refusal := []string{"infra/large.tf: it is larger than the limit of 4 MiB", "Split that file"}
	w.Preview().Is(2, "unreadable").Says(refusal...)
	w.Push("HEAD:refs/heads/main")
	state := w.File("state", string(w.Restore("incident-1-tolerated").State))
	w.Verify("--dir", "infra", "--state", state, "--workspace=").Is(2, "unreadable").Says(refusal...)
}

func TestTooManyNewReleasesCanBePreviewedInParts(t *testing.T) {
	w := beforeTheIncident(t)
	addCoreSchema(t, w.Tape)
	w.Proxies["kube"].Serve(recordedOrAbsent(w))
	w.Propose(lab.Files{"infra/many.tf": `resource "helm_release" "many" {
  count     = 1001
  name      = "app${count.index}"
  namespace = "platform"
  chart     = "../charts/app"
}`})
	w.Preview().Is(2, "unreadable").Says("adds 1001 releases, and a preview renders at most 1000", "--release")
	w.Preview("--release", "platform/app100*").Is(0).Says("The apply will change 6 objects")
}
