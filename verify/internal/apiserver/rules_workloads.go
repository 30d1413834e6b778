package apiserver

import (
	"strings"

	"github.com/robfig/cron/v3"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// keepsPodsRunning checks what a Deployment, a DaemonSet and a StatefulSet have in common. f is the spec.
func (f field) keepsPodsRunning(selector *metav1.LabelSelector, template corev1.PodTemplateSpec) {
	f.at("selector").must(selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0, "is required")
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && selector != nil {
		f.at("template", "metadata", "labels").must(parsed.Matches(labels.Set(template.Labels)), "must match the selector")
	}
	policy := template.Spec.RestartPolicy
	f.at("template", "spec", "restartPolicy").must(policy == "" || policy == corev1.RestartPolicyAlways, "must be Always")
	f.at("template", "spec", "activeDeadlineSeconds").must(template.Spec.ActiveDeadlineSeconds == nil, "is allowed only in a Job")
}

// rollingUpdate checks the limits of a rolling update, with their defaults filled in. It returns whether each is zero.
func (f field) rollingUpdate(unavailable, surge intstr.IntOrString) (noneUnavailable, noSurge bool) {
	f.at("maxUnavailable").countOrPercentage(&unavailable)
	f.at("maxSurge").countOrPercentage(&surge)
	isZero := func(limit intstr.IntOrString) bool { return strings.TrimSuffix(limit.String(), "%") == "0" }
	f.at("maxUnavailable").must(!isZero(unavailable) || !isZero(surge), "cannot be 0 when maxSurge is 0")
	f.at("maxUnavailable").atMostAll(&unavailable)
	return isZero(unavailable), isZero(surge)
}

// atMostAll checks that a percentage, which may be nil or a count instead, is at most 100.
func (f field) atMostAll(limit *intstr.IntOrString) {
	percent, err := intstr.GetScaledValueFromIntOrPercent(limit, 100, false)
	f.must(err != nil || limit.Type == intstr.Int || percent <= 100, "must not be more than 100%")
}

func deployment(d *appsv1.Deployment, f field) {
	spec := d.Spec
	f = f.at("spec")
	f.keepsPodsRunning(spec.Selector, spec.Template)
	notNegative(f.at("replicas"), spec.Replicas)
	notNegative(f.at("minReadySeconds"), &spec.MinReadySeconds)
	notNegative(f.at("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	f.at("progressDeadlineSeconds").
		must(ptr.Deref(spec.ProgressDeadlineSeconds, 600) > spec.MinReadySeconds, "must be more than minReadySeconds")
	if rolling := spec.Strategy.RollingUpdate; rolling != nil {
		f, quarter := f.at("strategy", "rollingUpdate"), intstr.FromString("25%")
		f.must(spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType, "must not be set with the type Recreate")
		f.rollingUpdate(ptr.Deref(rolling.MaxUnavailable, quarter), ptr.Deref(rolling.MaxSurge, quarter))
	}
}

func daemonSet(d *appsv1.DaemonSet, f field) {
	spec := d.Spec
	f = f.at("spec")
	f.keepsPodsRunning(spec.Selector, spec.Template)
	notNegative(f.at("minReadySeconds"), &spec.MinReadySeconds)
	notNegative(f.at("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil && spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		f := f.at("updateStrategy", "rollingUpdate")
		noneUnavailable, noSurge := f.rollingUpdate(
			ptr.Deref(rolling.MaxUnavailable, intstr.FromInt32(1)), ptr.Deref(rolling.MaxSurge, intstr.FromInt32(0)))
		f.at("maxSurge").must(noneUnavailable || noSurge, "must be 0 unless maxUnavailable is 0")
	}
}

func statefulSet(s *appsv1.StatefulSet, f field) {
	spec := s.Spec
	f = f.at("spec")
	f.keepsPodsRunning(spec.Selector, spec.Template)
	notNegative(f.at("replicas"), spec.Replicas)
	notNegative(f.at("minReadySeconds"), &spec.MinReadySeconds)
	f.at("serviceName").spelled(spec.ServiceName, dnsLabel)
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		f := f.at("updateStrategy", "rollingUpdate")
		f.must(spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType, "must not be set with the type OnDelete")
		notNegative(f.at("partition"), rolling.Partition)
	}
}

func job(j *batchv1.Job, f field) {
	// The server makes the name the value of a label.
	f.at("metadata", "name").must(len(j.Name) <= 63 || ptr.Deref(j.Spec.ManualSelector, false), "must have at most 63 characters")
	f.at("spec", "selector").must(f.old == nil || j.Spec.Selector != nil, "cannot be removed from a Job that exists")
}

func jobSpec(spec *batchv1.JobSpec, f field) {
	policy := spec.Template.Spec.RestartPolicy
	f.at("template", "spec", "restartPolicy").
		must(policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure, "must be Never or OnFailure")
	notNegative(f.at("parallelism"), spec.Parallelism)
	notNegative(f.at("completions"), spec.Completions)
	notNegative(f.at("backoffLimit"), spec.BackoffLimit)
	notNegative(f.at("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds)
	notNegative(f.at("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished)
}

func cronJob(c *batchv1.CronJob, f field) {
	f.at("metadata", "name").must(len(c.Name) <= 52, "must have at most 52 characters")
	f = f.at("spec")
	if strings.Contains(c.Spec.Schedule, "TZ=") {
		f.at("schedule").must(false, "must not name a time zone, which belongs in timeZone")
	} else {
		_, err := cron.ParseStandard(c.Spec.Schedule)
		f.at("schedule").must(err == nil, "must be a cron schedule of five fields")
	}
	notNegative(f.at("startingDeadlineSeconds"), c.Spec.StartingDeadlineSeconds)
	notNegative(f.at("successfulJobsHistoryLimit"), c.Spec.SuccessfulJobsHistoryLimit)
	notNegative(f.at("failedJobsHistoryLimit"), c.Spec.FailedJobsHistoryLimit)
}

func disruptionBudget(spec *policyv1.PodDisruptionBudgetSpec, f field) {
	f.must(spec.MinAvailable == nil || spec.MaxUnavailable == nil, "may have only one of minAvailable and maxUnavailable")
	f.at("minAvailable").countOrPercentage(spec.MinAvailable)
	f.at("minAvailable").atMostAll(spec.MinAvailable)
	f.at("maxUnavailable").countOrPercentage(spec.MaxUnavailable)
	f.at("maxUnavailable").atMostAll(spec.MaxUnavailable)
}

func autoscaler(spec *autoscalingv2.HorizontalPodAutoscalerSpec, f field) {
	notNegative(f.at("minReplicas"), spec.MinReplicas)
	f.at("maxReplicas").must(spec.MaxReplicas >= max(ptr.Deref(spec.MinReplicas, 1), 1), "must be at least 1, and at least minReplicas")
	f.at("scaleTargetRef", "name").required(spec.ScaleTargetRef.Name)
	f.at("scaleTargetRef", "kind").required(spec.ScaleTargetRef.Kind)
	for i, metric := range spec.Metrics {
		f.at("metrics").item(i).at("type").required(string(metric.Type))
		f.at("metrics").item(i).exactlyOne(metric, "source")
	}
}

func metricTarget(target *autoscalingv2.MetricTarget, f field) {
	f.at("type").required(string(target.Type))
	f.must(len(chosen(*target)) > 0, "needs a value, an averageValue or an averageUtilization")
	f.at("averageUtilization").must(ptr.Deref(target.AverageUtilization, 1) > 0, "must be at least 1")
}

func scalingPolicy(policy *autoscalingv2.HPAScalingPolicy, f field) {
	f.at("value").must(policy.Value > 0, "must be at least 1")
	f.at("periodSeconds").between(policy.PeriodSeconds, 1, 1800)
}
