package github

import (
	"cmp"
	"strings"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge"
)

// ReadJob describes the GitHub Actions job from its environment variables. Outside Actions it returns the zero Job.
func ReadJob(vars env.Vars) forge.Job {
	job := forge.Job{
		InCI:             vars["GITHUB_ACTIONS"] != "",
		Event:            readEvent(vars),
		Server:           vars["GITHUB_SERVER_URL"],
		Repository:       Repository(vars),
		TakesAnnotations: vars["GITHUB_ACTIONS"] == "true",
		SummaryFile:      vars["GITHUB_STEP_SUMMARY"],
		OutputFile:       vars["GITHUB_OUTPUT"],
		TempDir:          vars["RUNNER_TEMP"],
	}
	if job.Server != "" && job.Repository != "" && vars["GITHUB_RUN_ID"] != "" {
		job.RunURL = job.Server + "/" + job.Repository + "/actions/runs/" + vars["GITHUB_RUN_ID"]
	}
	return job
}

// Repository returns the OWNER/NAME that the variables name, or "".
func Repository(vars env.Vars) string { return vars["GITHUB_REPOSITORY"] }

// WebAddress returns the base URL of GitHub's web pages and git remotes, with no trailing slash.
func WebAddress(vars env.Vars) string {
	return strings.TrimRight(cmp.Or(vars["GITHUB_SERVER_URL"], "https://github.com"), "/")
}

// CloneURL returns the git remote of the repository OWNER/NAME.
func CloneURL(vars env.Vars, repository string) string {
	return WebAddress(vars) + "/" + repository + ".git"
}
