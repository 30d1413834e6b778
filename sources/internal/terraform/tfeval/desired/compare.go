package desired

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// Comparison lists how two Specs differ.
type Comparison struct {
	// Differences holds the differences that remain whatever the unknown parts turn out to be.
	Differences []Difference
	// LeftOut holds what could not be compared.
	LeftOut []Omission
	// OnlyInState holds the fields that are in state but not in the configuration, for a resource whose state is refreshed
	// from the cluster. Most of them are defaults that the API server added.
	OnlyInState []Difference
}

// Difference is an argument or a Helm value that differs. Want and Got may be secrets.
type Difference struct {
	// Argument is the name of the resource's argument. "values" also covers set, set_list and set_sensitive.
	Argument string
	// Path is the path within the values. It is set only if Argument is "values".
	Path                  fieldpath.Path
	Want, Got             any
	WantAbsent, GotAbsent bool
	// WantIsPartial and GotIsPartial mean that the value is a string in which some parts could not be evaluated. Those
	// parts are replaced by unknownText, so the string is suitable only for display.
	WantIsPartial, GotIsPartial bool
	// Provenance covers both sides. Location is in the configuration of the want side.
	Provenance value.Provenance
	Location   value.Location
	// Ignored means that ignore_changes on the want side may be the reason why Terraform has not applied the value.
	Ignored bool
}

// unknownText is shown in place of a part of a string that could not be evaluated.
const unknownText = "(unknown)"

// Omission is an argument or value that could not be compared, because it is unknown on at least one side.
type Omission struct {
	Argument string
	Path     fieldpath.Path
	Unknown  *value.Unknown
	Location value.Location
	// Changed means that the two sides do not compute the value in the same way. It is meaningful only between two
	// commits, and is always true in a comparison with state.
	Changed bool
	// Ignored has the same meaning as Difference.Ignored.
	Ignored bool
}

// Compare compares want, the Spec of a commit, with got, which comes from state or from another commit.
func Compare(want, got *Spec) Comparison {
	if want.nonRelease != nil {
		return compareResources(want, got)
	}
	c := &comparer{want: want, got: got}
	compareField(c, "name", want.Name, got.Name)
	// If no namespace is configured, the provider reads the environment variable HELM_NAMESPACE, which rollcall cannot
	// see.
	if want.Namespace.Set || got.Resource != nil || got.Namespace.Value == want.Namespace.Value {
		compareField(c, "namespace", want.Namespace, got.Namespace)
	} else {
		reason := value.Reason{Cause: value.UnsetVariable, Name: "HELM_NAMESPACE"}
		c.omit("namespace", nil, value.NewUnknown(reason).Unknown(), nil, want.Namespace.Location)
	}
	compareField(c, "chart", want.Chart, got.Chart)
	compareField(c, "repository", want.Repository, got.Repository)
	if got.Resource != nil || !allowsVersion(want, got.Version.Value) {
		compareField(c, "version", want.Version, got.Version)
	}
	compareField(c, "reset_values", want.ResetValues, got.ResetValues)
	compareField(c, "reuse_values", want.ReuseValues, got.ReuseValues)
	compareField(c, "postrender", want.PostRenderer, got.PostRenderer)
	// Upgrading the provider may put a set_wo_revision in state even though the configuration sets none.
	if want.WriteOnlyRevision.Set {
		compareField(c, "set_wo_revision", want.WriteOnlyRevision, got.WriteOnlyRevision)
	}
	c.compareNodes(nil, want.root, got.root)
	return c.Comparison
}

// allowsVersion reports whether the configured chart version, which may be a range or empty, allows the version in
// state. State holds the version that was installed, and not the constraint that was configured.
func allowsVersion(want *Spec, installed string) bool {
	if want.Version.Unknown != nil {
		return false
	}
	// Helm takes a local chart as it is, whatever version is asked for.
	if want.Version.Value == "" || want.Resource != nil && want.Resource.LocalChart != "" {
		return true
	}
	constraint, constraintErr := semver.NewConstraint(want.Version.Value)
	version, versionErr := semver.NewVersion(installed)
	return constraintErr == nil && versionErr == nil && constraint.Check(version)
}

// comparer builds the Comparison of two Specs.
type comparer struct {
	Comparison
	want, got *Spec
	// refreshed means that got comes from state that is refreshed from the cluster, so it is a copy of the live object.
	refreshed bool
	// ignored holds the paths in want's object that ignore_changes covers.
	ignored []fieldpath.Path
}

func (c *comparer) ignores(arguments ...string) bool {
	return c.want.Resource != nil && slices.ContainsFunc(arguments, c.want.Resource.Ignores)
}

// isIgnored reports whether ignore_changes may keep Terraform from applying an argument, or a path of the values.
func (c *comparer) isIgnored(argument string, path fieldpath.Path) bool {
	switch {
	case argument != "values" || c.want.Resource == nil:
		return c.ignores(argument)
	case c.want.nonRelease != nil:
		return c.ignoresInResource(path)
	case len(c.want.Resource.IgnoreChanges) == 0:
		return false
	}
	// The arguments are merged in order, so an old value stays in force if ignore_changes covers the argument that sets
	// the value, or any argument that is merged after it.
	from := max(slices.Index(valueArguments, c.want.Source(path).Argument), 0)
	return c.ignores(valueArguments[from:]...)
}

// omit records something that could not be compared. want and got are the unknowns of the two sides, and one of them may
// be nil.
func (c *comparer) omit(argument string, path fieldpath.Path, want, got *value.Unknown, at value.Location) {
	c.LeftOut = append(c.LeftOut, Omission{
		Argument: argument, Path: slices.Clone(path), Unknown: cmp.Or(want, got), Location: at,
		Changed: want == nil || got == nil || want.Fingerprint != got.Fingerprint, Ignored: c.isIgnored(argument, path),
	})
}

func compareField[T comparable](c *comparer, name string, want, got Field[T]) {
	d := Difference{
		Argument: name, Want: want.Value, Got: got.Value,
		Provenance: want.Provenance.Union(got.Provenance), Location: want.Location, Ignored: c.ignores(name),
	}
	switch {
	case want.Unknown == nil && got.Unknown == nil && want.Value == got.Value:
		return
	case want.Unknown == nil && got.Unknown == nil:
	case got.Unknown == nil && name != "version" && cannotMatch(want.literals, d.Got):
		d.Want, d.WantIsPartial = strings.Join(want.literals, unknownText), true
	default:
		c.omit(name, nil, want.Unknown, got.Unknown, want.Location)
		return
	}
	c.Differences = append(c.Differences, d)
}

// cannotMatch reports whether data is a string that differs from a text with holes, however the holes are filled.
// literals is the known text around the holes. White space is ignored, because YAML folds and trims it around a hole.
func cannotMatch(literals []string, data any) bool {
	text, ok := data.(string)
	if !ok || literals == nil {
		return false
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	squeezed := make([]string, len(literals))
	for i, literal := range literals {
		squeezed[i] = squeeze(literal)
	}
	return !value.Matches(squeezed, squeeze(text))
}

func unknownIn(n *node) *value.Unknown {
	if n == nil {
		return nil
	}
	return n.unknown
}

// compareNodes compares the values at one path. A nil node is an absent value.
func (c *comparer) compareNodes(path fieldpath.Path, want, got *node) {
	switch {
	case want != nil && got != nil && (cannotMatch(want.literals, got.scalar) || cannotMatch(got.literals, want.scalar)):
		c.addDifference(path, want, got)
	case want == nil && got.literals != nil, got == nil && want.literals != nil:
		c.addDifference(path, want, got)
	case unknownIn(want) != nil || unknownIn(got) != nil:
		c.omit("values", path, unknownIn(want), unknownIn(got), c.want.Source(path).Location)
	case want == nil || got == nil:
		c.addDifference(path, want, got)
	case want.fields != nil && got.fields != nil:
		c.compareMaps(path, want, got)
	case want.items != nil && got.items != nil:
		c.compareLists(path, want, got)
	case want.fields != nil || got.fields != nil || want.items != nil || got.items != nil:
		c.addDifference(path, want, got)
	case !sameScalar(want.scalar, got.scalar):
		c.addDifference(path, want, got)
	}
}

func (c *comparer) compareMaps(path fieldpath.Path, want, got *node) {
	if want.open != nil || got.open != nil {
		c.omit("values", path, want.open, got.open, want.source.Location)
	}
	keys := slices.Concat(want.keys(), got.keys())
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		a, b := want.fields[key], got.fields[key]
		below := append(slices.Clip(path), fieldpath.Step{Name: key})
		switch {
		case a == nil && want.open != nil:
			c.omit("values", below, want.open, nil, want.source.Location)
		case b == nil && got.open != nil:
			c.omit("values", below, nil, got.open, a.source.Location)
		default:
			c.compareNodes(below, a, b)
		}
	}
}

// compareLists compares two lists item by item if they have the same length. Lists of different lengths differ, unless
// the shorter list may have more items.
func (c *comparer) compareLists(path fieldpath.Path, want, got *node) {
	if want.open != nil || got.open != nil {
		c.omit("values", path, want.open, got.open, want.source.Location)
	}
	surplus := len(got.items) - len(want.items)
	switch {
	case surplus == 0 && (want.open == nil || got.open == nil || want.open.Fingerprint == got.open.Fingerprint):
		for i := range want.items {
			below := append(slices.Clip(path), fieldpath.Step{Kind: fieldpath.Index, Index: i})
			c.compareNodes(below, want.items[i], got.items[i])
		}
	case surplus > 0 && want.open == nil, surplus < 0 && got.open == nil:
		c.addDifference(path, want, got)
	case want.open != nil && got.open != nil:
		c.LeftOut[len(c.LeftOut)-1].Changed = true
	}
}

// sameScalar reports whether two scalars are equal. It compares numbers by value, because set produces integers and YAML
// produces floats.
func sameScalar(a, b any) bool {
	if n, ok := a.(int64); ok && reflect.TypeOf(b) != reflect.TypeOf(a) {
		a = float64(n)
	} else if n, ok := b.(int64); ok && reflect.TypeOf(b) != reflect.TypeOf(a) {
		b = float64(n)
	}
	return a == b
}

// addDifference records that the values at a path differ.
func (c *comparer) addDifference(path fieldpath.Path, want, got *node) {
	source := c.want.Source(path)
	d := Difference{
		Argument: "values", Path: slices.Clone(path), Want: want.displayValue(), Got: got.displayValue(),
		WantIsPartial: want.isPartial(), GotIsPartial: got.isPartial(),
		WantAbsent: want == nil, GotAbsent: got == nil, Ignored: c.isIgnored("values", path),
		Provenance: source.Provenance.Union(c.got.Source(path).Provenance), Location: source.Location,
	}
	if c.refreshed && d.WantAbsent {
		c.OnlyInState = append(c.OnlyInState, d)
	} else {
		c.Differences = append(c.Differences, d)
	}
}

// isPartial reports whether the node is a string of which only some parts are known.
func (n *node) isPartial() bool { return n != nil && n.literals != nil }

func (n *node) displayValue() any {
	if n.isPartial() {
		return strings.Join(n.literals, unknownText)
	}
	return n.data()
}
