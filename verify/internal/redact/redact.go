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

// Mask stands where a secret was in a text.
const Mask = "[redacted]"

const (
	// shortestPart is the shortest secret that is looked for inside other text.
	shortestPart = 4
	// shortestFragment is the shortest value that counts as standing inside a Secret's data.
	shortestFragment = 6
)

// Redactor knows the secrets of one release, or of none.
type Redactor struct {
	release *evidence.Release
	secrets map[string]bool
	// parts holds the secrets to look for inside other text, longest first.
	parts []string
	// inSecrets and inObjects are the text of the release's Secrets and of its other objects.
	inSecrets, inObjects strings.Builder
	// names is what reports print anyway. A user name in a Secret often equals one.
	names string
}

// New collects the secrets that could reach a finding about release, which may be nil.
func New(ev *evidence.Evidence, release *evidence.Release) *Redactor {
	r := &Redactor{release: release, secrets: map[string]bool{}, names: namesIn(ev)}
	for _, secret := range slices.Concat(ev.Tokens, ev.State.Secrets) {
		r.add(secret)
	}
	if release != nil {
		r.collect(release)
	}
	for secret := range r.secrets {
		if len(secret) >= shortestPart && !strings.Contains(r.names, secret) {
			r.parts = append(r.parts, secret)
			r.parts = append(r.parts, encodings(secret)...)
		}
	}
	slices.SortFunc(r.parts, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	return r
}

func namesIn(ev *evidence.Evidence) string {
	names := []string{ev.Branch.Name, ev.Branch.Remote, ev.Run.Workspace.URL(), ev.Rancher.Name}
	for _, cluster := range ev.Clusters {
		names = append(names, cluster.Name, cluster.Server)
	}
	for _, group := range ev.Nodes.Groups {
		names = append(names, group.Terraform.Cluster, group.Terraform.Name)
	}
	for _, release := range ev.Releases {
		names = append(names, release.ID())
		if release.Intent != nil {
			names = append(names, release.Intent.Address, release.Intent.Chart)
		}
		for ref := range release.Live {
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
	if secret = strings.TrimSpace(secret); secret != "" {
		r.secrets[secret] = true
	}
}

func (r *Redactor) collect(release *evidence.Release) {
	manifests := slices.Concat([]evidence.Objects{release.Render.Want, release.Render.Have}, release.Render.Twins)
	for _, revision := range release.Revisions {
		manifests = append(manifests, revision.Objects, revision.Hooks)
		r.collectValues(revision.Values)
	}
	if release.Intent != nil {
		r.collectValues(release.Intent.Values)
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
	for ref, live := range release.Live {
		r.collectObject(ref, live.Body)
	}
}

// collectValues also takes what older revisions held where state now has a sensitive value.
func (r *Redactor) collectValues(values map[string]any) {
	r.collectNamed(values)
	walk(nil, values, func(path fieldpath.Path, leaf any) {
		if text, ok := secretText(leaf); ok && r.sensitiveAt(path) {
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
			name := evidence.DigString(item, "name")
			if flag, ok := value[max(i-1, 0)].(string); ok && i > 0 && loneFlag.MatchString(flag) && !strings.HasPrefix(drift.Text(item), "-") {
				name = flag
			}
			walk(append(path, fieldpath.Step{Kind: fieldpath.Item, Keys: []fieldpath.Key{{Name: "name", Value: name}}}), item, visit)
		}
	default:
		visit(path, value)
	}
}

var loneFlag = regexp.MustCompile(`^--?[\w.-]+$`)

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

func (r *Redactor) sensitiveAt(path fieldpath.Path) bool {
	if r.release == nil || r.release.Intent == nil || len(r.release.Intent.Sensitive) == 0 {
		return false
	}
	var marked any = r.release.Intent.Sensitive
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
