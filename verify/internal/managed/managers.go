// Package managed reads an object's managedFields: who its writers are, and what each one owns.
package managed

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Role is what kind of writer a field manager is.
type Role int

// The roles.
const (
	Software   Role = iota // software that we do not know
	Tool                   // what rightly writes the unit's objects
	Controller             // software that is known to write others' objects, or writes this one's status
	Person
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

// Manager is one entry of an object's managedFields.
type Manager struct {
	Name string
	Role Role
	Time time.Time
	// fields is parsed on first use, which for the tool's own entry on a healthy object is never.
	fields func() *smd.Set
}

// Managers returns the writers of anything but an object's status, newest first.
func Managers(live map[string]any, tool evidence.Tool) []Manager {
	var managers []Manager
	var statusWriters []string
	for _, entry := range evidence.DigList(live, "metadata", "managedFields") {
		name := evidence.DigString(entry, "manager")
		if evidence.DigString(entry, "subresource") == "status" {
			statusWriters = append(statusWriters, name)
			continue
		}
		m := Manager{Name: name, fields: sync.OnceValue(func() *smd.Set {
			data, _ := json.Marshal(evidence.Dig(entry, "fieldsV1")) // it came from JSON
			return parse(data)
		})}
		m.Time, _ = time.Parse(time.RFC3339, evidence.DigString(entry, "time"))
		managers = append(managers, m)
	}
	for i, m := range managers {
		managers[i].Role = roleOf(m, tool, statusWriters)
	}
	slices.SortStableFunc(managers, func(a, b Manager) int { return b.Time.Compare(a.Time) })
	return managers
}

func roleOf(m Manager, tool evidence.Tool, statusWriters []string) Role {
	switch {
	// A tool may go by a name that people's clients use too, such as kubectl.
	case tool.Manages(m.Name):
		return Tool
	case ByHand(m.Name):
		return Person
	case tool.Signature != "" && m.fields().Has(smd.MakePathOrDie("metadata", "annotations", tool.Signature)):
		return Tool
	case hasPrefix(m.Name, controllerManagers) || slices.Contains(statusWriters, m.Name):
		return Controller
	}
	return Software
}

// ByHand reports whether a field manager is a client that people drive.
func ByHand(manager string) bool { return hasPrefix(manager, personManagers) }

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
