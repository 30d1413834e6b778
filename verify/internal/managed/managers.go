// Package managed reads an object's metadata.managedFields, in order to tell which field manager owns which field. Start
// with Managers and Manager.ClaimOn.
package managed

import (
	"encoding/json"
	"sync"

	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/writers"
)

// Manager is a field manager of one object, with the fields that it owns.
type Manager struct {
	writers.Writer
	// fields is parsed on first use, because that is slow. The deploying tool's entry on a healthy object is never needed.
	fields func() *smd.Set
}

// Managers returns an object's field managers, newest first. It leaves out the entries for the status subresource.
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

// ByHand reports whether a field manager is a client that people or their scripts use, such as kubectl.
func ByHand(manager string) bool { return writers.RoleOf(manager).ByHand() }
