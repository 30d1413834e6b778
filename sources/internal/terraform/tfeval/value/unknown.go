package value

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// Cause is the kind of thing that could not be evaluated.
type Cause int

// The causes of an unknown value.
const (
	UnsetVariable      Cause = iota // a required variable with no value
	UnreadableVariable              // a sensitive workspace variable
	Function                        // impure, or not implemented
	Resource                        // absent from state, or out of date there
	Module                          // a module or a submodule that cannot be fetched or read
	File                            // outside the repository, or behind a git filter such as git-crypt
	Checkout                        // the absolute path of the checkout
	WorkspaceName                   // terraform.workspace, when no workspace was given
	Dependency                      // another Terragrunt unit's output
	AfterApply                      // left unknown by a plan
	Invalid                         // an expression that Terraform would reject
	Limit                           // a cycle, or something too deep or too large
	Unsupported                     // valid, but not supported by rollcall
	Withheld                        // known, but hidden from a commit that is not trusted
)

// causeFormats holds the message for each cause. The %s is a Reason's Name.
var causeFormats = map[Cause]string{
	UnsetVariable:      "variable %s has no value",
	UnreadableVariable: "workspace variable %s is sensitive and cannot be read",
	Function:           "function %s is not evaluated",
	Resource:           "state has no current value for %s",
	Module:             "%s",
	File:               "file %s cannot be read from the repository",
	Checkout:           "%s depends on where the repository is checked out",
	WorkspaceName:      "%s was not given",
	Dependency:         "%s",
	AfterApply:         "%s is known only after apply",
	Invalid:            "%s is not valid",
	Limit:              "%s",
	Unsupported:        "%s",
	Withheld:           "%s may be a secret, and is withheld from the commit",
}

// Reason names one thing that could not be evaluated. It never contains a value, so it is safe to show.
type Reason struct {
	Cause Cause
	// Name is the variable, function, address or file. For a cause whose format is only "%s", it is the whole message.
	Name string
	At   Location
}

func (r Reason) String() string { return fmt.Sprintf(causeFormats[r.Cause], r.Name) }

// Unknown says why a value is not known.
type Unknown struct {
	// Reasons has at least one item, and at most maxReasons.
	Reasons []Reason
	// Fingerprint is a hash of the operations and inputs that the value is computed from, so comparing it between two
	// commits shows whether the value may have changed. Comments, layout and the names of locals do not affect it.
	// Secrets do affect it, so never print it.
	Fingerprint string
}

const maxReasons = 8

// NewUnknown returns an unknown value of any type, with reason as its only reason. inputs are the values that the real
// value would be computed from, and they go into its fingerprint and provenance.
func NewUnknown(reason Reason, inputs ...Value) Value {
	v := Derive(strconv.Itoa(int(reason.Cause))+reason.Name, inputs...)
	v.unknown.Reasons = []Reason{reason}
	v.at = reason.At
	return v
}

// Derive returns the unknown result of an operation that has at least one unknown operand. The result inherits the
// reasons of its operands, and its fingerprint covers the operation and all the operands.
func Derive(operation string, operands ...Value) Value {
	d := fingerprinter{hash: sha256.New()}
	d.text('o', operation)
	v := Value{raw: cty.DynamicVal, partial: true, size: 1}
	for _, operand := range operands {
		d.value(operand)
		v.own = v.own.Union(operand.all)
		if v.at.File == "" && operand.partial {
			v.at = operand.at
		}
	}
	if len(d.reasons) == 0 {
		d.reasons = []Reason{{Cause: Invalid, Name: operation}}
	}
	v.all = v.own
	v.unknown = &Unknown{Reasons: d.reasons, Fingerprint: d.sum()}
	return v
}

// Fail returns the result of an operation that Terraform is certain to reject with an error.
func Fail(what string, at Location, operands ...Value) Value {
	v := NewUnknown(Reason{Cause: Invalid, Name: what, At: at}, operands...)
	v.failed = true
	return v
}

// Failed reports whether evaluating v is an error that try and can would catch.
func (v Value) Failed() bool { return v.failed }

// Uncatchable turns a failure into an ordinary unknown value, which the functions try and can do not catch. In
// Terraform, try catches an error in its own argument, but not an error in a local or other value that the argument
// refers to.
func (v Value) Uncatchable() Value {
	v.failed = false
	return v
}

// Unknown returns one Unknown that covers every unknown part of v. It returns nil if v is wholly known.
func (v Value) Unknown() *Unknown {
	switch {
	case !v.partial:
		return nil
	case v.unknown != nil && v.fields == nil:
		return v.unknown
	}
	return Derive("", v).unknown
}

// Fingerprint returns a hash of v. It covers the content of the known parts and the fingerprints of the unknown parts.
func (v Value) Fingerprint() string { return Derive("", v).unknown.Fingerprint }

// fingerprinter hashes values, and collects the reasons of the unknown parts that it meets.
type fingerprinter struct {
	hash    hash.Hash
	reasons []Reason
}

func (d *fingerprinter) sum() string { return hex.EncodeToString(d.hash.Sum(nil)[:16]) }

// text hashes a text with a tag and its length in front, so that different sequences of texts never give the same bytes.
func (d *fingerprinter) text(tag byte, text string) {
	header := strconv.AppendInt([]byte{tag}, int64(len(text)), 10)
	d.hash.Write(append(header, ':'))
	d.hash.Write([]byte(text))
}

func (d *fingerprinter) unknown(u *Unknown) {
	d.text('?', u.Fingerprint)
	for _, reason := range u.Reasons {
		same := func(other Reason) bool { return other.Cause == reason.Cause && other.Name == reason.Name }
		if len(d.reasons) < maxReasons && !slices.ContainsFunc(d.reasons, same) {
			d.reasons = append(d.reasons, reason)
		}
	}
}

func (d *fingerprinter) value(v Value) {
	if v.unknown != nil {
		d.unknown(v.unknown)
	}
	switch {
	case v.fields != nil:
		d.text('{', strconv.Itoa(len(v.fields)))
		for _, key := range v.Keys() {
			d.text('k', key)
			d.value(v.fields[key])
		}
	case v.unknown != nil:
	case v.partial && v.spans != nil:
		for i, literal := range Literals(v.spans) {
			d.text('t', strconv.Itoa(i)+literal)
		}
		for _, span := range v.spans {
			if span.Hole != nil {
				d.unknown(span.Hole.Unknown)
			}
		}
	case v.IsNull():
		d.text('0', "")
	case v.IsSequence():
		d.text('[', strconv.Itoa(len(v.items)))
		for _, item := range v.items {
			d.value(item)
		}
	default:
		text, _ := v.Text()
		d.text(v.Type().FriendlyName()[0], text)
	}
}
