package hcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"

	tfe "github.com/hashicorp/go-tfe"

	"github.com/rollcall/rollcall/internal/evidence"
)

const (
	runsPerPage = 50
	maxRunPages = 10
)

var runIncludes = []tfe.RunIncludeOpt{tfe.RunConfigVer, tfe.RunConfigVerIngress}

// Runs lists the workspace's runs, newest page first, until it reaches a run that applied the whole configuration.
func (c *Client) Runs(ctx context.Context, workspace evidence.Workspace) ([]*evidence.TerraformRun, error) {
	var runs []*evidence.TerraformRun
	page, step := 1, 1
	for range maxRunPages {
		err := c.awaitRunList(ctx)
		var list *tfe.RunList
		if err == nil {
			list, err = c.api.Runs.List(ctx, workspace.ID, &tfe.RunListOptions{
				ListOptions: tfe.ListOptions{PageNumber: page, PageSize: runsPerPage}, Include: runIncludes,
			})
		}
		if err == nil && list.Pagination == nil {
			err = errNotJSONAPI
		}
		if err != nil {
			return nil, c.problem(err, "the workspace's runs", "Read runs")
		}
		// The list's order is not documented. If it is oldest first, read it from the other end.
		items := list.Items
		isOldestFirst := len(items) > 1 && items[0].CreatedAt.Before(items[len(items)-1].CreatedAt)
		if page == 1 && step == 1 && list.TotalPages > 1 && isOldestFirst {
			page, step = list.TotalPages, -1
			continue
		}
		for _, run := range list.Items {
			runs = append(runs, convert(run, workspace))
		}
		more := step == 1 && list.NextPage > page || step == -1 && page > 1
		page += step
		if !more || slices.ContainsFunc(runs, (*evidence.TerraformRun).Converged) {
			return runs, nil
		}
	}
	return nil, &evidence.Problem{
		Summary: fmt.Sprintf("None of the workspace's newest %d runs applied a whole configuration", len(runs)),
		Hint:    "Start a full run.",
	}
}

func (c *Client) awaitRunList(ctx context.Context) error {
	if c.shared != nil {
		return c.shared.runLists.wait(ctx, c.retry)
	}
	now := c.retry.Clock.Now()
	return httpx.Sleep(ctx, c.retry.Clock, c.runList.ReserveN(now, 1).DelayFrom(now))
}

// Run reads one run of the workspace.
func (c *Client) Run(ctx context.Context, workspace evidence.Workspace, id string) (*evidence.TerraformRun, error) {
	run, err := c.api.Runs.ReadWithOptions(ctx, id, &tfe.RunReadOptions{Include: runIncludes})
	if err != nil {
		return nil, c.problem(err, "run "+id, "Read runs")
	}
	if run.Workspace != nil && run.Workspace.ID != workspace.ID {
		return nil, &evidence.Problem{Summary: fmt.Sprintf("Run %s belongs to another workspace than %s", id, workspace.Name)}
	}
	return convert(run, workspace), nil
}

func convert(run *tfe.Run, workspace evidence.Workspace) *evidence.TerraformRun {
	stamps := cmp.Or(run.StatusTimestamps, &tfe.RunStatusTimestamps{})
	times := []time.Time{run.CreatedAt, stamps.PlannedAndFinishedAt, stamps.ApplyingAt, stamps.AppliedAt}
	converted := &evidence.TerraformRun{
		ID: run.ID, URL: workspace.URL() + "/runs/" + run.ID, Status: string(run.Status), Message: run.Message,
		At:             slices.MaxFunc(times, time.Time.Compare),
		Created:        run.CreatedAt,
		ApplyStartedAt: stamps.ApplyingAt,
		ApplyStarted:   !stamps.ApplyingAt.IsZero(),
		Confirmable:    run.Actions != nil && run.Actions.IsConfirmable,
		Speculative:    run.PlanOnly, RefreshOnly: run.RefreshOnly, Destroy: run.IsDestroy, SavedPlan: run.SavePlan,
		Targeted: len(run.TargetAddrs)+len(run.InvokeActionAddrs) > 0,
	}
	for _, variable := range run.Variables {
		converted.Variables = append(converted.Variables, variable.Key)
	}
	if configuration := run.ConfigurationVersion; configuration != nil {
		converted.ConfigurationID = configuration.ID
		converted.Speculative = converted.Speculative || configuration.Speculative
		if configuration.IngressAttributes != nil {
			converted.Commit, converted.Branch = configuration.IngressAttributes.CommitSHA, configuration.IngressAttributes.Branch
		}
	}
	return converted
}
