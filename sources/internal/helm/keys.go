package helm

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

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

// keys are those that a chart's defaults, schema and templates name.
type keys struct {
	tree keyTree
	// words holds every name in a template's actions, since `with` and `index` hide a key's path.
	words map[string]bool
}

var (
	valuesChain = regexp.MustCompile(`\.Values((?:\.\w+)+)`)
	keyWord     = regexp.MustCompile(`[."]([\w-]+)`)
)

func keysOf(root *chart.Chart) *keys {
	k := &keys{tree: keyTree{}, words: map[string]bool{}}
	k.add(root, k.tree)
	return k
}

func (k *keys) add(c *chart.Chart, tree keyTree) {
	tree.addValues(c.Values)
	var schema any
	if json.Unmarshal(c.Schema, &schema) == nil {
		tree.addSchema(schema)
	}
	// A file such as a dashboard may be passed to tpl.
	for _, file := range slices.Concat(c.Templates, c.Files) {
		for _, code := range action.FindAllString(string(file.Data), -1) {
			for _, match := range keyWord.FindAllStringSubmatch(code, -1) {
				k.words[match[1]] = true
			}
			for _, match := range valuesChain.FindAllStringSubmatch(code, -1) {
				at := tree
				for name := range strings.SplitSeq(match[1][1:], ".") {
					at = at.child(name)
				}
			}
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

func (k *keys) inTemplates(name string) bool { return k.words[name] }

// follow returns how many steps of a path the chart names, and the keys that it names there.
func (k *keys) follow(path fieldpath.Path) (known int, siblings keyTree) {
	siblings = k.tree
	for known < len(path) && path[known].Kind == fieldpath.Field && siblings[path[known].Name] != nil {
		siblings = siblings[path[known].Name]
		known++
	}
	return known, siblings
}

// unnamed reports whether a path leaves the chart's keys at a map whose keys the chart lists. One
// with no listed keys, such as podLabels, takes any.
func (k *keys) unnamed(path fieldpath.Path) bool {
	known, siblings := k.follow(path)
	return known < len(path) && path[known].Kind == fieldpath.Field && (len(siblings) > 0 || known == 0)
}

// unread reports whether a path has a key that the chart names nowhere.
func (k *keys) unread(path fieldpath.Path) bool {
	known, _ := k.follow(path)
	return k.unnamed(path) && !k.inTemplates(path[known].Name)
}

// nearest returns the key that was probably meant: one spelled alike, or the same at another depth.
func (k *keys) nearest(path fieldpath.Path) fieldpath.Path {
	if !k.unnamed(path) {
		return nil
	}
	known, siblings := k.follow(path)
	if name := alike(path[known].Name, siblings); name != "" {
		return path[:known].Child(name)
	}
	return k.elsewhere(path[known].Name)
}

func alike(name string, siblings keyTree) (best string) {
	// Two swapped letters are two edits, which would turn most very short keys into one another.
	limit := 1
	if len(name) > 3 {
		limit = max(2, len(name)/4)
	}
	for _, other := range slices.Sorted(maps.Keys(siblings)) {
		a, b := strings.ToLower(name), strings.ToLower(other)
		distance := levenshtein.Distance(a, b, nil)
		// As in replicas for replicaCount.
		if stem := strings.TrimSuffix(a, "s"); len(stem) > 4 && strings.HasPrefix(b, stem) {
			distance = min(distance, max(2, len(name)/4))
		}
		if distance <= limit {
			best, limit = other, distance-1
		}
	}
	return best
}

// elsewhere returns the shallowest key of a name, unless several are as shallow.
func (k *keys) elsewhere(name string) fieldpath.Path {
	type place struct {
		path fieldpath.Path
		tree keyTree
	}
	for level := []place{{tree: k.tree}}; len(level) > 0; {
		var next []place
		var found []fieldpath.Path
		for _, at := range level {
			for key, below := range at.tree {
				next = append(next, place{at.path.Child(key), below})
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
