package remedy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
)

// granted reads a manifest as the API server would, and lists who may read what, and the objects' names.
func granted(t *testing.T, manifest string) (rights, names []string) {
	var list struct {
		Items []struct {
			rbacv1.RoleBinding
			Rules []rbacv1.PolicyRule
		}
	}
	if err := yaml.Unmarshal([]byte(manifest), &list); err != nil {
		t.Fatalf("%v in\n%s", err, manifest)
	}
	for _, binding := range list.Items {
		names = append(names, binding.Name)
		for _, role := range list.Items {
			inReach := role.Namespace == "" || role.Namespace == binding.Namespace
			if role.Kind != binding.RoleRef.Kind || role.Name != binding.RoleRef.Name || !inReach {
				continue
			}
			for _, rule := range role.Rules {
				who := binding.Subjects[0]
				rights = append(rights, fmt.Sprint(who.Kind, ":", who.Namespace, ":", who.Name, " in ", binding.Namespace,
					" ", rule.APIGroups, rule.Resources, rule.Verbs))
			}
		}
	}
	return rights, names
}

func TestAGrantIsExactlyWhatWasRefused(t *testing.T) {
	const user = "system:serviceaccount:ci:no"
	got, names := granted(t, Grant([]evidence.Permission{
		{User: user, Namespace: "a", Resource: "secrets"}, {User: user, Namespace: "a", Resource: "secrets"},
		{User: user, Namespace: "123", Resource: "secrets"},
		{User: user, Namespace: "c", Resource: "pods"}, {User: user, Namespace: "c", Group: "apps", Resource: "replicasets"},
		{User: user, Resource: "nodes"},
	}))
	want := []string{
		"ServiceAccount:ci:no in  [] [nodes] [get list]",
		"ServiceAccount:ci:no in 123 [] [secrets] [get list]",
		"ServiceAccount:ci:no in a [] [secrets] [get list]",
		"ServiceAccount:ci:no in c [] [pods] [get list]",
		"ServiceAccount:ci:no in c [apps] [replicasets] [get list]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	_, later := granted(t, Grant([]evidence.Permission{{User: user, Namespace: "c", Resource: "services"}}))
	if slices.Contains(names, later[0]) {
		t.Errorf("a later grant would replace %s", later[0])
	}
}

func TestAUsersNameStaysOneValue(t *testing.T) {
	for _, user := range []string{"ann@example.test", "x'}]\n- kind: Other", "##[a]\u00a0", "arn:aws:sts::1:assumed-role/ci/run"} {
		manifest := Grant([]evidence.Permission{{User: user, Resource: "nodes"}})
		got, _ := granted(t, manifest)
		if !slices.Equal(got, []string{"User::" + user + " in  [] [nodes] [get list]"}) || strings.Contains(manifest, "##[") {
			t.Errorf("%q gives\n%s", user, manifest)
		}
	}
}
