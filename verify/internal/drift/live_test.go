package drift

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/internal/schema"
)

// These are the cases that the lab cannot stage, because its API server refuses or never makes them.
func TestLive(t *testing.T) {
	claim := func(typeMeta, class, size string) string {
		return fmt.Sprintf(`spec: {volumeClaimTemplates: [{%s metadata: {name: d},
			spec: {storageClassName: %s, resources: {requests: {storage: %s}}}}]}`, typeMeta, class, size)
	}
	image := func(name string) string { return et.Container("image: '" + name + "'") }
	const (
		imageAt      = "spec.template.spec.containers[name=app].image"
		helmOwnsTeam = `metadata: {labels: {team: a},
			managedFields: [{manager: helm, fieldsV1: {'f:metadata': {'f:labels': {'f:team': {}}}}}]}`
		helmOwnsOrdinals = `{spec: {},
			metadata: {managedFields: [{manager: helm, fieldsV1: {'f:spec': {'f:ordinals': {'.': {}, 'f:start': {}}}}}]}}`
	)
	names := map[Cause]string{Edited: "edited", Inserted: "inserted", Leftover: "leftover", Exempt: "exempt"}
	for name, c := range map[string]struct{ earlier, declared, live, want string }{
		"a claim template's filled-in kind": {
			declared: claim("", "fast", "1024Mi"),
			live:     claim("apiVersion: v1, kind: PersistentVolumeClaim,", "fast", "1Gi"),
		},
		"a claim template's size and class": {
			declared: claim("", "fast", "1Gi"),
			live:     claim("", "slow", "2Gi"),
			want: "edited spec.volumeClaimTemplates[0].spec.resources.requests.storage; " +
				"edited spec.volumeClaimTemplates[0].spec.storageClassName",
		},
		"a tag replaced by a digest": {
			declared: image("nginx:1"), live: image("docker.io/library/nginx@sha256:a"), want: "exempt " + imageAt,
		},
		"a digest of another image": {
			declared: image("nginx:1"), live: image("nginx:2@sha256:a"), want: "edited " + imageAt,
		},
		"a label that was once declared": {
			earlier: "metadata: {labels: {team: a}}", declared: "{}", live: helmOwnsTeam,
			want: "leftover metadata.labels.team",
		},
		"a label that never was": {earlier: "spec: {}", declared: "{}", live: helmOwnsTeam},
		"a field behind a feature gate": {
			declared: "spec: {ordinals: {start: 1}}", live: helmOwnsOrdinals, want: "exempt spec.ordinals",
		},
		"the same field removed by hand": {
			declared: "spec: {ordinals: {start: 1}}", live: "spec: {}", want: "edited spec.ordinals",
		},
		"init containers in another order": {
			declared: "spec: {template: {spec: {initContainers: [{name: a}, {name: b}]}}}",
			live:     "spec: {template: {spec: {initContainers: [{name: b}, {name: a}]}}}",
			want:     "edited spec.template.spec.initContainers",
		},
		"an object that another release adopted": {
			declared: "{}",
			live:     "metadata: {annotations: {meta.helm.sh/release-name: other}}",
			want:     `edited metadata.annotations["meta.helm.sh/release-name"]`,
		},
	} {
		ref := evidence.Ref{Group: "apps", Kind: "StatefulSet", Name: "db"}
		release := &evidence.Release{Name: "app", Cluster: &evidence.Cluster{}, Live: map[evidence.Ref]*evidence.LiveObject{
			ref: {Body: et.YAML(c.live), Schema: schema.Builtin("apps/v1", ref.Kind)},
		}}
		for _, manifest := range []string{c.declared, c.earlier} {
			if manifest != "" {
				objects := evidence.Objects{ref: {Body: et.YAML(manifest)}}
				release.Revisions = append(release.Revisions, &evidence.Revision{Status: "deployed", Objects: objects})
			}
		}
		var got []string
		for _, d := range Live(release.Unit(), ref, nil) {
			got = append(got, names[d.Cause]+" "+d.Path.String())
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyTheWordsThatVaryAreVolatile(t *testing.T) {
	for _, c := range []struct {
		want, repeat, stored string
		volatile             bool
	}{
		{"url=db://app:Abc123@host/db", "url=db://app:Xyz789@host/db", "url=db://app:Qrs456@host/db", true},
		{"url=db://app:Abc123@host/db", "url=db://app:Xyz789@host/db", "url=db://app:Qrs456@other/db", false},
		{"url=db://app:Abc123@host/db", "url=db://app:Xyz789@host/db", "url=db://root:Qrs456@host/db", false},
		{"v2-Abc123", "v2-Xyz789", "v1-Qrs456", false},
		{"pw: a!b c", "pw: x%y", "pw: q#r$s", true},
		{
			"at 2026-12-25 03:12:13.5 +0000 UTC m=+0.1", "at 2028-01-29 16:13:14.6 +0000 UTC m=+9.1",
			"at 2026-07-01 09:00:00.1 +0200 CEST m=+3.3", true,
		},
		{"2026-12-25T03:12:13Z", "2028-01-29T16:13:14Z", "2026-07-01T09:00:00+02:00", true},
		{"ab+cd/ef==", "gh/ijklm+n==", "opqrstuv+w==", true},
		{"key=Abc123\n", "key=Xyz789\n", "key=Qrs456\ndebug=true\n", false},
	} {
		changed := func(got string) Difference { return Difference{Kind: Changed, Want: c.want, Got: got} }
		if got := Volatile(changed(c.stored), []Difference{changed(c.repeat)}); got != c.volatile {
			t.Errorf("%q for %q: got %v", c.stored, c.want, got)
		}
	}
}
