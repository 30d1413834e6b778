package sources

import (
	"context"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm"
)

// chartSide is the chart that a release asks for on one side of the commit.
type chartSide struct {
	intent evidence.ReleaseInState
	commit string
	// local is zero for a chart from a repository.
	local localChart
}

// chartSides returns the chart before and after the commit. What that left alone is as state has it.
func (r *rendering) chartSides(ctx context.Context, declared *evidence.ConfiguredResource) (before, after chartSide) {
	before = chartSide{intent: *declared.InState, commit: r.comparison.baseline}
	after = chartSide{intent: *declared.InState, commit: r.branch.ancestry.Landing}
	for _, change := range declared.Changes {
		before.set(change.Argument, change.Got, change.Sensitive)
		after.set(change.Argument, change.Want, change.Sensitive)
	}
	for _, side := range []*chartSide{&before, &after} {
		side.local, _ = r.chartAt(ctx, side.commit, declared.InState, &side.intent, nil) // without it, Helm's copy is used
		// State's login is for state's repository.
		if originOf(&side.intent) != originOf(declared.InState) {
			side.intent.Username, side.intent.Password = "", ""
		}
	}
	return before, after
}

func (s *chartSide) set(argument string, value any, sensitive bool) {
	text, _ := value.(string)
	setAddress(&s.intent, argument, text, sensitive)
}

// setAddress changes an argument, if it is one of those that say where a chart is.
func setAddress(in *evidence.ReleaseInState, argument, text string, sensitive bool) {
	switch argument {
	case "chart":
		in.Chart, in.SensitiveChart = text, in.SensitiveChart || sensitive
	case "repository":
		in.Repository, in.SensitiveRepository = text, in.SensitiveRepository || sensitive
	case "version":
		in.Version, in.SensitiveChart = text, in.SensitiveChart || sensitive
	}
}

// loadSide returns nil for a chart of which there is only Helm's copy. target may be nil.
func (r *rendering) loadSide(ctx context.Context, s chartSide, target *release) (chart *helm.Chart, err error) {
	if s.local.found() {
		if chart, err = r.charts.load(ctx, s.local, r.dependenciesOf(target)); helm.IsUnknownContent(err) {
			err = nil
		}
		return chart, err
	}
	if _, local := localPath(&s.intent); !local && r.puller != nil {
		chart, _ = r.puller.Pull(ctx, addressOf(&s.intent)) // the manifest check says why it could not be pulled
	}
	return chart, nil
}

// changedChartFiles lists what the commit changed in a release's local chart, other than its documentation.
func (r *rendering) changedChartFiles(ctx context.Context, declared *evidence.ConfiguredResource, target *release) []string {
	if declared.InState == nil {
		return nil
	}
	before, after := r.chartSides(ctx, declared)
	if !before.local.found() || !after.local.found() || before.local.id == after.local.id {
		return nil
	}
	old, _ := r.loadSide(ctx, before, target)
	current, _ := r.loadSide(ctx, after, target)
	if old == nil || current == nil {
		return []string{displayDir(after.local.dir)}
	}
	return editedFiles(old, current, after.local.dir)
}
