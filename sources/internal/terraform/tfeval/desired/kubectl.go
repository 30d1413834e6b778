package desired

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// readKubectl returns the object that a kubectl_manifest applies. fromProvider means that the arguments come from state
// or from a plan.
func (spec *Spec) readKubectl(r *tfeval.Resource, fromProvider bool) (*node, error) {
	body := r.Arguments["yaml_body"].Value.At(r.Location)
	// The provider marks every yaml_body as sensitive, but still shows it in plans, except for sensitive_fields. Its
	// mark therefore does not mean that the body is a secret.
	if fromProvider {
		body = body.Nonsensitive()
	}
	root, err := parseItem(body)
	if err != nil {
		return nil, fmt.Errorf("yaml_body %w", err)
	}

	namespace := r.Arguments["override_namespace"].Value.At(r.Location)
	if text, _ := namespace.Text(); root.fields != nil && (text != "" || !namespace.Known()) {
		over := value.Object(map[string]value.Value{"namespace": namespace})
		root.fields["metadata"] = merge(root.fields["metadata"], fromValue(over))
	}
	for _, item := range r.Arguments["sensitive_fields"].Value.Items() {
		path, _ := item.Text()
		root.markDotted(path)
	}
	if text, known := body.Text(); known {
		spec.nonRelease.unapplied = laterDocuments(text)
		spec.nonRelease.arguments["documents in yaml_body"] = Field[string]{
			Value: strconv.Itoa(1 + len(spec.nonRelease.unapplied)), Set: true,
			Provenance: body.Provenance().Influence(), Location: body.Location(),
		}
	}
	return root, nil
}

// markDotted marks the field at a dotted path, such as data.password, as sensitive. A key in the path may itself contain
// dots.
func (n *node) markDotted(path string) {
	for key, field := range n.fields {
		if key == path {
			field.markSensitive(nil)
		} else if rest, within := strings.CutPrefix(path, key+"."); within {
			field.markDotted(rest)
		}
	}
}

// laterDocuments returns a name for each YAML document after the first, such as ConfigMap/settings. It skips empty
// documents.
func laterDocuments(text string) []string {
	if !strings.Contains(text, "\n---") {
		return nil
	}
	var names []string
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for number := 1; ; number++ {
		var document yaml.Node
		var object struct {
			Kind     string
			Metadata struct{ Name string }
		}
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF), err != nil && number == 1:
			return names
		case err != nil:
			return append(names, fmt.Sprintf("document %d, which is not YAML", number))
		case number == 1, len(document.Content) == 0, len(document.Content[0].Content) == 0:
		case document.Decode(&object) == nil && object.Kind != "":
			names = append(names, object.Kind+"/"+object.Metadata.Name)
		default:
			names = append(names, fmt.Sprintf("document %d", number))
		}
	}
}
