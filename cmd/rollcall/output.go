package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// formatOptions is what some formats need besides the report.
type formatOptions struct {
	style reporters.Style
	links reporters.Links
}

var formats = map[string]func(io.Writer, verify.Report, formatOptions) error{
	"text":  func(w io.Writer, r verify.Report, o formatOptions) error { return reporters.Text(w, r, o.style) },
	"json":  func(w io.Writer, r verify.Report, _ formatOptions) error { return reporters.JSON(w, r) },
	"junit": func(w io.Writer, r verify.Report, _ formatOptions) error { return reporters.JUnit(w, r) },
	"markdown": func(w io.Writer, r verify.Report, o formatOptions) error {
		return reporters.Markdown(w, r, o.links, o.style)
	},
}

// destination is one place to write the report to. An empty file name means standard output.
type destination struct{ format, file string }

// destinations returns standard output in the format of --format, followed by each --output.
func (s *settings) destinations() ([]destination, error) {
	var all []destination
	for i, output := range append([]string{s.Format + "="}, s.Outputs...) {
		format, file, _ := strings.Cut(output, "=")
		if formats[format] == nil {
			return nil, fmt.Errorf("%q is not a format; use text, json, markdown or junit", format)
		}
		if i > 0 && file == "" {
			return nil, fmt.Errorf("--output takes FORMAT=FILE, not %q", output)
		}
		all = append(all, destination{format: format, file: file})
	}
	return all, nil
}

func wantsColor(w io.Writer, vars env.Vars) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && vars["NO_COLOR"] == "" && vars["TERM"] != "dumb"
}

// writeReport writes the report to every destination, and to the CI job. A destination that fails does not stop the
// others.
func (s *settings) writeReport(c *console, report verify.Report) error {
	write := func(w io.Writer, format string) error {
		style := reporters.Style{Color: wantsColor(w, c.vars), Verbose: s.Verbose}
		return formats[format](w, report, formatOptions{style: style, links: c.links()})
	}
	destinations, err := s.destinations()
	for _, d := range destinations {
		if d.file == "" {
			err = errors.Join(err, write(c.out, d.format))
			continue
		}
		var content bytes.Buffer
		err = errors.Join(err, write(&content, d.format), os.WriteFile(d.file, content.Bytes(), 0o644))
	}
	return errors.Join(err, c.jobReporter().Write(c.err, report))
}

// links says where a report's links lead.
func (c *console) links() reporters.Links {
	return reporters.Links{Server: c.job.Server, Repository: c.job.Repository, RunURL: c.job.RunURL, JobSummary: c.job.SummaryFile != ""}
}

// jobReporter returns the writer of the CI job's annotations, summary and outputs. Outside a job that writer does
// nothing.
func (c *console) jobReporter() reporters.Job {
	return reporters.Job{
		Annotate: c.job.TakesAnnotations, SummaryFile: c.job.SummaryFile, OutputFile: c.job.OutputFile, TempDir: c.job.TempDir,
		Links: c.links(),
	}
}

// setExitCode sets the exit code from the report's verdict, and prints any errors from writing or posting the report.
// Such an error turns a success into unknown. With --report-only the exit code is always 0.
func (s *settings) setExitCode(c *console, report verify.Report, outputErrors ...error) {
	c.exit = report.Verdict.ExitCode()
	for _, err := range outputErrors {
		if err != nil {
			c.printError(err)
			if c.exit == 0 {
				c.exit = verify.Unknown.ExitCode()
			}
		}
	}
	if s.Policy.ReportOnly {
		c.exit = 0
	}
}
