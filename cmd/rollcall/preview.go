package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/publish"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

func previewCommand(c *console) *cobra.Command {
	s := &settings{}
	command := &cobra.Command{
		Use:   "preview",
		Short: "Say before the merge what the apply will really do",
		Long: `Say what applying a commit would do to the cluster, and whether that matches its configuration.

The commit is the pull request as it would merge, or else HEAD. The commit is not trusted: settings come
from the base branch, and the commit's templates and expressions are never given a secret.
The flags and exit codes are the same as those of verify.`,
		Example: `  rollcall preview                                      # in a Terraform root with a cloud block
  rollcall preview --pr 42
  terraform state pull | rollcall preview --state -`,
		Args: onlyFlags("--dir DIRECTORY"),
		RunE: func(command *cobra.Command, _ []string) error {
			return s.preview(command.Context(), c)
		},
	}
	s.AddFlags(command.Flags(), config.Preview)
	command.Flags().Lookup("commit").Usage = "the `SHA`, tag or branch to preview (default: the Actions event's pull request, else HEAD)"
	command.Flags().Lookup("timeout").Usage = "how long the preview may take"
	return command
}

// preview runs `rollcall preview`.
func (s *settings) preview(ctx context.Context, c *console) error {
	if err := cmp.Or(s.loadVariables(c), s.check(c)); err != nil {
		return err
	}
	report, err := s.previewFromBase(ctx, c)
	if err == nil {
		s.setExitCode(c, report, s.writeReport(c, report), s.postPreview(ctx, c, report))
	}
	return err
}

// previewFromBase opens the base branch, and previews the root or the targets that its settings name.
func (s *settings) previewFromBase(ctx context.Context, c *console) (verify.Report, error) {
	base, err := sources.OpenBaseBranch(ctx, s.baseOptions(c), evidence.Workspace{})
	if err != nil {
		return s.unreadPreview(ctx, c, err), nil
	}
	defer base.Close()
	// Whoever opens a pull request chooses its base, which may be a branch that they wrote themselves.
	if s.Sources.Branch == "" && !base.IsDefault() {
		s.Sources.Untrusted = true
		c.log("the base branch is not the default one, so its files are not allowed to choose hosts or credentials; " +
			"if it is the deployed branch, name it with --branch")
	}
	s.Sources.Preview = &sources.PreviewOptions{Base: base}
	if s.Sources.RootFiles, err = base.PreviewRoot(); err != nil {
		return s.unreadPreview(ctx, c, err), nil
	}
	var verification *engine.Verification
	targets, err := s.listedTargets(base)
	if targets != nil {
		return targets.preview(ctx, c)
	}
	if err == nil {
		verification, err = s.prepare(ctx, c, func(dir string) (bool, error) {
			found, err := s.loadConfig(dir, base)
			return found, cmp.Or(err, s.refuseFilesOfCommit(base, c.vars))
		})
	}
	switch {
	case err != nil && base.FetchError() != nil:
		return s.unreadPreview(ctx, c, base.FetchError()), nil
	case err != nil:
		return verify.Report{}, err
	}
	defer verification.Close()
	return verification.Preview(ctx), nil
}

// unreadPreview returns the report of a preview that could not start. A failure to read git is a result like any other: it is
// reported and posted, and --report-only still exits 0.
func (s *settings) unreadPreview(ctx context.Context, c *console, cause error) verify.Report {
	s.hideValuesIfPublic(ctx, c)
	return engine.UnreadPreview(engine.Request{Sources: s.sourceOptions(c), Policy: s.Policy}, evidence.AsProblem(cause))
}

// baseOptions returns the options for opening the branch that the settings come from. That is --branch, or else the
// base branch of the event's pull request.
func (s *settings) baseOptions(c *console) sources.Options {
	options := s.sourceOptions(c)
	if c.job.Event.PullRequest != nil {
		options.Branch = cmp.Or(options.Branch, c.job.Event.PullRequest.Base)
	}
	return options
}

// refuseFilesOfCommit returns an error if the previewed commit has written the kubeconfig or the CA bundle. A
// kubeconfig can name a program to run, and a certificate authority lets one server impersonate another.
func (s *settings) refuseFilesOfCommit(base *sources.BaseBranch, vars env.Vars) error {
	kubeconfigs := filepath.SplitList(cmp.Or(s.Sources.Kubeconfig, vars["KUBECONFIG"]))
	for _, file := range append(kubeconfigs, s.CAFile, vars["SSL_CERT_FILE"]) {
		if file != "" && !base.IsTrusted(file) {
			return fmt.Errorf("%s differs from the version on %s, and a preview takes no setting from the commit", file, base.Name())
		}
	}
	return nil
}

// postPreview posts the preview's status and comment, if --github is set.
func (s *settings) postPreview(ctx context.Context, c *console, report verify.Report) error {
	if !s.GitHub {
		return nil
	}
	// If the run could not even find its commit, post on the event's commit, so that an earlier run's pass does not
	// stay there.
	report.Commit = cmp.Or(report.Commit, c.job.Event.Commit)
	if report.Commit == "" {
		return errors.New("there is no commit to post the preview on")
	}
	client, err := github.New(c.vars, s.Sources.Network)
	if err != nil {
		return fmt.Errorf("--github: %w", err)
	}
	poster := publish.Poster{
		Forge: client, Name: s.Policy.Name, ReportOnly: s.Policy.ReportOnly, RunURL: c.job.RunURL, Retry: s.Sources.Network.Retry(),
	}
	return poster.PostPreview(ctx, report, reporters.Summarize(report, c.links(), publish.MaxComment))
}
