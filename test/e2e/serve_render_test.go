//go:build e2e

package e2e

import (
	"reflect"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

// lookingUp renders otherwise if a lookup, or the type of a number, is not as it was for Helm.
const lookingUp = `apiVersion: v1
kind: ConfigMap
metadata: {name: found}
data:
  one: {{ (lookup "v1" "ConfigMap" .Release.Namespace "given").data.answer | quote }}
  missing: {{ lookup "v1" "ConfigMap" .Release.Namespace "absent" | toJson | quote }}
  listed: {{ (lookup "v1" "ServiceAccount" "kube-public" "").items | len | quote }}
  unspaced: {{ (lookup "v1" "Namespace" "ignored" .Release.Namespace).metadata.name }}
  numbers: {{ printf "%v %s %v %s" .Values.big (kindOf .Values.big) .Values.whole (kindOf .Values.whole) }}
`

func TestAChartThatRunsAwayTakesOnlyItsOwnTarget(t *testing.T) {
	s := scenario(t)
	s.Objects("{apiVersion: v1, kind: ConfigMap, metadata: {name: given}, data: {answer: yes please}}")
	const template = "charts/app/templates/found.yaml"
	root := lab.Release(`values = ["big: 10000000"]` + "\n" + `set = [{ name = "whole", value = "10000000" }]`)
	s.Deploy(with(root, lab.Files{template: lookingUp}))
	service := s.StartService(s.Expand(`
poll: 1s
interval: 1h
targets:
- {name: prod, repo: $REPO, workspace: acme/platform, settle: 0s}
- {name: other, release: $NS/app, settle: 0s}`))
	manifestOf := func(report verify.Report) verify.Findings {
		return report.Findings.Where(func(f verify.Finding) bool { return f.Check == "manifest" })
	}
	if got, want := manifestOf(service.Await("prod", verify.Pass)), manifestOf(s.Chain().Is(0).Report); !reflect.DeepEqual(got, want) {
		t.Errorf("the service found %+v\nverify found %+v", got, want)
	}

	applied := func(text string) string {
		merged := s.Land(lab.Files{template: text}).Merged
		s.HCP.AddRun(standin.Run{Commit: merged, ApplyStarted: true})
		return merged
	}
	service.Await("prod", verify.Unknown, applied(`{{ repeat 2000000000 "x" | len }}`), "A chart exceeded a resource limit")
	s.Chain().Is(2, "unreadable").Says("A chart exceeded a resource limit")
	s.Kubectl("scale", "deployment/app", "--replicas", "5")
	service.Await("other", verify.Fail, "spec.replicas")

	s.Kubectl("scale", "deployment/app", "--replicas", "2")
	service.Await("prod", verify.Pass, applied(lookingUp))
}
