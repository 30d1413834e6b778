package config

import (
	"fmt"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/fieldpath"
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
		"expires": scalar(func(text string) error {
			day, err := time.Parse(time.DateOnly, text)
			if err != nil {
				return fmt.Errorf("%q is not a date of the form 2027-01-31", text)
			}
			// The rule still applies on the day that it names, and expires when that day ends.
			rule.Expires = day.AddDate(0, 0, 1)
			return nil
		}),
	})(node)
	switch {
	case err != nil:
		return err
	case rule.Object == "" && rule.Path == nil && rule.Manager == "" && rule.Code == "":
		return fmt.Errorf("line %d: an ignore rule needs an object, a path, a manager or a code", node.Line)
	case rule.Reason == "":
		return fmt.Errorf("line %d: an ignore rule needs a reason", node.Line)
	}
	f.Ignore = append(f.Ignore, rule)
	return nil
}
