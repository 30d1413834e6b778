package github

import (
	"cmp"
	"encoding/json"
	"os"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge"
)

// eventPayload holds the fields that rollcall uses from the JSON of an Actions event.
type eventPayload struct {
	Ref         string       `json:"ref"`
	Before      string       `json:"before"`
	After       string       `json:"after"`
	PullRequest *pullRequest `json:"pull_request"`
	MergeGroup  *struct {
		HeadSHA string `json:"head_sha"`
		HeadRef string `json:"head_ref"`
	} `json:"merge_group"`
	Repository struct {
		Private *bool `json:"private"`
	} `json:"repository"`
	WorkflowRun struct {
		HeadSHA    string `json:"head_sha"`
		HeadBranch string `json:"head_branch"`
	} `json:"workflow_run"`
}

// readEvent reads what started a GitHub Actions run, from GITHUB_EVENT_PATH and GITHUB_SHA.
// Outside Actions it returns the zero Event.
func readEvent(vars env.Vars) forge.Event {
	var payload eventPayload
	if data, err := os.ReadFile(vars["GITHUB_EVENT_PATH"]); err == nil {
		_ = json.Unmarshal(data, &payload) // without a payload, GITHUB_SHA still names the commit
	}
	event := forge.Event{
		Commit:  cmp.Or(payload.WorkflowRun.HeadSHA, vars["GITHUB_SHA"], payload.After),
		Ref:     payload.Ref,
		Before:  payload.Before,
		After:   payload.After,
		Private: payload.Repository.Private,
	}
	if branch := payload.WorkflowRun.HeadBranch; branch != "" {
		event.Ref = "refs/heads/" + branch
	}
	switch vars["GITHUB_EVENT_NAME"] {
	case "schedule":
		event.OfBranch, event.ScheduledOn = true, vars["GITHUB_REF_NAME"]
	case "push", "workflow_dispatch":
		event.OfBranch = true
	}
	if payload.PullRequest != nil {
		event.PullRequest = convertPullRequest(payload.PullRequest)
		// For a pull request, GITHUB_SHA may be a temporary merge commit that is on no branch.
		event.Commit = cmp.Or(event.PullRequest.Commit, event.PullRequest.Head)
	}
	if group := payload.MergeGroup; group != nil {
		_, entry := parseQueueBranch(group.HeadRef, group.HeadSHA)
		event.QueueEntry = &entry
	}
	return event
}
