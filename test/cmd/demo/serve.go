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

// fleet is the demo's deployments. Each has a world of its own, and a branch of its name in the repository of home.
type fleet struct {
	*stage
	home    *lab.World
	targets string
}

// deployment is one target of the fleet.
type deployment struct {
	*lab.World
	name, repository string
}

func (f *fleet) add(name string) deployment {
	d := deployment{World: lab.NewWorld(f.stage), name: name, repository: f.home.Origin}
	d.Replay("incident-1-tolerated")
	d.publish()
	f.targets += fmt.Sprintf("- {name: %s, repo: %q, branch: %[1]s, workspace: %[3]s, tfcAddress: %q, kubeconfig: %q}\n",
		name, f.home.Remote, standin.Workspace, d.Env["ROLLCALL_TFC_ADDRESS"], d.Env["KUBECONFIG"])
	return d
}

// publish lets the service see the deployment's newest commit and recording.
func (d deployment) publish() {
	d.Git("push", "-q", d.repository, "HEAD:refs/heads/"+d.name)
	d.Proxies["kube"].Serve(&standin.Watches{Next: d.Tape})
}

// deploy merges and applies the root of a recording.
func (d deployment) deploy(name, title string) deployment {
	recording := d.Restore(name)
	commit := d.CommitAt(recording.Merged, title, lab.Files{"infra/main.tf": lab.Testdata(d, "roots/"+recording.Root+".tf")})
	d.HCP.AddRun(standin.Run{Commit: commit, At: recording.Merged})
	d.publish()
	return d
}

func (d deployment) removeToleration() deployment {
	return d.deploy("incident-2-removed", "Stop tolerating the batch nodes (#41)")
}

func (d deployment) cure() deployment {
	return d.removeToleration().deploy("incident-3-cured", "Reset the values of metrics on each upgrade (#42)")
}

// serve runs the real service on five deployments until it is interrupted.
func serve(s *stage) {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	f := &fleet{stage: s, home: lab.NewWorld(s), targets: "poll: 2s\ntargets:\n"}
	f.add("prod-us").cure()
	incident := f.add("prod-eu")
	edited := f.add("prod-ap").cure()
	for _, request := range []string{"/deployments/", "/replicasets", "/pods"} {
		lab.Must(s, edited.Tape.Replace(request, "example.test/app:1.0", "example.test/app:1.0-hotfix"))
	}
	staging := f.add("staging").cure()
	unconfirmed := staging.Commit("Add the search team (#43)", lab.Files{"infra/team.tf": "# To do\n"})
	staging.HCP.AddRun(standin.Run{Commit: unconfirmed, Status: "policy_override"})
	staging.publish()
	f.add("sandbox").cure().Proxies["kube"].Inject("401", 0, -1)

	f.home.Env["ROLLCALL_GIT_TOKEN"], f.home.Limit = standin.GitHubToken, 24*time.Hour
	service := f.home.StartService(f.targets)
	service.Await("prod-eu", verify.Pass)
	incident.removeToleration()
	service.Await("prod-eu", verify.Fail, "values-carried-over")
	service.Await("prod-ap", verify.Fail, "1.0-hotfix")
	service.Await("prod-us", verify.Pass)
	service.Await("staging", verify.Pending)

	fmt.Println("This is the real rollcall serve, on recordings of a real cluster and Terraform, served on loopback.")
	fmt.Println("Its links to GitHub and HCP Terraform lead to stand-ins, which have no pages.")
	fmt.Printf("\n    http://%s/\n\nPress Ctrl-C to stop.\n", service.Address)
	<-interrupted.Done()
}
