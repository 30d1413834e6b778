package main

import (
	"context"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

const (
	healthyRecording = "incident-3-cured"
	verifyStatus     = "rollcall/verify/prod"
	gateStatus       = "rollcall/gate/prod"

	// prod leaves the branch and the root for the workspace to say.
	prod = `
- name: prod
  repo: $REPO
  workspace: acme/platform
  githubRepository: acme/infra
`
	quickly = "poll: 400ms\ninterval: 1h\ntargets:"
)

// deployment is a world whose recorded cluster can be watched.
type deployment struct {
	*lab.World
	merged  *standin.Pull
	watches *standin.Watches
}

func deployed(t testing.TB) *deployment { return deployedFrom(t, healthyRecording) }

func deployedFrom(t testing.TB, recording string) *deployment {
	w := lab.NewWorld(t)
	d := &deployment{World: w, merged: w.Replay(recording)}
	d.watches = &standin.Watches{Next: w.Tape}
	w.Proxies["kube"].Serve(d.watches)
	delete(w.Env, "ROLLCALL_WORKSPACE")
	// Several services use the workspace in one test.
	w.HCP.Before = func(*http.Request) { w.HCP.ForgetLists() }
	return d
}

// serve runs the service inside the test, until stop is called.
func (d *deployment) serve(targets string, more ...string) (s *lab.Service, stop func()) {
	d.Helper()
	s, args := d.NewService(targets)
	ctx, cancel := context.WithCancel(context.Background())
	exit, vars := make(chan int, 1), maps.Clone(d.Env)
	go func() { exit <- run(ctx, append(args, more...), &console{out: &s.Log, err: &s.Log, vars: vars}) }()
	awaitExit := sync.OnceValue(func() int { return <-exit })
	stop = func() {
		cancel()
		if code, log := awaitExit(), s.Log.String(); code != 0 || strings.Contains(log, "internal error") || strings.Contains(log, "canary") {
			d.Fatalf("the service ended with %d:\n%s", code, log)
		}
	}
	d.Cleanup(stop)
	s.AwaitReady()
	return s, stop
}

// once runs serve --once.
func (d *deployment) once(targets string) lab.Result {
	_, args := d.NewService(targets)
	var out, log lab.Log
	exit := run(context.Background(), append(args, "--once"), &console{out: &out, err: &log, vars: d.Env})
	return lab.Result{T: d.T, Exit: exit, Stdout: out.String(), Stderr: log.String()}
}

func (d *deployment) awaitStatus(s *lab.Service, commit, context, state, text string) {
	d.Helper()
	s.Until(strings.Join([]string{context, state, text}, " "), func() bool {
		status := d.GitHub.Status(commit, context)
		return status.State == state && strings.Contains(status.Description, text)
	})
}

// setPort edits the Deployment by hand, and tells a watch.
func (d *deployment) setPort(s *lab.Service, from, to string) {
	d.Helper()
	lab.Must(d, d.Tape.Replace("/deployments/", `"containerPort":`+from, `"containerPort":`+to))
	d.touch(s)
}

func (d *deployment) touch(s *lab.Service) {
	d.Helper()
	s.Until("a watch", func() bool { return d.watches.Touch("deployments", "platform", "metrics") > 0 })
}

func (d *deployment) openPull(file string) *standin.Pull {
	return d.GitHub.AddPull(standin.Pull{Files: []string{file}})
}

// secret replaces a file of the directory that it returns, in one step as Kubernetes does.
func (d *deployment) secret(name, value string) (dir string) {
	lab.Must(d, os.Rename(d.File("secrets/.next", value+"\n"), d.Home+"/secrets/"+name))
	return d.Home + "/secrets"
}
