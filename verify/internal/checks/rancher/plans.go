package rancher

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

const agentDirectory = "/var/lib/rancher/agent"

var agentLog = remedy.Command("journalctl", "-u", "rancher-system-agent")

// judgePlans checks each machine's plan, which is the list of steps that Rancher gives the agent on the machine.
// Rancher's planner works through the machines in order, so the first machine that has not applied its plan blocks
// those behind it. ghosts names the machines whose Node is gone. They get no finding here, but can still be what blocks
// the others.
func judgePlans(in checks.Input, ghosts []string) []*finding.Draft {
	rke := in.Rancher.RKE
	machines := inPlannerOrder(rke.Machines)
	blocker := slices.IndexFunc(machines, func(m evidence.Machine) bool { return hasPlan(m) && !m.Plan.InSync })
	var blocked *finding.Draft
	cause := finding.GhostMachine
	if blocker >= 0 && !slices.Contains(ghosts, machines[blocker].Name) {
		blocked = blockedPlan(in, machines[blocker])
		cause = blocked.Code
	}
	var drafts []*finding.Draft
	for i, machine := range machines {
		var d *finding.Draft
		switch {
		case slices.Contains(ghosts, machine.Name):
		case i == blocker:
			d = blocked
		case hasPlan(machine) && machine.Plan.InSync:
			if len(machine.Plan.UnhealthyProbes) > 0 {
				d = failingProbes(in, machine)
			}
		case blocker >= 0:
			d = finding.PlanWaiting.New("Machine %s is waiting behind %s", machine.Name, machines[blocker].Name)
			d.CausedBy = cause
		default:
			d = finding.RancherStuck.New("Machine %s has had no plan from Rancher", machine.Name).
				WithDetails(rke.Updated.Message).WithRemedy(readProvisioningLog)
			d = in.WithNodeGrace(d, machine.Since, finding.RancherConverging)
		}
		if d != nil {
			drafts = append(drafts, d.On(rke.Namespace+"/"+machine.Name))
		}
	}
	return drafts
}

// inPlannerOrder returns the machines that are not being deleted, in the order in which Rancher's planner works on
// them.
func inPlannerOrder(all []evidence.Machine) []evidence.Machine {
	machines := slices.DeleteFunc(slices.Clone(all), func(m evidence.Machine) bool { return m.Deleting })
	tier := func(m evidence.Machine) evidence.Tier {
		if m.Plan == nil {
			return evidence.TierWindows
		}
		return m.Plan.Tier
	}
	slices.SortFunc(machines, func(a, b evidence.Machine) int {
		return cmp.Or(cmp.Compare(tier(a), tier(b)), cmp.Compare(a.Name, b.Name))
	})
	return machines
}

func hasPlan(machine evidence.Machine) bool { return machine.Plan != nil && machine.Plan.Written }

// failingProbes reports a machine whose plan has health probes that fail.
func failingProbes(in checks.Input, machine evidence.Machine) *finding.Draft {
	plan, updated := machine.Plan, in.Rancher.RKE.Updated
	since := plan.Updated
	// A plan may have been applied weeks before its probes began to fail. Only the cluster's Updated condition says
	// when they did.
	if plan.InSync && updated.Status == "True" {
		since = in.Started
	} else if plan.InSync {
		since = checks.Latest(since, updated.Since)
	}
	d := finding.PlanProbesFailing.New("The probes of %s machine %s have been failing", plan.Tier, machine.Name).
		WithDetails(prose.List(plan.UnhealthyProbes)).
		WithRemedy("The agent is alive, but what it started is not healthy. On the node:",
			remedy.Command("journalctl", "-u", "rke2-server", "-u", "rke2-agent"))
	return in.WithNodeGrace(d, since, finding.RancherConverging)
}

// blockedPlan explains why a machine has not applied its plan.
func blockedPlan(in checks.Input, machine evidence.Machine) *finding.Draft {
	plan := machine.Plan
	var d *finding.Draft
	switch {
	case plan.Failed:
		return finding.PlanFailing.New("The plan of %s machine %s has failed %s, and blocks the cluster",
			plan.Tier, machine.Name, prose.Count(max(plan.Failures, 1), "time")).
			WithRemedy("The agent is alive, and its log has the error. On the node:", agentLog)
	case len(plan.UnhealthyProbes) > 0:
		return failingProbes(in, machine)
	case plan.Running || plan.Failures > 0:
		d = finding.PlanFailing.New("The agent of %s machine %s has been working on its plan without success",
			plan.Tier, machine.Name).
			WithRemedy("Its log shows the step that it is at. On the node:", agentLog)
	default:
		d = finding.PlanAgentSilent.New("The agent of %s machine %s has not picked up its plan", plan.Tier, machine.Name).
			WithRemedy(remedy.Wait)
		if in.NodeGraceExpired(plan.Updated) {
			d.WithRemedy(recoverAgent(in.Rancher, machine)...)
		}
	}
	return in.WithNodeGrace(d, plan.Updated, finding.RancherConverging)
}

// recoverAgent returns the remedy for an agent that does not pick up its plan.
func recoverAgent(r evidence.Rancher, machine evidence.Machine) []string {
	lines := []string{
		"The likely cause is an empty rancher2_connection_info.json, which makes the agent exit. " +
			"To confirm, on node " + cmp.Or(machine.NodeName, machine.Name) + ":",
		agentLog,
		remedy.Command("wc", "-c", agentDirectory+"/rancher2_connection_info.json"),
	}
	secret := machine.BootstrapSecret
	if secret == "" {
		return append(lines, "The machine names no bootstrap Secret, so register the node again.")
	}
	getScript := remedy.Kubectl(r.Management, r.RKE.Namespace, "get", "secret", secret, "-o", "jsonpath={.data.value}")
	return append(lines,
		"To recover, extract the machine's script from Secret "+secret+
			" in Rancher's management cluster, and check it. It holds credentials.",
		getScript+" | base64 -d > bootstrap.sh",
		remedy.Command("sh", "-n", "bootstrap.sh"),
		"Copy it to the node. There, back up the agent's directory and run the script:",
		remedy.Command("sudo", "cp", "-a", agentDirectory, agentDirectory+".bak"),
		remedy.Command("sudo", "sh", "bootstrap.sh"),
	)
}
