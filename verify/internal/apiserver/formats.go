package apiserver

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

// format is a rule for the spelling of a text. problems is the server's own function for it.
type format struct {
	problems func(string) []string
	rule     string
}

var (
	dnsLabel = format{validation.IsDNS1123Label,
		"must have at most 63 lower-case letters, digits and dashes, with no dash at either end"}
	dnsName = format{validation.IsDNS1123Subdomain,
		"must be a DNS name, of lower-case letters, digits, dashes and dots"}
	wildcardName = format{func(host string) []string { return validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*.")) },
		"must be a DNS name in lower case, with no scheme, port or path"}
	pathSegment = format{content.IsPathSegmentName, "must not contain / or %"}
	labelKey    = format{validation.IsQualifiedName,
		"must be named with at most 63 letters, digits, dashes, underscores and dots, after an optional DNS name and a slash"}
	labelValue = format{validation.IsValidLabelValue,
		"must have at most 63 letters, digits, dashes, underscores and dots, and begin and end with a letter or a digit"}
	portName = format{validation.IsValidPortName,
		"must have at most 15 lower-case letters, digits and dashes, with at least one letter"}
	dataKey = format{validation.IsConfigMapKey, "must be named with only letters, digits, dashes, underscores and dots"}
)

// spelled checks the format of a text. It allows an empty one.
func (f field) spelled(text string, as format) {
	f.must(text == "" || len(as.problems(text)) == 0, as.rule)
}

// named checks a name that is required.
func (f field) named(name string, as format) {
	f.required(name)
	f.spelled(name, as)
}

// between checks that a number is in a range, which includes both ends.
func (f field) between(number, least, most int32) {
	f.must(least <= number && number <= most, fmt.Sprintf("must be between %d and %d", least, most))
}

func (f field) portNumber(port int32) { f.between(port, 1, 65535) }

// port checks a field that has either the number or the name of a port.
func (f field) port(port intstr.IntOrString) {
	if port.Type == intstr.Int {
		f.portNumber(port.IntVal)
		return
	}
	f.must(len(validation.IsValidPortName(port.StrVal)) == 0, "must be a number without quotes, or the name of a port")
}

// countOrPercentage checks a field such as maxUnavailable, which may be nil.
func (f field) countOrPercentage(value *intstr.IntOrString) {
	switch {
	case value == nil:
	case value.Type == intstr.Int:
		notNegative(f, &value.IntVal)
	default:
		f.must(len(validation.IsValidPercent(value.StrVal)) == 0, "must be a number without quotes, or a percentage such as 25%")
	}
}

// relativePath checks a path within a volume.
func (f field) relativePath(name string) {
	f.must(!path.IsAbs(name) && !slices.Contains(strings.Split(name, "/"), ".."), "must be a relative path without ..")
}

// notNegative checks a number, which may be nil.
func notNegative[T int32 | int64](f field, number *T) {
	f.must(number == nil || *number >= 0, "must not be negative")
}

// unique checks that no two items of a list have the same value in one field. An empty value may repeat.
func unique[T any](f field, items []T, name string, valueOf func(T) string) {
	seen := map[string]bool{}
	for i, item := range items {
		value := valueOf(item)
		f.item(i).at(name).must(!seen[value], "is the same as in an earlier item")
		seen[value] = value != ""
	}
}

// chosen returns the names of the pointer fields that are set in a structure whose fields are alternatives.
func chosen(alternatives any) (names []string) {
	for goField, value := range reflect.ValueOf(alternatives).Fields() {
		if value.Kind() == reflect.Pointer && !value.IsNil() {
			name, _, _ := strings.Cut(goField.Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

// exactlyOne checks a structure whose fields are alternatives. noun says what each of them is.
func (f field) exactlyOne(alternatives any, noun string) {
	f.must(len(chosen(alternatives)) > 0, "needs a "+noun)
	f.atMostOne(alternatives, noun)
}

func (f field) atMostOne(alternatives any, noun string) {
	names := chosen(alternatives)
	f.must(len(names) <= 1, "may have only one "+noun+", but has "+strings.Join(names, " and "))
}

// objectName checks the name of an object.
func objectName(kind, name string, f field) {
	switch kind {
	case "Service", "Namespace", "StatefulSet":
		f.spelled(name, dnsLabel)
	case "Deployment", "DaemonSet", "Job", "CronJob", "Pod", "ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim",
		"Ingress", "IngressClass", "NetworkPolicy", "HorizontalPodAutoscaler", "PriorityClass", "StorageClass",
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		f.spelled(name, dnsName)
	default:
		f.spelled(name, pathSegment)
	}
}

func labelsAndAnnotations(metadata *metav1.ObjectMeta, f field) {
	f.at("labels").labels(metadata.Labels)
	for _, key := range slices.Sorted(maps.Keys(metadata.Annotations)) {
		f.at("annotations", key).spelled(strings.ToLower(key), labelKey)
	}
	f.at("annotations").must(apivalidation.ValidateAnnotationsSize(metadata.Annotations) == nil, "must have at most 256 KiB")
}

func (f field) labels(labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		f.at(key).spelled(key, labelKey)
		f.at(key).spelled(labels[key], labelValue)
	}
}

func labelSelector(selector *metav1.LabelSelector, f field) {
	f.at("matchLabels").labels(selector.MatchLabels)
	for i, requirement := range selector.MatchExpressions {
		f := f.at("matchExpressions").item(i)
		f.at("key").named(requirement.Key, labelKey)
		f.at("operator").must(slices.Contains([]string{"In", "NotIn", "Exists", "DoesNotExist"}, string(requirement.Operator)),
			"must be In, NotIn, Exists or DoesNotExist")
		f.valuesFit(string(requirement.Operator), requirement.Values)
	}
}

// valuesFit checks that a selector's requirement has as many values as its operator takes.
func (f field) valuesFit(operator string, values []string) {
	switch operator {
	case "In", "NotIn":
		f.at("values").must(len(values) > 0, "is required with In and NotIn")
	case "Exists", "DoesNotExist":
		f.at("values").must(len(values) == 0, "must be empty with Exists and DoesNotExist")
	case "Gt", "Lt":
		f.at("values").must(len(values) == 1, "must have one item with Gt and Lt")
	}
}
