package worker

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// leastGarbage is how much garbage may always gather between two collections.
const leastGarbage = 64 << 20

// paceCollector keeps garbage from doubling the memory of a heap that is mostly cached numbers.
// The collector's work grows only with the memory that holds pointers, so such a heap is cheap to collect often.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		repace(0)
	}
})

// repace sets when the next collection starts, and runs again after it.
func repace(int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	live, scanned := max(samples[0].Value.Uint64(), 1), samples[1].Value.Uint64()
	garbage := max(leastGarbage, live/8, 8*scanned)
	debug.SetGCPercent(int(min(100*garbage/live, 100)))
	runtime.AddCleanup(new(*int), repace, 0)
}
