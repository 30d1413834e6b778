package provider

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Writer is what a resource's attributes in state say of how it writes its object.
type Writer struct {
	Tool evidence.Tool
	// UID is the object's, as of the last apply or refresh. Not every provider keeps it.
	UID     string
	Ignored []evidence.IgnoredField
	// WriteOnly means a Secret with data_wo or binary_data_wo.
	WriteOnly bool
}

// userAgent is the manager of a provider's writes that are not server-side applies.
const userAgent = "HashiCorp"

// WriterOf reads the attributes of a resource for which WritesObject holds.
func WriterOf(resourceType string, attributes value.Value) Writer {
	w := Writer{Tool: evidence.Tool{Name: "Terraform", Source: "the configuration", Managers: userAgentOnly}}
	applyAs := func(manager string, forced bool, force string) {
		w.Tool.ServerSide, w.Tool.Manager = true, manager
		// An object that was imported, or once applied client-side, has fields under the other name.
		w.Tool.Managers = regexp.MustCompile("^(" + userAgent + "|" + regexp.QuoteMeta(manager) + ")$")
		if !forced {
			w.Tool.Force = force
		}
	}
	isOn := func(names ...string) bool { return text(attributes, names...) == "true" }

	switch {
	case resourceType == Kubectl:
		w.UID = cmp.Or(text(attributes, "live_uid"), text(attributes, "uid"))
		if isOn("server_side_apply") {
			applyAs(cmp.Or(text(attributes, "field_manager"), "kubectl"), isOn("force_conflicts"), "force_conflicts = true")
		}
		for _, path := range texts(attributes, "ignore_fields") {
			w.ignore(path, "ignore_fields")
		}
	case resourceType == Manifest:
		applyAs(cmp.Or(text(attributes, "field_manager", "name"), "Terraform"),
			isOn("field_manager", "force_conflicts"), "field_manager { force_conflicts = true }")
		// The default, all labels and annotations, is no one's choice. It is how the plan misses edits to them.
		for _, path := range texts(attributes, "computed_fields") {
			if dotted, ok := dottedTraversal(path); ok {
				w.ignore(dotted, "computed_fields")
			}
		}
	case IsPartial(resourceType):
		applyAs(cmp.Or(text(attributes, "field_manager"), "Terraform"), isOn("force"), "force = true")
		// The object may well be a typed resource's, whose fields are not this one's.
		w.Tool.Managers = regexp.MustCompile("^" + regexp.QuoteMeta(w.Tool.Manager) + "$")
	default:
		w.UID = text(attributes, "metadata", "uid")
		for _, name := range []string{"data_wo_revision", "binary_data_wo_revision"} {
			revision := text(attributes, name)
			w.WriteOnly = w.WriteOnly || revision != "" && revision != "0"
		}
	}
	return w
}

var userAgentOnly = regexp.MustCompile("^" + userAgent + "$")

func (w *Writer) ignore(path, by string) {
	// The API server moves a Secret's stringData into its data.
	if key, inSecret := strings.CutPrefix(path, "stringData"); inSecret {
		path = "data" + key
	}
	if path != "" {
		w.Ignored = append(w.Ignored, evidence.IgnoredField{Path: path, By: by})
	}
}

// dottedTraversal respells a path such as metadata.labels["a/b"] or spec.ports[0].
func dottedTraversal(path string) (string, bool) {
	traversal, diagnostics := hclsyntax.ParseTraversalAbs([]byte(path), "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return "", false
	}
	steps := []string{traversal.RootName()}
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			steps = append(steps, step.Name)
		case hcl.TraverseIndex:
			key, _ := value.FromCty(step.Key).Text()
			steps = append(steps, key)
		}
	}
	return strings.Join(steps, "."), true
}
