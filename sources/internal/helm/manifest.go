package helm

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/release"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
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
	template := ""
	// The document so far is manifest[start:end].
	start, end := 0, 0
	flush := func() error {
		objects, err := p.document(template, manifest[start:end])
		for _, o := range objects {
			into[o.ref] = o.object
		}
		return err
	}
	for line := range strings.Lines(manifest) {
		next := end + len(line)
		switch {
		case isSeparator(line):
			if err := flush(); err != nil {
				return err
			}
			start = next
		case start == end && strings.HasPrefix(line, sourceComment):
			template, start = strings.TrimSpace(line[len(sourceComment):]), next
		}
		end = next
	}
	return flush()
}

func isSeparator(line string) bool {
	rest, dashes := strings.CutPrefix(line, "---")
	if !dashes {
		return false
	}
	rest = strings.TrimSpace(rest)
	return rest == "" || rest[0] == '#'
}

// splitDocuments cuts a rendered file as releaseutil.SplitManifests does, whose regular expression
// takes longer over a large file than rendering it does.
func splitDocuments(file string) []string {
	const dashes, space = "---", "\t\n\f\r "
	var documents []string
	rest := strings.TrimSpace(file)
	if after, found := strings.CutPrefix(rest, dashes); found {
		rest = strings.TrimLeft(after, space)
	}
	for rest != "" {
		document, after, _ := strings.Cut(rest, "\n"+dashes)
		documents, rest = append(documents, strings.TrimSpace(document)), strings.TrimLeft(after, space)
	}
	return documents
}

var yamlLine = regexp.MustCompile(`line \d+`)

func (p *parser) document(template, text string) ([]parsed, error) {
	// Helm stores a hook without its last line break. Kubernetes' reader adds one, which a block of text then keeps.
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if objects, ok := p.known[text]; ok {
		return objects, nil
	}
	// The objects share the text, which is part of a whole manifest that need not be kept.
	text = strings.Clone(text)
	body, lenient, err := decodeDocument(text)
	if err != nil {
		// The parser's own message may quote a value.
		return nil, errors.New(strings.TrimSpace(fmt.Sprintf("a document from %s is not a YAML map %s", template, yamlLine.FindString(fmt.Sprint(err)))))
	}
	if err := nested.CheckDepth(body); err != nil {
		return nil, fmt.Errorf("a document from %s is refused: %w", template, err)
	}
	// Strict parsing also objects to a key that overrides one from a << merge, which is sound YAML.
	objects := p.objects(evidence.Object{Body: body, Template: template, DuplicateKeys: lenient && !strings.Contains(text, "<<:")})
	p.known[text] = objects
	return objects, nil
}

// objects flattens a List, and drops what has no name and so cannot be found again.
func (p *parser) objects(object evidence.Object) []parsed {
	body := object.Body
	kind, name := nested.String(body, "kind"), nested.String(body, "metadata", "name")
	object.APIVersion = nested.String(body, "apiVersion")
	if items, isList := body["items"].([]any); isList && strings.HasSuffix(kind, "List") {
		var all []parsed
		for _, item := range items {
			inner := nested.Merge(map[string]any{"apiVersion": object.APIVersion, "kind": strings.TrimSuffix(kind, "List")}, nested.Map(item))
			all = append(all, p.objects(evidence.Object{Body: inner, Template: object.Template})...)
		}
		return all
	}
	if kind == "" || name == "" {
		return nil
	}
	ref := evidence.Ref{Group: kube.GroupOf(object.APIVersion), Kind: kind, Name: name}
	if p.namespaced(object.APIVersion, kind) {
		ref.Namespace = cmp.Or(nested.String(body, "metadata", "namespace"), p.namespace)
	}
	return []parsed{{ref, &object}}
}

func isHook(object *evidence.Object) bool {
	return nested.Value(object.Body, "metadata", "annotations", release.HookAnnotation) != nil
}
