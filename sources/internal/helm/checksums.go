package helm

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// hasOtherChecksum reports whether a render has another checksum than Helm's manifest, and has the
// same one each time. Only then are more renders needed to tell where it comes from.
func hasOtherChecksum(render *evidence.Render) bool {
	for ref, want := range render.Want {
		have := render.Have[ref]
		if have == nil || have == want {
			continue
		}
		stored := checksumsIn(have.Body)
		for _, sum := range checksumsIn(want.Body) {
			varies := func(twin evidence.Objects) bool { return !slices.Contains(checksumsIn(twin.Body(ref)), sum) }
			if !slices.Contains(stored, sum) && !slices.ContainsFunc(render.Twins, varies) {
				return true
			}
		}
	}
	return false
}

func checksumsIn(body map[string]any) []string {
	var sums []string
	for text := range nested.Strings(body) {
		if evidence.IsChecksum(text) {
			sums = append(sums, text)
		}
	}
	return sums
}
