package worker

import (
	"context"
	"maps"
	"os"
	goruntime "runtime"
	"slices"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// lingerFor is how long a shipped program stays, for the sake of its cache, after its last job.
const lingerFor = 10 * time.Minute

// OpenSelf opens this executable.
func OpenSelf() (*os.File, error) {
	if goruntime.GOOS == "linux" { // the running file, even if a new build has taken its name
		return os.Open("/proc/self/exe")
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// OwnBinary returns the hash that this executable would be shipped by, or "" if it cannot be read.
var OwnBinary = sync.OnceValue(func() string {
	file, err := OpenSelf()
	if err != nil {
		return ""
	}
	defer file.Close()
	hash, err := ledger.HashBinary(file)
	if err != nil {
		return ""
	}
	return hash
})

// identify has the worker learn which binary it is, once a job asks for one.
func (w *Worker) identify(view *fleet.View) {
	if !slices.ContainsFunc(view.Jobs, func(job ledger.Live) bool { return job.Binary != nil }) {
		return
	}
	hash := OwnBinary()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.self.Binary != hash {
		w.self.Binary = hash
		signal(w.nudge)
	}
}

// hosted returns the jobs that the worker's children should run, and whether it has a job of its own.
func (w *Worker) hosted() (jobs []ledger.Live, own bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, job := range w.view.Jobs {
		switch {
		case w.division.Waiting(job.ID) != "":
		case w.self.CanHost(&job.Header):
			jobs = append(jobs, job)
		case w.self.Refusal(&job.Header) == "":
			own = true
		}
	}
	return jobs, own
}

// hosting tells the host of a new view, and reports whether a child's job needs this machine.
func (w *Worker) hosting(view *fleet.View) bool {
	if !w.cfg.AllowShipped {
		return false
	}
	signal(w.seen)
	jobs, _ := w.hosted()
	return slices.ContainsFunc(jobs, func(job ledger.Live) bool {
		return !slices.ContainsFunc(view.Workers, func(child *fleet.Worker) bool {
			a := child.Activity(job.ID)
			return child.Parent == w.cfg.ID && a != nil && a.Resting && len(a.Running) == 0
		})
	})
}

// host runs shipped programs beside a worker, each as a worker of its own on a share of the machine.
type host struct {
	w           *Worker
	storageSpec string
	whole       portion
	children    sync.WaitGroup

	// mu guards the borrowers, and the guests' fields that say so.
	mu     sync.Mutex
	own    *borrower
	guests map[string]*guest
}

// Host is Run for a worker that also runs the binaries that jobs ship. They open
// the store by storageSpec, and this process's memory limit follows its share.
func (w *Worker) Host(ctx context.Context, storageSpec string) error {
	w.mu.Lock()
	w.self.Hosts = true
	h := &host{w: w, storageSpec: storageSpec, whole: w.portion, own: newBorrower(w.portion), guests: map[string]*guest{}}
	w.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go w.borrow(ctx, h.own.loans, func(s settlement) { h.update(func() { h.own.settle(s) }) })

	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	ticker := time.NewTicker(fleet.BeatEvery) // in an outage there are no new views
	defer ticker.Stop()
	for {
		select {
		case <-w.seen:
		case <-ticker.C:
		case err := <-ended:
			h.arrange(ctx, true)
			h.children.Wait()
			return err
		}
		h.arrange(ctx, w.Status().Draining)
	}
}

// update changes what h.mu guards, and has the machine divided anew.
func (h *host) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	signal(h.w.seen)
}

// arrange starts and dismisses guests as the jobs ask, and divides the machine.
func (h *host) arrange(ctx context.Context, leaving bool) {
	jobs, own := h.w.hosted()
	h.mu.Lock()
	defer h.mu.Unlock()
	needed := map[string]bool{}
	for _, job := range jobs {
		hash := job.Binary.SHA256
		if needed[hash] = true; h.guests[hash] == nil && !leaving {
			g := newGuest(ctx, h, job.Binary)
			h.guests[hash] = g
			h.children.Go(func() {
				g.keep(ctx)
				h.update(func() { delete(h.guests, hash) })
			})
		}
	}
	h.own.active = own
	all := []*borrower{h.own}
	for _, hash := range slices.Sorted(maps.Keys(h.guests)) {
		g := h.guests[hash]
		if needed[hash] {
			g.neededAt = time.Now()
			signal(g.wake)
		}
		if leaving || time.Since(g.neededAt) > lingerFor {
			g.dismiss()
		}
		if g.borrower != nil {
			g.borrower.active = needed[hash]
			all = append(all, g.borrower)
		}
	}
	if !leaving {
		// By the store's clock, all machines give the same program its turn, as its iterations need.
		turn := int(h.w.db.Now().UnixNano() / int64(turnLength))
		lend(h.whole, all, turn, h.w.cfg.Cost/float64(h.whole.Slots))
	}
}
