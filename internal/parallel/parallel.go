// Package parallel runs work concurrently, and passes any panic on to the caller instead of crashing the process. Each,
// Map and Do run the work, and Memo shares results between goroutines.
package parallel

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// maxGoroutines limits the goroutines of one call, and so the number of requests in flight.
const maxGoroutines = 32

// Each calls work for every item concurrently, and waits for all calls to return. A panic in work is raised again in
// the caller's goroutine, where it can be recovered and reported as `unknown`.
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

// Map calls convert for every item concurrently, and returns the results in the order of the items.
func Map[In, Out any](items []In, convert func(In) Out) []Out {
	results := make([]Out, len(items))
	positions := make([]int, len(items))
	for i := range positions {
		positions[i] = i
	}
	Each(positions, func(i int) { results[i] = convert(items[i]) })
	return results
}

// Do runs the tasks concurrently, and waits for all of them.
func Do(tasks ...func()) { Each(tasks, func(task func()) { task() }) }

// Group splits items into groups with the same key. The groups are in the order in which their keys first appear.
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

// Get returns the key's value. The first call for a key runs compute, and the others wait for its result. Errors are
// cached too.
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

// ForgetErrors drops the cached errors, so that those keys are computed again when they are next asked for.
func (m *Memo[K, V]) ForgetErrors() {
	for key := range m.failed.Range {
		m.failed.Delete(key)
		m.values.Delete(key)
	}
}
