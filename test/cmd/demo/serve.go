package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// serve runs the real service on four deployments, each in a world of its own, until it is interrupted.
func serve(s *stage) {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	targets := "poll: 2s\ntargets:\n"
	deployment := func(name string, recordings ...string) *lab.World {
		w := lab.NewWorld(s)
		for _, recording := range recordings {
			w.Replay(recording)
		}
		w.Proxies["kube"].Serve(&standin.Watches{Next: w.Tape})
		targets += fmt.Sprintf("- {name: %s, repo: %q, workspace: %s, tfcAddress: %q, kubeconfig: %q}\n",
			name, w.Remote, standin.Workspace, w.Env["ROLLCALL_TFC_ADDRESS"], w.Env["KUBECONFIG"])
		return w
	}
	cured := []string{"incident-2-removed", "incident-3-cured"}
	home := deployment("prod-us", cured...)
	incident := deployment("prod-eu", "incident-1-tolerated")
	staging := deployment("staging", cured...)
	unconfirmed := staging.Merge("Add a team", lab.Files{"infra/team.tf": "# To do\n"})
	staging.HCP.AddRun(standin.Run{Commit: unconfirmed.Merged, Status: "policy_override"})
	deployment("sandbox", cured...).Proxies["kube"].Inject("401", 0, -1)

	home.Env["ROLLCALL_GIT_TOKEN"], home.Limit = standin.GitHubToken, 24*time.Hour
	service := home.StartService(targets)
	service.Await("prod-eu", verify.Pass)
	incident.Replay("incident-2-removed")
	incident.Proxies["kube"].Serve(&standin.Watches{Next: incident.Tape})
	service.Await("prod-eu", verify.Fail, "values-carried-over")
	service.Await("prod-us", verify.Pass)
	service.Await("staging", verify.Pending)

	fmt.Println("This is the real rollcall serve, on recordings of a real cluster and Terraform, served on loopback.")
	fmt.Printf("\n    http://%s/\n\nPress Ctrl-C to stop.\n", service.Address)
	<-interrupted.Done()
}
