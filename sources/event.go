package sources

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"strconv"

	"github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/evidence"
)

// event is what started a GitHub Actions run.
type event struct {
	Ref         string              `json:"ref"`
	After       string              `json:"after"`
	PullRequest *github.PullRequest `json:"pull_request"`
	MergeGroup  struct {
		Head    string `json:"head_sha"`
		HeadRef string `json:"head_ref"`
	} `json:"merge_group"`
	WorkflowRun struct {
		Head string `json:"head_sha"`
	} `json:"workflow_run"`
}

// readEvent returns the zero event outside Actions.
func readEvent() event {
	var e event
	if data, err := os.ReadFile(os.Getenv("GITHUB_EVENT_PATH")); err == nil {
		_ = json.Unmarshal(data, &e) // GITHUB_SHA still names the commit
	}
	return e
}

// commit is what the event is about. For a pull request, GITHUB_SHA is only a trial merge.
func (e event) commit() string {
	if pull := convertPull(e.PullRequest); pull != nil {
		return cmp.Or(pull.Commit, pull.Head)
	}
	return cmp.Or(e.WorkflowRun.Head, os.Getenv("GITHUB_SHA"), e.After)
}

// EventCommit returns the commit that the Actions event is about, or "".
func EventCommit() string { return readEvent().commit() }

var queueBranch = regexp.MustCompile(`/pr-(\d+)-[0-9a-f]+$`)

// pullNumber is the event's pull request, or the one that a merge group was made for.
func (e event) pullNumber() int {
	if match := queueBranch.FindStringSubmatch(e.MergeGroup.HeadRef); match != nil {
		number, _ := strconv.Atoi(match[1])
		return number
	}
	return e.PullRequest.GetNumber()
}

func convertPull(pull *github.PullRequest) *evidence.PullRequest {
	if pull == nil {
		return nil
	}
	converted := &evidence.PullRequest{Number: pull.GetNumber(), Head: pull.GetHead().GetSHA(), Base: pull.GetBase().GetRef(), URL: pull.GetHTMLURL()}
	// Until a pull request is merged, its merge commit is a trial that lands nowhere.
	if pull.GetMerged() || pull.MergedAt != nil {
		converted.Commit = pull.GetMergeCommitSHA()
	}
	converted.Open = converted.Commit == "" && pull.GetState() != "closed"
	return converted
}
