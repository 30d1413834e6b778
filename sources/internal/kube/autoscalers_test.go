package kube

import (
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
)

func TestTheFewestReplicasThatKEDAAllows(t *testing.T) {
	const two = "spec: {minReplicaCount: 2}"
	for object, want := range map[string]int{
		"spec: {}": 0,
		two:        2,
		"spec: {minReplicaCount: 2, idleReplicaCount: 0}":                             0,
		two + "\nmetadata: {annotations: {autoscaling.keda.sh/paused-replicas: '0'}}": 0,
		two + "\nmetadata: {annotations: {autoscaling.keda.sh/paused: 'true'}}":       0,
		two + "\nmetadata: {annotations: {autoscaling.keda.sh/paused: 'false'}}":      2,
	} {
		if got := scaledObjectMinimum(et.YAML(object)); got != want {
			t.Errorf("%s: got %d, want %d", object, got, want)
		}
	}
}

func TestKEDAsOwnAutoscalerSetsNoMinimum(t *testing.T) {
	var hpa autoscalingv1.HorizontalPodAutoscaler
	if got := horizontalMinimum(&hpa); got != 1 {
		t.Errorf("by default: got %d", got)
	}
	hpa.OwnerReferences = []metav1.OwnerReference{{Kind: "ScaledObject", Controller: new(true)}}
	if got := horizontalMinimum(&hpa); got != 0 {
		t.Errorf("under a ScaledObject: got %d", got)
	}
}
