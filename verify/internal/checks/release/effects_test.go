package release_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestWhatBecameOfTheCommit(t *testing.T) {
	bump := func(held bool) func(*et.World) {
		return func(w *et.World) {
			w.Declare(w.App).Changes = []evidence.Change{{InState: held, Mismatch: evidence.Mismatch{
				Field: evidence.Field{Argument: "version"}, Want: "2.0.0", Got: "1.0.0", Ignored: true,
			}}}
		}
	}
	expect.Check(t, "release", []expect.Row{{
		Name:  "ignore_changes swallowed it",
		Given: bump(false),
		Want:  expect.Findings{expect.Pass("deployed"), expect.Warn("change-had-no-effect").Says("ignore_changes", "2.0.0")},
	}, {
		Name:  "the release was replaced, so ignore_changes did not matter",
		Given: bump(true),
		Want:  expect.Findings{expect.Pass("deployed")},
	}, {
		Name: "a release was left behind",
		Given: func(w *et.World) {
			w.Configuration.Orphans = []evidence.Orphan{{
				Release: &evidence.Release{Namespace: "apps", Name: "old", Cluster: w.Cluster},
				Address: "helm_release.old", DroppedBy: et.Earlier,
			}}
		},
		Want: expect.Findings{expect.Pass("deployed"), expect.Warn("release-orphaned").On("apps/old").Says("helm uninstall old")},
	}})
}
