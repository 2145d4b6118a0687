package input

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/whorl-mr/whorl/internal/table"
)

const (
	// A sample is a file's start: sampleSize bytes, and more if its rows are long.
	sampleSize, sampleRows, maxSample = 512 << 10, 8, 32 << 20
	// trialRows is how many rows decide the separator.
	trialRows = 500
	// surelyText is how many words, with no number among them, settle that a column is text. Judging words is slow.
	surelyText = 1000
)

// sample is what the start of one file shows of a table.
type sample struct {
	name   string
	text   string // whole lines
	whole  bool   // the text is all of the file
	source Source
	layout Layout
	// rows is the number of data rows seen, and columns what they hold.
	rows    int
	columns []tally
	// counting says that the first column numbers the rows.
	counting bool
	// doubtful is a cell like 1,234 from each column that has one.
	doubtful map[int]string
	// titles is the number of rows above the table, and headerRows that of a header's, if it has several.
	titles, headerRows int
	// declaredIndex names the columns that the file declares to be its rows' labels.
	declaredIndex []string
	// uneven names the lists of numbers that are one column since their lengths vary.
	uneven []string
	// sparkJob is the id in the name of a file that Spark wrote.
	sparkJob string
}

// record is a row of a sample that is not blank.
type record struct {
	cells      []string
	start, end int
	// apart says that a blank row stands above it.
	apart bool
}

// growing lets one sample at a time grow large, so that many files of long rows need no more memory than one.
var growing sync.Mutex

// takeSample reads about size bytes of a file, and more if they hold too few rows, and detects its layout.
func takeSample(ctx context.Context, in Input, f File, size int, opt *Options) (*sample, error) {
	text, err := openText(ctx, in, f, int64(size))
	switch s := (&sample{name: f.Name}); {
	case errors.Is(err, errParquet):
		return s, s.detectParquet(ctx, in, f, opt)
	case errors.Is(err, errNumPy):
		return s, s.detectNumPy(ctx, in, f, opt)
	case err != nil:
		return nil, err
	}
	defer text.Close()
	if !text.recoded {
		size = int(min(int64(size), f.Size+1))
	}
	alone := false
	for buf := []byte(nil); ; size = min(4*size, maxSample) {
		if size > 4*sampleSize && !alone {
			growing.Lock()
			defer growing.Unlock()
			alone = true
		}
		s := &sample{name: f.Name, source: Source{Plain: !text.recoded, Length: f.Size}}
		buf = slices.Grow(buf, size+1-len(buf))
		n, err := fill(text, buf[len(buf):size])
		buf, s.whole = buf[:len(buf)+n], ended(err)
		if s.whole {
			s.source.Length, buf = int64(len(buf)), append(buf, '\n')
		} else if err != nil {
			return nil, err
		} else if text.recoded {
			s.source.Length = scale(f.Size, int64(len(buf)+text.Buffered()), text.consumed())
		}
		s.text = view(buf)[:strings.LastIndexByte(view(buf), '\n')+1]
		last := s.whole || size == maxSample
		if !last && strings.Count(s.text, "\n") < sampleRows {
			continue
		}
		if err := s.detect(opt); err != nil {
			return nil, err
		}
		if s.rows == 0 && last && !s.whole {
			return nil, badf("%s has no complete row in its first %d MiB, which is the limit; is a quote left open?", f.Name, maxSample>>20)
		} else if last || s.rows >= sampleRows {
			s.source.Rows, s.text = scale(int64(s.rows), s.source.Length, int64(len(s.text))), ""
			return s, nil
		}
	}
}

func (s *sample) detect(opt *Options) error {
	start := 0
	if strings.HasPrefix(s.text, bom) {
		start = len(bom)
	}
	s.source.Start = int64(start)
	if isJSON, err := s.detectJSON(start, opt); isJSON || err != nil {
		return err
	}
	start, opt, err := s.passPreamble(start, opt)
	if err != nil {
		return err
	}
	d := &s.layout.Dialect
	*d = Dialect{Separator: opt.Separator, Quotes: !opt.NoQuotes, Backslash: opt.Escape == '\\'}
	if d.Quotes {
		d.Span = maxSeenSpan
	}
	first, _, _ := strings.Cut(s.text[start:], "\n")
	if hint := strings.ToLower(strings.Trim(first, "\"\r")); len(hint) == 5 && strings.HasPrefix(hint, "sep=") && strings.Contains(",;\t|:^~ ", hint[4:]) {
		start += len(first) + 1
		if d.Separator == 0 { // Excel's hint
			d.Separator = hint[4]
		}
	}
	d.QuotesAll = quotesAll(s.text[start:])
	s.chooseDialect(start, opt)
	rows, spans := d.records(s.text, start, len(s.text))
	if d.Marks != "" && !startWithNumbers(rows, opt.Edges) && strings.ContainsAny(s.text, d.Marks) {
		d.Fits, _ = commonWidth(rows)
		if len(rows) == 0 && opt.Edges {
			d.Fits = 2
		}
		rows, spans = d.records(s.text, start, len(s.text))
	}
	if slices.ContainsFunc(rows[:min(len(rows), 1)], func(row record) bool { return len(trimEmpty(row.cells)) > table.MaxColumns }) {
		return tooWide(s.name)
	}
	if opt.Numbers && opt.Columns == "" && d.Separator == blanks && len(rows) > 0 && strings.Contains(s.text[rows[0].start:rows[0].end], ":") &&
		libSVM().MatchString(s.text[rows[0].start:rows[0].end]) {
		return badf("%s is in LIBSVM's format, with cells such as 3:0.5; save its features as a dense table, Parquet or .npy", s.name)
	}
	if d.Span > 0 && !spans {
		d.Span = maxSpan
		if s.whole && len(rows) > 0 && s.framed(start) {
			d.Span = 0
		}
	}
	if len(rows) == 0 && s.whole && !s.framed(start) {
		return badf("%s, line %d: a quote is not closed%s", s.name, s.line(start), quoteAdvice)
	}
	s.source.Start = int64(start)
	s.layout.Padded = 4*strings.Count(s.text, string([]byte{d.Separator, ' '})) > len(rows)
	return s.findHeader(rows, opt)
}

// quotesAll reports whether a text's first row is in quotes from end to end, although its first cell needs none.
func quotesAll(text string) bool {
	row, _, _ := strings.Cut(trimBlanks(text), "\n")
	row, quoted := strings.CutPrefix(trimBlanks(row), `"`)
	cell, _, _ := strings.Cut(row, `"`)
	return quoted && strings.HasSuffix(row, `"`) && !strings.ContainsAny(cell, ",;|#'\t")
}

var libSVM = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\A\s*\S+(\s+(qid|\d+):[-+.\deE]+)+\s*(#.*\s*)?\z`) })

func tooWide(name string) error {
	return badf("%s has more than %d columns, which is the limit; check its line breaks, or save fewer columns", name, table.MaxColumns)
}

// addStored adds a column of a file that is not delimited text, with what was seen in it.
func (s *sample) addStored(name string, stored Stored, seen tally) error {
	n := max(stored.Length, 1)
	s.layout.Width += n
	if s.layout.Width > table.MaxColumns {
		return tooWide(s.name)
	}
	s.layout.addStored(name, stored)
	s.columns = append(s.columns, slices.Repeat([]tally{seen}, n)...)
	return nil
}

// startWithNumbers reports whether the last of some rows do, so that a line which starts with # cannot be one of them.
func startWithNumbers(rows []record, edges bool) bool {
	var seen tally
	for _, row := range rows[max(len(rows)/2, len(rows)-trialRows):] {
		seen[classify(row.cells[0])]++
		if edges && len(row.cells) > 1 {
			seen[classify(row.cells[1])]++
		}
	}
	return seen.numbers() > 0 && seen[words] == 0
}

// framed reports whether the sample's quotes are all closed.
func (s *sample) framed(start int) bool {
	_, fault := s.layout.Dialect.frame(s.text[start:], len(s.text), true)
	return fault == nil
}

func (s *sample) line(offset int) int { return 1 + strings.Count(s.text[:offset], "\n") }

// records cuts up to n rows from text[at:], and reports whether one spans lines.
func (d *Dialect) records(text string, at, n int) (rows []record, spans bool) {
	if n > trialRows {
		rows = make([]record, 0, strings.Count(text[at:], "\n"))
	}
	for hint, apart := 0, false; len(rows) < n; {
		end := d.row(text[at:], false)
		spans = spans || end.spans
		if end.n == 0 {
			break
		}
		if row := text[at : at+end.n]; !d.isComment(row) {
			cells := d.split(make([]string, 0, hint), row)
			blank := d.isBlank(cells, row)
			if !blank {
				rows, hint = append(rows, record{cells, at, at + end.n, apart}), len(cells)
			}
			apart = blank
		}
		at += end.n
	}
	return rows, spans
}

// commonWidth returns the number of cells that most rows have, and the share of rows that do.
func commonWidth(rows []record) (width int, share float64) {
	counts := map[int]int{}
	for _, row := range rows {
		counts[len(row.cells)]++
	}
	width = commonest(counts)
	return width, float64(counts[width]) / float64(max(len(rows), 1))
}

// trial is how well one separator explains a sample.
type trial struct {
	width int
	share float64
	// numbers and commas count the numeric cells of a typical row, and those with a comma.
	numbers, commas int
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
	case best.width == 0:
		return true
	case separator == blanks: // as in 1,5 2,5; mere spaces in text do not count
		return t.commas >= 2 && t.numbers >= best.numbers && t.share >= best.share-margin ||
			t.share > best.share+margin && t.numbers >= best.numbers && t.width <= max(best.width, t.numbers+1)
	default:
		return t.share > best.share+margin || t.share >= best.share && best.numbers == 0 && t.numbers > 0
	}
}

// chooseDialect settles the separator, comments and escapes.
func (s *sample) chooseDialect(start int, opt *Options) {
	d := &s.layout.Dialect
	edges := opt.Edges
	first, rest, _ := strings.Cut(strings.TrimLeft(s.text[start:], " \t\r\n"), "\n")
	if edges {
		d.Marks = "#%"
	} else if strings.HasPrefix(first, "#") && !table.IsSpreadsheetError(first) {
		d.Marks = "#"
	}
	if d.Separator == 0 {
		var best trial
		d.Separator = ','
		for _, separator := range []byte{'\t', ';', ',', '|', blanks} {
			candidate := *d
			candidate.Separator = separator
			if edges && separator == blanks {
				candidate.Span = 0
			}
			if separator != blanks && strings.IndexByte(s.text, separator) < 0 || separator == blanks && !strings.ContainsAny(s.text, " \t") {
				continue
			}
			t := s.try(candidate, start, edges)
			if separator == blanks && t.share < 1 && !edges && !opt.Numbers {
				continue // more likely one column of text
			}
			if t.beats(best, separator) || separator == blanks && d.Separator == '\t' && s.aligned(t, best, start) {
				best, d.Separator = t, separator
			}
		}
	}
	if edges && d.Separator == blanks { // a quote among names that spaces separate is likelier to be part of one
		d.Span = 0
	}
	if d.Marks == "#" && d.Separator != blanks {
		// A first line as wide as the table is its header or a row, as in "#,name,size".
		width, remark := s.try(*d, start, false).width, hasPrefix(first, "# ", "##")
		if comment := remark && (width == 0 || hasPrefix(rest, "#")) || width == 1 || width > 1 && len(d.split(nil, first)) != width; !comment {
			d.Marks = ""
		}
	}
	if d.Quotes && opt.Escape == 0 {
		s.chooseEscape(start)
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

// observe takes the kinds of the cells in some rows of data into account.
func (s *sample) observe(rows []record) {
	s.rows += len(rows)
	for _, row := range rows {
		for c, cell := range row.cells[:min(len(row.cells), len(s.columns))] {
			if s.columns[c][words] >= surelyText && s.columns[c].numbers() == 0 {
				continue
			}
			k := classifyValue(cell)
			s.columns[c].count(k, cell)
			if k >= maybePoint && s.columns[c][k] == 1 {
				s.doubtful[c] = strings.Clone(cell)
			}
		}
	}
}
