package reporters

import "strconv"

// Links says where a report's links to GitHub lead. The zero value makes none.
type Links struct {
	// Server is the address of GitHub's pages, such as https://github.com.
	Server string
	// Repository is OWNER/NAME.
	Repository string
	// RunURL is the page of the CI run, if there is one.
	RunURL string
	// JobSummary means that the report is also written to the CI job's summary, which holds more than a comment does.
	JobSummary bool

	// isOfService means that the report is the service's, whose page and API have all of it.
	isOfService bool
}

// Commit returns the address of a commit's page, or "".
func (l Links) Commit(sha string) string {
	if l.Server == "" || l.Repository == "" || sha == "" {
		return ""
	}
	return l.Server + "/" + l.Repository + "/commit/" + sha
}

// PullRequest returns the address of a pull request's page, or "".
func (l Links) PullRequest(number int) string {
	if l.Server == "" || l.Repository == "" || number == 0 {
		return ""
	}
	return l.Server + "/" + l.Repository + "/pull/" + strconv.Itoa(number)
}
