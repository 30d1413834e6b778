// Package redact decides which values a report may show.
package redact

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Mask replaces a secret in a text.
const Mask = "[redacted]"

const (
	// shortestPart is the shortest secret that is looked for inside other text.
	shortestPart = 4
	// shortestFragment is the shortest value that counts as appearing in a Secret's data.
	shortestFragment = 6
)

// Redactor knows the secrets of the whole verification and, optionally, those of one unit.
type Redactor struct {
	// unit is nil for findings that are about none.
	unit    *evidence.Unit
	secrets map[string]bool
	// parts holds the secrets to look for inside other text, longest first.
	parts []string
	// inSecrets and inObjects are the text of the unit's Secrets and of its other objects.
	inSecrets, inObjects strings.Builder
	// names is what reports print anyway. A user name in a Secret often equals one.
	names string
}

// New collects the secrets that could reach any finding.
func New(ev *evidence.Evidence) *Redactor {
	r := &Redactor{secrets: map[string]bool{}, names: namesIn(ev)}
	for _, secret := range slices.Concat(ev.Tokens, ev.State.Secrets) {
		r.add(secret)
	}
	r.index()
	return r
}

// For returns a Redactor that also knows the secrets of a unit, and of the units that declare it.
func (r *Redactor) For(unit *evidence.Unit) *Redactor {
	wider := &Redactor{unit: unit, secrets: maps.Clone(r.secrets), names: r.names}
	for ; unit != nil; unit = unit.Parent {
		wider.collect(unit)
	}
	wider.index()
	return wider
}

func (r *Redactor) index() {
	for secret := range r.secrets {
		if len(secret) >= shortestPart && !strings.Contains(r.names, secret) {
			r.parts = append(r.parts, secret)
			r.parts = append(r.parts, encodings(secret)...)
		}
	}
	slices.SortFunc(r.parts, longestFirst)
}

// longestFirst is the order in which to mask, so that one secret does not leave the rest of a longer one.
func longestFirst(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) }

func namesIn(ev *evidence.Evidence) string {
	names := []string{ev.Branch.Name, ev.Branch.Remote, ev.Run.Workspace.URL(), ev.Rancher.Name}
	for _, cluster := range ev.Clusters {
		names = append(names, cluster.Name, cluster.Server)
	}
	for _, group := range ev.Nodes.Groups {
		names = append(names, group.Terraform.Cluster, group.Terraform.Name)
	}
	for _, unit := range ev.AllUnits() {
		names = append(names, unit.ID, unit.Address, unit.Inputs.Package)
		for ref := range unit.Live {
			names = append(names, ref.Name)
		}
	}
	return strings.Join(names, "\n")
}

// encodings returns the base64 that a secret leaves at each of the three offsets it can have.
func encodings(secret string) []string {
	found := []string{base64.StdEncoding.EncodeToString([]byte(secret))}
	for offset := range min(3, len(secret)-5) {
		whole := secret[offset:]
		found = append(found, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
	}
	return found
}

func (r *Redactor) add(secret string) {
	secret = strings.TrimSpace(secret)
	if secret != "" {
		r.secrets[secret] = true
	}
}

func (r *Redactor) collect(unit *evidence.Unit) {
	for _, values := range unit.Inputs.Values {
		r.collectValues(values, unit.Inputs.Sensitive)
	}
	for _, text := range unit.Inputs.Public {
		r.inObjects.WriteString(text + "\n")
	}
	manifests := slices.Clone(unit.Inputs.Rendered)
	for _, version := range unit.History {
		manifests = append(manifests, version.Objects, version.Hooks)
	}
	seen := map[*evidence.Object]bool{}
	for _, manifest := range manifests {
		for ref, object := range manifest {
			if !seen[object] {
				seen[object] = true
				r.collectObject(ref, object.Body)
			}
		}
	}
	for ref, live := range unit.Live {
		r.collectObject(ref, live.Body)
	}
}

// collectValues also takes what older versions held where state now has a sensitive value.
func (r *Redactor) collectValues(values, sensitive map[string]any) {
	r.collectNamed(values)
	walk(nil, values, func(path fieldpath.Path, leaf any) {
		if text, ok := secretText(leaf); ok && markedAt(sensitive, path) {
			r.add(text)
		}
	})
}

func (r *Redactor) collectObject(ref evidence.Ref, body map[string]any) {
	body = drift.Comparable(ref, body)
	if ref.Is("", "Secret") {
		for _, encoded := range evidence.DigMap(body, "data") {
			plain := unbase64(drift.Text(encoded))
			r.add(drift.Text(encoded))
			r.add(plain)
			r.inSecrets.WriteString(plain + "\n")
			for _, secret := range embedded(plain) {
				r.add(secret)
			}
		}
		return
	}
	r.collectNamed(body)
	walk(nil, body, func(_ fieldpath.Path, leaf any) { r.inObjects.WriteString(drift.Text(leaf) + "\n") })
}

func (r *Redactor) collectNamed(root any) {
	walk(nil, root, func(path fieldpath.Path, leaf any) {
		text, ok := secretText(leaf)
		if ok && namedLikeCredential(path) {
			r.add(text)
		}
		for _, secret := range embedded(text) {
			r.add(secret)
		}
	})
}

// secretText leaves out what is too common to be a secret by its value: booleans and small numbers.
func secretText(leaf any) (string, bool) {
	switch leaf := leaf.(type) {
	case nil, bool:
		return "", false
	case string:
		return leaf, leaf != "" && leaf != "true" && leaf != "false"
	}
	text := drift.Text(leaf)
	return text, len(text) >= shortestPart
}

// walk visits every scalar. A list item's step carries its name, or the flag before it.
func walk(path fieldpath.Path, value any, visit func(fieldpath.Path, any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			walk(append(path, fieldpath.Step{Name: name}), value[name], visit)
		}
	case []any:
		for i, item := range value {
			keys := []fieldpath.Key{{Name: "name", Value: itemName(value, i)}}
			walk(append(path, fieldpath.Step{Kind: fieldpath.Item, Keys: keys}), item, visit)
		}
	default:
		visit(path, value)
	}
}

var loneFlag = regexp.MustCompile(`^--?[\w.-]+$`)

func itemName(items []any, i int) string {
	if i > 0 {
		flag, _ := items[i-1].(string)
		if loneFlag.MatchString(flag) && !strings.HasPrefix(drift.Text(items[i]), "-") {
			return flag
		}
	}
	return evidence.DigString(items[i], "name")
}

// namedLikeCredential looks at a value's own name. For `value` and list items, that is the name
// of what holds it.
func namedLikeCredential(path fieldpath.Path) bool {
	for _, step := range slices.Backward(path) {
		switch {
		case step.Kind == fieldpath.Field && step.Name != "value":
			return credentialName(step.Name) || len(path) > 1 && inCredentialMap(path)
		case len(step.Keys) > 0 && credentialName(step.Keys[0].Value):
			return true
		}
	}
	return false
}

// inCredentialMap takes in the entries of a map such as `secrets` or `credentials`.
func inCredentialMap(path fieldpath.Path) bool {
	parent := path[len(path)-2].Name
	return strings.HasSuffix(parent, "s") && credentialName(parent) && !slices.Contains(pointerWords, path.Last().Name)
}

// markedAt reports whether a path lies in the part of some values that is marked sensitive.
func markedAt(sensitive map[string]any, path fieldpath.Path) bool {
	if len(sensitive) == 0 {
		return false
	}
	var marked any = sensitive
	for _, step := range path {
		if _, isMap := marked.(map[string]any); !isMap {
			break
		}
		marked = evidence.Dig(marked, step.Name)
	}
	return marked != nil
}

func unbase64(text string) string {
	if plain, err := base64.StdEncoding.DecodeString(text); err == nil && utf8.Valid(plain) {
		return string(plain)
	}
	return text
}
