package input

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/whorl-mr/whorl/internal/table"
)

// view returns b as a string without a copy; b must not change while the string is in use.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// word returns the eight bytes at b[i:], the first one lowest.
func word(b []byte, i int) uint64 { return binary.LittleEndian.Uint64(b[i : i+8]) }

// each has a one in every byte of a word.
const each = 0x0101010101010101

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

func hasSuffix(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}

// trimBlanks removes spaces, tabs and line ends from both ends of s.
func trimBlanks(s string) string {
	for s != "" && isBlank(s[0]) {
		s = s[1:]
	}
	for s != "" && isBlank(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func isBlank(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n') }

// list joins items, leaving out the middle of a long list.
func list(items []string) string {
	if len(items) > 24 {
		return fmt.Sprintf("%s, ... %s (%d in all)", strings.Join(items[:20], ", "), items[len(items)-1], len(items))
	}
	return strings.Join(items, ", ")
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// printable returns a name as it is, or quoted if it is long or would disturb a terminal.
func printable(name string) string {
	if quoted := table.Show(name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

func isEmpty(text string) bool { return text == "" }
