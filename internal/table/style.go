package table

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Style is how a table writes its numbers.
type Style struct {
	// Comma says that the decimal mark is a comma.
	Comma bool
	// Grouped says that the other mark separates thousands, also where it could be a decimal mark.
	Grouped bool
	// Unsure says that nothing has shown the decimal mark, so that 1.234 may be either number.
	Unsure bool
}

// MarkAdvice ends a message about a cell such as 1,234.
const MarkAdvice = "may separate decimals or thousands; pass --decimal '.' or --decimal ','"

// Point returns the decimal mark.
func (s Style) Point() byte {
	if s.Comma {
		return ','
	}
	return '.'
}

// Parse reads a finite number as people write it: also with separated thousands or a typographic minus.
func (s Style) Parse(cell string) (float64, bool) {
	if s.Unsure && Ambiguous(cell) {
		return 0, false
	} else if x, ok := plainNumber(cell, s.Point()); ok {
		return x, true
	}
	return plainNumber(s.plain(cell), s.Point())
}

// plain removes the marks between thousands. It returns "" if the cell is no number, or may be two.
func (s Style) plain(cell string) string {
	cell, sign := strings.TrimSpace(cell), ""
	for _, mark := range []string{"-", "\u2212", "+"} {
		if rest, ok := strings.CutPrefix(cell, mark); ok && sign == "" {
			cell, sign = rest, strings.Replace(mark, "\u2212", "-", 1)
		}
	}
	if cell == "" || cell[0] != s.Point() && !isDigit(cell[0]) {
		return ""
	}
	whole, _, _ := strings.Cut(cell, string(rune(s.Point())))
	if !s.Grouped && len(whole) == len(cell) && Ambiguous(cell) {
		return ""
	}
	return sign + ungroup(whole) + cell[len(whole):]
}

// ungroup removes the marks from digits in groups of three, and returns other text as it is.
func ungroup(whole string) string {
	for _, mark := range []string{",", ".", " ", "\u00a0", "\u202f", "'", "\u2019"} {
		first, rest, found := strings.Cut(whole, mark)
		if !found || len(first) > 3 || !AllDigits(first) || first[0] == '0' {
			continue
		}
		for group := range strings.SplitSeq(rest, mark) {
			if len(group) != 3 || !AllDigits(group) {
				return whole
			}
		}
		return strings.ReplaceAll(whole, mark, "")
	}
	return whole
}

// Ambiguous reports whether a cell's one mark may separate decimals or thousands, as in 1,234.
func Ambiguous(cell string) bool {
	cell = strings.TrimPrefix(cell, "-")
	n := len(cell) - 4
	return n >= 1 && n <= 3 && (cell[n] == '.' || cell[n] == ',') && cell[0] != '0' && AllDigits(cell[:n]) && AllDigits(cell[n+1:])
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// AllDigits reports whether s is one or more digits.
func AllDigits(s string) bool {
	for _, c := range []byte(s) {
		if !isDigit(c) {
			return false
		}
	}
	return s != ""
}

// IsMissing reports whether a cell holds one of the marks that programs write for a missing value.
func IsMissing(cell string) bool {
	if cell == "" || len(cell) > 8 || isDigit(cell[0]) {
		return cell == ""
	}
	marks := []string{"na", "n/a", "n.a.", "<na>", "nat", "nan", "-nan", "null", "none", "nil", `\n`, "?", "-", "--", "."}
	return IsSpreadsheetError(cell) || slices.ContainsFunc(marks, func(mark string) bool { return strings.EqualFold(mark, cell) })
}

// IsSpreadsheetError reports whether text starts with what a spreadsheet shows for a failed formula.
func IsSpreadsheetError(text string) bool {
	marks := []string{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(text, mark) })
}

// NotFinite reports whether a cell spells NaN, an infinity, or a number past the range of float64.
func NotFinite(cell string) bool {
	name := strings.ToLower(strings.TrimLeft(cell, "+-"))
	if name == "" || !isDigit(name[0]) {
		return name == "nan" || name == "inf" || name == "infinity" || name == "∞"
	}
	_, err := strconv.ParseFloat(cell, 64)
	return errors.Is(err, strconv.ErrRange)
}

// Show quotes the start of a user's text for a message.
func Show(s string) string {
	if len(s) > 60 {
		return strconv.Quote(strings.ToValidUTF8(s[:60], "")) + "..."
	}
	return strconv.Quote(s)
}
