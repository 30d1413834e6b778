package reporters

// Links says where a report's links to GitHub lead. The zero value makes none.
type Links struct {
	// Server is the address of GitHub's pages, such as https://github.com.
	Server string
	// Repository is OWNER/NAME.
	Repository string
	// RunID is the workflow run's.
	RunID string
}

// LinksFrom takes the links from the variables of a GitHub Actions job.
func LinksFrom(vars map[string]string) Links {
	return Links{Server: vars["GITHUB_SERVER_URL"], Repository: vars["GITHUB_REPOSITORY"], RunID: vars["GITHUB_RUN_ID"]}
}

// WorkflowRun returns the address of the workflow run's page, or "".
func (l Links) WorkflowRun() string { return l.page("actions/runs", l.RunID) }

func (l Links) commit(sha string) string { return l.page("commit", sha) }

func (l Links) page(kind, id string) string {
	if l.Server == "" || l.Repository == "" || id == "" {
		return ""
	}
	return l.Server + "/" + l.Repository + "/" + kind + "/" + id
}
