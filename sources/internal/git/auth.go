package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"iter"
	"net/url"
	"os/exec"
	"strings"

	"github.com/rollcall/rollcall/internal/env"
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

// authorizations yields the credentials to try for an HTTP remote, in order. An empty one is none.
func authorizations(ctx context.Context, remote *url.URL, checkout *Checkout, vars env.Vars) iter.Seq[string] {
	return func(yield func(string) bool) {
		// A user name alone may be a token, or only a name, as in the URLs of Azure DevOps.
		if remote.User != nil {
			password, hasPassword := remote.User.Password()
			if !yield(httpx.Basic(remote.User.Username(), password)) || hasPassword {
				return
			}
		}
		configured := configuredAuthorization(remote, checkout, vars)
		if !yield(configured) || configured != "" {
			return
		}
		if helped := askHelper(ctx, remote, checkout, vars); helped != "" {
			yield(helped)
		}
	}
}

// configuredAuthorization finds a credential in the variables or the checkout. GITHUB_TOKEN goes only to GitHub.
func configuredAuthorization(remote *url.URL, checkout *Checkout, vars env.Vars) string {
	if remote.Scheme != "https" && !httpx.Loopback(remote.Hostname()) {
		return ""
	}
	if token := vars["ROLLCALL_GIT_TOKEN"]; token != "" {
		return httpx.Basic("x-access-token", token)
	}
	if checkout != nil {
		stored, address := checkout.config.authorization, remote.String()
		if header := cmp.Or(stored(address), stored(Display(address))); header != "" {
			return header
		}
	}
	github, err := url.Parse(cmp.Or(vars["GITHUB_SERVER_URL"], "https://github.com"))
	if token := vars["GITHUB_TOKEN"]; token != "" && err == nil && httpx.SameOrigin(github, remote) {
		return httpx.Basic("x-access-token", token)
	}
	return ""
}

// askHelper asks git's credential helpers, as on a laptop, without letting them prompt.
func askHelper(ctx context.Context, remote *url.URL, checkout *Checkout, vars env.Vars) string {
	helper := exec.CommandContext(ctx, "git", "credential", "fill")
	helper.Stdin = strings.NewReader("url=" + remote.String() + "\n\n")
	helper.Env = append(vars.List(), "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "GCM_INTERACTIVE=never")
	if checkout != nil {
		helper.Dir = checkout.Root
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
