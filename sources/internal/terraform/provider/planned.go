package provider

import "github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"

// OnlyAsWritten returns a planned value without the attributes that the configuration certainly does not set. written
// is the same value as the configuration has it.
func OnlyAsWritten(planned, written value.Value) value.Value {
	if !written.Own().Certain() || len(written.Own().Variables()) > 0 {
		return planned
	}
	switch {
	case planned.IsMapping() && written.IsMapping():
		kept := fields{}
		for _, key := range planned.Keys() {
			if inner, isWritten := written.Field(key); isWritten {
				field, _ := planned.Field(key)
				kept[key] = OnlyAsWritten(field, inner)
			}
		}
		return value.Object(kept).With(planned.Own()).At(planned.Location())
	case planned.IsSequence() && written.IsSequence() && planned.Len() == written.Len():
		items := planned.Items()
		for i, item := range items {
			// A plan may order the blocks of a set differently, so two blocks are paired only if they have the same
			// name or are the only ones.
			if name := text(item, "name"); len(items) == 1 || name != "" && name == text(written.Item(i), "name") {
				items[i] = OnlyAsWritten(item, written.Item(i))
			}
		}
		return value.Tuple(items).With(planned.Own()).At(planned.Location())
	}
	return planned
}
