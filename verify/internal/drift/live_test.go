package drift

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/schema"
)

func body(t *testing.T, text string) (decoded map[string]any) {
	if err := yaml.Unmarshal([]byte(text), &decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

// These are the cases that the lab cannot stage, because its API server refuses or never makes them.
func TestLive(t *testing.T) {
	const claim = "{spec: {volumeClaimTemplates: [{%s metadata: {name: d}, spec: {storageClassName: %s, resources: {requests: {storage: %s}}}}]}}"
	image := func(name string) string {
		return "{spec: {template: {spec: {containers: [{name: a, image: '" + name + "'}]}}}}"
	}
	const helmOwnsTeam = "{metadata: {labels: {team: a}, managedFields: [{manager: helm, fieldsV1: {'f:metadata': {'f:labels': {'f:team': {}}}}}]}}"
	names := map[Cause]string{Edited: "edited", Inserted: "inserted", Leftover: "leftover", Exempt: "exempt"}
	for name, c := range map[string]struct{ earlier, declared, live, want string }{
		"a claim template's filled-in kind": {"", fmt.Sprintf(claim, "", "fast", "1024Mi"), fmt.Sprintf(claim, "apiVersion: v1, kind: PersistentVolumeClaim,", "fast", "1Gi"), ""},
		"a claim template's size and class": {"", fmt.Sprintf(claim, "", "fast", "1Gi"), fmt.Sprintf(claim, "", "slow", "2Gi"),
			"edited spec.volumeClaimTemplates[0].spec.resources.requests.storage; edited spec.volumeClaimTemplates[0].spec.storageClassName"},
		"a tag replaced by a digest":     {"", image("nginx:1"), image("docker.io/library/nginx@sha256:a"), "exempt spec.template.spec.containers[name=a].image"},
		"a digest of another image":      {"", image("nginx:1"), image("nginx:2@sha256:a"), "edited spec.template.spec.containers[name=a].image"},
		"a label that was once declared": {"{metadata: {labels: {team: a}}}", "{}", helmOwnsTeam, "leftover metadata.labels.team"},
		"a label that never was":         {"{spec: {}}", "{}", helmOwnsTeam, ""},
		"a field behind a feature gate": {"", "{spec: {ordinals: {start: 1}}}",
			"{spec: {}, metadata: {managedFields: [{manager: helm, fieldsV1: {'f:spec': {'f:ordinals': {'.': {}, 'f:start': {}}}}}]}}", "exempt spec.ordinals"},
		"the same field removed by hand": {"", "{spec: {ordinals: {start: 1}}}", "{spec: {}}", "edited spec.ordinals"},
		"init containers in another order": {"", "{spec: {template: {spec: {initContainers: [{name: a}, {name: b}]}}}}",
			"{spec: {template: {spec: {initContainers: [{name: b}, {name: a}]}}}}", "edited spec.template.spec.initContainers"},
		"an object that another release adopted": {"", "{}", "{metadata: {annotations: {meta.helm.sh/release-name: other}}}", `edited metadata.annotations["meta.helm.sh/release-name"]`},
	} {
		ref := evidence.Ref{Group: "apps", Kind: "StatefulSet", Name: "db"}
		release := &evidence.Release{Name: "app", Cluster: &evidence.Cluster{}, Live: map[evidence.Ref]*evidence.LiveObject{
			ref: {Body: body(t, c.live), Schema: schema.Builtin("apps/v1", ref.Kind)},
		}}
		for _, manifest := range []string{c.declared, c.earlier} {
			if manifest != "" {
				release.Revisions = append(release.Revisions, &evidence.Revision{Status: "deployed", Objects: evidence.Objects{ref: {Body: body(t, manifest)}}})
			}
		}
		var got []string
		for _, d := range Live(release.Unit(), ref) {
			got = append(got, names[d.Cause]+" "+d.Path.String())
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyTheWordsThatVaryAreVolatile(t *testing.T) {
	for _, c := range []struct {
		want, twin, stored string
		volatile           bool
	}{
		{"url=db://app:Abc123@host/db", "url=db://app:Xyz789@host/db", "url=db://app:Qrs456@host/db", true},
		{"url=db://app:Abc123@host/db", "url=db://app:Xyz789@host/db", "url=db://app:Qrs456@other/db", false},
		{"url=db://app:Abc123@host/db", "url=db://app:Xyz789@host/db", "url=db://root:Qrs456@host/db", false},
		{"v2-Abc123", "v2-Xyz789", "v1-Qrs456", false},
		{"pw: a!b c", "pw: x%y", "pw: q#r$s", true},
		{"at 2026-12-25 03:12:13.5 +0000 UTC m=+0.1", "at 2028-01-29 16:13:14.6 +0000 UTC m=+9.1", "at 2026-07-01 09:00:00.1 +0200 CEST m=+3.3", true},
		{"2026-12-25T03:12:13Z", "2028-01-29T16:13:14Z", "2026-07-01T09:00:00+02:00", true},
		{"ab+cd/ef==", "gh/ijklm+n==", "opqrstuv+w==", true},
		{"key=Abc123\n", "key=Xyz789\n", "key=Qrs456\ndebug=true\n", false},
	} {
		changed := func(got string) Difference { return Difference{Kind: Changed, Want: c.want, Got: got} }
		if got := Volatile(changed(c.stored), []Difference{changed(c.twin)}); got != c.volatile {
			t.Errorf("%q for %q: got %v", c.stored, c.want, got)
		}
	}
}
