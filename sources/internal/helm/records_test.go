package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
)

func newParser() *parser {
	return &parser{namespace: "ns", namespaced: func(_, kind string) bool { return kind != "Node" }, known: map[string][]parsed{}}
}

const manifest = "---\n# Source: app/templates/a.yaml\nkind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\ndata:\n  text: |\n    --- not a separator\n" +
	"--- # a separator\r\n# nothing\n---\n{kind: NodeList, apiVersion: v1, items: [{metadata: {name: n, namespace: dropped}}, null]}\n---\n{kind: Job, metadata: {generateName: x-}}\n"

func TestAManifestIsCutAsHelmCutsIt(t *testing.T) {
	objects := evidence.Objects{}
	if err := newParser().stream(strings.Replace(manifest, "name: n,", "name: n1,", 1), objects); err != nil {
		t.Fatal(err)
	}
	refs := objects.Refs()
	if want := []evidence.Ref{{Kind: "ConfigMap", Namespace: "ns", Name: "a"}, {Kind: "Node", Name: "n1"}}; !slices.Equal(refs, want) {
		t.Fatalf("got %v", refs)
	}
	if first := objects[refs[0]]; first.Template != "app/templates/a.yaml" || evidence.DigString(first.Body, "data", "text") != "--- not a separator\n" {
		t.Errorf("got %+v", first)
	}
}

func TestWhatIsTooLargeOrTooDeepIsRefused(t *testing.T) {
	var bomb bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&bomb, gzip.BestSpeed)
	_, _ = zipper.Write(make([]byte, MaxRecord+1))
	_ = zipper.Close()
	if err := unpack(base64.StdEncoding.EncodeToString(bomb.Bytes()), new(any)); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("a bomb gave %v", err)
	}
	for text, cause := range map[string]string{
		"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300): "nested more than 200",
		"a: 1\nb: [canary": "not a YAML map",
	} {
		if err := newParser().stream(text, evidence.Objects{}); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "canary") {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestALongHistoryIsReadInPart(t *testing.T) {
	entries := []Entry{{Number: 100, Status: "deployed"}, {Number: 99, Status: "failed"}, {Number: 40, Status: "failed"}}
	var numbers []int
	for _, entry := range Recent(entries) {
		numbers = append(numbers, entry.Number)
	}
	if !slices.Equal(numbers, []int{100, 99, 40, 98, 97}) {
		t.Errorf("got %v", numbers)
	}
}

func TestOnlyCallsOfNowAreShifted(t *testing.T) {
	const later = `(now | dateModify "9613h1m1s")`
	got := shiftNow(`now {{ now | date "now" }} {{ .Values.now $now now.Unix knows }}`)
	if want := `now {{ ` + later + ` | date "now" }} {{ .Values.now $now ` + later + `.Unix knows }}`; got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(manifest)
	f.Fuzz(func(t *testing.T, text string) {
		p, first, second := newParser(), evidence.Objects{}, evidence.Objects{}
		if p.stream(text, first) == nil && (p.stream(text, second) != nil || !maps.Equal(first, second)) {
			t.Fatal("the same text gave other objects")
		}
	})
}
