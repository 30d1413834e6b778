package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	helmengine "helm.sh/helm/v3/pkg/engine"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/test/lab"
)

// renderChart returns each template's output, by its file's name.
func renderChart(t *testing.T, values string, served ...string) (func(name string) string, error) {
	chart, err := loader.Load(filepath.Join(lab.Root(), "charts", "rollcall"))
	lab.Must(t, err)
	given, err := chartutil.ReadValues([]byte(values))
	lab.Must(t, err)
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, served)
	all, err := chartutil.ToRenderValues(chart, given, chartutil.ReleaseOptions{Name: "rollcall", Namespace: "own"}, capabilities)
	lab.Must(t, err)
	files, err := helmengine.Render(chart, all)
	return func(name string) string { return files["rollcall/templates/"+name] }, err
}

const chartTargets = "targets: [{name: all, release: '*/*', timeout: 0, strict: true}]\n"

func TestTheChartGrantsSecretsOnlyWhereItIsTold(t *testing.T) {
	t.Parallel()
	for rbac, want := range map[string]string{
		"{}":                    "[Role own secrets ClusterRole ]",
		"{namespaces: [a, b]}":  "[Role a secrets Role b secrets ClusterRole ]",
		"{allNamespaces: true}": "[ClusterRole  secrets]",
		"{create: false}":       "[]",
		"{clusterScoped: false, extraResources: [{apiGroups: [a], resources: [b], verbs: [delete]}]}": "[Role own secrets]",
	} {
		file, err := renderChart(t, chartTargets+"rbac: "+rbac)
		lab.Must(t, err)
		var roles []string
		for document := range strings.SplitSeq(file("rbac.yaml"), "\n---\n") {
			var role rbacv1.Role
			if lab.Must(t, yaml.Unmarshal([]byte(document), &role)); role.Rules == nil {
				continue
			}
			roles = append(roles, role.Kind, role.Namespace)
			for _, rule := range role.Rules {
				if slices.Contains(rule.Resources, "secrets") {
					roles = append(roles, "secrets")
				}
				if fmt.Sprint(rule.Verbs) != "[get list watch]" || slices.Contains(rule.Resources, "*") {
					t.Errorf("%s grants %v", rbac, rule)
				}
			}
		}
		if fmt.Sprint(roles) != want {
			t.Errorf("%s: got %v, want %s", rbac, roles, want)
		}
	}
	for values, want := range map[string]string{
		"": "at least one target",
		chartTargets + "rbac: {allNamespaces: true, namespaces: [a]}": "not both",
		chartTargets + "rbac: {namespaces: ['']}":                     "an empty name",
	} {
		if _, err := renderChart(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", values, err)
		}
	}
}

func TestServeAcceptsWhatTheChartGivesIt(t *testing.T) {
	t.Parallel()
	file, err := renderChart(t, chartTargets+"existingSecret: tokens\ntolerations: [{operator: Exists}]\nenv: [{name: A, value: b}]\npodLabels: {a: b}")
	lab.Must(t, err)
	var deployment appsv1.Deployment
	var configMap corev1.ConfigMap
	lab.Must(t, yaml.UnmarshalStrict([]byte(file("deployment.yaml")), &deployment))
	lab.Must(t, yaml.UnmarshalStrict([]byte(file("configmap.yaml")), &configMap))
	_, err = load(t, configMap.Data["targets.yaml"])
	lab.Must(t, err)
	pod := deployment.Spec.Template.Spec
	container, command := pod.Containers[0], serveCommand(nil)
	lab.Must(t, command.ParseFlags(container.Args[1:]))
	for _, path := range []string{filepath.Dir(command.Flag("targets").Value.String()), command.Flag("secrets-dir").Value.String(), "/tmp"} {
		if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == filepath.ToSlash(path) }) {
			t.Errorf("nothing is mounted at %s", path)
		}
	}
	if !*pod.SecurityContext.RunAsNonRoot || !*container.SecurityContext.ReadOnlyRootFilesystem || container.Resources.Limits.Memory().IsZero() {
		t.Errorf("got %+v", pod)
	}
}

func TestTheChartBringsItsAlertsWhereTheyCanBeInstalled(t *testing.T) {
	t.Parallel()
	without, err := renderChart(t, chartTargets)
	lab.Must(t, err)
	with, err := renderChart(t, chartTargets+"monitoring: {labels: {release: prometheus}}", "monitoring.coreos.com/v1")
	lab.Must(t, err)
	var rule struct {
		Metadata struct{ Labels map[string]string }
		Spec     struct {
			Groups []struct{ Rules []struct{ Alert string } }
		}
	}
	_, text, _ := strings.Cut(with("monitoring.yaml"), "\n---\n")
	lab.Must(t, yaml.Unmarshal([]byte(text), &rule))
	if strings.TrimSpace(without("monitoring.yaml")) != "" || rule.Metadata.Labels["release"] != "prometheus" || rule.Spec.Groups[0].Rules[0].Alert != "RollcallHasGoneQuiet" {
		t.Errorf("without the operator:\n%s\nwith it:\n%s", without("monitoring.yaml"), text)
	}
}
