package sources_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/cmd/enginetest"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/test/lab"
)

var deployment = evidence.Ref{Group: "apps", Kind: "Deployment", Namespace: "platform", Name: "metrics"}

func open(t *testing.T, recording string) (*lab.World, *sources.Reader) {
	t.Parallel()
	w := lab.NewWorld(t)
	w.Replay(recording)
	w.Dir = filepath.Join(w.Checkout, "infra")
	reader, err := sources.Open(enginetest.NewRequest(w).Sources)
	lab.Must(t, err)
	t.Cleanup(reader.Close)
	return w, reader
}

func path(part string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.Contains(r.URL.Path, part) }
}

func TestALaterReadLeavesASnapshotAsItWas(t *testing.T) {
	w, reader := open(t, "incident-2-removed")
	first := reader.Read(t.Context(), sources.Snapshot{}, evidence.Everything())
	w.Restore("incident-3-cured")
	second := reader.Read(t.Context(), first, evidence.Scope{})
	w.Proxies["kube"].Inject("500", 0, -1)
	third := reader.Read(t.Context(), second, evidence.Everything())

	for revision, snapshot := range map[int]sources.Snapshot{2: first, 3: second} {
		ev := snapshot.Evidence()
		if release := ev.Releases[0]; release.Problem != nil || ev.Clusters[0].Problem != nil || release.Newest().Number != revision {
			t.Errorf("the snapshot of revision %d now has %+v", revision, release)
		}
	}
	if ev := third.Evidence(); ev.Releases[0].Problem == nil || ev.Releases[0].Cluster != ev.Clusters[0] {
		t.Errorf("an unreachable cluster gave %+v", ev.Releases[0])
	}
}

func TestTheScopeSaysWhatIsReadAgain(t *testing.T) {
	w, reader := open(t, "incident-3-cured")
	first := reader.Read(t.Context(), sources.Snapshot{}, evidence.Everything())
	for name, c := range map[string]struct {
		scope         evidence.Scope
		objects, runs int
	}{
		"nothing":      {evidence.Scope{}, 0, 0},
		"the runs":     {evidence.Scope{Runs: true}, 0, 1},
		"the release":  {evidence.Scope{Units: []string{"platform/metrics"}}, 1, 0},
		"another unit": {evidence.Scope{Units: []string{"platform/other"}}, 0, 0},
		"everything":   {evidence.Everything(), 1, 1},
	} {
		w.Proxies["kube"].InjectAt("", path("/deployments"))
		w.Proxies["hcp"].InjectAt("", path("/runs"))
		ev := reader.Read(t.Context(), first, c.scope).Evidence()
		objects, _ := w.Proxies["kube"].Counts()
		runs, _ := w.Proxies["hcp"].Counts()
		if objects != c.objects || runs != c.runs {
			t.Errorf("%s: the Deployment was read %d times and the runs %d", name, objects, runs)
		}
		if release := ev.Releases[0]; release.Live[deployment].Body == nil || release.Block == nil || len(ev.Run.Runs) != 1 {
			t.Errorf("%s: evidence was lost: %+v", name, release)
		}
	}
}

func TestWhatWasNotReadIsNotAbsent(t *testing.T) {
	w, reader := open(t, "incident-3-cured")
	ev := reader.Read(t.Context(), sources.Snapshot{}, evidence.Everything()).Evidence()
	// The Deployment has its declared size, and this revision removed a toleration.
	if live := ev.Releases[0].Live[deployment]; live.Autoscaler.Done || live.Workload.Events.Done || !ev.Clusters[0].Nodes.Done {
		t.Errorf("got %+v in %+v", live, ev.Clusters[0])
	}
	w.Proxies["kube"].InjectAt("403", path("/nodes"))
	ev = reader.Read(t.Context(), sources.Snapshot{}, evidence.Everything()).Evidence()
	if nodes := ev.Clusters[0].Nodes; nodes.Done || nodes.Problem == nil {
		t.Errorf("Nodes that may not be listed are %+v", nodes)
	}
}

func TestLocatingReadsNoCluster(t *testing.T) {
	w, reader := open(t, "incident-3-cured")
	located := reader.Locate(t.Context(), sources.Snapshot{})
	commit, branch, found := located.Commit()
	if requests, _ := w.Proxies["kube"].Counts(); !found || commit != w.Git("rev-parse", "HEAD") || branch != "main" || requests > 0 {
		t.Errorf("got %s on %s, after %d requests to the cluster", commit, branch, requests)
	}
	asked, _ := w.Proxies["git"].Counts()
	ev := reader.Read(t.Context(), located, evidence.Scope{}).Evidence()
	if now, _ := w.Proxies["git"].Counts(); now != asked || len(ev.Releases) != 1 || len(ev.Run.Runs) != 1 {
		t.Errorf("git was asked %d more times, and gave %+v", now-asked, ev)
	}
}
