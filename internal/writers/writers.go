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
	// InCharge is empty unless the writer is the object's controller. It is then a phrase for messages that says how
	// rollcall knows, such as "it writes the object's status".
	InCharge string
}

// Of returns the writers of an object, newest first, given the tool that deploys it. It leaves out the entries for the
// status subresource.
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
		case w.addedControllingOwner(body):
			w.InCharge = "it gave the object its controlling owner"
		}
		all = append(all, w)
	}
	slices.SortStableFunc(all, func(a, b Writer) int { return b.Time.Compare(a.Time) })
	return all
}

func entriesOf(body map[string]any) []any { return nested.List(body, "metadata", "managedFields") }

// roleFor returns the writer's role on an object that the given tool deploys.
func (w Writer) roleFor(tool evidence.Tool) Role {
	// The tool's names are checked first, because a tool may use the same name as a person's client, such as kubectl.
	if tool.Manages(w.Name) {
		return Tool
	}
	role := RoleOf(w.Name)
	ownsSignature := tool.Signature != "" && nested.Value(w.Fields, "f:metadata", "f:annotations", "f:"+tool.Signature) != nil
	if ownsSignature && role != Person {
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
		// A client that sends an empty status owns the field "status" but nothing inside it, which does not count.
		return nested.String(entry, "subresource") == "status" ||
			len(nested.Map(entry, "fieldsV1", "f:status")) > 0
	})
}

// addedControllingOwner reports whether the writer added the owner reference that has controller: true.
func (w Writer) addedControllingOwner(body map[string]any) bool {
	owned := nested.Map(w.Fields, "f:metadata", "f:ownerReferences")
	references := nested.List(body, "metadata", "ownerReferences")
	return owned != nil && slices.ContainsFunc(references, func(reference any) bool {
		key := `k:{"uid":` + strconv.Quote(nested.String(reference, "uid")) + "}"
		return nested.Value(reference, "controller") == true && (len(references) == 1 || owned[key] != nil)
	})
}

// NeedsControllingResource reports whether the verdict on a writer's fields may depend on finding a custom resource
// that entitles it to write them (see evidence.ControllingResource). That search takes extra requests, so rollcall
// makes it only for such writers.
func (w Writer) NeedsControllingResource(ref evidence.Ref) bool {
	if w.Role != Software || w.InCharge != "" || onlyRoutineFields(w.Fields) {
		return false
	}
	jobs := JobsOf(w.Name, ref)
	return len(jobs) == 0 || slices.ContainsFunc(jobs, func(job Job) bool { return job.NeedsControllingResource })
}

// onlyRoutineFields reports whether a fieldsV1 set has only fields that any software may write: finalizers, owner
// references, CA bundles and restart annotations.
func onlyRoutineFields(fields map[string]any) bool {
	for key, value := range fields {
		name, inside := strings.TrimPrefix(key, "f:"), nested.Map(value)
		switch {
		case key == ".", name == "finalizers", name == "ownerReferences", name == "caBundle":
		case len(inside) == 0 && IsRestartAnnotation(name):
		case len(inside) == 0, !onlyRoutineFields(inside):
			return false
		}
	}
	return true
}
