package writers

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// Writer is one entry of an object's managedFields.
type Writer struct {
	Name string
	Role Role
	Time time.Time
	// Fields is the entry's fieldsV1.
	Fields map[string]any
	// InCharge says what shows that the writer is the object's controller, or is empty.
	InCharge string
}

// Of returns the writers of anything but an object's status subresource, newest first.
func Of(body map[string]any, tool evidence.Tool) []Writer {
	var all []Writer
	for _, entry := range entriesOf(body) {
		if nested.String(entry, "subresource") == "status" {
			continue
		}
		w := Writer{Name: nested.String(entry, "manager"), Fields: nested.Map(entry, "fieldsV1")}
		w.Time, _ = time.Parse(time.RFC3339, nested.String(entry, "time"))
		w.Role = w.roleFor(tool)
		switch {
		case w.Role == Tool, w.Role == Person:
		case WritesStatus(body, w.Name):
			w.InCharge = "it writes the object's status"
		case w.adopted(body):
			w.InCharge = "it gave the object its controlling owner"
		}
		all = append(all, w)
	}
	slices.SortStableFunc(all, func(a, b Writer) int { return b.Time.Compare(a.Time) })
	return all
}

func entriesOf(body map[string]any) []any { return nested.List(body, "metadata", "managedFields") }

func (w Writer) roleFor(tool evidence.Tool) Role {
	// A tool may go by a name that people's clients use too, such as kubectl.
	if tool.Manages(w.Name) {
		return Tool
	}
	role := RoleOf(w.Name)
	signed := tool.Signature != "" && nested.Value(w.Fields, "f:metadata", "f:annotations", "f:"+tool.Signature) != nil
	if signed && role != Person {
		return Tool
	}
	return role
}

// WritesStatus reports whether a manager writes an object's status, whether or not the kind has a
// subresource for it.
func WritesStatus(body map[string]any, manager string) bool {
	return slices.ContainsFunc(entriesOf(body), func(entry any) bool {
		if nested.String(entry, "manager") != manager {
			return false
		}
		// A client that sends an empty status owns the field, and nothing in it.
		return nested.String(entry, "subresource") == "status" ||
			len(nested.Map(entry, "fieldsV1", "f:status")) > 0
	})
}

// adopted reports whether the writer added the owner reference that names the object's controller.
func (w Writer) adopted(body map[string]any) bool {
	owned := nested.Map(w.Fields, "f:metadata", "f:ownerReferences")
	references := nested.List(body, "metadata", "ownerReferences")
	return owned != nil && slices.ContainsFunc(references, func(reference any) bool {
		key := `k:{"uid":` + strconv.Quote(nested.String(reference, "uid")) + "}"
		return nested.Value(reference, "controller") == true && (len(references) == 1 || owned[key] != nil)
	})
}

// NeedsControllingResource reports whether the verdict on a writer's fields may depend on a resource of its own
// that names the object. Looking for one costs requests, which no other writer is worth.
func (w Writer) NeedsControllingResource(ref evidence.Ref) bool {
	if w.Role != Software || w.InCharge != "" || onlyRoutine(w.Fields) {
		return false
	}
	jobs := JobsOf(w.Name, ref)
	return len(jobs) == 0 || slices.ContainsFunc(jobs, func(job Job) bool { return job.NeedsControllingResource })
}

// onlyRoutine reports whether a set of fields holds nothing but what any software may write.
func onlyRoutine(fields map[string]any) bool {
	for key, value := range fields {
		name, inside := strings.TrimPrefix(key, "f:"), nested.Map(value)
		switch {
		case key == ".", name == "finalizers", name == "ownerReferences", name == "caBundle":
		case len(inside) == 0 && IsRestartAnnotation(name):
		case len(inside) == 0, !onlyRoutine(inside):
			return false
		}
	}
	return true
}
