package nested_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rollcall/rollcall/internal/nested"
)

func TestConvertAgreesWithApimachinery(t *testing.T) {
	for _, c := range []struct {
		name, object string
		kind         runtime.Object
		isRefused    bool
	}{
		{name: "embedded fields, quantities, ports and times", kind: &appsv1.Deployment{}, object: `
apiVersion: apps/v1
kind: Deployment
metadata:
  creationTimestamp: "2026-01-02T03:04:05Z"
  managedFields: [{manager: helm, fieldsV1: {"f:spec": {}}}]
spec:
  replicas: 2.0
  strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 1}}
  template:
    metadata: {creationTimestamp: null, labels: {a: null}}
    spec:
      volumes: [{name: a, configMap: {name: b, defaultMode: 420}}]
      containers:
      - {name: a, args: [], livenessProbe: {httpGet: {port: http}}, resources: {limits: {cpu: 0.5, memory: 1Gi}}}`},
		{name: "a field that the type lacks", kind: &batchv1.Job{}, object: `{spec: {unheardOf: 1, Parallelism: 2}}`},
		{name: "base64 over several lines", kind: &corev1.Secret{}, object: `{data: {a: "YWJj\nZGVm\n", b: ""}}`},
		{name: "text that is not base64", kind: &corev1.Secret{}, object: `{data: {a: "not base64"}}`, isRefused: true},
		{name: "a number for a string", kind: &corev1.ConfigMap{}, object: `{data: {a: 1}}`, isRefused: true},
		{name: "a string for a number", kind: &appsv1.Deployment{}, object: `{spec: {replicas: "1"}}`, isRefused: true},
		{name: "a fraction for a number", kind: &appsv1.Deployment{}, object: `{spec: {replicas: 1.5}}`, isRefused: true},
		{name: "a map for a list", kind: &corev1.Pod{}, object: `{spec: {containers: {name: a}}}`, isRefused: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			var fields map[string]any
			if err := kubeyaml.Unmarshal([]byte(c.object), &fields); err != nil {
				t.Fatal(err)
			}
			got, want := c.kind.DeepCopyObject(), c.kind.DeepCopyObject()
			err, theirErr := nested.Convert(fields, got), runtime.DefaultUnstructuredConverter.FromUnstructured(fields, want)
			if (err != nil) != c.isRefused || (theirErr != nil) != c.isRefused {
				t.Fatalf("Convert returned %v, and apimachinery %v", err, theirErr)
			}
			if !c.isRefused && !equality.Semantic.DeepEqual(got, want) {
				t.Errorf("got %v\nwant %v", got, want)
			}
		})
	}
}
