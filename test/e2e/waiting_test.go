//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/enginetest"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// endsAfter makes a change once a wait's watches have begun. The wait must then reach a verdict
// within a few polls, and so long before it would ask the cluster afresh.
func endsAfter(t *testing.T, request enginetest.Request, want verify.Verdict, change func()) {
	t.Helper()
	const changeAt, lastPoll = 2, 12
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	waits := 0
	request.Timeout = 10 * time.Minute
	request.OnWait = func(pending verify.Findings) {
		waits++
		switch waits {
		case changeAt:
			change()
		case lastPoll:
			t.Errorf("it is still waiting: %s", pending[0].Summary)
			cancel()
		}
	}
	report, err := enginetest.Run(ctx, request)
	if ctx.Err() == nil && (err != nil || report.Verdict != want || waits < changeAt) {
		t.Errorf("after %d waits: %v, %+v", waits, err, report)
	}
}

func TestAWaitEndsWhenHelmDoes(t *testing.T) {
	t.Parallel()
	for _, verbs := range []string{"get, list, watch", "get, list"} {
		t.Run(verbs, func(t *testing.T) {
			s := scenario(t)
			install := s.Command(s.Path(lab.Helm3), "install", "app", s.ChartOf(workload("Deployment", "web", "", "")),
				"-n", s.Namespace, "--kubeconfig", cluster.Admin, "--disable-openapi-validation", "--wait", "--set", "fate=unready")
			lab.Must(t, install.Start())
			t.Cleanup(func() { _ = install.Process.Kill() })
			await(s, "deployment/web", "jsonpath={.status.replicas}=1")
			request, _ := tenantRequest(s, verbs)
			endsAfter(t, request, verify.Pass, func() {
				setFate(s, "web", "ready")
				lab.Must(t, install.Wait())
			})
		})
	}
}

func TestAWaitFollowsWhatIsReplaced(t *testing.T) {
	t.Parallel()
	template := workload("Deployment", "web", "", "")
	for name, c := range map[string]struct {
		verbs string
		// watchable names the one resource that may be watched, if verbs allow none.
		watchable string
		reinstall bool
	}{
		"an upgrade":                         {verbs: "get, list, watch"},
		"an upgrade, with no watch":          {verbs: "get, list"},
		"an upgrade, with only some watched": {verbs: "get, list", watchable: "secrets, deployments"},
		"a reinstall":                        {verbs: "get, list, watch", reinstall: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t)
			s.Install(template, "--set", "fate=unready")
			await(s, "deployment/web", "jsonpath={.status.replicas}=1")
			if c.watchable != "" {
				s.Objects(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: watcher},
 rules: [{apiGroups: ["*"], resources: [` + c.watchable + `], verbs: [watch]}]}`)
				s.Kubectl("create", "rolebinding", "watcher", "--role", "watcher", "--user", "tenant-"+s.Namespace)
			}
			request, _ := tenantRequest(s, c.verbs)
			endsAfter(t, request, verify.Pass, func() {
				if c.reinstall {
					s.RunHelm("uninstall", "app")
				}
				s.Install(template, "--set", "fate=ready")
				s.Settle()
			})
		})
	}
}
