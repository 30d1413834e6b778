package kube

import (
	"bytes"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// item is one object in the API server's reply.
type item struct {
	key     types.NamespacedName
	version string
	labels  labels.Set
	// value is a pointer to the object, of the type that the decoder produces. Several reads may share it, so it must
	// not be modified.
	value any
}

func itemOf(object metav1.Object, value any) item {
	return item{
		key:     types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()},
		version: object.GetResourceVersion(), labels: object.GetLabels(), value: value,
	}
}

// valuesOf returns shallow copies of the items' objects. The caller may change their top-level fields, but nothing
// deeper.
func valuesOf[T any](items []item) []T {
	var values []T
	if len(items) > 0 {
		values = make([]T, len(items))
	}
	for i, each := range items {
		values[i] = *each.value.(*T)
		if body, isMap := any(&values[i]).(*map[string]any); isMap {
			*body = maps.Clone(*body)
		}
	}
	return values
}

// decoder turns replies into items of one Go type. Two decoders compare equal if they produce the same type.
type decoder interface {
	page(body []byte) ([]item, metav1.ListMeta, error)
	object(body []byte) (item, error)
	takesProtobuf(metadataOnly bool) bool
}

type decodeAs[T any] struct{}

// protobufTypes are the types that rollcall lists as protobuf, which is smaller than JSON and much quicker to decode.
// Objects that are compared field by field are always read as JSON, because the Go types would drop fields that only a
// newer server knows.
var protobufTypes = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, autoscalingv1.AddToScheme, metav1.AddMetaToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}()

var protobufCodec = protobuf.NewSerializer(protobufTypes, protobufTypes)

func isProtobuf(body []byte) bool { return bytes.HasPrefix(body, []byte("k8s\x00")) }

func (decodeAs[T]) takesProtobuf(metadataOnly bool) bool {
	object, isObject := any(new(T)).(runtime.Object)
	if !isObject {
		return false
	}
	_, isMetadata := object.(*metav1.PartialObjectMetadata)
	_, _, err := protobufTypes.ObjectKinds(object)
	return err == nil && isMetadata == metadataOnly
}

// metadataOf returns a decoded object's metadata. It returns nil for a struct that declares only some of an object's
// fields and does not implement metav1.Object.
func metadataOf(value any) metav1.Object {
	if body, isMap := value.(*map[string]any); isMap {
		return &unstructured.Unstructured{Object: *body}
	}
	object, _ := value.(metav1.Object)
	return object
}

type page[T any] struct {
	Kind     string          `json:"kind"`
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

func (d decodeAs[T]) page(body []byte) ([]item, metav1.ListMeta, error) {
	if isProtobuf(body) {
		return d.protobufPage(body)
	}
	var found page[T]
	if kubejson.Unmarshal(body, &found) != nil || !strings.HasSuffix(found.Kind, "List") {
		return nil, metav1.ListMeta{}, errNotKubernetes
	}
	var heads page[metav1.PartialObjectMetadata]
	if metadataOf(new(T)) == nil && kubejson.Unmarshal(body, &heads) != nil {
		return nil, metav1.ListMeta{}, errNotKubernetes
	}
	items := make([]item, len(found.Items))
	for i := range found.Items {
		metadata := metadataOf(&found.Items[i])
		if metadata == nil {
			metadata = &heads.Items[i]
		}
		items[i] = itemOf(metadata, &found.Items[i])
	}
	return items, found.Metadata, nil
}

func (decodeAs[T]) protobufPage(body []byte) ([]item, metav1.ListMeta, error) {
	decoded, _, err := protobufCodec.Decode(body, nil, nil)
	list, isList := decoded.(metav1.ListInterface)
	// A truncated message can decode as an empty list. It has no resource version, which a real list always has.
	if err != nil || !isList || list.GetResourceVersion() == "" {
		return nil, metav1.ListMeta{}, errNotKubernetes
	}
	var items []item
	err = meta.EachListItem(decoded, func(object runtime.Object) error {
		if _, expected := any(object).(*T); !expected {
			return errNotKubernetes
		}
		items = append(items, itemOf(metadataOf(object), object))
		return nil
	})
	return items, metav1.ListMeta{
		ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue(), RemainingItemCount: list.GetRemainingItemCount(),
	}, err
}

func (decodeAs[T]) object(body []byte) (item, error) {
	value := new(T)
	if kubejson.Unmarshal(body, value) != nil {
		return item{}, errNotKubernetes
	}
	metadata := metadataOf(value)
	if metadata == nil {
		metadata = &metav1.PartialObjectMetadata{}
		if kubejson.Unmarshal(body, metadata) != nil {
			return item{}, errNotKubernetes
		}
	}
	return itemOf(metadata, value), nil
}
