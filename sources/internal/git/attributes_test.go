package git

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/tree"
	"github.com/rollcall/rollcall/test/lab"
)

// importCommit stores files as they are, whatever their attributes, and checks them out with the real git.
func importCommit(t *testing.T, files map[string]string) (*lab.World, Snapshot) {
	w := lab.NewWorld(t)
	stream := "commit refs/heads/main\ncommitter A <a@example.test> 1 +0000\ndata 0\n"
	for name, content := range files {
		stream += fmt.Sprintf("M 644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	command := w.Command("git", "fast-import", "--quiet")
	command.Stdin = strings.NewReader(stream)
	lab.Must(t, command.Run())
	w.Git("reset", "-q", "--hard", "main")
	repo, err := Open(w.Checkout, FindCheckout(w.Checkout, w.Env), httpx.Network{}, w.Env)
	lab.Must(t, err)
	t.Cleanup(repo.Close)
	snapshot, err := repo.Snapshot(w.Git("rev-parse", "main"))
	lab.Must(t, err)
	return w, snapshot
}

func TestFilesAreReadAsGitChecksThemOut(t *testing.T) {
	random := rand.New(rand.NewPCG(21, 6))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	lines := func() (text string) {
		for range 1 + random.IntN(3) {
			text += pick("*", "*.ps1", "/a.ps1", "sub/*", "**/sub/b.txt", "sub/**", "[ab].*", "{a,b}.ps1", "sub/", "# *") + " " +
				pick("text", "-text", "text=auto", "!text", "binary", "windows", "ident", "") + " " +
				pick("eol=crlf", "eol=crlf", "eol=lf", "!eol", "") + pick("\n", "\r\n")
		}
		return text
	}
	files := map[string]string{".gitattributes": "[attr]windows text eol=crlf\n*.bat windows\n"}
	var names []string
	for i := range 120 {
		dir := fmt.Sprint("case", i)
		files[dir+"/.gitattributes"], files[dir+"/sub/.gitattributes"] = lines(), pick(lines(), "\n")
		for _, name := range []string{"a.ps1", "b.txt", "c.bat", "sub/a.ps1", "sub/b.txt", "sub/sub/b.txt"} {
			files[dir+"/"+name] = pick("one\ntwo\n", "one\r\ntwo\n", "one\x00\ntwo\n", "$Id$\n", "no end")
			names = append(names, dir+"/"+name)
		}
	}
	w, snapshot := importCommit(t, files)
	converted := 0
	for _, name := range names {
		want, err := os.ReadFile(filepath.Join(w.Checkout, name))
		lab.Must(t, err)
		if got, err := snapshot.Read(name); err != nil || !bytes.Equal(got, want) {
			dir, _, _ := strings.Cut(name, "/")
			t.Errorf("%s: got %q and %v, want %q, with\n%s\nand in sub\n%s", name, got, err, want, files[dir+"/.gitattributes"], files[dir+"/sub/.gitattributes"])
		}
		if string(want) != files[name] {
			converted++
		}
	}
	if converted < len(names)/10 {
		t.Errorf("git converted only %d of %d files", converted, len(names))
	}
}

func TestAFileBehindAFilterIsNotKnown(t *testing.T) {
	_, snapshot := importCommit(t, map[string]string{
		".gitattributes": "*.enc filter=sops\n*.secret filter=git-crypt\n*.bin filter=lfs\n*.reg working-tree-encoding=UTF-16\n",
		"a.enc":          "ciphertext", "locked.secret": "\x00GITCRYPT\x00twelve bytesxyz", "plain.secret": "text", "plain.bin": "data", "a.reg": "text",
	})
	for name, want := range map[string]bool{"a.enc": true, "locked.secret": true, "a.reg": true, "plain.secret": false, "plain.bin": false} {
		if data, err := snapshot.Read(name); tree.IsFiltered(err) != want || len(data) == 0 {
			t.Errorf("%s: got %q and %v", name, data, err)
		}
	}
}

func TestWhichRemoteIsTheDefault(t *testing.T) {
	w, _ := importCommit(t, map[string]string{"a": "b"})
	expect := func(want string) {
		t.Helper()
		if got := FindCheckout(w.Checkout, w.Env).DefaultRemote(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	w.Git("remote", "rename", "origin", "company")
	expect("company")
	w.Git("remote", "add", "fork", w.Origin)
	expect("")
	w.Git("config", "branch.main.remote", "fork")
	expect("fork")
	w.Git("remote", "add", "origin", w.Origin)
	expect("origin")
}
