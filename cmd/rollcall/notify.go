package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/verify"
)

// notify tells the receiver at --notify-url if a report's verdict differs from the last one that it was told. g is nil
// unless the result is posted to GitHub. verification is nil if none could be started.
func (s *settings) notify(ctx context.Context, c *console, g *gate.Gate, verification *engine.Verification, report verify.Report) error {
	if s.NotifyURL == "" {
		return nil
	}
	notifier := notify.Notifier{
		Webhooks: &c.webhooks, Network: s.Sources.Network.WithDefaults(),
		URL:   func() (string, error) { return s.NotifyURL, nil },
		Store: notify.FileStore{CacheDir: cacheDir(s.Sources.CacheDir, c.vars), Key: s.receiptKey(c)},
		Warn:  func(err error) { c.printError(fmt.Errorf("warning: %w", err)) },
	}
	if g != nil {
		commit := cmp.Or(report.Commit, s.Sources.Commit, c.job.Event.Commit)
		notifier.Store, notifier.FindPullRequest = &gate.Receipts{Gate: g, Commit: commit}, g.PullRequestOf
	}
	links := reporters.Links{Server: github.WebAddress(c.vars), Repository: c.job.Repository, RunURL: c.job.RunURL}
	timeout := s.Timeout
	if verification == nil {
		timeout = 0 // a mistake in the configuration does not go away by waiting
	}
	return notifier.TellOnce(ctx, notify.NewEvent(s.Policy.Name, report, links), timeout, func() notify.Event {
		return notify.NewEvent(s.Policy.Name, verification.ReadOnce(ctx).Report, links)
	})
}

// receiptKey tells a target from the others whose receipts are in the same cache. Without a name, only its state and its
// cluster can do that.
func (s *settings) receiptKey(c *console) []string {
	where := s.Sources
	dir, _ := filepath.Abs(where.Dir) // without a working directory, nothing could be verified either
	key := []string{s.Policy.Name, c.job.Repository, where.Repo, dir}
	if s.Policy.Name == "" {
		key = append(key, where.Workspace, where.State, where.TerraformWorkspace, c.vars["TF_WORKSPACE"],
			where.Kubeconfig, c.vars["KUBECONFIG"], where.Context)
		key = append(key, where.Releases...)
	}
	return key
}
