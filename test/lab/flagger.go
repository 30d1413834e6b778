package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const flaggerModule = "github.com/fluxcd/flagger"

// StartFlagger installs Flagger's CRDs, and runs it until the cluster stops. It acts on every
// namespace, so the scenario should have a cluster of its own.
func (s *Scenario) StartFlagger() {
	s.Helper()
	built, err := flagger()
	Must(s, err)
	s.Kubectl("apply", "-f", built.crds)
	s.AwaitCRDs("-f", built.crds)
	// No scenario has metrics to analyse, but Flagger's default server is not on loopback.
	metrics := httptest.NewServer(http.NotFoundHandler())
	s.Cleanup(metrics.Close)
	address, err := FreeAddress()
	Must(s, err)
	_, port, err := net.SplitHostPort(address)
	Must(s, err)
	Must(s, s.Cluster.Spawn(built.program, "-kubeconfig admin.kubeconfig -mesh-provider kubernetes "+
		"-control-loop-interval 1s -metrics-server "+metrics.URL+" -port "+port))
}

// flagger returns Flagger, built from its module in tools, and the file of its CRDs.
var flagger = sync.OnceValues(func() (found struct{ program, crds string }, err error) {
	source, err := tool{dir: "flagger", module: flaggerModule}.source()
	if err != nil {
		return found, err
	}
	found.crds = filepath.Join(source, "artifacts", "flagger", "crd.yaml")
	// Its field manager is named after its file, so the version goes in the directory's name.
	found.program = filepath.Join(cacheDir(), filepath.Base(source), "flagger")
	if _, err = os.Stat(found.program); err != nil {
		fmt.Fprintln(os.Stderr, "lab: building Flagger, which takes a few minutes once")
		err = buildFlagger(filepath.Join(Root(), "tools", "flagger"), source, found.program)
	}
	return found, err
})

// buildFlagger builds a copy of Flagger whose health server listens on loopback. No flag does that.
func buildFlagger(module, source, program string) error {
	dir := filepath.Dir(program)
	copied := filepath.Join(dir, "source")
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(copied, os.DirFS(source))); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(copied) }()
	server := filepath.Join(copied, "pkg", "server", "server.go")
	text, err := os.ReadFile(server)
	if err != nil {
		return err
	}
	onLoopback := bytes.Replace(text, []byte(`":" + port`), []byte(`"127.0.0.1:" + port`), 1)
	if bytes.Equal(onLoopback, text) {
		return errors.New("this version of Flagger sets its server's address in another way")
	}
	if err := errors.Join(os.WriteFile(server, onLoopback, 0o600), os.CopyFS(dir, os.DirFS(module))); err != nil {
		return err
	}
	if _, err := runGo(dir, "mod", "edit", "-replace", flaggerModule+"=./source"); err != nil {
		return err
	}
	_, err = runGo(dir, "build", "-buildvcs=false", "-o", program, flaggerModule+"/cmd/flagger")
	return err
}

func runGo(dir string, args ...string) (string, error) {
	out, err := exec.CommandContext(context.Background(), "go", append([]string{"-C", dir}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
