package encode

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/compress"
)

// snappySample is how much of a page's end shows which encoder suits it.
const snappySample = 4 << 10

// fastSnappy compresses with the quickest encoder of Snappy's format. The library's own choice favours size.
type fastSnappy struct{ compress.Codec }

// Encode uses snapIntegers, which is three times as fast, where that makes the sample at most a fifth larger.
func (fastSnappy) Encode(dst, src []byte) ([]byte, error) {
	dst = slices.Grow(dst[:0], len(src)+len(src)/4+32)
	dst = dst[:cap(dst)]
	if len(src) >= 4*snappySample {
		sample := src[len(src)-snappySample:]
		if size := len(snapIntegers(dst, sample)); size < len(sample) && size <= len(s2.EncodeSnappy(dst, sample))*6/5 {
			return snapIntegers(dst, src), nil
		}
	}
	return s2.EncodeSnappy(dst, src), nil
}

// snapIntegers encodes data that ends in 64-bit integers, without a search for matches. It writes each
// as the low bytes in which it differs from the one before, and a copy of that one's high bytes.
func snapIntegers(dst, src []byte) []byte {
	const literal, copyOfLastWord = 0, 8<<8 | 1 // Snappy's tags, less the lengths that lie from their third bit on
	n, head := binary.PutUvarint(dst, uint64(len(src))), 8+len(src)%8
	dst[n] = literal | byte(head-1)<<2
	n += 1 + copy(dst[n+1:], src[:head])
	last := binary.LittleEndian.Uint64(src[head-8:])
	for src = src[head:]; len(src) >= 8; src = src[8:] {
		word := binary.LittleEndian.Uint64(src)
		if low := uint64(bits.Len64(word^last|1)+7) / 8; low <= 4 { // a copy has four bytes or more
			both := word&(1<<(8*low)-1) | (copyOfLastWord|(4-low)<<2)<<(8*low)
			binary.LittleEndian.PutUint64(dst[n:], literal|(low-1)<<2|both<<8)
			n += int(low) + 3
		} else {
			dst[n] = literal | 7<<2
			binary.LittleEndian.PutUint64(dst[n+1:], word)
			n += 9
		}
		last = word
	}
	return dst[:n]
}
