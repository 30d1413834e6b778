//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify"
)

// leaf is one scalar of a live object.
type leaf struct {
	// steps are the keys and positions that lead to it.
	steps []string
	// path is where a report puts a change to it. It has a wildcard for an item of a set.
	path  fieldpath.Path
	value any
	node  *schema.Node
	// keyDepth says whether the leaf identifies a list item. If so, path is that item's.
	keyDepth int
}

// The depths of a leaf. A container's name is an outer key, and that of its variable an inner one.
const (
	notAKey = iota
	outerKey
	innerKey
)

// leavesOf returns the scalars of an object that the provider wrote, with the defaults that it was given.
func leavesOf(object map[string]any) []leaf {
	var owned map[string]any
	for _, entry := range nested.List(object, "metadata", "managedFields") {
		if nested.String(entry, "manager") == "HashiCorp" {
			owned = nested.Map(entry, "fieldsV1")
		}
	}
	// The API server tracks no managers of an object that was created empty.
	if owned == nil {
		object = maps.Clone(object)
		object["metadata"] = map[string]any{"labels": nested.Map(object, "metadata", "labels")}
	}
	root := leaf{value: object, node: schema.Builtin(nested.String(object, "apiVersion"), nested.String(object, "kind"))}
	return root.within(owned)
}

// within takes the part of managedFields for this value, which is empty if all of it is owned.
func (l leaf) within(owned map[string]any) (leaves []leaf) {
	child := func(name string, step fieldpath.Step, value any, node *schema.Node) leaf {
		return leaf{steps: append(slices.Clip(l.steps), name), path: append(slices.Clip(l.path), step), value: value, node: node}
	}
	switch value := l.value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			inner, isOwned := owned["f:"+name].(map[string]any)
			if (isOwned || len(owned) == 0) && !serverRecords[name] {
				leaves = append(leaves, child(name, fieldpath.Step{Name: name}, value[name], l.node.Field(name)).within(inner)...)
			}
		}
	case []any:
		for i, item := range value {
			step := itemStep(l.node, item, i)
			for _, found := range child(strconv.Itoa(i), step, item, l.node.Item()).within(nil) {
				isKey := len(found.steps) == len(l.steps)+2 && step.Kind == fieldpath.Item && found.path.Last().Name == step.Keys[0].Name
				switch {
				case isKey:
					found.path, found.keyDepth = found.path[:len(found.path)-1], outerKey
				case found.keyDepth != notAKey && step.Kind == fieldpath.Item:
					found.keyDepth = innerKey
				}
				leaves = append(leaves, found)
			}
		}
	default:
		leaves = append(leaves, l)
	}
	return leaves
}

// serverRecords holds what the API server writes in the provider's name, and no configuration sets.
var serverRecords = map[string]bool{
	"status": true, "generateName": true, "deprecated.daemonset.template.generation": true,
}

func itemStep(list *schema.Node, item any, position int) fieldpath.Step {
	switch {
	case len(list.Keys) > 0:
		key := fieldpath.Key{Name: list.Keys[0], Value: fmt.Sprint(nested.Value(item, list.Keys[0]))}
		return fieldpath.Step{Kind: fieldpath.Item, Keys: []fieldpath.Key{key}}
	case list.Unordered:
		return fieldpath.Step{Kind: fieldpath.Wildcard}
	}
	return fieldpath.Step{Kind: fieldpath.Index, Index: position}
}

var (
	lastNumber = regexp.MustCompile(`^(.*?)(\d+)(\D*)$`)
	quotedWord = regexp.MustCompile(`["'](\w[\w./]*)["']`)
)

var editedSecret = base64.StdEncoding.EncodeToString([]byte("canary-edited"))

// alternatives is for the fields whose values the API server does not list when it refuses one.
var alternatives = map[string]string{
	"In": "NotIn", "NotIn": "In", "OnDelete": "RollingUpdate", "Etc/UTC": "Etc/GMT", "memory": "cpu",
	"1Mi": "1Ki", "1e9": "900M", "metadata.name": "metadata.namespace", "metadata.labels": "metadata.annotations",
	"Always": "Never", "settings": "keys", "v1": "v1beta1", "v1beta1": "v2", "Utilization": "AverageValue", "AverageValue": "Value",
}

// otherValues guesses at what else a leaf may hold.
func (l leaf) otherValues() []any {
	switch value := l.value.(type) {
	case bool:
		return []any{!value}
	case int64:
		return []any{value + 1, value - 1}
	case string:
		isBinary := l.node != nil && l.node.Format == schema.Base64
		switch {
		case isBinary && l.steps[0] == "data":
			return []any{editedSecret}
		case isBinary:
			return []any{"AAAA"}
		}
		others := []any{value + "x"}
		if other, ok := alternatives[value]; ok {
			others = append(others, other)
		}
		if parts := lastNumber.FindStringSubmatch(value); parts != nil {
			n, _ := strconv.Atoi(parts[2])
			others = append(others, fmt.Sprint(parts[1], n+1, parts[3]), fmt.Sprint(parts[1], n-1, parts[3]), fmt.Sprint(parts[1], n+10, parts[3]))
		}
		return others
	}
	return nil
}

func (l leaf) isWithin(field string) bool { return strings.HasPrefix(l.path.String(), field+".") }

// isTwinOf reports whether two leaves are the same member of a set.
func (l leaf) isTwinOf(other leaf) bool {
	return l.value == other.value && l.path.String() == other.path.String()
}

func (l leaf) valueIn(object any) any {
	for _, step := range l.steps {
		items, isList := object.([]any)
		if i, _ := strconv.Atoi(step); isList && i < len(items) {
			object = items[i]
		} else {
			object = nested.Value(object, step)
		}
	}
	return object
}

// editor changes one object as a person would.
type editor struct {
	client dynamic.ResourceInterface
	name   string
}

// patch reports whether the API server kept every new value.
func (e editor) patch(edits []leaf, dryRun ...string) (bool, error) {
	var operations []map[string]any
	for _, edit := range edits {
		pointer := ""
		for _, step := range edit.steps {
			pointer += "/" + strings.ReplaceAll(step, "/", "~1")
		}
		operations = append(operations, map[string]any{"op": "replace", "path": pointer, "value": edit.value})
	}
	body, err := json.Marshal(operations)
	if err != nil {
		return false, err
	}
	options := metav1.PatchOptions{FieldManager: "kubectl-edit", DryRun: dryRun}
	result, err := e.client.Patch(context.Background(), e.name, types.JSONPatchType, body, options)
	if err != nil {
		return false, err
	}
	isLost := func(edit leaf) bool {
		stored := edit.valueIn(result.Object)
		isLeftOut := stored == nil && edit.value == false
		return stored != edit.value && !isLeftOut
	}
	return !slices.ContainsFunc(edits, isLost), nil
}

// editAll gives another value to each leaf for which the API server takes one, and returns those leaves.
func (e editor) editAll(leaves []leaf) ([]leaf, error) {
	var edits []leaf
	var immutable []string
	for _, original := range leaves {
		if slices.ContainsFunc(immutable, original.isWithin) {
			continue
		}
		candidates := original.otherValues()
		for i := 0; i < len(candidates); i++ {
			edit := original
			edit.value = candidates[i]
			if slices.ContainsFunc(leaves, edit.isTwinOf) {
				continue
			}
			kept, err := e.patch(append(edits, edit), metav1.DryRunAll)
			if kept {
				edits = append(edits, edit)
				break
			}
			if err != nil && !isRefusal(err) {
				return nil, err
			}
			for _, cause := range causesOf(err) {
				if strings.HasSuffix(cause.Message, "field is immutable") {
					immutable = append(immutable, cause.Field)
				}
				if i == 0 {
					candidates = append(candidates, suggestedBy(cause, original.value)...)
				}
			}
		}
	}
	if len(edits) == 0 {
		return nil, nil
	}
	_, err := e.patch(edits)
	return edits, err
}

func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}

func causesOf(refusal error) []metav1.StatusCause {
	var status *apierrors.StatusError
	if errors.As(refusal, &status) && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

// suggestedBy returns the values that a refusal lists as supported.
func suggestedBy(cause metav1.StatusCause, current any) (values []any) {
	_, supported, _ := strings.Cut(cause.Message, "supported values:")
	for _, match := range quotedWord.FindAllStringSubmatch(supported, -1) {
		if match[1] != current {
			values = append(values, match[1])
		}
	}
	return values
}

// unreported returns the edits that no change accounts for. A change accounts for one edit, unless it
// is of a whole structure that the configuration does not have, or of a whole member of a set.
func unreported(edits []leaf, changes []verify.Change) (missed []string) {
	changes = slices.Clone(changes)
	for _, edit := range edits {
		isExact := func(change verify.Change) bool {
			path := fieldpath.MustParse(change.Path)
			return len(path) == len(edit.path) && edit.path.Covers(path)
		}
		isAround := func(change verify.Change) bool {
			path := fieldpath.MustParse(change.Path)
			if len(path) >= len(edit.path) || !edit.path[:len(path)].Covers(path) {
				return false
			}
			isMember := edit.path[len(path)-1].Kind == fieldpath.Wildcard
			return change.Kind == "added" || isMember
		}
		if i := slices.IndexFunc(changes, isExact); i >= 0 {
			changes = slices.Delete(changes, i, i+1)
		} else if !slices.ContainsFunc(changes, isAround) {
			missed = append(missed, fmt.Sprintf("%s = %v", edit.path, edit.value))
		}
	}
	return missed
}
