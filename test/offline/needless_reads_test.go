package offline

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func TestNoPreviewOfAReadmeEditReadsStateOrTheCluster(t *testing.T) {
	w := beforeTheIncident(t)
	expectNoReads := func(args ...string) {
		t.Helper()
		w.Preview(args...).Is(0).Says("changes nothing in the cluster")
		for _, name := range []string{"kube", "archivist"} {
			if seen, _ := w.Proxies[name].Counts(); seen > 0 {
				t.Fatalf("preview %v sent %d requests to %s", args, seen, name)
			}
		}
	}
	pull := w.Propose(lab.Files{"README.md": "Words.\n", "infra/README.md": "Words.\n"})
	expectNoReads()

	delete(w.Env, "TFE_TOKEN")
	w.Env["KUBECONFIG"] = filepath.Join(t.TempDir(), "missing")
	expectNoReads()
	expectNoReads("--commit", pull.Head)
	expectNoReads("--pr", strconv.Itoa(pull.Number))

	// A commit that is on the branch is compared with its parent, whatever came after it.
	w.Push("HEAD:refs/heads/main")
	expectNoReads()
	later := w.Merge("Change the root", change("later"))
	expectNoReads("--commit", pull.Head)
	w.Preview("--commit", later.Merged).Is(2, "unreadable")

	w.Propose(lab.Files{"charts/app/README.md": "A chart holds its README.\n"})
	w.Preview().Is(2, "unreadable")
}

func TestAPreviewOfAReadmeEditStillMentionsUncommittedChanges(t *testing.T) {
	w := beforeTheIncident(t)
	w.Propose(lab.Files{"README.md": "Words.\n"})
	lab.Write(t, w.Checkout, change("uncommitted"))
	w.Preview().Is(0, "local-changes").Says("infra/uncommitted.tf")
}

func TestAPreviewThatNeedsNoStateDoesNotBreakItsPipe(t *testing.T) {
	w := beforeTheIncident(t)
	w.Propose(lab.Files{"README.md": "Words.\n"})
	delete(w.Env, "ROLLCALL_WORKSPACE")
	binary, err := lab.Binary()
	lab.Must(t, err)
	w.Exec("bash", "-o", "pipefail", "-c", `head -c 1000000 /dev/zero | "$0" preview --dir infra --state -`, binary)
}

// Each release is in a remote module of its own, and has a chart of its own.
func TestAWarmCacheDownloadsNothingThatIsPinned(t *testing.T) {
	const count = 30
	w := beforeTheIncident(t)
	registry, withoutDigests := standin.NewRegistry(), filepath.Join(w.Home, "without-digests")
	index := "apiVersion: v1\nentries:\n"
	var calls strings.Builder
	for i := range count {
		name := fmt.Sprint("app", i)
		files := lab.Chart(t, "app", name)
		files[name+"/Chart.yaml"] = "{apiVersion: v2, version: 1.0.0, name: " + name + "}"
		archive := lab.TarGz(t, files)
		manifest := fmt.Appendf(nil, `{"layers": [{"mediaType": "application/tar+gzip", "digest": "sha256:%x", "size": %d}]}`,
			sha256.Sum256(archive), len(archive))
		registry.Put(archive)
		registry.Put(manifest, fmt.Sprint("1.0.", i))
		chart := fmt.Sprintf("repository = \"https://%s\"\nchart = %q\nversion = \"1.0.0\"", lab.ChartHost, name)
		switch i {
		case 0:
			chart = fmt.Sprintf("chart = \"oci://oci.example.test/%s@sha256:%x\"", name, sha256.Sum256(manifest))
		case 1:
			chart = strings.Replace(chart, lab.ChartHost, "plain.example.test", 1)
			index += fmt.Sprintf("  %[1]s:\n  - {version: 1.0.0, urls: [%[1]s.tgz]}\n", name)
			lab.Write(t, withoutDigests, lab.Files{"index.yaml": index, name + ".tgz": string(archive)})
		default:
			w.PublishChart(files)
		}
		module := lab.Files{"main.tf": fmt.Sprintf("resource \"helm_release\" \"this\" {\nname = %q\nnamespace = \"platform\"\n%s\n}\n", name, chart)}
		source := fmt.Sprintf("source = %q\nversion = \"1.0.0\"", w.PublishModule(name, "1.0.0", module))
		if i == 2 {
			commit := w.Git("-C", filepath.Join(w.Home, lab.GitHost, "terraform-helm-"+name+".git"), "rev-parse", "HEAD")
			source = fmt.Sprintf("source = \"git::https://%s/terraform-helm-%s.git?ref=%s\"", lab.GitHost, name, commit)
		}
		fmt.Fprintf(&calls, "module %q {\n%s\n}\n", name, source)
	}
	bodies := &standin.Meter{Next: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		dir := map[string]string{lab.ChartHost: filepath.Join(w.Home, lab.ChartHost), "plain.example.test": withoutDigests}[r.Host]
		lab.WithETags(os.DirFS(dir)).ServeHTTP(rw, r)
	})}
	w.Host(lab.ChartHost, bodies)
	w.Host("plain.example.test", bodies)
	w.Host("oci.example.test", registry)
	w.Env["ROLLCALL_TRUSTED_HOSTS"] = strings.Join([]string{lab.ChartHost, lab.GitHost, lab.RegistryHost, "plain.example.test", "oci.example.test"}, ",")
	addCoreSchema(t, w.Tape)
	w.Proxies["kube"].Serve(recordedOrAbsent(w))
	w.Propose(lab.Files{"infra/modules.tf": calls.String()})

	const forecast = "The apply will change 90 objects"
	w.Preview().Is(0).Says(forecast)
	if cold := w.Internet.Requests(); len(cold) < 2*count || bodies.Take().Bytes == 0 {
		t.Fatalf("the first preview asked only for %q", cold)
	}
	w.Preview().Is(0).Says(forecast)
	// A chart's version can be published again, so each repository is asked whether its index has changed.
	want := []string{lab.ChartHost + "/index.yaml", "plain.example.test/app1.tgz", "plain.example.test/index.yaml"}
	if warm, sent := slices.Sorted(slices.Values(w.Internet.Requests())), bodies.Take().Bytes; !slices.Equal(warm, want) || sent > 0 {
		t.Errorf("with a warm cache, it was sent %d bytes and asked for %q, want nothing and %q", sent, warm, want)
	}
}

// recordedOrAbsent plays the world's recording, and says of every object that the recording lacks that the cluster lacks it too.
func recordedOrAbsent(w *lab.World) http.Handler {
	others := &standin.Objects{Tape: w.Tape}
	lab.Must(w, others.Add("namespaces", `{"metadata": {"name": "platform"}}`))
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.RequestURI, "metrics") {
			w.Tape.ServeHTTP(rw, r)
		} else {
			others.ServeHTTP(rw, r)
		}
	})
}
