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
	reported := map[string]bool{}
	for _, unit := range in.Resources {
		if unit.Addon == nil {
			continue
		}
		d := addonInAWS(in, unit.Addon)
		if d == nil || reported[d.Summary] {
			continue
		}
		reported[d.Summary] = unit.Addon.AWS.Problem != nil
		drafts = append(drafts, d.About(unit))
	}
	return drafts
}

// addonInAWS judges one add-on by what AWS reports. It returns nil if AWS was not asked, which is the case without
// --aws.
func addonInAWS(in checks.Input, addon *evidence.Addon) *finding.Draft {
	want, got := addon.Terraform, addon.AWS.Value
	problem := addon.AWS.Problem
	switch {
	case addon.AWSDenied:
		return finding.AddonNotVerified.New("%s, so its add-ons were not compared with AWS", problem.Summary).WithRemedy(problem.Hint)
	case problem != nil:
		return finding.FromProblem(problem)
	case !addon.AWS.Done:
		return nil
	case got == nil:
		return finding.AddonMissing.New("AWS has no add-on %s in cluster %s", want.Name, want.Cluster).
			WithRemedy(remedy.ApplyDifference(in.Terraform()))
	case got.IsChanging():
		return finding.AddonInProgress.New("AWS reports add-on %s as %s", want.Name, got.Status).WithRemedy(remedy.Wait)
	}
	unhealthy, differs := addonUnhealthy(in, want, got), addonDiffers(in, want, got)
	switch {
	case unhealthy != nil && (unhealthy.Verdict == finding.Fail || differs == nil):
		return unhealthy
	case differs != nil:
		return differs
	}
	return finding.AddonActive.New("%s %s is active in AWS with Terraform's configuration", want.Name, got.Version)
}

// addonUnhealthy reports an add-on that is not active or has health issues, or returns nil.
func addonUnhealthy(in checks.Input, want evidence.AddonSpec, got *evidence.AddonSpec) *finding.Draft {
	if got.Status == "ACTIVE" && len(got.Issues) == 0 {
		return nil
	}
	describe := []string{"aws", "eks", "describe-addon", "--cluster-name", want.Cluster, "--addon-name", want.Name}
	if want.Region != "" {
		describe = append(describe, "--region", want.Region)
	}
	d := finding.AddonUnhealthy.New("AWS reports add-on %s as %s, with %s",
		want.Name, got.Status, prose.Count(len(got.Issues), "health issue")).
		WithRemedy("Fix what AWS reports:", remedy.Command(append(describe, "--query", "addon.health")...))
	for _, issue := range got.Issues {
		d.WithDetails(issue.Code + ": " + issue.Message)
	}
	isOther := func(issue evidence.AddonIssue) bool { return issue.Code != "InsufficientNumberOfReplicas" }
	onlyLacksReplicas := got.Status == "DEGRADED" && len(got.Issues) > 0 && !slices.ContainsFunc(got.Issues, isOther)
	if onlyLacksReplicas && !in.Overdue(got.Modified) {
		// The pods of a new add-on may be waiting for nodes.
		return in.WithGrace(d, got.Modified, finding.AddonInProgress)
	}
	return d
}

// addonDiffers reports where AWS differs from state in an add-on's version, role, pod identities or configuration. It
// returns nil if they agree.
func addonDiffers(in checks.Input, want evidence.AddonSpec, got *evidence.AddonSpec) *finding.Draft {
	var parts, details []string
	compare := func(part, inState, inAWS string) {
		if inState != inAWS {
			parts = append(parts, part)
			details = append(details, "State has "+cmp.Or(inState, "no "+part)+", and AWS has "+cmp.Or(inAWS, "no "+part)+".")
		}
	}
	compare("version", want.Version, got.Version)
	compare("role", want.Role, got.Role)
	if want.Identities != nil && got.Identities != nil {
		compare("pod identities", prose.Count(*want.Identities, "association"), prose.Count(*got.Identities, "association"))
	}
	values := drift.Values(want.Configuration, got.Configuration)
	if len(values) > 0 {
		parts = append(parts, "configuration")
	}
	if len(parts) == 0 {
		return nil
	}
	d := finding.AddonDiffers.New("AWS and Terraform disagree on the %s of add-on %s", strings.Join(parts, " and "), want.Name).
		WithDetails(details...).
		WithRemedy("An apply restores what the resource sets. If it sets no version or configuration, the apply keeps AWS's:",
			remedy.Apply(in.Terraform()))
	// State marks configuration_values as sensitive as a whole, so even a key that only AWS has may be a secret.
	if !want.Sensitive {
		d.DriftsInValues = true
		d.WithDifferences(values)
	}
	return d
}
