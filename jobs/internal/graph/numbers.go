package graph

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

const maxDigits = 8

// smallNumber parses a name that is a number of up to maxDigits digits, with no leading zero.
func smallNumber(name string) (uint32, bool) {
	if len(name) == 0 || len(name) > maxDigits || name[0] == '0' && len(name) > 1 {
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

const pageWords, pageBits = 64, 64 * 64

// word returns where in Words the bit of n is. Its page must be in use.
func (s *numberSet) word(n uint32) uint32 {
	return s.Pages[n/64/pageWords] - pageWords + n/64%pageWords
}

// bits returns the word that has the bit of n.
func (s *numberSet) bits(n uint32) uint64 {
	if page := int(n / 64 / pageWords); page >= len(s.Pages) || s.Pages[page] == 0 {
		return 0
	}
	return s.Words[s.word(n)]
}

func (s *numberSet) has(n uint32) bool { return s.bits(n)>>(n%64)&1 == 1 }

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

// add adds each of numbers, in which it ignores the highest bit, unless it is limit or more.
func (s *numberSet) add(numbers []uint32, limit uint32) {
	var bits [256]uint32
	for len(numbers) > 0 {
		passed, found := locate(s.Pages, numbers[:min(len(numbers), len(bits))], limit, &bits)
		SetBits(s.Words, bits[:found])
		if numbers = numbers[passed:]; passed == 0 {
			s.usePage(int(numbers[0] &^ sourceMark / pageBits))
		}
	}
}

// locate finds the bits in Words that add must set, until it comes to a page that is not in use.
func locate(pages, numbers []uint32, limit uint32, bits *[256]uint32) (passed, found int) {
	for i, n := range numbers {
		if n &^= sourceMark; n >= limit {
			continue
		}
		page := int(n / pageBits)
		if page >= len(pages) || pages[page] == 0 {
			return i, found
		}
		bits[uint8(found)] = (pages[page]-pageWords)*64 + n%pageBits
		found++
	}
	return len(numbers), found
}

// SetBits sets some bits of a bitmap.
//
// It takes four at a time, since on many cloud machines a load waits until the addresses of all earlier stores are known.
func SetBits(words []uint64, bits []uint32) {
	for ; len(bits) >= 4; bits = bits[4:] {
		a, b, c, d := bits[0], bits[1], bits[2], bits[3]
		words[a/64] |= 1 << (a % 64)
		words[b/64] |= 1 << (b % 64)
		words[c/64] |= 1 << (c % 64)
		words[d/64] |= 1 << (d % 64)
	}
	for _, bit := range bits {
		words[bit/64] |= 1 << (bit % 64)
	}
}

// Words yields the words of a bitmap that cover the numbers from first up to end:
// the number of each word's lowest bit, and a mask of its bits that are in that range.
func Words(first, end int) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for base := first &^ 63; base < end; base += 64 {
			if !yield(base, (1<<min(end-base, 64)-1)&^(1<<max(first-base, 0)-1)) {
				return
			}
		}
	}
}

func (s *numberSet) addRange(first, end int) {
	for base, mask := range Words(first, end) {
		s.usePage(base / 64 / pageWords)[base/64%pageWords] |= mask
	}
}

// count returns the number of members from first up to end.
func (s *numberSet) count(first, end int) (n int) {
	for base, mask := range Words(first, end) {
		n += bits.OnesCount64(s.bits(uint32(base)) & mask)
	}
	return n
}

// offsets returns the members from first up to end, less first.
func (s *numberSet) offsets(first, end int) []uint32 {
	offsets := make([]uint32, 0, s.count(first, end))
	for base, mask := range Words(first, end) {
		for word := s.bits(uint32(base)) & mask; word != 0; word &= word - 1 {
			offsets = append(offsets, uint32(base-first+bits.TrailingZeros64(word)))
		}
	}
	return offsets
}

func (s *numberSet) addSet(other numberSet) {
	for page, end := range other.Pages {
		if end > 0 {
			words := s.usePage(page)
			for i, word := range other.Words[end-pageWords : end] {
				words[i] |= word
			}
		}
	}
}

func (s *numberSet) clone() numberSet { return numberSet{slices.Clone(s.Pages), slices.Clone(s.Words)} }

// ranking is a complete numberSet that numbers its members from 0, in rising order.
type ranking struct {
	numberSet
	// Before counts the members below each word, and Len them all.
	Before []uint32
	Len    int
	// Gapless says that the members are consecutive numbers from Least on.
	Gapless bool
	Least   uint32
}

func rank(set numberSet) ranking {
	r := ranking{numberSet: set, Before: make([]uint32, len(set.Words))}
	for _, end := range set.Pages {
		for i := max(end, pageWords) - pageWords; i < end; i++ {
			r.Before[i] = uint32(r.Len)
			r.Len += bits.OnesCount64(set.Words[i])
		}
	}
	if r.Len > 0 {
		r.Least = r.member(0)
		r.Gapless = int(r.member(r.Len-1)-r.Least) == r.Len-1
	}
	return r
}

// of returns the rank of a member.
func (r *ranking) of(n uint32) uint32 {
	i := r.word(n)
	return r.Before[i] + uint32(bits.OnesCount64(r.Words[i]&(1<<(n%64)-1)))
}

// replace turns each of some members into its rank, and keeps its sourceMark.
func (r *ranking) replace(members []uint32) {
	switch least := r.Least; {
	case !r.Gapless:
		for i, n := range members {
			members[i] = n&sourceMark | r.of(n&^sourceMark)
		}
	case least > 0:
		for i := range members {
			members[i] -= least
		}
	}
}

// member returns the member of a rank. It is slow.
func (r *ranking) member(rank int) uint32 {
	page := len(r.Pages) - 1
	for r.Pages[page] == 0 || int(r.Before[r.Pages[page]-pageWords]) > rank {
		page--
	}
	first := page * pageWords * 64
	return uint32(first) + r.offsets(first, first+pageWords*64)[rank-int(r.Before[r.Pages[page]-pageWords])]
}
