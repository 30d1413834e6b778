package offline

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// fingerprint changes when any file under dir does.
func fingerprint(t *testing.T, dir string) string {
	var all strings.Builder
	lab.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			fmt.Fprintln(&all, path, info.Size(), info.ModTime())
		}
		return err
	}))
	return all.String()
}

func TestEveryKindOfCheckoutWorksAndIsLeftAlone(t *testing.T) {
	w, _ := healthy(t)
	ours := deploy(w, "ours").Merged
	header := "AUTHORIZATION: basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+standin.GitHubToken))
	key := "http." + w.Env["GITHUB_SERVER_URL"] + "/.extraheader"
	delete(w.Env, "GITHUB_TOKEN")
	var dirs []string
	clone := func(name string, args ...string) func(...string) {
		dir := filepath.Join(w.Home, name)
		w.Git(append([]string{"-c", key + "=" + header, "clone", "-q", w.Remote, dir}, args...)...)
		dirs = append(dirs, dir)
		return func(args ...string) { w.Git(append([]string{"-C", dir}, args...)...) }
	}
	actions := clone("actions-v5", "--depth=1")
	actions("config", key, header)
	actions("checkout", "-q", "--detach")

	sparse := clone("actions-v6-sparse", "--depth=1", "--filter=blob:none", "--no-checkout")
	credentials := w.File("credentials.config", "[http \""+w.Env["GITHUB_SERVER_URL"]+"/\"]\n\textraheader = "+header+"\n")
	sparse("config", "includeIf.gitdir:"+dirs[1]+"/.git.path", credentials)
	sparse("sparse-checkout", "set", "docs")
	sparse("checkout", "-q", "--detach")

	laptop := clone("laptop")
	laptop("config", "credential.helper", "!f() { echo username=me; echo password="+standin.GitHubToken+"; }; f")
	laptop("worktree", "add", "-q", "--detach", "../worktree")
	dirs = append(dirs, filepath.Join(w.Home, "worktree"))

	// The remote moves on, further than a first fetch reaches.
	for i := range 20 {
		w.Commit("later", lab.Files{"README.md": fmt.Sprint(i)})
	}
	deploy(w, "latest")
	for _, dir := range dirs {
		w.Dir = dir
		before := fingerprint(t, dir)
		w.Verify().Is(0).Says(ours[:7]+" is on main", "which contains "+ours[:7], "renders to what Helm stored")
		if fingerprint(t, dir) != before {
			t.Errorf("%s was changed", dir)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(w.Env["TMPDIR"], "rollcall-*")); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}

func TestWithNoCheckout(t *testing.T) {
	w, first := healthy(t)
	w.Git("tag", "-am", "v1", "v1")
	for i := range 80 {
		w.Git("commit", "-q", "--allow-empty", "-m", fmt.Sprint(i))
	}
	tip := deploy(w, "tip").Merged
	w.Push("v1")
	w.Dir = t.TempDir()
	for _, repo := range []string{w.Remote, w.Origin} {
		w.Verify("--repo", repo).Is(0).Says(tip[:7] + " is the tip of main")
		for _, name := range []string{first, first[:7], strings.ToUpper(first[:9]), "v1"} {
			w.Verify("--repo", repo, "--commit", name).Is(0).Says(first[:7] + " is on main")
		}
	}
	w.Verify("--commit", strings.Repeat("ab", 20)).Is(1, "not-pushed")
	w.Verify("--commit", "v2").Is(2, "unreadable").Says("no tag or branch of that name")
	w.Verify("--branch", "production").Is(2, "unreadable").Says(`has no branch "production"`)

	// GitHub's token is for GitHub alone.
	w.Env["GITHUB_SERVER_URL"] = "https://github.example.test"
	w.Verify("--repo", w.Remote).Is(2, "unreadable").Says("refused rollcall's credentials")
	w.Verify("--repo", strings.Replace(w.Remote, "://", "://me:"+standin.GitHubToken+"@", 1), "--verbose").Is(0).Omits(standin.GitHubToken)
	w.Env["ROLLCALL_GIT_TOKEN"] = standin.GitHubToken
	w.Verify("--repo", w.Remote).Is(0)
}

func TestAnEmptyRemoteIsNamed(t *testing.T) {
	w, _ := healthy(t)
	empty := filepath.Join(w.Home, "empty.git")
	w.Git("init", "-q", "--bare", empty)
	w.Verify("--repo", empty).Is(2, "unreadable").Says("is empty", "Push the deployed branch")
}

func TestAWrongDirectoryIsNamed(t *testing.T) {
	w, _ := healthy(t)
	w.Verify("--dir", "charts/app").Says(`relative to the directory "charts/app"`)
}

func TestAShallowRemoteIsNeverANo(t *testing.T) {
	w, first := healthy(t)
	deploy(w, "second")
	deploy(w, "third")
	w.Push(first + ":refs/heads/old")
	shallow := filepath.Join(w.Home, "shallow.git")
	w.Git("clone", "-q", "--bare", "--depth=1", "--no-single-branch", "file://"+w.Origin, shallow)
	w.Dir = t.TempDir()
	w.Verify("--repo", shallow, "--commit", first).Is(2, "unreadable").Says("shallow")
}

func TestEachMergeMethodResolvesToWhatLanded(t *testing.T) {
	w, _ := healthy(t)
	for method, land := range map[string][][]string{
		"merge":  {{"merge", "-q", "--no-ff", "-m", "merge", "merge"}},
		"squash": {{"merge", "-q", "--squash", "squash"}, {"commit", "-qm", "squash"}},
		"rebase": {{"cherry-pick", "main..rebase"}},
	} {
		w.Git("switch", "-qc", method)
		w.Commit("one", change(method+"1"))
		head := w.Commit("two", change(method+"2"))
		w.Git("switch", "-q", "main")
		w.Commit("meanwhile", lab.Files{"README.md": method})
		for _, args := range land {
			w.Git(args...)
		}
		landed := w.Git("rev-parse", "HEAD")
		pull := w.GitHub.AddPull(standin.Pull{Head: head, Merged: landed})
		w.Push("main", fmt.Sprintf("%s:refs/pull/%d/head", head, pull.Number))
		w.HCP.AddRun(standin.Run{Commit: landed})
		w.Verify("--pr", fmt.Sprint(pull.Number)).Is(0).Says(landed[:7] + " is the tip of main")
		w.Verify("--commit", head).Is(0).Says("applied " + landed[:7])

		job := *w
		job.Env = maps.Clone(w.Env)
		event(&job, strings.Repeat("e", 40), standin.Object{"pull_request": standin.Object{"number": pull.Number, "state": "closed", "merged": true, "merge_commit_sha": landed}})
		job.Verify().Is(0).Says(landed[:7] + " is the tip of main")
	}
}

func TestItSaysWhereACommitIs(t *testing.T) {
	w, first := healthy(t)
	w.Git("switch", "-qc", "feature")
	commit := w.Commit("work", change("work"))
	w.Verify().Is(1, "not-pushed").Says("in this checkout, but on no branch of origin")

	head := w.Commit("more", change("more"))
	w.Push("feature")
	w.Verify("--commit", commit).Is(1, "other-branch").Says("is on feature")

	pull := w.GitHub.AddPull(standin.Pull{Head: head})
	w.Verify().Is(1, "pull-request-open").Says("#2")
	w.Verify("--pr", "2").Is(1, "pull-request-open")
	w.Push("feature:refs/pull/2/head", "feature:refs/pull/2/merge")
	token := w.Env["GITHUB_TOKEN"]
	w.Env["ROLLCALL_GIT_TOKEN"], w.Env["GITHUB_TOKEN"] = token, ""
	w.Verify().Is(1, "pull-request-open").Says("#2")
	w.Verify("--pr", "2").Is(2, "unreadable").Says("GITHUB_TOKEN is not set")

	w.Push(":feature", ":refs/pull/2/head", ":refs/pull/2/merge")
	w.Git("update-ref", "refs/remotes/origin/main", head)
	dropped := w.Verify("--commit", commit).Is(1, "force-pushed").Says("origin/main still has it")
	w.Git("update-ref", "refs/remotes/origin/main", first)
	w.Env["GITHUB_TOKEN"] = token
	w.GitHub.Update(func() { pull.Merged = head })
	w.Verify("--pr", "2").Is(1, "force-pushed")
	w.HCP.AddRun(standin.Run{Commit: commit})
	w.Verify("--commit", commit).Is(1, "force-pushed").Says("took it from there")

	w.Git("switch", "-q", "main")
	w.Git("commit", "-q", "--allow-empty", "-m", "meanwhile")
	w.Remedy(dropped, "force-pushed")
	deploy(w, "restored")
	w.Verify().Is(0)
}

func TestLocalWorkWarns(t *testing.T) {
	w, first := healthy(t)
	lab.Write(t, w.Checkout, lab.Files{"notes.txt": "x", "infra/tfplan": "x"})
	w.Verify().Is(0)
	lab.Write(t, w.Checkout, lab.Files{"charts/app/values.yaml": "replicas: 9", "infra/new.tf": "# new"})
	w.Verify().Is(0, "local-changes").Says("uncommitted", "charts/app/values.yaml, infra/new.tf")
	w.Commit("local", nil)
	w.Verify("--commit", first).Is(0, "local-changes").Says("unpushed")
}

func TestSSHWithTheAgent(t *testing.T) {
	w, _ := healthy(t)
	public, private, err := ed25519.GenerateKey(nil)
	lab.Must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	lab.Must(t, err)
	keys := agent.NewKeyring()
	lab.Must(t, keys.Add(agent.AddedKey{PrivateKey: private}))
	// A socket's path is limited to about 100 bytes, which a test's own directory may pass.
	short, err := os.MkdirTemp("", "agent")
	lab.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(short) })
	w.Env["SSH_AUTH_SOCK"] = serve(t, "unix", filepath.Join(short, "sock"), func(c net.Conn) { _ = agent.ServeAgent(keys, c) })

	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !public.Equal(key.(ssh.CryptoPublicKey).CryptoPublicKey()) {
			return nil, fs.ErrPermission
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(signer)
	address := serve(t, "tcp", "127.0.0.1:0", func(c net.Conn) { uploadPackOverSSH(w, c, config) })
	w.Dir = t.TempDir()
	w.File(".ssh/known_hosts", "\n")
	w.Verify("--repo", "ssh://git@"+address+"/acme/infra.git").Is(2, "unreadable").Says("key is unknown")
	w.File(".ssh/known_hosts", knownhosts.Line([]string{address}, signer.PublicKey())+"\n")
	w.Verify("--repo", "ssh://git@"+address+"/acme/infra.git").Is(0).Says("is the tip of main")
}

func serve(t *testing.T, network, address string, handle func(net.Conn)) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			go handle(c)
		}
	}()
	return listener.Addr().String()
}

func uploadPackOverSSH(w *lab.World, c net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(c, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		_ = (<-requests).Reply(true, nil)
		command := w.Command("git", "upload-pack", w.Origin)
		command.Stdout = channel
		if stdin, err := command.StdinPipe(); err == nil {
			go func() { _, _ = io.Copy(stdin, channel); _ = stdin.Close() }()
		}
		_ = command.Run()
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		_ = channel.Close()
	}
}
