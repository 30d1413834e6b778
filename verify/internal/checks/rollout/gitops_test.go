package rollout_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

const (
	argoSource      = "{repoURL: r, chart: web, targetRevision: '2', helm: {valuesObject: {debug: false, replicas: 2}}}"
	argoDestination = "{name: prod, namespace: web}"
	applicationYAML = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web},
		spec: {source: ` + argoSource + `, destination: ` + argoDestination + `, syncPolicy: {automated: {}}}}`
)

var delivered = expect.Findings{expect.Pass("rolled-out").Omits("not verified")}

func quotedAgo(ago time.Duration) string { return "'" + et.Ago(ago).Format(time.RFC3339) + "'" }

func pendingOn(texts ...string) expect.Findings {
	return expect.Findings{expect.Pending("object-not-ready").Says(texts...)}
}

func failedOn(texts ...string) expect.Findings {
	return expect.Findings{expect.Fail("object-failed").Says(texts...)}
}

func warnedOutOfSync(texts ...string) expect.Findings {
	return expect.Findings{expect.Pass("rolled-out"), expect.Warn("out-of-sync").Says(texts...)}
}

func warnedSuspended(texts ...string) expect.Findings {
	return expect.Findings{expect.Pass("rolled-out"), expect.Warn("sync-suspended").Says(texts...)}
}

// argoReports deploys an Application that is synced and healthy, but for a patch to its spec and
// some to its status.
func argoReports(spec string, statuses ...string) func(*et.World) {
	healthy := fmt.Sprintf(`{reconciledAt: %[3]s, health: {status: Healthy},
		sync: {status: Synced, revision: '2', comparedTo: {source: %[1]s, destination: %[2]s}},
		operationState: {phase: Succeeded, startedAt: %[4]s, finishedAt: %[4]s, syncResult: {revision: '2', source: %[1]s}}}`,
		argoSource, argoDestination, quotedAgo(time.Minute), quotedAgo(2*time.Minute))
	return func(w *et.World) {
		ref := deployWith(w, et.With(applicationYAML, "spec: {"+spec+"}"), healthy)
		for _, status := range statuses {
			w.Mutate(ref, "status: {"+status+"}")
		}
	}
}

func TestArgoApplications(t *testing.T) {
	const (
		outOfSync  = "sync: {status: OutOfSync}, resources: [{kind: Service, namespace: web, name: a, status: OutOfSync}]"
		degraded   = "health: {status: Degraded}"
		failed     = "operationState: {phase: Failed, message: hook failed}"
		syncedOld  = "operationState: {syncResult: {source: {targetRevision: '1'}}}"
		manual     = "syncPolicy: null"
		selfHeal   = "syncPolicy: {automated: {selfHeal: true}}"
		twoSources = "source: null, sources: [{repoURL: a}, {repoURL: b, ref: values}]"
		both       = "source: {repoURL: '', chart: null, targetRevision: null, helm: null}, " +
			"sources: [{repoURL: a}, {repoURL: b, ref: values}]"
		multi = "sync: {revisions: [a1, b1], comparedTo: {" + both + "}}, " +
			"operationState: {syncResult: {revisions: [a1, b1], " + both + "}}"
	)
	notCompared := pendingOn("has not yet compared the newest spec")
	erred := func(kind string, ago time.Duration) string {
		return "sync: {status: Unknown}, conditions: [{type: " + kind +
			", message: no such path, lastTransitionTime: " + quotedAgo(ago) + "}]"
	}
	expect.Check(t, "rollout", []expect.Row{
		{Name: "synced and healthy", Given: argoReports(""), Want: delivered},
		{Name: "no status", Given: func(w *et.World) { deployWith(w, applicationYAML, "null") }, Want: notCompared},
		{Name: "healthy at the last version", Given: argoReports("source: {targetRevision: '3'}"), Want: notCompared},
		{Name: "degraded at the last version", Given: argoReports("source: {targetRevision: '3'}", degraded), Want: notCompared},
		{Name: "healthy in the last namespace", Given: argoReports("destination: {namespace: shop}"), Want: notCompared},
		{Name: "a new value that is false", Given: argoReports("source: {helm: {valuesObject: {tls: false}}}"), Want: notCompared},
		{Name: "a value that was removed", Given: argoReports("source: {helm: {valuesObject: {debug: null}}}"), Want: notCompared},
		{
			Name:  "empty fields",
			Given: argoReports("source: {path: '', directory: {recurse: false}, helm: {valueFiles: []}}"),
			Want:  delivered,
		},
		{Name: "an inferred server", Given: argoReports("", "sync: {comparedTo: {destination: {server: s}}}"), Want: delivered},
		{Name: "two sources", Given: argoReports(twoSources, multi), Want: delivered},
		{
			Name:  "the second source changed",
			Given: argoReports(strings.Replace(twoSources, "repoURL: b", "repoURL: c", 1), multi),
			Want:  notCompared,
		},
		{Name: "two sources failed", Given: argoReports(twoSources, multi, failed), Want: failedOn("hook failed")},
		{
			Name:  "two sources failed, and one moved on",
			Given: argoReports(twoSources, multi, failed, outOfSync, "sync: {revisions: [a1, b2]}"),
			Want:  pendingOn("yet to sync"),
		},
		{
			Name: "a hydrator", Want: delivered,
			Given: argoReports("source: null, sourceHydrator: {drySource: {repoURL: r}, syncSource: {path: p, targetBranch: '2'}}",
				"sync: {comparedTo: {source: {path: p, chart: null, helm: null}}}"),
		},

		{Name: "degraded", Want: failedOn("is degraded", "Deployment/web/a"), Given: argoReports("", degraded,
			"resources: [{kind: Deployment, namespace: web, name: a, health: {status: Degraded}}]")},
		{Name: "degraded, with a sync to come", Given: argoReports("", degraded, outOfSync, syncedOld), Want: pendingOn("yet to sync")},
		{Name: "degraded, with none to come", Given: argoReports(manual, degraded, outOfSync), Want: failedOn("is degraded")},
		{
			Name:  "degraded before the sync ended",
			Given: argoReports("", degraded, "reconciledAt: "+quotedAgo(time.Hour)),
			Want:  pendingOn("since it synced"),
		},
		{Name: "progressing", Given: argoReports("", "health: {status: Progressing}"), Want: pendingOn("progressing")},
		{Name: "missing", Given: argoReports("", "health: {status: Missing}"), Want: pendingOn("missing")},
		{Name: "suspended", Given: argoReports("", "health: {status: Suspended}"), Want: warnedSuspended()},
		{
			Name:  "unknown health",
			Given: argoReports("", "health: {status: Unknown}"),
			Want:  expect.Findings{expect.Pass("rolled-out").Says("not verified")},
		},

		{
			Name:  "syncing",
			Given: argoReports("", "operationState: {phase: Running, message: 'Retrying attempt #2'}"),
			Want:  pendingOn("Retrying"),
		},
		{
			Name:  "a failed sync",
			Given: argoReports("", failed, outOfSync),
			Want:  failedOn("hook failed", "kubectl describe application.argoproj.io/web"),
		},
		{Name: "a failed hook after the objects were synced", Given: argoReports("", failed), Want: failedOn("hook failed")},
		{Name: "a failed sync that was reverted", Given: argoReports("", failed, syncedOld), Want: delivered},
		{Name: "a failed sync whose fix is due", Given: argoReports("", failed, syncedOld, outOfSync), Want: pendingOn("yet to sync")},
		{Name: "a failed dry run", Given: argoReports("", failed, "operationState: {operation: {sync: {dryRun: true}}}"), Want: delivered},
		{
			Name:  "an error with no result",
			Given: argoReports("", outOfSync, "operationState: {phase: Error, syncResult: null}"),
			Want:  failedOn("sync of"),
		},
		{
			Name:  "a sync that is refused",
			Given: argoReports("", outOfSync, "conditions: [{type: SyncError, message: will wipe out}]"),
			Want:  failedOn("wipe out"),
		},
		{
			Name:  "a new comparison error",
			Given: argoReports("", erred("ComparisonError", time.Minute)),
			Want:  pendingOn("no such path", "4m"),
		},
		{Name: "one that lasts", Given: argoReports("", erred("ComparisonError", 5*time.Minute)), Want: failedOn("no such path")},
		{
			Name:  "an invalid spec",
			Given: argoReports("destination: {name: none}", erred("InvalidSpecError", time.Hour)),
			Want:  failedOn("InvalidSpecError"),
		},

		{
			Name:  "no automated sync",
			Given: argoReports(manual, outOfSync, syncedOld),
			Want:  warnedOutOfSync("no automated sync", "Service/web/a"),
		},
		{
			Name:  "never synced",
			Given: argoReports(manual, outOfSync, "operationState: null, health: {status: Missing}"),
			Want:  warnedOutOfSync(),
		},
		{
			Name:  "automated sync is off",
			Given: argoReports("syncPolicy: {automated: {enabled: false}}", outOfSync, syncedOld),
			Want:  warnedOutOfSync(),
		},
		{Name: "no self-healing", Given: argoReports("", outOfSync), Want: warnedOutOfSync("self-heal")},
		{Name: "self-healing is due", Given: argoReports(selfHeal, outOfSync), Want: pendingOn("yet to sync")},
		{Name: "self-healing did not help", Want: warnedOutOfSync("has not fixed it"), Given: argoReports(selfHeal, outOfSync,
			"operationState: {operation: {sync: {autoHealAttemptsCount: 3}}}")},
		{Name: "no pruning", Want: warnedOutOfSync("prune"), Given: argoReports("", syncedOld,
			"sync: {status: OutOfSync}, resources: [{kind: Service, name: a, status: OutOfSync, requiresPruning: true}]")},

		{Name: "skipped", Want: warnedSuspended("skip"), Given: func(w *et.World) {
			deployWith(w, et.With(applicationYAML, "metadata: {annotations: {argocd.argoproj.io/skip-reconcile: 'true'}}"), "null")
		}},
		{Name: "healthy, for a source that software changed",
			Want: expect.Findings{expect.Pass("rolled-out").Says("its sources differ")},
			Given: func(w *et.World) {
				argoReports("", "sync: {comparedTo: {source: {targetRevision: '9'}}}")(w)
				w.Mutate(et.RefOf(applicationYAML), "spec: {source: {targetRevision: '9'}}")
			}},
		{Name: "in a resource that is no release", Want: failedOn("cannot compare"), Given: func(w *et.World) {
			w.RemoveReleases()
			w.Create("kubectl_manifest.web", applicationYAML)
			w.Mutate(et.RefOf(applicationYAML), "status: {"+erred("ComparisonError", time.Hour)+"}")
		}},
	})
}

const (
	helmReleaseYAML   = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}, spec: {interval: 10m}}"
	kustomizationYAML = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: web}, spec: {interval: 10m}}"
)

// fluxReports deploys generation 2 of an object. Each condition is "TYPE STATUS REASON GENERATION".
func fluxReports(manifest string, observed int, conditions ...string) func(*et.World) {
	var list []string
	for _, text := range conditions {
		f := strings.Fields(text)
		list = append(list, fmt.Sprintf("{type: %s, status: '%s', reason: %s, observedGeneration: %s, lastTransitionTime: %s}",
			f[0], f[1], f[2], f[3], quotedAgo(time.Minute)))
	}
	return func(w *et.World) {
		deployWith(w, manifest, fmt.Sprintf("{observedGeneration: %d, conditions: [%s]}", observed, strings.Join(list, ",")))
	}
}

func TestFlux(t *testing.T) {
	const (
		release, kustomization = helmReleaseYAML, kustomizationYAML
		retrying               = "Reconciling True ProgressingWithRetry 2"
		stalled                = "Stalled True RetriesExceeded 2"
	)
	unseen := pendingOn("has not yet reconciled the newest spec")
	after := func(d time.Duration, given func(*et.World)) func(*et.World) {
		return func(w *et.World) {
			given(w)
			w.Now = et.Applied.Add(d)
		}
	}
	expect.Check(t, "rollout", []expect.Row{
		{Name: "released", Given: fluxReports(release, 2, "Ready True UpgradeSucceeded 2"), Want: delivered},
		{Name: "never seen", Given: fluxReports(release, -1), Want: unseen},
		{Name: "ready before the change", Given: fluxReports(release, 1, "Ready True UpgradeSucceeded 1"), Want: unseen},
		{Name: "seen, and ready from before", Given: fluxReports(release, 2, "Ready True UpgradeSucceeded 1"), Want: unseen},
		{
			Name:  "stalled before the fix",
			Given: fluxReports(release, 1, "Stalled True RetriesExceeded 1", "Ready False UpgradeFailed 1"),
			Want:  unseen,
		},
		{Name: "upgrading", Given: fluxReports(release, 1, "Ready Unknown Progressing 2"), Want: pendingOn("is reconciling")},
		{
			Name:  "ready, and at work again",
			Given: fluxReports(release, 2, "Ready True UpgradeSucceeded 2", "Reconciling True Progressing 2"),
			Want:  pendingOn("is reconciling"),
		},
		{
			Name:  "retries are left",
			Given: fluxReports(release, 1, retrying, "Ready False RollbackSucceeded 2"),
			Want:  pendingOn("will try again"),
		},
		{
			Name:  "none are left",
			Given: fluxReports(release, 2, stalled, "Ready False UpgradeFailed 2"),
			Want:  failedOn("given up", "UpgradeFailed"),
		},
		{Name: "rolled back", Want: failedOn("previous version is serving"), Given: fluxReports(release, 2,
			stalled, "Ready False RollbackSucceeded 2", "Remediated True RollbackSucceeded 2")},
		{Name: "an older Flux gave up", Given: fluxReports(release, 2, "Ready False UpgradeFailed null"), Want: failedOn("given up")},
		{Name: "no chart yet", Given: fluxReports(release, 1, "Ready False SourceNotReady 2"), Want: pendingOn("SourceNotReady")},
		{
			Name:  "no chart for long",
			Given: after(time.Hour, fluxReports(release, 1, "Ready False SourceNotReady 2")),
			Want:  failedOn("SourceNotReady"),
		},
		{
			Name:  "drifted",
			Given: fluxReports(release, 2, "Ready True UpgradeSucceeded 2", "Drifted True DriftDetected 2"),
			Want:  warnedOutOfSync(),
		},
		{
			Name:  "suspended",
			Given: fluxReports(et.With(release, "spec: {suspend: true}"), 2, "Ready True UpgradeSucceeded 1"),
			Want:  warnedSuspended(),
		},

		{Name: "applied", Given: fluxReports(kustomization, 2, "Ready True ReconciliationSucceeded 2"), Want: delivered},
		{
			Name:  "a dependency",
			Given: after(time.Hour, fluxReports(kustomization, 1, "Ready False DependencyNotReady 2")),
			Want:  pendingOn("DependencyNotReady"),
		},
		{
			Name:  "unhealthy",
			Given: fluxReports(kustomization, 1, retrying, "Ready False HealthCheckFailed 2"),
			Want:  failedOn("not healthy"),
		},
		{
			Name:  "just refused",
			Given: after(time.Minute, fluxReports(kustomization, 1, retrying, "Ready False ReconciliationFailed 2")),
			Want:  pendingOn("cannot apply"),
		},
		{
			Name:  "refused at each retry",
			Given: fluxReports(kustomization, 1, retrying, "Ready False BuildFailed 2"),
			Want:  failedOn("cannot apply", "BuildFailed"),
		},
	})
}
