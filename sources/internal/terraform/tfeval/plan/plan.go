// Package plan reads the output of `terraform show -json PLAN` into a tfeval.Result, so that a saved plan can be used in
// place of rollcall's own evaluation of the configuration. Start with Read.
package plan

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfjson"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// Plan is Terraform's own evaluation of a configuration.
type Plan struct {
	// Result holds the resources of the types that Read was asked for. Their arguments include the values that the
	// provider computes or defaults. A plan does not record source locations, ignore_changes or which files the
	// configuration reads, so Result lacks those until Annotate adds them.
	*tfeval.Result
	// Time is when the plan was made. It is zero before Terraform 1.5.
	Time time.Time
	// Errored means that planning failed before it was finished.
	Errored bool
	// Incomplete means that another plan is needed after this one, because this plan was targeted or deferred some
	// changes.
	Incomplete bool
	// Targeted means that the plan skipped part of the configuration, as it does with -target or -exclude. The JSON
	// format does not record this, so it is inferred: the plan is incomplete or leaves out resources, although it has
	// neither an error nor deferred changes.
	Targeted bool
	// Actions holds the planned actions, such as no-op, update or delete, by the address of the instance. It covers only
	// the types that Read was asked for.
	Actions map[string][]string
	// Unchanged holds the addresses of the instances that the plan leaves as they are, whatever their resource type.
	Unchanged map[string]bool
	// after holds the planned attributes of the instances that the plan changes, whatever their resource type.
	after map[string]tfjson.Text
}

// After returns the known attributes that an instance will have after the apply, all marked as sensitive because
// after_sensitive is not kept for them. It returns null if the plan does not change the instance, or deletes it.
func (p *Plan) After(address string) value.Value {
	after, changes := p.after[address]
	if !changes {
		return value.Null()
	}
	return value.FromJSON(after.Decode(), nil).With(value.Sensitive)
}

// document holds the parts of the plan's JSON that rollcall reads.
type document struct {
	FormatVersion string
	Timestamp     string
	Errored       bool
	Complete      *bool

	// PlannedValues is read only to see whether it is there. A plan has it, and the JSON of a state does not.
	PlannedValues   *struct{}
	ResourceChanges tfjson.Each
	DeferredChanges []struct {
		Change struct{ Address, Type string } `json:"resource_change"`
	}
	PriorState struct {
		Values struct {
			Root stateModule `json:"root_module"`
		}
	}
	Configuration struct {
		Providers map[string]struct {
			Alias  string
			Module string `json:"module_address"`
		} `json:"provider_config"`
		Root configModule `json:"root_module"`
	}

	// Lineage and Type are not part of a plan. They identify a state file or a JSON log that was passed by mistake.
	Lineage string
	Type    string

	// changes holds the changes to managed resources of the types that Read was asked for.
	changes []*change
	// planned holds every address that has a change, even a no-op, whatever its type. It also holds each such address
	// without its instance keys, and the address that a moved resource had before.
	planned map[string]bool
	// unchanged and after become Plan.Unchanged and Plan.after.
	unchanged map[string]bool
	after     map[string]tfjson.Text
}

// newDocument returns a document that processes each resource change as it is decoded, and keeps only what is needed.
func newDocument(wanted func(resourceType string) bool) *document {
	doc := &document{planned: map[string]bool{}, unchanged: map[string]bool{}, after: map[string]tfjson.Text{}}
	doc.ResourceChanges = func(decoder *jsontext.Decoder) error {
		c := &change{}
		// Terraform writes the type before the change, but a tool that sorts keys does not. If the type has not been
		// read yet, the whole change is decoded.
		c.Change.isWanted = func() bool { return c.Type == "" || wanted(c.Type) }
		if err := json.UnmarshalDecode(decoder, c); err != nil {
			return err
		}
		doc.planned[c.Address], doc.planned[c.Previous], doc.planned[tfeval.WithoutKeys(c.Address)] = true, true, true
		// A deposed object is the old half of a create_before_destroy replacement, and is only waiting to be deleted.
		// Its change has the same address as that of the instance which replaced it.
		if c.Deposed != "" {
			return nil
		}
		// Only one of Change.details and Change.brief has been filled in.
		actions := slices.Concat(c.Change.Actions, c.Change.brief.Actions)
		switch {
		case slices.Equal(actions, []string{"no-op"}):
			doc.unchanged[c.Address] = true
		case c.Change.brief.Actions == nil:
			doc.after[c.Address] = c.Change.After
		default:
			doc.after[c.Address] = c.Change.brief.After
		}
		if c.Mode == "managed" && wanted(c.Type) {
			doc.changes = append(doc.changes, c)
		}
		return nil
	}
	return doc
}

// fields says which field each top-level key of the JSON is decoded into.
func (doc *document) fields() tfjson.Fields {
	return tfjson.Fields{
		"format_version": &doc.FormatVersion, "timestamp": &doc.Timestamp, "errored": &doc.Errored, "complete": &doc.Complete,
		"planned_values": &doc.PlannedValues, "resource_changes": &doc.ResourceChanges, "deferred_changes": &doc.DeferredChanges,
		"prior_state": &doc.PriorState, "configuration": &doc.Configuration,
		"lineage": &doc.Lineage, "type": &doc.Type,
	}
}

// change is one item of the plan's resource_changes.
type change struct {
	Address, Mode, Type, Name, Deposed string
	Module                             string `json:"module_address"`
	Previous                           string `json:"previous_address"`
	Change                             changeDetails
}

// changeDetails is the "change" object of a resource change. For a type that Read was asked for, it is decoded into
// details. For any other type only the actions and the planned attributes are decoded, into brief.
type changeDetails struct {
	details
	brief struct {
		Actions []string
		After   tfjson.Text
	}
	isWanted func() bool
}

type details struct {
	Actions        []string
	After          tfjson.Text
	AfterUnknown   tfjson.Text `json:"after_unknown"`
	AfterSensitive tfjson.Text `json:"after_sensitive"`
	Importing      *struct{ ID string }
}

func (d *changeDetails) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if d.isWanted() {
		return json.UnmarshalDecode(decoder, &d.details)
	}
	return json.UnmarshalDecode(decoder, &d.brief)
}

// stateModule is a module in prior_state, the state that the plan starts from.
type stateModule struct {
	Resources []struct{ Address, Mode, Type string }
	Children  []stateModule `json:"child_modules"`
}

// configModule is a module in the plan's copy of the configuration.
type configModule struct {
	Resources []struct {
		Address, Mode, Type string
		Provider            string         `json:"provider_config_key"`
		Count               tfjson.Present `json:"count_expression"`
		ForEach             tfjson.Present `json:"for_each_expression"`
	}
	Calls map[string]struct {
		Module  configModule
		Count   tfjson.Present `json:"count_expression"`
		ForEach tfjson.Present `json:"for_each_expression"`
	} `json:"module_calls"`
}

// Read reads a plan. wanted selects the resource types; if it is nil, only helm_release is selected. The input is
// streamed, and never held in memory as a whole. Errors never quote the input, because it holds secrets.
func Read(input io.Reader, wanted func(resourceType string) bool) (*Plan, error) {
	if wanted == nil {
		wanted = func(resourceType string) bool { return resourceType == "helm_release" }
	}
	reader := tfjson.NewReader(input, tfstate.MaxSize)
	doc, err := findPlan(reader, wanted)
	if err = cmp.Or(reader.Err(), err); err != nil {
		return nil, err
	}
	p := &Plan{
		Result: &tfeval.Result{}, Errored: doc.Errored, Actions: map[string][]string{}, Unchanged: doc.unchanged, after: doc.after,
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

// findPlan finds and decodes the one plan in the input. It skips the log lines and prefixes that wrappers such as
// Terragrunt print around the JSON.
func findPlan(reader *tfjson.Reader, wanted func(string) bool) (*document, error) {
	switch {
	case reader.HasPrefix("PK\x03\x04"): // a saved plan is a zip file
		return nil, errors.New("it is a binary plan; pass the output of `terraform show -json` for it")
	case reader.AtEnd():
		return nil, errors.New("it is empty")
	}
	var found *document
	var foundDigest uint64 // tells the same plan printed twice from two different plans
	notFoundErr := errors.New("it holds no plan in JSON; pass the output of `terraform show -json PLAN`")
	for reader.FindObject(planStart) {
		doc := newDocument(wanted)
		startsAsPlan, firstLine := reader.HasPrefix(planStart), reader.Line()
		err := reader.Decode(doc.fields())
		_, cutShort := errors.AsType[tfjson.CutShortError](err)
		_, notJSON := errors.AsType[tfjson.SyntaxError](err)
		isPlan := startsAsPlan || doc.FormatVersion != ""
		switch {
		case cutShort || isPlan && notJSON:
			return nil, err
		case isPlan && err != nil:
			return nil, errFormat
		case err != nil || doc.PlannedValues == nil && !doc.Errored:
			notFoundErr = doc.wrongFileError(notFoundErr)
		case !strings.HasPrefix(doc.FormatVersion, "1.") && !strings.HasPrefix(doc.FormatVersion, "0."):
			return nil, errFormat
		case found == nil:
			found, foundDigest = doc, reader.Digest()
		case foundDigest != reader.Digest():
			return nil, errors.New("it holds more than one plan; show the plan of only one root or Terragrunt unit")
		}
		// A log line with an unclosed brace causes a syntax error on a later line. The plan may be on that later line,
		// so it must not be skipped.
		if !notJSON || reader.Line() == firstLine {
			reader.SkipLine()
		}
	}
	if found == nil {
		return nil, notFoundErr
	}
	return found, nil
}

var errFormat = errors.New("it is not in a `show -json` format that this version of rollcall can read")

// planStart is how a plan's JSON starts. It is used to find a plan that follows a wrapper's prefix on the same line.
const planStart = `{"format_version"`

// wrongFileError returns an error that says what kind of file was passed instead of a plan. If it does not recognise the
// file, it returns fallback.
func (doc *document) wrongFileError(fallback error) error {
	switch {
	case doc.FormatVersion != "" || doc.Lineage != "":
		return errors.New("it is a state, not a plan; run `terraform show -json` with a plan file")
	case doc.Type == "version":
		return errors.New("it is the log of `plan -json`; save the plan with -out, and pass `terraform show -json` of it")
	}
	return fallback
}
