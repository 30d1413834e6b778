package release

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/remedy"
)

// addons compares each EKS add-on in state with what the AWS API reports.
func addons(in checks.Input) []*finding.Draft {
	var drafts []*finding.Draft
	// An error from AWS usually affects all of a cluster's add-ons, so each error is reported once.
	// reportedErrors holds the summaries of those errors. Any other finding is reported for each add-on.
	reportedErrors := map[string]bool{}
	for _, unit := range in.Resources {
		if unit.Addon == nil {
			continue
		}
		d := addonInAWS(in, unit.Addon)
		if d == nil || reportedErrors[d.Summary] {
			continue
		}
		reportedErrors[d.Summary] = unit.Addon.AWS.Problem != nil
		drafts = append(drafts, d.About(unit))
	}
	return drafts
}

// addonInAWS judges one add-on by what AWS reports. It returns nil if AWS was not asked, which is the case without
// --aws.
func addonInAWS(in checks.Input, addon *evidence.Addon) *finding.Draft {
	inState, inAWS := addon.Terraform, addon.AWS.Value
	problem := addon.AWS.Problem
	switch {
	case addon.AWSDenied:
		return finding.AddonNotVerified.New("%s, so its add-ons were not compared with AWS", problem.Summary).WithRemedy(problem.Hint)
	case problem != nil:
		return finding.FromProblem(problem)
	case !addon.AWS.Done:
		return nil
	case inAWS == nil:
		return finding.AddonMissing.New("AWS has no add-on %s in cluster %s", inState.Name, inState.Cluster).
			WithRemedy(remedy.ApplyDifference(in.Terraform()))
	case inAWS.IsChanging():
		return finding.AddonInProgress.New("AWS reports add-on %s as %s", inState.Name, inAWS.Status).WithRemedy(remedy.Wait)
	}
	// An add-on gets one finding. Failing health comes first, then a difference from state, and then health that is only
	// pending.
	unhealthy, differs := addonUnhealthy(in, inState, inAWS), addonDiffers(in, inState, inAWS)
	switch {
	case unhealthy != nil && (unhealthy.Verdict == finding.Fail || differs == nil):
		return unhealthy
	case differs != nil:
		return differs
	}
	return finding.AddonActive.New("%s %s is active in AWS with Terraform's configuration", inState.Name, inAWS.Version)
}

// addonUnhealthy reports an add-on that is not active or has health issues, or returns nil.
func addonUnhealthy(in checks.Input, inState evidence.AddonSpec, inAWS *evidence.AddonSpec) *finding.Draft {
	if inAWS.Status == "ACTIVE" && len(inAWS.Issues) == 0 {
		return nil
	}
	describe := []string{"aws", "eks", "describe-addon", "--cluster-name", inState.Cluster, "--addon-name", inState.Name}
	if inState.Region != "" {
		describe = append(describe, "--region", inState.Region)
	}
	d := finding.AddonUnhealthy.New("AWS reports add-on %s as %s, with %s",
		inState.Name, inAWS.Status, prose.Count(len(inAWS.Issues), "health issue")).
		WithRemedy("Fix what AWS reports:", remedy.Command(append(describe, "--query", "addon.health")...))
	for _, issue := range inAWS.Issues {
		d.WithDetails(issue.Code + ": " + issue.Message)
	}
	isOther := func(issue evidence.AddonIssue) bool { return issue.Code != "InsufficientNumberOfReplicas" }
	onlyLacksReplicas := inAWS.Status == "DEGRADED" && len(inAWS.Issues) > 0 && !slices.ContainsFunc(inAWS.Issues, isOther)
	if onlyLacksReplicas && !in.NodeGraceExpired(inAWS.Modified) {
		// The pods of a new add-on may be waiting for nodes.
		return in.WithNodeGrace(d, inAWS.Modified, finding.AddonInProgress)
	}
	return d
}

// addonDiffers reports where AWS differs from state in an add-on's version, IAM role, number of pod identity
// associations or configuration. It returns nil if they agree.
func addonDiffers(in checks.Input, inState evidence.AddonSpec, inAWS *evidence.AddonSpec) *finding.Draft {
	var parts, details []string
	compare := func(part, stateValue, awsValue string) {
		if stateValue != awsValue {
			parts = append(parts, part)
			details = append(details, "State has "+cmp.Or(stateValue, "no "+part)+", and AWS has "+cmp.Or(awsValue, "no "+part)+".")
		}
	}
	compare("version", inState.Version, inAWS.Version)
	compare("role", inState.Role, inAWS.Role)
	if inState.PodIdentityCount != nil && inAWS.PodIdentityCount != nil {
		compare("pod identities", prose.Count(*inState.PodIdentityCount, "association"), prose.Count(*inAWS.PodIdentityCount, "association"))
	}
	values := drift.Values(inState.Configuration, inAWS.Configuration)
	if len(values) > 0 {
		parts = append(parts, "configuration")
	}
	if len(parts) == 0 {
		return nil
	}
	d := finding.AddonDiffers.New("AWS and Terraform disagree on the %s of add-on %s", strings.Join(parts, " and "), inState.Name).
		WithDetails(details...).
		WithRemedy("An apply restores the arguments that the aws_eks_addon sets. "+
			"If it sets no version or configuration, the apply keeps the ones that AWS has now:",
			remedy.Apply(in.Terraform()))
	// configuration_values is one string, so state can mark it as sensitive only as a whole. If it does, no difference
	// is shown, because even a key that only AWS has may be a secret.
	if !inState.Sensitive {
		d.DriftsInValues = true
		d.WithDifferences(values)
	}
	return d
}
