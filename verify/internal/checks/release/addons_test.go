package release_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// addonInAWS installs an add-on that AWS has as state does, but for a change to either.
func addonInAWS(change func(state, aws *evidence.AddonSpec)) func(*et.World) {
	return func(w *et.World) {
		unit := w.InstallAddon(et.WebYAML)
		aws := unit.Addon.Terraform
		aws.Status, aws.Modified = "ACTIVE", et.Ago(time.Minute)
		change(&unit.Addon.Terraform, &aws)
		unit.Addon.AWS = evidence.Found(&aws)
		unit.Inputs.Values = []map[string]any{unit.Addon.Terraform.Configuration, aws.Configuration}
	}
}

func TestAddonsInAWS(t *testing.T) {
	reports := func(status string, issues ...evidence.AddonIssue) func(*et.World) {
		return addonInAWS(func(_, aws *evidence.AddonSpec) { aws.Status, aws.Issues = status, issues })
	}
	fewReplicas := evidence.AddonIssue{Code: "InsufficientNumberOfReplicas", Message: "pods are unscheduled"}
	configured := func(inState, inAWS string, sensitive bool) func(*et.World) {
		return addonInAWS(func(state, aws *evidence.AddonSpec) {
			state.Configuration, aws.Configuration, state.Sensitive = et.YAML(inState), et.YAML(inAWS), sensitive
		})
	}
	patient := verify.Policy{NodeGrace: 15 * time.Minute}
	expect.Check(t, "release", []expect.Row{
		{
			Name:  "active",
			Given: reports("ACTIVE"),
			Want:  expect.Findings{expect.Pass("addon-active").On(et.AddonAddress), expect.Skipped("skipped")},
		},
	})
	expect.Alarms(t, []expect.Row{{
		Name: "AWS was not asked", Given: func(w *et.World) { w.InstallAddon(et.WebYAML) },
	}, {
		Name: "updating", Want: expect.Findings{expect.Pending("addon-in-progress")},
		Given: addonInAWS(func(_, aws *evidence.AddonSpec) { aws.Status, aws.Version = "UPDATING", "v1" }),
	}, {
		Name: "a failed update", Given: reports("UPDATE_FAILED", evidence.AddonIssue{Code: "ConfigurationConflict", Message: "image"}),
		Want: expect.Findings{expect.Fail("addon-unhealthy").Says("ConfigurationConflict: image", "describe-addon")}, Policy: patient,
	}, {
		Name: "being deleted", Given: reports("DELETING"), Want: expect.Findings{expect.Fail("addon-unhealthy")},
	}, {
		Name: "new, and short of pods", Given: reports("DEGRADED", fewReplicas), Policy: patient,
		Want: expect.Findings{expect.Pending("addon-in-progress")},
	}, {
		Name: "short of pods for too long", Given: reports("DEGRADED", fewReplicas), Want: expect.Findings{expect.Fail("addon-unhealthy")},
	}, {
		Name:  "another version and role",
		Want:  expect.Findings{expect.Fail("addon-differs").Says("version and role", "State has v2, and AWS has v1", "no role")},
		Given: addonInAWS(func(_, aws *evidence.AddonSpec) { aws.Version, aws.Role = "v1", "arn:role" }),
	}, {
		Name: "a lost pod identity", Want: expect.Findings{expect.Fail("addon-differs").Says("0 associations")},
		Given: addonInAWS(func(state, aws *evidence.AddonSpec) { state.PodIdentityCount, aws.PodIdentityCount = new(1), new(0) }),
	}, {
		Name:  "a pod identity that the provider cannot see",
		Given: addonInAWS(func(_, aws *evidence.AddonSpec) { aws.PodIdentityCount = new(1) }),
	}, {
		Name:  "no configuration, spelled two ways",
		Given: addonInAWS(func(_, aws *evidence.AddonSpec) { aws.Configuration = map[string]any{} }),
	}, {
		Name: "other values", Given: configured("replicaCount: 2", "replicaCount: 3", false),
		Want: expect.Findings{expect.Fail("addon-differs").At("replicaCount").Shows("2", "3")},
	}, {
		Name: "other values, which are sensitive", Given: configured("a: 1", "{a: 1, pin: 4711}", true),
		Want: expect.Findings{expect.Fail("addon-differs").Omits("4711")},
	}, {
		Name: "missing", Want: expect.Findings{expect.Fail("addon-missing")},
		Given: func(w *et.World) { w.InstallAddon().Addon.AWS.Done = true },
	}})
}

func TestAddonsThatAWSDoesNotDescribe(t *testing.T) {
	expect.Alarms(t, []expect.Row{{
		Name: "no right in AWS", Want: expect.Findings{expect.Warn("addon-not-verified").Says("Grant the right")},
		Given: func(w *et.World) {
			addon := w.InstallAddon(et.WebYAML).Addon
			addon.AWS.Problem, addon.AWSDenied = et.Forbidden("add-ons"), true
		},
	}, {
		Name: "AWS is down", Want: expect.Findings{expect.Unknown("unreadable")},
		Given: func(w *et.World) {
			w.InstallAddon(et.WebYAML).Addon.AWS.Problem = &evidence.Problem{Summary: "Timeout"}
		},
	}})
}
