package chartrepo

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
	"github.com/rollcall/rollcall/sources/internal/tree"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

func newPuller(w *lab.World) *Puller {
	return NewPuller(fetch.New(httpx.Network{Base: w.Internet.Transport()}, w.Env, "", func(string) {}))
}

func chartAt(version string) lab.Files {
	return lab.Files{"app/Chart.yaml": "{apiVersion: v2, name: app, version: " + version + "}"}
}

// pulled returns the version of the chart, or the error.
func pulled(t *testing.T, w *lab.World, address helmchart.Address) string {
	t.Helper()
	found, err := newPuller(w).Pull(t.Context(), address)
	if err == nil {
		return found.Version
	} else if strings.Contains(address.String()+err.Error(), "canary") {
		t.Errorf("%s: this has a secret: %v", address, err)
	}
	return err.Error()
}

func TestIndexesAsTheyAreWritten(t *testing.T) {
	const block = `apiVersion: v1
entries:
  app-extras:
  - {version: 9.0.0, urls: [other.tgz]}
  # A comment.
  "app":
  - description: |
      app:
      - version: 8.0.0
    urls:
    - app-1.2.0.tgz
    version: 1.2.0

  - {version: 1.10.0, urls: [app-1.10.0.tgz]}
  - {version: 2.0.0-rc.1, urls: [app-rc.tgz]}
  - {version: 3.0.0}
  - null
  zebra:
  - {version: 7.0.0, urls: [other.tgz]}
generated: "2027-01-01T00:00:00Z"
`
	const entries = `[{"version": "1.2.0", "urls": ["app-1.2.0.tgz"]}, {"version": "1.10.0", "urls": ["app-1.10.0.tgz"]}]`
	for name, index := range map[string]string{
		"as Helm writes it": block,
		"from Windows":      "\ufeff" + strings.ReplaceAll(block, "\n", "\r\n"),
		"JSON":              `{"apiVersion": "v1", "entries": {"app": ` + entries + `}}`,
		"flow style":        "{apiVersion: v1, entries: {app: " + entries + "}}",
		"flow entries":      "entries:\n  {other: [], app: " + entries + "}\n",
		"anchors":           "entries:\n  old: &same " + entries + "\n  app: *same\n",
	} {
		for constraint, want := range map[string]string{"1.2.0": "1.2.0", "v1.2.0": "1.2.0", "": "1.10.0", "~1.2": "1.2.0", "3.0.0": ""} {
			if entry, err := findInIndex([]byte(index), helmchart.Address{Chart: "app", Version: constraint}); entry.Version != want || (err == nil) != (want != "") {
				t.Errorf("%s, %q: got %+v and %v", name, constraint, entry, err)
			}
		}
	}
	if _, err := findInIndex([]byte("<html>Sign in: now: please</html>"), helmchart.Address{Chart: "app"}); err == nil || !strings.Contains(err.Error(), "not a chart index") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkALargeIndex finds one chart of 130 in 30 MB. Its bytes per operation show that the rest is not decoded.
func BenchmarkALargeIndex(b *testing.B) {
	index := []byte("apiVersion: v1\nentries:\n")
	for name := range 130 {
		index = fmt.Appendf(index, "  chart%d:\n", name)
		for version := range 230 {
			index = fmt.Appendf(index, "  - version: 1.%d.0\n    urls:\n    - chart.tgz\n    keywords:\n%s", version, strings.Repeat("    - some keyword\n", 50))
		}
	}
	b.SetBytes(int64(len(index)))
	b.ReportAllocs()
	for b.Loop() {
		if entry, err := findInIndex(index, helmchart.Address{Chart: "chart77", Version: "1.5.0"}); err != nil || entry.Version != "1.5.0" {
			b.Fatal(entry, err)
		}
	}
}

func TestARepositoryKeepsItsPathAndQuery(t *testing.T) {
	w := lab.NewWorld(t)
	files := lab.WithETags(fstest.MapFS{
		"canary/helm/index.yaml":  {Data: []byte("entries:\n  app:\n  - {version: 1.0.0, urls: [all/app.tgz]}\n")},
		"canary/helm/all/app.tgz": {Data: lab.TarGz(t, chartAt("1.0.0"))},
	})
	w.Host("blob.test", http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "sv=1&sig=canary%2B" {
			reply.WriteHeader(http.StatusForbidden)
			return
		}
		files.ServeHTTP(reply, r)
	}))
	for address, want := range map[helmchart.Address]string{
		{Repository: "https://blob.test/canary/helm?sv=1&sig=canary%2B", Chart: "app"}:  "1.0.0",
		{Repository: "https://blob.test/canary/helm/?sv=1&sig=canary%2B", Chart: "app"}: "1.0.0",
		{Chart: "https://blob.test/canary/helm/all/app.tgz?sv=1&sig=canary%2B"}:         "1.0.0",
		{Repository: "https://blob.test/canary/helm?sig=canary", Chart: "app"}:          "blob.test answered 403 Forbidden; give it a login with `helm repo add`",
		{Repository: "s3://bucket/canary", Chart: "app"}:                                "a repository of the type s3 needs a Helm plugin, which rollcall does not run",
	} {
		if got := pulled(t, w, address); got != want {
			t.Errorf("%s: got %s", address, got)
		}
	}
}

// accepting serves only the requests with one password, which may be none. It refuses any other as ECR does.
func accepting(password *string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		_, sent, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/token" && sent == *password:
			_, _ = fmt.Fprint(reply, `{"token": "granted"}`)
		case r.URL.Path == "/token", !strings.HasPrefix(r.URL.Path, "/v2/") && sent != *password:
			reply.WriteHeader(http.StatusForbidden)
		case strings.HasPrefix(r.URL.Path, "/v2/") && r.Header.Get("Authorization") != "Bearer granted":
			reply.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="registry"`)
			reply.WriteHeader(http.StatusUnauthorized)
		default:
			next.ServeHTTP(reply, r)
		}
	})
}

func TestAfterAnExpiredLoginTheMachinesIsTriedAndThenNone(t *testing.T) {
	w := lab.NewWorld(t)
	archive, registry := lab.TarGz(t, chartAt("1.0.0+build")), standin.NewRegistry()
	for path, content := range map[string]string{
		"blobs/upload":          string(archive),
		"manifests/1.0.0_build": fmt.Sprintf(`{"layers": [{"mediaType": %q, "digest": "sha256:%x", "size": %d}]}`, chartLayer, sha256.Sum256(archive), len(archive)),
	} {
		registry.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/v2/app/"+path, strings.NewReader(content)))
	}
	var password string
	w.Host("oci.test", accepting(&password, registry))
	w.Host("charts.test", accepting(&password, lab.WithETags(fstest.MapFS{
		"index.yaml": {Data: []byte("entries:\n  app:\n  - {version: 1.0.0+build, urls: [app.tgz]}\n")}, "app.tgz": {Data: archive},
	})))
	w.File(".config/helm/registry/config.json", `{"auths": {"oci.test": {"auth": "`+base64.StdEncoding.EncodeToString([]byte("me:canary-machine"))+`"}}}`)
	w.File(".config/helm/repositories.yaml", "repositories: [{name: team, url: 'https://charts.test/', username: me, password: canary-machine}]")
	for _, password = range []string{"canary-state", "canary-machine", "", "another"} {
		for _, repository := range []string{"oci://oci.test", "https://charts.test", "team"} {
			got := pulled(t, w, helmchart.Address{Repository: repository, Chart: "app", Version: "1.0.0+build", Username: "AWS", Password: "canary-state"})
			if refused := password == "another"; !refused && got != "1.0.0+build" || refused && !strings.Contains(got, "answered 403 Forbidden; ") {
				t.Errorf("%s, which takes %q: got %s", repository, password, got)
			}
		}
	}
}

func TestWhichVersionOfADependencyIsPulled(t *testing.T) {
	w := lab.NewWorld(t)
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0", "2.0.0"} {
		w.PublishChart(chartAt(version))
	}
	lock := func(version string) *chart.Lock {
		return &chart.Lock{Dependencies: []*chart.Dependency{{Name: "app", Version: version}}}
	}
	for name, c := range map[string]struct {
		asked, locked string
		from          helmchart.Dependencies
		want          string
	}{
		"an exact one":                   {asked: "1.1.0", locked: "1.0.0", from: helmchart.Dependencies{Deployed: lock("1.0.0")}, want: "1.1.0"},
		"the lock in git":                {asked: "1.x", locked: "1.1.0", from: helmchart.Dependencies{Deployed: lock("1.0.0")}, want: "1.1.0"},
		"the deployed one":               {asked: "1.x", from: helmchart.Dependencies{Deployed: lock("1.0.0")}, want: "1.0.0"},
		"with dependency_update":         {asked: "1.x", locked: "1.0.0", from: helmchart.Dependencies{Deployed: lock("1.1.0"), Updates: true}, want: "1.1.0"},
		"the newest, for the next apply": {asked: "2.x", locked: "1.0.0", from: helmchart.Dependencies{Deployed: lock("1.0.0"), Next: true}, want: "2.0.0"},
		"none, where nothing says which": {asked: "1.x"},
		"none, where it cannot be had":   {asked: "3.0.0"},
	} {
		files := tree.Memory{"c/Chart.yaml": fmt.Sprintf(
			"{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{name: app, version: %q, repository: 'https://%s'}]}", c.asked, lab.ChartHost)}
		if c.locked != "" {
			files["c/Chart.lock"] = "dependencies: [{name: app, version: " + c.locked + "}]"
		}
		c.from.Pull = newPuller(w).Pull
		wrapper, err := helmchart.Load(t.Context(), files, "c", c.from)
		lab.Must(t, err)
		loaded, err := wrapper.Decoded()
		lab.Must(t, err)
		got := ""
		for _, dependency := range loaded.Dependencies() {
			got += dependency.Metadata.Version
		}
		if got != c.want || (wrapper.WhyMissing == nil) != (c.want != "") {
			t.Errorf("%s: got %q and %v", name, got, wrapper.WhyMissing)
		}
	}
}

func TestWhatARepositoryIsKnownToLack(t *testing.T) {
	w := lab.NewWorld(t)
	versions, index := []string{"1.0.0", "1.1.0", "1.2.0", "1.4.0", "1.10.0", "2.0.0", "3.0.0", "4.0.0-rc.1"}, "entries:\n  app:\n"
	for _, version := range versions {
		index += "  - {version: " + version + ", urls: [gone.tgz]}\n"
	}
	tags, err := json.Marshal(map[string][]string{"tags": versions})
	lab.Must(t, err)
	w.Host("oci.test", lab.WithETags(fstest.MapFS{"v2/app/tags/list": {Data: tags}}))
	w.Host("charts.test", lab.WithETags(fstest.MapFS{"index.yaml": {Data: []byte(index)}, "empty/index.yaml": {Data: []byte("entries: {}")}}))
	const web, oci, notKnown = "https://charts.test", "oci://oci.test", "not known"
	for address, want := range map[helmchart.Address]string{
		{Repository: web, Chart: "app", Version: "1.3.0"}:                       "true [1.1.0 1.2.0 1.4.0 1.10.0 3.0.0]",
		{Repository: oci, Chart: "app", Version: "1.3.0"}:                       "true [1.1.0 1.2.0 1.4.0 1.10.0 3.0.0]",
		{Repository: web, Chart: "app", Version: "^5"}:                          "true [2.0.0 3.0.0]",
		{Repository: oci, Chart: "app", Version: "^5"}:                          "true [2.0.0 3.0.0]",
		{Chart: oci + "/app:9.0.0"}:                                             "true [2.0.0 3.0.0]",
		{Repository: web, Chart: "app", Version: "4.0.0-rc.2"}:                  "true [3.0.0 4.0.0-rc.1]",
		{Repository: web, Chart: "app", Version: "1.3.0", SensitiveChart: true}: "true []",
		{Repository: web, Chart: "apq", Version: "1.0.0"}:                       "false [app]",
		{Repository: web, Chart: "app", Version: "1.0.0"}:                       notKnown,
		{Repository: web + "/empty", Chart: "app", Version: "1.0.0"}:            notKnown,
		{Repository: web + "/other", Chart: "app", Version: "1.0.0"}:            notKnown,
		{Repository: oci, Chart: "app", Version: "1.0.0"}:                       notKnown,
		{Repository: oci, Chart: "private", Version: "1.0.0"}:                   notKnown,
	} {
		_, err := newPuller(w).Pull(t.Context(), address)
		got := notKnown
		if notFound, isNotFound := errors.AsType[*helmchart.NotFoundError](err); isNotFound {
			got = fmt.Sprint(notFound.HasOtherVersions, notFound.Nearest)
		}
		if err == nil || got != want {
			t.Errorf("%+v: got %s from %v, want %s", address, got, err, want)
		}
	}
}
