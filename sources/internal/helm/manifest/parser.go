// Package manifest parses the YAML that Helm renders and stores into objects.
package manifest

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// Parser reads the manifests of one release. The same text always yields the same *Object, so revisions and
// renders that agree are parsed once, and can be compared by pointer. A Parser is safe for concurrent use.
type Parser struct {
	namespace  string
	namespaced func(apiVersion, kind string) bool
	mutex      sync.Mutex
	known      map[string][]parsed
}

// NewParser returns a parser for a release in a namespace. namespaced reports whether the objects of a kind have a namespace.
func NewParser(namespace string, namespaced func(apiVersion, kind string) bool) *Parser {
	return &Parser{namespace: namespace, namespaced: namespaced, known: map[string][]parsed{}}
}

type parsed struct {
	ref    evidence.Ref
	object *evidence.Object
}

// sourceComment begins the line with which Helm names the template of a document.
const sourceComment = "# Source: "

// Parse adds the objects of a manifest, as Helm stores it, to a set. After an error it has added those that came before it.
func (p *Parser) Parse(manifest string, into evidence.Objects) error {
	found, err := p.parse(manifest)
	for _, each := range found {
		into[each.ref] = each.object
	}
	return err
}

// parse splits a manifest with the reader that Kubernetes' clients use.
func (p *Parser) parse(manifest string) (found []parsed, _ error) {
	documents, template := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest))), ""
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			// The reader's own message quotes the line.
			return found, errors.New("it has other text on the line of a document separator")
		}
		text := strings.TrimPrefix(string(document), "---\n")
		if named, hasSource := strings.CutPrefix(text, sourceComment); hasSource {
			template, text, _ = strings.Cut(named, "\n")
		}
		objects, err := p.document(strings.TrimSpace(template), text)
		if err != nil {
			return found, err
		}
		found = append(found, objects...)
	}
}

// ParseRendered reads the text that each template of a chart has rendered. It cuts that into documents exactly as Helm
// does before storing them. Hooks are returned apart, since a hook may have the same name as an object of the manifest.
func (p *Parser) ParseRendered(files map[string]string) (objects, hooks evidence.Objects, err error) {
	objects, hooks = evidence.Objects{}, evidence.Objects{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		for _, document := range splitLikeHelm(files[name]) {
			found, isKnown := p.alreadyParsed(document + "\n")
			if !isKnown {
				if found, err = p.parse(sourceComment + name + "\n" + document + "\n"); err != nil {
					return nil, nil, err
				}
			}
			for _, each := range found {
				if isHook(each.object) {
					hooks[each.ref] = each.object
				} else {
					objects[each.ref] = each.object
				}
			}
		}
	}
	return objects, hooks, nil
}

// splitLikeHelm returns the documents that Helm's releaseutil.SplitManifests would, as a test confirms. That function
// is not called, because its regular expression takes about a seventh of the CPU time of a whole verification.
func splitLikeHelm(rendered string) (documents []string) {
	for rest := "\n" + strings.TrimSpace(rendered); rest != ""; {
		var document string
		document, rest, _ = strings.Cut(rest, "\n---")
		// Helm's separator takes in the white space after it, so a second separator on the next line does not count.
		rest = strings.TrimLeft(rest, " \t\n\f\r")
		if document = strings.TrimSpace(document); document != "" {
			documents = append(documents, document)
		}
	}
	return documents
}

var yamlLine = regexp.MustCompile(`line \d+`)

func (p *Parser) alreadyParsed(text string) (objects []parsed, isKnown bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	objects, isKnown = p.known[text]
	return objects, isKnown
}

func (p *Parser) document(template, text string) ([]parsed, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if objects, ok := p.known[text]; ok {
		return objects, nil
	}
	body, repeatsKey, err := decode(text)
	if err != nil {
		// The parser's own message may quote a value.
		where := yamlLine.FindString(err.Error())
		return nil, errors.New(strings.TrimSpace("a document from " + template + " is not a YAML map " + where))
	}
	if err := nested.CheckDepth(body); err != nil {
		return nil, fmt.Errorf("a document from %s is refused: %w", template, err)
	}
	// Strict parsing also rejects a key that overrides a key from a << merge. That is valid YAML, and not a duplicate.
	objects := p.objects(evidence.Object{Body: body, Template: template, DuplicateKeys: repeatsKey && !strings.Contains(text, "<<:")})
	p.known[text] = objects
	return objects, nil
}

// decode returns a YAML map as Kubernetes' clients send it to the API server. They accept a repeated key, and keep its last value.
func decode(text string) (body map[string]any, repeatsKey bool, err error) {
	asJSON, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		repeatsKey = true
		asJSON, err = yaml.YAMLToJSON([]byte(text))
	}
	if err == nil {
		err = kubejson.Unmarshal(asJSON, &body)
	}
	return body, repeatsKey, err
}

// objects returns the objects in one document. It flattens a List, and drops an object with no name, which could not be
// looked up in the cluster.
func (p *Parser) objects(object evidence.Object) []parsed {
	body := object.Body
	kind, name := nested.String(body, "kind"), nested.String(body, "metadata", "name")
	object.APIVersion = nested.String(body, "apiVersion")
	if items, isList := body["items"].([]any); isList && strings.HasSuffix(kind, "List") {
		var all []parsed
		for _, item := range items {
			itemType := map[string]any{"apiVersion": object.APIVersion, "kind": strings.TrimSuffix(kind, "List")}
			inner := nested.Merge(itemType, nested.Map(item))
			all = append(all, p.objects(evidence.Object{Body: inner, Template: object.Template})...)
		}
		return all
	}
	if kind == "" || name == "" {
		return nil
	}
	ref := evidence.Ref{Group: schema.FromAPIVersionAndKind(object.APIVersion, kind).Group, Kind: kind, Name: name}
	if p.namespaced(object.APIVersion, kind) {
		ref.Namespace = cmp.Or(nested.String(body, "metadata", "namespace"), p.namespace)
	}
	return []parsed{{ref, &object}}
}

func isHook(object *evidence.Object) bool {
	return nested.Value(object.Body, "metadata", "annotations", release.HookAnnotation) != nil
}
