package input

import (
	"encoding/binary"
	"unsafe"
)

// unsnapIntegers decodes a Snappy block of 64-bit integers, such as ids, times and decimals.
//
// Snappy writes such an integer as its few low bytes, and then a copy of an earlier one's high bytes. A general decoder
// stores the two in turn, and stalls when it next reads across both. This one stores whole integers.
// It reports false for a block that is damaged or has too little of that form, and so leaves it to the library.
func unsnapIntegers(out, in []byte) bool {
	size, from := binary.Uvarint(in)
	if from <= 0 || size != uint64(len(out)) {
		return false
	}
	for to, others := 0, 0; others < 64+len(out)/512+to/100; others++ { // the page may start with its nulls
		if to, from = unsnapWords(out, in, to, from); from == len(in) {
			return to == len(out)
		}
		var head [8]byte
		copy(head[:], in[from:])
		word := binary.LittleEndian.Uint64(head[:])
		n, offset := snappyCopy(word)
		from += 1 + int(word&3)
		if word&3 == 0 { // a literal, whose length is in the tag or in up to four bytes after it
			n = int(word>>2&63) + 1
			if extra := n - 60; extra > 0 {
				n, from = int(word>>8&(1<<(8*extra)-1))+1, from+extra
			}
			if n <= 0 || n > len(in)-from || n > len(out)-to {
				return false
			}
			to, from = to+copy(out[to:], in[from:from+n]), from+n
			continue
		}
		if offset == 0 || offset > to || from > len(in) || n > len(out)-to {
			return false
		}
		for start, end := to-offset, to+n; to < end; {
			to += copy(out[to:end], out[start:to])
		}
	}
	return false
}

// unsnapWords decodes for as long as each copy, with any literal before it, fits a word. It returns where it stopped.
func unsnapWords(out, in []byte, to, from int) (_, _ int) {
	target, source := unsafe.Pointer(unsafe.SliceData(out)), unsafe.Pointer(unsafe.SliceData(in))
	for to+8 <= len(out) && from+8 <= len(in) {
		head := *wordIn(source, from)
		literal, tag, next := 0, head, from+1
		if head&0xF3 == 0 { // a literal of up to four bytes
			literal = int(head>>2&3) + 1
			tag, next = head>>16>>(head&0xC*2), from+3+int(head>>2&3)
		}
		n, offset := snappyCopy(tag)
		if literal+n > 8 || offset < 8 || offset > to {
			break
		}
		next += int(tag & 3)
		low := uint64(1)<<(8*literal&63) - 1
		word, step := head>>8&low|*wordIn(target, to-offset)&^low, next-from
		*wordIn(target, to), to, from = word, to+literal+n, next
		if offset != 8 || literal+n != 8 {
			continue
		}
		// Rising ids and times repeat the same tags, so the next integer's place need not wait for them to be read.
		tags := ^uint64(0) >> (-8 * step & 63) &^ (low << 8)
		for ; to+8 <= len(out) && from+8 <= len(in) && (*wordIn(source, from)^head)&tags == 0; to, from = to+8, from+step {
			*wordIn(target, to) = *wordIn(source, from)>>8&low | word&^low
		}
	}
	return to, from
}

func wordIn(base unsafe.Pointer, at int) *uint64 { return (*uint64)(unsafe.Add(base, at)) }

// snappyCopy reads the copy at the start of a word. Its offset is 0 for a literal, and for the rare copy with a four-byte offset.
func snappyCopy(word uint64) (n, offset int) {
	tag := &snappyTags[byte(word)]
	return int(tag.length), int(uint16(word>>8)&tag.mask | tag.high)
}

// snappyTags has for each tag the copy's length, the bits of its offset that follow, and those in the tag itself.
var snappyTags = func() (tags [256]struct{ length, mask, high, _ uint16 }) {
	for rest := range uint16(64) {
		short, long := &tags[rest<<2|1], &tags[rest<<2|2]
		short.length, short.mask, short.high = 4+rest&7, 0xFF, rest>>3<<8
		long.length, long.mask = 1+rest, 0xFFFF
	}
	return tags
}()
