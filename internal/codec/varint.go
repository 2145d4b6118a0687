package codec

import (
	"encoding/binary"
	"math/bits"
)

// A varint takes a byte for every 7 bits, as those of encoding/binary do, but its size is all in its first
// byte: the lowest bit that is set there gives it. So it is read and written as one word, with two shifts.
// A number of over 56 bits is a zero byte and then its own eight.

func zigzag(n int64) uint64   { return uint64(n<<1 ^ n>>63) }
func unzigzag(x uint64) int64 { return int64(x>>1) ^ -int64(x&1) }

// packVarint returns the varint of up to 56 bits as a word.
func packVarint(x uint64) (word uint64, size int) {
	more := (bits.Len64(x|1) - 1) * 37 >> 8 // divides by 7
	return (x<<1 | 1) << (more & 7), more + 1
}

// unpackVarint undoes packVarint. The word's first byte must not be zero.
func unpackVarint(word uint64) (x uint64, size int) {
	size = bits.TrailingZeros8(uint8(word)) + 1
	return word << (-8 * size & 63) >> (-7 * size & 63), size
}

func appendUvarint(buf []byte, x uint64) []byte {
	if x >= 1<<56 {
		return binary.LittleEndian.AppendUint64(append(buf, 0), x)
	}
	word, size := packVarint(x)
	if cap(buf)-len(buf) >= 8 {
		return binary.LittleEndian.AppendUint64(buf, word)[:len(buf)+size]
	}
	for ; size > 0; size, word = size-1, word>>8 {
		buf = append(buf, byte(word))
	}
	return buf
}

// uvarint returns a size of 0 if the data ends too soon.
func uvarint(data []byte) (x uint64, size int) {
	switch word := wordAt(data, 0); {
	case byte(word) != 0:
		x, size = unpackVarint(word)
	case len(data) >= 9:
		return binary.LittleEndian.Uint64(data[1:]), 9
	}
	if size > len(data) {
		return 0, 0
	}
	return x, size
}

// wordAt returns the eight bytes from data[i:] on. It may reach past the data, as long as it stays in the array.
func wordAt(data []byte, i int) (word uint64) {
	if i+8 <= cap(data) {
		return binary.LittleEndian.Uint64(data[i : i+8])
	}
	for j, b := range data[i:] {
		word |= uint64(b) << (8 * j)
	}
	return word
}

func appendVarint(buf []byte, n int64) []byte { return appendUvarint(buf, zigzag(n)) }

func varint(data []byte) (n int64, size int) {
	x, size := uvarint(data)
	return unzigzag(x), size
}
