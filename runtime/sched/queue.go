package sched

import (
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/taskqueue"
)

// messageDelay is about how long a message takes to follow the swap, or the take, that leads to it.
const messageDelay = 3 * time.Millisecond

// queue is the worker's reading of one task queue, which serves all its jobs.
type queue struct {
	name string
	// requests counts those under way, and asked is how many messages the last Receive was for.
	requests, asked int
	// shared says that the queue has shown messages of jobs that this worker does not run.
	shared bool
}

func (s *Scheduler) queue(name string) *queue {
	return s.queues[slices.IndexFunc(s.queues, func(q *queue) bool { return q.name == name })]
}

// wantsTasks is true when a slot is free, and also while other jobs have tasks
// ready: this job must have one too when the next slot is given out.
func (s *Scheduler) wantsTasks(st *stage) bool {
	j := st.job
	if s.self.Draining || st.step == nil || st.request == resuming || st.aside || j.forecast.unneeded || st.has(pending|failed) {
		return false
	}
	return s.self.Busy < s.self.Slots || s.contested || j.usage.shutOut && st.with(running).Len() < s.self.Slots
}

// mayBeQueued reports whether the queue could hold a task that no worker is known to have.
func (st *stage) mayBeQueued() bool {
	return st.tasks.Any(func(t task) bool { return t.queued && t.status == unknown })
}

// readQueues asks for messages where some stage wants them.
func (s *Scheduler) readQueues() {
	for _, q := range s.queues {
		if q.requests > 0 {
			continue
		}
		due := false
		for _, j := range s.jobs {
			if st := j.stage; st != nil && st.row.Queue() == q.name {
				st.asked = st.mayBeQueued() && s.wantsTasks(st)
				due = due || st.asked && (st.queuePoll == nil || s.mayPoll(st.queuePoll))
			}
		}
		if !due {
			continue
		}
		// Alone in the queue, a job takes one message. Else it must look past those of others.
		q.requests, q.asked = 1, 1
		if len(s.view.Jobs) > 1 || q.shared {
			q.asked = storage.MaxReceive
		}
		s.do(Receive{q.name, q.asked})
	}
}

func (e Received) apply(s *Scheduler) {
	q, settle := s.queue(e.Queue), Settle{Queue: e.Queue}
	q.shared = false
	for _, m := range e.Messages {
		j := s.job(m.Job)
		current := j != nil && j.stage != nil && j.live.Nonce == m.Nonce && j.row.Stage == m.Stage
		switch {
		case current && s.wantsTasks(j.stage):
			settle.Delete, settle.Send = append(settle.Delete, m), append(settle.Send, s.accept(j.stage, m.Run))
		case s.isStale(m.Run, j), s.division.Waiting(m.Job) != "":
			// A resumed job that waits under a limit finds its tasks missing when it may start.
			settle.Delete = append(settle.Delete, m)
		default:
			settle.Release, q.shared = append(settle.Release, m), true
			if j != nil && j.row != nil && m.Stage > j.row.Stage {
				j.outdated = true
			}
		}
	}
	// After a full read, what a stage wants may lie behind the messages that now go, or that a larger read looks past.
	again := len(e.Messages) == q.asked && (len(settle.Delete) > 0 || q.asked == 1)
	for _, j := range s.jobs {
		switch st := j.stage; {
		case st == nil || !st.asked || st.row.Queue() != q.name || again:
		case st.queuePoll == nil:
			st.queuePoll, st.emptyAt = newPoller(s.now, messageDelay, 0), s.storeNow()
		default:
			st.queuePoll.missed(s.now)
		}
	}
	q.requests--
	s.settle(settle)
}

// accept keeps the front of a run, and returns the rest, which goes back for the next free worker.
func (s *Scheduler) accept(st *stage, run taskqueue.Run) taskqueue.Run {
	run.Tasks = run.Tasks.Intersect(st.all())
	keep := s.snapshot(st).keep(run.Tasks)
	st.add(keep, unknown, "")
	st.asked, st.queuePoll, st.emptyAt = false, nil, time.Time{}
	run.Tasks = run.Tasks.Minus(keep)
	return run
}

// isStale reports whether a message is of no use to any worker. J is its job, if this worker has joined that.
func (s *Scheduler) isStale(run taskqueue.Run, j *job) bool {
	if j != nil && j.live.Nonce == run.Nonce {
		return j.row != nil && run.Stage < j.row.Stage
	}
	// A job that the view lacks may only be newer than the view.
	live := s.view.Job(run.Job)
	return (live == nil || live.Nonce != run.Nonce) && s.view.Now.Sub(run.Sent) > fleet.Lease
}

// handBack gives up the tasks that have not started. Claimed ones need no message: the heartbeat says that their owner leaves them.
func (s *Scheduler) handBack(st *stage) {
	back := st.tasks.Where(func(t task) bool { return t.queued && t.status == pending })
	st.move(st.all(), pending, elsewhere)
	if !back.Empty() {
		s.settle(Settle{Queue: st.row.Queue(), Send: []taskqueue.Run{st.row.Run(back, s.storeNow())}})
	}
}

func (s *Scheduler) settle(a Settle) {
	if len(a.Send)+len(a.Delete)+len(a.Release) > 0 {
		s.queue(a.Queue).requests++
		s.do(a)
	}
}

func (e Settled) apply(s *Scheduler) {
	s.queue(e.Queue).requests--
	for _, j := range s.jobs {
		if e.Err != nil && j.stage != nil && j.stage.asked && j.stage.row.Queue() == e.Queue {
			s.storageFailed(j, e.Err)
		}
	}
}
