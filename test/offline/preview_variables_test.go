package offline

import (
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// A run that a push starts has no inputs but the workspace's, so a preview can tell that a variable will have no value.
func TestAPreviewOfANewVariableInAWorkspace(t *testing.T) {
	w := beforeTheIncident(t)
	w.Propose(lab.Files{"infra/team.tf": `variable "team" {}`})
	w.Preview().Is(1, "apply-refused").Says("the required variable team has no value", "infra/team.tf:1")
	w.Commit("Set it", lab.Files{"infra/team.auto.tfvars": `team = "shop"`})
	w.Preview().Is(0)
}
