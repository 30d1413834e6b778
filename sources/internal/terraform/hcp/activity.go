package hcp

import (
	"context"
	"fmt"

	tfe "github.com/hashicorp/go-tfe"
)

// Activity returns a string that changes when the workspace gets a new run or state, when its current run changes
// status, or when it follows another branch or directory. It is cheap to poll: it makes one request, and does not use
// the tightly rate-limited list of runs.
func (c *Client) Activity(ctx context.Context) (string, error) {
	options := &tfe.WorkspaceReadOptions{Include: []tfe.WSIncludeOpt{tfe.WSCurrentRun}}
	found, err := c.api.Workspaces.ReadWithOptions(ctx, c.target.Organization, c.target.Name, options)
	if err != nil {
		return "", c.problem(err, "workspace "+c.target.Organization+"/"+c.target.Name, "Read runs")
	}
	activity := fmt.Sprintln(found.ID, found.Locked, found.WorkingDirectory)
	if vcs := found.VCSRepo; vcs != nil {
		activity += fmt.Sprintln(vcs.Branch, vcs.TagsRegex)
	}
	if run := found.CurrentRun; run != nil {
		activity += fmt.Sprintln(run.ID, run.Status)
	}
	if state := found.CurrentStateVersion; state != nil {
		activity += state.ID
	}
	return activity, nil
}
