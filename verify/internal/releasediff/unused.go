package releasediff

import (
	"fmt"

	"github.com/rollcall/rollcall/internal/evidence"
)

// WhyUnused gives the likely reason why a value changes no object, and what to do.
func WhyUnused(value evidence.UnusedValue) string {
	switch {
	case value.Switch != nil:
		return fmt.Sprintf("%s is probably unused because %s is false. Turn that on, or remove the value.", value.Path, value.Switch)
	case value.Nearest != nil:
		return fmt.Sprintf("The chart does not read %s. Did you mean %s?", value.Path, value.Nearest)
	case value.NotInChart:
		return fmt.Sprintf("The chart does not read %s, and has no key like it. Remove it, or look up its name in the chart.", value.Path)
	}
	return fmt.Sprintf("The chart renders the same whether or not %s is changed. Another value may override it or turn it off.", value.Path)
}
