package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

type writer func(io.Writer, verify.Report) error

// destination is one copy of the report. An empty file is standard output.
type destination struct {
	file  string
	write writer
}

func (s *settings) destinations() ([]destination, error) {
	var all []destination
	for i, output := range append([]string{s.format + "="}, s.outputs...) {
		format, file, _ := strings.Cut(output, "=")
		write := map[string]writer{
			"json": reporters.JSON, "markdown": reporters.Markdown, "junit": reporters.JUnit,
			"text": func(w io.Writer, report verify.Report) error {
				return reporters.Text(w, report, reporters.Style{Color: wantsColor(w), Verbose: s.verbose})
			},
		}[format]
		if write == nil {
			return nil, fmt.Errorf("%q is not a format; use text, json, markdown or junit", format)
		}
		if i > 0 && file == "" {
			return nil, fmt.Errorf("--output takes FORMAT=FILE, not %q", output)
		}
		all = append(all, destination{file, write})
	}
	return all, nil
}

func wantsColor(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// tell writes every copy of the report that it can.
func (s *settings) tell(c *console, report verify.Report) error {
	destinations, err := s.destinations()
	for _, d := range destinations {
		if d.file == "" {
			err = errors.Join(err, d.write(c.out, report))
			continue
		}
		var content bytes.Buffer
		err = errors.Join(err, d.write(&content, report), os.WriteFile(d.file, content.Bytes(), 0o644))
	}
	return errors.Join(err, reporters.Actions(c.err, report))
}

// finish sets the exit code. A result that could not be delivered is never a success.
func (s *settings) finish(c *console, report verify.Report, undelivered ...error) {
	c.exit = report.Verdict.ExitCode()
	for _, err := range undelivered {
		if err != nil {
			c.complain(err)
			if c.exit == 0 {
				c.exit = verify.Unknown.ExitCode()
			}
		}
	}
	if s.policy.ReportOnly {
		c.exit = 0
	}
}
