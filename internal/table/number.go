package table

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unsafe"
)

var (
	tens = [20]uint64{
		1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
	}
	// exactTens are the powers of ten that a float64 holds exactly.
	exactTens = [23]float64{
		1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
	}
	// fives are the powers of five that a uint64 holds.
	fives = func() (p [28]uint64) {
		p[0] = 1
		for i := range p[1:] {
			p[i+1] = 5 * p[i]
		}
		return p
	}()
)

// Padding is how many bytes must follow the text that ScanNumbers reads, so that it can load a word anywhere.
const Padding = 8

// each has a one in every byte of a word.
const each = 0x0101010101010101

// digitCount returns how many of a word's bytes, from the first, are digits.
func digitCount(w uint64) int {
	w ^= '0' * each
	return bits.TrailingZeros64((w+0x76*each|w)&(0x80*each)) >> 3
}

// ScanPair reads two numbers of up to eight digits at b[i:], with one byte between them, and returns
// them and where they end. It returns 0 as the end if either has no digit, or a leading zero. Padding must follow.
func ScanPair(b []byte, i int) (first uint32, between byte, second uint32, end int) {
	v := binary.LittleEndian.Uint64(b[i:])
	m := digitCount(v)
	i += m + 1
	w := binary.LittleEndian.Uint64(b[i:])
	n := digitCount(w)
	if m == 0 || n == 0 || byte(v) == '0' && m > 1 || byte(w) == '0' && n > 1 {
		return 0, 0, 0, 0
	}
	return uint32(digitValue(v, m)), b[i-1], uint32(digitValue(w, n)), i + n
}

// ScanRepeats reads the lines at b[i:] that start as the pair at b[like:] does, and end after a second number from 1 to most.
// It fills pairs with first and those numbers, and returns how many it has read and where the next line starts. B ends with Padding.
func ScanRepeats(b []byte, like, i int, first, most uint32, pairs [][2]uint32) (count, next int) {
	const longest = 8 + 8 + len("\r\n")
	head := binary.LittleEndian.Uint64(b[like:])
	m := digitCount(head) + 1
	for ; m <= 8 && count < len(pairs) && i+longest+Padding <= len(b); count++ {
		line := (*[longest]byte)(b[i:])
		w := binary.LittleEndian.Uint64(line[m : m+8])
		n := digitCount(w)
		second, end := uint32(digitValue(w, n)), m+n
		if line[end] == '\r' {
			end++
		}
		if (binary.LittleEndian.Uint64(line[:])^head)<<(uint(-8*m)&63) != 0 || n == 0 || byte(w) == '0' || line[end] != '\n' || second > most {
			break
		}
		pairs[count], i = [2]uint32{first, second}, i+end+1
	}
	return count, i
}

// digitValue returns the number that a word's first n bytes spell, for n from 1 to 8.
func digitValue(w uint64, n int) uint64 {
	w = (w & (0x0f * each)) << (uint(-8*n) & 63)
	w = (w * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
	w = (w * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

// ScanNumbers fills out from the decimal numbers at b[i:], which have one separator
// between them, and returns the index after the last. It returns -1 if the text is
// anything else or a number is not finite. The results have the bits that
// strconv.ParseFloat gives. A line break or a zero, and then Padding, must follow.
func ScanNumbers(b []byte, i int, out []float64, separator, point byte) int {
	for c := 0; ; {
		var n int
		n, i = scanShortNumbers(b, i, out[c:], separator, point)
		c += n
		if c == len(out) {
			return i - 1
		}
		// Long numbers come in company, so stay here while they last.
		for start := i - 16; i-start >= 16; i++ {
			start = i
			out[c], i = scanLongNumber(b, i, point)
			if i < 0 {
				return -1
			}
			c++
			if c == len(out) {
				return i
			} else if b[i] != separator {
				return -1
			}
		}
	}
}

// scanShortNumbers is ScanNumbers for numbers with under eight digits on each
// side of the point. Their digits and the power of ten are exact floats, so one
// division rounds rightly. It returns how many it read, and where the next starts.
// No load reaches further than a word past the byte that ends the text.
func scanShortNumbers(b []byte, i int, out []float64, separator, point byte) (int, int) {
	base := unsafe.Pointer(unsafe.SliceData(b))
	at := func(i int) byte { return *(*byte)(unsafe.Add(base, i)) }
	load := func(i int) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, i))[:]) }
	for c := range out {
		var sign uint64
		if at(i) == '-' {
			sign = 1
		}
		j := i + int(sign)
		m := uint64(at(j) - '0')
		if m > 9 {
			return c, i
		}
		j++
		if at(j)-'0' <= 9 {
			w := load(j - 1)
			n := digitCount(w)
			if n == 8 {
				return c, i
			}
			m, j = digitValue(w, n), j-1+n
		}
		x := float64(int64(m))
		if at(j) == point {
			w := load(j + 1)
			n := digitCount(w)
			if uint(n-1) > 6 {
				return c, i
			}
			x, j = float64(int64(m*tens[n&7]+digitValue(w, n)))/exactTens[n&7], j+1+n
		}
		if end := at(j); end != separator && (c < len(out)-1 || end|0x20 == 'e') {
			return c, i
		}
		out[c], i = math.Float64frombits(math.Float64bits(x)|sign<<63), j+1
	}
	return len(out), i
}

// scanDigits appends the digits at b[i:] to m, which becomes math.MaxUint64 once it has too many.
func scanDigits(b []byte, i int, m uint64) (uint64, int) {
	for n := 8; n == 8; i += n {
		w := binary.LittleEndian.Uint64(b[i:])
		n = digitCount(w)
		if n == 0 {
			break
		} else if m < tens[19-n] {
			m = m*tens[n] + digitValue(w, n)
		} else {
			m = math.MaxUint64
		}
	}
	return m, i
}

func scanLongNumber(b []byte, start int, point byte) (float64, int) {
	var sign uint64
	if b[start] == '-' {
		sign = 1
	}
	first := start + int(sign)
	if b[start] == '+' {
		first++
	}
	m, i := scanDigits(b, first, 0)
	digits, exp := i-first, 0
	if b[i] == point {
		from := i + 1
		m, i = scanDigits(b, from, m)
		digits, exp = digits+i-from, from-i
	}
	if digits == 0 {
		return 0, -1
	}
	if b[i]|0x20 == 'e' {
		from, direction := i+1, 1
		if c := b[from]; c == '-' || c == '+' {
			from, direction = from+1, ','-int(c) // the comma lies between the signs
		}
		var e uint64
		e, i = scanDigits(b, from, 0)
		if i == from {
			return 0, -1
		} else if e > 999 {
			m = math.MaxUint64
		}
		exp += direction * int(e%1000)
	}
	var x float64
	switch {
	case m <= 1<<53 && exp <= 0 && -exp < len(exactTens):
		x = float64(m) / exactTens[-exp]
	case m <= 1<<53 && exp > 0 && exp < len(exactTens):
		x = float64(m) * exactTens[exp]
	case m != math.MaxUint64 && exp <= 0 && -exp < len(fives):
		x = divideByTens(m, -exp)
	default:
		var err error
		if x, err = strconv.ParseFloat(strings.Replace(string(b[first:i]), ",", ".", 1), 64); err != nil {
			return 0, -1
		}
	}
	return math.Float64frombits(math.Float64bits(x) | sign<<63), i
}

// divideByTens returns m / 10^k rightly rounded. It takes 62 or 63 bits of the
// quotient by 5^k, and marks a remainder in the lowest, far below the rounding bit.
func divideByTens(m uint64, k int) float64 {
	up, down := bits.LeadingZeros64(m), bits.LeadingZeros64(fives[k])
	m <<= up
	q, rest := bits.Div64(m>>2, m<<62, fives[k]<<down)
	if rest != 0 {
		q |= 1
	}
	return float64(int64(q)) * math.Float64frombits(uint64(1023+down-up-62-k)<<52)
}

// plainNumber reads a cell that is one finite number and nothing else.
func plainNumber(cell string, point byte) (float64, bool) {
	var small [48]byte
	b := small[:]
	if len(cell)+1+Padding > len(b) {
		b = make([]byte, len(cell)+1+Padding)
	}
	copy(b, cell)
	var x [1]float64
	end := ScanNumbers(b, 0, x[:], '\n', point)
	return x[0], end == len(cell)
}
