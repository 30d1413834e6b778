package git

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/evidence"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/fetch"
)

// otherRemote is the repository of a module or a submodule. Unlike the deployed one, the operator has not
// named it, so it is sent only the credentials that are configured for its host.
type otherRemote struct {
	// mutex lets one caller at a time talk to the remote.
	mutex sync.Mutex
	*Repo
	client *fetch.Client
	host   string
}

// remote connects once for each source. Where SSH does not work, it tries HTTPS on the same host: many
// modules are public, or are open to a job's token, and the job that verifies has no key.
func (d *Downloads) remote(ctx context.Context, key remoteKey) (*otherRemote, error) {
	return d.remotes.Get(key, func() (*otherRemote, error) {
		named, err := ParseAddress(key.Address)
		if err != nil {
			return nil, err
		}
		remote, err := d.connect(ctx, key.Source, key.Address)
		if err != nil && named.Scheme == "ssh" && named.Port() == "" {
			overHTTPS := url.URL{Scheme: "https", Host: named.Host, Path: named.Path}
			if remote, err := d.connect(ctx, key.Source, overHTTPS.String()); err == nil {
				return remote, nil
			}
		}
		return remote, err
	})
}

func (d *Downloads) connect(ctx context.Context, source Source, spelled string) (*otherRemote, error) {
	client := source.Client
	named, err := ParseAddress(spelled)
	if err != nil {
		return nil, err
	}
	// The checkout's own settings and ROLLCALL_GIT_TOKEN are for the host of the deployed repository.
	own, ownErr := ParseAddress(d.Own)
	isOwnHost := ownErr == nil && strings.EqualFold(own.Hostname(), named.Hostname()) && (own.Scheme != named.Scheme || own.Port() == named.Port())
	config := readSettings("", "", client.Vars)
	if isOwnHost && d.Checkout != nil {
		config = d.Checkout.config
	}
	address, err := rewriteFor(client, config, spelled, named)
	if err != nil {
		return nil, err
	}
	client.Note(address)
	if address.Scheme != "https" && !client.Trusts(address) {
		return nil, fetch.Failure(address, httpx.ErrNotPublic)
	}
	repo, err := d.open(address.String(), nil, client)
	if err != nil {
		return nil, err
	}
	repo.isOther, repo.config, repo.sshKey = true, config, source.SSHKey
	repo.explain = func(err error) error { return explainOther(client, address, err) }
	repo.authorizations = func(ctx context.Context, remote *url.URL) iter.Seq[string] {
		return repo.otherAuthorizations(ctx, client, remote, isOwnHost)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, httpx.Attempts*client.Network.IdleTimeout, httpx.ErrSilent)
	defer cancel()
	err = repo.Ask(ctx)
	client.AddSecrets(repo.Secrets()...)
	return &otherRemote{Repo: repo, client: client, host: cmp.Or(address.Host, "a local path")}, err
}

// rewriteFor applies git's insteadOf. The operator has named the host that a rule leads to, so that is trusted.
//
// A rule matches text. One for https://github.com also matches https://github.com.example, and would send
// the token in its replacement there. So an address that is not trusted may not add to the rule's host, or
// climb out of its directory.
func rewriteFor(client *fetch.Client, config settings, spelled string, named *url.URL) (*url.URL, error) {
	replacement, rest := config.insteadOf(spelled)
	if replacement == "" {
		return named, nil
	}
	address, err := ParseAddress(replacement + rest)
	if err != nil {
		return nil, err
	}
	rule, err := ParseAddress(replacement)
	switch {
	case err == nil && rule.Host == address.Host && !slices.Contains(strings.Split(address.Path, "/"), ".."):
		client.Trust(address.String())
	case !client.Trusts(named):
		return named, nil
	}
	return address, nil
}

// otherAuthorizations yields every credential that is configured for a host. A job's token often may not
// see another repository, so a refusal of one is no reason to stop.
func (r *Repo) otherAuthorizations(ctx context.Context, client *fetch.Client, remote *url.URL, isOwnHost bool) iter.Seq[string] {
	candidates := []string{fetch.LoginIn(remote).Authorization()}
	mayBeSent := client.Trusts(remote) && isEncrypted(remote)
	if mayBeSent && isOwnHost {
		candidates = append(candidates, r.ownToken())
	}
	if mayBeSent {
		candidates = append(candidates, r.extraHeader(remote), r.codeHostToken(remote), client.Netrc(remote).Authorization())
	}
	return func(yield func(string) bool) {
		for _, candidate := range slices.Compact(slices.DeleteFunc(candidates, func(each string) bool { return each == "" })) {
			if !yield(candidate) {
				return
			}
		}
		if !yield("") || !mayBeSent {
			return
		}
		if helped := r.askHelper(ctx, remote); helped != "" {
			yield(helped)
		}
	}
}

func explainOther(client *fetch.Client, address *url.URL, err error) error {
	refusal := &fetch.Error{Host: address.Host}
	switch {
	case address.Scheme == "ssh":
		return fetch.Failure(address, errors.New(evidence.RequestProblem("", err).Detail+
			"; over SSH, it needs a key in the agent or in ~/.ssh, and the host's key in known_hosts"))
	case errors.Is(err, transport.ErrAuthenticationRequired):
		refusal.Status = http.StatusUnauthorized
	case errors.Is(err, transport.ErrAuthorizationFailed):
		refusal.Status = http.StatusForbidden
	case errors.Is(err, transport.ErrRepositoryNotFound) && address.Host != "":
		refusal.Status = http.StatusNotFound
	default:
		refusal.Status = statusIn(err)
	}
	if refusal.Status == 0 {
		return fetch.Failure(address, err)
	}
	return client.WithSignIn(refusal, address,
		"give git a token for "+address.Host+" that may read the repository, with a credential helper, url.insteadOf or .netrc")
}
