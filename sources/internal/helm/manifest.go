package helm

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/release"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
)

// parser reads one release's manifests. The same text always yields the same *Object, so that
// revisions and renders which agree are parsed once and compare by pointer.
type parser struct {
	namespace  string
	namespaced func(apiVersion, kind string) bool
	mutex      sync.Mutex
	known      map[string][]parsed
}

type parsed struct {
	ref    evidence.Ref
	object *evidence.Object
}

const sourceComment = "# Source: "

// stream reads a manifest as Helm stores it.
func (p *parser) stream(manifest string, into evidence.Objects) error {
	var document strings.Builder
	template := ""
	flush := func() error {
		objects, err := p.document(template, document.String())
		document.Reset()
		for _, o := range objects {
			into[o.ref] = o.object
		}
		return err
	}
	for line := range strings.Lines(manifest) {
		rest, separator := strings.CutPrefix(line, "---")
		switch rest = strings.TrimSpace(rest); {
		case separator && (rest == "" || rest[0] == '#'):
			if err := flush(); err != nil {
				return err
			}
		case document.Len() == 0 && strings.HasPrefix(line, sourceComment):
			template = strings.TrimSpace(line[len(sourceComment):])
		default:
			document.WriteString(line)
		}
	}
	return flush()
}

var yamlLine = regexp.MustCompile(`line \d+`)

func (p *parser) document(template, text string) ([]parsed, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if objects, ok := p.known[text]; ok {
		return objects, nil
	}
	asJSON, strictErr := yaml.YAMLToJSONStrict([]byte(text))
	var err error
	if strictErr != nil {
		asJSON, err = yaml.YAMLToJSON([]byte(text))
	}
	var body map[string]any
	if err != nil || kubejson.Unmarshal(asJSON, &body) != nil {
		// The parser's own message may quote a value.
		return nil, errors.New(strings.TrimSpace(fmt.Sprintf("a document from %s is not a YAML map %s", template, yamlLine.FindString(fmt.Sprint(err)))))
	}
	if err := evidence.CheckDepth(body); err != nil {
		return nil, fmt.Errorf("a document from %s is refused: %w", template, err)
	}
	// Strict parsing also objects to a key that overrides one from a << merge, which is sound YAML.
	objects := p.objects(evidence.Object{Body: body, Template: template, DuplicateKeys: strictErr != nil && !strings.Contains(text, "<<:")})
	p.known[text] = objects
	return objects, nil
}

// objects flattens a List, and drops what has no name and so cannot be found again.
func (p *parser) objects(object evidence.Object) []parsed {
	body := object.Body
	kind, name := evidence.DigString(body, "kind"), evidence.DigString(body, "metadata", "name")
	object.APIVersion = evidence.DigString(body, "apiVersion")
	if items, isList := body["items"].([]any); isList && strings.HasSuffix(kind, "List") {
		var all []parsed
		for _, item := range items {
			inner := evidence.Merge(map[string]any{"apiVersion": object.APIVersion, "kind": strings.TrimSuffix(kind, "List")}, evidence.DigMap(item))
			all = append(all, p.objects(evidence.Object{Body: inner, Template: object.Template})...)
		}
		return all
	}
	if kind == "" || name == "" {
		return nil
	}
	ref := evidence.Ref{Group: kube.GroupOf(object.APIVersion), Kind: kind, Name: name}
	if p.namespaced(object.APIVersion, kind) {
		ref.Namespace = cmp.Or(evidence.DigString(body, "metadata", "namespace"), p.namespace)
	}
	return []parsed{{ref, &object}}
}

func isHook(object *evidence.Object) bool {
	return evidence.Dig(object.Body, "metadata", "annotations", release.HookAnnotation) != nil
}
