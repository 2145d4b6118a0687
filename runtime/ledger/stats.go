package ledger

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"
)

// Volume is the data that some tasks read and wrote.
type Volume struct {
	RecordsIn  int64 `json:"records_in"`
	RecordsOut int64 `json:"records_out"`
	BytesIn    int64 `json:"bytes_in"`
	BytesOut   int64 `json:"bytes_out"`
	// Spills counts the times that records did not fit in memory and went to local disk.
	Spills       int64 `json:"spills"`
	SpilledBytes int64 `json:"spilled_bytes"`
}

// Add adds o to v.
func (v *Volume) Add(o Volume) {
	v.RecordsIn += o.RecordsIn
	v.RecordsOut += o.RecordsOut
	v.BytesIn += o.BytesIn
	v.BytesOut += o.BytesOut
	v.Spills += o.Spills
	v.SpilledBytes += o.SpilledBytes
}

// Stats describes some finished tasks, in a size that does not grow with their number. It is
// folded along with their accumulators, so each task counts once however often it was attempted.
type Stats struct {
	Volume
	// Times is a histogram of the tasks' times: pairs of a bucket and its count, in rising order.
	Times    [][2]int
	Quickest time.Duration
	Slowest  TaskTime
}

// TaskTime is how long a task took.
type TaskTime struct {
	Task   int
	Time   time.Duration
	Worker string
	// Input is filled in when a stage closes or a commit is stored.
	Input string
}

// bucketsPerDoubling makes a median right to within 5%.
const bucketsPerDoubling = 8

// StatsOf returns the stats of one task.
func StatsOf(task TaskTime, volume Volume) Stats {
	bucket := int(math.Round(bucketsPerDoubling * math.Log2(float64(max(task.Time, 1)))))
	return Stats{volume, [][2]int{{bucket, 1}}, task.Time, task}
}

// Plus returns the stats of both sets of tasks.
func (s Stats) Plus(o Stats) Stats {
	if len(s.Times) == 0 {
		return o
	} else if len(o.Times) == 0 {
		return s
	}
	s.Add(o.Volume)
	s.Quickest = min(s.Quickest, o.Quickest)
	if o.Slowest.Time > s.Slowest.Time {
		s.Slowest = o.Slowest
	}
	s.Times = slices.Clone(s.Times)
	for _, bucket := range o.Times {
		i, found := slices.BinarySearchFunc(s.Times, bucket, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
		if found {
			s.Times[i][1] += bucket[1]
		} else {
			s.Times = slices.Insert(s.Times, i, bucket)
		}
	}
	return s
}

// Median returns the time of the middle task, or of the quicker of the middle two.
func (s Stats) Median() time.Duration {
	tasks, passed := 0, 0
	for _, bucket := range s.Times {
		tasks += bucket[1]
	}
	for _, bucket := range s.Times {
		passed += bucket[1]
		if 2*passed >= tasks {
			return min(max(time.Duration(math.Exp2(float64(bucket[0])/bucketsPerDoubling)), s.Quickest), s.Slowest.Time)
		}
	}
	return 0
}

// numbers lists the fields that are stored first. That order is part of the format.
func (s *Stats) numbers() []*int64 {
	return []*int64{&s.RecordsIn, &s.RecordsOut, &s.BytesIn, &s.BytesOut, &s.Spills, &s.SpilledBytes, (*int64)(&s.Quickest), (*int64)(&s.Slowest.Time)}
}

// MarshalText writes the numbers as varints in base64, and then the slowest task's worker and input, with spaces between.
// Every iteration rewrites the job row with a dozen Stats in it, and as JSON objects they slowed a quick one by 5%.
func (s Stats) MarshalText() ([]byte, error) {
	data := make([]byte, 0, 64)
	for _, n := range s.numbers() {
		data = binary.AppendUvarint(data, uint64(*n))
	}
	data = binary.AppendUvarint(data, uint64(s.Slowest.Task))
	for _, bucket := range s.Times {
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(bucket[0])), uint64(bucket[1]))
	}
	return []byte(base64.RawStdEncoding.EncodeToString(data) + " " + s.Slowest.Worker + " " + s.Slowest.Input), nil
}

// UnmarshalText undoes MarshalText.
func (s *Stats) UnmarshalText(text []byte) error {
	encoded, names, _ := strings.Cut(string(text), " ")
	data, err := base64.RawStdEncoding.DecodeString(encoded)
	rest := bytes.NewReader(data)
	next := func() int64 {
		n, readErr := binary.ReadUvarint(rest)
		err = cmp.Or(err, readErr)
		return int64(n)
	}
	*s = Stats{}
	for _, n := range s.numbers() {
		*n = next()
	}
	s.Slowest.Task = int(next())
	for rest.Len() > 0 && err == nil {
		s.Times = append(s.Times, [2]int{int(next()), int(next())})
	}
	s.Slowest.Worker, s.Slowest.Input, _ = strings.Cut(names, " ")
	return err
}

// Loss is a worker that went away with some of a stage's work.
type Loss struct {
	Worker string `json:"worker"`
	// At is the time of its last heartbeat. It is zero if the worker left in good order.
	At time.Time `json:"at,omitzero"`
}

// Loop is how the job's counted loop is going.
type Loop struct {
	// Began is when the current iteration did, and Pace how long the last few took each.
	Began time.Time     `json:"began,omitzero"`
	Pace  time.Duration `json:"pace,omitempty"`
	// A gap is the logarithm of how many times its goal the loop's measure of change is. Both are 0 unless merges report one.
	FirstGap float64 `json:"first_gap,omitempty"`
	LeastGap float64 `json:"least_gap,omitempty"`
}

// AdvanceLoop updates the Loop of a row that is about to replace last. Gap is what the merge reported, or 0.
func (j *Job) AdvanceLoop(last *Job, gap float64) {
	loop := &j.Loop
	switch {
	case j.Rounds == 0 || j.State.Ended():
		*loop = Loop{}
		return
	case loop.Began.IsZero() || j.Round == 0 && j.Iterations > last.Iterations:
		*loop = Loop{Began: j.Changed}
		return
	case j.Round > last.Round:
		took := j.Changed.Sub(loop.Began)
		if j.Round > 2 { // the first iteration also loads the data, so the second replaces it
			took = (3*loop.Pace + took) / 4
		}
		loop.Began, loop.Pace = j.Changed, took
	}
	if gap > loop.FirstGap { // the figure still grows, as the frontier of a search does
		loop.FirstGap, loop.LeastGap = gap, gap
	} else if gap > 0 {
		loop.LeastGap = min(loop.LeastGap, gap)
	}
}

// PlanStep is one step of a job's plan, as it is drawn for people.
type PlanStep struct {
	Step string `json:"step"`
	// Kind is map, reduce, or single for a step of one task.
	Kind string `json:"kind"`
	// Loop numbers the outermost loop that the step is in, from 1. MostRuns is 0 if that has no limit.
	Loop     int     `json:"loop,omitempty"`
	MostRuns float64 `json:"most_runs"`
	IfNeeded bool    `json:"if_needed"`
	// Reads names inputs, as "input" or "input NAME", and the steps whose stored records it reads.
	Reads []string `json:"reads,omitempty"`
	// Cached says that workers keep its splits parsed.
	Cached bool `json:"cached"`
	// Fused names the job's functions that run inside the step, whose records are never stored.
	Fused []string `json:"fused,omitempty"`
	// Stores is what it leaves in the storage beside variables: records, shuffle, partitions, output or destination.
	Stores string `json:"stores,omitempty"`
}
