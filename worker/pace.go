package worker

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
)

// leastGarbage is how much garbage may gather between two collections of a heap of at least that size.
const leastGarbage = 64 << 20

// smallestHeap is the live heap below which Go's collector paces itself as if there were that much.
const smallestHeap = 4 << 20

// headroom is the garbage that a small heap may gather beyond its own size. It spares a short job every collection.
var headroom atomic.Uint64

// paceCollector keeps garbage from doubling the memory of a heap that is mostly cached numbers.
// The collector's work grows only with the memory that holds pointers, so such a heap is cheap to collect often.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		pace()
		keepPacing()
	}
}

var keepPacing = sync.OnceFunc(func() { afterEachCollection(pace) })

func afterEachCollection(f func()) {
	runtime.AddCleanup(new(*int), func(f func()) { f(); afterEachCollection(f) }, f)
}

// pace sets when the next collection starts.
func pace() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	live, scanned := max(samples[0].Value.Uint64(), smallestHeap), samples[1].Value.Uint64()
	garbage := min(max(leastGarbage, live/8, 8*scanned), live+headroom.Load())
	debug.SetGCPercent(int(100 * garbage / live))
}
