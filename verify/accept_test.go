package verify_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

func TestAccept(t *testing.T) {
	const (
		settings = "object: ConfigMap/apps/settings; "
		lastEdit = "manager: kubectl; writtenAt: '2026-03-02T11:50:00Z'"
	)
	edit := func(patch string) func(*et.World) {
		return func(w *et.World) {
			w.Install("login", et.LoginYAML)
			w.Edit(et.Settings, "kubectl", patch)
		}
	}
	editLogin := func(patch string) func(*et.World) {
		return func(w *et.World) {
			w.Install("login", et.LoginYAML)
			w.Edit(et.Login, "kubectl", patch)
		}
	}
	for _, row := range []struct {
		name   string
		given  func(*et.World)
		policy verify.Policy
		rules  []string
		// left holds the start of each "code: why" that is left with the new rules.
		left []string
	}{{
		name: "no drift", given: func(*et.World) {},
	}, {
		name: "a change, a removal and an addition", given: edit("data: {level: '1', color: null, size: big}"),
		rules: []string{
			settings + "code: field-changed; path: data.color; value: null; declared: red",
			settings + "code: field-changed; path: data.level; value: '1'; declared: info",
			settings + "code: field-added; path: data.size; value: big; declared: null",
		},
	}, {
		name: "a deleted object", given: func(w *et.World) { w.Delete(et.Settings) },
		rules: []string{settings + "code: object-missing; value: null"},
	}, {
		name: "a Secret's data", given: editLogin("data: {password: b3RoZXI=}"),
		rules: []string{"object: Secret/apps/login; code: field-changed; path: data.password; " + lastEdit},
	}, {
		name: "a Secret's removed key", given: editLogin("data: {password: null}"),
		rules: []string{"object: Secret/apps/login; code: field-changed; path: data.password; value: null"},
	}, {
		name: "an added credential", given: edit("data: {DB_PASSWORD: " + et.Password + "}"),
		rules: []string{settings + "code: field-added; path: data.DB_PASSWORD; " + lastEdit},
	}, {
		name: "a secret on one of several lines", given: edit(`data: {level: "a: b\npassword: ` + et.Password + `\n"}`),
		rules: []string{settings + "code: field-changed; path: data.level; " + lastEdit},
	}, {
		name: "--hide-values", given: edit("data: {level: debug}"), policy: verify.Policy{HideValues: true},
		rules: []string{settings + "code: field-changed; path: data.level; " + lastEdit},
	}, {
		name: "a long value", given: edit("data: {level: " + strings.Repeat("ab ", 400) + "}"),
		rules: []string{settings + "code: field-changed; path: data.level; " + lastEdit},
	}, {
		name: "a secret in the path",
		given: func(w *et.World) {
			w.State.Secrets = []string{et.Password}
			w.Edit(et.Settings, "kubectl", "data: {"+et.Password+": x}")
		},
		left: []string{"field-added: Its path holds a secret"},
	}, {
		name: "a hidden value with no writer", given: func(w *et.World) { w.Mutate(et.Settings, "data: {level: debug}") },
		policy: verify.Policy{HideValues: true}, left: []string{"field-changed: Its value is hidden"},
	}, {
		name: "an edit beside a crash",
		given: func(w *et.World) {
			w.Edit(et.Web, "kubectl", "spec: {minReadySeconds: 1}")
			crashWeb(w)
		},
		rules: []string{"object: Deployment/apps/web; code: field-added; path: spec.minReadySeconds; value: 1; declared: null"},
		left:  []string{"crash-loop: It is not drift"},
	}, {
		name: "what cannot be read", given: func(w *et.World) { w.Live(et.Settings).Problem = et.Forbidden("it") },
		left: []string{"unreadable: No rule can accept"},
	}, {
		name: "what a failed upgrade left out",
		given: func(w *et.World) {
			w.Upgrade(w.App, et.WebYAML, et.SettingsYAML).Status = "failed"
			w.Delete(et.Settings)
		},
		left: []string{"release-failed: It is not drift", "object-missing: It follows from release-failed"},
	}, {
		name: "a field that the commit changes",
		given: func(w *et.World) {
			changing(w, settingsWith("data: {level: warn}"), settingsWith("{}"))
			w.Mutate(et.Settings, "data: {level: warn}")
		},
		left: []string{"field-changed: The commit changes it"},
	}, {
		name: "an object that the commit adds",
		given: func(w *et.World) {
			changing(w, nil, settingsWith("{}"))
			w.Delete(et.Settings)
		},
		left: []string{"object-missing: The commit changes it"},
	}, {
		name: "an edit after the commit",
		given: func(w *et.World) {
			changing(w, settingsWith("data: {level: warn}"), settingsWith("{}"))
			w.Edit(et.Settings, "kubectl", "data: {level: debug}")
		},
		rules: []string{settings + "code: field-changed; path: data.level; value: debug; declared: info"},
	}, {
		name: "an edit beside a change that is not live",
		given: func(w *et.World) {
			levelIsMissing(w)
			w.Edit(et.Settings, "kubectl", "data: {color: blue}")
		},
		rules: []string{settings + "code: field-changed; path: data.color; value: blue; declared: red"},
		left:  []string{"change-not-live: It is not drift"},
	}, {
		name: "the value of an earlier revision",
		given: func(w *et.World) {
			w.Upgrade(w.App, et.WebYAML, et.With(et.SettingsYAML, "data: {level: debug}"))
			w.Mutate(et.Settings, "data: {level: info}")
		},
		left: []string{"field-changed: It is as an earlier version declared it"},
	}} {
		t.Run(row.name, func(t *testing.T) {
			w := et.Healthy()
			row.given(w)
			first := verify.Accept(w.Evidence, row.policy)
			var rules, left []string
			for _, each := range first.Proposed {
				rules = append(rules, strings.Join(each.Rule.YAML(), "; "))
				row.policy.Ignore = append(row.policy.Ignore, each.Rule)
			}
			second := verify.Accept(w.Evidence, row.policy)
			for _, each := range second.Left {
				left = append(left, each.Finding.Code+": "+each.Why)
			}
			if !slices.Equal(rules, row.rules) || !slices.EqualFunc(left, row.left, strings.HasPrefix) {
				t.Errorf("got the rules %q and left %q, want %q and %q", rules, left, row.rules, row.left)
			}
			if len(second.Proposed) > 0 || second.Verdict.Blocks() != (len(left) > 0) {
				t.Errorf("with the rules, the verdict is %s and %d more are proposed", second.Verdict, len(second.Proposed))
			}
			if all := fmt.Sprint(rules, first, second); strings.Contains(all, et.Password) {
				t.Errorf("the secret is in %s", all)
			}
		})
	}
}
