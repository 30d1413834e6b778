package tfstate

import (
	"fmt"
	"strings"
	"testing"
)

func TestPartials(t *testing.T) {
	const (
		deployment = `"api_version": "apps/v1", "kind": "Deployment", "metadata": [{"name": "web", "namespace": "apps"}],`
		cronJob    = `"api_version": "batch/v1", "kind": "CronJob", "metadata": [{"name": "web", "namespace": ""}],`
		plain      = `"metadata": [{"name": "web", "namespace": "apps"}],`
	)
	for _, c := range []struct{ kind, attributes, want string }{{
		kind: "kubernetes_labels", attributes: deployment + `"labels": {"b": "1", "a": ""}, "field_manager": "ours"`,
		want: "apps Deployment/apps/web ours [metadata.labels.a metadata.labels.b]",
	}, {
		kind:       "kubernetes_annotations",
		attributes: deployment + `"annotations": {"a.test/b": "1"}, "template_annotations": {"c": "2"}`,
		want: "apps Deployment/apps/web Terraform " +
			`[metadata.annotations["a.test/b"] spec.template.metadata.annotations.c]`,
	}, {
		kind: "kubernetes_env", attributes: deployment + `"container": "app", "init_container": null, "env": [{"name": "A"}]`,
		want: "apps Deployment/apps/web Terraform [spec.template.spec.containers[name=app].env[name=A]]",
	}, {
		kind: "kubernetes_env", attributes: cronJob + `"init_container": "setup", "env": [{"name": "A"}]`,
		want: "batch CronJob/default/web Terraform " +
			"[spec.jobTemplate.spec.template.spec.initContainers[name=setup].env[name=A]]",
	}, {
		kind: "kubernetes_config_map_v1_data", attributes: plain + `"data": {"a": "1"}`,
		want: " ConfigMap/apps/web Terraform [data.a]",
	}, {
		kind: "kubernetes_secret_v1_data", attributes: plain + `"data": {"a": "canary"}`,
		want: " Secret/apps/web Terraform [data.a]",
	}, {
		kind: "kubernetes_config_map_v1", attributes: plain + `"data": {"a": "1"}`,
	}, {
		kind: "kubernetes_labels", attributes: `"metadata": {"name": "a shape of the future"}`,
	}} {
		state, err := Read(strings.NewReader(fmt.Sprintf(`{"version": 4, "resources": [
			{"mode": "managed", "type": %q, "name": "x", "instances": [{"attributes": {%s}}]}]}`, c.kind, c.attributes)))
		if err != nil {
			t.Fatalf("%s: %v", c.kind, err)
		}
		var got []string
		for _, p := range state.PartialResources {
			got = append(got, fmt.Sprintf("%s %s %s %v", p.Object.Group, p.Object, p.Manager, p.Paths))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", c.kind, got, c.want)
		}
	}
}
