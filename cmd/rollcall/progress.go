package main

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/verify"
)

// quietPeriod is how long a run stays silent before it prints what it is doing. Most runs are over by then.
const quietPeriod = 2 * time.Second

// countOrAge matches a count or an age. Those keep changing while the cause of a wait stays the same, so they are
// ignored in deciding whether there is anything new to print.
var countOrAge = regexp.MustCompile(`(\d+[a-z]?)+`)

// progress tells the user what a verification is reading, or waiting for.
type progress struct {
	console *console
	// prefix names the target, if there are several.
	prefix  string
	verbose bool
	started time.Time

	mutex sync.Mutex
	// waitingFor identifies the last wait that was printed.
	waitingFor string
}

// reading prints what is being read. Without --verbose it does so only if the run is of one root, is slow, and has
// not begun to wait.
func (p *progress) reading(stage string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	slow := time.Since(p.started) > quietPeriod
	if p.verbose || (slow && p.waitingFor == "" && p.prefix == "") {
		p.console.log("%s%s", p.prefix, stage)
	}
}

// waiting prints a line each time that what is pending changes.
func (p *progress) waiting(pending verify.Findings) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	firstCause := slices.IndexFunc(pending, func(f verify.Finding) bool { return f.CausedBy == "" })
	first := pending[max(firstCause, 0)]
	cause := ""
	if len(first.Details) > 0 {
		cause = ": " + first.Details[0]
	}
	state := fmt.Sprint(first.Code, first.Subject, first.Object, len(pending), countOrAge.ReplaceAllString(cause, ""))
	if state == p.waitingFor {
		return
	}
	p.waitingFor = state
	more := ""
	if len(pending) > 1 {
		more = fmt.Sprintf(" (and %d more)", len(pending)-1)
	}
	p.console.log("%swaiting: %s%s%s %s", p.prefix, first.Summary, cause, more, first.URL)
}

func (p *progress) panicked(text string) {
	if p.verbose {
		p.console.log("%s", text)
	}
}
