package modules

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ulikunitz/xz"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// expect loads each source, which may end in a space and a constraint, and looks for a text in its outcome.
func expect(t *testing.T, l *Loader, want map[string]string) {
	t.Helper()
	for source, text := range want {
		address, constraint, _ := strings.Cut(source, " ")
		got := outcome(t, l, address, constraint)
		if !strings.Contains(got, text) || strings.HasSuffix(got, "(pinned)") != strings.HasSuffix(text, "(pinned)") {
			t.Errorf("%s: got %q, want %q", source, got, text)
		}
	}
}

func TestAddresses(t *testing.T) {
	for source, want := range map[string]string{
		"acme/net/aws//modules/vpc":                       "registry acme/net/aws modules/vpc",
		"App.Terraform.io/acme/net/aws":                   "registry app.terraform.io acme/net/aws .",
		"tfr:///acme/net/aws//a?version=1.0.0":            "registry acme/net/aws 1.0.0 a",
		"github.com/acme/net?ref=v1":                      "git https://github.com/acme/net.git?ref=v1 .",
		"github.com/acme/net.git/a//b?ref=v1":             "git https://github.com/acme/net.git?ref=v1 a/b",
		"bitbucket.org/acme/net":                          "git https://bitbucket.org/acme/net.git .",
		"git@github.com:acme/net.git//a?ref=feature/x":    "git ssh://git@github.com/acme/net.git?ref=feature/x a",
		"git::git@gitlab.test:group/sub/net.git":          "git ssh://git@gitlab.test/group/sub/net.git .",
		"git::https://h.test/net.git//a/../b/?ref=v1":     "git https://h.test/net.git?ref=v1 b",
		"git://h.test/net.git":                            "git git://h.test/net.git .",
		"git::file:///srv/net.git//a":                     "git file:///srv/net.git a",
		"https://h.test/net.zip//*?next=https://o.test//": "http https://h.test/net.zip?next=https://o.test// *",
		"bucket.s3-eu-west-1.amazonaws.com/net.zip":       "s3 https://bucket.s3-eu-west-1.amazonaws.com/net.zip .",
		"oci://h.test/acme/net//a?tag=1":                  "oci oci://h.test/acme/net?tag=1 a",
		"git::https://h.test/net.git//../a":               "leads out of the package",
		"hg::https://h.test/net":                          "does not fetch sources of the type hg",
		"modules/net":                                     "not a module address",
	} {
		a, err := parseAddress(source)
		got := strings.Join(strings.Fields(fmt.Sprint(a.kind, " ", a.url, " ", a.host, " ", a.module, " ", a.constraint, " ", a.dir)), " ")
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q and %v, want %q", source, got, err, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("git::https://user:canary@h.test/a.git//b?ref=c")
	f.Add("git@github.com:acme/net.git//a")
	f.Fuzz(func(t *testing.T, source string) {
		if a, err := parseAddress(source); err == nil && !filepath.IsLocal(a.dir) {
			t.Errorf("the directory is %q", a.dir)
		}
	})
}

func TestGitOverEachProtocol(t *testing.T) {
	w := lab.NewWorld(t)
	repository := w.PublishToGit("net", "v1.0.0", lab.Files{"main.tf": "one", "sub/main.tf": "sub of one"})
	root := filepath.Join(w.Home, lab.GitHost)
	first := w.Git("-C", filepath.Join(root, "net.git"), "rev-parse", "HEAD")
	w.PublishToGit("net", "", lab.Files{"main.tf": "untagged"})
	untagged := w.Git("-C", filepath.Join(root, "net.git"), "rev-parse", "HEAD")
	w.PublishToGit("net", "v2", lab.Files{"main.tf": "two"})
	w.Git("-C", filepath.Join(root, "net.git"), "branch", "release-1.0", first)
	overSSH, key := serveSSH(t, w, root)
	w.File(".gitconfig", fmt.Sprintf("[url %q]\ninsteadOf = https://github.com/acme/\n", "https://"+lab.GitHost+"/"))
	expect(t, newLoader(w, ""), map[string]string{
		"git::" + repository:                                       "two",
		"git::" + repository + "?ref=v1.0.0&depth=1":               "one (pinned)",
		"git::" + repository + "//sub?ref=v1.0.0":                  "sub of one (pinned)",
		"git::" + repository + "?ref=v2":                           "two",
		"git::" + repository + "?ref=release-1.0":                  "one",
		"git::" + repository + "?ref=" + untagged:                  "untagged (pinned)",
		"git::" + repository + "?ref=" + untagged[:8]:              "untagged (pinned)",
		"git::" + repository + "?ref=v3.0.0":                       `has no tag, branch or commit "v3.0.0"`,
		"git::" + repository + "//none":                            "names a subdirectory that its package does not have",
		"github.com/acme/net/sub?ref=v1.0.0":                       "sub of one (pinned)",
		"git::file://" + root + "/net.git?ref=v1.0.0":              "one (pinned)",
		"git://" + serveGitDaemon(t, w, root) + "/net.git?ref=v2":  "two",
		"git::ssh://git@" + overSSH + "/net.git":                   "over SSH, it needs a key",
		"git::https://me:canary-pass@" + lab.GitHost + "/none.git": lab.GitHost + " answered 404",
		"git::ssh://git@" + overSSH + "/net.git?ref=v1.0.0&sshkey=" + base64.StdEncoding.EncodeToString([]byte(key)): "one (pinned)",
	})
	w.File(".ssh/id_ed25519", key)
	l := newLoader(w, "")
	expect(t, l, map[string]string{"git::ssh://git@" + overSSH + "/net.git?ref=v2": "two"})
	if versions, complete := l.Alternatives(t.Context(), tfconfig.RemoteSource{Address: "git::" + repository}); complete ||
		fmt.Sprint(versions) != fmt.Sprint([]string{untagged, first}) {
		t.Errorf("before its tip, the branch was at %v", versions)
	}
}

func TestAGitModuleHasItsSubmodulesAndLinks(t *testing.T) {
	w := lab.NewWorld(t)
	w.PublishToGit("inner", "", lab.Files{"main.tf": "inner"})
	repository := w.PublishToGit("outer", "", lab.Files{".gitmodules": "[submodule \"inner\"]\npath = vendor/inner\nurl = ../inner.git\n"})
	outer := filepath.Join(w.Home, lab.GitHost, "outer.git")
	w.Git("clone", "-q", filepath.Join(w.Home, lab.GitHost, "inner.git"), filepath.Join(outer, "vendor", "inner"))
	for link, target := range map[string]string{"linked": "vendor/inner", "loop": ".", "escape/main.tf": w.File("secret", "canary")} {
		lab.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(outer, link)), 0o750))
		lab.Must(t, os.Symlink(target, filepath.Join(outer, link)))
	}
	w.PublishToGit("outer", "v1.0.0", nil)
	w.PublishToGit("inner", "", lab.Files{"main.tf": "later"})
	expect(t, newLoader(w, ""), map[string]string{
		"git::" + repository + "//vendor/inner?ref=v1.0.0": "inner (pinned)",
		"git::" + repository + "//loop/linked?ref=v1.0.0":  "inner (pinned)",
		"git::" + repository + "//escape?ref=v1.0.0":       "file does not exist",
	})
}

// requireLogin serves what another host does, but only to one password. It records those that it is sent.
func requireLogin(w *lab.World, host, password string, sent *[]string) {
	transport := w.Internet.Transport()
	w.Host(host, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: lab.GitHost}) },
		Transport: httpx.Func(func(r *http.Request) (*http.Response, error) {
			_, got, _ := r.BasicAuth()
			if *sent = append(*sent, got); got != password {
				return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
			}
			return transport.RoundTrip(r)
		}),
	})
}

func TestGitCredentialsGoOnlyToTheirHost(t *testing.T) {
	const host, source = "secure.test", "git::https://secure.test/net.git"
	for name, c := range map[string]struct {
		files      lab.Files
		restricted bool
		want       string
	}{
		"none":      {want: "secure.test answered 401 Unauthorized; give git a token for secure.test"},
		"netrc":     {files: lab.Files{".netrc": "machine secure.test\nlogin me\npassword canary-right\n"}, want: "one"},
		"helper":    {files: lab.Files{".gitconfig": "[credential]\nhelper = \"!echo username=me; echo password=canary-right; true\"\n"}, want: "one"},
		"insteadOf": {files: lab.Files{".config/git/config": "[url \"https://me:canary-right@secure.test\"]\ninsteadOf = https://secure.test\n"}, want: "one"},
		"netrc, for a host that only a commit names": {
			files: lab.Files{".netrc": "machine secure.test\nlogin me\npassword canary-right\n"}, restricted: true,
			want: "add secure.test to trustedHosts",
		},
		"insteadOf, for a host that only begins alike": {
			files: lab.Files{".gitconfig": "[url \"https://me:canary-right@secure\"]\ninsteadOf = https://secure\n"}, restricted: true,
			want: "answered 401",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := lab.NewWorld(t)
			w.PublishToGit("net", "", lab.Files{"main.tf": "one"})
			var sent []string
			requireLogin(w, host, "canary-right", &sent)
			lab.Write(t, w.Home, c.files)
			w.Env["ROLLCALL_GIT_TOKEN"] = "canary-own"
			l := newLoader(w, "")
			if c.restricted {
				l = l.Restricted()
			}
			expect(t, l, map[string]string{source: c.want})
			if all := strings.Join(sent, ""); strings.ReplaceAll(all, "canary-right", "") != "" || c.want != "one" && all != "" {
				t.Errorf("the host was sent %q", sent)
			}
		})
	}
}

func TestRegistries(t *testing.T) {
	w := lab.NewWorld(t)
	for _, version := range []string{"1.0.0", "1.2.0", "1.10.0", "1.11.0-rc1", "2.0.0"} {
		w.PublishModule("net", version, lab.Files{"main.tf": "at " + version, "sub/main.tf": "sub at " + version})
	}
	archives := lab.WithETags(fstest.MapFS{"net.tgz": {Data: lab.TarGz(t, lab.Files{"top/sub/main.tf": "archived"})}})
	private, tofu := &standin.ModuleRegistry{Token: "canary-token"}, &standin.ModuleRegistry{InBody: true}
	private.Add("acme/net/aws", "v1.0.0", "https://storage.test/net.tgz//top")
	tofu.Add("acme/net/helm", "1.0.0", "https://storage.test/net.tgz//top/sub")
	w.Host("storage.test", http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the registry's token was sent to the location")
		}
		archives.ServeHTTP(reply, r)
	}))
	w.Host("registry.terraform.io", w.ModuleRegistry())
	w.Host("registry.opentofu.org", tofu)
	w.Host("tfe.test", private)
	w.File(".terraformrc", fmt.Sprintf("host \"mirror.test\" {\n services = { \"modules.v1\" = %q }\n}\n", w.Serve("mirror", w.ModuleRegistry())+"/v1/modules/"))
	l := newLoader(w, "")
	expect(t, l, map[string]string{
		"acme/net/helm":                             "at 2.0.0",
		"acme/net/helm ~> 1.0":                      "at 1.10.0",
		"acme/net/helm >= 1.0, < 1.5":               "at 1.2.0",
		"acme/net/helm//sub = 1.2":                  "sub at 1.2.0 (pinned)",
		"acme/net/helm 1.11.0-rc1":                  "at 1.11.0-rc1 (pinned)",
		"acme/net/helm ~> 3.0":                      `has no version of it that meets the constraint "~> 3.0"`,
		"acme/none/helm":                            "registry.terraform.io answered 404",
		"tfr:///acme/net/helm//sub?version=1.0.0":   "sub at 1.0.0 (pinned)",
		"mirror.test/acme/net/helm 1.0.0":           "at 1.0.0 (pinned)",
		"registry.opentofu.org/acme/net/helm 1.0.0": "archived (pinned)",
		"storage.test/acme/net/helm":                "storage.test answered 404",
		"tfe.test/acme/net/aws//sub 1.0.0":          "tfe.test answered 401 Unauthorized; set TF_TOKEN_tfe_test",
	})
	if module, err := l.Load(t.Context(), tfconfig.RemoteSource{Address: "acme/net/helm", OpenTofu: true}, ""); err != nil || module.Dir != "top/sub" {
		t.Errorf("OpenTofu's default registry gave %+v and %v", module, err)
	}
	if versions, complete := l.Alternatives(t.Context(), tfconfig.RemoteSource{Address: "acme/net/helm", Constraint: "~> 1.0"}); !complete ||
		fmt.Sprint(versions) != "[1.2.0 1.0.0]" {
		t.Errorf("the other versions are %v", versions)
	}

	l = newLoader(w, "")
	l.Workspace, l.WorkspaceToken = &url.URL{Scheme: "https", Host: "tfe.test"}, "canary-token"
	expect(t, l, map[string]string{"localterraform.com/acme/net/aws//sub 1.0.0": "archived (pinned)"})
	w.File(".terraform.d/credentials.tfrc.json", `{"credentials": {"tfe.test": {"token": "canary-token"}}}`)
	expect(t, newLoader(w, ""), map[string]string{"tfe.test/acme/net/aws//sub 1.0.0": "archived (pinned)"})
}

func tarOf(t *testing.T, header tar.Header, content string) []byte {
	var archive bytes.Buffer
	compressed, err := xz.NewWriter(&archive)
	lab.Must(t, err)
	entries := tar.NewWriter(compressed)
	lab.Must(t, entries.WriteHeader(&header))
	_, _ = entries.Write([]byte(content)) // an entry may claim more than it holds
	_ = entries.Close()
	lab.Must(t, compressed.Close())
	return archive.Bytes()
}

func TestArchives(t *testing.T) {
	w := lab.NewWorld(t)
	files := lab.WithETags(fstest.MapFS{
		"net-1.2.0.zip": {Data: []byte(zipOf(t, lab.Files{"net-1.2.0/main.tf": "zipped"}))},
		"net.tar.gz":    {Data: lab.TarGz(t, lab.Files{"./main.tf": "tarred"})},
		"net.tar.xz":    {Data: tarOf(t, tar.Header{Name: "main.tf", Size: 2}, "xz")},
		"download":      {Data: []byte(zipOf(t, lab.Files{"main.tf": "by its parameter"}))},
		"page":          {Data: []byte(`<html><head><meta name="terraform-get" content="./net.tar.gz">`)},
		"round":         {Data: []byte(`<meta name="terraform-get" content="/round">`)},
		"local":         {Data: []byte(`<meta name="terraform-get" content="file:///etc">`)},
		"climbs.zip":    {Data: []byte(zipOf(t, lab.Files{"../main.tf": "outside"}))},
		"climbs.tgz":    {Data: lab.TarGz(t, lab.Files{"/tmp/main.tf": "outside"})},
		"huge.txz":      {Data: tarOf(t, tar.Header{Name: "main.tf", Size: tree.MaxArchive + 1}, "")},
		"error.zip":     {Data: []byte("<html>Sign in</html>")},
	})
	w.Host("files.test", http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("archive"):
			t.Errorf("the server was sent %s", r.URL)
		case r.URL.Path == "/header" && r.URL.Query().Has("terraform-get"):
			reply.Header().Set("X-Terraform-Get", "https://files.test/net-1.2.0.zip//net-1.2.0")
		default:
			files.ServeHTTP(reply, r)
		}
	}))
	expect(t, newLoader(w, ""), map[string]string{
		"https://files.test/net-1.2.0.zip//*":             "zipped (pinned)",
		"https://files.test/net.tar.gz":                   "tarred",
		"https://files.test/net.tar.xz":                   "xz",
		"https://files.test/download?archive=zip":         "by its parameter",
		"https://files.test/header":                       "zipped",
		"https://files.test/page":                         "tarred",
		"https://files.test/round":                        "redirects it too many times",
		"https://files.test/local":                        "did not answer with an address that the module can be downloaded from",
		"https://files.test/climbs.zip":                   "leads out of it",
		"https://files.test/climbs.tgz":                   "leads out of it",
		"https://files.test/huge.txz":                     "larger than the limit of 512 MiB",
		"https://files.test/error.zip":                    "neither a zip nor a tar archive",
		"https://files.test/canary/none.zip?token=canary": "files.test answered 404",
	})
}

func TestAnOCIPackage(t *testing.T) {
	w := lab.NewWorld(t)
	registry := standin.NewRegistry()
	push := func(path, content string) string {
		registry.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/v2/net/"+path, strings.NewReader(content)))
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
	}
	layer := zipOf(t, lab.Files{"sub/main.tf": "layered"})
	manifest := fmt.Sprintf(`{"layers": [{"mediaType": "archive/zip", "digest": %q, "size": %d}]}`, push("blobs/upload", layer), len(layer))
	push("manifests/latest", manifest)
	digest := push("manifests/1.0.0", manifest)
	w.Host("oci.test", http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "canary-oci" {
			reply.Header().Set("WWW-Authenticate", `Basic realm="oci"`)
			reply.WriteHeader(http.StatusUnauthorized)
			return
		}
		registry.ServeHTTP(reply, r)
	}))
	expect(t, newLoader(w, ""), map[string]string{"oci://oci.test/net//sub": "oci.test answered 401 Unauthorized; sign in with `docker login oci.test`"})
	w.File(".tofurc", "oci_credentials \"oci.test/net\" {\n username = \"me\"\n password = \"canary-oci\"\n}\n")
	expect(t, newLoader(w, ""), map[string]string{
		"oci://oci.test/net//sub":                  "layered",
		"oci://oci.test/net//sub?tag=1.0.0":        "layered (pinned)",
		"oci://oci.test/net//sub?digest=" + digest: "layered (pinned)",
	})
}

func TestWhatACommitUnderPreviewMayFetch(t *testing.T) {
	w := lab.NewWorld(t)
	public := w.PublishModule("net", "1.0.0", lab.Files{"main.tf": "public"})
	archives := lab.WithETags(fstest.MapFS{"a.zip": {Data: []byte(zipOf(t, lab.Files{"main.tf": "inside"}))}})
	for _, host := range []string{"private.test", "private-of-base.test"} {
		w.Host(host, archives)
	}
	w.Host("redirects.test", http.RedirectHandler("https://private.test/a.zip", http.StatusFound))
	w.ModuleRegistry().Add("acme/inside/helm", "1.0.0", "https://private.test/a.zip")
	var signed []string
	w.Host("bucket.s3.amazonaws.com", http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		signed = append(signed, r.Header.Values("Authorization")...)
		reply.WriteHeader(http.StatusForbidden)
	}))
	delete(w.Env, "AWS_ENDPOINT_URL")
	base := newLoader(w, "")
	expect(t, base, map[string]string{"https://private-of-base.test/a.zip": "inside"})
	const refused = "was not contacted, because it is neither a trusted host nor a public address with https"
	repository := filepath.Join(w.Home, lab.GitHost, "terraform-helm-net.git")
	w.Internet.Requests()
	expect(t, base.Restricted(), map[string]string{
		public + " 1.0.0": "public (pinned)",
		"https://private-of-base.test/a.zip?other=1": "inside",
		"https://private.test/a.zip":                 refused,
		"https://redirects.test/a.zip":               "private.test " + refused,
		lab.RegistryHost + "/acme/inside/helm":       "private.test " + refused,
		"git::https://private.test/a.git":            refused,
		"git::http://" + lab.GitHost + "/a.git":      refused,
		"git://127.0.0.1:1/a.git":                    refused,
		"git::ssh://git@127.0.0.1:1/a.git":           refused,
		"git::file://" + repository:                  refused,
		"oci://private.test/a":                       refused,
		repository:                                   "the repository is not trusted to name",
		"bucket.s3.amazonaws.com/a.zip":              "add bucket.s3.amazonaws.com to trustedHosts",
	})
	if requests := strings.Join(w.Internet.Requests(), " "); strings.Contains(requests, "private.test") || len(signed) > 0 {
		t.Errorf("the requests were %s, of which %d were signed", requests, len(signed))
	}
}

func TestWithoutTheNetworkTheCacheAndThenInitsCopyAreUsed(t *testing.T) {
	w, cache := lab.NewWorld(t), t.TempDir()
	source := w.PublishModule("net", "1.0.0", lab.Files{"main.tf": "published"})
	inGit := "git::https://" + lab.GitHost + "/terraform-helm-net.git?ref=v1.0.0"
	installed := tree.Memory{"m/main.tf": "edited on disk", "g/sub/main.tf": "on disk", "modules.json": `{"Modules": [
		{"Key": "m", "Source": "` + source + `", "Version": "1.0.0", "Dir": ".terraform/modules/m"},
		{"Key": "g", "Source": "git::https://github.com/a/b.git//sub?ref=v1.0.0", "Dir": "/data/modules/g/sub"}]}`}
	withInstalled := func(cacheDir string) *Loader {
		l := newLoader(w, cacheDir)
		l.Installed = installed
		return l
	}
	published := map[string]string{source + " 1.0.0": "published (pinned)", source + " ~> 1.0": "published", inGit: "published (pinned)"}
	expect(t, withInstalled(cache), published)
	w.Internet.Serve(lab.RegistryHost, nil)
	w.Internet.Serve(lab.GitHost, nil)
	expect(t, withInstalled(cache), published)

	offline := withInstalled("")
	offline.Client = nil
	for _, l := range []*Loader{withInstalled(""), offline} {
		expect(t, l, map[string]string{
			source + " 1.0.0": "edited on disk (pinned)", source + " ~> 1.0": "edited on disk", "github.com/a/b//sub?ref=v1.0.0": "on disk (pinned)",
		})
		for _, other := range []tfconfig.RemoteSource{{Address: source, Constraint: "1.1.0"}, {Address: "github.com/a/b//sub?ref=v1.1.0"}} {
			if _, err := l.Load(t.Context(), other, ""); err == nil {
				t.Errorf("%v was taken from disk", other)
			}
		}
	}
}
