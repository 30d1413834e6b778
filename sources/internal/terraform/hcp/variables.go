package hcp

import (
	"context"
	"slices"

	tfe "github.com/hashicorp/go-tfe"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
)

// Variables returns the variables of a workspace and of its variable sets.
func (c *Client) Variables(ctx context.Context, workspace evidence.Workspace) ([]tfeval.WorkspaceVariable, error) {
	own, err := allPages(func(page tfe.ListOptions) ([]*tfe.Variable, *tfe.Pagination, error) {
		list, err := c.api.Variables.List(ctx, workspace.ID, &tfe.VariableListOptions{ListOptions: page})
		if err != nil {
			return nil, nil, err
		}
		return list.Items, list.Pagination, nil
	})
	if err != nil {
		return nil, c.problem(err, "the workspace's variables", "Read variables")
	}
	sets, err := allPages(func(page tfe.ListOptions) ([]*tfe.VariableSet, *tfe.Pagination, error) {
		options := &tfe.VariableSetListOptions{ListOptions: page, Include: string(tfe.VariableSetVars)}
		list, err := c.api.VariableSets.ListForWorkspace(ctx, workspace.ID, options)
		if err != nil {
			return nil, nil, err
		}
		return list.Items, list.Pagination, nil
	})
	found := joinVariables(own, sets, workspace.ID)
	if err != nil {
		return found, c.problem(err, "the workspace's variable sets", "Read variables")
	}
	return found, nil
}

func joinVariables(own []*tfe.Variable, sets []*tfe.VariableSet, workspaceID string) []tfeval.WorkspaceVariable {
	var all []tfeval.WorkspaceVariable
	for _, v := range own {
		all = append(all, tfeval.WorkspaceVariable{
			Key: v.Key, Value: v.Value, HCL: v.HCL, Sensitive: v.Sensitive, Environment: v.Category == tfe.CategoryEnv,
		})
	}
	for _, set := range sets {
		scope := scopeOf(set, workspaceID)
		for _, v := range set.Variables {
			all = append(all, tfeval.WorkspaceVariable{
				Key: v.Key, Value: v.Value, HCL: v.HCL, Sensitive: v.Sensitive, Environment: v.Category == tfe.CategoryEnv,
				Scope: scope, Set: set.Name, Priority: set.Priority,
			})
		}
	}
	return all
}

// scopeOf says who owns a variable set and what it is attached to, which decides its precedence.
func scopeOf(set *tfe.VariableSet, workspaceID string) tfeval.Scope {
	onWorkspace := slices.ContainsFunc(set.Workspaces, func(w *tfe.Workspace) bool { return w.ID == workspaceID })
	ofProject := set.Parent != nil && set.Parent.Project != nil
	switch {
	case set.Global:
		return tfeval.GlobalSet
	case ofProject && onWorkspace:
		return tfeval.ProjectsWorkspaceSet
	case ofProject:
		return tfeval.ProjectsProjectSet
	case onWorkspace:
		return tfeval.WorkspaceSet
	}
	return tfeval.ProjectSet
}

func allPages[T any](read func(tfe.ListOptions) ([]T, *tfe.Pagination, error)) ([]T, error) {
	const pageSize, maxPages = 100, 20
	var all []T
	for number := 1; number <= maxPages; number++ {
		items, pagination, err := read(tfe.ListOptions{PageNumber: number, PageSize: pageSize})
		all = append(all, items...)
		if err != nil || pagination == nil || pagination.NextPage <= number {
			return all, err
		}
	}
	return all, nil
}
