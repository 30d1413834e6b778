package reporters

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rollcall/rollcall/verify"
)

// The runner's limits.
const (
	maxSummary     = 1 << 20
	maxAnnotations = 10
	maxAnnotation  = 4000
)

// Actions gives a GitHub Actions job its annotations, its step summary and its outputs. Outside
// a job it does nothing.
func Actions(log io.Writer, report verify.Report) error {
	var errs []error
	if os.Getenv("GITHUB_ACTIONS") == "true" {
		_, err := io.WriteString(log, annotations(report))
		errs = append(errs, err)
	}
	if file := os.Getenv("GITHUB_STEP_SUMMARY"); file != "" {
		room := maxSummary - 1
		if info, err := os.Stat(file); err == nil {
			room -= int(info.Size())
		}
		errs = append(errs, appendTo(file, markdown(report, room)+"\n"))
	}
	if file := os.Getenv("GITHUB_OUTPUT"); file != "" {
		saved, err := saveReport(report)
		errs = append(errs, err, appendTo(file, fmt.Sprintf("verdict=%s\ncommit=%s\nreport=%s\n", report.Verdict, escapeUnprintable(report.Commit), saved)))
	}
	return errors.Join(errs...)
}

// saveReport writes the JSON to a file, because an output is limited in size and a report is not.
func saveReport(report verify.Report) (string, error) {
	file, err := os.CreateTemp(os.Getenv("RUNNER_TEMP"), "rollcall-*.json")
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
	for _, p := range problemsOf(report.Findings) {
		level := "error"
		if !p.Verdict.Blocks() || report.ReportOnly {
			level = "warning"
		}
		if counts[level]++; counts[level] > maxAnnotations {
			continue
		}
		properties := "title=" + commandProperty.Replace(inert(strings.TrimSpace("rollcall "+p.Code+" "+p.Subject)))
		if p.Location != nil {
			properties = fmt.Sprintf("file=%s,line=%d,%s", commandProperty.Replace(inert(p.Location.File)), p.Location.Line, properties)
		}
		fmt.Fprintf(&out, "::%s %s::%s\n", level, properties, commandData.Replace(cut(inert(plainText(p.Finding)), maxAnnotation)))
	}
	return out.String()
}

// Line makes text safe to print as one line of a log.
func Line(text string) string {
	return inert(escapeUnprintable(strings.Join(strings.Fields(text), " ")))
}
