package verify_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

func TestSinceWhenAChangeHasBeenLive(t *testing.T) {
	manifests := func(level, color string) []string {
		return []string{et.WebYAML, et.With(et.SettingsYAML, "data: {level: "+level+", color: "+color+"}")}
	}
	// upgradeAt adds a revision that was stored some minutes ago. The commit, which sets the level debug, landed 30 minutes ago.
	upgradeAt := func(w *et.World, minutes int, level, color string) *evidence.Revision {
		revision := w.Upgrade(w.App, manifests(level, color)...)
		revision.Created = et.Ago(time.Duration(minutes) * time.Minute)
		return revision
	}
	for _, row := range []struct {
		name  string
		given func(*et.World)
		// want has the status, then since and until as REVISION@AGE.
		want string
	}{{
		name:  "later revisions keep it",
		given: func(w *et.World) { upgradeAt(w, 25, "debug", "red"); upgradeAt(w, 15, "debug", "blue") },
		want:  "live 2@25m0s -",
	}, {
		name: "another field has drifted",
		given: func(w *et.World) {
			upgradeAt(w, 25, "debug", "red")
			w.Edit(et.Settings, "kubectl-edit", "data: {color: green}")
		},
		want: "live 2@25m0s -",
	}, {
		name: "it was taken back and made again",
		given: func(w *et.World) {
			upgradeAt(w, 25, "debug", "red")
			upgradeAt(w, 20, "info", "red")
			upgradeAt(w, 15, "debug", "red")
		},
		want: "live 4@15m0s -",
	}, {
		name: "the first try failed",
		given: func(w *et.World) {
			failed := upgradeAt(w, 25, "debug", "red")
			upgradeAt(w, 15, "debug", "red")
			failed.Status = "failed"
		},
		want: "live 3@15m0s -",
	}, {
		name: "a later commit superseded it",
		given: func(w *et.World) {
			upgradeAt(w, 25, "debug", "red")
			upgradeAt(w, 20, "warn", "red")
			upgradeAt(w, 15, "warn", "blue")
			w.App.Configured.Later = et.Later
		},
		want: "superseded 2@25m0s 3@20m0s",
	}, {
		name: "it was superseded before any apply, and an old revision had the same value",
		given: func(w *et.World) {
			upgradeAt(w, 90, "debug", "red")
			upgradeAt(w, 60, "info", "red")
			upgradeAt(w, 15, "warn", "red")
			w.App.Configured.Later = et.Later
		},
		want: "superseded - -",
	}, {
		name: "the revision before it is gone",
		given: func(w *et.World) {
			upgradeAt(w, 25, "debug", "red")
			upgradeAt(w, 15, "debug", "blue")
			w.App.Revisions = []*evidence.Revision{w.App.Revisions[0], w.App.Revisions[2]}
		},
		want: "live - -",
	}, {
		name: "someone put the value back by hand",
		given: func(w *et.World) {
			upgradeAt(w, 25, "debug", "red")
			w.Edit(et.Settings, "kubectl-edit", "data: {level: debug}")
		},
		want: "live - -",
	}, {
		name: "its object was created again",
		given: func(w *et.World) {
			upgradeAt(w, 25, "debug", "red")
			w.Mutate(et.Settings, fmt.Sprintf("metadata: {creationTimestamp: %q}", et.Edited.Format(time.RFC3339)))
		},
		want: "live 0@10m0s -",
	}, {
		name: "someone undid it",
		given: func(w *et.World) {
			upgradeAt(w, 25, "debug", "red")
			w.Edit(et.Settings, "kubectl-edit", "data: {level: info}")
		},
		want: "not-live - -",
	}} {
		t.Run(row.name, func(t *testing.T) {
			w := et.Healthy()
			changing(w, manifests("info", "red"), manifests("debug", "red"))
			row.given(w)
			change := verify.Judge(w.Evidence, verify.Policy{}).Change
			describe := func(m *verify.Moment) string {
				if m == nil {
					return "-"
				}
				return fmt.Sprintf("%d@%s", m.Revision, et.Now.Sub(m.Time))
			}
			release := change.Releases[0]
			if got := release.Status + " " + describe(release.Since) + " " + describe(release.Until); got != row.want {
				t.Errorf("got %q, want %q", got, row.want)
			}
			if isDated := release.Status == "live" && release.Since != nil; change.LiveSince.IsZero() == isDated {
				t.Errorf("the whole change is live since %s", change.LiveSince)
			}
		})
	}
}

func TestAChangeWhosePodsAreNotRolledOutHasNoDateAsAWhole(t *testing.T) {
	w := et.Healthy()
	after := []string{et.With(et.WebYAML, web2), et.SettingsYAML}
	changing(w, []string{et.WebYAML, et.SettingsYAML}, after)
	w.Upgrade(w.App, after...)
	if verify.Judge(w.Evidence, verify.Policy{}).Change.LiveSince.IsZero() {
		t.Fatal("a change that is rolled out has no date")
	}
	et.Outdate(w.Pod(et.Web, 0))
	if report := verify.Judge(w.Evidence, verify.Policy{}); !report.Verdict.Blocks() || !report.Change.LiveSince.IsZero() {
		t.Errorf("the verdict is %s, and the change is live since %s", report.Verdict, report.Change.LiveSince)
	}
}
