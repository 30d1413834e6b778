package drift

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
)

// role is what kind of writer a field manager is.
type role int

const (
	other role = iota // software that we do not know
	helm
	controller
	person
)

// The prefixes of managers' names, by role.
var (
	personManagers     = []string{"kubectl", "k9s", "Mozilla", "node-fetch", "dashboard", "headlamp", "curl"}
	controllerManagers = []string{
		"kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "clusterrole-aggregation-controller",
		"cloud-controller-manager", "aws-cloud-controller-manager", "k3s", "rke2", "csi-", "service-ca-operator",
		"openshift-controller-manager", "openshift.io/", "admissionsenforcer", "cainjector", "cert-manager",
		"keda", "cluster-proportional-autoscaler", "pilot-discovery", "Reloader",
	}
)

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// ByHand reports whether a field manager is a tool that people drive.
func ByHand(manager string) bool { return hasPrefix(manager, personManagers) }

// before-first-apply is who the server says wrote an object from before it kept track.
var helmManager = regexp.MustCompile(`(?i)^(helm\d*(\.exe)?|terraform-provider-helm.*|before-first-apply)$`)

// ByHelm reports whether a field manager is Helm or its Terraform provider.
func ByHelm(manager string) bool { return helmManager.MatchString(manager) }

// manager is one entry of an object's managedFields.
type manager struct {
	name   string
	role   role
	time   time.Time
	fields map[string]any
}

// managersOf returns the object's managers, newest first.
func managersOf(live map[string]any) []manager {
	entries := evidence.DigList(live, "metadata", "managedFields")
	writesStatus := map[string]bool{}
	for _, entry := range entries {
		if evidence.DigString(entry, "subresource") == "status" {
			writesStatus[evidence.DigString(entry, "manager")] = true
		}
	}
	var managers []manager
	for _, entry := range entries {
		if evidence.DigString(entry, "subresource") == "status" {
			continue
		}
		m := manager{name: evidence.DigString(entry, "manager"), fields: evidence.DigMap(entry, "fieldsV1")}
		m.time, _ = time.Parse(time.RFC3339, evidence.DigString(entry, "time"))
		switch {
		case ByHand(m.name):
			m.role = person
		// Helm's manager is named after whatever program embeds it, but it alone writes this annotation.
		case ByHelm(m.name) || evidence.Dig(m.fields, "f:metadata", "f:annotations", "f:"+releaseAnnotation) != nil:
			m.role = helm
		case hasPrefix(m.name, controllerManagers) || writesStatus[m.name]:
			m.role = controller
		}
		managers = append(managers, m)
	}
	slices.SortStableFunc(managers, func(a, b manager) int { return b.time.Compare(a.time) })
	return managers
}

// claim is how much of a field a manager owns.
type claim int

const (
	none      claim = iota
	inside          // something within the field
	enclosing       // an atomic list or map that holds the field
	whole
)

// claimOn follows a position in the live object through the manager's set of fields.
func (m manager) claimOn(live any, at fieldpath.Path) claim {
	fields := m.fields
	for depth, step := range at {
		if len(fields) == 0 && depth > 0 {
			// A structure whose last field was removed looks the same as an atomic one.
			if step.Kind == fieldpath.Field && existingDepth(live, at[depth:]) < len(at[depth:]) {
				return none
			}
			return enclosing
		}
		var next any
		if step.Kind == fieldpath.Field {
			live, next = evidence.Dig(live, step.Name), fields["f:"+step.Name]
		} else if items, _ := live.([]any); step.Index < len(items) {
			live = items[step.Index]
			next = itemFields(fields, live)
		}
		var ok bool
		if fields, ok = next.(map[string]any); !ok {
			return none
		}
	}
	if len(fields) == 0 || fields["."] != nil {
		return whole
	}
	return inside
}

// itemFields finds a list item's entry, which is named k:{keys} or v:value.
func itemFields(fields map[string]any, item any) any {
	for name, entry := range fields {
		var identity any
		if len(name) < 2 || json.Unmarshal([]byte(name[2:]), &identity) != nil {
			continue
		}
		if strings.HasPrefix(name, "v:") && sameScalar(identity, item) || strings.HasPrefix(name, "k:") && hasKeys(item, identity) {
			return entry
		}
	}
	return nil
}

func hasKeys(item, identity any) bool {
	keys, _ := identity.(map[string]any)
	for name, value := range keys {
		if !sameScalar(value, key(item, name)) {
			return false
		}
	}
	return true
}
