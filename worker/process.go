package worker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/gofrs/flock"
	"github.com/pbnjay/memory"
)

// leastHeap keeps a tiny budget from making the garbage collector run all the time.
const leastHeap = 32 << 20

// DefaultMemory returns the budget of a worker that is given none: three fifths of the machine's or container's memory.
func DefaultMemory() int64 {
	total := memory.TotalMemory()
	if limit, err := memlimit.FromCgroup(); err == nil && limit < total {
		total = limit
	}
	return int64(total / 5 * 3)
}

// LimitMemory tells the process's garbage collector of the worker's budget, less the executable's own pages.
func LimitMemory(budget int64) {
	budget = max(budget, leastHeap)
	headroom.Store(uint64(min(budget/32, 16<<20)))
	debug.SetMemoryLimit(budget - min(budget/4, 24<<20))
	paceCollector()
}

// NewScratch makes a worker's folder in parent, or in the temporary directory,
// and removes those that killed workers have left there. Call remove when the worker has ended.
func NewScratch(parent string) (dir string, remove func(), err error) {
	if parent != "" {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return "", nil, fmt.Errorf("making the scratch folder: %w", err)
		}
	}
	if dir, err = os.MkdirTemp(parent, "whorl-worker-"); err != nil {
		return "", nil, fmt.Errorf("making the scratch folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(dir))
	}
	go sweepScratch(filepath.Dir(dir))
	return dir, func() {
		_ = lock.Close()      // nothing was written to it
		_ = os.RemoveAll(dir) // else the next worker removes it
	}, nil
}

func sweepScratch(parent string) {
	locks, _ := filepath.Glob(filepath.Join(parent, "whorl-worker-*", "lock")) // the pattern is sound
	for _, path := range locks {
		// A lock file is there a moment before it is locked.
		if info, err := os.Stat(path); err != nil || time.Since(info.ModTime()) < 10*time.Second {
			continue
		}
		lock := flock.New(path)
		if free, _ := lock.TryLock(); free {
			_ = lock.Close()                     // its owner is gone for good
			_ = os.RemoveAll(filepath.Dir(path)) // else the next worker tries
		}
	}
}
