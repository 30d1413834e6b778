package drift

import (
	"slices"

	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/schema"
)

// unpaired marks an item that has no counterpart in the other list.
const unpaired = -1

// maxAlignment limits how many pairs of items pairInOrder may compare. Longer lists are paired by index.
const maxAlignment = 250_000

// list is the comparison of two lists. In its methods, i is an index in want and j is an index in got. A slice named pairs
// holds the j for each i, or unpaired.
type list struct {
	differ    *differ
	here      Difference
	want, got []any
	// keys names the fields that identify an item, such as "name". It is empty unless the schema names such fields and
	// every item has the first of them.
	keys []string
	// repeated caches the result of repeatedNames.
	repeated map[string]bool
}

// compareLists pairs the items of two lists and compares each pair. It pairs by key if the items have keys, by content if
// the list is unordered, and otherwise by order.
func (d *differ) compareLists(here Difference, want, got []any) {
	l := list{differ: d, here: here, want: want, got: got}
	isKeyed := here.schema != nil && len(here.schema.Keys) > 0
	if isKeyed && allHave(want, here.schema.Keys[0]) && allHave(got, here.schema.Keys[0]) {
		l.keys = here.schema.Keys
	}
	if len(l.keys) == 0 && len(want) == len(got) && l.tryInOrder() {
		return
	}
	var pairs []int
	switch {
	case len(l.keys) > 0:
		certain := func(i, j int) bool { return l.sameKeys(i, j) && (!l.ambiguous(want[i]) || l.matches(i, j)) }
		pairs = l.pairGreedily(certain, l.sameKeys)
	case here.schema != nil && here.schema.Unordered:
		pairs = l.pairGreedily(l.matches, func(int, int) bool { return true })
	default:
		pairs = l.pairInOrder()
	}
	l.report(pairs)
}

func (l *list) report(pairs []int) {
	for i, j := range pairs {
		if j != unpaired {
			l.differ.compare(l.item(i, j))
			continue
		}
		// A merge keeps only one of two items with the same keys. The other is not missing, but of two environment variables the
		// last one counts, so the item that was kept must have its value.
		switch kept := l.lastWithSameKeys(i, pairs); {
		case kept == unpaired:
			l.differ.report(l.item(i, unpaired), Removed)
		case l.here.Path.Last().Name == "env" && l.isLastWithItsKey(i):
			l.differ.compare(l.item(i, kept))
		}
	}
	for j := range l.got {
		if !slices.Contains(pairs, j) {
			l.differ.report(l.item(unpaired, j), Added)
		}
	}
	// initContainers is the only keyed list in which the order matters.
	if l.here.Path.Last().Name == "initContainers" && !slices.Contains(pairs, unpaired) && !slices.IsSorted(pairs) {
		l.differ.report(l.here, Changed)
	}
}

// lastWithSameKeys returns the last paired item of got that has the same keys as want[i], or unpaired.
func (l *list) lastWithSameKeys(i int, pairs []int) int {
	last := unpaired
	for _, j := range pairs {
		if len(l.keys) > 0 && j > last && l.sameKeys(i, j) {
			last = j
		}
	}
	return last
}

func (l *list) isLastWithItsKey(i int) bool {
	return !slices.ContainsFunc(l.want[i+1:], func(later any) bool { return sameScalar(key(later, l.keys[0]), key(l.want[i], l.keys[0])) })
}

// item returns the comparison of want[i] with got[j]. Either index may be unpaired.
func (l *list) item(i, j int) Difference {
	child := Difference{Path: l.here.Path, indexPath: l.here.indexPath, schema: l.here.schema.Item()}
	position, named, value := j, j, any(nil)
	if j != unpaired {
		child.Got, value = l.got[j], l.got[j]
	} else {
		position = i
	}
	if i != unpaired {
		child.Want, value, named = l.want[i], l.want[i], i
	}
	child.indexPath = append(child.indexPath, fieldpath.Step{Kind: fieldpath.Index, Index: position})
	child.Path = append(child.Path, l.step(value, named))
	return child
}

// step returns the path step for an item: its keys if the list has keys, and otherwise its index. Keys after the first are
// included only if the first is ambiguous.
func (l *list) step(item any, index int) fieldpath.Step {
	if len(l.keys) == 0 {
		return fieldpath.Step{Kind: fieldpath.Index, Index: index}
	}
	keys := l.keys
	if !l.ambiguous(item) {
		keys = keys[:1]
	}
	step := fieldpath.Step{Kind: fieldpath.Item}
	for _, name := range keys {
		value := key(item, name)
		if value != nil {
			step.Keys = append(step.Keys, fieldpath.Key{Name: name, Value: Text(value)})
		}
	}
	return step
}

// Keyed rewrites a path that gives list items by index so that it gives them by key, as Difference.Path does. For example,
// containers[0] becomes containers[name=web].
func Keyed(path fieldpath.Path, object map[string]any, node *schema.Node) fieldpath.Path {
	keyed, value := slices.Clone(path), any(object)
	for i, step := range path {
		items, _ := value.([]any)
		if step.Kind != fieldpath.Index || step.Index >= len(items) {
			value, node = key(value, step.Name), node.Field(step.Name)
			continue
		}
		value = items[step.Index]
		if node != nil && len(node.Keys) > 0 && allHave(items, node.Keys[0]) {
			keyed[i] = (&list{want: items, keys: node.Keys}).step(value, step.Index)
		}
		node = node.Item()
	}
	return keyed
}

func key(item any, name string) any {
	fields, _ := item.(map[string]any)
	return fields[name]
}

func allHave(items []any, name string) bool {
	return !slices.ContainsFunc(items, func(item any) bool { return key(item, name) == nil })
}

// ambiguous reports whether either list has two items with this item's first key, such as one port for both TCP and UDP.
func (l *list) ambiguous(item any) bool {
	if name, isText := key(item, l.keys[0]).(string); isText {
		return l.repeatedNames()[name]
	}
	same := func(other any) bool { return sameScalar(key(item, l.keys[0]), key(other, l.keys[0])) }
	twice := func(items []any) bool {
		first := slices.IndexFunc(items, same)
		return first >= 0 && slices.ContainsFunc(items[first+1:], same)
	}
	return twice(l.want) || twice(l.got)
}

// repeatedNames returns the strings that either list has twice as a first key. A list of environment variables may be long.
func (l *list) repeatedNames() map[string]bool {
	if l.repeated == nil {
		l.repeated = map[string]bool{}
		for _, items := range [][]any{l.want, l.got} {
			seen := map[string]bool{}
			for _, item := range items {
				if name, isText := key(item, l.keys[0]).(string); isText {
					l.repeated[name], seen[name] = l.repeated[name] || seen[name], true
				}
			}
		}
	}
	return l.repeated
}

// sameKeys reports whether want[i] and got[j] have the same keys. Keys after the first are compared only if the first is
// ambiguous. A key that want leaves out matches the API server's default.
func (l *list) sameKeys(i, j int) bool {
	if !sameScalar(key(l.want[i], l.keys[0]), key(l.got[j], l.keys[0])) {
		return false
	}
	if len(l.keys) == 1 || !l.ambiguous(l.want[i]) {
		return true
	}
	for _, name := range l.keys[1:] {
		want, got := key(l.want[i], name), key(l.got[j], name)
		if !sameScalar(want, got) && (want != nil || !l.here.schema.Item().Field(name).IsDefault(got, nil)) {
			return false
		}
	}
	return true
}

// matches reports whether got[j] has everything that want[i] declares.
func (l *list) matches(i, j int) bool {
	trial := differ{exact: l.differ.exact, untilMismatch: true}
	trial.compare(l.item(i, j))
	return !trial.mismatch
}

// tryInOrder handles the usual case, in which two lists of equal length match item by item. It reports whether it
// succeeded, and records nothing if it did not.
func (l *list) tryInOrder() bool {
	trial := differ{exact: l.differ.exact, untilMismatch: l.differ.untilMismatch}
	for i := range l.want {
		trial.compare(l.item(i, i))
		if trial.mismatch && len(l.want) > 1 {
			return false
		}
	}
	l.differ.found = append(l.differ.found, trial.found...)
	l.differ.mismatch = l.differ.mismatch || trial.mismatch
	return true
}

// pairGreedily pairs the items that pass the first test, then the remaining items that pass the second, and so on.
func (l *list) pairGreedily(tests ...func(i, j int) bool) []int {
	pairs := slices.Repeat([]int{unpaired}, len(l.want))
	taken := make([]bool, len(l.got))
	for _, test := range tests {
		for i := range l.want {
			for j := 0; j < len(l.got) && pairs[i] == unpaired; j++ {
				if !taken[j] && test(i, j) {
					pairs[i], taken[j] = j, true
				}
			}
		}
	}
	return pairs
}

// pairInOrder pairs items as a text diff does. It finds the longest common subsequence of matching items, and pairs the
// items in between by position.
func (l *list) pairInOrder() []int {
	n, m := len(l.want), len(l.got)
	// score[i][j] is the best total weight for want[i:] and got[j:]. One matching pair outweighs any number of pairs that
	// differ.
	weight := func(i, j int) int {
		if l.matches(i, j) {
			return n + m
		}
		return 1
	}
	pairs := slices.Repeat([]int{unpaired}, n)
	if n*m > maxAlignment {
		for i := range min(n, m) {
			pairs[i] = i
		}
		return pairs
	}
	score, weights := make([][]int, n+1), make([][]int, n)
	score[n] = make([]int, m+1)
	for i := n - 1; i >= 0; i-- {
		score[i], weights[i] = make([]int, m+1), make([]int, m)
		for j := m - 1; j >= 0; j-- {
			weights[i][j] = weight(i, j)
			score[i][j] = max(weights[i][j]+score[i+1][j+1], score[i+1][j], score[i][j+1])
		}
	}
	for i, j := 0, 0; i < n && j < m; {
		switch score[i][j] {
		case weights[i][j] + score[i+1][j+1]:
			pairs[i] = j
			i, j = i+1, j+1
		case score[i+1][j]:
			i++
		default:
			j++
		}
	}
	return pairs
}
