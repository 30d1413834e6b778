package predict

import (
	"testing"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/sources/internal/helm/render"
)

func TestARenderIsRepeatedOftenOnlyIfItTakesAChance(t *testing.T) {
	for template, want := range map[string]int{
		`{{ randAlphaNum 20 }}`:                              1,
		`{{ if .Values.strong }}{{ shuffle "ab" }}{{ end }}`: 1,
		`{{ randInt 0 2 }}`:                                  repeatsAfterChance,
		`{{ keys .Values }}`:                                 repeatsAfterChance,
	} {
		source := chartFiles{"templates/b.yaml": printing("b", template)}.chart(t, nil)
		r, renders := install(t, source, nil), 0
		r.engine = func(loaded *chart.Chart, request render.Request) (map[string]string, error) {
			renders++
			return render.InProcess(loaded, request)
		}
		if repeats := r.rendersOf(apply{chart: source}).repeats(manifestOf); len(repeats) == 0 || renders != want {
			t.Errorf("%s was rendered %d times with %d results, want %d times", template, renders, len(repeats), want)
		}
	}
}
