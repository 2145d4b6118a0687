package wordcount

import (
	"math/bits"
	"unicode"
	"unicode/utf8"

	"github.com/whorl-mr/whorl"
)

const window = 64

// words emits what strings.Fields would return. It finds the white space of 64
// bytes at once, so that no branch depends on the length of a word.
func words(_ *whorl.Task, text string, emit func(string, int64)) error {
	var (
		start    int
		previous uint64 = 1 // whether the byte before the window is white space
		overhang uint64     // the bytes of a wide space that began in the window before
	)
	for at := 0; at <= len(text); at += window {
		spaces, wide := classify(text[at:])
		spaces, overhang = spaces|overhang, 0
		for ; wide != 0; wide &= wide - 1 {
			i := bits.TrailingZeros64(wide)
			if r, size := utf8.DecodeRuneInString(text[at+i:]); unicode.IsSpace(r) {
				spaces |= (1<<size - 1) << i
				overhang = (1<<size - 1) >> (window - i)
			}
		}
		before := spaces<<1 | previous
		starts, ends := before&^spaces, spaces&^before
		if previous == 0 && ends != 0 {
			emit(text[start:at+bits.TrailingZeros64(ends)], 1)
			ends &= ends - 1
		}
		for ; ends != 0; starts, ends = starts&(starts-1), ends&(ends-1) {
			emit(text[at+bits.TrailingZeros64(starts):at+bits.TrailingZeros64(ends)], 1)
		}
		if previous = spaces >> (window - 1); starts != 0 {
			start = at + bits.TrailingZeros64(starts)
		}
	}
	return nil
}

const blanks = "                                                                "

// classify returns a bit for each of the first 64 bytes that is ASCII white
// space or past the end, and for each that may begin a wider space.
func classify(text string) (spaces, wide uint64) {
	const (
		ones = 0x0101010101010101
		high = 0x80 * ones
	)
	if len(text) < window {
		text += blanks
	}
	text = text[:window]
	for i := 0; i <= window-8; i += 8 {
		s := text[i : i+8]
		x := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		// Adding 0x80-n to seven bits sets the eighth if they are at least n.
		low := x &^ high
		control := (low + (0x80-'\t')*ones) &^ (low + (0x80-'\r'-1)*ones)
		blank := ^((low ^ ' '*ones) + 0x7F*ones)
		spaces = spaces>>8 | gather((control|blank)&^x&high)
		if wide >>= 8; x&high != 0 { // wide spaces begin with C2, E1, E2 or E3, which are all 11x0_00xx
			wide |= gather(^((x^0xC0*ones)&(0x5C*ones) + 0x7F*ones) & x & high)
		}
	}
	return spaces, wide
}

// gather packs the top bits of eight bytes into the top byte.
func gather(tops uint64) uint64 { return tops * 0x0002040810204081 & (0xFF << 56) }
