package apiserver_test

import (
	"fmt"
	"testing"

	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/apiserver"
)

// expectViolationAt requires that a response has one violation, at a path, or none if the path is empty.
func expectViolationAt(t *testing.T, response apiserver.Response, each example) {
	t.Helper()
	found := response.Violations
	if each.path == "" && len(found) > 0 || each.path != "" && (len(found) != 1 || found[0].Path.String() != each.path) {
		t.Errorf("%s\nbreaks %v, want a rule at %q", prose.Truncate(each.manifest, 600), found, each.path)
	}
}

func TestTheRulesOfANewObject(t *testing.T) {
	for _, each := range ruleExamples {
		expectViolationAt(t, apiserver.Review(apiserver.Write{Object: et.YAML(each.manifest)}), each)
	}
}

// updateExamples are the rules that depend on the object which an update replaces.
var updateExamples = []struct {
	old string
	example
}{
	{serviceOf("ipFamilies: [IPv4]"), example{serviceOf("ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv6, IPv4]"), "spec.ipFamilies[0]"}},
	{
		serviceOf("type: NodePort, externalTrafficPolicy: Local, ports: [{port: 80, nodePort: 30080}]"),
		example{serviceOf("type: ClusterIP, externalTrafficPolicy: Local, ports: [{port: 80, nodePort: 30080}]"), ""},
	},
	{
		object("v1", "PersistentVolumeClaim", "spec: {volumeName: a, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"),
		example{
			object("v1", "PersistentVolumeClaim", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"),
			"spec.volumeName",
		},
	},
}

func TestTheRulesOfAnUpdate(t *testing.T) {
	for _, each := range updateExamples {
		expectViolationAt(t, apiserver.Review(apiserver.Write{Object: et.YAML(each.manifest), Old: et.YAML(each.old)}), each.example)
	}
}

func TestImagesThatNoKubeletCanParse(t *testing.T) {
	const digest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	for image, isBad := range map[string]bool{
		"web": false, "registry.test:5000/team/web:v1.2_3": false, "web:1" + digest: false,
		"web:7.3920154e+07": true, "web:": true, "registry.test/Team/web": true, "https://registry.test/web": true, "web:%!s(int64=1)": true,
	} {
		response := apiserver.Review(apiserver.Write{Object: et.YAML(withContainer(fmt.Sprintf("image: %q", image)))})
		if (len(response.BadImages) > 0) != isBad || len(response.Violations) > 0 {
			t.Errorf("%s: got %v and %v", image, response.BadImages, response.Violations)
		}
	}
}
