// Package apiserver works out, in memory, what the Kubernetes API server does with an object that is written to it. A
// server-side dry run would be more exact, but it needs permission to write.
//
// Review says whether the server accepts an object, and what it stores. It uses the cluster's own OpenAPI schema
// (openapi.go), and a table of the server's other rules (rules.go). Apply is a server-side apply.
package apiserver

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/schema"
)

// Write is a request to create or update an object.
type Write struct {
	// Object is the whole object, after any patch. Old is the object that it replaces, and is nil for a new one.
	Object, Old map[string]any
	// Definition is the cluster's schema of the kind. If it is nil, only the table of rules is used.
	Definition *schema.Definition
	// ServiceRanges holds the ranges from which the cluster gives Services their addresses. It is empty if they are not known.
	ServiceRanges []string
	// ConvertsScalars means that the client converts each scalar to the type in the schema before it sends the object.
	ConvertsScalars bool
}

// Violation is a rule of the API server that an object breaks.
type Violation struct {
	// Path gives list items by index.
	Path fieldpath.Path
	// Rule completes a sentence about the field, as in "must be a string". It never has the field's value, but may quote
	// the cluster's schema.
	Rule string
	// Missing means that the field is absent, or has its type's zero value.
	Missing bool
}

// Response is what the API server does with a Write.
type Response struct {
	// Violations lists the reasons for which the server refuses the object.
	Violations []Violation
	// Stored is the object as the server would keep it. It lacks the fields in Dropped, which the schema does not have.
	Stored  map[string]any
	Dropped []fieldpath.Path
	// Repeated lists the items of a built-in kind's lists that have the same key as an earlier item, such as a second
	// environment variable of one name. The server accepts those, except in a server-side apply.
	Repeated []fieldpath.Path
	// BadImages lists the images whose names the server accepts and no kubelet can parse.
	BadImages []fieldpath.Path
	// Conflicts lists the fields on which a server-side apply fails unless it forces conflicts.
	Conflicts []Conflict
}

// Review returns what the API server does with a write.
func Review(write Write) Response {
	response := Response{Stored: write.Object}
	if write.Definition != nil {
		response = checkSchema(write)
	}
	response.Stored = withServiceAccountName(response.Stored)
	broken, badImages := checkRules(response.Stored, write)
	response.Violations, response.BadImages = append(response.Violations, broken...), badImages
	for i, violation := range response.Violations {
		value, _ := violation.Path.Get(write.Object)
		response.Violations[i].Missing = isScalar(value) && slices.Contains([]any{nil, "", int64(0), float64(0)}, value)
	}
	return response
}

var podSpecPaths = []fieldpath.Path{
	fieldpath.MustParse("spec.template.spec"), fieldpath.MustParse("spec.jobTemplate.spec.template.spec"),
}

// withServiceAccountName fills in a pod template's serviceAccountName from the deprecated field serviceAccount, as the
// server does. The server also keeps that field set, so a patch that only removes serviceAccountName has no effect.
func withServiceAccountName(object map[string]any) map[string]any {
	for _, path := range podSpecPaths {
		spec, _ := path.Get(object)
		old := nested.String(spec, "serviceAccount")
		if old != "" && nested.String(spec, "serviceAccountName") == "" && isBuiltIn(object) {
			filled, _ := path.Child("serviceAccountName").Set(object, old, false)
			return nested.Map(filled)
		}
	}
	return object
}

func isBuiltIn(object map[string]any) bool {
	return schema.Builtin(nested.String(object, "apiVersion"), nested.String(object, "kind")) != nil
}
