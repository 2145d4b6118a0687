package input

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/currency"
	"golang.org/x/text/width"

	"github.com/whorl-mr/whorl/internal/table"
)

// kind is what a cell looks like before the table's style is known.
type kind uint8

const (
	empty      kind = iota
	missing         // NA, NaN, Inf, #N/A and the like
	words           // anything else that is no number
	fraction        // no cell's kind: a tally notes here that some number is not whole
	decorated       // $5 or 12%: meant as a number, but not read as one
	boolean         // true or false
	code            // an integer that would lose its form as one, such as 007
	integer         // the same in either style
	withPoint       // only a decimal point explains it
	withComma       // only a decimal comma does
	maybePoint      // 1.234
	maybeComma      // 1,234
	kinds
)

func (k kind) numeric() bool { return k >= decorated }

// classify judges a cell that may also be a column's name.
func classify(cell string) kind {
	cell = strings.TrimSpace(cell)
	switch {
	case cell == "":
		return empty
	case table.IsMissing(cell):
		return missing
	case table.Ambiguous(cell) && cell[len(cell)-4] == '.':
		return maybePoint
	case table.Ambiguous(cell):
		return maybeComma
	}
	if _, ok := (table.Style{}).Parse(cell); ok {
		if digits := strings.TrimPrefix(cell, "-"); table.AllDigits(digits) && len(digits) <= 18 && (digits[0] != '0' || cell == "0") {
			return integer
		} else if strings.ContainsAny(cell, ".,eE") {
			return withPoint
		}
		return code
	}
	if _, ok := (table.Style{Comma: true}).Parse(cell); ok {
		return withComma
	} else if table.NotFinite(cell) {
		return missing
	}
	bare := strings.TrimFunc(width.Narrow.String(cell), func(r rune) bool {
		return unicode.Is(unicode.Sc, r) || unicode.IsSpace(r) || strings.ContainsRune("%()<>~-", r)
	})
	if len(bare) < len(cell) && classify(bare).numeric() {
		return decorated
	}
	return words
}

// classifyValue judges a cell that is known to be data.
func classifyValue(cell string) kind {
	switch k := classify(cell); {
	case k != words:
		return k
	case isBoolean(cell):
		return boolean
	case isAmount(cell):
		return decorated
	}
	return words
}

func isWords(cell string) bool { return classify(cell) == words && !isBoolean(cell) }

func isBoolean(cell string) bool {
	return strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false")
}

// isAmount reports whether a cell is a number with a currency or a unit, such as CHF 12.50 or 3kg, unlike Store 12 or 3rd.
func isAmount(cell string) bool {
	first, last := strings.IndexFunc(cell, unicode.IsDigit), strings.LastIndexFunc(cell, unicode.IsDigit)
	if first < 0 || len(cell) > 40 || !classify(cell[first:last+1]).numeric() {
		return false
	}
	before, after := strings.TrimSpace(strings.TrimSuffix(cell[:first], "-")), strings.TrimSpace(cell[last+1:])
	switch {
	case before != "" && after != "", strings.Contains(before+after, " "):
		return false
	case before != "":
		_, err := currency.ParseISO(before)
		return err == nil && before == strings.ToUpper(before) || strings.ContainsFunc(before, func(r rune) bool { return unicode.Is(unicode.Sc, r) }) ||
			slices.Contains([]string{"rs", "rp", "rm", "kr", "fr"}, table.Letters(before))
	case len(after) < len(cell)-last-1: // a word after a space
		return true
	}
	return len(after) <= 4 && !slices.Contains([]string{"st", "nd", "rd", "th"}, after) && (len(after) > 1 || strings.ContainsAny(after, "kKmMgGBhs"))
}

// tally counts the kinds of cells in a column.
type tally [kinds]int

// declared returns the tally that stands for a column whose type the file declares.
func declared(k table.Kind) (t tally) {
	switch {
	case k == table.Int, k == table.Uint:
		t[integer]++
	case isNumeric(k):
		t[withPoint]++
	default:
		t[words]++
	}
	return t
}

func isNumeric(k table.Kind) bool { return k >= table.Bool && k <= table.Decimal }

// count takes in a cell of a kind.
func (t *tally) count(k kind, cell string) {
	t[k]++
	if k >= withPoint && t[fraction] == 0 {
		if x, _ := (table.Style{Comma: k == withComma || k == maybeComma}).Parse(cell); x != math.Trunc(x) {
			t[fraction]++
		}
	}
}

func (t *tally) add(other tally) {
	for k, n := range other {
		t[k] += n
	}
}

func (t *tally) numbers() (n int) {
	for _, count := range t[decorated:] {
		n += count
	}
	return n
}

// numeric reports a column of numbers, however many are missing, and even if some are words.
func (t *tally) numeric() bool { return t.numbers() > 0 && t.numbers() >= t[words] }

// guessType returns the type that holds all the cells without changing any.
func (t *tally) guessType() table.Type {
	switch n := t.numbers(); {
	case n == 0, t[words] > 0:
	case t[integer] == n:
		return table.Type{Kind: table.Int, Bits: 64}
	case t[boolean] == n:
		return table.Type{Kind: table.Bool}
	case t[withPoint] > 0 && t[integer]+t[withPoint]+t[maybePoint] == n:
		return table.Type{Kind: table.Float64}
	}
	return table.Type{Kind: table.Text}
}
