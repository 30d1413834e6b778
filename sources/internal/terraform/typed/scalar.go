package typed

import (
	"encoding/base64"
	"reflect"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// scalar converts a string, number or bool to the type of a field. Terraform converts freely between the three, and the
// provider takes many numbers as strings, so the conversion goes by the value's text alone.
func scalar(f field, v value.Value, path attributePath) (value.Value, error) {
	text, known := v.Text()
	switch {
	case !known && v.ShapeKnown():
		return value.Null(), path.isNot("a single value")
	case !known && f.goType.Kind() == reflect.String:
		return v, nil
	case !known:
		// Once a partly known string is encoded or parsed, its known parts no longer apply, so the result is wholly
		// unknown.
		return value.Derive("convert", v).At(v.Location()), nil
	}
	converted, expected := parse(f, text)
	if converted.IsNull() {
		return converted, path.isNot(expected)
	}
	return converted.With(v.Provenance()).At(v.Location()), nil
}

// parse converts text to the value that the API has in a field. If it cannot, it returns null and a description of what
// the field accepts.
func parse(f field, text string) (parsed value.Value, expected string) {
	kind := f.goType.Kind()
	switch {
	case kind == reflect.String:
		return value.String(text), ""
	case f.goType == bytesType:
		return value.String(base64.StdEncoding.EncodeToString([]byte(text))), ""
	case f.goType == intOrStringType:
		if number, err := strconv.Atoi(text); err == nil {
			return value.Int(number), ""
		}
		return value.String(text), ""
	case f.goType == quantityType:
		if quantity, err := resource.ParseQuantity(text); err == nil {
			return value.String(quantity.String()), ""
		}
		return value.Null(), "a quantity"
	case kind == reflect.Bool:
		if b, err := strconv.ParseBool(text); err == nil {
			return value.Bool(b), ""
		}
		return value.Null(), "true or false"
	case kind == reflect.Int32, kind == reflect.Int64:
		base := 10
		if octal[f.id] {
			base = 8
		}
		if number, err := strconv.ParseInt(text, base, 0); err == nil {
			return value.Int(int(number)), ""
		}
		return value.Null(), "a whole number"
	}
	return value.Null(), "of a type that this version of rollcall knows"
}
