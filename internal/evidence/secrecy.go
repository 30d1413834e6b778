package evidence

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/nested"
)

// Secrecy says whether an input value may be shown. A later one outweighs an earlier.
type Secrecy int

// The degrees of secrecy.
const (
	Harmless Secrecy = iota
	// Unaccounted values are in neither state nor a recent commit, so they may once have been sensitive.
	Unaccounted
	Sensitive
)

// Account says how far the configuration vouches for a value. A later one outweighs an earlier.
type Account int

// The accounts of a value.
const (
	NoAccount Account = iota
	// Unmarked values are not sensitive as far as we can tell, but state knows better.
	Unmarked
	// Cleared values are known to come from nothing sensitive. That outweighs state's marks, which
	// cover a whole file of values if any part of it is sensitive.
	Cleared
)

// Leaf is a scalar of some values, or one line of it. Positions in lists do not count, since they shift.
type Leaf struct {
	// Keys is the map keys that lead to it, each followed by a NUL.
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

// Accounts holds the values that the configuration vouches for.
type Accounts map[Leaf]Account

// Add keeps the stronger of two accounts.
func (a Accounts) Add(leaf Leaf, account Account) { a[leaf] = max(a[leaf], account) }

// Rendering is some objects, with the values that they were made from.
type Rendering struct {
	Values  map[string]any
	Objects Objects
	// Past means that the unit no longer asks for them.
	Past bool
	// Recorded means that Helm made them. A render of ours may take from the chart's stored defaults
	// a secret that Values lacks.
	Recorded bool
}

// Trace is where a release's secrets went. Finding out takes renders, so it is done only for a
// release of which a report has something to print.
type Trace struct {
	// Accounts takes in earlier commits than Declared's do.
	Accounts  Accounts
	Concealed []Concealment
	// ChartText is the chart's templates and defaults.
	ChartText []string
}

// shortestNumber is the fewest digits with which a number that nothing marks may be a secret.
const shortestNumber = 4

// SecrecyOf judges one scalar of the input values, by the map keys that lead to it.
func (in Inputs) SecrecyOf(keys []string, scalar any) Secrecy {
	leaf := NewLeaf(keys, scalar)
	switch account := in.Accounts[leaf]; {
	case account == Cleared:
		return Harmless
	case marks(in.Sensitive, keys):
		return Sensitive
	case account == Unmarked, in.InState == nil, holds(in.InState, keys, leaf.Text):
		return Harmless
	case IsSwitch(scalar), in.isQuantity(keys, scalar), isImage(keys, leaf.Text):
		return Harmless
	}
	return Unaccounted
}

// isQuantity reports whether a scalar is a small number, or one in place of a number in state.
func (in Inputs) isQuantity(keys []string, scalar any) bool {
	isNumber := func(value any) bool {
		switch value.(type) {
		case int, int64, float64:
			return true
		}
		return false
	}
	return isNumber(scalar) && (len(scalarText(scalar)) < shortestNumber || isNumber(nested.Value(in.InState, keys...)))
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

// IsSwitch reports whether a scalar says no more than yes or no.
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

// Replace returns a copy of some values in which each secret is what replace makes of it, and the
// secrecy of the most secret. Of a text that the configuration has partly cleared, it replaces the
// other lines. Switches stay, since another setting would render other objects.
func (in Inputs) Replace(values map[string]any, replace func(secret any, secrecy Secrecy) any) (map[string]any, Secrecy) {
	worst := Harmless
	replaced := mapScalars(nil, values, func(keys []string, scalar any) any {
		secrecy := in.SecrecyOf(keys, scalar)
		if secrecy == Harmless || IsSwitch(scalar) {
			return scalar
		}
		worst = max(worst, secrecy)
		text, _ := scalar.(string)
		lines := strings.Split(text, "\n")
		cleared := func(line string) bool { return in.Accounts[NewLeaf(keys, strings.TrimSpace(line))] == Cleared }
		if len(lines) == 1 || !slices.ContainsFunc(lines, cleared) {
			return replace(scalar, secrecy)
		}
		for i, line := range lines {
			if content := strings.TrimSpace(line); content != "" && !cleared(line) {
				lines[i] = strings.Replace(line, content, scalarText(replace(content, secrecy)), 1)
			}
		}
		return strings.Join(lines, "\n")
	})
	return nested.Map(replaced), worst
}

// Secrecy returns that of the most secret of some values.
func (in Inputs) Secrecy(values map[string]any) Secrecy {
	_, worst := in.Replace(values, func(secret any, _ Secrecy) any { return secret })
	return worst
}

// LacksAccount reports whether some values hold one that may not be shown, and that state no longer has.
// An earlier commit may clear it.
func (in Inputs) LacksAccount(values map[string]any) bool {
	lacks := false
	mapScalars(nil, values, func(keys []string, scalar any) any {
		lacks = lacks || in.SecrecyOf(keys, scalar) != Harmless && !holds(in.InState, keys, scalarText(scalar))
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

// Concealment pairs a rendering with its twin, which is nil if there is none.
func (in Inputs) Concealment(r Rendering, twin Objects) Concealment {
	return Concealment{Original: r.Objects, Twin: twin, TextOnly: r.Past || in.Secrecy(r.Values) < Sensitive}
}

// renderings lists what Helm made of the release's values, and what we did.
func (r *Release) renderings() []Rendering {
	var all []Rendering
	for i, revision := range r.Revisions {
		all = append(all,
			Rendering{Values: revision.Values, Objects: revision.Objects, Past: i > 0, Recorded: true},
			Rendering{Values: revision.Values, Objects: revision.Hooks, Past: i > 0, Recorded: true})
	}
	if newest := r.Newest(); newest != nil && r.InState != nil && len(r.Render.Want)+len(r.Render.Hooks.Want) > 0 {
		wanted := r.WantedValues(newest)
		all = append(all, Rendering{Values: wanted, Objects: r.Render.Want}, Rendering{Values: wanted, Objects: r.Render.Hooks.Want})
		if r.Render.OwnHave(newest) {
			all = append(all, Rendering{Values: newest.Values, Objects: r.Render.Have})
		}
	}
	if effect := r.RenderedEffect(); effect != nil {
		all = append(all,
			Rendering{Values: effect.BeforeValues, Objects: effect.Before, Past: true},
			Rendering{Values: effect.AfterValues, Objects: effect.After})
	}
	return slices.DeleteFunc(all, func(each Rendering) bool { return len(each.Objects) == 0 })
}

// OwnHave reports whether Have is a render of ours, and not the newest revision's manifest.
func (r Render) OwnHave(newest *Revision) bool {
	return len(r.Have) > 0 && !maps.Equal(r.Have, newest.Objects)
}

// RenderedEffect returns what the commit does to the release, if we rendered both sides of that.
func (r *Release) RenderedEffect() *Effect {
	if r.Configured == nil || r.Configured.Effect == nil || r.Configured.Effect.AfterValues == nil {
		return nil
	}
	return r.Configured.Effect
}
