// Package plan reads `terraform show -json PLAN` into the result that tfeval would have computed.
package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/tfeval"
)

// Plan is Terraform's own evaluation of a configuration.
type Plan struct {
	// Result has no locations, ignore_changes or used files until Annotate adds them. Its arguments
	// include what the provider computes or defaults.
	*tfeval.Result
	// Time is when the plan was made. It is zero before Terraform 1.5.
	Time time.Time
	// Errored means that planning failed part of the way.
	Errored bool
	// Incomplete means that another plan is needed after this one: it was targeted, or deferred changes.
	Incomplete bool
	// Targeted means that the plan skipped part of the configuration, as -target and -exclude do. The
	// format has no flag for it, so it is inferred.
	Targeted bool
	// Actions holds the planned actions of each wanted instance, such as no-op, update or delete.
	Actions map[string][]string
}

type document struct {
	FormatVersion string `json:"format_version"`
	Timestamp     string
	Errored       bool
	Complete      *bool

	PlannedValues   *struct{} `json:"planned_values"`
	ResourceChanges []change  `json:"resource_changes"`
	DeferredChanges []struct {
		Change change `json:"resource_change"`
	} `json:"deferred_changes"`
	PriorState struct {
		Values struct {
			Root stateModule `json:"root_module"`
		}
	} `json:"prior_state"`
	Configuration struct {
		Providers map[string]struct {
			Alias  string
			Module string `json:"module_address"`
		} `json:"provider_config"`
		Root configModule `json:"root_module"`
	}

	// These tell other kinds of file.
	Lineage string
	Type    string
}

type change struct {
	Address, Mode, Type, Name, Deposed string
	Module                             string `json:"module_address"`
	Previous                           string `json:"previous_address"`
	Change                             struct {
		Actions        []string
		After          any
		AfterUnknown   any `json:"after_unknown"`
		AfterSensitive any `json:"after_sensitive"`
		Importing      *struct{ ID string }
	}
}

type stateModule struct {
	Resources []struct{ Address, Mode, Type string }
	Children  []stateModule `json:"child_modules"`
}

type configModule struct {
	Resources []struct {
		Address, Mode, Type string
		Provider            string          `json:"provider_config_key"`
		Count               json.RawMessage `json:"count_expression"`
		ForEach             json.RawMessage `json:"for_each_expression"`
	}
	Calls map[string]struct {
		Module  configModule
		Count   json.RawMessage `json:"count_expression"`
		ForEach json.RawMessage `json:"for_each_expression"`
	} `json:"module_calls"`
}

// Read reads a plan. wanted picks the resource types, and nil picks helm_release. Errors never quote
// the input, which holds secrets.
func Read(data []byte, wanted func(resourceType string) bool) (*Plan, error) {
	if wanted == nil {
		wanted = func(resourceType string) bool { return resourceType == "helm_release" }
	}
	doc, err := findPlan(textfile.UTF8(data))
	if err != nil {
		return nil, err
	}
	p := &Plan{
		Result: &tfeval.Result{}, Errored: doc.Errored, Actions: map[string][]string{},
		Incomplete: doc.Complete != nil && !*doc.Complete || len(doc.DeferredChanges) > 0,
	}
	if doc.Timestamp != "" {
		if p.Time, err = time.Parse(time.RFC3339, doc.Timestamp); err != nil {
			return nil, errors.New("its timestamp is not in RFC 3339 format")
		}
	}
	p.read(doc, wanted)
	return p, nil
}

// findPlan skips the log lines, and the prefixes, that wrappers such as Terragrunt print around the JSON.
func findPlan(data []byte) (*document, error) {
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("it is empty")
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return nil, errors.New("it is a binary plan; pass the output of `terraform show -json` for it")
	}
	var found *document
	var foundText []byte
	problem := errors.New("it holds no plan in JSON; pass the output of `terraform show -json PLAN`")
	for start := objectStart(data); start >= 0; start = objectStart(data) {
		doc := &document{}
		decoder := json.NewDecoder(bytes.NewReader(data[start:]))
		decoder.UseNumber()
		err := decoder.Decode(doc)
		end := start + max(int(decoder.InputOffset()), 1)
		switch text := data[start:end]; {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, errors.New("it is cut short")
		case err != nil && (doc.FormatVersion != "" || bytes.HasPrefix(data[start:], planStart)):
			return nil, errFormat
		case err != nil || doc.PlannedValues == nil && !doc.Errored:
			problem = doc.mistake(problem)
		case !strings.HasPrefix(doc.FormatVersion, "1.") && !strings.HasPrefix(doc.FormatVersion, "0."):
			return nil, errFormat
		case found != nil && !bytes.Equal(text, foundText):
			return nil, errors.New("it holds more than one plan; show the plan of one root or unit")
		default:
			found, foundText = doc, text
		}
		_, data, _ = bytes.Cut(data[end:], []byte("\n"))
	}
	if found == nil {
		return nil, problem
	}
	return found, nil
}

var errFormat = errors.New("it is not in a `show -json` format that this rollcall reads")

var planStart = []byte(`{"format_version"`)

// objectStart finds a brace that begins a line, or that begins a plan after a wrapper's prefix.
func objectStart(data []byte) int {
	offset := 0
	for line := range bytes.Lines(data) {
		if text := bytes.TrimLeft(line, " \t\r"); bytes.HasPrefix(text, []byte("{")) {
			return offset + len(line) - len(text)
		}
		if at := bytes.Index(line, planStart); at >= 0 {
			return offset + at
		}
		offset += len(line)
	}
	return -1
}

// mistake names the kind of file that was passed for a plan, or returns otherwise.
func (doc *document) mistake(otherwise error) error {
	switch {
	case doc.FormatVersion != "" || doc.Lineage != "":
		return errors.New("it is a state, not a plan; run `terraform show -json` with a plan file")
	case doc.Type == "version":
		return errors.New("it is the log of `plan -json`; save the plan with -out, and pass `terraform show -json` of it")
	}
	return otherwise
}
