package pagerank

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"

	"github.com/whorl-mr/whorl"
)

// A token stands for a node within one nodeSet. A name that is a number of up
// to eight digits, with no leading zero, is its own token and needs no hashing.
// Any other has textToken plus its place among such names.
const textToken = 1 << 30

// maxNodes keeps tokens within 31 bits.
const maxNodes = textToken - 1

// nodeSet holds the names of nodes. It numbers them from 0: the small numbers
// in rising order, then the others in order of arrival.
type nodeSet struct {
	Numbers numberSet
	Texts   textSet
}

// addNumbers adds the small numbers among tokens, whose highest bit it ignores.
func (s *nodeSet) addNumbers(tokens []uint32) {
	set := &s.Numbers
	for _, n := range tokens {
		if n %= 2 * textToken; n >= textToken {
			continue
		}
		if page := n / 64 / pageWords; int(page) >= len(set.Pages) || set.Pages[page] == 0 {
			set.usePage(int(page))
		}
		set.Words[set.word(n)] |= 1 << (n % 64)
	}
}

// smallNumber parses a name that is its own token.
func smallNumber(name string) (uint32, bool) {
	if len(name) == 0 || len(name) > 8 || name[0] == '0' && len(name) > 1 {
		return 0, false
	}
	// All digits are checked and added at once, in the bytes of one word.
	var word uint64
	if last := len(name) - 4; last >= 0 {
		word = uint64(binary.LittleEndian.Uint32([]byte(name[:4]))) | uint64(binary.LittleEndian.Uint32([]byte(name[last:])))<<(8*last&63)
	} else {
		for i := range len(name) {
			word |= uint64(name[i]) << (8 * i)
		}
	}
	const each = 0x0101010101010101
	word = (word ^ '0'*each) << ((64 - 8*len(name)) & 63)
	if (word|(word+(0x80-10)*each))&(0x80*each) != 0 {
		return 0, false
	}
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return uint32(word * (10000<<32 + 1) >> 32), true
}

// numberSet is a bitmap that keeps only the pages in use.
type numberSet struct {
	// Pages holds where each page ends in Words, or 0.
	Pages []uint32
	Words []uint64
}

const pageWords = 64

// word returns where in Words the bit of n is. Its page must be in use.
func (s *numberSet) word(n uint32) uint32 {
	return s.Pages[n/64/pageWords] - pageWords + n/64%pageWords
}

func (s *numberSet) usePage(page int) []uint64 {
	if page >= len(s.Pages) {
		s.Pages = append(s.Pages, make([]uint32, page+1-len(s.Pages))...)
	}
	if s.Pages[page] == 0 {
		s.Words = append(s.Words, make([]uint64, pageWords)...)
		s.Pages[page] = uint32(len(s.Words))
	}
	return s.Words[s.Pages[page]-pageWords : s.Pages[page]]
}

func (s *nodeSet) clone() nodeSet {
	return nodeSet{
		numberSet{slices.Clone(s.Numbers.Pages), slices.Clone(s.Numbers.Words)},
		s.Texts.list(),
	}
}

// addAll adds the names of other.
func (s *nodeSet) addAll(other *nodeSet) {
	for page, end := range other.Numbers.Pages {
		if end > 0 {
			words := s.Numbers.usePage(page)
			for i, word := range other.Numbers.Words[end-pageWords : end] {
				words[i] |= word
			}
		}
	}
	s.Texts.addSet(&other.Texts)
}

// numbering is a complete nodeSet, ready to give each node its number.
type numbering struct {
	Set nodeSet
	// Before counts the members below each word of the set's numbers, and Small them all.
	Before []uint32
	Small  int
}

func number(set nodeSet) numbering {
	if len(set.Texts.Slots) == 0 { // tasks share the set, and must find it ready
		set.Texts.index()
	}
	n := numbering{Set: set, Before: make([]uint32, len(set.Numbers.Words))}
	for _, end := range set.Numbers.Pages {
		for i := max(end, pageWords) - pageWords; i < end; i++ {
			n.Before[i] = uint32(n.Small)
			n.Small += bits.OnesCount64(set.Numbers.Words[i])
		}
	}
	return n
}

func (n *numbering) len() int { return n.Small + len(n.Set.Texts.Ends) }

// ofNumber returns the number of the node whose name is the small number id.
func (n *numbering) ofNumber(id uint32) uint32 {
	i := n.Set.Numbers.word(id)
	return n.Before[i] + uint32(bits.OnesCount64(n.Set.Numbers.Words[i]&(1<<(id%64)-1)))
}

// of returns the number of the node with this name.
func (n *numbering) of(name string) uint32 {
	if id, ok := smallNumber(name); ok {
		return n.ofNumber(id)
	}
	return uint32(n.Small) + n.Set.Texts.addAll(nil, []string{name})[0]
}

// names calls f with the number and name of each node from first up to end. The name is valid during the call.
func (n *numbering) names(first, end int, f func(node int, name []byte)) {
	var digits []byte
	for page, last := range n.Set.Numbers.Pages {
		if last == 0 || int(n.Before[last-1])+64 <= first || int(n.Before[last-pageWords]) >= end {
			continue
		}
		node := int(n.Before[last-pageWords])
		for i, word := range n.Set.Numbers.Words[last-pageWords : last] {
			for ; word != 0; word, node = word&(word-1), node+1 {
				if first <= node && node < end {
					digits = strconv.AppendInt(digits[:0], int64((page*pageWords+i)*64+bits.TrailingZeros64(word)), 10)
					f(node, digits)
				}
			}
		}
	}
	for node := max(first, n.Small); node < end; node++ {
		f(node, n.Set.Texts.name(node-n.Small))
	}
}

// heading describes a column of the nodes' names. They are integers if all of them are, so that they match the input's ids.
func (n *numbering) heading(name string) whorl.Heading {
	integers := whorl.HeadingOf[int64](name)
	for i := range len(n.Set.Texts.Ends) {
		if !integers.Holds(string(n.Set.Texts.name(i))) {
			return whorl.HeadingOf[string](name)
		}
	}
	return integers
}
