package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"iter"
	"net/url"
	"os/exec"
	"strings"

	"github.com/rollcall/rollcall/internal/forge/github"

	"github.com/rollcall/rollcall/internal/httpx"
)

// isLocalPath reports whether an address is a path on disk rather than a URL or HOST:PATH. A single letter before the
// colon is a Windows drive.
func isLocalPath(address string) bool {
	host, _, hasColon := strings.Cut(address, ":")
	return !hasColon || len(host) == 1 || strings.ContainsAny(host, `/\`)
}

// Display returns an address without its HTTP credentials, so that it can be shown.
func Display(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	at := strings.LastIndex(rest, "@")
	if ok && at >= 0 && strings.HasPrefix(scheme, "http") {
		return scheme + "://" + rest[at+1:]
	}
	return address
}

// Slug returns the OWNER/NAME at the end of an address.
func Slug(address string) string {
	trimmed := strings.TrimSuffix(strings.TrimRight(address, "/"), ".git")
	parts := strings.FieldsFunc(trimmed, func(r rune) bool { return r == '/' || r == ':' || r == '\\' })
	return strings.Join(parts[max(len(parts)-2, 0):], "/")
}

// ownAuthorizations yields the Authorization headers to try for the deployed repository, in order: the credentials in
// the URL, then a configured token, then the answer of git's credential helpers. An empty string means an anonymous
// request.
func (r *Repo) ownAuthorizations(ctx context.Context, remote *url.URL) iter.Seq[string] {
	return func(yield func(string) bool) {
		// A user name without a password may be a token. It may also be only a name, as in Azure DevOps URLs, so the
		// other credentials are tried after it.
		if remote.User != nil {
			password, hasPassword := remote.User.Password()
			if !yield(httpx.Basic(remote.User.Username(), password)) || hasPassword {
				return
			}
		}
		configured := ""
		if isEncrypted(remote) {
			configured = cmp.Or(r.ownToken(), r.extraHeader(remote), r.codeHostToken(remote))
		}
		if !yield(configured) || configured != "" {
			return
		}
		fromHelper := r.askHelper(ctx, remote)
		if fromHelper != "" {
			yield(fromHelper)
		}
	}
}

// isEncrypted reports whether a credential can be sent to a remote without being readable on the network.
func isEncrypted(remote *url.URL) bool {
	return remote.Scheme == "https" || httpx.Loopback(remote.Hostname())
}

func tokenAuthorization(token string) string {
	if token == "" {
		return ""
	}
	return httpx.Basic("x-access-token", token)
}

// ownToken returns the Authorization header for ROLLCALL_GIT_TOKEN, which is meant only for the deployed repository's
// host.
func (r *Repo) ownToken() string { return tokenAuthorization(r.vars["ROLLCALL_GIT_TOKEN"]) }

// extraHeader returns the Authorization header in git's http.extraheader setting, where actions/checkout keeps its
// token.
func (r *Repo) extraHeader(remote *url.URL) string {
	return cmp.Or(r.config.authorization(remote.String()), r.config.authorization(Display(remote.String())))
}

// codeHostToken returns the Authorization header for the CI job's token. It returns "" unless the remote is on the code
// host that the job belongs to.
func (r *Repo) codeHostToken(remote *url.URL) string {
	host := github.GitHost(r.vars)
	if !httpx.SameOrigin(host.Address, remote) {
		return ""
	}
	return tokenAuthorization(host.Token)
}

// askHelper returns an Authorization header from git's credential helpers, or "". This is how credentials are usually
// found on a developer's machine. The helpers are not allowed to prompt.
func (r *Repo) askHelper(ctx context.Context, remote *url.URL) string {
	helper := exec.CommandContext(ctx, "git", "credential", "fill")
	helper.Stdin = strings.NewReader("url=" + remote.String() + "\n\n")
	helper.Env = append(r.vars.List(), "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "GCM_INTERACTIVE=never")
	if r.checkout != nil {
		helper.Dir = r.checkout.Root
	}
	out, err := helper.Output()
	if err != nil {
		return ""
	}
	answer := map[string]string{}
	for line := range strings.Lines(string(out)) {
		name, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		answer[name] = value
	}
	return httpx.Basic(answer["username"], answer["password"])
}

// Secrets returns the credential in use, both encoded and decoded, so that both forms can be redacted.
func (r *Repo) Secrets() []string {
	_, credential, _ := strings.Cut(r.authorization, " ")
	plain, _ := base64.StdEncoding.DecodeString(credential)
	user, password, _ := strings.Cut(string(plain), ":")
	return []string{credential, cmp.Or(password, user)}
}
