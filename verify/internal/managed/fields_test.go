package managed_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/managed"
)

const pod = `
metadata:
  finalizers: [a, b]
  managedFields:
    - manager: kubectl
      fieldsV1:
        f:metadata: {f:finalizers: {'v:"b"': {}}}
        f:spec:
          f:securityContext: {}
          f:tolerations: {}
          f:ports:
            'k:{"port":53,"protocol":"UDP"}': {.: {}, f:name: {}}
spec:
  securityContext: {}
  tolerations: [{key: spot}]
  ports: [{port: 53, protocol: TCP, name: tcp}, {port: 53, protocol: UDP, name: udp, nodePort: 30053}]`

func TestClaimOn(t *testing.T) {
	live := et.YAML(pod)
	manager := managed.Managers(live, evidence.Tool{})[0]
	for path, want := range map[string]managed.Claim{
		"spec":                           managed.Inside,
		"spec.hostname":                  managed.None,
		"spec.ports":                     managed.Inside,
		"spec.ports[0].name":             managed.None,
		"spec.ports[1]":                  managed.Whole,
		"spec.ports[1].name":             managed.Whole,
		"spec.ports[1].nodePort":         managed.None,
		"spec.ports[2]":                  managed.None,
		"spec.tolerations":               managed.Whole,
		"spec.tolerations[0].key":        managed.Enclosing,
		"spec.tolerations[1]":            managed.Enclosing,
		"spec.securityContext.runAsUser": managed.None,
		"metadata.finalizers[0]":         managed.None,
		"metadata.finalizers[1]":         managed.Whole,
	} {
		if got := manager.ClaimOn(live, fieldpath.MustParse(path)); got != want {
			t.Errorf("%s: got claim %d, want %d", path, got, want)
		}
	}
}
