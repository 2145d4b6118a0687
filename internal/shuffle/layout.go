package shuffle

import "encoding/binary"

const (
	// MaxPartitions bounds the reducers of a shuffle.
	MaxPartitions = 1<<16 - 1
	// NumberSize is the length of what AppendNumber writes.
	NumberSize = 2

	partitionSize = 64 << 20 // what a reducer should get
	maxMarks      = 1 << 20  // in all runs together
	markBytes     = 64       // of key, which any mark may have
)

// Layout says how a shuffle's keys are cut into partitions.
type Layout struct {
	// Numbered says that each key starts with its partition's number. Otherwise
	// partitions are ranges of keys, chosen once all runs are known.
	Numbered bool
	// Partitions is their number. Unless it is Fixed or Numbered, it is a guess
	// from the input's size, or 0, which the runs' real size may overrule.
	Partitions int
	Fixed      bool
	// Ties lets equal keys be spread over neighbouring partitions.
	Ties bool
	// GroupLen, if set, gives the length of the prefix that decides a key's
	// partition. No such prefix may be the start of another.
	GroupLen func(key []byte) int
	// Runs is the number of runs that the stage writes.
	Runs int
}

// AppendNumber starts a key of a Numbered layout.
func AppendNumber(key []byte, partition int) []byte {
	return binary.BigEndian.AppendUint16(key, uint16(partition))
}

// PartitionsFor returns the number of reducers for some bytes: enough to keep
// a few cores busy, and then in proportion.
func PartitionsFor(size int64) int {
	if size > 8*partitionSize {
		return int(min(2*ceil(size, 2*partitionSize), 1024)) // an odd one would leave a core idle at the end
	}
	return int(max(1, min(8, size>>21)))
}

func ceil(a, b int64) int64 { return (a + b - 1) / b }

func (l Layout) groupLen(key []byte) int {
	switch {
	case l.Numbered:
		return NumberSize
	case l.GroupLen != nil:
		return l.GroupLen(key)
	}
	return len(key)
}

// marked reports whether the runs get marks. If not, they are too many, and will be regrouped.
func (l Layout) marked() bool { return !l.Numbered || l.Runs*l.Partitions <= maxMarks }

// spacing returns the raw bytes between the marks of a run of some size, and
// the length of key that a mark may have. Marks with longer keys must be rarer.
func (l Layout) spacing(size int64) (stride, keyBytes int64) {
	if l.Numbered {
		return 0, NumberSize
	}
	runs := int64(max(l.Runs, 1))
	needed := max(32, 8*int64(l.Partitions))
	marks := max(min(needed, maxMarks/runs), min(size/(blockSize/2), 1024, maxMarks/4/runs), 1)
	return max(size/marks, 64), max(markBytes, (2<<20)/(runs*marks))
}
