package verify_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestRedaction(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte(et.Password))
	hidden := func(f expect.Finding) expect.Findings { return expect.Findings{f.Omits(et.Password, encoded)} }
	withLogin := func(w *et.World) { w.Upgrade(w.App, et.WebYAML, et.SettingsYAML, et.LoginYAML) }
	setLevel := func(w *et.World, value string) { w.Edit(et.Settings, "kubectl", "data: {level: '"+value+"'}") }
	const regionalImage = "ecr.us-east-2.example.test:5000/postgres@sha256:1"
	editImage := func(w *et.World, more ...string) {
		w.Upgrade(w.App, append(more, et.With(et.WebYAML, et.Container("image: '"+regionalImage+"'")))...)
		w.Edit(et.Web, "kubectl-set", et.Container("image: 'other:2'"))
	}
	stale := expect.Pending("rollout-in-progress").CausedBy("field-changed")
	besideSecret := func(w *et.World) {
		other := w.Install("other", et.WidgetYAML)
		values := et.YAML("{registry: registry.example.test, level: error, key: " + et.Password + "}")
		other.InState.Values, other.InState.Sensitive, other.Newest().Values = values, values, values
	}
	expect.Alarms(t, []expect.Row{{
		Name: "a Secret's data, which Helm must write again since a patch would show it",
		Given: func(w *et.World) {
			withLogin(w)
			w.Edit(et.Login, "kubectl", "data: {password: b3RoZXI=}")
		},
		Want: hidden(expect.Fail("field-changed").At("data.password").Redacted().Omits("b3RoZXI=").
			Command("helm rollback web 2 -n apps --kube-context prod")),
	}, {
		Name: "a Secret's value, copied into another object",
		Given: func(w *et.World) {
			withLogin(w)
			setLevel(w, "use "+et.Password)
		},
		Want: hidden(expect.Fail("field-changed").Redacted()),
	}, {
		Name: "a harmless neighbour",
		Given: func(w *et.World) {
			withLogin(w)
			setLevel(w, "debug")
		},
		Want: hidden(expect.Fail("field-changed").Shows("info", "debug")),
	}, {
		Name: "a value that state marks sensitive, in base64",
		Given: func(w *et.World) {
			w.State.Secrets = []string{et.Password}
			setLevel(w, encoded)
		},
		Want: hidden(expect.Fail("field-changed").Redacted()),
	}, {
		Name:  "a password in a URL",
		Given: func(w *et.World) { setLevel(w, "db://app:"+et.Password+"@db") },
		Want:  hidden(expect.Fail("field-changed").Redacted()),
	}, {
		Name:  "an added key that is named like a credential, whose removal shows nothing",
		Given: func(w *et.World) { w.Edit(et.Settings, "kubectl", "data: {DB_PASSWORD: "+et.Password+"}") },
		Want:  hidden(expect.Fail("field-added").Redacted().Says("kubectl patch")),
	}, {
		Name: "a custom resource, which a rollback would not restore",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WidgetYAML, "spec: {token: "+et.Password+"}"))
			w.Edit(et.Widget, "kubectl", "spec: {token: other}")
		},
		Want: hidden(expect.Fail("field-changed").Redacted().Command("helm get manifest web -n apps --kube-context prod")),
	}, {
		Name: "a sensitive input, however short",
		Given: func(w *et.World) {
			w.App.InState.Sensitive = et.YAML("replicas: 2")
			w.Revise("replicas: 5")
		},
		Want: expect.Findings{expect.Fail("upgraded-by-hand").Redacted()},
	}, {
		Name:  "a value of Helm's that no ordinary object shows",
		Given: func(w *et.World) { w.Revise("{replicas: 2, seed: " + et.Password + "}") },
		Want:  hidden(expect.Fail("upgraded-by-hand").At("seed").Redacted()),
	}, {
		Name:  "a value of Helm's that nothing accounts for, even where an ordinary object shows it",
		Given: func(w *et.World) { w.Revise("{replicas: 2, color: red, pin: 4711}") },
		Want:  hidden(expect.Fail("upgraded-by-hand").At("color", "pin").Redacted().Omits("4711")),
	}, {
		Name:  "an image that was set by hand",
		Given: func(w *et.World) { w.Revise("{replicas: 2, image: 'web@sha256:1'}") },
		Want:  hidden(expect.Fail("upgraded-by-hand").Shows("<nil>", "web@sha256:1")),
	}, {
		Name: "such a value in Helm's description",
		Given: func(w *et.World) {
			revision := w.Revise("seed: " + et.Password)
			revision.Status, revision.Description = "failed", "cannot parse "+et.Password
		},
		Want: hidden(expect.Fail("release-failed").Says("cannot parse [redacted]")),
	}, {
		Name: "a Secret's value in an event",
		Given: func(w *et.World) {
			withLogin(w)
			crashWeb(w)
			w.SetEvents(et.Web, corev1.Event{Reason: "Unhealthy", Message: "login with " + et.Password + " refused"})
		},
		Want: hidden(expect.Fail("crash-loop").Says("login with [redacted] refused")),
	}, {
		Name: "our own token in an error",
		Given: func(w *et.World) {
			w.Tokens = []string{et.Password}
			w.Branch.Problem = &evidence.Problem{Summary: "The remote refused", Detail: "bad " + et.Password}
		},
		Want: hidden(expect.Unknown("unreadable").Says("bad [redacted]")),
	}, {
		Name: "our own token in a problem's summary",
		Given: func(w *et.World) {
			w.Tokens = []string{"swordfish"}
			w.Branch.Problem = evidence.AsProblem(errors.New("got swordfish from https://me:" + et.Password + "@git.example.test"))
		},
		Want: hidden(expect.Unknown("unreadable").Omits("swordfish").Says("git.example.test")),
	}, {
		Name: "a login among a list of arguments",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WidgetYAML, "spec: {run: [curl, -u, 'admin:"+et.Password+"']}"))
			w.Edit(et.Widget, "kubectl", "spec: {run: null}")
		},
		Want: hidden(expect.Fail("field-changed").Redacted()),
	}, {
		Name: "what shares a file with another release's secret",
		Given: func(w *et.World) {
			besideSecret(w)
			setLevel(w, "error from registry.example.test")
		},
		Want: hidden(expect.Fail("field-changed").Shows("info", "error from registry.example.test")),
	}, {
		Name: "another release's secret, where this one asks for the same name",
		Given: func(w *et.World) {
			w.State.Secrets = []string{"registry.example.test", "error"}
			w.Upgrade(w.App, et.With(et.WebYAML, et.Container("image: registry.example.test/web@sha256:1")))
			crashWeb(w)
			w.SetEvents(et.Web, corev1.Event{Reason: "Unhealthy", Message: "error from registry.example.test"})
		},
		Want: hidden(expect.Fail("crash-loop").Says("error from registry.example.test")),
	}, {
		Name: "another release's secret, pasted into this one",
		Given: func(w *et.World) {
			besideSecret(w)
			setLevel(w, "use "+et.Password)
		},
		Want: hidden(expect.Fail("field-changed").Redacted()),
	}, {
		Name: "a region and a port that state marks elsewhere, where this release asks for them",
		Given: func(w *et.World) {
			w.State.Secrets = []string{"us-east-2", "5000"}
			editImage(w)
		},
		Want: expect.Findings{expect.Fail("field-changed").Shows(regionalImage, "other:2"), stale},
	}, {
		Name: "a region and a user's name in the release's Secret",
		Given: func(w *et.World) {
			editImage(w, et.With(et.LoginYAML, "data: {region: dXMtZWFzdC0y, user: cG9zdGdyZXM=}"))
		},
		Want: expect.Findings{expect.Fail("field-changed").Shows(regionalImage, "other:2"), stale},
	}, {
		Name:  "the same word as its password",
		Given: func(w *et.World) { editImage(w, et.With(et.LoginYAML, "data: {password: cG9zdGdyZXM=}")) },
		Want:  expect.Findings{expect.Fail("field-changed").Redacted(), stale},
	}, {
		Name: "a value typed in place of a reference to a Secret",
		Given: func(w *et.World) {
			w.Upgrade(w.App, et.With(et.WebYAML, et.Container("env: [{name: DB, valueFrom: {secretKeyRef: {name: theirs, key: db}}}]")))
			w.Edit(et.Web, "kubectl-set", et.Container("env: [{name: DB, valueFrom: null, value: "+et.Password+"}]"))
		},
		Want: expect.Findings{expect.Fail("field-changed").Says("theirs"), expect.Fail("field-added").Redacted(), stale},
	}, {
		Name: "a yaml_body with no configuration to say which part is sensitive",
		Given: func(w *et.World) {
			w.Write("kubectl_manifest.a", et.With(et.WidgetYAML, "spec: {x: "+et.Password+"}")).Inputs.Opaque = true
			w.Edit(et.Widget, "kubectl", "spec: {x: other}")
		},
		Want: hidden(expect.Fail("field-changed").Redacted().Says("yaml_body")),
	}, {
		Name: "a short plain word in the same",
		Given: func(w *et.World) {
			w.Write("kubectl_manifest.a", et.With(et.WidgetYAML, "spec: {x: "+et.Password+", level: info}")).Inputs.Opaque = true
			w.Edit(et.Widget, "kubectl", "spec: {level: debug}")
		},
		Want: hidden(expect.Fail("field-changed").Shows("info", "debug").Says("kubectl patch").Omits("yaml_body")),
	}, {
		Name: "a tool's packed copy of a Secret",
		Given: func(w *et.World) {
			withLogin(w)
			w.Edit(et.Login, "kubectl-annotate", "metadata: {annotations: {objectset.rio.cattle.io/applied: H4sIAAAAAAAA}}")
		},
		Want: expect.Findings{expect.Warn("metadata-added").Redacted()},
	}, {
		Name:   "any value, with --hide-values",
		Given:  func(w *et.World) { setLevel(w, "debug") },
		Policy: verify.Policy{HideValues: true},
		Want:   hidden(expect.Fail("field-changed").At("data.level").Redacted().Omits("kubectl patch", "debug")),
	}, {
		Name: "an event, with --hide-values",
		Given: func(w *et.World) {
			crashWeb(w)
			w.SetEvents(et.Web, corev1.Event{Reason: "Unhealthy", Message: "cannot reach db.internal"})
		},
		Policy: verify.Policy{HideValues: true},
		Want:   hidden(expect.Fail("crash-loop").Omits("db.internal").Says("--hide-values")),
	}, {
		Name:  "terminal escapes and new lines from outside",
		Given: func(w *et.World) { w.Branch.Problem = &evidence.Problem{Summary: "Refused", Detail: "a\x1b[2J\nb"} },
		Want:  expect.Findings{expect.Unknown("unreadable").Omits("\x1b", "\nb")},
	}})
}

func TestTheGateShowsNoToken(t *testing.T) {
	tokens := []string{et.Password}
	problem := &evidence.Problem{Summary: "GitHub refused " + et.Password, Detail: "bad " + et.Password}
	report := verify.Gate(evidence.BranchDeployment{Problem: problem}, evidence.GatedPullRequest{Affected: true}, verify.Policy{Tokens: tokens}).
		WithGateRefresh(evidence.GateRefresh{LeftOpen: []int{1}, Problem: problem, Tokens: tokens})
	for _, f := range report.Findings {
		if text := fmt.Sprint(f); strings.Contains(text, et.Password) || !strings.Contains(text, "[redacted]") {
			t.Errorf("got %s", text)
		}
	}
}

func TestAPanicKeepsOnlyPlainWords(t *testing.T) {
	const stack = "\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:12 +0x1d"
	const runtimeError = "runtime error: index out of range [5] with length 3"
	for message, want := range map[string]string{
		`cannot parse "open sesame" in item 3`: "cannot parse [redacted] in item 3",
		"bad map[key:Zx81-kq]\nnext: k2Jd8":    "bad [redacted] next: [redacted]",
		"refused swordfish":                    "refused [redacted]",
		runtimeError:                           runtimeError,
	} {
		if got := verify.RedactPanic(message+stack, []string{"swordfish"}); got != want+stack {
			t.Errorf("got %q, want %q", got, want+stack)
		}
	}
}
