// Package secrecy decides which input values, such as Helm values, are secrets, and makes the placeholders that replace
// them. Rendering a chart once with the real values and once with placeholders shows which fields were made from a
// secret, so that a report can hide those fields and show the rest.
//
// Classifier decides what is a secret, and Mask makes the placeholders.
package secrecy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/nested"
)

// Level says whether an input value may be shown. The levels are in order, from the least secret to the most.
type Level int

const (
	// Harmless values may be shown.
	Harmless Level = iota
	// UnknownOrigin values are in neither state nor a recent commit, as after a `helm upgrade` by hand. They are
	// hidden, because nothing shows that they are not secrets.
	UnknownOrigin
	// Sensitive values are marked as sensitive in state or in the configuration.
	Sensitive
)

// Clearance says how far the Terraform configuration shows a value to be safe to print. The clearances are in order,
// from the weakest to the strongest.
type Clearance int

const (
	// NotCleared values were not found in the configuration.
	NotCleared Clearance = iota
	// NotMarked values are not sensitive as far as the configuration shows. If state marks one as sensitive, state
	// wins.
	NotMarked
	// KnownHarmless values were traced back to their inputs, and none of those is sensitive. That outweighs a mark in
	// state, because state marks a whole values file when any part of it is sensitive.
	KnownHarmless
)

// Leaf identifies one scalar within nested values, or one line of a multi-line string, by its keys and its text. List
// positions are left out, because they shift when an item is added.
type Leaf struct {
	// Keys is the map keys that lead to the scalar, each followed by a NUL. Text is the scalar as a string.
	Keys, Text string
}

// NewLeaf returns the Leaf for a scalar under a chain of map keys.
func NewLeaf(keys []string, scalar any) Leaf {
	return Leaf{Keys: strings.Join(keys, "\x00") + "\x00", Text: scalarText(scalar)}
}

func scalarText(scalar any) string {
	switch scalar := scalar.(type) {
	case string:
		return scalar
	case float64:
		return strconv.FormatFloat(scalar, 'f', -1, 64)
	}
	return fmt.Sprint(scalar)
}

// Clearances holds the clearance of each value that was found in the configuration.
type Clearances map[Leaf]Clearance

// Add records a clearance, unless the leaf already has a stronger one.
func (c Clearances) Add(leaf Leaf, clearance Clearance) { c[leaf] = max(c[leaf], clearance) }

// Classifier decides which of the input values of one release or resource are secrets.
type Classifier struct {
	// Sensitive has the shape of the values, with an entry for each part that is marked as sensitive.
	Sensitive map[string]any
	// InState holds the values in Terraform's state. It is nil when there is no state, and then only the values that
	// Sensitive marks are secrets.
	InState    map[string]any
	Clearances Clearances
}

// shortestSecretNumber is the number of digits from which a number of unknown origin may be a secret, such as a PIN.
const shortestSecretNumber = 4

// LevelOf classifies one scalar of the input values, given the map keys that lead to it.
func (c Classifier) LevelOf(keys []string, scalar any) Level {
	leaf := NewLeaf(keys, scalar)
	clearance := c.Clearances[leaf]
	switch {
	case clearance == KnownHarmless:
		return Harmless
	case isMarked(c.Sensitive, keys):
		return Sensitive
	case clearance == NotMarked, c.InState == nil, hasScalarAt(c.InState, keys, leaf.Text):
		return Harmless
	case IsSwitch(scalar), c.isQuantity(keys, scalar), isImage(keys, leaf.Text):
		return Harmless
	}
	return UnknownOrigin
}

// isQuantity reports whether a scalar is a number that is unlikely to be a secret. That is so if it is short, or if
// state also has a number under the same keys.
func (c Classifier) isQuantity(keys []string, scalar any) bool {
	isNumber := func(value any) bool {
		switch value.(type) {
		case int, int64, float64:
			return true
		}
		return false
	}
	return isNumber(scalar) && (len(scalarText(scalar)) < shortestSecretNumber || isNumber(nested.Value(c.InState, keys...)))
}

var (
	imageKey       = regexp.MustCompile(`(^|\.)image(\.(repository|tag|digest))?$`)
	imageReference = regexp.MustCompile(`^[\w./:-]+(@sha256:[0-9a-f]+)?$`)
)

// isImage reports whether a value names a container image. Images are shown even when their origin is unknown, because
// the image is what an upgrade by hand most often changes, and what the report's reader most needs to see.
func isImage(keys []string, text string) bool {
	return imageKey.MatchString(strings.Join(keys, ".")) && imageReference.MatchString(text)
}

// IsSwitch reports whether a scalar only turns something on or off: a boolean, a null or an empty string.
func IsSwitch(scalar any) bool {
	return scalar == nil || scalar == true || scalar == false || scalar == "" || scalar == "true" || scalar == "false"
}

// isMarked reports whether a chain of keys leads to a part of the values that is marked as sensitive, or into such a
// part.
func isMarked(sensitive map[string]any, keys []string) bool {
	var marked any = sensitive
	for _, key := range keys {
		fields, isMap := marked.(map[string]any)
		if !isMap {
			break
		}
		marked = fields[key]
	}
	return len(sensitive) > 0 && marked != nil
}

// hasScalarAt reports whether a chain of keys leads to a scalar with the given text. Where there is a list on the way,
// any of its items may match.
func hasScalarAt(value any, keys []string, text string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return hasScalarAt(item, keys, text) })
	case map[string]any:
		return len(keys) > 0 && hasScalarAt(value[keys[0]], keys[1:], text)
	}
	return value != nil && len(keys) == 0 && scalarText(value) == text
}

// Masked returns a copy of the values in which each secret is replaced by a placeholder from the mask.
func (c Classifier) Masked(values map[string]any, mask *Mask) map[string]any {
	masked, _ := c.Replace(values, func(secret any, _ Level) any { return mask.Value(secret) })
	return masked
}

// Replace returns a copy of the values in which each secret is replaced by the result of replace, and the highest level
// among those secrets. If some lines of a multi-line string are known to be harmless, only the other lines are
// replaced. Booleans and other switches (see IsSwitch) are kept, because changing one could make a chart render
// different objects.
func (c Classifier) Replace(values map[string]any, replace func(secret any, level Level) any) (map[string]any, Level) {
	highest := Harmless
	replaced := mapScalars(nil, values, func(keys []string, scalar any) any {
		level := c.LevelOf(keys, scalar)
		if level == Harmless || IsSwitch(scalar) {
			return scalar
		}
		highest = max(highest, level)
		text, _ := scalar.(string)
		lines := strings.Split(text, "\n")
		cleared := func(line string) bool { return c.Clearances[NewLeaf(keys, strings.TrimSpace(line))] == KnownHarmless }
		if len(lines) == 1 || !slices.ContainsFunc(lines, cleared) {
			return replace(scalar, level)
		}
		for i, line := range lines {
			content := strings.TrimSpace(line)
			if content != "" && !cleared(line) {
				lines[i] = strings.Replace(line, content, scalarText(replace(content, level)), 1)
			}
		}
		return strings.Join(lines, "\n")
	})
	return nested.Map(replaced), highest
}

// HighestLevel returns the highest level that any of the values has, not counting switches.
func (c Classifier) HighestLevel(values map[string]any) Level {
	_, highest := c.Replace(values, func(secret any, _ Level) any { return secret })
	return highest
}

// LacksClearance reports whether any of the values has to be hidden, and is not in state. It is then worth evaluating
// earlier commits, because one of them may show that the value is harmless.
func (c Classifier) LacksClearance(values map[string]any) bool {
	lacks := false
	mapScalars(nil, values, func(keys []string, scalar any) any {
		lacks = lacks || c.LevelOf(keys, scalar) != Harmless && !hasScalarAt(c.InState, keys, scalarText(scalar))
		return nil
	})
	return lacks
}

// mapScalars returns a deep copy of a value in which each scalar is replaced by the result of convert. convert is given
// the map keys that lead to the scalar.
func mapScalars(keys []string, value any, convert func([]string, any) any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = mapScalars(append(keys, key), field, convert)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = mapScalars(keys, item, convert)
		}
		return items
	}
	return convert(keys, value)
}

// MergeMarks returns the union of two maps in the form of Classifier.Sensitive. If one marks a whole map and the other
// only some keys inside it, the whole map stays marked.
func MergeMarks(a, b map[string]any) map[string]any {
	merged := nested.Merge(a, nil)
	for name, mark := range b {
		known, knownIsMap := merged[name].(map[string]any)
		inner, isMap := mark.(map[string]any)
		switch {
		case knownIsMap && isMap:
			merged[name] = MergeMarks(known, inner)
		case knownIsMap || merged[name] == nil:
			merged[name] = mark
		}
	}
	return merged
}
