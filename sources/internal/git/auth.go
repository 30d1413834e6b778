package git

import (
	"cmp"
	"context"
	"encoding/base64"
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

// authorizationFor finds the credential for an HTTP remote. GITHUB_TOKEN goes only to GitHub.
func authorizationFor(remote *url.URL, checkout *Checkout, vars env.Vars) string {
	if remote.User != nil {
		password, _ := remote.User.Password()
		return httpx.Basic(remote.User.Username(), password)
	}
	if remote.Scheme != "https" && !httpx.Loopback(remote.Hostname()) {
		return ""
	}
	if token := vars["ROLLCALL_GIT_TOKEN"]; token != "" {
		return httpx.Basic("x-access-token", token)
	}
	if checkout != nil {
		if header := checkout.config.authorization(remote.String()); header != "" {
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
