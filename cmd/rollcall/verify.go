package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify"
)

// scheduleGrace applies to a scheduled workflow. For this long after a merge, a commit that has not been applied is
// assumed to have a deploy job on its way.
const scheduleGrace = 30 * time.Minute

func verifyCommand(c *console) *cobra.Command {
	s := &settings{}
	command := &cobra.Command{
		Use:   "verify",
		Short: "Follow a commit from its branch to the pods",
		Long: `Follow a commit from its branch to the pods, and name the first broken link.

Exit codes: 0 pass or warn, 1 fail, 2 unknown or bad usage, 3 still pending at the timeout.
Each flag is also a variable (--report-only is ROLLCALL_REPORT_ONLY) and a key in .rollcall.yaml.`,
		Example: `  rollcall verify                                      # in a Terraform root or a Terragrunt unit
  rollcall verify --name prod                          # one of the targets that .rollcall.yaml lists
  terraform state pull | rollcall verify --state -     # for a backend that rollcall does not read
  rollcall verify --release 'kube-system/*'            # with only a kubeconfig`,
		Args: onlyFlags("--dir DIRECTORY"),
		RunE: func(command *cobra.Command, _ []string) error { return s.verify(command.Context(), c) },
	}
	s.AddFlags(command.Flags(), config.Verify)
	return command
}

// verify runs `rollcall verify`. The engine's Run reads and waits, and its Publish posts to GitHub if --github is set.
func (s *settings) verify(ctx context.Context, c *console) error {
	if err := s.loadVariables(c); err != nil {
		return err
	}
	for _, dropped := range s.DroppedStates {
		c.log("warning: --state was given more than once, so %s is not verified; run rollcall once for each state", dropped)
	}
	branch, closeBranch := s.openIfNoCheckout(ctx, c)
	defer closeBranch()
	targets, err := s.listedTargets(branch)
	switch {
	case errors.Is(err, errConfig):
		s.publishFailureToStart(ctx, c, err)
		return err
	case err != nil:
		return err
	case targets != nil:
		return targets.verify(ctx, c)
	}
	verification, err := s.prepare(ctx, c, func(dir string) (bool, error) { return s.loadConfig(dir, branch) })
	if err != nil {
		s.publishFailureToStart(ctx, c, err)
		return err
	}
	defer verification.Close()
	report, errs := runAndPublish(ctx, verification)
	errs = append([]error{s.writeReport(c, report)}, errs...)
	s.setExitCode(c, report, append(errs, s.notify(ctx, c, verification.Gate(), verification, report))...)
	return nil
}

// runAndPublish returns a verification's report, and the errors of posting it, any of which may be nil.
func runAndPublish(ctx context.Context, verification *engine.Verification) (verify.Report, []error) {
	result := verification.Run(ctx)
	laterErr := verification.RecheckLater(ctx, result)
	report, publishErr := verification.Publish(ctx, result)
	return report, []error{publishErr, laterErr}
}

// prepare loads the configuration file and creates the verification. The file is in the Terraform root, and sometimes
// only the HCP Terraform workspace knows where the root is. So if there is no --dir and no file is found, prepare asks
// the workspace and looks again. If it then finds a file, it creates the verification anew with the file's settings.
func (s *settings) prepare(ctx context.Context, c *console, loadConfig func(dir string) (bool, error)) (*engine.Verification, error) {
	found, err := loadConfig(s.Sources.Dir)
	if err != nil {
		return nil, err
	}
	verification, err := s.newVerification(ctx, c)
	if err != nil || found || s.Sources.Dir != "" {
		return verification, err
	}
	found, err = loadConfig(verification.Root(ctx))
	if err == nil && !found {
		return verification, nil
	}
	verification.Close()
	if err != nil {
		return nil, err
	}
	return s.newVerification(ctx, c)
}

// publishFailureToStart posts that the verification could not start, which closes the gates, and tells --notify-url.
// That matters because a merge can break the configuration file or the backend block. The caller prints the error itself.
func (s *settings) publishFailureToStart(ctx context.Context, c *console, cause error) {
	if request, err := s.request(ctx, c); err == nil {
		problem := &evidence.Problem{Summary: "The state to verify cannot be found", Detail: cause.Error()}
		if errors.Is(cause, errConfig) {
			problem.Summary = "The configuration file cannot be used"
		}
		if err := engine.PublishProblem(ctx, request, problem); err != nil {
			c.printError(fmt.Errorf("the gate may not have been closed: %w", err))
		}
		if err := s.notify(ctx, c, request.Gate, nil, engine.UnreadReport(request, problem)); err != nil {
			c.printError(err)
		}
	}
}

func (s *settings) newVerification(ctx context.Context, c *console) (*engine.Verification, error) {
	request, err := s.request(ctx, c)
	if err != nil {
		return nil, err
	}
	return engine.New(request)
}

// request validates the settings, and turns them into the engine's request.
func (s *settings) request(ctx context.Context, c *console) (engine.Request, error) {
	if err := s.check(c); err != nil {
		return engine.Request{}, err
	}
	if s.Sources.ApplyResult == evidence.ApplyStarted && s.Sources.Preview == nil {
		return engine.Request{}, errors.New("--apply-result started is for `rollcall record`; verify once the apply has ended")
	}
	s.hideValuesIfPublic(ctx, c)
	progress := &progress{console: c, verbose: s.Verbose, started: time.Now()}
	if s.Listing != (config.Listing{}) {
		progress.prefix = s.Policy.Name + ": "
	}
	request := engine.Request{
		Sources: s.sourceOptions(c),
		Policy:  s.Policy,
		Timeout: s.Timeout,
		OnWait:  progress.waiting,
		OnPanic: progress.panicked,
	}
	request.Sources.Progress = progress.reading
	if s.NotifyURL != "" {
		request.Policy.Tokens = append(slices.Clip(request.Policy.Tokens), s.NotifyURL)
	}
	if c.job.Event.ScheduledOn != "" {
		request.Policy.ApplyGrace = cmp.Or(request.Policy.ApplyGrace, scheduleGrace)
	}
	// --github gives the request a gate, through which the engine posts. A preview is posted by postPreview instead.
	if s.GitHub && s.Sources.Preview == nil {
		var err error
		if request.Gate, err = s.newGate(c); err != nil {
			return engine.Request{}, fmt.Errorf("--github: %w", err)
		}
	}
	return request, nil
}
