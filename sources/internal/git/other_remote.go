package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/rollcall/rollcall/internal/evidence"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/fetch"
)

// otherRemote is the repository of a module or a submodule. Its address comes from the repository's files and not from
// the operator, so it is only sent credentials that are configured for its host.
type otherRemote struct {
	// mutex lets one caller at a time talk to the remote.
	mutex sync.Mutex
	*Repo
	client *fetch.Client
	host   string
}

// remote returns the connection to a source, which is opened only once. If SSH fails, it tries HTTPS on the same host.
// The CI job that runs rollcall often has no SSH key, and many modules are public or readable with the job's token.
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

// connect reads the refs of the repository at rawAddress, after applying git's insteadOf rules to the address. An
// untrusted address must use HTTPS.
func (d *Downloads) connect(ctx context.Context, source Source, rawAddress string) (*otherRemote, error) {
	client := source.Client
	named, err := ParseAddress(rawAddress)
	if err != nil {
		return nil, err
	}
	// The checkout's git configuration and ROLLCALL_GIT_TOKEN apply only to the host of the deployed repository.
	own, ownErr := ParseAddress(d.Own)
	sameHostname := ownErr == nil && strings.EqualFold(own.Hostname(), named.Hostname())
	isOwnHost := sameHostname && (own.Scheme != named.Scheme || own.Port() == named.Port())
	config := readSettings("", "", client.Vars)
	if isOwnHost && d.Checkout != nil {
		config = d.Checkout.config
	}
	address, err := rewriteFor(client, config, rawAddress, named)
	if err != nil {
		return nil, err
	}
	client.RecordAddress(address)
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
	err = repo.ReadRefs(ctx)
	client.AddSecrets(repo.Secrets()...)
	return &otherRemote{Repo: repo, client: client, host: cmp.Or(address.Host, "a local path")}, err
}

// rewriteFor applies git's url.*.insteadOf rules to an address. The operator wrote the rules, so the host that a rule
// leads to is trusted.
//
// A rule matches a text prefix. A rule for https://github.com therefore also matches https://github.com.example, and a
// token in the rule's replacement would be sent to that other host. To prevent this, an untrusted address is not
// rewritten if the result has a different host from the replacement, or has ".." in its path.
func rewriteFor(client *fetch.Client, config settings, rawAddress string, named *url.URL) (*url.URL, error) {
	replacement, rest := config.insteadOf(rawAddress)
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

// otherAuthorizations yields the Authorization headers to try for a module's or submodule's repository: every
// credential that is configured for the host, then none, then the answer of git's credential helpers. A CI job's token
// often has no access to other repositories, so one rejected credential is no reason to stop.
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
		fromHelper := r.askHelper(ctx, remote)
		if fromHelper != "" {
			yield(fromHelper)
		}
	}
}

// explainOther turns an error from a module's or submodule's repository into a download error that says how to get
// access.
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

// resolve finds the commit that a ref names on the remote. Like git, it prefers a tag to a branch of the same name.
func (r *otherRemote) resolve(ctx context.Context, ref string) (Revision, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, name := range []string{ref, "refs/tags/" + ref, "refs/heads/" + ref} {
		commit := r.Refs("")[name]
		if commit != "" {
			return Revision{Commit: commit, Branch: !strings.HasPrefix(name, "refs/tags/")}, nil
		}
	}
	switch {
	case (ref == "" || ref == "HEAD") && r.advertised.Head != nil:
		return Revision{Commit: r.advertised.Head.String(), Branch: true}, nil
	case hexadecimal.MatchString(ref):
		if commit, err := r.Resolve(ctx, ref, r.head()); !errors.Is(err, ErrNoCommit) {
			return Revision{Commit: commit}, err
		}
	}
	return Revision{}, fmt.Errorf("the repository at %s has no tag, branch or commit %q", r.host, ref)
}

func (r *otherRemote) head() string {
	if r.advertised.Head == nil {
		return plumbing.ZeroHash.String()
	}
	return r.advertised.Head.String()
}

// fetchCommit fetches a commit without its history. If the server only serves the tips of its refs, fetchCommit fetches
// their history until the commit is found.
func (r *otherRemote) fetchCommit(ctx context.Context, commit string) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.Has(commit) {
		return nil
	}
	defer r.client.Announce("a git repository from " + r.host)()
	err := r.deepen(ctx, 1, commit)
	if err == nil && !r.Has(commit) {
		_, err = r.Resolve(ctx, commit, r.head())
	}
	if errors.Is(err, ErrNoCommit) {
		return fmt.Errorf("the repository at %s has no commit %s", r.host, commit)
	}
	return err
}
