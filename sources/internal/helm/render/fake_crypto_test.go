package render

import (
	"encoding/pem"
	"regexp"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

const onlyTemplate = "app/templates/a.yaml"

func chartWith(template string) *chart.Chart {
	return &chart.Chart{
		Metadata:  &chart.Metadata{Name: "app"},
		Templates: []*chart.File{{Name: "templates/a.yaml", Data: []byte(template)}},
		Files:     []*chart.File{{Name: "users", Data: []byte(`{{ htpasswd "file" "b" }}`)}},
		Values:    map[string]any{"auth": `{{ htpasswd "value" "b" }}`, "nested": `{{ tpl .Values.auth . }}`},
	}
}

var plain = Request{Capabilities: chartutil.DefaultCapabilities}

// renderWithFakes has no real function to fall back on.
func renderWithFakes(t *testing.T, template string) string {
	t.Helper()
	request, rewritten := plain, withFakes(chartWith(template), nil)
	request.Lookup = answerWithFakes(nil)
	if rewritten == nil {
		t.Fatal("nothing was rewritten")
	}
	files, err := runTemplates(rewritten, request)
	if err != nil {
		t.Fatal(err)
	}
	return files[onlyTemplate]
}

func TestFakesHaveTheFormOfWhatSprigMakes(t *testing.T) {
	const template = `{{ $ca := genCA "an-authority" 1 }}{{ $ca.Cert }}{{ $ca.Key }}
{{- (genSignedCert "leaf" (list "127.0.0.1" "::1") (list "a.example.test" "b") 1 $ca).Cert }}
{{- (1 | genSelfSignedCert "a-longer-name" nil nil).Cert }}{{ genPrivateKey "ecdsa" }}{{ genPrivateKey "ed25519" }}`
	files, err := runTemplates(chartWith(template), plain)
	if err != nil {
		t.Fatal(err)
	}
	genuine, fake, repeat := []byte(files[onlyTemplate]), []byte(renderWithFakes(t, template)), renderWithFakes(t, template)
	for i := range 6 {
		var want, got *pem.Block
		want, genuine = pem.Decode(genuine)
		if got, fake = pem.Decode(fake); got == nil {
			t.Fatalf("block %d is missing", i)
		}
		// The size of a real one varies with its random numbers.
		if gap := len(got.Bytes) - len(want.Bytes); got.Type != want.Type || max(gap, -gap) > 6 {
			t.Errorf("block %d is a %s of %d bytes, want a %s of %d", i, got.Type, len(got.Bytes), want.Type, len(want.Bytes))
		}
		if strings.Contains(repeat, string(pem.EncodeToMemory(got))) {
			t.Errorf("block %d is the same in another render", i)
		}
	}
}

func TestOnlyCallsAreRewritten(t *testing.T) {
	// A real hash has small letters too.
	hash := regexp.MustCompile(`\$2a\$10\$[A-Z2-7]{53}`)
	for template, want := range map[string]string{
		`htpasswd: {{ "b" | htpasswd "genCA" }} {{/* bcrypt "a" */}}{{ .Values.bcrypt }}`:                                              `htpasswd: genCA:HASH `,
		`{{ define "x" }}{{ if false }}{{ else }}{{ print (bcrypt .) }}{{ end }}{{ end }}{{ include "x" "a" }}`:                        `HASH`,
		`{{ tpl .Values.auth . }} {{ .Values.auth }}`:                                                                                  `value:HASH {{ htpasswd "value" "b" }}`,
		`{{ . | tpl .Values.nested}} {{ tpl (.Files.Get "users") $ }}`:                                                                 `value:HASH file:HASH`,
		"{{ tpl (print \") \" `(` ')' (tpl \"{{ bcrypt `a` }}\" .)) . }}":                                                              `) (41HASH`,
		`{{ bcrypt "a" }} {{ lookup "v1" "Secret" "a" "b" }} {{ lookup "v1" "Secret" "" "" }}`:                                         `HASH map[] map[]`,
		`{{ $k := genPrivateKey "rsa" }}{{ $ca := genCAWithKey "a" 1 $k }}{{ eq $k (genSignedCertWithKey "b" nil nil 1 $ca $k).Key }}`: `true`,
	} {
		if got := hash.ReplaceAllString(renderWithFakes(t, template), "HASH"); got != want {
			t.Errorf("%s gave %q, want %q", template, got, want)
		}
	}
}

func TestFakesHideNoFailureAndNoFixedText(t *testing.T) {
	const custom = `{{ $ca := genCAWithKey "a" 1 (genPrivateKey "ed25519") }}{{ $ca = buildCustomCert (b64enc $ca.Cert) (b64enc $ca.Key) }}`
	for _, template := range []string{
		`{{ genSelfSignedCert "a" (list "no address") nil 1 }}`,
		`{{ genSelfSignedCert "a" nil (list 1) 1 }}`,
		`{{ genSignedCert "a" nil nil 1 (dict "Cert" "a") }}`,
		`{{ genCA "a" "1" }}`,
		`{{ genCAWithKey "a" 1 "no key" }}`,
		`{{ genPrivateKey "rot13" }}`,
		`{{ htpasswd "a:b" "c" }}`,
		`{{ bcrypt (repeat 73 "a") }}`,
		`{{ bcrypt .Values.missing }}`,
		`{{ $_ := set .Values "n" (add1 .Values.n) }}{{ .Values.n }}{{ genPrivateKey "rot13" }}`,
		custom + `{{ hasPrefix "-----BEGIN CERT" $ca.Cert }}`,
	} {
		want, wantErr := runTemplates(chartWith(template), plain)
		got, err := InProcess(chartWith(template), plain)
		if got[onlyTemplate] != want[onlyTemplate] || (err == nil) != (wantErr == nil) || err != nil && err.Error() != wantErr.Error() {
			t.Errorf("%s gave %q, %v; want %q, %v", template, got, err, want, wantErr)
		}
	}
}

func TestAFakeIsSignedByAnAuthorityFromTheValues(t *testing.T) {
	files, err := runTemplates(chartWith(
		`{{ $ca := genCAWithKey "a" 1 (genPrivateKey "ed25519") }}buildCustomCert "{{ b64enc $ca.Cert }}" "{{ b64enc $ca.Key }}"`), plain)
	if err != nil {
		t.Fatal(err)
	}
	got := renderWithFakes(t, `{{ (genSignedCert "b" nil nil 1 (`+files[onlyTemplate]+`)).Cert }}`)
	if !strings.HasPrefix(got, "-----BEGIN CERTIFICATE") {
		t.Errorf("got %q", got)
	}
}
