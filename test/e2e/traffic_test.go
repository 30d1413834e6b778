//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/cmd/enginetest"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// tenantRequest verifies the scenario's namespace in real time, with some verbs there and no right elsewhere.
func tenantRequest(s *lab.Scenario, verbs string) (enginetest.Request, func() []string) {
	user := "tenant-" + s.Namespace
	s.Grant(user, verbs, s.Namespace)
	kubeconfig, meter := s.Metered(user)
	request := enginetest.NewRequest(s.World)
	request.Sources.Kubeconfig, request.Sources.Releases = kubeconfig, []string{s.Namespace + "/*"}
	request.Sources.Network.Clock = clock.RealClock{}
	return request, func() []string { return meter.Take().URIs }
}

func isWatch(uri string) bool { return strings.Contains(uri, "watch=true") }

func TestAWaitAsksOnlyForWhatItCannotWatch(t *testing.T) {
	t.Parallel()
	for verbs, mayAskFor := range map[string][]string{"get, list, watch": nil, "get, list": {"deployments/web"}} {
		t.Run(verbs, func(t *testing.T) {
			s := scenario(t)
			s.Install(workload("Deployment", "web", "", "")+"---\n"+configMap("app", "  a: b"), "--set", "fate=unready")
			await(s, "deployment/web", "jsonpath={.status.unavailableReplicas}=1")
			request, taken := tenantRequest(s, verbs)
			request.Timeout = 2 * time.Minute
			waits := 0
			request.OnWait = func(verify.Findings) {
				waits++
				switch waits {
				case 2: // the watches have begun
					taken()
				case 3:
					// A slow machine may reach the time at which the pods are due again, or start a watch late.
					asked := slices.DeleteFunc(taken(), func(uri string) bool {
						allowed := func(part string) bool { return strings.Contains(uri, part) }
						return isWatch(uri) || mayAskFor != nil && allowed("/pods") || slices.ContainsFunc(mayAskFor, allowed)
					})
					if len(asked) > 0 {
						t.Errorf("while nothing changed, the wait asked for %q", asked)
					}
					setFate(s, "web", "ready")
				}
			}
			report, err := enginetest.Run(t.Context(), request)
			if err != nil || report.Verdict != verify.Pass || waits < 3 {
				t.Fatalf("after %d waits: %v, %+v", waits, err, report)
			}
			// The pass itself comes from the server.
			last := slices.DeleteFunc(taken(), isWatch)
			for _, part := range []string{"/version", "/secrets?", "/configmaps/app", "/deployments/web", "/pods?"} {
				if !slices.ContainsFunc(last, func(uri string) bool { return strings.Contains(uri, part) }) {
					t.Errorf("%s was not read at the end: %q", part, last)
				}
			}
		})
	}
}

func TestAWatchResumesFromAResult(t *testing.T) {
	s := scenario(t)
	s.Install(workload("Deployment", "web", "", "") + "---\n" + configMap("app", "  a: b"))
	s.Settle()
	request, taken := tenantRequest(s, "get, list, watch")
	verified := func() enginetest.Result {
		return enginetest.Verify(t, request)
	}
	wait := func(result enginetest.Result, limit time.Duration) (string, error) {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		change, err := result.Watch().Wait(ctx)
		return change.Object.String(), err
	}

	healthy := verified()
	s.Kubectl("create", "configmap", "stranger")
	taken()
	if object, err := wait(healthy, time.Second); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("nothing of ours changed, and yet %s did: %v", object, err)
	}
	if asked := taken(); !slices.ContainsFunc(asked, isWatch) {
		t.Errorf("it sent %q", asked)
	}

	// Each change is made before the watch begins.
	for _, c := range []struct{ command, object string }{
		{`patch configmap app -p {"data":{"a":"c"}}`, "ConfigMap/$NS/app"},
		{"delete configmap app", "ConfigMap/$NS/app"},
		{"create configmap app", "ConfigMap/$NS/app"},
		{"annotate pods --all note=changed", "Pod/$NS/web-"},
		{"label secrets -l owner=helm status=uninstalled --overwrite", "Secret/$NS/sh.helm.release.v1.app.v1"},
	} {
		result := verified()
		s.Kubectl(strings.Fields(c.command)...)
		if object, err := wait(result, time.Minute); !strings.HasPrefix(object, s.Expand(c.object)) {
			t.Errorf("%s: got %s, %v", c.command, object, err)
		}
	}
}

func TestListsAcrossNamespacesChangeNoFinding(t *testing.T) {
	s := scenario(t)
	labelled := strings.Replace(workload("Deployment", "web", "", ""),
		"metadata: {name: web}", "metadata: {name: web, labels: {app.kubernetes.io/instance: across}}", 1)
	chart := s.ChartOf(labelled)
	var namespaces []string
	in := func(i int, args ...string) { s.Kubectl(append(args, "-n", namespaces[i])...) }
	// The last is a stranger, whose objects have the same names and labels.
	for i, suffix := range []string{"a1", "a2", "a3", "a4", "a5", "b"} {
		namespaces = append(namespaces, s.Namespace+"-"+suffix)
		s.Exec(s.Path(s.Helm), "install", "across", chart, "--kubeconfig", s.Cluster.Admin, "-n", namespaces[i],
			"--create-namespace", "--disable-openapi-validation")
	}
	in(0, "scale", "deployment/web", "--replicas", "0")
	in(1, "label", "deployment/web", "app.kubernetes.io/instance-")
	in(2, "delete", "deployment/web")
	in(5, "delete", "deployment/web")
	for _, namespace := range namespaces {
		lab.Must(t, lab.Eventually(func() error { return s.Cluster.Settled(namespace) }))
	}
	tenant := "tenant-" + s.Namespace
	s.Grant(tenant, "get, list", namespaces[:5]...)

	read := func(user string, namespaces []string) (findings []string, across bool) {
		kubeconfig, meter := s.Metered(user)
		args := []string{"--kubeconfig", kubeconfig}
		for _, namespace := range namespaces {
			args = append(args, "--release", namespace+"/across")
		}
		for _, f := range s.Verify(args...).Report.Findings {
			findings = append(findings, fmt.Sprint(f.Check, " ", f.Code, " ", f.Verdict, " ", f.Subject, " ", f.Object))
		}
		isAcross := func(uri string) bool { return strings.HasPrefix(uri, "/apis/apps/v1/deployments?labelSelector") }
		return findings, slices.ContainsFunc(meter.Take().URIs, isAcross)
	}
	wide, across := read("", namespaces[:5])
	narrow, acrossWithoutRight := read(tenant, namespaces[:5])
	if !slices.Equal(wide, narrow) || !across || acrossWithoutRight {
		t.Errorf("across namespaces (%t):\n%q\nin each (%t):\n%q", across, wide, acrossWithoutRight, narrow)
	}
	for _, want := range []string{"object-missing fail " + namespaces[2], "field-changed fail " + namespaces[1]} {
		if !strings.Contains(fmt.Sprint(wide), want) {
			t.Errorf("no %s in %q", want, wide)
		}
	}
	if _, across := read("", namespaces[3:4]); across {
		t.Error("the whole cluster was listed for one release")
	}
}
