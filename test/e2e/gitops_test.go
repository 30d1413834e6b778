//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// Neither Argo CD nor Flux runs here. Each test writes what the controller's source does, with the
// same kind of request and under the same field manager.

func patchAs(s *lab.Scenario, manager, object, patch string, args ...string) {
	s.Helper()
	s.Kubectl(append([]string{"patch", object, "--field-manager", manager, "--type=merge", "-p", patch}, args...)...)
}

func TestAnArgoApplicationIsJudgedForItsCurrentSpec(t *testing.T) {
	s := scenario(t)
	// An Application has no status subresource, so each write of its status is a new generation.
	s.Objects(strings.Replace(crd("argoproj.io", "Application", "Namespaced", "v1alpha1"), "subresources: {status: {}}, ", "", 1))
	s.AwaitKinds("argoproj.io/v1alpha1", "Application")
	const app, controller = "applications.argoproj.io/web", "argocd-application-controller"
	install := func(version, policy string) {
		s.Install(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web}, spec: {syncPolicy: {` + policy + `},
 destination: {name: in-cluster, namespace: web},
 sources: [{repoURL: https://git.example.test/web, path: web, targetRevision: ` + version + `, directory: {recurse: false}}]}}`)
	}
	sources := func(version string) string {
		return `"sources": [{"repoURL": "https://git.example.test/web", "path": "web", "targetRevision": "` + version + `"}]`
	}
	compared := func(version, sync, health string) {
		// It normalises the spec, then writes the status.
		patchAs(s, controller, app, `{"spec": {"project": "default", `+sources(version)+`}}`)
		patchAs(s, controller, app, fmt.Sprintf(`{"status": {"reconciledAt": %q, "health": {"status": %q}, "sync": {"status": %q, "revisions": [%q],
 "comparedTo": {"source": {"repoURL": ""}, %s, "destination": {"name": "in-cluster", "namespace": "web"}}}}}`,
			ago(0), health, sync, version, sources(version)))
	}
	synced := func(version, phase string) {
		patchAs(s, controller, app, fmt.Sprintf(`{"operation": null, "status": {"operationState": {"phase": %q, "message": "sync %[1]s",
 "startedAt": %[2]q, "finishedAt": %[2]q, "syncResult": {"revision": "", "revisions": [%q], "source": {"repoURL": ""}, %s}}}}`,
			phase, ago(0), version, sources(version)))
	}

	install("v1", "automated: {prune: false}")
	once(s)().Is(3, "object-not-ready").Says("has not yet compared")
	compared("v1", "OutOfSync", "Missing")
	once(s)().Is(3, "object-not-ready").Says("yet to sync")
	synced("v1", "Succeeded")
	compared("v1", "Synced", "Healthy")
	patchAs(s, "argocd-notifications", app, `{"metadata": {"annotations": {"notified.notifications.argoproj.io": "{}"}}}`)
	patchAs(s, controller, app, `{"metadata": {"finalizers": ["post-delete-finalizer.argocd.argoproj.io"]}}`)
	once(s)().Is(0).Omits("readiness of")

	install("v2", "automated: {prune: false}")
	once(s)().Is(3, "object-not-ready").Says("has not yet compared")
	synced("v2", "Failed")
	compared("v2", "OutOfSync", "Healthy")
	s.Mend(once(s)().Is(1, "object-failed").Says("sync Failed"), "object-failed")
	// Argo CD documents this patch as the way to sync without its own client.
	patchAs(s, "kubectl-patch", app, `{"operation": {"sync": {"syncStrategy": {"hook": {}}}}}`)
	once(s)().Is(3, "object-not-ready").Says("about to sync")
	synced("v2", "Succeeded")
	compared("v2", "Synced", "Degraded")
	once(s)().Is(1, "object-failed").Says("is degraded")

	install("v3", "")
	compared("v3", "OutOfSync", "Healthy")
	// Its server writes the whole object back through Go types.
	patchAs(s, "argocd-server", app, `{"spec": {"syncPolicy": null}, "metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}`)
	once(s)().Is(0, "out-of-sync").Says("no automated sync")
	patchAs(s, "argocd-server", app, `{"spec": {`+sources("v9")+`}}`)
	once(s)().Is(1, "field-changed")
}

func TestFluxObjectsAreJudgedForTheirCurrentSpec(t *testing.T) {
	s := scenario(t)
	s.Objects(crd("helm.toolkit.fluxcd.io", "HelmRelease", "Namespaced", "v2") + crd("kustomize.toolkit.fluxcd.io", "Kustomization", "Namespaced", "v1"))
	s.AwaitKinds("helm.toolkit.fluxcd.io/v2", "HelmRelease")
	s.AwaitKinds("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
	const release, kustomization = "helmreleases.helm.toolkit.fluxcd.io/web", "kustomizations.kustomize.toolkit.fluxcd.io/web"
	managers := map[string]string{release: "helm-controller", kustomization: "gotk-kustomize-controller"}
	install := func(replicas string) {
		s.Install(`{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}, spec: {interval: 10m, values: {replicas: ` + replicas + `}}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: web}, spec: {interval: 10m, path: ./web}}`)
	}
	// Each condition is "TYPE STATUS REASON".
	report := func(object string, conditions ...string) {
		generation := s.Kubectl("get", object, "-o", "jsonpath={.metadata.generation}")
		for i, text := range conditions {
			f := strings.Fields(text)
			conditions[i] = fmt.Sprintf(`{"type": %q, "status": %q, "reason": %q, "observedGeneration": %s, "lastTransitionTime": %q}`,
				f[0], f[1], f[2], generation, ago(0))
		}
		patchAs(s, managers[object], object, `{"metadata": {"finalizers": ["finalizers.fluxcd.io"]}}`)
		patchAs(s, managers[object], object, `{"status": {"conditions": [`+strings.Join(conditions, ",")+`]}}`, "--subresource=status")
	}

	install("1")
	once(s)().Is(3, "object-not-ready").Says("has not yet reconciled")
	report(release, "Ready True InstallSucceeded")
	report(kustomization, "Ready True ReconciliationSucceeded")
	patchAs(s, "flux", release, `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "1", "reconcile.fluxcd.io/forceAt": "1"}}}`)
	once(s)().Is(0).Omits("readiness of")

	install("2")
	once(s)().Is(3, "object-not-ready")
	report(release, "Reconciling True ProgressingWithRetry", "Ready False UpgradeFailed")
	once(s)().Is(3, "object-not-ready").Says("will try again")
	report(release, "Stalled True RetriesExceeded", "Ready False RollbackSucceeded", "Remediated True RollbackSucceeded")
	s.Mend(once(s)().Is(1, "object-failed").Says("previous version is serving"), "object-failed")
	report(release, "Ready True UpgradeSucceeded")
	patchAs(s, "flux", kustomization, `{"spec": {"suspend": true}}`)
	once(s)().Is(1, "field-added", "sync-suspended")
}
