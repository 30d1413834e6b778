package predict

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// editedFiles lists what the commit changes in the release's local chart.
func (r releaseForecaster) editedFiles() []string {
	if r.side == BeforeCommit {
		return nil
	}
	arguments, _ := r.arguments()
	before, dir, beforeErr := loadLocal(r.Charts, BeforeCommit, &arguments)
	after, _, afterErr := loadLocal(r.Charts, AfterCommit, &arguments)
	// A chart that fails to load in the same way on both sides has been edited only if git says so.
	sameResult := before == after && fmt.Sprint(afterErr) == fmt.Sprint(beforeErr)
	switch {
	case sameResult && (afterErr == nil || !r.Charts.EditsDirectory(dir)):
		return nil
	case before == nil || after == nil:
		return []string{cmp.Or(dir, arguments.Chart)}
	}
	return changedChartFiles(before, after, dir)
}

// addChart finds the chart that the apply would use, and renders it. A local chart with another version
// causes an upgrade by itself.
func (r releaseForecaster) addChart(forecast *evidence.Forecast, arguments *evidence.ReleaseInState) {
	source, dir, err := loadLocal(r.Charts, r.side, arguments)
	dir = tfeval.DisplayPath(dir)
	if err != nil && !helmchart.IsUnknownContent(err) {
		forecast.Refusal = &evidence.Refusal{Reason: evidence.ChartDoesNotLoad, Name: dir, Detail: err.Error()}
		return
	}
	if source != nil && forecast.Action == evidence.Keep && !sameVersion(source.Version, r.Proposal.Release.Version) {
		forecast.Action = evidence.Update
	}
	forecast.Lost = append(forecast.Lost, r.lostArguments(forecast.Action, arguments)...)
	if source != nil && r.pinsOtherVersion(source) {
		forecast.Refusal = &evidence.Refusal{Reason: evidence.ChartVersionDiffers, Name: dir, Detail: source.Version}
		return
	}
	edited := r.editedFiles()
	if forecast.Action == evidence.Keep && len(edited) == 0 {
		return
	}
	if len(edited) > 0 && forecast.Action != evidence.Create {
		before, _, _ := loadLocal(r.Charts, BeforeCommit, arguments)
		switch {
		case !helmchart.ChangesMissing(before, source):
		case forecast.Action == evidence.Keep:
			forecast.Lost = append(forecast.Lost, evidence.Loss{Obstacle: evidence.SameVersion, Names: edited})
			return
		default:
			addMissingChart(forecast, "A subchart that the commit changes", cmp.Or(source.WhyMissing, withoutRefusal(before.WhyMissing)))
			if forecast.Refusal != nil {
				return
			}
		}
	}
	if source == nil && err == nil {
		source, err = pull(r.Charts, arguments)
	}
	name := cmp.Or(dir, helmchart.AddressOf(arguments).String())
	// The provider downloads the chart for every upgrade, so Helm's copy is no help once the repository has dropped the
	// deployed version. If the repository lacks the whole chart, it is likelier that rollcall may not see it.
	notFound, _ := errors.AsType[*helmchart.NotFoundError](err)
	isWithdrawn := notFound != nil && notFound.HasOtherVersions
	switch {
	case source == nil && (isWithdrawn || !r.keepsDeployedChart(forecast.Action, arguments, edited)):
		addMissingChart(forecast, "The chart "+name, err)
		return
	case source != nil && forecast.Action == evidence.Create && errors.As(source.WhyMissing, &notFound):
		addMissingChart(forecast, "A subchart", source.WhyMissing)
		return
	case source == nil && !errors.Is(err, helmchart.ErrNotPulled):
		forecast.Notes = append(forecast.Notes,
			fmt.Sprintf("Helm's copy of the chart %s was used, because the chart itself is not available: %v.", name, err))
	case source != nil && source.WhyMissing != nil && !errors.Is(source.WhyMissing, helmchart.ErrNotPulled):
		forecast.Notes = append(forecast.Notes,
			fmt.Sprintf("The chart %s was rendered without its subcharts: %v.", name, source.WhyMissing))
	}
	r.addRenders(forecast, arguments, source, edited)
}

// withoutRefusal returns an error with the same text, but which is no NotFoundError. The apply does not need what only
// the base branch asks for.
func withoutRefusal(err error) error {
	if errors.As(err, new(*helmchart.NotFoundError)) {
		return errors.New(err.Error())
	}
	return err
}

// addMissingChart records that the forecast needs a chart which is not available. The apply is refused if the repository
// does not have the chart. A download that failed is a problem, because another try may succeed. If no download was
// tried, the release is only left out of the preview.
func addMissingChart(forecast *evidence.Forecast, what string, why error) {
	if notFound, isNotFound := errors.AsType[*helmchart.NotFoundError](why); isNotFound {
		forecast.Refusal = &evidence.Refusal{Reason: evidence.ChartNotInRepository, Name: notFound.Chart, Nearest: notFound.Nearest}
		if notFound.HasOtherVersions {
			forecast.Refusal.Reason = evidence.VersionNotInRepository
		}
		return
	}
	if errors.Is(why, helmchart.ErrNotPulled) || errors.Is(why, errChartNotFound) || tree.IsFiltered(why) {
		forecast.NotPreviewed = append(forecast.NotPreviewed, fmt.Sprintf("%s is not available: %v.", what, why))
		return
	}
	forecast.Problem = &evidence.Problem{
		Summary: what + " could not be pulled", Detail: why.Error(),
		Hint: "Check the chart's name and repository, and that `helm pull` can download it where rollcall runs. Then preview again.",
	}
}

// pinsOtherVersion reports whether the version argument names another version than a local chart has. Version 3 of the
// provider refuses that. Version 2 takes the chart as it is.
func (r releaseForecaster) pinsOtherVersion(local *helmchart.Chart) bool {
	if r.Commit == nil || !r.usesProviderVersion3() {
		return false
	}
	pinned := r.Commit.Version
	isPinned := pinned.Value != "" && pinned.Provenance.Certain() && !r.Commit.Resource.Ignores("version")
	return isPinned && !sameVersion(pinned.Value, local.Version)
}

// keepsDeployedChart reports whether the apply upgrades with the chart that is deployed, so that Helm's copy can be rendered instead.
func (r releaseForecaster) keepsDeployedChart(action evidence.Action, arguments *evidence.ReleaseInState, edited []string) bool {
	if action != evidence.Update {
		return false
	}
	inState := r.Proposal.Release
	sameAddress := arguments.Chart == inState.Chart && arguments.Repository == inState.Repository &&
		sameVersion(arguments.Version, inState.Version)
	return r.Commit == nil || r.Base != nil && len(edited) == 0 && sameAddress
}
