package github

import (
	"errors"
	"net/http"

	gogithub "github.com/google/go-github/v60/github"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/httpx"
)

// The workflow permissions that an error may tell the user to grant.
const (
	readPullRequests  = "pull-requests: read"
	writePullRequests = "pull-requests: write"
	writeStatuses     = "statuses: write"
)

// refusalError is the error of a request that GitHub refused. It wraps the Problem for the report, and kind, which is
// an error of package forge that callers can test for.
type refusalError struct {
	problem *evidence.Problem
	kind    error
}

func (e refusalError) Error() string   { return e.problem.Error() }
func (e refusalError) Unwrap() []error { return []error{e.problem, e.kind, forge.ErrRefused} }

// statusCode returns the HTTP status that an error came with, or 0.
func statusCode(err error) int {
	if failure, ok := errors.AsType[*gogithub.ErrorResponse](err); ok && failure.Response != nil {
		return failure.Response.StatusCode
	}
	return 0
}

// explain turns the error of a request into one that wraps an *evidence.Problem. action completes the phrase
// "permission to …", and permission is the workflow permission that the request needs.
func explain(err error, action, permission string) error {
	if errors.Is(err, httpx.ErrRateLimited) {
		return limitError(forge.WaitFor(err))
	}
	problem := evidence.RequestProblem("The request to GitHub to "+action+" failed", err)
	switch statusCode(err) {
	case http.StatusUnauthorized:
		problem = &evidence.Problem{Summary: "GitHub rejected GITHUB_TOKEN", Hint: "It is wrong or has expired."}
	case http.StatusForbidden, http.StatusNotFound:
		problem = &evidence.Problem{
			Summary: "GitHub denied permission to " + action,
			Hint: "Give the job the permission `" + permission + "`. " +
				"A pull_request run from a fork gets a read-only token whatever the workflow asks for; " +
				"verify on push, and run the gate on pull_request_target or workflow_dispatch.",
		}
	case http.StatusUnprocessableEntity:
	default:
		return problem
	}
	return refusalError{problem: problem, kind: forge.ErrRefused}
}
