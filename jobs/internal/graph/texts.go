package graph

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// textList is a list of names, flat so that it is quick to store.
type textList struct {
	// Bytes holds the names one after another, and Ends where each ends.
	Bytes []byte
	Ends  []int
}

func (s *textList) push(name []byte) {
	s.Bytes = append(s.Bytes, name...)
	s.Ends = append(s.Ends, len(s.Bytes))
}

// clone returns a copy with no room to spare.
func (s *textList) clone() textList { return textList{slices.Clone(s.Bytes), slices.Clone(s.Ends)} }

func (s *textList) name(i int) []byte {
	if i == 0 {
		return s.Bytes[:s.Ends[0]]
	}
	return s.Bytes[s.Ends[i-1]:s.Ends[i]]
}

// textSet is a hash table of names that are not empty. It lists them in order of arrival.
type textSet struct {
	textList
	// slots holds a name's hash in the high half and its place plus 1 in the low, or 0.
	slots []uint64
}

// addList is addAll for a textList.
func (s *textSet) addList(other textList) []uint32 {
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

// addAll appends the place of each name to places.
//
// A lookup waits for memory three times, so a group of names takes each wait together.
func (s *textSet) addAll(places []uint32, names []string) []uint32 {
	if len(names) == 0 {
		return places
	}
	var (
		hashes, slots [groupSize]uint64
		guesses       [groupSize][]byte
		likely        [groupSize]bool
	)
	if s.slots == nil {
		s.slots = make([]uint64, 16)
	}
	for group := range slices.Chunk(names, groupSize) {
		for i, name := range group {
			hashes[i] = xxh3.HashString(name) >> 32
		}
		for i := range group {
			slots[i] = s.slots[hashes[i]&uint64(len(s.slots)-1)]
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

// put finds room for the content of a slot.
func (s *textSet) put(slot uint64) {
	i, mask := slot>>32, uint64(len(s.slots)-1)
	for s.slots[i&mask] != 0 {
		i++
	}
	s.slots[i&mask] = slot
}

func placeIn(slot uint64) int { return int(uint32(slot) - 1) }

// add returns the content of the name's slot.
func (s *textSet) add(name string, hash uint64) uint64 {
	mask := uint64(len(s.slots) - 1)
	i := hash
	for ; s.slots[i&mask] != 0; i++ {
		if slot := s.slots[i&mask]; slot>>32 == hash && string(s.name(placeIn(slot))) == name {
			return slot
		}
	}
	s.Bytes = append(s.Bytes, name...)
	s.Ends = append(s.Ends, len(s.Bytes))
	slot := hash<<32 | uint64(len(s.Ends))
	if s.slots[i&mask] = slot; 2*len(s.Ends) > len(s.slots) {
		s.grow()
	}
	return slot
}

func (s *textSet) grow() {
	old := s.slots
	s.slots = zeros[uint64](2 * len(old))
	for _, slot := range old {
		if slot != 0 {
			s.put(slot)
		}
	}
}

// zeros returns n zeros. It writes them, since a fresh page that is read first faults twice.
func zeros[T any](n int) []T {
	s := make([]T, n)
	clear(s)
	return s
}
