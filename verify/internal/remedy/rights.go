package remedy

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

const rbacGroup = "rbac.authorization.k8s.io"

// Grant returns the roles and bindings that give rollcall's user in one cluster exactly these permissions. The result is a
// single YAML document, so that it still applies when it is copied from a log with extra indentation.
func Grant(rights []evidence.Permission) string {
	byNamespace := map[string][]evidence.Permission{}
	user := ""
	for _, right := range rights {
		byNamespace[right.Namespace] = append(byNamespace[right.Namespace], right)
		user = cmp.Or(user, right.User)
	}
	m := manifest{subject: subjectOf(user), lines: []string{"apiVersion: v1", "kind: List", "items:"}}
	everywhere := byNamespace[""]
	if everywhere != nil {
		rules := rulesFor(everywhere)
		m.role("ClusterRole", "", rules)
		m.binding("ClusterRoleBinding", "", "ClusterRole", rules)
		delete(byNamespace, "")
	}
	var ruleSets []string
	namespacesOf := map[string][]string{}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		rules := rulesFor(byNamespace[namespace])
		if namespacesOf[rules] == nil {
			ruleSets = append(ruleSets, rules)
		}
		namespacesOf[rules] = append(namespacesOf[rules], namespace)
	}
	for _, rules := range ruleSets {
		// A Role is preferred, because a namespace's administrator can apply it. Several namespaces with the same rules
		// share a ClusterRole.
		kind, roleNamespace := "Role", namespacesOf[rules][0]
		if len(namespacesOf[rules]) > 1 {
			kind, roleNamespace = "ClusterRole", ""
		}
		m.role(kind, roleNamespace, rules)
		for _, namespace := range namespacesOf[rules] {
			m.binding("RoleBinding", namespace, kind, rules)
		}
	}
	return strings.Join(m.lines, "\n")
}

// manifest builds the lines of an RBAC manifest for one subject.
type manifest struct {
	subject string
	lines   []string
}

// name returns a role's name, which is a hash of everything that it grants. Applying a later manifest therefore never
// overwrites a role from an earlier one.
func (m *manifest) name(roleKind, rules string) string {
	return fmt.Sprintf("rollcall-%08x", crc32.ChecksumIEEE([]byte(m.subject+roleKind+rules)))
}

func (m *manifest) object(kind, namespace, name string, body ...string) {
	metadata := "name: " + name
	if namespace != "" {
		metadata += ", namespace: " + YAMLString(namespace)
	}
	m.lines = append(m.lines, "- apiVersion: "+rbacGroup+"/v1", "  kind: "+kind, "  metadata: {"+metadata+"}")
	m.lines = append(m.lines, body...)
}

func (m *manifest) role(kind, namespace, rules string) {
	m.object(kind, namespace, m.name(kind, rules), "  rules:", rules)
}

func (m *manifest) binding(kind, namespace, roleKind, rules string) {
	name := m.name(roleKind, rules)
	m.object(kind, namespace, name,
		fmt.Sprintf("  roleRef: {apiGroup: %s, kind: %s, name: %s}", rbacGroup, roleKind, name), "  subjects: "+m.subject)
}

// rulesFor returns one line for each API group.
func rulesFor(rights []evidence.Permission) string {
	byGroup := map[string][]string{}
	for _, right := range rights {
		byGroup[right.Group] = append(byGroup[right.Group], YAMLString(right.Resource))
	}
	var rules []string
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		resources := slices.Compact(slices.Sorted(slices.Values(byGroup[group])))
		rules = append(rules, fmt.Sprintf("  - {apiGroups: [%s], resources: [%s], verbs: [get, list]}",
			YAMLString(group), strings.Join(resources, ", ")))
	}
	return strings.Join(rules, "\n")
}

// subjectOf returns the subjects of a binding for a Kubernetes user name, as YAML.
func subjectOf(user string) string {
	account, isServiceAccount := strings.CutPrefix(user, "system:serviceaccount:")
	namespace, name, _ := strings.Cut(account, ":")
	switch {
	case user == "":
		return "[{kind: Group, name: rollcall}] # the cluster did not say who rollcall's user is; put that user here"
	case isServiceAccount && name != "":
		return fmt.Sprintf("[{kind: ServiceAccount, name: %s, namespace: %s}]", YAMLString(name), YAMLString(namespace))
	case strings.Contains(user, ":assumed-role/"):
		return "[{kind: User, name: " + YAMLString(user) + "}] # if the session's name varies, bind the role's group"
	}
	return "[{kind: User, name: " + YAMLString(user) + "}]"
}
