package tfeval

import (
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Withholding keeps secrets from a configuration that is not trusted, such as a pull request's, by making them unknown.
// Marking them as sensitive would not be enough: the configuration could remove the mark, or put a secret in the names
// of its resources.
type Withholding struct {
	// Secret has an entry for each variable that the trusted configuration declares. The entry is true if the variable
	// may be a secret.
	Secret map[string]bool
}

// variable returns a root variable's value, or an unknown value if it must be withheld. It withholds a variable that may
// be a secret. It also withholds a variable that the trusted configuration does not declare, if the value comes from
// outside the repository, such as from TF_VAR_. The receiver may be nil.
func (w *Withholding) variable(name string, v value.Value, given assignment) value.Value {
	if w == nil {
		return v
	}
	secret, declared := w.Secret[name]
	// HCP Terraform already withholds a workspace's secrets, and a commit can read the repository's files anyway.
	fromProcess := given.value != nil && !given.committed && given.origin != value.Workspace && given.origin != value.TerragruntInput
	if secret || !declared && fromProcess {
		return withheld("variable "+name, v)
	}
	return v
}

// identifier matches the names of the attributes that only identify or locate something. State does not mark every
// secret as sensitive, so all other attributes are withheld.
var identifier = regexp.MustCompile(
	`(^|_)(ids?|arns?|names?|namespace|region|partition|suffix|endpoint|fqdn|bucket|version|cidr_block|issuer|port)$`)

// attributes returns an instance's attributes in state, with an unknown value for each attribute that must be withheld.
// The receiver may be nil.
func (w *Withholding) attributes(address, resourceType string, inState value.Value) value.Value {
	if w == nil || !inState.IsMapping() {
		return inState
	}
	// A random_* resource has the value that it generates as its id, so its identifiers are withheld too.
	generated := strings.HasPrefix(resourceType, "random_")
	fields := map[string]value.Value{}
	for _, name := range inState.Keys() {
		attribute, _ := inState.Field(name)
		switch {
		case attribute.IsNull(), identifier.MatchString(name) && !generated && !attribute.Provenance().Sensitive():
		case name == "metadata" && attribute.IsSequence() && attribute.Len() == 1:
			attribute = value.Tuple([]value.Value{w.attributes(address+".metadata", resourceType, attribute.Item(0))})
		case name == "metadata" && attribute.IsMapping():
			attribute = w.attributes(address+".metadata", resourceType, attribute)
		default:
			attribute = withheld(address+"."+name, attribute)
		}
		fields[name] = attribute
	}
	return value.Object(fields).With(inState.Own())
}

// withheld returns the unknown value that replaces v. v goes into the fingerprint, so a change to v can still be
// detected.
func withheld(name string, v value.Value) value.Value {
	return value.NewUnknown(value.Reason{Cause: value.Withheld, Name: name}, v)
}
