package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// Target is one deployment, as the operator describes it.
type Target struct {
	Name string
	// Sources says what to read. Nothing in the repository can change it.
	Sources sources.Options
	// GitHubRepository is OWNER/NAME, or empty when nothing is to be posted.
	GitHubRepository string
	// ConfigFile is the configuration file's path in the repository. Empty means .rollcall.yaml in the Terraform root.
	ConfigFile string
	// Configure combines the operator's settings with the content of the repository's configuration file, which may be
	// empty. The operator's settings win. The file's name is used in errors.
	Configure func(file string, data []byte) (Rules, error)
}

// Rules holds the settings that the repository's own configuration file may affect.
type Rules struct {
	Policy verify.Policy
	// ShowsValues means that values are to be shown even if the repository is public.
	ShowsValues bool
	// Timeout is how long a target may be pending before that is posted.
	Timeout   time.Duration
	Variables evidence.Variables
	// GatePaths are extra files for the gate to watch, besides the files that the Terraform root uses.
	GatePaths []string
	// Ignored lists the keys of the repository's file that only the operator may set.
	Ignored []string
}

// target is a Target with what the server remembers of it.
type target struct {
	Target
	log *slog.Logger

	// These fields need no lock. Each is used by only one task, and the queue never runs a target's task twice at once.
	polled        statePoll          // pollState
	repository    repositoryPoll     // pollRepository
	posting       posting            // verifyTarget
	stopFollowing context.CancelFunc // verifyTarget; it ends the watch on the cluster

	// writing is held while gates are posted, so that a verification and a refresh of the gates do not both post the
	// same status.
	writing sync.Mutex
	// unposted is a blocking verdict that could not be posted, or nil. It is guarded by writing.
	unposted *evidence.Verification
	// gatedPulls describes the pull requests that the gates were last decided by. pullRecordingForge sets it, and the
	// next poll clears it.
	gatedPulls atomic.Pointer[string]

	// mutex guards the fields below. It is never held during a request.
	mutex  sync.Mutex
	place  place
	status status
	// newCommitAt is when the server saw the present commit replace another. It is zero for the commit that was there
	// when the server started.
	landed time.Time
	// clusterChanged is set by the watch, and cleared by the next verification.
	clusterChanged bool
	// hung means that the last read was slow and gave no answer.
	hung bool
	// token is the newest GitHub token that the target has used. It is kept for redaction, since a GitHub App's token
	// is not in any variable.
	token string
}

// location is where a target was last found, with the rules that were read there. The server falls back on it while git
// or the workspace cannot be read.
type place struct {
	branch, dir, workspace string
	// tip is the branch's tip when the latest verification began. It is empty until the branch is known.
	tip string
	// commit is the commit that gets the verdict: the tip, unless the target names a commit.
	commit string
	rules  Rules
	// workspaceSettings are the settings of the HCP Terraform workspace, which affect which files the gate watches.
	settings evidence.Workspace
}

func newTarget(given Target, log *slog.Logger) (*target, error) {
	rules, err := given.Configure("", nil)
	t := &target{Target: given, log: log.With("target", given.Name), place: place{rules: rules}}
	t.stopFollowing = func() {}
	return t, err
}

// update runs a function with the target's mutex held.
func (t *target) update(change func()) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	change()
}

func (t *target) lastPlace() (found place) {
	t.update(func() { found = t.place })
	return found
}

// unreadReport returns the report of a target that could not be verified.
func (t *target) unread(s *Server, cause error) verify.Report {
	at := t.lastPlace()
	request := engine.Request{Sources: sources.Options{Network: s.network(t)}, Policy: at.rules.Policy}
	request.Policy.Tokens = s.tokens(t)
	report := engine.Unread(request, evidence.AsProblem(cause))
	report.Commit = at.commit
	return report
}

func (s *Server) network(t *target) httpx.Network {
	network := t.Sources.Network
	network.Clock, network.Replies = s.Clock, s.replies
	return network.WithDefaults()
}

// readTimeouts is how many times --request-timeout a poll, or opening a target, may take.
const readTimeouts = 4

func (s *Server) readLimit(t *target) time.Duration { return readTimeouts * s.network(t).IdleTimeout }

// sourceOptions returns the operator's options for a target, with the present credentials added.
func (s *Server) sourceOptions(ctx context.Context, t *target) (sources.Options, error) {
	options := t.Sources
	options.NoCheckout, options.Untrusted = true, true
	options.Network, options.Shared = s.network(t), s.shared
	vars, err := s.Vars()
	options.Env = github.WithoutJob(vars)
	if options.AWSConfig == nil {
		options.AWSConfig = loadAWS(vars)
	}
	repository := cmp.Or(t.GitHubRepository, repositoryAt(options.Repo, github.WebAddress(vars)))
	if err != nil || repository == "" {
		return options, err
	}
	options.Forge = s.forgeFor(repository, options)
	if s.hub == nil {
		return options, nil
	}
	// Git may have credentials of its own, so a missing token is only logged here. It becomes an error where the token
	// is needed.
	if options.Env[github.TokenVariable], err = s.hub.Token(ctx, repository, options.Network); err != nil && ctx.Err() == nil {
		t.log.Warn("no GitHub token", "error", s.describe(t, err))
	}
	t.update(func() { t.token = options.Env[github.TokenVariable] })
	return options, nil
}

// forgeFor returns a function that connects to a repository's forge. It is needed to follow a target's fixed commit to
// the commit that its pull request was squashed into.
func (s *Server) forgeFor(repository string, options sources.Options) func() (forge.Forge, error) {
	return func() (forge.Forge, error) {
		if s.hub != nil {
			return s.hub.Client(repository, options.Network), nil
		}
		return github.New(github.WithRepository(options.Env, repository), options.Network)
	}
}

// loadAWS returns a loader of AWS configuration that uses the access keys in vars, if there are any. By itself the SDK
// would look only in the process's environment, and miss keys from --secrets-dir.
func loadAWS(vars env.Vars) func(context.Context, ...func(*awsconfig.LoadOptions) error) (aws.Config, error) {
	keys := credentials.NewStaticCredentialsProvider(vars["AWS_ACCESS_KEY_ID"], vars["AWS_SECRET_ACCESS_KEY"], vars["AWS_SESSION_TOKEN"])
	return func(ctx context.Context, options ...func(*awsconfig.LoadOptions) error) (aws.Config, error) {
		if keys.Value.HasKeys() {
			options = append(options, awsconfig.WithCredentialsProvider(keys))
		}
		return awsconfig.LoadDefaultConfig(ctx, options...)
	}
}

// repositoryAt returns OWNER/NAME if a git remote is on the GitHub server whose address is web, and "" otherwise.
func repositoryAt(remote, web string) string {
	if user, rest, isSSH := strings.Cut(strings.TrimPrefix(remote, "ssh://"), "@"); isSSH && user == "git" {
		remote = "https://" + strings.Replace(rest, ":", "/", 1)
	}
	address, err := url.Parse(remote)
	github, githubErr := url.Parse(web)
	if err != nil || githubErr != nil || !httpx.SameOrigin(address, github) {
		return ""
	}
	return strings.TrimSuffix(strings.Trim(address.Path, "/"), ".git")
}

// tokens lists the credentials that a target may have sent, so that they can be redacted.
func (s *Server) tokens(t *target) []string {
	options := t.Sources
	options.Env, _ = s.Vars() // what could not be read was not sent either
	tokens := options.Tokens()
	t.update(func() {
		if t.token != "" {
			tokens = append(tokens, t.token)
		}
	})
	return tokens
}

// redactError returns an error's text for the log and the page, without the target's credentials. A server's error may
// quote the request that it refused.
func (s *Server) describe(t *target, err error) string {
	return verify.Redact(err.Error(), s.tokens(t))
}
