package manifest

import (
	"bufio"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

func newParser() *Parser {
	return NewParser("ns", func(_, kind string) bool { return kind != "Node" })
}

const manifest = "---\n# Source: app/templates/a.yaml\nkind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\ndata:\n  text: |\n    --- not a separator\n" +
	"--- # a separator\r\n# nothing\n---\n{kind: NodeList, apiVersion: v1, items: [{metadata: {name: n, namespace: dropped}}, null]}\n---\n{kind: Job, metadata: {generateName: x-}}\n"

func TestAManifestIsCutAsHelmCutsIt(t *testing.T) {
	objects := evidence.Objects{}
	if err := newParser().Parse(strings.Replace(manifest, "name: n,", "name: n1,", 1), objects); err != nil {
		t.Fatal(err)
	}
	refs := objects.Refs()
	if want := []evidence.Ref{{Kind: "ConfigMap", Namespace: "ns", Name: "a"}, {Kind: "Node", Name: "n1"}}; !slices.Equal(refs, want) {
		t.Fatalf("got %v", refs)
	}
	if first := objects[refs[0]]; first.Template != "app/templates/a.yaml" || nested.String(first.Body, "data", "text") != "--- not a separator\n" {
		t.Errorf("got %+v", first)
	}
}

func TestWhatIsTooDeepOrNotYAMLIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300): "nested more than 200",
		"a: 1\nb: [canary":   "not a YAML map",
		"a: 1\n--- canary\n": "document separator",
	} {
		if err := newParser().Parse(text, evidence.Objects{}); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "canary") {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// asHelmReads decodes a manifest with the reader that Helm hands it to. It gives up on what our
// parser has rules of its own for: lists, and objects that share a name.
func asHelmReads(text string) (bodies map[string]map[string]any, ok bool) {
	bodies = map[string]map[string]any{}
	for documents := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return bodies, true
		}
		var body map[string]any
		asJSON, yamlErr := yaml.YAMLToJSON(document)
		if err != nil || yamlErr != nil || kubejson.Unmarshal(asJSON, &body) != nil || nested.CheckDepth(body) != nil {
			return nil, false
		}
		name := nested.String(body, "metadata", "name")
		if body["items"] != nil || bodies[name] != nil {
			return nil, false
		}
		if name != "" && nested.String(body, "kind") != "" {
			bodies[name] = body
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(manifest)
	f.Add("# Source: a\nkind: A\nmetadata: {name: a}\ntext: |\n  --- no\n--- # yes\nkind: B\nmetadata: {name: b}\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "") + "\n"
		objects := evidence.Objects{}
		err := newParser().Parse(text, objects)
		want, ok := asHelmReads(text)
		if !ok {
			return
		}
		got := map[string]map[string]any{}
		for ref, object := range objects {
			got[ref.Name] = object.Body
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v and %v, where Helm reads %v", got, err, want)
		}
	})
}
