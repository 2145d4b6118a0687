// Package partition owns state that is divided among a job's tasks, and the mail between them.
// It is part of the engine, and promises no stability.
//
// A round is one stage, whose task i is partition i. The task writes its mail and the change
// to its state as a blob each, or into its result if small. The merge enters the results
// in the Manifest, a variable, so the swap that closes the stage also commits the round.
// What a worker keeps in its cache is only ever a copy of what the Manifest names.
package partition

import (
	"slices"

	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/runtime"
)

// Manifest says where each partition's state and mail are stored. It is empty before the first round.
type Manifest []Entry

// Entry is what the manifest holds of one partition.
type Entry struct {
	Log Log
	// Sent holds the mail that the partition sent in the last round.
	Sent shuffle.Content
	// Inbox lists the mail that others sent it, in the order of the senders.
	Inbox []Letter
}

// Letter is some consecutive messages from one partition to another.
type Letter struct {
	// Peer is the recipient in a Result, and the sender in an inbox.
	Peer int
	Extent
	// Shared is not 0 if the letter has several recipients. It then numbers such letters of one sender.
	Shared int
}

// Result is what one task leaves.
type Result struct {
	Partition int
	Sent      shuffle.Content
	Letters   []Letter
	// Log is nil if the state is as it was.
	Log *Log
}

// HasMail reports whether a partition has any.
func (m Manifest) HasMail(i int) bool { return i < len(m) && len(m[i].Inbox) > 0 }

// AnyMail reports whether some partition has mail.
func (m Manifest) AnyMail() bool {
	return slices.ContainsFunc(m, func(e Entry) bool { return len(e.Inbox) > 0 })
}

// Memory estimates what the busiest task of the next round needs: its state, and room to work on its mail.
func (m Manifest) Memory() (most int64) {
	for _, e := range m {
		need := e.Log.Snapshot
		for _, letter := range e.Inbox {
			need += 2 * letter.Size
		}
		most = max(most, need)
	}
	return most
}

// Commit sets v, whose value m is, to the manifest after a round. Results are in the order of their partitions.
func (m Manifest) Commit(merge *runtime.Merge, v *runtime.Variable, results []Result) {
	next := make(Manifest, merge.Count)
	for i := range min(len(m), len(next)) {
		next[i].Log = m[i].Log
	}
	var stages []int
	for _, r := range results {
		e := &next[r.Partition]
		e.Sent = r.Sent
		if r.Sent.Blob != "" {
			stages = append(stages, merge.StageOf(r.Sent.Blob))
		}
		for _, letter := range r.Letters {
			to := &next[letter.Peer]
			letter.Peer = r.Partition
			to.Inbox = append(to.Inbox, letter)
		}
		if r.Log == nil {
			continue
		}
		e.Log = *r.Log
		if blob := e.Log.Records[len(e.Log.Records)-1].Blob; blob != "" {
			e.Log.Stages = append(e.Log.Stages, merge.StageOf(blob))
		}
	}
	for _, e := range next {
		stages = append(stages, e.Log.Stages...)
	}
	slices.Sort(stages)
	merge.Set(v, next)
	merge.KeepStages(v, slices.Compact(stages))
}
