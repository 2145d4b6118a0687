package input

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/whorl-mr/whorl/internal/table"
)

// writeTable matches the start of what R's write.table gives: names in quotes with spaces between, or one name above a row's label.
var writeTable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\A"[^"\n]*"(( "[^"\n]*")+\r?\n|\r?\n("[^"\n]*" \S.*\n)(\z|"[^"\n]*" \S))`)
})

// chooseSeparator takes the one that explains the sample best, or the comma for one column. First is the sample's first line.
func (s *sample) chooseSeparator(start int, first string, opt *Options) error {
	d, names := &s.layout.Dialect, opt.names()
	if len(opt.Members) == 1 && opt.Columns == "" {
		names = opt.Members[0].Names[:1]
	}
	d.Separator = ','
	commasAreDecimal := opt.Decimal == ',' && !strings.Contains(s.text, `"`) && (!strings.Contains(first, ",") || classify(first).numeric())
	if commasAreDecimal {
		d.Separator = ';'
	}
	if hasPrefix(first, `"`) && d.Quotes && !opt.Edges && writeTable().MatchString(s.text[start:]) {
		d.Separator = blanks
		return nil
	} else if len(names) == 1 && !opt.Numbers && s.headsOneColumn(start, names[0]) {
		return s.refuseLabelledPairs(start)
	}
	var best trial
	for _, separator := range []byte{'\t', ';', ',', '|', blanks} {
		candidate := *d
		candidate.Separator = separator
		if opt.Edges && separator == blanks {
			candidate.Span = 0
		}
		if separator == ',' && commasAreDecimal {
			continue
		}
		if separator != blanks && strings.IndexByte(s.text, separator) < 0 || separator == blanks && !strings.ContainsAny(s.text, " \t") {
			continue
		}
		t := s.try(candidate, start, opt.Edges)
		if separator == blanks && !opt.Edges && !opt.Numbers { // they may only part the words of one column
			words := candidate.split(nil, first)
			switch {
			case t.share == 1 && (t.numbers > 0 || best.width > 0 || len(opt.Members) > 1 || opt.Columns != ""), len(names) > 0 && holdsAll(words, names):
			case best.width > 0 || t.width < 2 || len(words) < 2 || t.share < 0.5 || t.share < 1 && t.numbers == 0 || strings.Contains(strings.ToLower(s.name), ".csv"):
				continue
			default:
				return badf("%s, line %d: %s may be one cell or several; pass --separator space for several, or --separator , for one", s.name, s.line(start), table.Show(trimBlanks(first)))
			}
		}
		if separator == ',' && best.width > 0 && t.beats(best, separator) && s.mayStartWithProse(t, best) {
			return badf("%s, line %d: %s may be a title or a header; pass --separator %s for a title, or else --separator ,",
				s.name, s.line(t.fits[0]), table.Show(s.lineAt(t.fits[0])), map[byte]string{'\t': "tab", ';': "';'"}[d.Separator])
		}
		if t.beats(best, separator) || separator == blanks && d.Separator == '\t' && s.aligned(t, best, start) {
			best, d.Separator = t, separator
		}
	}
	return nil
}

// headsOneColumn reports whether the first row is just a name, so that the semicolons, bars and spaces below it lie within cells.
// But R writes a label in front of each row, and no name above the labels.
func (s *sample) headsOneColumn(start int, name string) bool {
	for _, separator := range []byte{'\t', ';', '|'} {
		d := s.layout.Dialect
		d.Separator = separator
		rows, _ := d.records(s.text, start, trialRows)
		if len(rows) == 0 || len(rows[0].cells) > 1 {
			return false
		}
		same, _ := table.NewIndex(rows[0].cells).Same(name)
		labelled := len(rows) > 1 && len(rows[1].cells) == 2 && (separator == '\t' || s.text[rows[1].start] == '"' || counts(rows[1:]))
		if same == nil || labelled {
			return false
		}
	}
	return true
}

// refuseLabelledPairs stops at one column whose cells are all a unique name, a semicolon and a value. R writes row labels that way if told to use no quotes.
func (s *sample) refuseLabelledPairs(start int) error {
	d := s.layout.Dialect
	d.Separator = ';'
	rows, _ := d.records(s.text, start, trialRows)
	var labels []string
	for _, row := range rows[1:] {
		if len(row.cells) != 2 {
			return nil
		}
		labels = append(labels, row.cells[0])
	}
	if len(labels) < 3 || !allNames(labels) {
		return nil
	}
	return badf("%s, line %d: %s may be one cell, or a row's label and a cell; pass --separator , for one cell, or else --separator ';'",
		s.name, s.line(rows[1].start), table.Show(s.lineAt(rows[1].start)))
}

// mayStartWithProse reports whether commas may fit the first row only since it is a sentence, while another separator finds the numbers below.
func (s *sample) mayStartWithProse(byCommas, other trial) bool {
	first, last := s.lineAt(byCommas.fits[0]), s.lineAt(byCommas.fits[len(byCommas.fits)-1])
	decimalCommas := other.commas > 0 && other.numbers == byCommas.numbers && !strings.Contains(last, ", ")
	return strings.Contains(first, ", ") && !strings.Contains(first, `"`) && (other.numbers > byCommas.numbers || decimalCommas)
}

func holdsAll(cells, names []string) bool {
	index := table.NewIndex(cells)
	return !slices.ContainsFunc(names, func(name string) bool { return index.Find(name) == nil })
}

// trial is how well one separator explains a sample.
type trial struct {
	width int
	share float64
	// numbers and commas count the numeric cells of a typical row, and those with a comma.
	numbers, commas int
	// fits has the start of each row of that width.
	fits []int
}

// explainsHeaderOf reports whether t fits the rows as well as another trial, and also a row above them that the other must take for a title.
func (t trial) explainsHeaderOf(other trial) bool {
	return t.share >= other.share && slices.Index(t.fits, other.fits[0]) > 0
}

func (s *sample) try(d Dialect, start int, loose bool) trial {
	rows, _ := d.records(s.text, start, trialRows)
	d.Fits = 2
	if len(rows) == 0 && loose { // every node may be a hashtag
		rows, _ = d.records(s.text, start, trialRows)
	}
	var t trial
	t.width, t.share = commonWidth(rows)
	if loose && t.width > 1 {
		wide := len(slices.DeleteFunc(slices.Clone(rows), func(r record) bool { return len(r.cells) < 2 }))
		t.share = float64(wide) / float64(len(rows))
	}
	for _, row := range rows {
		if len(row.cells) == t.width {
			t.fits = append(t.fits, row.start)
		}
	}
	for _, row := range slices.Backward(rows) {
		if len(row.cells) != t.width {
			continue
		}
		for _, cell := range row.cells {
			if classify(cell).numeric() && !strings.HasSuffix(cell, ",") { // as in 1, 2
				t.numbers++
				t.commas += min(strings.Count(cell, ","), 1)
			}
		}
		break
	}
	return t
}

// beats reports whether t explains a sample better than best, which a likelier separator gave.
func (t trial) beats(best trial, separator byte) bool {
	const margin = 0.1 // a header or a few bad rows do not overturn a likelier separator
	switch {
	case t.width < 2 || t.share < 0.5 && (separator == blanks || t.numbers == 0):
		return false
	case best.width == 0, separator != blanks && t.explainsHeaderOf(best):
		return true
	case best.explainsHeaderOf(t):
		return false
	case separator == blanks: // as in 1,5 2,5; mere spaces in text do not count
		return t.commas >= 2 && t.numbers >= best.numbers && t.share >= best.share-margin ||
			t.share > best.share+margin && t.numbers >= best.numbers && t.width <= max(best.width, t.numbers+1)
	default:
		return t.share > best.share+margin || t.share >= best.share && best.numbers == 0 && t.numbers > 0
	}
}

// aligned reports whether tabs only line up a table that white space separates:
// they give rows of unequal length or cells of several numbers, and white space does not.
func (s *sample) aligned(byBlanks, byTabs trial, start int) bool {
	if byBlanks.width < 2 || byBlanks.share < byTabs.share {
		return false
	}
	rows, _ := s.layout.Dialect.records(s.text, start, trialRows)
	return byBlanks.share > byTabs.share || slices.ContainsFunc(rows, func(row record) bool {
		return byBlanks.numbers == byBlanks.width && slices.ContainsFunc(row.cells, func(cell string) bool {
			first, _, several := strings.Cut(cell, " ")
			return several && classify(first).numeric() && !classify(cell).numeric()
		})
	})
}
