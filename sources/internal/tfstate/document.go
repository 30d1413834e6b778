// Package tfstate reads Terraform's intent out of raw state or `show -json`.
package tfstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/textfile"
)

// MaxSize bounds a state.
const MaxSize = 256 * textfile.MiB

// document holds the top-level keys of every kind of file that people pass as state.
type document struct {
	Version   json.Number          `json:"version"`
	Resources []rawResource        `json:"resources"`
	Outputs   map[string]rawOutput `json:"outputs"`
	Lineage   present              `json:"lineage"`

	FormatVersion present `json:"format_version"`

	PlannedValues present `json:"planned_values"`
	EncryptedData present `json:"encrypted_data"`
	Sops          present `json:"sops"`
	Backend       present `json:"backend"`
}

// present records only that a key was there.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// Parse reads a state. Its errors never quote the input, which holds secrets.
func Parse(data []byte) (evidence.State, error) {
	state, _, err := Read(data)
	return state, err
}

// Read is like Parse, and also returns every resource instance, for evaluating a configuration.
func Read(data []byte) (evidence.State, []*Instance, error) {
	doc, text, err := findDocument(textfile.UTF8(data))
	version, _ := doc.Version.Float64()
	var resources []resource
	var secrets []string
	switch {
	case err != nil:
	case bool(doc.EncryptedData):
		err = errors.New("it is encrypted by OpenTofu; pass the output of `tofu state pull` or `tofu show -json`")
	case bool(doc.Sops):
		err = errors.New("it is encrypted by SOPS; decrypt it first")
	case bool(doc.PlannedValues):
		err = errors.New("it is a plan, not a state; run `terraform show -json` without a plan file")
	case bool(doc.FormatVersion):
		resources, secrets, err = fromShow(text)
	case bool(doc.Backend):
		err = errors.New("it is the backend's settings from .terraform, not a state; pass the output of `terraform state pull`")
	case version == 4 && (doc.Resources != nil || bool(doc.Lineage)):
		resources, secrets = doc.fromRaw()
	case version != 0 && version != 4:
		err = errors.New("it is not in state format 4, which Terraform has written since 0.12")
	default:
		err = errors.New("it is JSON, but neither raw state nor the output of `terraform show -json`")
	}
	if err != nil {
		return evidence.State{}, nil, err
	}
	state, err := collect(resources)
	state.Secrets, state.NoAliases = slices.DeleteFunc(append(state.Secrets, secrets...), func(s string) bool { return s == "" }), bool(doc.FormatVersion)
	return state, instancesOf(resources, !state.NoAliases), err
}

// findDocument skips the lines that wrappers such as setup-terraform and Terragrunt print around the JSON.
func findDocument(data []byte) (found document, text []byte, err error) {
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return found, nil, errors.New("it is empty")
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return found, nil, errors.New("it is a saved plan, not a state")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return found, nil, errors.New("it is compressed; pass it through gunzip")
	case objectStart(data) < 0:
		return found, nil, errors.New("it holds no JSON object; it may be encrypted, or the output of `terraform show` without -json")
	}
	for end := 0; ; {
		next := objectStart(data[end:])
		if next < 0 {
			return found, text, nil
		}
		var doc document
		start := end + next
		decoder := json.NewDecoder(bytes.NewReader(data[start:]))
		if err := decoder.Decode(&doc); err != nil {
			return found, nil, describe(err, data, start)
		}
		end = start + int(decoder.InputOffset())
		switch {
		case doc.Version == "" && !bool(doc.FormatVersion || doc.EncryptedData || doc.Sops):
		case text != nil && !bytes.Equal(text, data[start:end]):
			return found, nil, errors.New("it holds more than one state, so which is meant is ambiguous")
		default:
			found, text = doc, data[start:end]
		}
	}
}

// objectStart finds the first line that begins with a brace.
func objectStart(data []byte) int {
	offset := 0
	for line := range bytes.Lines(data) {
		if text := bytes.TrimLeft(line, " \t\r"); bytes.HasPrefix(text, []byte("{")) {
			return offset + len(line) - len(text)
		}
		offset += len(line)
	}
	return -1
}

func describe(err error, data []byte, start int) error {
	var syntax *json.SyntaxError
	var mistyped *json.UnmarshalTypeError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("it is cut short after %d bytes", len(data))
	case errors.As(err, &syntax) && strings.Contains(syntax.Error(), "max depth"):
		return errors.New("it is nested more than 10000 levels deep")
	case errors.As(err, &syntax):
		return fmt.Errorf("it is not valid JSON at line %d", 1+bytes.Count(data[:min(start+int(syntax.Offset), len(data))-1], []byte("\n")))
	case errors.As(err, &mistyped):
		return fmt.Errorf("its field %s has the wrong type", mistyped.Field)
	}
	return errors.New("it is not a state")
}
