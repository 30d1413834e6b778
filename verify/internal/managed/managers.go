// Package managed reads an object's managedFields: what each of its writers owns.
package managed

import (
	"encoding/json"
	"sync"

	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/writers"
)

// Manager is a writer with the fields that it owns.
type Manager struct {
	writers.Writer
	// fields is parsed on first use, which for the tool's own entry on a healthy object is never.
	fields func() *smd.Set
}

// Managers returns the writers of anything but an object's status, newest first.
func Managers(live map[string]any, tool evidence.Tool) []Manager {
	var managers []Manager
	for _, writer := range writers.Of(live, tool) {
		managers = append(managers, Manager{Writer: writer, fields: sync.OnceValue(func() *smd.Set {
			data, _ := json.Marshal(writer.Fields) // it came from JSON
			return parse(data)
		})})
	}
	return managers
}

// ByHand reports whether a field manager is a client that people or their scripts drive.
func ByHand(manager string) bool { return writers.RoleOf(manager).ByHand() }
