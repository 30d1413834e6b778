package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/verify"
)

// addRule reads one item of the file's "ignore" list.
func (f *File) addRule(node *yaml.Node) error {
	rule := verify.IgnoreRule{Line: node.Line}
	err := fields(map[string]reader{
		"release": glob(func(pattern string) { rule.Release = pattern }),
		"object":  glob(func(pattern string) { rule.Object = pattern }),
		"manager": glob(func(pattern string) { rule.Manager = pattern }),
		"code":    oneOf("finding code", verify.Codes(), func(code string) { rule.Code = code }),
		"path": scalar(func(text string) (err error) {
			rule.Path, err = fieldpath.Parse(text)
			return err
		}),
		"reason": scalar(func(text string) error {
			rule.Reason = strings.TrimSpace(text)
			return nil
		}),
		"expires": scalar(func(text string) (err error) {
			rule.Expires, err = ParseExpiry(text)
			return err
		}),
		"writtenAt": scalar(func(text string) (err error) {
			if rule.WrittenAt, err = time.Parse(time.RFC3339, text); err != nil {
				return fmt.Errorf("%q is not a time of the form 2027-01-31T09:30:00Z", text)
			}
			return nil
		}),
		"value":    readLater,
		"declared": readLater,
	})(node)
	if err == nil {
		err = readPins(node, &rule)
	}
	pinsMissingObject := rule.Code == "object-missing" && rule.Value != nil && rule.Value.Value == nil && rule.Declared == nil
	switch {
	case err != nil:
		return err
	case rule.Object == "" && rule.Path == nil && rule.Manager == "" && rule.Code == "":
		return fmt.Errorf("line %d: an ignore rule needs an object, a path, a manager or a code", node.Line)
	case rule.Reason == "":
		return fmt.Errorf("line %d: an ignore rule needs a reason", node.Line)
	case !rule.WrittenAt.IsZero() && (rule.Manager == "" || rule.Path == nil):
		return fmt.Errorf("line %d: an ignore rule with writtenAt needs a path and a manager", node.Line)
	case rule.IsPinned() && rule.Path == nil && !pinsMissingObject:
		return fmt.Errorf("line %d: an ignore rule with value or declared needs a path", node.Line)
	}
	f.Ignore = append(f.Ignore, rule)
	return nil
}

// ParseExpiry returns the moment at which a rule expires. The rule still applies on the day that it names, until that day ends in UTC.
func ParseExpiry(date string) (time.Time, error) {
	day, err := time.Parse(time.DateOnly, date)
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is not a date of the form 2027-01-31", date)
	}
	return day.AddDate(0, 0, 1), nil
}

// readLater is the reader of the keys that readPins reads.
func readLater(*yaml.Node) error { return nil }

// readPins reads a rule's "value" and "declared". It is apart from the other keys because null has a meaning here, and is not skipped.
func readPins(node *yaml.Node, rule *verify.IgnoreRule) error {
	return eachPair(node, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "value":
			rule.Value, err = readPin(value)
		case "declared":
			rule.Declared, err = readPin(value)
		}
		if err != nil {
			return fmt.Errorf("line %d: %s is not a value that a field can have; quote its keys and its text", key.Line, key.Value)
		}
		return nil
	})
}

// readPin converts a node to the types that a live object has.
func readPin(node *yaml.Node) (*verify.Pin, error) {
	keepDatesAsText(node)
	var decoded any
	if err := node.Decode(&decoded); err != nil {
		return nil, err
	}
	data, err := json.Marshal(decoded)
	if err != nil {
		return nil, err
	}
	pin := &verify.Pin{}
	return pin, json.Unmarshal(data, &pin.Value)
}

func keepDatesAsText(node *yaml.Node) {
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		keepDatesAsText(child)
	}
}

// RulesIn parses a version of the .rollcall.yaml that s was read from. It returns the ignore rules that hold for s, and the path of the
// list in which a rule belongs that is meant for no other target or environment. That list may not exist yet.
func (s Settings) RulesIn(data []byte) (rules []verify.IgnoreRule, ownList fieldpath.Path, err error) {
	if len(data) > maxFileSize {
		return nil, nil, textfile.TooLargeError{Limit: maxFileSize}
	}
	file, err := Parse(data)
	if err != nil {
		return nil, nil, err
	}
	name := environmentKey(s.Policy.Name)
	switch {
	case s.Listing != Listing{}:
		at := slices.IndexFunc(file.targets, func(target listedTarget) bool { return environmentKey(target.name()) == name })
		if at < 0 {
			return nil, nil, fmt.Errorf("%s: %w", s.Policy.Name, ErrNoSuchTarget)
		}
		target := fieldpath.Path{{Name: "targets"}, {Kind: fieldpath.Index, Index: at}}
		return file.targets[at].over(file).Ignore, target.Child("ignore"), nil
	case name == "", name == environmentKey(file.name()) && len(file.Environments) == 0:
		return file.Ignore, fieldpath.Path{{Name: "ignore"}}, nil
	}
	return file.forEnvironment(name).Ignore, fieldpath.Path{{Name: "environments"}, {Name: s.Policy.Name}, {Name: "ignore"}}, nil
}
