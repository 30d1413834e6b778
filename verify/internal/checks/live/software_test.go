package live_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

// The managers' names in this file, and what each writes, are taken from the projects' source.

const (
	serviceYAML = `{apiVersion: v1, kind: Service, metadata: {name: web},
		spec: {selector: {app: web, tier: front}, ports: [{name: http, port: 80}]}}`
	webhookYAML = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a},
		webhooks: [{name: a, failurePolicy: Ignore, clientConfig: {caBundle: b2xk, service: {name: a}}}]}`
	ingressYAML = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
		spec: {rules: [{host: a.test, http: {paths: [{path: /}]}}]}}`
	applicationYAML = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {project: a}}`
)

func inWebhook(fields string) string { return "webhooks: [{name: a, " + fields + "}]" }

// Each write passes when the software makes it, and is reported when a person makes it.
func TestDocumentedJobs(t *testing.T) {
	newCA := inWebhook("clientConfig: {caBundle: bmV3}")
	annotation := func(key string) string { return "metadata: {annotations: {" + key + ": a}}" }
	const challenge = "spec: {rules: [{host: a.test, http: {paths: [{path: /.well-known/acme-challenge/a}, {path: /}]}}]}"
	var rows []expect.Row
	for _, c := range []struct{ manager, manifest, patch, fromPerson string }{
		{"cert-manager-cainjector", webhookYAML, newCA, "field-changed"},
		{"cert-manager-certificates-issuing", et.LoginYAML, "data: {tls.crt: eA==}", "field-added"},
		{"cert-manager-challenges", ingressYAML, challenge, "field-added"},
		{"pilot-discovery", webhookYAML, inWebhook("failurePolicy: Fail, clientConfig: {caBundle: bmV3}"), "field-changed"},
		{"externalsecrets.external-secrets.io/login", et.LoginYAML, "data: {password: eA==}", "field-changed"},
		{"external-secrets", webhookYAML, inWebhook("clientConfig: {caBundle: bmV3, service: {name: b}}"), "field-changed"},
		{"glbc", serviceYAML, annotation("cloud.google.com/neg-status"), "metadata-added"},
		{"glbc", ingressYAML, annotation("ingress.kubernetes.io/url-map"), "metadata-added"},
		{"pod_nanny", et.WebYAML, et.Container("resources: {limits: {cpu: 1}}"), "field-added"},
		{"Reloader", et.WebYAML, et.Container("env: [{name: STAKATER_SETTINGS_CONFIGMAP, value: a}]"), "field-added"},
		{
			"vault-secrets-operator", et.WebYAML,
			"spec: {template: {" + annotation("vso.secrets.hashicorp.com/restartedAt") + "}}", "field-added",
		},
		{"argocd-server", et.LoginYAML, "data: {server.secretkey: eA==, admin.password: eA==}", "field-added"},
		{"argocd-notifications", applicationYAML, annotation("notified.notifications.argoproj.io"), "metadata-added"},
		{"rollouts-controller", serviceYAML, "spec: {selector: {rollouts-pod-template-hash: a}}", "field-added"},
		// The AWS load balancer controller's program has this plain name.
		{"controller", ingressYAML, "metadata: {finalizers: [ingress.k8s.aws/resources]}", "field-added"},
		// The Vertical Pod Autoscaler's, which otherwise changes only pods.
		{
			"admission-controller", et.With(webhookYAML, inWebhook("clientConfig: {caBundle: null}")),
			newCA, "field-added",
		},
	} {
		alarm := expect.Findings{expect.Fail(c.fromPerson)}
		if c.fromPerson == "metadata-added" {
			alarm = expect.Findings{inSync, expect.Warn(c.fromPerson)}
		}
		name := c.manager + " on " + et.RefOf(c.manifest).Kind
		rows = append(rows, expect.Row{
			Name: name, Given: editing(c.manifest, c.manager, c.patch), Want: expect.Findings{inSync.Says(c.manager)},
		}, expect.Row{
			Name: "a person as " + name, Given: editing(c.manifest, "kubectl-edit", c.patch), Want: alarm,
		})
	}
	expect.Check(t, "live", rows)
}

func TestKnownSoftwareOutsideItsJob(t *testing.T) {
	expect.Check(t, "live", []expect.Row{{
		Name:  "Argo CD's dashboard changes a workload",
		Given: editWeb("argocd-server", "spec: {replicas: 3}"),
		Want:  expect.Findings{expect.Fail("field-changed")},
	}, {
		Name:  "or the password that the chart sets",
		Given: editing(et.LoginYAML, "argocd-server", "data: {password: eA==, server.secretkey: eA==}"),
		Want:  expect.Findings{expect.Fail("field-changed").At("data.password").Redacted().Omits(noPatch, et.Password)},
	}, {
		Name:  "Reloader changes a declared variable",
		Given: editWeb("Reloader", et.Container("env: [{name: MODE, value: slow}]")),
		Want:  expect.Findings{expect.Fail("field-changed")},
	}, {
		Name:  "an annotation from outside GKE's domains",
		Given: editing(serviceYAML, "glbc", "metadata: {annotations: {notcloud.google.com/a: b}}"),
		Want:  expect.Findings{inSync, expect.Warn("metadata-added")},
	}, {
		Name:  "cert-manager takes over an Ingress's rules after a hand edit",
		Given: editing(ingressYAML, "cert-manager-challenges", "spec: {rules: [{host: b.test, http: {paths: [{path: /}]}}]}"),
		Want:  expect.Findings{expect.Fail("field-changed").At("spec.rules[0].host").By("")},
	}})
}

func TestWritersThatWorkThroughAdmissionOrStatus(t *testing.T) {
	admitted := func(manifest, resource, patch string) func(*et.World) {
		return deploying(manifest, func(w *et.World, ref evidence.Ref) {
			w.SetMutators(evidence.Mutator{Name: "a webhook", Groups: []string{ref.Group}, Resources: []string{resource}})
			w.Mutate(ref, patch)
		})
	}
	passes := expect.Findings{inSync}
	expect.Check(t, "live", []expect.Row{{
		Name:  "Linkerd's injector annotates a Service",
		Given: admitted(serviceYAML, "services", "metadata: {annotations: {config.linkerd.io/opaque-ports: '25'}}"),
		Want:  passes,
	}, {
		Name:  "the AWS load balancer controller's webhook sets a class",
		Given: admitted(serviceYAML, "services", "spec: {loadBalancerClass: service.k8s.aws/nlb}"),
		Want:  passes,
	}, {
		Name:  "Kyverno rewrites a registry",
		Given: admitted(et.WebYAML, "deployments", et.Container("image: mirror.test/web@sha256:1")),
		Want:  passes,
	}, {
		Name:  "a webhook for pods, as the Vertical Pod Autoscaler's is, explains nothing in their template",
		Given: admitted(et.WebYAML, "pods", et.Container("image: mirror.test/web@sha256:1")),
		Want:  expect.Findings{expect.Fail("field-changed")},
	}, {
		Name: "Kyverno changes an existing object that a policy names",
		Given: func(w *et.World) {
			w.Edit(et.Settings, "background-controller", "data: {level: warn}")
			w.SetControllingResource(et.Settings, "background-controller",
				evidence.ControllingResource{Resource: evidence.Ref{Kind: "ClusterPolicy", Name: "levels"}})
		},
		Want: expect.Findings{inSync.Says("its ClusterPolicy levels names the object")},
	}, {
		Name:  "or one that no policy names",
		Given: func(w *et.World) { w.Edit(et.Settings, "Kyverno", "data: {level: warn}") },
		Want:  expect.Findings{inSync, expect.Warn("field-changed").Omits(noPatch)},
	}, {
		Name: "Argo CD syncs an Application, which has no status subresource",
		Given: editing(applicationYAML, "argocd-application-controller",
			"{status: {sync: {status: Synced}}, operation: {initiatedBy: {automated: true}}, spec: {info: a}}"),
		Want: passes,
	}, {
		Name: "a person asks it to", Given: editing(applicationYAML, "kubectl-patch", "operation: {sync: {revision: main}}"),
		Want: passes,
	}, {
		Name: "and removes an operation that the chart declared, once it is done",
		Given: editing(et.With(applicationYAML, "operation: {sync: {revision: main}}"), "argocd-application-controller",
			"{status: {sync: {status: Synced}}, operation: null}"),
		Want: passes,
	}})
}

func TestArgoRollouts(t *testing.T) {
	selecting := func(manager, entries string) func(*et.World, evidence.Ref) {
		return func(w *et.World, ref evidence.Ref) {
			w.EditAtomic(ref, manager, "spec: {selector: {"+entries+"}}", "spec", "selector")
		}
	}
	switchSelector := func(w *et.World, ref evidence.Ref) {
		w.Edit(ref, "rollouts-controller", "metadata: {annotations: {argo-rollouts.argoproj.io/managed-by-rollouts: a}}")
		selecting("rollouts-controller", "rollouts-pod-template-hash: abc")(w, ref)
	}
	byHand := selecting("kubectl-edit", "app: other")
	onlyTheEdit := expect.Findings{expect.Fail("field-changed").At("spec.selector.app").Omits("selector/rollouts")}
	expect.Check(t, "live", []expect.Row{{
		Name:  "it adds its hash, and so owns the whole selector",
		Given: deploying(serviceYAML, switchSelector),
		Want:  expect.Findings{inSync},
	}, {
		Name: "a person restarts a Rollout",
		Given: editing("{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}, spec: {replicas: 1}}",
			"kubectl-argo-rollouts", "spec: {restartAt: '2026-01-01T00:00:00Z'}"),
		Want: expect.Findings{inSync},
	}, {
		Name: "its hash does not hide an earlier hand edit",
		Given: deploying(serviceYAML, func(w *et.World, ref evidence.Ref) {
			byHand(w, ref)
			switchSelector(w, ref)
		}),
		Want: onlyTheEdit,
	}, {
		Name: "and a later one does not make the hash a person's",
		Given: deploying(serviceYAML, func(w *et.World, ref evidence.Ref) {
			switchSelector(w, ref)
			byHand(w, ref)
		}),
		Want: onlyTheEdit,
	}})
}

func TestFlagger(t *testing.T) {
	canary := evidence.ControllingResource{Resource: evidence.Ref{Kind: "Canary", Name: "web"}}
	scaledDown := func(manifest string, controlling evidence.ControllingResource) func(*et.World) {
		return deploying(manifest, func(w *et.World, ref evidence.Ref) {
			w.Edit(ref, "flagger", "spec: {replicas: 0}")
			w.SetControllingResource(ref, "flagger", controlling)
		})
	}
	repoint := func(w *et.World, ref evidence.Ref) {
		w.Edit(ref, "flagger", "{metadata: {annotations: {a: b}}, spec: {ports: null}}")
		w.Edit(ref, "flagger", "spec: {ports: [{name: http, port: 9898}]}")
		w.EditAtomic(ref, "flagger", "spec: {selector: {app: web-primary, tier: null}}", "spec", "selector")
		w.SetControllingResource(ref, "flagger", canary)
	}
	named := expect.Findings{inSync.Says("its Canary web names the object")}
	expect.Check(t, "live", []expect.Row{{
		Name:  "it scales its target to zero",
		Given: scaledDown(et.WebYAML, canary),
		Want:  named,
	}, {
		Name:  "a target that declares no replicas",
		Given: scaledDown(et.With(et.WebYAML, "spec: {replicas: null}"), canary),
		Want:  named,
	}, {
		Name:  "its Canary was deleted, and the primary with it",
		Given: scaledDown(et.WebYAML, evidence.ControllingResource{NoneExist: true}),
		Want: expect.Findings{expect.Fail("field-changed").Says("no longer asks for it").
			Command(patchWeb(`[{"op":"replace","path":"/spec/replicas","value":2}]`))},
	}, {
		Name:  "without the right to list Canaries",
		Given: scaledDown(et.WebYAML, evidence.ControllingResource{Problem: et.Forbidden("canaries")}),
		Want:  expect.Findings{inSync, expect.Warn("field-changed").Says("Grant the right to read canaries").Omits(noPatch)},
	}, {
		Name:  "it replaces a Service's selector and ports",
		Given: deploying(serviceYAML, repoint),
		Want:  named,
	}, {
		Name: "a person repoints that Service, which the chart's selector would not mend",
		Given: deploying(serviceYAML, func(w *et.World, ref evidence.Ref) {
			repoint(w, ref)
			w.EditAtomic(ref, "kubectl-edit", "spec: {selector: {app: other}}", "spec", "selector")
		}),
		Want: expect.Findings{
			expect.Fail("field-changed").At("spec.selector.app").Says("flagger is in charge").Omits(noPatch),
		},
	}, {
		Name: "a person removes another field of its target",
		Given: func(w *et.World) {
			scaledDown(et.WebYAML, canary)(w)
			w.Edit(et.Web, "kubectl-label", "metadata: {labels: {team: null}}")
		},
		Want: expect.Findings{expect.Fail("field-changed").At("metadata.labels.team").Omits("/spec/replicas")},
	}})
}
