package fieldpath

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/nested"
)

func randomPath(random *rand.Rand, steps []Step) (path Path) {
	for range random.IntN(4) {
		path = append(path, steps[random.IntN(len(steps))])
	}
	return path
}

func TestALookupFindsWhatComparingEveryItemFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	port, protocol := Key{"port", "53"}, Key{"protocol", "UDP"}
	steps := []Step{
		{Name: "a"}, {Name: "b"}, {Kind: Index}, {Kind: Wildcard},
		{Kind: Item, Keys: []Key{port}}, {Kind: Item, Keys: []Key{protocol}}, {Kind: Item, Keys: []Key{port, protocol}},
	}
	for range 2000 {
		paths := make([]Path, random.IntN(20))
		for i := range paths {
			paths[i] = randomPath(random, steps)
		}
		lookup, asked := LookupOf(paths, func(path Path) Path { return path }), randomPath(random, steps)
		want := slices.DeleteFunc(slices.Clone(paths), func(path Path) bool { return !path.Covers(asked) && !asked.Covers(path) })
		if got := lookup.Overlapping(asked); !reflect.DeepEqual(got, want) || lookup.Overlaps(asked) != (len(want) > 0) {
			t.Fatalf("of %v, got %v for %v, want %v", paths, got, asked, want)
		}
	}
}

func TestSettingInPlaceGivesWhatSettingACopyGives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	steps := []Step{{Name: "a"}, {Name: "b"}, {Kind: Index}, {Kind: Index, Index: 1}}
	original := map[string]any{"a": []any{map[string]any{"b": 1}}, "b": map[string]any{"a": "text"}}
	for range 2000 {
		path, absent := append(Path{steps[random.IntN(2)]}, randomPath(random, steps)...), random.IntN(2) == 0
		copied, edited := nested.Clone(original), nested.Clone(original)
		want, fits := path.Set(copied, "new", absent)
		if !fits {
			want = original
		}
		if path.SetInPlace(edited, "new", absent) != fits || !reflect.DeepEqual(edited, want) || !reflect.DeepEqual(copied, original) {
			t.Fatalf("setting %v (absent: %v) gave %v, want %v; the copy's source is %v", path, absent, edited, want, copied)
		}
	}
}
