package evidence

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWithinOneSecondTheOrderOfWritesDecides(t *testing.T) {
	second := metav1.NewTime(time.Unix(1_800_000_000, 0))
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: second}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: "100"},
		Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "app", State: running}}},
	}
	use := ConfigUse{Ref: Ref{Kind: "ConfigMap", Name: "conf"}, Container: "app"}
	for version, want := range map[string]bool{"99": false, "101": true, "opaque": false} {
		config := metav1.ObjectMeta{ResourceVersion: version, ManagedFields: []metav1.ManagedFieldsEntry{{Time: &second}}}
		workload := Workload{Config: map[Ref]metav1.ObjectMeta{use.Ref: config}}
		if _, got := workload.StartedBeforeWrite(pod, use); got != want {
			t.Errorf("a write at version %s: got %v", version, got)
		}
	}
	// The version is that of a later write, and says nothing of the one in the container's second.
	later := []metav1.ManagedFieldsEntry{{Time: &second}, {Time: new(metav1.NewTime(second.Add(time.Minute)))}}
	workload := Workload{Config: map[Ref]metav1.ObjectMeta{use.Ref: {ResourceVersion: "101", ManagedFields: later}}}
	if started, _ := workload.StartedBeforeWrite(pod, use); !started.Equal(second.Time) {
		t.Errorf("the start was moved to %v", started)
	}
}
