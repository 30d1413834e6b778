package live_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestAddonsThatCannotBeSeen(t *testing.T) {
	alone := func(change func(*evidence.Unit)) func(*et.World) {
		return func(w *et.World) { change(w.InstallAddon()) }
	}
	besideRelease := func(change func(*evidence.Unit)) func(*et.World) {
		return func(w *et.World) {
			change(w.InstallAddon())
			w.Install("web", et.WebYAML)
		}
	}
	denial := &evidence.Problem{Summary: "No right", Hint: "Add this rule", Denied: &evidence.Permission{Group: "apps", Resource: "daemonsets"}}
	refused := func(unit *evidence.Unit) { unit.Addon.Problems = []*evidence.Problem{denial} }
	elsewhere := func(unit *evidence.Unit) {
		unit.Addon.WrongCluster = &evidence.ClusterMismatch{Reason: evidence.NoKubeContext}
	}
	notFound := expect.Warn("addon-not-verified").Says("No object of add-on web")
	rightMissing, nothing := expect.Unknown("right-missing").On(et.AddonAddress), expect.Unknown("nothing-verified")
	expect.Alarms(t, []expect.Row{
		{Name: "no object", Given: besideRelease(func(*evidence.Unit) {}), Want: expect.Findings{notFound}},
		{Name: "no object, and nothing else", Given: alone(func(*evidence.Unit) {}), Want: expect.Findings{notFound, nothing}},
		{Name: "no right", Given: besideRelease(refused), Want: expect.Findings{rightMissing}},
		{Name: "no right, and nothing else", Given: alone(refused), Want: expect.Findings{rightMissing, nothing}},
		{
			Name:  "another cluster",
			Given: besideRelease(elsewhere),
			Want:  expect.Findings{expect.Warn("addon-not-verified").Says("EKS cluster prod was not found")},
		},
		{
			Name: "another cluster, and nothing else", Given: alone(elsewhere),
			Want: expect.Findings{expect.Unknown("wrong-cluster").Says("contexts: {prod:")},
		},
		{
			Name: "no right to its pods", Want: expect.Findings{rightMissing},
			Given: func(w *et.World) { w.InstallAddon(addonYAML).Live[addonRef].Workload.Problem = denial },
		},
		{
			Name: "a list that failed", Want: expect.Findings{expect.Unknown("unreadable")},
			Given: besideRelease(func(unit *evidence.Unit) { unit.Addon.Problems = []*evidence.Problem{{Summary: "Timeout"}} }),
		},
		{
			Name: "attributes of an unknown shape", Want: expect.Findings{expect.Unknown("unreadable").On(et.AddonAddress)},
			Given: besideRelease(func(unit *evidence.Unit) { unit.Cluster, unit.Problem = nil, &evidence.Problem{Summary: "Odd"} }),
		},
	})
}
