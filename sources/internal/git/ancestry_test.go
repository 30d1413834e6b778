package git

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/httpx"
)

// Histories with merges and wrong clocks, fetched from nothing, must get git's own answer.
func TestContainsAgreesWithGit(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 2))
	dir := t.TempDir()
	git := func(input string, args ...string) []string {
		command := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir}, args...)...)
		command.Stdin, command.Stderr = strings.NewReader(input), os.Stderr
		out, err := command.Output()
		if err != nil {
			t.Fatal(args, err)
		}
		return strings.Fields(string(out))
	}
	git("", "init", "-q", "--bare", "-b", "b0")
	var stream strings.Builder
	const commits, branches = 200, 4
	tips := make([]int, branches)
	for n := 1; n <= commits; n++ {
		branch, other := random.IntN(branches), random.IntN(branches)
		fmt.Fprintf(&stream, "commit refs/heads/b%d\nmark :%d\ncommitter A <a@example.test> %d +0000\ndata 4\n%04d\n", branch, n, 1_600_000_000+n+random.IntN(60), n)
		if other != branch && tips[other] > 0 && tips[branch] > 0 && random.IntN(12) == 0 {
			fmt.Fprintf(&stream, "merge :%d\n", tips[other])
		}
		tips[branch] = n
	}
	git(stream.String(), "fast-import", "--quiet")
	all, onBranch := git("", "rev-list", "--all"), git("", "rev-list", "b0")
	answers := map[bool]int{}
	for range 25 {
		target := all[random.IntN(len(all))]
		repo, err := Open(dir, nil, httpx.Network{}, nil)
		if err == nil {
			t.Cleanup(repo.Close)
			err = repo.ReadRefs(t.Context())
		}
		if err == nil {
			err = repo.Fetch(t.Context(), onBranch[0])
		}
		if err == nil {
			_, err = repo.Resolve(t.Context(), target, onBranch[0])
		}
		var got Ancestry
		if err == nil {
			got, err = repo.Contains(t.Context(), onBranch[0], target, onBranch[0])
		}
		if want := slices.Contains(onBranch, target); err != nil || got.Contains != want {
			t.Fatalf("%s: got %v, %v; want %v", target, got.Contains, err, want)
		}
		answers[got.Contains]++
	}
	if answers[true] == 0 || answers[false] == 0 {
		t.Fatalf("the seed gives only %v", answers)
	}
}
