// Command rollcall proves that a change merged into a Terraform repository reached the pods.
//
// This package turns the command line and the environment into settings, and results into output and an exit code. Each
// subcommand has a file of its own. Start with verify.go, which follows the main path:
//
//	cmd/internal/config  turns flags, variables and .rollcall.yaml into settings
//	cmd/internal/engine  reads evidence (sources), judges it (verify), and waits
//	cmd/internal/gate    with --github, posts the status, the gates and the comment (reporters/publish)
//	reporters            prints the report
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// version is set by the release build.
var version string

// gcPercent collects garbage less often than Go's default of 100. Parsing and rendering make much short-lived garbage,
// and most runs end before their heap is large. GOGC overrides it, and GOMEMLIMIT caps the heap.
const gcPercent = 200

// console holds everything that a command gets from its process: the streams, the environment variables and the CI job.
// The command leaves its exit code in it.
type console struct {
	in       io.Reader
	out, err io.Writer
	vars     env.Vars
	job      forge.Job
	exit     int

	// logging keeps apart the lines that several targets log at once.
	logging sync.Mutex
	// isPublic and networks hold what the targets of one command need to find out, or set up, only once.
	isPublic *bool
	networks networks
	webhooks notify.Webhooks
}

func main() {
	// Discard the logs of libraries. Helm and client-go log values, and some of those values are secrets.
	log.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], &console{in: os.Stdin, out: os.Stdout, err: os.Stderr, vars: env.Parse(os.Environ())})
	stop()
	os.Exit(code)
}

// run runs a command line, and returns the exit code.
func run(ctx context.Context, args []string, c *console) (exit int) {
	// Go's own report of a panic would print the message without redacting it.
	defer func() {
		if cause := recover(); cause != nil {
			c.log("internal error: %s", verify.RedactPanic(fmt.Sprintf("%v\n%s", cause, debug.Stack()), c.tokens()))
			exit = verify.Unknown.ExitCode()
		}
	}()
	c.job = github.ReadJob(c.vars)
	root := &cobra.Command{
		Use:           "rollcall",
		Short:         "Prove that a merged change reached the pods",
		Version:       currentVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("rollcall {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(verifyCommand(c), previewCommand(c), gateCommand(c), recordCommand(c), serveCommand(c), rendererCommand(c))
	root.AddCommand(initCommand(c), acceptCommand(c))
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { _, _ = fmt.Fprintln(c.out, "rollcall", root.Version) },
	})
	root.SetArgs(args)
	root.SetOut(c.out)
	root.SetErr(c.err)
	if err := root.ExecuteContext(ctx); err != nil {
		c.printError(err)
		return verify.Unknown.ExitCode()
	}
	return c.exit
}

func currentVersion() string {
	info, ok := debug.ReadBuildInfo()
	if version == "" && ok {
		return info.Main.Version
	}
	return version
}

// tokens lists the credentials in the environment.
func (c *console) tokens() []string { return sources.Options{Env: c.vars}.Tokens() }

// log writes one line to standard error.
func (c *console) log(format string, args ...any) {
	c.logging.Lock()
	defer c.logging.Unlock()
	_, _ = fmt.Fprintln(c.err, "rollcall: "+reporters.Line(fmt.Sprintf(format, args...))) // there is nowhere else to report to
}

// printError logs an error, with its hint if it has one.
func (c *console) printError(err error) {
	text := err.Error()
	var problem *evidence.Problem
	if errors.As(err, &problem) && problem.Hint != "" {
		text += ". " + problem.Hint
	}
	// Redact the credentials, because a server's error may quote the request that it refused.
	c.log("%s", verify.Redact(text, c.tokens()))
}
