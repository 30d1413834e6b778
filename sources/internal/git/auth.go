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

func isLocalPath(address string) bool {
	host, _, hasColon := strings.Cut(address, ":")
	return !hasColon || len(host) == 1 || strings.ContainsAny(host, `/\`)
}

// Display is an address without its credentials.
func Display(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	if at := strings.LastIndex(rest, "@"); ok && at >= 0 && strings.HasPrefix(scheme, "http") {
		return scheme + "://" + rest[at+1:]
	}
	return address
}

// Slug is the OWNER/NAME at the end of an address.
func Slug(address string) string {
	parts := strings.FieldsFunc(strings.TrimSuffix(strings.TrimRight(address, "/"), ".git"), func(r rune) bool { return r == '/' || r == ':' || r == '\\' })
	return strings.Join(parts[max(len(parts)-2, 0):], "/")
}

// ownAuthorizations yields the credentials to try for the deployed repository, in order. An empty one is none.
func (r *Repo) ownAuthorizations(ctx context.Context, remote *url.URL) iter.Seq[string] {
	return func(yield func(string) bool) {
		// A user name alone may be a token, or only a name, as in the URLs of Azure DevOps.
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
		if helped := r.askHelper(ctx, remote); helped != "" {
			yield(helped)
		}
	}
}

// isEncrypted reports whether a credential for a remote stays out of sight of the network.
func isEncrypted(remote *url.URL) bool {
	return remote.Scheme == "https" || httpx.Loopback(remote.Hostname())
}

func tokenAuthorization(token string) string {
	if token == "" {
		return ""
	}
	return httpx.Basic("x-access-token", token)
}

// ownToken is for the host of the deployed repository.
func (r *Repo) ownToken() string { return tokenAuthorization(r.vars["ROLLCALL_GIT_TOKEN"]) }

// extraHeader is where actions/checkout keeps its token.
func (r *Repo) extraHeader(remote *url.URL) string {
	return cmp.Or(r.config.authorization(remote.String()), r.config.authorization(Display(remote.String())))
}

// codeHostToken is empty unless the remote is on the job's code host.
func (r *Repo) codeHostToken(remote *url.URL) string {
	host := github.GitHost(r.vars)
	if !httpx.SameOrigin(host.Address, remote) {
		return ""
	}
	return tokenAuthorization(host.Token)
}

// askHelper asks git's credential helpers, as on a laptop, without letting them prompt.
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

// Secrets returns the credential in use, in each form that could leak.
func (r *Repo) Secrets() []string {
	_, credential, _ := strings.Cut(r.authorization, " ")
	plain, _ := base64.StdEncoding.DecodeString(credential)
	user, password, _ := strings.Cut(string(plain), ":")
	return []string{credential, cmp.Or(password, user)}
}
