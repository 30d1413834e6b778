package reporters

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Body    string `xml:",chardata"`
}

// JUnit writes one test case for each finding. Unknown and pending are errors, so that no viewer
// shows them as green. Each of several targets is a test suite.
func JUnit(w io.Writer, report verify.Report) error {
	var suites []junitSuite
	for _, each := range eachTarget(report) {
		suites = append(suites, suiteOf(each))
	}
	encoded, err := xml.MarshalIndent(struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}{Suites: suites}, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+escapeLogCommands(string(encoded))+"\n")
	}
	return err
}

func suiteOf(report verify.Report) junitSuite {
	title := append([]string{strings.TrimSpace("rollcall " + report.Name)}, scopeParts(report)...)
	suite := junitSuite{Name: strings.Join(title, ", "), Tests: len(report.Findings)}
	for _, f := range report.Findings {
		c := junitCase{Class: string(f.Check), Name: strings.Join(strings.Fields(f.Subject+" "+f.Object+" "+f.Code), " ")}
		outcome := &junitOutcome{Message: f.Summary, Type: f.Code, Body: plainText(f)}
		switch f.Verdict {
		case verify.Fail:
			c.Failure = outcome
			suite.Failures++
		case verify.Unknown, verify.Pending:
			c.Error = outcome
			suite.Errors++
		case verify.Skipped:
			c.Skipped = &junitOutcome{Message: f.Summary}
			suite.Skipped++
		case verify.Pass, verify.Warn:
			c.Output = outcome.Body
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite
}

// plainText returns a whole finding as plain lines, with its remedy.
func plainText(f verify.Finding) string {
	lines := slices.Concat([]string{f.Summary}, f.Details, diffOf(f, shownChanges), f.Notes, []string{f.Remedy})
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
