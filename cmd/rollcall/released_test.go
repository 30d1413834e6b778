package main

import (
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

func TestTheReleasedConfigurationIsReadWhole(t *testing.T) {
	data := []byte(read(t, "testdata/released/version1.yaml"))
	got, err := config.Defaults(config.Verify).WithFile(filepath.Join("infra", config.FileName), data, config.TrustedFile)
	lab.Must(t, err)
	wantSources := sources.Options{
		Workspace: "acme/prod", Address: "https://tfe.example.test", AddressInRepository: true, Run: "run-1", State: "-",
		Commit: "v1.2.3", PullRequest: 7, Repo: "upstream", Branch: "live", NeedsCommit: true,
		Kubeconfig: filepath.Join("infra", "kube", "config"), Context: "prod", Contexts: map[string]string{"west": "prod-west"},
		Releases: []string{"kube-system/*", "apps/web"}, PullCharts: true, FetchModules: true, AWS: true,
		RancherKubeconfig: "/etc/rancher.yaml", RancherContext: "rancher", RancherCluster: "production",
	}
	wantPolicy := verify.Policy{
		Name: "eu/prod", Strict: true, ReportOnly: true, OnlySomeReleases: true, ExpectRollout: []string{"apps/web"},
		NodeGrace: 20 * time.Minute, Settle: 30 * time.Second, GateGrace: 15 * time.Minute, WarnOnly: []verify.Check{"nodes"},
		Ignore: []verify.IgnoreRule{{
			Line: 37, Object: "Deployment/apps/web", Release: "apps/*", Manager: "kubectl*", Code: "field-added",
			Path:   fieldpath.MustParse("spec.template.spec.containers[name=app].env[name=DEBUG]"),
			Reason: "Tracing a fault", Expires: time.Date(2027, time.February, 1, 0, 0, 0, 0, time.UTC),
		}},
	}
	for name, pair := range map[string][2]any{
		"sources": {got.Sources, wantSources},
		"policy":  {got.Policy, wantPolicy},
		"the rest": {
			[]any{got.CAFile, got.Timeout, got.RequestTimeout, got.Format, got.Outputs, got.GitHub, got.Verbose, got.GatePaths},
			[]any{
				filepath.Join("infra", "ca.pem"), 10 * time.Minute, 45 * time.Second, "json",
				[]string{"junit=report.xml"}, true, true, []string{"env/prod.tfvars"},
			},
		},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %+v, want %+v", name, pair[0], pair[1])
		}
	}
}
