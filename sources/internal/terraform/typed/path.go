package typed

import (
	"reflect"
	"strconv"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
)

// Path returns the path of the field that an attribute sets. The attribute is given as in ignore_changes, such as [spec
// 0 replicas]. Path reports false if there is no such field. If the items of a list have other positions in the object
// than in Terraform, the path of an item is that of the whole list.
func (t Type) Path(attribute []string) (fieldpath.Path, bool) {
	path := fieldpath.Path{}
	f := field{goType: t.goType}
	for len(attribute) > 0 {
		step := attribute[0]
		attribute = attribute[1:]
		switch {
		case isBlock(f.goType):
			s := structureOf(f.goType)
			child, mapped := s.attribute(step)
			if !mapped || s.providerOnly(step) {
				return nil, false
			}
			f = child
			if f.name != "" {
				path = path.Child(f.name)
			}
			if isBlock(f.goType) && len(attribute) > 0 && attribute[0] == "0" {
				attribute = attribute[1:]
			}
		case schema.IsSet(f.id) && !isNumber(step), f.id == projectionsField:
			return path, true
		case isList(f.goType) && isNumber(step):
			index, _ := strconv.Atoi(step)
			path, f = append(path, fieldpath.Step{Kind: fieldpath.Index, Index: index}), f.element()
		case f.goType.Kind() == reflect.Map:
			path, f = path.Child(step), f.element()
		default:
			return nil, false
		}
	}
	return path, true
}

func isNumber(step string) bool {
	_, err := strconv.ParseUint(step, 10, 31)
	return err == nil
}
