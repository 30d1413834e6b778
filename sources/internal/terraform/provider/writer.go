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

// Writer describes how a resource writes its object, according to its attributes in state.
type Writer struct {
	Tool evidence.Tool
	// UID is the object's UID at the last apply or refresh. It is empty if the provider does not record it.
	UID     string
	Ignored []evidence.IgnoredField
	// WriteOnly means that the object is a Secret with data_wo or binary_data_wo, whose data state does not hold.
	WriteOnly bool
}

// userAgent is the field manager that the API server records for a provider's writes other than server-side applies.
const userAgent = "HashiCorp"

// WriterOf returns the Writer of a resource. WritesObject must be true for its type.
func WriterOf(resourceType string, attributes value.Value) Writer {
	w := Writer{Tool: evidence.Tool{Name: "Terraform", Source: "the configuration", Managers: userAgentOnly}}
	applyAs := func(manager string, forced bool, force string) {
		w.Tool.ServerSide, w.Tool.Manager = true, manager
		// An object that was imported, or was once applied client-side, also has fields that the user agent manages.
		w.Tool.Managers = regexp.MustCompile("^(" + userAgent + "|" + regexp.QuoteMeta(manager) + ")$")
		if !forced {
			w.Tool.MissingForceSetting = force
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
		// Only a computed_fields that the user set is honored. The provider's default covers all labels and
		// annotations, which is why a plan misses edits to them, and rollcall should report those edits.
		for _, path := range texts(attributes, "computed_fields") {
			if dotted, ok := dottedTraversal(path); ok {
				w.ignore(dotted, "computed_fields")
			}
		}
	case IsPartial(resourceType):
		applyAs(cmp.Or(text(attributes, "field_manager"), "Terraform"), isOn("force"), "force = true")
		// The rest of the object may belong to a typed resource, whose fields the user agent manages. They are not this
		// resource's.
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

// dottedTraversal converts a path such as metadata.labels["a/b"] or spec.ports[0] to one whose steps are joined by
// dots.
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
