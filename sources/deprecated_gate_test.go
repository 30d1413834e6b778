package sources_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/lab"
	"github.com/rollcall/rollcall/internal/lab/standin"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

func TestTheReleasedNamesRunAGate(t *testing.T) {
	w := lab.NewWorld(t)
	merged := w.Merge("root", lab.Files{"infra/main.tf": "#", "infra/.rollcall.yaml": "version: 1"})
	open := w.GitHub.AddPull(standin.Pull{Files: []string{"infra/main.tf"}})
	w.Env["GITHUB_EVENT_PATH"] = w.File("event.json", `{"pull_request": {"number": 2, "head": {"sha": "stale"}}}`)
	for name, value := range w.Env {
		t.Setenv(name, value)
	}
	ctx, github := t.Context(), &reporters.GitHub{Name: "prod"}

	if first, err := github.Begin(ctx, merged.Merged); !first || err != nil {
		t.Fatalf("Begin gave %t, %v", first, err)
	}
	report := verify.Report{Name: "prod", Commit: merged.Merged, Verdict: verify.Fail, Findings: verify.Findings{
		{Check: "live", Verdict: verify.Fail, Summary: "A field was changed"},
	}}
	lab.Must(t, github.Publish(ctx, report, evidence.Lineage{}, time.Now()))
	if comments := w.GitHub.CommentsOn(merged.Number); len(comments) != 1 {
		t.Errorf("the comments are %+v", comments)
	}

	base, err := sources.OpenBase(ctx, sources.Options{Dir: filepath.Join(w.Checkout, "infra"), Repo: w.Origin}, nil)
	lab.Must(t, err)
	defer base.Close()
	if data, file, err := base.Config(""); string(data) != "version: 1" || file != "infra/.rollcall.yaml on main" {
		t.Errorf("Config gave %q, %q, %v", data, file, err)
	}
	if pulls, err := base.Proposals(ctx); len(pulls) != 1 || pulls[0].Number != open.Number {
		t.Errorf("Proposals gave %+v, %v", pulls, err)
	}
	if commit := sources.EventCommit(); commit != "stale" {
		t.Errorf("EventCommit gave %q", commit)
	}
	deployment := base.Follow(ctx, base.Watch(nil), "prod")
	pull, err := sources.ReadProposal(ctx, nil, 0)
	lab.Must(t, err)
	pull.Affected, err = base.Affects(ctx, pull.Number, deployment.Watched)
	lab.Must(t, err)
	decision := verify.Gate(deployment, pull, verify.Policy{Name: "prod"})
	lab.Must(t, github.PostGate(ctx, reporters.GateStatus{}, decision, deployment.Watched))
	status := w.GitHub.Status(open.Head, "rollcall/gate/prod")
	if !strings.HasPrefix(status.Description, "Deploy failed") {
		t.Errorf("the gate is %+v", status)
	}

	current, err := github.ReadGate(ctx, open.Head)
	lab.Must(t, err)
	affected, known := current.Affected(deployment.Watched)
	changes := github.Changes(current, decision, deployment.Watched)
	if !current.Posted() || !current.Closed() || !affected || !known || changes {
		t.Errorf("the gate reads back as %+v", current)
	}
}
