//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// TestCorpus takes each chart in $CHARTS, by default our own, through Terraform. NAME.yaml beside
// a chart's directory holds the values that it needs.
func TestCorpus(t *testing.T) {
	t.Parallel()
	for _, chart := range lab.CorpusCharts(t) {
		t.Run(filepath.Base(chart), func(t *testing.T) {
			s := deployCorpusChart(t, chart, chart+".yaml")
			// No container runs in the lab, so a chart's own API never becomes available.
			if s.Kubectl("get", "apiservices", "-l", "app.kubernetes.io/managed-by=Helm", "-o", "name") != "" {
				rule := "ignore: [{object: APIService/*, code: object-not-ready, reason: nothing serves it}]"
				s.Env["ROLLCALL_CONFIG"] = s.File("corpus.yaml", rule)
			}
			healthy := s.Chain().Is(0)
			edits := editEverything(s)
			s.HCP.ForgetRequests()
			expectEdits(t, s.Chain("--timeout", "0"), edits)
			t.Logf("%s; %s; no alarm; %d hand edits found", healthy.Finding("deployed").Summary, healthy.Finding("in-sync").Summary, len(edits))
		})
	}
}

func deployCorpusChart(t *testing.T, chart, valuesFile string) *lab.Scenario {
	// Real charts register webhooks and APIs with nothing behind them, so each gets its own cluster.
	s := alone(t, "corpus")
	s.Objects(lab.WorkerNode("control-plane", `node-role.kubernetes.io/control-plane: "",`))
	lab.Must(t, os.CopyFS(filepath.Join(s.Checkout, "charts", "real"), os.DirFS(chart)))
	values, _ := os.ReadFile(valuesFile)
	root := strings.Replace(lab.Release(`values = [file("values.yaml")]`)["infra/main.tf"], "charts/app", "charts/real", 1)
	s.Deploy(lab.Files{"infra/main.tf": root, "infra/values.yaml": string(values) + "\n"})
	lab.Must(t, s.Cluster.GiveAddresses(s.Namespace))
	return s
}

// editEverything makes a change and an addition in each object where it knows how, and returns
// them as "OBJECT PATH".
func editEverything(s *lab.Scenario) (edits []string) {
	var list struct{ Items []map[string]any }
	kinds := "deployments,statefulsets,daemonsets,services,configmaps,serviceaccounts,roles,clusterroles"
	lab.Must(s, json.Unmarshal([]byte(s.Kubectl("get", kinds, "--all-namespaces", "-l", "app.kubernetes.io/managed-by=Helm", "-o", "json")), &list))
	for _, body := range list.Items {
		ref := evidence.Ref{Kind: nested.String(body, "kind"), Namespace: nested.String(body, "metadata", "namespace"), Name: nested.String(body, "metadata", "name")}
		if nested.Value(body, "metadata", "annotations", "meta.helm.sh/release-name") == nil {
			continue
		}
		var operations []string
		edit := func(op, pointer, value, path string) {
			operations = append(operations, fmt.Sprintf(`{"op":%q,"path":%q,"value":%s}`, op, pointer, value))
			edits = append(edits, ref.String()+" "+path)
		}
		switch containers := nested.List(evidence.PodSpec(body), "containers"); {
		case len(containers) > 0:
			edit("replace", "/spec/template/spec/containers/0/image", `"by-hand"`, "spec.template.spec.containers[name="+nested.String(containers[0], "name")+"].image")
			edit("add", "/spec/template/spec/hostname", `"by-hand"`, "spec.template.spec.hostname")
		case ref.Kind == "Service":
			edit("add", "/spec/sessionAffinity", `"ClientIP"`, "spec.sessionAffinity")
		case ref.Kind == "ConfigMap" && body["data"] != nil:
			edit("add", "/data/by-hand", `"x"`, "data.by-hand")
		case body["rules"] != nil && body["aggregationRule"] == nil:
			edit("add", "/rules/0/verbs/0", `"escalate"`, "rules[0].verbs[0]")
		default:
			edit("add", "/metadata/labels/by-hand", `"x"`, "metadata.labels.by-hand")
		}
		s.Kubectl(append(patch(ref.Resource(), "["+strings.Join(operations, ",")+"]"), "-n", ref.Namespace)...)
	}
	return edits
}

// expectEdits requires that the live check reports the edits, and nothing else.
func expectEdits(t *testing.T, result lab.Result, edits []string) {
	var found []string
	for _, f := range result.Report.Findings.Where(func(f verify.Finding) bool { return f.Check == "live" }) {
		for _, change := range f.Changes {
			found = append(found, f.Object+" "+change.Path)
		}
	}
	slices.Sort(found)
	if slices.Sort(edits); len(edits) == 0 || !slices.Equal(found, edits) {
		t.Fatalf("found\n%s\nwant\n%s", strings.Join(found, "\n"), strings.Join(edits, "\n"))
	}
}
