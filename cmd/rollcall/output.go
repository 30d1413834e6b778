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

// destination is one copy of the report. An empty file is standard output.
type destination struct{ format, file string }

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

// writeReport writes every copy of the report that it can.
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
	return reporters.Links{Server: c.job.Server, Repository: c.job.Repository, RunURL: c.job.RunURL}
}

// jobReporter gives the CI job its annotations, summary and outputs. Outside a job it does nothing.
func (c *console) jobReporter() reporters.Job {
	return reporters.Job{
		Annotate: c.job.TakesAnnotations, SummaryFile: c.job.SummaryFile, OutputFile: c.job.OutputFile, TempDir: c.job.TempDir,
		Links: c.links(),
	}
}

// setExitCode prints the errors of delivering a report. A result that could not be delivered is
// never a success.
func (s *settings) setExitCode(c *console, report verify.Report, undelivered ...error) {
	c.exit = report.Verdict.ExitCode()
	for _, err := range undelivered {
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
