package branch_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestBranch(t *testing.T) {
	// offBranch describes a commit that is not on main.
	offBranch := func(where evidence.Branch) func(*et.World) {
		return func(w *et.World) {
			w.Branch = where
			w.Branch.Remote, w.Branch.Name, w.Branch.Commit = "origin", "main", et.Commit
		}
	}
	expect.Check(t, "branch", []expect.Row{{
		Name: "the tip of the branch",
		Want: expect.Findings{expect.Pass("on-branch").On("ccccccc").Says("is the tip of main")},
	}, {
		Name:  "behind the tip",
		Given: func(w *et.World) { w.Branch.Tip = et.Later },
		Want:  expect.Findings{expect.Pass("on-branch").Says("whose tip is fffffff")},
	}, {
		Name:  "in a deployed tag",
		Given: offBranch(evidence.Branch{Tag: "v2"}),
		Want:  expect.Findings{expect.Pass("on-branch").Says("tag v2")},
	}, {
		Name: "in an open pull request",
		Given: offBranch(evidence.Branch{
			PullRequest: &evidence.PullRequest{Number: 7, Open: true, URL: "https://example.test/pull/7"},
			Elsewhere:   []string{"fix"},
		}),
		Want: expect.Findings{expect.Fail("pull-request-open").Says("#7", "on fix", "/pull/7")},
	}, {
		Name:  "in a pull request that landed elsewhere",
		Given: offBranch(evidence.Branch{PullRequest: &evidence.PullRequest{Number: 7}}),
		Want:  expect.Findings{expect.Fail("other-branch").Says("#7")},
	}, {
		Name:  "on another branch",
		Given: offBranch(evidence.Branch{Elsewhere: []string{"fix"}}),
		Want:  expect.Findings{expect.Fail("other-branch").Says("is on fix", "--pr")},
	}, {
		Name:  "dropped by a force-push, though another branch has it",
		Given: offBranch(evidence.Branch{WasThere: "A run took it from there.", Elsewhere: []string{"fix"}}),
		Want:  expect.Findings{expect.Fail("force-pushed").Command("git cherry-pick " + et.Commit)},
	}, {
		Name:  "only in the checkout",
		Given: offBranch(evidence.Branch{Local: true}),
		Want:  expect.Findings{expect.Fail("not-pushed").Says("in this checkout")},
	}, {
		Name:  "nowhere",
		Given: offBranch(evidence.Branch{}),
		Want:  expect.Findings{expect.Fail("not-pushed").Says("No branch of origin")},
	}, {
		Name: "local work that the remote has not seen",
		Given: func(w *et.World) {
			w.Branch.Uncommitted, w.Branch.Unpushed = []string{"infra/a.tf"}, []string{"infra/b.tf"}
		},
		Want: expect.Findings{
			expect.Pass("on-branch"),
			expect.Warn("local-changes").Says("uncommitted", "infra/a.tf"),
			expect.Warn("local-changes").Says("unpushed", "infra/b.tf"),
		},
	}, {
		Name:  "the remote cannot be read",
		Given: func(w *et.World) { w.Branch.Problem = et.Forbidden("origin") },
		Want:  expect.Findings{expect.Unknown("unreadable").Says("Grant the right to read origin")},
	}, {
		Name:  "there is no checkout",
		Given: func(w *et.World) { w.Branch.Skipped = "there is no checkout" },
		Want:  expect.Findings{expect.Skipped("skipped").Says("no checkout")},
	}})
}
