package runtime

import (
	"math/bits"
	"slices"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// usualFanIn is about how many commits share a partition once a stage has levels. All their writers read them all,
	// and a partition serves 2,000 rows a second. Of large accumulators, one worker folds about foldBytes.
	usualFanIn, leastFanIn = 16, 4
	foldBytes              = 32 << 20
	// bytesPerShare is the input that counts as one more worker in shaping the levels,
	// since a long stage has many commits however few its workers are.
	bytesPerShare = 1 << 30
)

// setLevels shapes the partitions of a stage's commits for so many workers.
func setLevels(job *ledger.Job, workers int) {
	fanIn := usualFanIn
	if size := job.ResultBytes[job.Step]; size > 0 {
		fanIn = 1 << (bits.Len(uint(min(max(foldBytes/size, leastFanIn), usualFanIn))) - 1)
	}
	job.Workers, job.Levels = workers, levelsFor(job.Tasks, max(workers, int(job.Bytes/bytesPerShare)), fanIn)
	groups := 0
	for _, size := range job.Levels {
		groups += (job.Tasks + size - 1) / size
	}
	job.Groups = max(job.Groups, groups)
}

// levelsFor shapes the partitions of n tasks' commits so that nobody reads many more than fanIn rows.
func levelsFor(n, workers, fanIn int) []int {
	var levels []int
	workers = min(workers, n)
	if workers <= fanIn*3/2 {
		return nil
	}
	for size := (node{0, (n*fanIn + workers - 1) / workers}).size(); size < n; size *= fanIn {
		levels = append(levels, size)
	}
	return levels
}

// group is a subtree whose commits share a partition.
type group struct {
	node
	number int
}

// groupOf returns the smallest group that is larger than d, or else the whole tree, which is group 0.
func (s *Stage) groupOf(d node) group {
	number := 1
	for _, size := range s.Job.Levels {
		if g := block(d.Lo, size, s.Job.Tasks); g != d && g.Hi >= d.Hi && size >= d.size() {
			return group{g, number + d.Lo/size}
		}
		number += (s.Job.Tasks + size - 1) / size
	}
	return group{node{0, s.Job.Tasks}, 0}
}

// subgroups returns the groups right below g that hold some of the tasks.
func (s *Stage) subgroups(g group, tasks span.Set) []group {
	if len(s.Job.Levels) == 0 {
		return nil
	}
	var groups []group
	for lo := g.Lo; lo < g.Hi; lo += s.Job.Levels[0] {
		if tasks.Intersect(block(lo, s.Job.Levels[0], s.Job.Tasks).set()).Empty() {
			continue
		}
		var below group
		for up := s.groupOf(node{lo, lo + 1}); up != g; up = s.groupOf(up.node) {
			below = up
		}
		if below.number != 0 && !slices.Contains(groups, below) {
			groups = append(groups, below)
		}
	}
	return groups
}
