package reporters

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify"
)

// GitHub Actions' limits: the bytes in a step summary, the annotations of each level in a step, and the length of one
// annotation.
const (
	maxSummary     = 1 << 20
	maxAnnotations = 10
	maxAnnotation  = 4000
)

// Job writes a report to the GitHub Actions job that rollcall runs in. The zero Job writes nothing.
type Job struct {
	// Annotate makes Write print workflow commands such as ::error, which GitHub shows as annotations on the run's page.
	Annotate bool
	// SummaryFile and OutputFile are the runner's files for the step's summary and outputs.
	SummaryFile, OutputFile string
	// TempDir is where the JSON report is saved. The step's output `report` holds the file's path. Empty means the
	// system's temporary directory.
	TempDir string
	Links   Links
}

// SetOutput sets one output of the job's step, besides those that Write sets.
func (j Job) SetOutput(name string, value bool) error {
	if j.OutputFile == "" {
		return nil
	}
	return appendTo(j.OutputFile, fmt.Sprintf("%s=%t\n", name, value))
}

// Write prints the report's annotations to log, and appends to the step's summary and outputs. It skips each of the
// three that the Job does not ask for.
func (j Job) Write(log io.Writer, report verify.Report) error {
	var errs []error
	if j.Annotate {
		_, err := io.WriteString(log, annotations(report))
		errs = append(errs, err)
	}
	if j.SummaryFile != "" {
		// The limit is for the whole file, including what the step has already written to it.
		room := maxSummary - len("\n")
		if info, err := os.Stat(j.SummaryFile); err == nil {
			room -= int(info.Size())
		}
		links := j.Links
		links.JobSummary = false // What does not fit here cannot be found here.
		errs = append(errs, appendTo(j.SummaryFile, markdown(report, links, room)+"\n"))
	}
	if j.OutputFile != "" {
		saved, err := saveReport(j.TempDir, report)
		commit := escapeUnprintable(report.Commit)
		outputs := fmt.Sprintf("verdict=%s\ncommit=%s\nreport=%s\n", report.Verdict, commit, saved)
		errs = append(errs, err, appendTo(j.OutputFile, outputs))
	}
	return errors.Join(errs...)
}

// saveReport writes the JSON to a file, because an output is limited in size and a report is not.
func saveReport(dir string, report verify.Report) (string, error) {
	file, err := os.CreateTemp(dir, "rollcall-*.json")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(JSON(file, report), file.Close())
}

func appendTo(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

var (
	// These escape the message and the properties of a workflow command.
	commandData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// annotations returns the workflow commands, such as ::error, that show each problem on the run's page.
func annotations(report verify.Report) string {
	var out strings.Builder
	counts := map[string]int{}
	for _, each := range eachTarget(report) {
		title := "rollcall "
		if report.Targets != nil {
			title += each.Name + " "
		}
		annotate(&out, each, title, counts)
	}
	return out.String()
}

// annotate writes the annotations of one target. counts holds how many of each level have been written.
func annotate(out *strings.Builder, report verify.Report, title string, counts map[string]int) {
	problems := mergePermissionProblems(problemsOf(report.Findings), report.Grants)
	// Merge similar problems, such as the same finding in several releases, only if there are too many to show.
	// Otherwise each annotation can point to its own line of the Terraform files.
	if len(problems) > maxAnnotations {
		problems = mergeSimilar(problems)
	}
	for _, p := range problems {
		level := "error"
		if !p.Verdict.Blocks() || report.ReportOnly {
			level = "warning"
		}
		counts[level]++
		if counts[level] > maxAnnotations {
			continue
		}
		properties := "title=" + commandProperty.Replace(escapeLogCommands(strings.TrimSpace(title+p.Code+" "+p.subjects())))
		if p.Location != nil {
			file := commandProperty.Replace(escapeLogCommands(p.Location.File))
			properties = fmt.Sprintf("file=%s,line=%d,%s", file, p.Location.Line, properties)
		}
		message := commandData.Replace(escapeLogCommands(annotationText(p)))
		fmt.Fprintf(out, "::%s %s::%s\n", level, properties, message)
	}
}

// annotationText returns the message of a problem's annotation. A remedy that does not fit is left out instead of being
// cut, since part of a command could do something different from the whole.
func annotationText(p problem) string {
	const seeLog = "\nThe log has the remedy."
	withoutRemedy := p.Finding
	withoutRemedy.Remedy = ""
	text := strings.TrimSpace(plainText(withoutRemedy) + "\n" + similarSentence(withoutRemedy, findingsOf(p.similar), shownNames))
	withRemedy := text
	for _, b := range p.remedy() {
		withRemedy += "\n" + strings.Join(b.lines, "\n")
	}
	if len(withRemedy) <= maxAnnotation {
		return withRemedy
	}
	return prose.Truncate(text, maxAnnotation-len(seeLog)) + seeLog
}
