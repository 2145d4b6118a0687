package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/taskqueue"
)

// State is where a job stands.
type State string

// A job is pending until a worker has planned it.
const (
	Pending   State = "pending"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether no worker will do more for the job.
func (s State) Ended() bool { return s != Pending && s != Running }

// Summary is what a listing shows of a job.
type Summary struct {
	Header
	State     State     `json:"state"`
	Submitted time.Time `json:"submitted"`
	// Changed is when the current stage began, or the job ended.
	Changed    time.Time `json:"changed"`
	Iterations int       `json:"iterations,omitempty"`
	Totals     Totals    `json:"totals,omitzero"`
	// Unclosed is the committed work of the stage in which the job failed or was cancelled. Totals gains it when that stage closes.
	Unclosed Totals   `json:"unclosed,omitzero"`
	Error    *Failure `json:"error,omitempty"`
}

// Job is the job row, the only thing whose change decides anything. Every
// change to a live job ends it or raises Stage. A Job that has been read is not modified.
type Job struct {
	Summary
	// Nonce tells this job from a removed one that had the same id.
	Nonce string `json:"nonce"`
	// Writer makes each swap's value unique, so that a lost reply is recognised.
	Writer string `json:"writer"`
	// Epoch counts resumptions, and Rewinds the times that lost data was recomputed.
	Epoch   int `json:"epoch,omitempty"`
	Rewinds int `json:"rewinds,omitempty"`
	// Stage numbers never repeat, not even when a step is run again.
	Stage int `json:"stage"`
	// Carried is how many stage numbers ago the current work began. A resumed stage carries on with the commits of that one.
	Carried int `json:"carried,omitempty"`
	// BilledThrough is the last stage number whose work Totals includes although it did not close.
	BilledThrough int `json:"billed_through,omitempty"`
	// Spent is how long the current stage had run when the job last stopped in it, and CutShort its work that no commit held then.
	Spent    time.Duration `json:"spent,omitempty"`
	CutShort Work          `json:"cut_short,omitzero"`
	Loop     Loop          `json:"loop,omitzero"`
	// Lost lists the blobs that the job has gone back for.
	Lost []string `json:"lost,omitempty"`
	Position
	Shape
	// Claims holds the standing claims, by the cached data that they are on.
	Claims map[string]Claims `json:"claims,omitempty"`
	// Direct gives tasks of this stage alone to workers, past the queue.
	Direct map[string]span.Set `json:"direct,omitempty"`
	// Workers is how many were expected to share the current stage.
	Workers int `json:"workers,omitempty"`
	// Cutoff, unless it is 0, leaves out of the current stage the workers whose Draw is higher.
	Cutoff uint64 `json:"cutoff,omitempty"`
	// ResultBytes holds the size of an accumulator, for the steps whose last commits were in blobs.
	ResultBytes map[string]int `json:"result_bytes,omitempty"`
	// Levels holds the rising sizes, in tasks, of the subtrees that have a partition for their commits.
	Levels []int `json:"levels,omitempty"`
	// Groups is the most such partitions that any stage has used.
	Groups  int                `json:"groups,omitempty"`
	Notes   []string           `json:"notes,omitempty"`
	Metrics map[string]float64 `json:"metrics,omitempty"`
	// Overview is shown on a terminal once the job has succeeded.
	Overview string `json:"overview,omitempty"`
	// Delivered says that the result's files were handed over and are no longer stored.
	Delivered bool `json:"delivered,omitempty"`
	// Removed says that gc has begun on the job, which can no longer be resumed.
	Removed bool `json:"removed,omitempty"`
	// RecentJSON holds the JSON of the few records that are not in the history table yet, each followed by a comma.
	// It follows the variables in the row, so that no swap encodes a record again and no poll decodes one.
	// It is exported because rows reach child processes in gob.
	RecentJSON []byte `json:"-"`
	// RecentWeight counts their entries of work and their spans.
	RecentWeight int `json:"recent_weight,omitempty"`

	// ETag is that of the row as it was read.
	ETag string `json:"-"`
}

// Claims says which worker runs which splits of some data. They stand from one
// stage to the next, and only a stage's closer changes them, so all workers agree.
type Claims struct {
	Owned map[string]span.Set `json:"owned,omitempty"`
	// Warming holds the splits that a worker loads in the background, to own them once it has.
	Warming map[string]span.Set `json:"warming,omitempty"`
	// Defragmenting makes the warming splits change hands all at once, as they only straighten ranges.
	Defragmenting bool `json:"settling,omitempty"`
	// Age counts the stages since a split last changed hands or missed the cache.
	Age int `json:"age,omitempty"`
}

// Claimed returns all splits that have an owner.
func (c Claims) Claimed() span.Set { return span.Union(slices.Collect(maps.Values(c.Owned))) }

// Position is all that a job's program needs to go on.
type Position struct {
	At       []Frame          `json:"at,omitempty"`
	Vars     map[string]Value `json:"vars,omitempty"`
	Counters map[string]int64 `json:"counters,omitempty"`
	// Layout is that of the build which stored the variables. Rows of format 1 have none.
	Layout string `json:"layout,omitempty"`
	// Parses holds, by parser, what its splits were in the last stage that read them.
	Parses map[string]Parse `json:"parses,omitempty"`
}

// AtStart reports whether the job is yet to be planned, and so has stored no variable.
func (p *Position) AtStart() bool { return len(p.At) == 1 && p.At[0].Node == 0 }

// Parse holds checksums over all splits of one parser: of what it read, where it ran and what it returned.
type Parse struct {
	Reads     int64 `json:"reads"`
	Platforms int64 `json:"platforms"`
	Values    int64 `json:"values"`
}

// Shape describes the current stage's tasks.
type Shape struct {
	Step   string `json:"step"`
	Tasks  int    `json:"tasks"`
	Bytes  int64  `json:"bytes,omitempty"`
	Reduce bool   `json:"reduce,omitempty"`
	// Data is the cache key of the splits that the tasks read, if any.
	Data string `json:"data,omitempty"`
	// Memory is the least that a worker needs for them.
	Memory int64 `json:"memory,omitempty"`
	// Rounds is the most iterations, while the job is in its counted loop, and Round how many of them have passed.
	Round  int `json:"round,omitempty"`
	Rounds int `json:"rounds,omitempty"`
}

// Failure says why a job failed.
type Failure struct {
	Message string `json:"message"`
	Step    string `json:"step,omitempty"`
	// Task is -1 for a merge.
	Task int `json:"task"`
	// OverBudget says that nothing went wrong: the job needs more money.
	OverBudget bool `json:"over_budget,omitempty"`
	// Permanent says that trying again would change nothing.
	Permanent bool `json:"permanent,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// Is makes every Failure an ErrFailed, and one for lack of money an ErrOverBudget too.
func (f *Failure) Is(target error) bool {
	return target == ErrFailed || target == ErrOverBudget && f.OverBudget
}

// Totals is what some work used.
type Totals struct {
	Tasks int `json:"tasks,omitempty"`
	// Hits, DiskHits and Misses count tasks' reads of splits; Warmed counts loads in the background.
	Hits     int           `json:"hits,omitempty"`
	DiskHits int           `json:"disk_hits,omitempty"`
	Misses   int           `json:"misses,omitempty"`
	Warmed   int           `json:"warmed,omitempty"`
	Load     time.Duration `json:"load,omitempty"`
	Compute  time.Duration `json:"compute,omitempty"`
	Usage    storage.Usage `json:"usage,omitzero"`
	// Of Load and Compute together, Shuffle was in reduce stages, and Priced on workers that state a cost, which came to Cost.
	Shuffle time.Duration `json:"shuffle,omitempty"`
	Priced  time.Duration `json:"priced,omitempty"`
	Cost    float64       `json:"cost,omitempty"`
}

// Add adds o to t.
func (t *Totals) Add(o Totals) {
	t.Tasks += o.Tasks
	t.Hits += o.Hits
	t.DiskHits += o.DiskHits
	t.Misses += o.Misses
	t.Warmed += o.Warmed
	t.Load += o.Load
	t.Compute += o.Compute
	t.Usage.Add(o.Usage)
	t.Shuffle += o.Shuffle
	t.Priced += o.Priced
	t.Cost += o.Cost
}

// Owners returns the tasks of the current stage that skip the queue, by worker.
func (j *Job) Owners() map[string]span.Set {
	if j.Direct != nil {
		return j.Direct
	}
	return j.Claims[j.Data].Owned
}

// Draw returns a worker's lot for this job. All workers compute the same lots, and each job has others.
func (j *Job) Draw(worker string) uint64 { return xxh3.HashString(j.Nonce + worker) }

// LeavesOut reports whether the current stage is faster without a worker.
func (j *Job) LeavesOut(worker string) bool { return j.Cutoff != 0 && j.Draw(worker) > j.Cutoff }

// Origin returns the stage number that names the current stage's commits and blobs.
func (j *Job) Origin() int { return j.Stage - j.Carried }

// Queued returns the tasks of the current stage that go through the queue.
// A new job's planning does not: the job's listing offers it.
func (j *Job) Queued() span.Set {
	if j.State == Pending {
		return nil
	}
	return span.Of(0, j.Tasks).Minus(Claims{Owned: j.Owners()}.Claimed())
}

// Run returns the message that offers some tasks of the current stage.
func (j *Job) Run(tasks span.Set, now time.Time) taskqueue.Run {
	return taskqueue.Run{Job: j.ID, Nonce: j.Nonce, Stage: j.Stage, Tasks: tasks, Sent: now}
}

// Queue returns the name of the current stage's queue.
func (j *Job) Queue() string {
	if j.Reduce {
		return taskqueue.Reduce
	}
	return taskqueue.Map
}

// Start puts the job before its planning.
func (j *Job) Start() {
	j.Position, j.Shape, j.Iterations = Position{At: []Frame{{}}}, Shape{Step: "plan", Tasks: 1}, 0
}

// Successor returns a copy to change and swap in, at the next stage number.
func (j *Job) Successor(now time.Time) *Job {
	next := *j
	next.Stage++
	next.Changed, next.Carried, next.Direct, next.Levels, next.Cutoff = now, 0, nil, nil, 0
	next.Spent, next.CutShort, next.Unclosed = 0, Work{}, Totals{}
	next.Vars, next.Claims = maps.Clone(j.Vars), maps.Clone(j.Claims)
	return &next
}

// again is a Successor that keeps the current stage's commits.
func (j *Job) again(now time.Time) *Job {
	next := j.Successor(now)
	next.Carried, next.Levels, next.Spent = j.Carried+1, j.Levels, j.Spent
	return next
}

// StageKey is the start of the keys of a stage's rows, which sort by stage.
func StageKey(stage int) string { return fmt.Sprintf("%010d", stage) }

// Frame is one level of a position in a program.
type Frame struct {
	Node  int  `json:"node"`
	Round int  `json:"round,omitempty"`
	Break bool `json:"break,omitempty"`
}

// The variables that outlive a job. Both hold JSON.
const (
	ResultVar = "result"
	FilesVar  = "files"
)

// RedoVar holds each task's result from the last run of a step that is run again for a lost blob.
const RedoVar = "redo"

const maxNotes = 50

// SetOverview replaces the overview, unless text is empty.
func (j *Job) SetOverview(text string) { j.Overview = cmp.Or(clip(text, 8<<10), j.Overview) }

// AddNote adds a message for the user to a row that is yet to be swapped in.
func (j *Job) AddNote(text string) {
	text = clip(text, 2048)
	if len(j.Notes) < maxNotes && !slices.Contains(j.Notes, text) {
		j.Notes = append(slices.Clip(j.Notes), text)
	}
}

// EarlyData is the key under which the cache table lists what workers fetched ahead during this stage.
func (j *Job) EarlyData() string { return j.Nonce + "-" + StageKey(j.Stage) }
