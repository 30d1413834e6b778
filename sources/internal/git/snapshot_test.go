package git

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/httpx"
)

func TestAGuessIsTakenOnlyIfItIsTheFile(t *testing.T) {
	dir := t.TempDir()
	git := func(input string, args ...string) string {
		command := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir}, args...)...)
		command.Stdin = strings.NewReader(input)
		out, err := command.Output()
		if err != nil {
			t.Fatal(args, err)
		}
		return strings.TrimSpace(string(out))
	}
	git("", "init", "-q", "-b", "main")
	git("commit refs/heads/main\ncommitter A <a@example.test> 1 +0000\ndata 0\n"+
		"M 644 inline app/same\ndata 3\none\nM 644 inline app/edited\ndata 3\nnew\nM 644 inline app/empty\ndata 0\n", "fast-import", "--quiet")
	repo, err := Open(dir, openCheckout(dir, filepath.Join(dir, ".git"), nil), httpx.Network{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer repo.Close()
	snapshot, err := repo.Snapshot(git("", "rev-parse", "main"))
	if err != nil {
		t.Fatal(err)
	}
	guesses := map[string][]byte{"same": []byte("one"), "edited": []byte("old"), "deleted": []byte("old")}
	files := snapshot.WithExpectedContent("app", guesses)
	for name, want := range map[string]string{"same": "one", "edited": "new", "empty": ""} {
		if got, err := files.Read("app/" + name); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	if got, _ := files.Read("app/same"); &got[0] != &guesses["same"][0] {
		t.Error("a file that was guessed was unpacked")
	}
	if _, err := files.Read("app/deleted"); err == nil {
		t.Error("a deleted file was read")
	}
}
