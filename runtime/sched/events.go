package sched

import (
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
	"github.com/whorl-mr/whorl/taskqueue"
)

// Event is something that has happened: a value of one of the types in this file.
// Most answer an action, which says more about them.
type Event interface{ apply(*Scheduler) }

// These events come from the worker's process and from the store.
type (
	// Tick says only that time has passed, as every event does.
	Tick struct{}
	// Drain asks the worker to finish or hand back its tasks, and leave.
	Drain struct{}
	// Notified passes on a store's hint that the row of the job with this id, or this queue, has changed.
	// With neither, the list of jobs has.
	Notified struct{ Job, Queue string }
	Beaten   struct{ Err error }
	Viewed   struct {
		View *fleet.View
		Skew time.Duration
		// Binary is the hash of the worker's executable, once some job has shipped one.
		Binary string
		Err    error
	}
	// JobRead has no Row if the job has been removed. Swapped says that this worker wrote the row.
	JobRead struct {
		Job     string
		Row     *ledger.Job
		Swapped bool
	}
	Retired struct{ Job string }
	// Failed answers any request for a job that met an error which retries did not mend.
	Failed struct {
		Job string
		Err error
	}
	PrecedentsRead struct{ Jobs []ledger.Summary }
	Received       struct {
		Queue    string
		Messages []taskqueue.Message
	}
	// Settled also answers a Receive that failed.
	Settled struct {
		Queue string
		Err   error
	}
	Reported struct {
		Stage int
		// Row is set, and nothing else, if the job row has changed.
		Row *ledger.Job
		// Attempts holds all attempts at the same task.
		Attempts []ledger.Attempt
		View     *fleet.View
		// DiskErr is set if the worker cannot write to its scratch folder.
		DiskErr error
	}
	Published struct{}
	// ProgramEnded says why a shipped program's process has ended, or could not start.
	ProgramEnded struct {
		Program string
		Failure ledger.Attempt
	}
)

// These events come from the process that has a job's code.
type (
	Entered struct {
		Stage int
		Step  Step
		Cache CacheState
		// Forgotten lists the data of which the cache no longer holds any split.
		Forgotten []string
	}
	// AttemptEnded has a Failure, or else the Work that the task took. An isolated task has been committed.
	AttemptEnded struct {
		Attempt int
		Work    ledger.Work
		Failure *ledger.Attempt
		// Result is the memory that its accumulator takes, and Held that of all the stage's uncommitted ones.
		Result, Held int64
		Cache        CacheState
	}
	Committed struct {
		Stage int
		// Tasks holds those known to be committed, and Covered says that the stage can close.
		Tasks   span.Set
		Covered bool
		// Ceded says that a complete group of commits is another worker's to fold.
		Ceded    bool
		Attempts []ledger.Attempt
	}
	// Closed answers Close with the new job row. It answers any action with the row
	// that it finds, or none, if another process has swapped first.
	Closed struct {
		Job     string
		Row     *ledger.Job
		Swapped bool
	}
	// StageFailed answers an Enter, Commit or Close that failed.
	StageFailed struct {
		Stage   int
		Failure ledger.Attempt
	}
	Warmed struct {
		Job     string
		Split   int
		Failure *ledger.Attempt
		Cache   CacheState
	}
	Prefetched struct {
		Stage int
		Tasks span.Set
	}
	// Sampled comes unasked, with the progress of running attempts.
	Sampled struct {
		Progress map[int]float64
		// Inputs names what the attempts read that have run for long.
		Inputs map[int]string
		Cache  CacheState
	}
)

// Step is what a job's code says of a stage.
type Step struct {
	// Sizes holds the size of each task's input, and is nil if those are unknown.
	Sizes []int64
	// Memory is the least that a task needs, and Variables what the job's variables take.
	Memory, Variables int64
	// Single says that the step always has one task, and Prefetches that the next stage's input can be fetched early.
	Single, Prefetches bool
	Ahead              []policy.Coming
}

// CacheState is how many bytes a program's cache uses, and which splits of some data it holds.
type CacheState struct {
	Program string
	Used    int64
	Data    string
	Holding cache.Holding
}

func (Tick) apply(*Scheduler) {}
