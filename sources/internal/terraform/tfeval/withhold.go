package tfeval

import (
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Withholding keeps secrets from a configuration that is not trusted, by making them unknown. Marking
// them would not do, since it can remove a mark, or spell a secret in the names of its resources.
type Withholding struct {
	// Secret says of each variable that the trusted configuration declares whether it may be a secret.
	Secret map[string]bool
}

// variable returns what may be known of a root variable's value. The receiver may be nil.
func (w *Withholding) variable(name string, v value.Value, given assignment) value.Value {
	if w == nil {
		return v
	}
	secret, declared := w.Secret[name]
	// The workspace withholds its own secrets, and the commit can read its own files.
	fromProcess := given.value != nil && !given.committed && given.origin != value.Workspace && given.origin != value.TerragruntInput
	if secret || !declared && fromProcess {
		return withheld("variable "+name, v)
	}
	return v
}

// identifier matches the attributes that name or locate a thing. State does not mark every secret,
// so all others are withheld.
var identifier = regexp.MustCompile(
	`(^|_)(ids?|arns?|names?|namespace|region|partition|suffix|endpoint|fqdn|bucket|version|cidr_block|issuer|port)$`)

// attributes returns what may be known of an instance in state. The receiver may be nil.
func (w *Withholding) attributes(address, resourceType string, stored value.Value) value.Value {
	if w == nil || !stored.IsMapping() {
		return stored
	}
	// What these providers generate is their id.
	generated := strings.HasPrefix(resourceType, "random_")
	fields := map[string]value.Value{}
	for _, name := range stored.Keys() {
		attribute, _ := stored.Field(name)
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
	return value.Object(fields).With(stored.Own())
}

// withheld has the value in its fingerprint, so that a change to it still shows.
func withheld(name string, v value.Value) value.Value {
	return value.NewUnknown(value.Reason{Cause: value.Withheld, Name: name}, v)
}
