// Package parallel runs work side by side without losing a panic.
package parallel

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// width bounds the goroutines of one call, and with them the requests in flight.
const maxGoroutines = 32

// Each calls work for every item and waits. A panic is raised again in the caller, which can
// report it as `unknown`.
func Each[T any](items []T, work func(T)) {
	var group sync.WaitGroup
	var next atomic.Int64
	var panicked atomic.Value
	for range min(maxGoroutines, len(items)) {
		group.Go(func() {
			defer func() {
				cause := recover()
				if cause != nil {
					panicked.Store(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
				}
			}()
			for i := next.Add(1); int(i) <= len(items); i = next.Add(1) {
				work(items[i-1])
			}
		})
	}
	group.Wait()
	cause := panicked.Load()
	if cause != nil {
		panic(cause)
	}
}

// Map returns what convert makes of each item, in their order.
func Map[In, Out any](items []In, convert func(In) Out) []Out {
	results := make([]Out, len(items))
	positions := make([]int, len(items))
	for i := range positions {
		positions[i] = i
	}
	Each(positions, func(i int) { results[i] = convert(items[i]) })
	return results
}

// Do runs the tasks and waits.
func Do(tasks ...func()) { Each(tasks, func(task func()) { task() }) }

// Group sorts items by key, keeping the order in which keys first appear.
func Group[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		at, ok := index[key(item)]
		if !ok {
			at = len(groups)
			index[key(item)], groups = at, append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}

// Memo computes each key's value once, however many goroutines ask.
type Memo[K comparable, V any] struct{ values, failed sync.Map }

// Get returns the key's value, calling compute if nobody has.
func (m *Memo[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(func() (V, error) {
		value, err := compute()
		if err != nil {
			m.failed.Store(key, true)
		}
		return value, err
	}))
	return once.(func() (V, error))()
}

// ForgetErrors has the values that ended in an error computed again when they are next asked for.
func (m *Memo[K, V]) ForgetErrors() {
	for key := range m.failed.Range {
		m.failed.Delete(key)
		m.values.Delete(key)
	}
}
