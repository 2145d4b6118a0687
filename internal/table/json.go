package table

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// This scanner checks JSON and cuts it into values in one pass, without decoding
// any. Each skip function returns where its token ends, or -1 if that is not valid.

// maxNesting bounds the depth of a JSON value.
const maxNesting = 1000

// EachItem passes on the members of an object, or the elements of an array with
// empty keys. It reports whether the text is one valid value of any kind.
// Keys and values are as they are written, with their quotes.
func EachItem(text string, visit func(key, value string)) bool {
	end := skipValue(text, skipSpace(text, 0), 0, visit)
	return end >= 0 && skipSpace(text, end) == len(text)
}

func skipValue(s string, i, depth int, visit func(key, value string)) int {
	if i >= len(s) {
		return -1
	}
	switch s[i] {
	case '"':
		return skipString(s, i+1)
	case '{', '[':
		return skipItems(s, i, depth+1, visit)
	case 't':
		return skipWord(s, i, "true")
	case 'f':
		return skipWord(s, i, "false")
	case 'n':
		return skipWord(s, i, "null")
	}
	return skipNumber(s, i)
}

func skipItems(s string, i, depth int, visit func(key, value string)) int {
	closer := s[i] + 2 // } and ] both lie two past their openers
	i = skipSpace(s, i+1)
	if byteAt(s, i) == closer {
		return i + 1
	}
	for depth <= maxNesting {
		key := ""
		if closer == '}' {
			if byteAt(s, i) != '"' {
				break
			}
			end := skipString(s, i+1)
			if end < 0 {
				break
			}
			key, i = s[i:end], skipSpace(s, end)
			if byteAt(s, i) != ':' {
				break
			}
			i = skipSpace(s, i+1)
		}
		end := skipValue(s, i, depth, nil)
		if end < 0 {
			break
		}
		if visit != nil {
			visit(key, s[i:end])
		}
		i = skipSpace(s, end)
		if byteAt(s, i) == closer {
			return i + 1
		} else if byteAt(s, i) != ',' {
			break
		}
		i = skipSpace(s, i+1)
	}
	return -1
}

// byteAt returns 0 past the end.
func byteAt(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

func skipSpace(s string, i int) int {
	for uint(i) < uint(len(s)) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\t' || s[i] == '\r' || s[i] == '\n') {
		i++
	}
	return i
}

func skipWord(s string, i int, word string) int {
	if strings.HasPrefix(s[i:], word) {
		return i + len(word)
	}
	return -1
}

// skipString starts after the opening quote.
func skipString(s string, i int) int {
	for i < len(s) {
		if i+8 <= len(s) { // jump to the first quote, backslash or control character of eight bytes
			w := wordAt(s, i)
			stops := ((w ^ '"'*each - each) | (w ^ '\\'*each - each) | (w - ' '*each)) &^ w & (0x80 * each)
			if stops == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(stops) >> 3
		}
		switch c := s[i]; {
		case c == '"':
			return i + 1
		case c != '\\' && c >= ' ':
			i++
		case c == '\\' && strings.IndexByte(`"\/bfnrt`, byteAt(s, i+1)) >= 0:
			i += 2
		case c == '\\' && i+6 <= len(s) && s[i+1] == 'u' && strings.Trim(s[i+2:i+6], "0123456789abcdefABCDEF") == "":
			i += 6
		default:
			return -1
		}
	}
	return -1
}

// wordAt returns the eight bytes at s[i:], the first one lowest.
func wordAt(s string, i int) uint64 {
	return binary.LittleEndian.Uint64(unsafe.Slice(unsafe.StringData(s), len(s))[i:])
}

func skipNumber(s string, i int) int {
	if i+8 <= len(s) && s[i] != '0' { // most numbers are short integers
		if n := digitCount(wordAt(s, i)); n > 0 && n < 8 && s[i+n] == ',' {
			return i + n
		}
	}
	if s[i] == '-' {
		i++
	}
	if byteAt(s, i) == '0' {
		i++
	} else {
		i = skipDigits(s, i)
	}
	if byteAt(s, i) == '.' {
		i = skipDigits(s, i+1)
	}
	if byteAt(s, i)|0x20 == 'e' {
		i++
		if byteAt(s, i) == '+' || byteAt(s, i) == '-' {
			i++
		}
		i = skipDigits(s, i)
	}
	return i
}

func skipDigits(s string, start int) int {
	i := start
	for isDigit(byteAt(s, i)) {
		i++
	}
	if i == start {
		return -1
	}
	return i
}

// Unquote returns the content of a JSON string, and any other value as it is.
func Unquote(value string) string {
	switch {
	case len(value) < 2 || value[0] != '"':
		return value
	case strings.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	return gjson.Parse(value).Str
}
