package manifest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/releaseutil"
)

func TestRenderedTextIsSplitAsHelmSplitsIt(t *testing.T) {
	pieces := []string{"---", "\n", "\n---", "\r\n", " ", "\t", "-", "a: b", "# c", "\v", "\u00a0"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		var want []string
		byHelm := releaseutil.SplitManifests(text.String())
		for i := range len(byHelm) {
			if document := byHelm[fmt.Sprint("manifest-", i)]; document != "" {
				want = append(want, document)
			}
		}
		if got := splitLikeHelm(text.String()); !slices.Equal(got, want) {
			t.Fatalf("%q is split into %q, but Helm splits it into %q", text.String(), got, want)
		}
	}
}
