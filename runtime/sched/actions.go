package sched

import (
	"log/slog"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/taskqueue"
)

// Action is something that the worker must do: a value of one of the types in this
// file. The comment of each names the event that answers it, if any does.
type Action any

// These actions need only the store.
type (
	// Beat writes the heartbeat: Beaten.
	Beat struct{ Worker *fleet.Worker }
	// Look reads the fleet: Viewed.
	Look struct{ Last fleet.Beats }
	// SetDemand tells autoscalers how many workers are wanted. Refused says that jobs are live all the same.
	SetDemand struct {
		Workers int
		Refused bool
	}
	// ReadJob reads a job row, of which Known is the last version seen: JobRead.
	// With Relist it also lists the job again, if it has not ended.
	ReadJob struct {
		Live   ledger.Live
		Known  *ledger.Job
		Relist bool
	}
	// EndJob swaps a job row to its end: JobRead.
	EndJob struct {
		Row     *ledger.Job
		State   ledger.State
		Failure *ledger.Failure
	}
	// Rewind takes a job back to recompute the blob that an attempt found lost: JobRead.
	Rewind struct {
		Row     *ledger.Job
		Attempt ledger.Attempt
	}
	// Retire clears up after a job that this worker saw end: Retired.
	Retire struct{ Row *ledger.Job }
	// RetireIfEnded does so for a listed job that no worker attends to.
	RetireIfEnded struct{ Live ledger.Live }
	// ReadPrecedents reads the jobs that have ended: PrecedentsRead.
	ReadPrecedents struct{}
	// Receive takes up to N messages from a queue: Received.
	Receive struct {
		Queue string
		N     int
	}
	// Settle sends runs to a queue, and meanwhile deletes or releases the messages taken from it: Settled.
	Settle struct {
		Queue           string
		Send            []taskqueue.Run
		Delete, Release []taskqueue.Message
	}
	// Report stores the row of a failed attempt if Record is set, and reads what is needed to judge it: Reported.
	Report struct {
		Stage           int
		Row             *ledger.Job
		Attempt         ledger.Attempt
		Record, NewView bool
	}
	// Publish writes the worker's row of the cache table: Published.
	Publish struct {
		Data    string
		Holding cache.Holding
	}
	// Withdraw removes rows of the cache table.
	Withdraw struct{ Data []string }
	// Log writes to the worker's log.
	Log struct {
		Level   slog.Level
		Message string
		Attrs   []any
	}
	// Exit ends the worker. No action follows it.
	Exit struct{ Err error }
)

// InProgram passes an action to the child process of a shipped program, which an Enter starts if need be.
// If that process ends, ProgramEnded answers all that it still had to answer.
type InProgram struct {
	Program string
	Action  Action
}

// These actions need a job's code. Stage and Attempt are numbers that the scheduler never gives out twice.
type (
	// Enter prepares a stage: Entered.
	Enter struct {
		Stage int
		Live  ledger.Live
		Row   *ledger.Job
	}
	// Leave stops all work on a stage. Its running attempts still answer.
	Leave struct{ Stage int }
	// LeaveJob removes what a job has on this machine, but for its cached splits.
	LeaveJob struct{ Job string }
	// Start runs a task with so much memory, in a process of its own if Isolated: AttemptEnded.
	Start struct {
		Stage, Attempt, Task int
		Kind                 ledger.Kind
		Memory               int64
		Isolated             bool
		// From is the worker that abandoned a recovered task.
		From ledger.Loss
	}
	// Cancel stops an attempt.
	Cancel struct{ Attempt int }
	// Commit stores the results that the worker holds, if any: Committed.
	Commit struct {
		Stage int
		Work  ledger.Work
		// Read reads the commits beside them, and those of the subtrees that hold a task in Doubt.
		Read  bool
		Doubt span.Set
		// Recover takes over the groups that are complete, and also reads the attempts at those tasks, and the job row.
		Recover bool
		// MustStore forbids leaving a whole stage's results to the swap, since a child will close it.
		MustStore bool
	}
	// Close runs the merge of a stage that the last Commit found covered, and swaps the job row: Closed.
	Close struct {
		Stage               int
		Closer              Closer
		Isolated, Recovered bool
	}
	// Warm loads a split without running its task, and may outlast the stage: Warmed.
	Warm struct {
		Stage, Split int
		Memory       int64
	}
	// Prefetch fetches the committed input of up to Most tasks of the next stage: Prefetched.
	// They come from share number Share of Shares.
	Prefetch struct{ Stage, Share, Shares, Most int }
	// Resize gives a program new limits.
	Resize struct{ Memory, Cache, Disk int64 }
	// Stop ends a shipped program's process.
	Stop struct{ Program string }
)
