package server

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/forge"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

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
	options.Env[github.TokenVariable], err = s.hub.Token(ctx, repository, options.Network)
	if err != nil && ctx.Err() == nil {
		t.log.Warn("no GitHub token", "error", s.redactError(t, err))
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
	user, rest, isSSH := strings.Cut(strings.TrimPrefix(remote, "ssh://"), "@")
	if isSSH && user == "git" {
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
	tokens := append(options.Tokens(), t.notifySecrets()...)
	t.update(func() {
		if t.token != "" {
			tokens = append(tokens, t.token)
		}
	})
	return tokens
}

// redactError returns an error's text for the log and the page, without the target's credentials. A server's error may
// quote the request that it refused.
func (s *Server) redactError(t *target, err error) string {
	return verify.Redact(err.Error(), s.tokens(t))
}
