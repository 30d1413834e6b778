package verify_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	et "github.com/rollcall/rollcall/internal/evidence/evidencetest"
	"github.com/rollcall/rollcall/verify"
)

func TestALossDoesNotShowAPlaceholderAsTheValue(t *testing.T) {
	withImage := func(image string) evidence.Objects {
		return et.Objects(et.With(et.WebYAML, et.Container("image: "+image)), et.SettingsYAML)
	}
	for _, isPlaceholder := range []bool{false, true} {
		report := previewOf(func(w *et.World) {
			f := edited(w, "{}")
			f.Lost = []evidence.Loss{{Obstacle: evidence.CarriedOver, Names: []string{"image"}, Intended: withImage("intended")}}
			if isPlaceholder {
				f.OtherSecrets = withImage("another-placeholder")
			}
		})
		found := report.Findings.Where(func(f verify.Finding) bool { return f.Code == "values-carried-over" })
		if len(found) != 1 || len(found[0].Changes) != 1 || found[0].Changes[0].Redacted != isPlaceholder {
			t.Errorf("placeholder %v: got %+v", isPlaceholder, found)
		}
	}
}
