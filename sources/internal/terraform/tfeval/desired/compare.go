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

// Comparison is how two intents differ.
type Comparison struct {
	// Differences holds only those that no unknown could explain.
	Differences []Difference
	// LeftOut holds what could not be compared.
	LeftOut []Omission
	// Surplus holds the fields that only a refreshed state has. Most are the API server's defaults.
	Surplus []Difference
}

// Difference is an argument or a Helm value that differs. Want and Got may be secrets.
type Difference struct {
	// Argument is the resource's argument, where values stands for every kind of set too.
	Argument string
	// Path is set for values.
	Path                  fieldpath.Path
	Want, Got             any
	WantAbsent, GotAbsent bool
	// WantIsPartial and GotIsPartial mean that the value is a string of which some parts could not be evaluated.
	// It has unknownText in their places, so it is fit only for showing.
	WantIsPartial, GotIsPartial bool
	// Provenance covers both sides, and Location is in want's configuration.
	Provenance value.Provenance
	Location   value.Location
	// Ignored means that want's ignore_changes may be why Terraform has not applied it.
	Ignored bool
}

// unknownText stands for a part of a string that could not be evaluated.
const unknownText = "(unknown)"

// Omission is something that is unknown on at least one side.
type Omission struct {
	Argument string
	Path     fieldpath.Path
	Unknown  *value.Unknown
	Location value.Location
	// Changed means that the two sides do not compute it in the same way. It is for two commits, and
	// always true against state.
	Changed bool
	// Ignored is as for a Difference.
	Ignored bool
}

// Compare compares a commit's intent with one from FromState or from another commit.
func Compare(want, got *Spec) Comparison {
	if want.other != nil {
		return compareResources(want, got)
	}
	c := &comparer{want: want, got: got}
	compareField(c, "name", want.Name, got.Name)
	// With no namespace the provider reads HELM_NAMESPACE, which we cannot see.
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
	// Upgrading the provider gives state a revision that the configuration need not have.
	if want.WriteOnlyRevision.Set {
		compareField(c, "set_wo_revision", want.WriteOnlyRevision, got.WriteOnlyRevision)
	}
	c.nodes(nil, want.root, got.root)
	return c.Comparison
}

// allowsVersion is for state, which holds the version that was installed and not the one asked for.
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

type comparer struct {
	Comparison
	want, got *Spec
	// refreshed means that got is a copy of the cluster's object.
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
	case c.want.other != nil:
		return c.ignoresInResource(path)
	case len(c.want.Resource.IgnoreChanges) == 0:
		return false
	}
	// State may keep an old item of the value's own argument, or of one that is applied after it.
	from := max(slices.Index(valueArguments, c.want.Source(path).Argument), 0)
	return c.ignores(valueArguments[from:]...)
}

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
	case got.Unknown == nil && name != "version" && cannotSpell(want.literals, d.Got):
		d.Want, d.WantIsPartial = strings.Join(want.literals, unknownText), true
	default:
		c.omit(name, nil, want.Unknown, got.Unknown, want.Location)
		return
	}
	c.Differences = append(c.Differences, d)
}

// cannotSpell reports whether data is a string that no filling of the holes would give. White space
// does not count, since YAML folds and trims it around a hole.
func cannotSpell(literals []string, data any) bool {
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

func (c *comparer) nodes(path fieldpath.Path, want, got *node) {
	switch {
	case want != nil && got != nil && (cannotSpell(want.literals, got.scalar) || cannotSpell(got.literals, want.scalar)):
		c.differ(path, want, got)
	case want == nil && got.literals != nil, got == nil && want.literals != nil:
		c.differ(path, want, got)
	case unknownIn(want) != nil || unknownIn(got) != nil:
		c.omit("values", path, unknownIn(want), unknownIn(got), c.want.Source(path).Location)
	case want == nil || got == nil:
		c.differ(path, want, got)
	case want.fields != nil && got.fields != nil:
		c.maps(path, want, got)
	case want.items != nil && got.items != nil:
		c.lists(path, want, got)
	case want.fields != nil || got.fields != nil || want.items != nil || got.items != nil:
		c.differ(path, want, got)
	case !sameScalar(want.scalar, got.scalar):
		c.differ(path, want, got)
	}
}

func (c *comparer) maps(path fieldpath.Path, want, got *node) {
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
			c.nodes(below, a, b)
		}
	}
}

func (c *comparer) lists(path fieldpath.Path, want, got *node) {
	if want.open != nil || got.open != nil {
		c.omit("values", path, want.open, got.open, want.source.Location)
	}
	switch surplus := len(got.items) - len(want.items); {
	case surplus == 0 && (want.open == nil || got.open == nil || want.open.Fingerprint == got.open.Fingerprint):
		for i := range want.items {
			below := append(slices.Clip(path), fieldpath.Step{Kind: fieldpath.Index, Index: i})
			c.nodes(below, want.items[i], got.items[i])
		}
	case surplus > 0 && want.open == nil, surplus < 0 && got.open == nil:
		c.differ(path, want, got)
	case want.open != nil && got.open != nil:
		c.LeftOut[len(c.LeftOut)-1].Changed = true
	}
}

// sameScalar compares numbers by value: set gives integers, and YAML gives floats.
func sameScalar(a, b any) bool {
	if n, ok := a.(int64); ok && reflect.TypeOf(b) != reflect.TypeOf(a) {
		a = float64(n)
	} else if n, ok := b.(int64); ok && reflect.TypeOf(b) != reflect.TypeOf(a) {
		b = float64(n)
	}
	return a == b
}

func (c *comparer) differ(path fieldpath.Path, want, got *node) {
	source := c.want.Source(path)
	d := Difference{
		Argument: "values", Path: slices.Clone(path), Want: want.shown(), Got: got.shown(),
		WantIsPartial: want.isPartial(), GotIsPartial: got.isPartial(),
		WantAbsent: want == nil, GotAbsent: got == nil, Ignored: c.isIgnored("values", path),
		Provenance: source.Provenance.Union(c.got.Source(path).Provenance), Location: source.Location,
	}
	if c.refreshed && d.WantAbsent {
		c.Surplus = append(c.Surplus, d)
	} else {
		c.Differences = append(c.Differences, d)
	}
}

// isPartial reports whether the node is a string of which only some parts are known.
func (n *node) isPartial() bool { return n != nil && n.literals != nil }

func (n *node) shown() any {
	if n.isPartial() {
		return strings.Join(n.literals, unknownText)
	}
	return n.data()
}
