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

// The runner's limits.
const (
	maxSummary     = 1 << 20
	maxAnnotations = 10
	maxAnnotation  = 4000
)

// Job is a GitHub Actions job that is to be given a report. The zero Job is given nothing.
type Job struct {
	// Annotate writes findings to the log as workflow commands.
	Annotate bool
	// SummaryFile and OutputFile are the runner's files for the step's summary and outputs.
	SummaryFile, OutputFile string
	// TempDir takes the JSON report that the outputs name. Empty means the system's.
	TempDir string
	Links   Links
}

// SetOutput gives the job's step one more output.
func (j Job) SetOutput(name string, value bool) error {
	if j.OutputFile == "" {
		return nil
	}
	return appendTo(j.OutputFile, fmt.Sprintf("%s=%t\n", name, value))
}

// Write gives the job its annotations, its step summary and its outputs.
func (j Job) Write(log io.Writer, report verify.Report) error {
	var errs []error
	if j.Annotate {
		_, err := io.WriteString(log, annotations(report))
		errs = append(errs, err)
	}
	if j.SummaryFile != "" {
		room := maxSummary - len("\n")
		if info, err := os.Stat(j.SummaryFile); err == nil {
			room -= int(info.Size())
		}
		errs = append(errs, appendTo(j.SummaryFile, markdown(report, j.Links, room)+"\n"))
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
	commandData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

func annotations(report verify.Report) string {
	var out strings.Builder
	counts := map[string]int{}
	problems := gatherRights(problemsOf(report.Findings), report.Grants)
	// While there is room, each is shown at its own line of the configuration.
	if len(problems) > maxAnnotations {
		problems = foldAlike(problems)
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
		properties := "title=" + commandProperty.Replace(inert(strings.TrimSpace("rollcall "+p.Code+" "+p.subjects())))
		if p.Location != nil {
			file := commandProperty.Replace(inert(p.Location.File))
			properties = fmt.Sprintf("file=%s,line=%d,%s", file, p.Location.Line, properties)
		}
		message := commandData.Replace(inert(annotationText(p)))
		fmt.Fprintf(&out, "::%s %s::%s\n", level, properties, message)
	}
	return out.String()
}

// annotationText leaves out a remedy that does not fit, since a part of a command could do something else.
func annotationText(p problem) string {
	const elsewhere = "\nThe log has the remedy."
	facts := p.Finding
	facts.Remedy = ""
	text := strings.TrimSpace(plainText(facts) + "\n" + alsoIn(facts, findingsOf(p.alike), shownNames))
	whole := text
	for _, b := range p.remedy() {
		whole += "\n" + strings.Join(b.lines, "\n")
	}
	if len(whole) <= maxAnnotation {
		return whole
	}
	return prose.Truncate(text, maxAnnotation-len(elsewhere)) + elsewhere
}

// Line makes text safe to print as one line of a log.
func Line(text string) string {
	return inert(escapeUnprintable(strings.Join(strings.Fields(text), " ")))
}
