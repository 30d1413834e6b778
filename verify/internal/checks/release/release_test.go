package release_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

const (
	rollBackTo1 = "helm rollback web 1 -n apps --kube-context prod"
	replace     = "terraform apply -replace=helm_release.web"
)

// removeLastValue is the upgrade after Terraform's last value was removed: Helm keeps the old ones.
func removeLastValue(w *et.World) {
	w.Revise("replicas: 2")
	w.App.InState.Values, w.App.InState.Revision = nil, 2
}

func TestValues(t *testing.T) {
	expect.Check(t, "release", []expect.Row{{
		Name: "as Terraform asks",
		Want: expect.Findings{expect.Pass("deployed").On("apps/web").Located("infra/main.tf", 1)},
	}, {
		Name:  "no state to compare with",
		Given: func(w *et.World) { w.App.InState, w.App.Render.Skipped = nil, "there is no state" },
		Want:  expect.Findings{expect.Pass("deployed").Says("no state")},
	}, {
		Name:  "the last value was removed",
		Given: removeLastValue,
		Want:  expect.Findings{expect.Fail("values-carried-over").At("replicas").Says("reset_values").Command(replace)},
	}, {
		Name: "the last value was removed, in a VCS workspace, from a release with a volume claim",
		Given: func(w *et.World) {
			w.Upgrade(w.App, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}`)
			w.App.InState.Values, w.Run.Workspace.VCS = nil, true
		},
		Want: expect.Findings{expect.Fail("values-carried-over").
			Says(`"replace-addrs":["helm_release.web"]`, "$TFE_TOKEN", "PersistentVolumeClaim/apps/data with its data")},
	}, {
		Name: "the last value was removed, with reset_values",
		Given: func(w *et.World) {
			removeLastValue(w)
			w.App.InState.ResetValues, w.App.Newest().Values = true, nil
		},
		Want: expect.Findings{expect.Pass("deployed")},
	}, {
		Name:  "upgraded by hand",
		Given: func(w *et.World) { w.Revise("replicas: 5") },
		Want:  expect.Findings{expect.Fail("upgraded-by-hand").At("replicas").Shows("2", "5").Command(rollBackTo1)},
	}, {
		Name: "upgraded by hand, and state was refreshed since",
		Given: func(w *et.World) {
			w.App.InState.Revision = w.Revise("replicas: 5").Number
		},
		Want: expect.Findings{expect.Fail("upgraded-by-hand").Command(rollBackTo1)},
	}, {
		Name:  "upgraded by hand to the same values",
		Given: func(w *et.World) { w.Revise("replicas: 2") },
		Want:  expect.Findings{expect.Pass("deployed").Says("outside Terraform")},
	}, {
		Name: "rolled back by hand",
		Given: func(w *et.World) {
			w.App.InState.Values = w.Revise("replicas: 3").Values
			w.Revise("replicas: 2").Description = "Rollback to 1"
		},
		Want: expect.Findings{expect.Fail("rolled-back").Command("helm rollback web 2 -n apps --kube-context prod")},
	}, {
		Name:  "state has values that Helm never got",
		Given: func(w *et.World) { w.App.InState.Values = et.YAML("replicas: 3") },
		Want:  expect.Findings{expect.Fail("values-differ").At("replicas").Command(replace)},
	}, {
		Name:  "an extra value",
		Given: func(w *et.World) { w.App.Newest().Values = et.YAML("{replicas: 2, debug: true}") },
		Want:  expect.Findings{expect.Fail("values-differ").At("debug")},
	}, {
		Name: "an extra value, with set_wo",
		Given: func(w *et.World) {
			w.App.Newest().Values, w.App.InState.WriteOnly = et.YAML("{replicas: 2, debug: true}"), true
		},
		Want: expect.Findings{expect.Pass("deployed").Says("set_wo")},
	}, {
		Name: "an extra value, with reuse_values",
		Given: func(w *et.World) {
			w.App.Newest().Values, w.App.InState.ReuseValues = et.YAML("{replicas: 2, debug: true}"), true
		},
		Want: expect.Findings{expect.Pass("deployed").Says("reuse_values")},
	}, {
		Name:  "values that cannot be merged",
		Given: func(w *et.World) { w.App.InState.ValuesProblem = &evidence.Problem{Summary: "Bad YAML"} },
		Want:  expect.Findings{expect.Unknown("unreadable").Says("Bad YAML")},
	}})
}

func TestChart(t *testing.T) {
	expect.Check(t, "release", []expect.Row{{
		Name:  "another version",
		Given: func(w *et.World) { w.App.InState.Version = "2.0.0" },
		Want:  expect.Findings{expect.Fail("wrong-chart-version").Says("web 2.0.0").Command("terraform apply")},
	}, {
		Name:  "a version within the constraint",
		Given: func(w *et.World) { w.App.InState.Version = "~1.0" },
		Want:  expect.Findings{expect.Pass("deployed")},
	}, {
		Name:  "a refresh copied the cluster's version into state",
		Given: func(w *et.World) { w.App.Block.Version = "2.0.0" },
		Want:  expect.Findings{expect.Fail("wrong-chart-version").Says("web 2.0.0")},
	}, {
		Name:  "the chart in git has another version",
		Given: func(w *et.World) { w.App.Render = evidence.Render{Origin: evidence.FromGit, ChartVersion: "1.1.0"} },
		Want:  expect.Findings{expect.Fail("wrong-chart-version").Says("web 1.1.0")},
	}, {
		Name:  "another chart",
		Given: func(w *et.World) { w.App.Newest().Chart = "nginx" },
		Want:  expect.Findings{expect.Fail("wrong-chart-version").Says("nginx")},
	}})
}

func TestStatus(t *testing.T) {
	expect.Check(t, "release", []expect.Row{{
		Name:  "no record",
		Given: func(w *et.World) { w.App.Revisions = nil },
		Want:  expect.Findings{expect.Fail("release-missing").Command("terraform apply")},
	}, {
		Name: "failed",
		Given: func(w *et.World) {
			revision := w.Revise("replicas: 2")
			revision.Status, revision.Description = "failed", "context deadline exceeded"
		},
		Want: expect.Findings{expect.Fail("release-failed").Says("context deadline exceeded")},
	}, {
		Name: "pending, within three timeouts",
		Given: func(w *et.World) {
			w.Revise("replicas: 2").Status = "pending-upgrade"
			w.App.InState.Timeout = 10 * time.Minute
		},
		Want: expect.Findings{expect.Pending("release-in-progress")},
	}, {
		Name:  "pending for longer",
		Given: func(w *et.World) { w.Revise("replicas: 2").Status = "pending-upgrade" },
		Want:  expect.Findings{expect.Fail("release-stuck").Command(rollBackTo1)},
	}, {
		Name:  "a first install that never ended",
		Given: func(w *et.World) { w.App.Newest().Status = "pending-install" },
		Want:  expect.Findings{expect.Fail("release-stuck").Command("helm uninstall web -n apps --kube-context prod")},
	}, {
		Name: "an atomic upgrade failed and was rolled back",
		Given: func(w *et.World) {
			failed := w.Revise("replicas: 9")
			w.Revise("replicas: 2").Description = "Rollback to 1"
			failed.Status = "failed"
		},
		Want: expect.Findings{expect.Pass("deployed"), expect.Warn("upgrade-reverted").Says("Revision 2 failed")},
	}, {
		Name:  "tainted",
		Given: func(w *et.World) { w.App.InState.Tainted = true },
		Want: expect.Findings{
			expect.Pass("deployed"), expect.Warn("release-tainted").Command("terraform untaint helm_release.web"),
		},
	}, {
		Name:  "tainted, in a root of OpenTofu's",
		Given: func(w *et.World) { w.App.InState.Tainted, w.Configuration.OpenTofu = true, true },
		Want:  expect.Findings{expect.Pass("deployed"), expect.Warn("release-tainted").Command("tofu untaint helm_release.web")},
	}})
}

func TestWhatWasRead(t *testing.T) {
	expect.Check(t, "release", []expect.Row{{
		Name:  "the state cannot be read",
		Given: func(w *et.World) { w.State.Problem, w.Releases = et.Forbidden("the state"), nil },
		Want:  expect.Findings{expect.Unknown("unreadable")},
	}, {
		Name: "the workspace cannot be read, which the run check reports",
		Given: func(w *et.World) {
			w.Run.Problem = et.Forbidden("the workspace")
			w.State.Problem, w.Releases = w.Run.Problem, nil
		},
		Want: expect.Findings{expect.Skipped("skipped")},
	}, {
		Name:  "Helm's records cannot be read",
		Given: func(w *et.World) { w.App.Problem = et.Forbidden("secrets") },
		Want:  expect.Findings{expect.Unknown("unreadable").On("apps/web")},
	}, {
		Name: "an unreachable cluster is reported once",
		Given: func(w *et.World) {
			w.Cluster.Problem = et.Forbidden("the cluster")
			w.App.Problem, w.Install("other").Problem = w.Cluster.Problem, w.Cluster.Problem
		},
		Want: expect.Findings{expect.Unknown("unreadable").On("")},
	}, {
		Name:  "an empty state",
		Given: func(w *et.World) { w.Releases = nil },
		Want:  expect.Findings{expect.Unknown("nothing-verified")},
	}, {
		Name: "a state with only node groups",
		Given: func(w *et.World) {
			w.Releases = nil
			w.AddNodeGroup()
		},
		Want: expect.Findings{expect.Skipped("skipped")},
	}, {
		Name:  "a pattern that matches nothing",
		Given: func(w *et.World) { w.Unmatched = []string{"apps/typo"} },
		Want:  expect.Findings{expect.Pass("deployed"), expect.Unknown("nothing-verified").Says("apps/typo")},
	}, {
		Name:  "resources that no check covers",
		Given: func(w *et.World) { w.State.Unverified = []string{"kubectl_manifest.pool"} },
		Want:  expect.Findings{expect.Pass("deployed"), expect.Skipped("not-verified").Says("kubectl_manifest.pool")},
	}})
}
