// Package tfstate reads Terraform state, either as raw state or as the output of `terraform show -json`. Start at
// [Read].
//
// It turns releases, add-ons, node groups and clusters into evidence. It also keeps the attributes of every resource,
// against which a configuration is evaluated, and collects the secrets that reports must not show.
package tfstate

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfjson"
)

// MaxSize is the size of the largest state that is read.
const MaxSize = 256 * textfile.MiB

// ErrEmpty means that the input is empty or only white space.
var ErrEmpty = errors.New("it is empty")

// document holds the top-level keys of every kind of file that people pass as state, so that a file of the wrong kind
// gets a helpful error.
type document struct {
	Version   json.Number
	Resources rawResources
	Outputs   outputs
	Lineage   tfjson.Present

	FormatVersion any
	Values        struct {
		Outputs outputs
		Root    shownModule `json:"root_module"`
	}

	PlannedValues, EncryptedData, Sops, Backend tfjson.Present

	// raw collects the resources of raw state, and shown those of `terraform show -json`. Both are needed because
	// resources may be read before the format is known.
	raw, shown inventory
}

func newDocument() *document {
	doc := &document{}
	doc.Resources.each, doc.Values.Root = doc.raw.readRaw, doc.shown.newModule()
	return doc
}

func (doc *document) fields() tfjson.Fields {
	return tfjson.Fields{
		"version": &doc.Version, "resources": &doc.Resources, "outputs": &doc.Outputs, "lineage": &doc.Lineage,
		"format_version": &doc.FormatVersion, "values": &doc.Values,
		"planned_values": &doc.PlannedValues, "encrypted_data": &doc.EncryptedData, "sops": &doc.Sops, "backend": &doc.Backend,
	}
}

// isShown reports whether the document is the output of `terraform show -json`.
func (doc *document) isShown() bool { return doc.FormatVersion != nil }

// Contents is a state, with what is needed to evaluate a configuration against it.
type Contents struct {
	evidence.State
	// Instances holds every resource instance, sorted by address.
	Instances []*Instance
	Outputs   map[string]Output
}

// Read parses a state as a stream. Its errors never quote the input, which holds secrets.
func Read(input io.Reader) (Contents, error) {
	reader := tfjson.NewReader(input, MaxSize)
	doc, err := findDocument(reader)
	err = cmp.Or(reader.Err(), err)
	if err != nil {
		return Contents{}, err
	}
	version, _ := doc.Version.Float64()
	found := &doc.raw
	switch {
	case bool(doc.EncryptedData):
		err = errors.New("it is encrypted by OpenTofu; pass the output of `tofu state pull` or `tofu show -json`")
	case bool(doc.Sops):
		err = errors.New("it is encrypted by SOPS; decrypt it first")
	case bool(doc.PlannedValues):
		err = errors.New("it is a plan, not a state; run `terraform show -json` without a plan file")
	case doc.isShown():
		found, err = &doc.shown, checkShownFormat(doc.FormatVersion)
		found.addOutputs(doc.Values.Outputs)
	case bool(doc.Backend):
		err = errors.New("it is the backend's settings from .terraform, not a state; pass the output of `terraform state pull`")
	case version == 4 && (doc.Resources.listed || bool(doc.Lineage)):
		found.addOutputs(doc.Outputs)
	case version != 0 && version != 4:
		err = errors.New("it is not in state format 4, which Terraform has written since 0.12")
	default:
		err = errors.New("it is JSON, but neither raw state nor the output of `terraform show -json`")
	}
	if err != nil {
		return Contents{}, err
	}
	state, err := collect(found.resources)
	state.Secrets = slices.DeleteFunc(append(state.Secrets, found.secrets...), func(s string) bool { return s == "" })
	state.NoAliases = doc.isShown()
	slices.SortStableFunc(found.instances, func(a, b *Instance) int { return cmp.Compare(a.Address, b.Address) })
	return Contents{State: state, Instances: found.instances, Outputs: found.outputs}, err
}

// findDocument finds the state in the input. It skips the lines that wrappers such as setup-terraform and Terragrunt
// print around the JSON.
func findDocument(reader *tfjson.Reader) (*document, error) {
	switch {
	case reader.HasPrefix("PK\x03\x04"):
		return nil, errors.New("it is a saved plan, not a state")
	case reader.HasPrefix("\x1f\x8b"):
		return nil, errors.New("it is compressed; pass it through gunzip")
	case reader.AtEnd():
		return nil, ErrEmpty
	case !reader.FindObject(""):
		return nil, errors.New("it holds no JSON object; it may be encrypted, or the output of `terraform show` without -json")
	}
	var found *document
	var digest uint64
	for reader.FindObject("") {
		doc := newDocument()
		err := reader.Decode(doc.fields())
		mistyped, _ := errors.AsType[tfjson.TypeError](err)
		// The key "values" has a fixed type only in `show -json`. A JSON log line may use it for something else.
		if mistyped.Field == "values" && !doc.isShown() {
			err = nil
		}
		switch {
		case err != nil && !bool(doc.Sops): // SOPS turns every value into a string
			return nil, err
		case doc.Version == "" && !doc.isShown() && !bool(doc.EncryptedData || doc.Sops):
		case found == nil:
			found, digest = doc, reader.Digest()
		case digest != reader.Digest():
			return nil, errors.New("it holds more than one state, so which is meant is ambiguous")
		}
	}
	return cmp.Or(found, &document{}), nil
}
