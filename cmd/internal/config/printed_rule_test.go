package config

import (
	"slices"
	"strings"
	"testing"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

func TestThePrintedRuleCoversOnlyWhatItIsPrintedFor(t *testing.T) {
	for _, manager := range []string{"some-operator", "a.test/b", "it's [odd], {really}: *"} {
		w := et.Healthy()
		w.Edit(et.Web, manager, "{metadata: {annotations: {a.test/b: c}}, spec: {replicas: 3}}")
		w.Edit(et.Web, manager, et.Container("resources: {limits: {cpu: 1}}, args: [a]"))
		var policy verify.Policy
		for _, f := range verify.Judge(w.Evidence, policy).Findings {
			if _, rules, ok := strings.Cut(f.Remedy, ".rollcall.yaml:\n"); ok {
				file, err := Parse([]byte(rules))
				if err != nil {
					t.Fatalf("%v in\n%s", err, rules)
				}
				policy.Ignore = append(policy.Ignore, file.Ignore...)
			}
		}
		wantAlarms := func(want ...string) {
			t.Helper()
			var got []string
			for _, f := range verify.Judge(w.Evidence, policy).Findings {
				if f.Check == verify.CheckLive && f.Verdict.Worse(verify.Pass) {
					got = append(got, f.Verdict.String()+" "+f.Code)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("for the manager %q, the alarms are %q, want %q", manager, got, want)
			}
		}
		wantAlarms()
		w.Edit(et.Web, manager, et.Container("args: [b]"))
		wantAlarms("fail field-added")
		w.Edit(et.Web, manager, et.Container("args: [a]"))
		w.Edit(et.Web, "kubectl", "spec: {replicas: 4}")
		wantAlarms("fail field-changed", "warn ignore-rule-unused")
	}
}

func TestThePrintedRuleQuotesNoHiddenValue(t *testing.T) {
	for key, policy := range map[string]verify.Policy{"DB_PASSWORD": {}, "size": {HideValues: true}} {
		w := et.Healthy()
		w.Edit(et.Settings, "some-operator", "data: {"+key+": short}")
		added := verify.Judge(w.Evidence, policy).Findings.Where(func(f verify.Finding) bool { return f.Code == "field-added" })
		if remedy := added[0].Remedy; !strings.Contains(remedy, "path: data."+key) || strings.Contains(remedy, "short") {
			t.Errorf("the remedy is %s", remedy)
		}
	}
}
