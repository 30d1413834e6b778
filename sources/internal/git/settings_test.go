package git

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/internal/env"
)

func TestInsteadOfIsReadFromEveryFileThatGitReads(t *testing.T) {
	for _, file := range []string{"system", ".config/git/config", ".gitconfig"} {
		home := t.TempDir()
		name := filepath.Join(home, file)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte("[url \"https://mirror.test/\"]\ninsteadOf = https://git.test/\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		vars := env.Vars{"HOME": home, "USERPROFILE": home, "GIT_CONFIG_SYSTEM": filepath.Join(home, "system")}
		replacement, rest := readSettings("", "", vars).insteadOf("https://git.test/infra")
		if got := replacement + rest; got != "https://mirror.test/infra" {
			t.Errorf("with a rule in %s, the address is %s", file, got)
		}
	}
}
