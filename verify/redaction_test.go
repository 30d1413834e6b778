package verify_test

import (
	"encoding/base64"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify/internal/expect"
)

func TestRedaction(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte(et.Password))
	hidden := func(f expect.Finding) expect.Findings { return expect.Findings{f.Omits(et.Password, encoded)} }
	withLogin := func(w *et.World) { w.Upgrade(w.App, et.WebYAML, et.SettingsYAML, et.LoginYAML) }
	setLevel := func(w *et.World, value string) { w.Edit(et.Settings, "kubectl", "data: {level: '"+value+"'}") }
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
			w.App.Intent.Sensitive = et.YAML("replicas: 2")
			w.Revise("replicas: 5")
		},
		Want: expect.Findings{expect.Fail("upgraded-by-hand").Redacted()},
	}, {
		Name:  "a value of Helm's that no ordinary object shows",
		Given: func(w *et.World) { w.Revise("{replicas: 2, seed: " + et.Password + "}") },
		Want:  hidden(expect.Fail("upgraded-by-hand").At("seed").Redacted()),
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
		Name:  "terminal escapes and new lines from outside",
		Given: func(w *et.World) { w.Branch.Problem = &evidence.Problem{Summary: "Refused", Detail: "a\x1b[2J\nb"} },
		Want:  expect.Findings{expect.Unknown("unreadable").Omits("\x1b", "\nb")},
	}})
}
