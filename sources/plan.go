package sources

import (
	"fmt"
	"os"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/plan"
)

const planRemedy = "Make a full plan in a checkout of the commit, and pass the output of `terraform show -json` for it."

// readPlan reads the file that --plan names. It refuses a plan that cannot be evidence for the commit: one that failed,
// covers only part of the configuration, or was made before the commit was.
func readPlan(name string, filter resourceFilter, commit string, committed time.Time) (*plan.Plan, error) {
	refuse := func(format string, args ...any) error {
		return &evidence.Problem{Summary: "The plan " + name + " " + fmt.Sprintf(format, args...), Hint: planRemedy}
	}
	found, err := parsePlan(name, filter.evaluates)
	switch {
	case err != nil:
		return nil, refuse("cannot be read: %v", withoutPath(err))
	case found.Errored:
		return nil, refuse("ended in an error")
	case found.Targeted || found.Incomplete:
		return nil, refuse("leaves out part of the configuration, as -target does")
	case found.Time.IsZero():
		return nil, refuse("does not say when it was made, which needs Terraform 1.5 or later")
	case found.Time.Before(committed):
		return nil, refuse("is older than the commit: it was made at %s, and %s at %s",
			found.Time.UTC().Format(time.RFC3339), evidence.Short(commit), committed.UTC().Format(time.RFC3339))
	}
	return found, nil
}

func parsePlan(name string, wanted func(resourceType string) bool) (*plan.Plan, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return plan.Read(file, wanted)
}
