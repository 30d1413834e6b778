package helmchart

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
)

// keyTree is a set of paths of map keys.
type keyTree map[string]keyTree

func (t keyTree) child(name string) keyTree {
	if t[name] == nil {
		t[name] = keyTree{}
	}
	return t[name]
}

func (t keyTree) addValues(values map[string]any) {
	for name, value := range values {
		t.child(name).addValues(nested.Map(value))
	}
}

func (t keyTree) addSchema(schema any) {
	for name, property := range nested.Map(schema, "properties") {
		t.child(name).addSchema(property)
	}
}

// Keys holds the keys of values that a chart mentions in its defaults, its schema and its templates. It is used to
// recognise a value that the chart does not read, and to suggest the key that was meant.
type Keys struct {
	tree keyTree
	// words holds every name in a template's actions, since `with` and `index` hide a key's path.
	words map[string]bool
}

// KeysOf finds the keys of a chart and its subcharts.
func KeysOf(root *chart.Chart) *Keys {
	k := &Keys{tree: keyTree{}, words: map[string]bool{}}
	k.add(root, k.tree)
	return k
}

func (k *Keys) add(c *chart.Chart, tree keyTree) {
	tree.addValues(c.Values)
	var schema any
	if json.Unmarshal(c.Schema, &schema) == nil {
		tree.addSchema(schema)
	}
	// A file such as a dashboard may be passed to tpl.
	for _, file := range slices.Concat(c.Templates, c.Files) {
		for _, code := range Actions(string(file.Data)) {
			k.addAction(code, tree)
		}
	}
	for _, sub := range c.Dependencies() {
		k.add(sub, tree.child(sub.Name()))
		for _, dependency := range c.Metadata.Dependencies {
			if dependency != nil && dependency.Name == sub.Name() && dependency.Alias != "" {
				k.add(sub, tree.child(dependency.Alias))
			}
		}
	}
}

// addAction adds each word that follows a dot or a quote, and each path that follows .Values.
func (k *Keys) addAction(code string, tree keyTree) {
	for at := range len(code) {
		if code[at] != '.' && code[at] != '"' {
			continue
		}
		if word := leadingWord(code[at+1:], "-"); word != "" {
			k.words[word] = true
		}
		if rest, isValue := strings.CutPrefix(code[at:], ".Values."); isValue {
			below := tree
			for name := range strings.SplitSeq(leadingWord(rest, "."), ".") {
				if name == "" {
					break
				}
				below = below.child(name)
			}
		}
	}
}

// leadingWord returns the start of a text that has only letters, digits, underscores and the extra characters.
func leadingWord(text, extra string) string {
	end := strings.IndexFunc(text, func(r rune) bool {
		isAlphanumeric := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		return !isAlphanumeric && r != '_' && !strings.ContainsRune(extra, r)
	})
	if end < 0 {
		return text
	}
	return text[:end]
}

// InTemplates reports whether any template has a name in one of its actions.
func (k *Keys) InTemplates(name string) bool { return k.words[name] }

// follow returns how many leading steps of a path the chart knows, and the keys that the chart has at that depth.
func (k *Keys) follow(path fieldpath.Path) (known int, siblings keyTree) {
	siblings = k.tree
	for known < len(path) && path[known].Kind == fieldpath.Field && siblings[path[known].Name] != nil {
		siblings = siblings[path[known].Name]
		known++
	}
	return known, siblings
}

// ListsKeysAt reports whether the chart names any keys within the map at a path.
func (k *Keys) ListsKeysAt(path fieldpath.Path) bool {
	known, children := k.follow(path)
	return known == len(path) && len(children) > 0
}

// Unlisted reports whether a path uses an unknown key in a map for which the chart lists other keys. For example,
// image.tga is unlisted if the chart has image.tag. A map with no listed keys, such as podLabels, accepts any key.
func (k *Keys) Unlisted(path fieldpath.Path) bool {
	known, siblings := k.follow(path)
	return known < len(path) && path[known].Kind == fieldpath.Field && (len(siblings) > 0 || known == 0)
}

// Unread reports whether a path has an unlisted key that no template mentions either.
func (k *Keys) Unread(path fieldpath.Path) bool {
	known, _ := k.follow(path)
	return k.Unlisted(path) && !k.InTemplates(path[known].Name)
}

// Nearest returns the key that an unlisted path was probably meant to be: a key with a similar spelling, or the same
// key at another place in the values. It returns nil if there is none.
func (k *Keys) Nearest(path fieldpath.Path) fieldpath.Path {
	if !k.Unlisted(path) {
		return nil
	}
	known, siblings := k.follow(path)
	name := similarKey(path[known].Name, siblings)
	if name != "" {
		return path[:known].Child(name)
	}
	return k.elsewhere(path[known].Name)
}

// similarKey returns the key among siblings whose spelling is closest to name, or "" if none is close enough.
func similarKey(name string, siblings keyTree) (best string) {
	// Swapping two letters counts as two edits. A very short key is allowed only one edit, because two would match
	// almost any other short key.
	limit := 1
	if len(name) > 3 {
		limit = max(2, len(name)/4)
	}
	for _, other := range slices.Sorted(maps.Keys(siblings)) {
		a, b := strings.ToLower(name), strings.ToLower(other)
		distance := levenshtein.Distance(a, b, nil)
		// A key that starts with the same stem counts as close. For example, replicas suggests replicaCount.
		stem := strings.TrimSuffix(a, "s")
		if len(stem) > 4 && strings.HasPrefix(b, stem) {
			distance = min(distance, max(2, len(name)/4))
		}
		if distance <= limit {
			best, limit = other, distance-1
		}
	}
	return best
}

// elsewhere returns the path of the least deeply nested key with this name. It returns nil if several are equally deep.
func (k *Keys) elsewhere(name string) fieldpath.Path {
	type location struct {
		path fieldpath.Path
		tree keyTree
	}
	for level := []location{{tree: k.tree}}; len(level) > 0; {
		var next []location
		var found []fieldpath.Path
		for _, at := range level {
			for key, below := range at.tree {
				next = append(next, location{at.path.Child(key), below})
				if key == name {
					found = append(found, at.path.Child(key))
				}
			}
		}
		if len(found) == 1 {
			return found[0]
		} else if len(found) > 1 {
			return nil
		}
		level = next
	}
	return nil
}
