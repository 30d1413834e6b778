package evidence

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

func TestSetsAgreeWithComparingEveryMember(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	steps := []fieldpath.Step{{Name: "a"}, {Name: "0"}, {}, {Kind: fieldpath.Index}, {Kind: fieldpath.Index, Index: 1}}
	anyField := func() Field {
		if random.IntN(20) == 0 {
			return Field{}
		}
		field := Field{Argument: []string{ValuesArgument, "a"}[random.IntN(2)]}
		for range random.IntN(4) {
			field.Path = append(field.Path, steps[random.IntN(len(steps))])
		}
		return field
	}
	for range 5000 {
		var members []Field
		var fields FieldSet
		var paths fieldpath.Set
		for range random.IntN(4) {
			member := anyField()
			members = append(members, member)
			fields.Add(member)
			paths.Add(member.Path)
		}
		asked := anyField()
		covers := func(m Field) bool { return m.Path.Covers(asked.Path) }
		isInside := func(m Field) bool { return asked.Path.Covers(m.Path) }
		for name, check := range map[string]struct {
			got  bool
			test func(Field) bool
		}{
			"Overlaps": {fields.Overlaps(asked), asked.Overlaps},
			"Has":      {fields.Has(asked), func(m Field) bool { return m.Argument == asked.Argument && covers(m) && isInside(m) }},
			"Covers":   {paths.Covers(asked.Path), covers},
			"HasAbove": {paths.HasAbove(asked.Path), func(m Field) bool { return covers(m) && !isInside(m) }},
			"HasBelow": {paths.HasBelow(asked.Path), func(m Field) bool { return isInside(m) && !covers(m) }},
		} {
			if check.got != slices.ContainsFunc(members, check.test) {
				t.Fatalf("%s(%#v) is %v for %#v", name, asked, check.got, members)
			}
		}
	}
}
