package verify

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/shell"
)

const (
	agentDirectory = "/var/lib/rancher/agent"
	agentLog       = "  journalctl -u rancher-system-agent"
)

// plans names the machine that holds up Rancher's planner. Ghosts are judged elsewhere, but still block.
func (j *judge) plans(ghosts []string) []*draft {
	rke := j.Rancher.RKE
	machines := slices.DeleteFunc(slices.Clone(rke.Machines), func(m evidence.Machine) bool { return m.Deleting })
	tier := func(m evidence.Machine) evidence.Tier {
		if m.Plan == nil {
			return evidence.TierWindows
		}
		return m.Plan.Tier
	}
	slices.SortFunc(machines, func(a, b evidence.Machine) int {
		return cmp.Or(cmp.Compare(tier(a), tier(b)), cmp.Compare(a.Name, b.Name))
	})
	hasPlan := func(m evidence.Machine) bool { return m.Plan != nil && m.Plan.Written }
	first := slices.IndexFunc(machines, func(m evidence.Machine) bool { return hasPlan(m) && !m.Plan.InSync })

	var drafts []*draft
	var blocker *draft
	if first >= 0 && !slices.Contains(ghosts, machines[first].Name) {
		blocker = j.blockedPlan(machines[first])
	}
	for i, machine := range machines {
		var d *draft
		switch {
		case slices.Contains(ghosts, machine.Name):
		case i == first:
			d = blocker
		case hasPlan(machine) && machine.Plan.InSync:
			if len(machine.Plan.UnhealthyProbes) > 0 {
				d = j.failingProbes(machine)
			}
		case first >= 0:
			d = codePlanQueued.say("Machine %s is waiting behind %s", machine.Name, machines[first].Name)
			if d.CausedBy = codeGhost.name; blocker != nil {
				d.CausedBy = blocker.Code
			}
		default:
			d = codeRancherStuck.say("Machine %s has had no plan from Rancher", machine.Name).detail(rke.Updated.Message).mend("Read the cluster's provisioning log in Rancher.")
			d = j.unlessRecent(d, machine.Since, codeRancherUpdating)
		}
		if d != nil {
			drafts = append(drafts, d.on(rke.Namespace+"/"+machine.Name))
		}
	}
	return drafts
}

func (j *judge) failingProbes(machine evidence.Machine) *draft {
	d := codeProbesFailing.say("The probes of %s machine %s have been failing", machine.Plan.Tier, machine.Name).detail(some(machine.Plan.UnhealthyProbes)).
		mend("The agent is alive, but what it started is not healthy. On the node:", "  journalctl -u rke2-server -u rke2-agent")
	since := machine.Plan.Updated
	// An applied plan may be weeks older than the failure, which only the cluster's condition dates.
	if updated := j.Rancher.RKE.Updated; machine.Plan.InSync && updated.Status == "True" {
		since = j.Started
	} else if machine.Plan.InSync {
		since = latest(since, updated.Since)
	}
	return j.unlessRecent(d, since, codeRancherUpdating)
}

func (j *judge) blockedPlan(machine evidence.Machine) *draft {
	plan := machine.Plan
	switch {
	case plan.Failed:
		return codePlanFailing.say("The plan of %s machine %s has failed %s, and blocks the cluster", plan.Tier, machine.Name, count(max(plan.Failures, 1), "time")).
			mend("The agent is alive, and its log has the error. On the node:", agentLog)
	case len(plan.UnhealthyProbes) > 0:
		return j.failingProbes(machine)
	case plan.Running || plan.Failures > 0:
		d := codePlanFailing.say("The agent of %s machine %s has been working on its plan without success", plan.Tier, machine.Name).
			mend("Its log shows the step that it is at. On the node:", agentLog)
		return j.unlessRecent(d, plan.Updated, codeRancherUpdating)
	}
	d := codeAgentSilent.say("The agent of %s machine %s has not picked up its plan", plan.Tier, machine.Name)
	if !j.overdue(plan.Updated) {
		return j.unlessRecent(d.mend("Wait, or raise --timeout."), plan.Updated, codeRancherUpdating)
	}
	return j.unlessRecent(d.mend(j.reviveAgent(machine)...), plan.Updated, codeRancherUpdating)
}

func (j *judge) reviveAgent(machine evidence.Machine) []string {
	r := j.Rancher
	remedy := []string{
		"The likely cause is an empty rancher2_connection_info.json, on which the agent exits. To confirm, on node " + cmp.Or(machine.NodeName, machine.Name) + ":",
		agentLog,
		"  wc -c " + agentDirectory + "/rancher2_connection_info.json",
	}
	if machine.BootstrapSecret == "" {
		return append(remedy, "The machine names no bootstrap Secret, so register the node again.")
	}
	return append(remedy,
		"To recover, extract the machine's script from Secret "+machine.BootstrapSecret+" in Rancher's management cluster, and check it. It holds credentials.",
		kubectl(r.Management, r.RKE.Namespace, "get", "secret", machine.BootstrapSecret, "-o", "jsonpath={.data.value}")+" | base64 -d > bootstrap.sh",
		"  sh -n bootstrap.sh",
		"Copy it to the node. There, back up the agent's directory and run the script:",
		"  "+shell.Join("sudo", "cp", "-a", agentDirectory, agentDirectory+".bak"),
		"  sudo sh bootstrap.sh",
	)
}
