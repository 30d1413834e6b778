package tfeval

import (
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
)

// memo computes each entry once, and detects cycles.
type memo[T any] struct{ entries map[memoKey]*T }

type memoKey struct{ kind, name string }

// get returns an entry, and computes it on first use. It reports false if the entry is still being computed, which means
// a cycle.
func (m *memo[T]) get(kind, name string, compute func() T) (T, bool) {
	key := memoKey{kind: kind, name: name}
	entry, seen := m.entries[key]
	switch {
	case entry != nil:
		return *entry, true
	case seen:
		var zero T
		return zero, false
	case m.entries == nil:
		m.entries = map[memoKey]*T{}
	}
	m.entries[key] = nil
	computed := compute()
	m.entries[key] = &computed
	return computed, true
}

// memoized returns a named value, and computes it on first use. A value that depends on itself is unknown.
func memoized(m *memo[value.Value], kind, name string, at value.Location, compute func() value.Value) value.Value {
	v, ok := m.get(kind, name, compute)
	if !ok {
		return expr.BeyondLimit(kind+" "+name+" depends on itself", at)
	}
	return v
}
