package input

import (
	"cmp"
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
	// cells is the width of delimited rows with the empty cells at their ends.
	cells int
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
	// numeric lists the columns that the job reads as numbers.
	numeric []int
}

// record is a row of a sample that is not blank.
type record struct {
	cells      []string
	start, end int
	// apart says that a blank row stands above it.
	apart bool
	// marked says that its quotes mark it as data.
	marked bool
}

// firstFilled returns the row's first cell that is not empty.
func (r record) firstFilled() string { return cmp.Or(r.cells...) }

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
	chosen := s.skipLines(start, opt.FirstLine)
	if opt.FirstLine > 1 && s.whole && trimBlanks(s.text[chosen:]) == "" && trimBlanks(s.text[start:]) != "" {
		return badf("%s ends before --first-line %d", s.name, opt.FirstLine)
	}
	s.source.Start = int64(chosen)
	if isJSON, err := s.detectJSON(chosen, opt); isJSON || err != nil {
		return err
	}
	start, opt, err := s.passPreamble(start, opt)
	if err != nil {
		return err
	}
	start = max(start, chosen)
	d := &s.layout.Dialect
	*d = Dialect{Separator: opt.Separator, Quotes: !opt.NoQuotes, Backslash: opt.Escape == '\\'}
	if d.Quotes {
		d.Span = maxSeenSpan
	}
	first, _, _ := strings.Cut(s.text[start:], "\n")
	if hint := strings.ToLower(strings.Trim(first, "\"\r")); len(hint) == 5 && strings.HasPrefix(hint, "sep=") && strings.Contains(",;\t|:^~ ", hint[4:]) {
		start += len(first) + 1
		if d.Separator == 0 { // Excel's hint
			hinted := *opt
			d.Separator, hinted.Separator, opt = hint[4], hint[4], &hinted
		}
	}
	if err := s.chooseDialect(start, opt); err != nil {
		return err
	}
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
	if err := s.findHeader(rows, opt); err != nil || opt.Escape != 0 || d.Separator == ',' { // lines of prose often have a comma each
		return err
	}
	d.Width = s.layout.Width
	return nil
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

// lineAt returns the rest of the line from an offset.
func (s *sample) lineAt(offset int) string {
	line, _, _ := strings.Cut(s.text[offset:], "\n")
	return trimBlanks(line)
}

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
				rows, hint = append(rows, record{cells, at, at + end.n, apart, d.marksData(row)}), len(cells)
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

// chooseDialect settles the separator, comments, escapes and quoting.
func (s *sample) chooseDialect(start int, opt *Options) (err error) {
	d := &s.layout.Dialect
	edges := opt.Edges
	first, rest, _ := strings.Cut(strings.TrimLeft(s.text[start:], " \t\r\n"), "\n")
	if edges {
		d.Marks = "#%"
	} else if strings.HasPrefix(first, "#") && !table.IsSpreadsheetError(first) {
		d.Marks = "#"
	}
	if d.Separator == 0 {
		err = s.chooseSeparator(start, first, opt)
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
	d.MayBeDump = opt.Escape == 0 && !d.Backslash && d.hasDumpsNull(s.text)
	s.chooseQuoting(start)
	return err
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
