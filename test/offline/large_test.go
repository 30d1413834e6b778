package offline

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func TestWithoutACheckoutOnlyTheRootIsDownloaded(t *testing.T) {
	const assets, assetSize = 4, 1 << 20
	w, _ := healthy(t)
	files := lab.Files{}
	for i := range assets {
		noise := make([]byte, assetSize)
		_, _ = rand.Read(noise)
		files[fmt.Sprintf("assets/%d.bin", i)] = string(noise)
	}
	w.Merge("assets", files)
	pull := strconv.Itoa(w.Propose(lab.Files{"README.md": "Words."}).Number)
	meter := &standin.Meter{Next: w.Proxies["git"]}
	w.Env["ROLLCALL_REPO"], w.Env["ROLLCALL_GIT_TOKEN"] = w.Serve("metered", meter)+"/"+standin.Repository+".git", standin.GitHubToken
	w.Dir, w.Env["ROLLCALL_DIR"] = t.TempDir(), "infra"
	for name, command := range map[string]func(...string) lab.Result{"gate": w.Gate, "preview": w.Preview, "verify": w.Verify} {
		if name == "verify" {
			command().Is(0)
		} else {
			command("--pr", pull).Is(0)
		}
		if traffic := meter.Take(); traffic.Bytes > assetSize/10 || len(traffic.URIs) > 6 {
			t.Errorf("%s took %d bytes from git, in %v", name, traffic.Bytes, traffic.URIs)
		}
	}
}

func TestAPreviewDownloadsEachFileOnce(t *testing.T) {
	w := beforeTheIncident(t)
	noise := make([]byte, 200_000)
	_, _ = rand.Read(noise)
	w.Merge("A large file", lab.Files{"infra/large.tf": fmt.Sprintf("# %x\n", noise)})
	pull := w.Propose(lab.Files{"infra/main.tf": lab.Testdata(t, "roots/incident/2-removed.tf")})
	meter := &standin.Meter{Next: w.Proxies["git"]}
	w.Env["ROLLCALL_REPO"], w.Env["ROLLCALL_GIT_TOKEN"] = w.Serve("metered", meter)+"/"+standin.Repository+".git", standin.GitHubToken
	w.Dir, w.Env["ROLLCALL_DIR"] = t.TempDir(), "infra"
	w.Preview("--pr", strconv.Itoa(pull.Number)).Is(1, "values-carried-over")
	if traffic := meter.Take(); traffic.Bytes < len(noise) || traffic.Bytes > len(noise)*3/2 {
		t.Errorf("it took %d bytes from git, in %v", traffic.Bytes, traffic.URIs)
	}
}

func TestAFileThatCannotBeFetchedIsNeverTakenForMissing(t *testing.T) {
	w, _ := healthy(t)
	pull := strconv.Itoa(w.Propose(lab.Files{"README.md": "Words."}).Number)
	w.Dir, w.Env["ROLLCALL_DIR"] = t.TempDir(), "infra"
	// The first request for objects brings the commits, and the second the files.
	refuseFiles := func() {
		var fetches atomic.Int32
		w.Proxies["git"].InjectAt("403", func(r *http.Request) bool { return r.Method == http.MethodPost && fetches.Add(1) > 1 })
	}
	refuseFiles()
	w.Gate("--pr", pull).Is(2, "unreadable").Says("The git remote")
	refuseFiles()
	w.Verify().Is(2, "unreadable").Says("The git remote")
}

// BenchmarkLargeRepository times the events of a pull request that is not affected, with no checkout, in a repository
// of 100,000 files and 1 GB that do not compress. "whole" is against a remote that serves no partial clone.
func BenchmarkLargeRepository(b *testing.B) {
	const files, fileSize = 100_000, 10_000
	w := lab.NewWorld(b)
	tip := w.Replay(healthyRecording).Merged
	load := w.Command("git", "--git-dir", w.Origin, "-c", "core.compression=0", "fast-import", "--quiet")
	commands, err := load.StdinPipe()
	lab.Must(b, errors.Join(err, load.Start()))
	stream := bufio.NewWriter(commands)
	commit := func(ref string) {
		_, _ = fmt.Fprintf(stream, "commit %s\ncommitter Lab <lab@example.test> 1800000000 +0000\ndata 0\n", ref)
	}
	file := func(name string) {
		_, _ = fmt.Fprintf(stream, "M 644 inline %s\ndata %d\n", name, fileSize)
		_, _ = io.CopyN(stream, rand.Reader, fileSize) // Flush reports an error
	}
	commit("refs/heads/main")
	_, _ = fmt.Fprintf(stream, "from %s\n", tip)
	for i := range files {
		file(fmt.Sprintf("src/%d/%d/%d.go", i/1000, i/10, i))
	}
	commit("refs/heads/proposed")
	_, _ = fmt.Fprintln(stream, "from refs/heads/main")
	file("README.md")
	lab.Must(b, errors.Join(stream.Flush(), commands.Close(), load.Wait()))
	pull := w.GitHub.AddPull(standin.Pull{Head: w.Git("--git-dir", w.Origin, "rev-parse", "proposed"), Files: []string{"README.md"}})

	meter := &standin.Meter{Next: w.Proxies["git"]}
	w.Env["ROLLCALL_REPO"], w.Env["ROLLCALL_GIT_TOKEN"] = w.Serve("metered", meter)+"/"+standin.Repository+".git", standin.GitHubToken
	w.Dir, w.Env["ROLLCALL_DIR"], w.Env["ROLLCALL_PR"] = b.TempDir(), "infra", strconv.Itoa(pull.Number)
	for _, run := range []struct {
		name    string
		command func(...string) lab.Result
		partial bool
	}{{"gate", w.Gate, true}, {"preview", w.Preview, true}, {"gate-whole", w.Gate, false}} {
		w.Git("--git-dir", w.Origin, "config", "uploadpack.allowFilter", strconv.FormatBool(run.partial))
		b.Run(run.name, func(b *testing.B) {
			for b.Loop() {
				run.command().Is(0)
			}
			b.ReportMetric(float64(meter.Take().Bytes)/1e6/float64(b.N), "MB/op")
		})
	}
}
