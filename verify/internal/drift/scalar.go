package drift

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
)

func number(value any) (float64, bool) {
	switch value := value.(type) {
	case int:
		return float64(value), true
	case int64:
		return float64(value), true
	case uint64:
		return float64(value), true
	case float64:
		return value, true
	}
	return 0, false
}

// Text formats a scalar as a person would type it. For example, the float 1e6 becomes 1000000.
func Text(value any) string {
	if float, ok := value.(float64); ok {
		return strconv.FormatFloat(float, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// sameScalar reports whether two scalars are equal. It compares numbers by value, because Helm stores integers as floats.
func sameScalar(a, b any) bool {
	switch a := a.(type) {
	case map[string]any, []any:
		return false
	case int64:
		if b, ok := b.(int64); ok {
			return a == b
		}
	}
	if x, ok := number(a); ok {
		y, ok := number(b)
		return ok && x == y
	}
	return a == b
}

var resourceAmounts = []fieldpath.Path{fieldpath.MustParse("limits.*"), fieldpath.MustParse("requests.*")}

// equivalent reports whether two scalars are different spellings of one value, such as the quantities 0.5 and 500m.
func equivalent(d Difference) bool {
	format := schema.Plain
	if d.schema != nil {
		format = d.schema.Format
	}
	// Schemas of custom resources often do not say which fields are quantities.
	if resourceAmounts[0].IsSuffixOf(d.Path) || resourceAmounts[1].IsSuffixOf(d.Path) {
		format = schema.Quantity
	}
	switch format {
	case schema.Quantity:
		want, wantErr := resource.ParseQuantity(Text(d.Want))
		got, gotErr := resource.ParseQuantity(Text(d.Got))
		want.RoundUp(resource.Milli)
		got.RoundUp(resource.Milli)
		return wantErr == nil && gotErr == nil && want.Cmp(got) == 0
	case schema.Base64:
		want, wantErr := base64.StdEncoding.DecodeString(Text(d.Want))
		got, gotErr := base64.StdEncoding.DecodeString(Text(d.Got))
		return wantErr == nil && gotErr == nil && bytes.Equal(want, got)
	default:
		// A null in a list of strings is stored as "".
		return d.Want == nil && d.Got == ""
	}
}

// respelledDuration reports whether got is the duration in want as Go prints it. For example, 2160h becomes 2160h0m0s.
func respelledDuration(want, got any) bool {
	text, _ := want.(string)
	duration, err := time.ParseDuration(text)
	return err == nil && got == duration.String()
}
