package pagerank

import (
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// textSet is a hash table of names that are not empty, flat so that it can be stored as it is.
type textSet struct {
	// Bytes holds the names one after another, and Ends where each ends.
	Bytes []byte
	Ends  []int
	// Slots holds a name's hash in the high half and its place plus 1 in the low, or 0.
	// A set that is only listed goes without.
	Slots []uint64
}

func (s *textSet) name(i int) []byte {
	if i == 0 {
		return s.Bytes[:s.Ends[0]]
	}
	return s.Bytes[s.Ends[i-1]:s.Ends[i]]
}

// addSet is addAll for the names of another set.
func (s *textSet) addSet(other *textSet) []uint32 {
	places, names := make([]uint32, 0, len(other.Ends)), make([]string, 0, groupSize)
	start := 0
	for ends := range slices.Chunk(other.Ends, groupSize) {
		text, base := string(other.Bytes[start:ends[len(ends)-1]]), start
		for _, end := range ends {
			names, start = append(names, text[start-base:end-base]), end
		}
		places, names = s.addAll(places, names), names[:0]
	}
	return places
}

const groupSize = 128

// addAll appends the place of each name to places. If none is new, it only reads the set.
//
// A lookup waits for memory three times, so a group of names takes each wait together.
func (s *textSet) addAll(places []uint32, names []string) []uint32 {
	var (
		hashes, slots [groupSize]uint64
		guesses       [groupSize][]byte
		likely        [groupSize]bool
	)
	for group := range slices.Chunk(names, groupSize) {
		if len(s.Slots) == 0 {
			s.index()
		}
		for i, name := range group {
			hashes[i] = xxh3.HashString(name) >> 32
		}
		for i := range group {
			slots[i] = s.Slots[hashes[i]&uint64(len(s.Slots)-1)]
		}
		for i := range group {
			if guesses[i] = nil; slots[i]>>32 == hashes[i] && slots[i] != 0 {
				guesses[i] = s.name(placeIn(slots[i]))
			}
		}
		for i, name := range group {
			likely[i] = len(guesses[i]) > 0 && guesses[i][0] == name[0]
		}
		for i, name := range group {
			if !likely[i] || string(guesses[i]) != name {
				slots[i] = s.add(name, hashes[i])
			}
			places = append(places, uint32(placeIn(slots[i])))
		}
	}
	return places
}

// list returns a copy of the names alone, with no room to spare.
func (s *textSet) list() textSet {
	return textSet{Bytes: slices.Clone(s.Bytes), Ends: slices.Clone(s.Ends)}
}

// index makes the slots of a set that has none.
func (s *textSet) index() {
	s.Slots = zeros[uint64](max(1<<bits.Len(uint(2*len(s.Ends))), 16))
	for i := range s.Ends {
		s.put(xxh3.Hash(s.name(i))>>32<<32 | uint64(i+1))
	}
}

// put finds room for the content of a slot.
func (s *textSet) put(slot uint64) {
	i, mask := slot>>32, uint64(len(s.Slots)-1)
	for s.Slots[i&mask] != 0 {
		i++
	}
	s.Slots[i&mask] = slot
}

func placeIn(slot uint64) int { return int(uint32(slot) - 1) }

// add returns the content of the name's slot.
func (s *textSet) add(name string, hash uint64) uint64 {
	mask := uint64(len(s.Slots) - 1)
	i := hash
	for ; s.Slots[i&mask] != 0; i++ {
		if slot := s.Slots[i&mask]; slot>>32 == hash && string(s.name(placeIn(slot))) == name {
			return slot
		}
	}
	s.Bytes = append(s.Bytes, name...)
	s.Ends = append(s.Ends, len(s.Bytes))
	slot := hash<<32 | uint64(len(s.Ends))
	if s.Slots[i&mask] = slot; 2*len(s.Ends) > len(s.Slots) {
		s.grow()
	}
	return slot
}

func (s *textSet) grow() {
	old := s.Slots
	s.Slots = zeros[uint64](2 * len(old))
	for _, slot := range old {
		if slot != 0 {
			s.put(slot)
		}
	}
}
