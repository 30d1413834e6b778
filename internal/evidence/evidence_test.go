package evidence

import (
	"errors"
	"testing"
)

func TestAsProblemMakesASentenceOfAnyError(t *testing.T) {
	for text, want := range map[string]string{"it broke": "It broke", "état": "État", "": "An error occurred that has no message"} {
		if got := AsProblem(errors.New(text)).Summary; got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
