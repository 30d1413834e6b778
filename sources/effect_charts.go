package sources

import (
	"bytes"
	"context"
	"path"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/helm"
)

// chartSide is the chart that a release asks for on one side of the commit.
type chartSide struct {
	intent evidence.Intent
	commit string
	files  git.Snapshot
	// dir is empty unless the chart is in git.
	dir string
}

// chartSides returns the chart before and after the commit. What that left alone is as state has it.
func (r *rendering) chartSides(declared *evidence.Declared) (before, after chartSide) {
	before = chartSide{intent: *declared.Stored, commit: r.branch.parent}
	after = chartSide{intent: *declared.Stored, commit: r.branch.ancestry.Landing}
	for _, change := range declared.Changes {
		before.set(change.Argument, change.Got)
		after.set(change.Argument, change.Want)
	}
	for _, side := range []*chartSide{&before, &after} {
		if dir, _ := localPath(&side.intent); dir != "" {
			if files, err := r.branch.repo.Snapshot(side.commit); err == nil {
				side.files, side.dir = files, inRepository(files, r.root(), dir)
			}
		}
	}
	return before, after
}

func (s *chartSide) set(argument string, value any) {
	text, _ := value.(string)
	switch argument {
	case "chart":
		s.intent.Chart = text
	case "repository":
		s.intent.Repository = text
	case "version":
		s.intent.Version = text
	}
}

// hasLocalDependencies reports whether the chart may take files from outside its directory.
func (s *chartSide) hasLocalDependencies() bool {
	return slices.ContainsFunc([]string{"Chart.yaml", "requirements.yaml"}, func(name string) bool {
		text, _ := s.files.Read(path.Join(s.dir, name)) // either may be missing
		return bytes.Contains(text, []byte("file://"))
	})
}

// loadSide returns nil for a chart of which there is only Helm's copy.
func (r *rendering) loadSide(ctx context.Context, s chartSide) (*helm.Chart, error) {
	if s.dir != "" {
		return r.charts.Get(chartKey{s.commit, s.dir}, func() (*helm.Chart, error) {
			return helm.LoadChart(ctx, s.files, s.dir, r.puller)
		})
	}
	if _, local := localPath(&s.intent); local || r.puller == nil {
		return nil, nil //nolint:nilnil // the renderer takes nil for Helm's copy
	}
	return r.puller.Pull(ctx, addressOf(&s.intent))
}

// changedChartFiles lists what the commit changed in a release's local chart, other than its documentation.
func (r *rendering) changedChartFiles(ctx context.Context, declared *evidence.Declared) []string {
	if declared.Stored == nil {
		return nil
	}
	before, after := r.chartSides(declared)
	if before.dir == "" || after.dir == "" ||
		before.files.Hash(before.dir) == after.files.Hash(after.dir) && !after.hasLocalDependencies() {
		return nil
	}
	old, oldErr := r.loadSide(ctx, before)
	current, err := r.loadSide(ctx, after)
	if oldErr != nil || err != nil {
		return []string{after.dir}
	}
	return editedFiles(old, current, after.dir)
}
