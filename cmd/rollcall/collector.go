package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/rollcall/rollcall/internal/textfile"
)

const (
	// firstPercent lets the heap reach 64 MB before the collector starts. Most runs are over soon
	// after, and would otherwise spend a fifth of their time collecting a tiny heap.
	firstPercent = 1600
	// Until the heap reaches smallHeap it grows by up to mostPercent between collections. Parsing and
	// rendering leave much garbage, and with Go's default a tenth of the time goes to collecting it.
	smallHeap   = 256 * textfile.MiB
	mostPercent = 300
	// A larger one grows by at least this much.
	leastGrowth  = 32 * textfile.MiB
	leastPercent = 10
)

func tuneCollector() { setUntilNextCollection(firstPercent) }

func setUntilNextCollection(percent int) {
	debug.SetGCPercent(percent)
	runtime.AddCleanup(new([64]byte), func(struct{}) {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(heap)
		setUntilNextCollection(growthPercent(int64(heap[0].Value.Uint64()), int64(heap[1].Value.Uint64())))
	}, struct{}{})
}

// growthPercent sizes the room for garbage by what a collection costs, which is the part of the heap
// that holds pointers. A large state is mostly bytes, and doubling those would buy nothing.
func growthPercent(live, scanned int64) int {
	growth := max(smallHeap-live, leastGrowth, scanned/2)
	return int(min(max(100*growth/max(live, 1), leastPercent), mostPercent))
}
