package table

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// forms are the ways in which two names can be equal, the closest first.
var forms = [...]func(string) string{func(name string) string { return name }, strings.ToLower, fold, Letters}

func isLetter(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }

// fold drops the letter case and the marks that only join words, so that OrderID
// equals order_id. It keeps those that tell names apart, as in CD4+, CD4-, _id and x1.5.
func fold(name string) string {
	runes := []rune(" " + strings.ToLower(norm.NFKC.String(name)) + " ")
	var folded strings.Builder
	for i := 1; i < len(runes)-1; i++ {
		before, r, after := runes[i-1], runes[i], runes[i+1]
		switch joins := unicode.IsSpace(r) || strings.ContainsRune("_.,:;/()[]", r) || r == '-' && isLetter(before) == isLetter(after); {
		case !joins, r == '_' && i == 1:
			folded.WriteRune(r)
		case unicode.IsDigit(before) && unicode.IsDigit(after):
			folded.WriteByte('.')
		}
	}
	return folded.String()
}

// Letters returns the letters and digits of a name, in lower case.
func Letters(name string) string {
	return strings.Map(func(r rune) rune {
		if isLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
}

// Index finds names in a list.
type Index struct {
	names []string
	// byForm is filled only as far as searches need, since most names match exactly.
	byForm [len(forms)]map[string][]int
}

// NewIndex returns the index of some names. Empty ones are never found.
func NewIndex(names []string) *Index { return &Index{names: names} }

// Find returns the places of the closest match of any of the names that a user gave.
// A name without signs also matches one with them, so that Price finds "Price ($)".
func (x *Index) Find(names ...string) []int {
	for form := range forms {
		for _, name := range names {
			if found := x.lookup(form, name); found != nil && (form < len(forms)-1 || fold(name) == Letters(name)) {
				return found
			}
		}
	}
	return nil
}

// Same returns the places of a name that another file or row has, for which
// signs always count. The distance is 0 for an exact match.
func (x *Index) Same(name string) (found []int, distance int) {
	for form := range len(forms) - 1 {
		if found := x.lookup(form, name); found != nil {
			return found, form
		}
	}
	return nil, 0
}

func (x *Index) lookup(form int, name string) []int {
	if x.byForm[form] == nil {
		x.byForm[form] = map[string][]int{}
		for i, name := range x.names {
			if key := forms[form](name); key != "" {
				x.byForm[form][key] = append(x.byForm[form][key], i)
			}
		}
	}
	return x.byForm[form][forms[form](name)]
}
