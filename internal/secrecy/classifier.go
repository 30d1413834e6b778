// Package secrecy decides which input values are secrets, and makes the placeholders that replace them.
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
	// UnknownOrigin values are in neither state nor a recent commit. They may once have been marked as sensitive.
	UnknownOrigin
	// Sensitive values are marked so in state or in the configuration.
	Sensitive
)

// Clearance is what the Terraform configuration shows about a value. The clearances are in order, from the weakest to the strongest.
type Clearance int

const (
	// NotCleared values were not found in the configuration.
	NotCleared Clearance = iota
	// NotMarked values are not sensitive as far as the configuration shows. If state marks one, state is believed.
	NotMarked
	// KnownHarmless values were traced to inputs of which none is sensitive. That outweighs a mark in state, because
	// state marks a whole values file when any part of it is sensitive.
	KnownHarmless
)

// Leaf identifies one scalar among some values, or one line of a multi-line string.
// Positions in lists are not part of it, because they shift when an item is added.
type Leaf struct {
	// Keys is the map keys that lead to the scalar, each followed by a NUL.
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

// Classifier tells the secrets among the input values of one release or resource from the harmless ones.
type Classifier struct {
	// Sensitive has the shape of the values, with an entry for each part that is marked as sensitive.
	Sensitive map[string]any
	// InState is the values that Terraform's state has. It is nil when there is no state, and then only marks count.
	InState    map[string]any
	Clearances Clearances
}

// shortestSecretNumber is the fewest digits with which an unmarked number is taken for a possible secret.
const shortestSecretNumber = 4

// LevelOf classifies one scalar of the input values, given the map keys that lead to it.
func (c Classifier) LevelOf(keys []string, scalar any) Level {
	leaf := NewLeaf(keys, scalar)
	clearance := c.Clearances[leaf]
	switch {
	case clearance == KnownHarmless:
		return Harmless
	case marks(c.Sensitive, keys):
		return Sensitive
	case clearance == NotMarked, c.InState == nil, holds(c.InState, keys, leaf.Text):
		return Harmless
	case IsSwitch(scalar), c.isQuantity(keys, scalar), isImage(keys, leaf.Text):
		return Harmless
	}
	return UnknownOrigin
}

// isQuantity reports whether a scalar is a small number, or one in place of a number in state.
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

// isImage reports whether a value names an image. That is what an upgrade by hand most often changes,
// and what its reader most needs to see.
func isImage(keys []string, text string) bool {
	return imageKey.MatchString(strings.Join(keys, ".")) && imageReference.MatchString(text)
}

// IsSwitch reports whether a scalar only turns something on or off: a boolean, a null or an empty string.
func IsSwitch(scalar any) bool {
	return scalar == nil || scalar == true || scalar == false || scalar == "" || scalar == "true" || scalar == "false"
}

// marks reports whether a chain of keys leads into the part of some values that is marked.
func marks(sensitive map[string]any, keys []string) bool {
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

// holds reports whether a chain of keys leads to a scalar, through any items of the lists on the way.
func holds(value any, keys []string, text string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holds(item, keys, text) })
	case map[string]any:
		return len(keys) > 0 && holds(value[keys[0]], keys[1:], text)
	}
	return value != nil && len(keys) == 0 && scalarText(value) == text
}

// Masked returns a copy of some values with a mask's placeholder for each secret.
func (c Classifier) Masked(values map[string]any, mask *Mask) map[string]any {
	masked, _ := c.Replace(values, func(secret any, _ Level) any { return mask.Value(secret) })
	return masked
}

// Replace returns a copy of some values in which each secret is what replace makes of it. It also returns the highest
// level that it met. In a multi-line string of which some lines are known to be harmless, only the other lines are replaced.
// Switches are kept, because a chart would render other objects with another setting.
func (c Classifier) Replace(values map[string]any, replace func(secret any, level Level) any) (map[string]any, Level) {
	worst := Harmless
	replaced := mapScalars(nil, values, func(keys []string, scalar any) any {
		level := c.LevelOf(keys, scalar)
		if level == Harmless || IsSwitch(scalar) {
			return scalar
		}
		worst = max(worst, level)
		text, _ := scalar.(string)
		lines := strings.Split(text, "\n")
		cleared := func(line string) bool { return c.Clearances[NewLeaf(keys, strings.TrimSpace(line))] == KnownHarmless }
		if len(lines) == 1 || !slices.ContainsFunc(lines, cleared) {
			return replace(scalar, level)
		}
		for i, line := range lines {
			if content := strings.TrimSpace(line); content != "" && !cleared(line) {
				lines[i] = strings.Replace(line, content, scalarText(replace(content, level)), 1)
			}
		}
		return strings.Join(lines, "\n")
	})
	return nested.Map(replaced), worst
}

// HighestLevel returns the level of the most secret of some values.
func (c Classifier) HighestLevel(values map[string]any) Level {
	_, worst := c.Replace(values, func(secret any, _ Level) any { return secret })
	return worst
}

// LacksClearance reports whether some values hold one that may not be shown, and that state no longer has.
// An earlier commit may show that it is harmless.
func (c Classifier) LacksClearance(values map[string]any) bool {
	lacks := false
	mapScalars(nil, values, func(keys []string, scalar any) any {
		lacks = lacks || c.LevelOf(keys, scalar) != Harmless && !holds(c.InState, keys, scalarText(scalar))
		return nil
	})
	return lacks
}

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

// MergeMarks joins two maps that mark parts of some values. A mark on a whole map outlasts marks within it.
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
