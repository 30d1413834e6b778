package kube

import (
	"compress/gzip"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func asProtobuf(t *testing.T, object runtime.Object) []byte {
	body, err := runtime.Encode(protobufCodec, object)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

var onePod = &corev1.PodList{
	TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: "7"},
	Items: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "6"}}},
}

func TestTypedListsComeAsCompressedProtobuf(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) || r.Header.Get("Accept-Encoding") != "gzip" {
			w.WriteHeader(http.StatusNotAcceptable)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		_, _ = zipped.Write(asProtobuf(t, onePod))
		_ = zipped.Close()
	})
	found, err := List[corev1.Pod](t.Context(), client, Query{Resource: pods})
	if got := namesOf(t, found, err); got != "a@6" {
		t.Errorf("got %q", got)
	}
	if _, err := List[map[string]any](t.Context(), client, Query{Resource: pods}); err == nil || !strings.Contains(err.Error(), "406") {
		t.Errorf("objects that are compared field by field must be asked for as JSON: %v", err)
	}
}

func TestProtobufThatIsCutShortIsNoShorterList(t *testing.T) {
	body := asProtobuf(t, onePod)
	for size := range body {
		if items, _, err := (decodeAs[corev1.Pod]{}).page(body[:size]); err == nil && len(items) != 1 {
			t.Errorf("%d bytes gave %v", size, items)
		}
	}
	if _, _, err := (decodeAs[corev1.Node]{}).page(body); err == nil {
		t.Error("pods were taken for Nodes")
	}
}

func TestARefusalInProtobufKeepsItsMessage(t *testing.T) {
	status := &metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Message: "not for you"}
	if err := statusError(http.StatusForbidden, asProtobuf(t, status)); err.Error() != "403 Forbidden: not for you" {
		t.Errorf("got %v", err)
	}
}
