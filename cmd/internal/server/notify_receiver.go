package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/verify"
)

// NotifyURLVariable holds the webhook of the targets that name none of their own.
const NotifyURLVariable = "ROLLCALL_NOTIFY_URL"

// noReceiver is the NotifyURL of a target that notifies nobody, even if other targets do.
const noReceiver = "none"

// notifyURL returns the address of a target's receiver, or "" if it has none. Its error does not quote the address.
func (t Target) notifyURL(vars env.Vars) (string, error) {
	address, source := t.NotifyURL, "notifyUrl"
	variable, isVariable := strings.CutPrefix(t.NotifyURL, "$")
	switch {
	case t.NotifyURL == noReceiver:
		return "", nil
	case t.NotifyURL == "":
		address, source = strings.TrimSpace(vars[NotifyURLVariable]), "--notify-url or "+NotifyURLVariable
	case isVariable && !strings.HasPrefix(variable, NotifyURLVariable):
		// Variables with this prefix are redacted like tokens.
		return "", errors.New("notifyUrl may name only a variable that starts with " + NotifyURLVariable + ", as in $" + NotifyURLVariable + "_SHOP")
	case isVariable:
		if address, source = strings.TrimSpace(vars[variable]), variable; address == "" {
			return "", fmt.Errorf("notifyUrl names %s, which is neither a variable nor a file in --secrets-dir", variable)
		}
	}
	if err := notify.CheckURL(address); address != "" && err != nil {
		return "", fmt.Errorf("%s cannot be used: %w", source, err)
	}
	return address, nil
}

// CheckNotifyURLs refuses a target whose receiver's address is missing or cannot be used.
func (o Options) CheckNotifyURLs() error {
	vars, err := o.Vars()
	if err != nil {
		return err
	}
	for _, t := range o.Targets {
		if _, err := t.notifyURL(vars); err != nil {
			return fmt.Errorf("target %s: %w", t.Name, err)
		}
	}
	return nil
}

// notifySecrets returns the address of a target's receiver if the targets file holds it, so that it can be redacted.
func (t Target) notifySecrets() []string {
	if notify.CheckURL(t.NotifyURL) != nil {
		return nil
	}
	return []string{t.NotifyURL}
}

// currentURL is notifyURL for the variables as they are now.
func (s *Server) currentURL(t *target) (string, error) {
	vars, err := s.Vars()
	if err != nil {
		return "", err
	}
	return t.notifyURL(vars)
}

// notifies reports whether a target has a receiver. An address that has become unusable counts, so that the messages wait
// until it is corrected.
func (s *Server) notifies(t *target) bool {
	address, err := s.currentURL(t)
	return address != "" || err != nil
}

// newEvent describes a report. It links to the commit even if nothing is posted, as long as the repository is on GitHub.
func (s *Server) newEvent(t *target, report verify.Report) notify.Event {
	vars, _ := s.Vars() // without them, the links lead to github.com or are left out
	return notify.NewEvent(t.Name, report, t.links(github.WebAddress(vars)))
}

// newNotifier returns the notifier for one of a target's events. It keeps its receipts on GitHub if the target posts
// there, and otherwise in the cache.
func (s *Server) newNotifier(ctx context.Context, t *target, event notify.Event) *notify.Notifier {
	notifier := &notify.Notifier{
		Webhooks: &s.webhooks, Network: s.network(t),
		URL: func() (string, error) {
			address, err := s.currentURL(t)
			if address == "" && err == nil {
				err = errors.New(NotifyURLVariable + " is no longer set")
			}
			return address, err
		},
		Store: notify.FileStore{CacheDir: t.Sources.CacheDir, Key: []string{t.Name, t.Sources.Repo}},
		Warn:  func(err error) { t.log.Warn(s.redactError(t, err)) },
	}
	if t.GitHubRepository != "" {
		ctx, cancel := context.WithTimeout(ctx, s.readLimit(t))
		defer cancel()
		options, _ := s.sourceOptions(ctx, t) // without the variables, the store reports that GitHub cannot be read
		// The location has no branch, so that the receipts stay on one branch whether or not the workspace can be read.
		g := s.newGate(t, options, location{rules: Rules{Policy: verify.Policy{Name: t.statusName()}}})
		receipts := &gate.Receipts{Gate: g, Commit: event.Commit}
		if s.troubleOf(t).gitIsFailing {
			// The message must not wait for git, and after a restart the event has no commit.
			g.OpenBase = func(context.Context, string) (gate.Base, error) { return nil, errors.New("git cannot be read") }
			receipts.TipWithoutGit = s.tipFromGitHub(ctx, t)
		}
		notifier.Store, notifier.FindPullRequest = receipts, g.PullRequestOf
	}
	return notifier
}
