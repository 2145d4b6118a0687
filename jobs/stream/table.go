package stream

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// whyNotCut keeps a table whole unless every mapper is sure to get what it expects. By default, Whorl cannot tell
// whether a mapper takes its first line for a header, as csv.DictReader does, or for data, as cat does.
// A mapper that gets the whole file is right either way, so a wrong guess here costs only time.
func (f flags) whyNotCut(name, head string) string {
	const whole = "one mapper reads this whole file, since "
	switch top := topOf(head); {
	case !f.RepeatHeader && (isNamedAsTable(name) || top.mayHaveHeader()):
		return whole + "it may have a header. To run many, add --repeat-header if the mapper expects a header, or else --no-repeat-header"
	case !f.RepeatHeader:
	case !f.NoTitle && top.mayHaveTitle():
		return whole + "its first line may be a title, and --repeat-header repeats only that line. To run many, remove the title, or add --no-title if that line is the whole header"
	case top.spansLines:
		return whole + "a quoted cell holds a line break, and --repeat-header cuts between lines"
	}
	return ""
}

// headerLines returns how many of a file's first lines a sample keeps. One row of data too many does no harm there.
func (f flags) headerLines(name, head string) int {
	top := topOf(head)
	switch {
	case !f.RepeatHeader && !isNamedAsTable(name) && !top.mayHaveHeader():
		return 0
	case f.NoTitle || !top.mayHaveTitle():
		return top.blank + 1
	}
	return top.blank + 2 + max(slices.IndexFunc(top.rows, func(cells []string) bool { return len(cells) == top.width && cells[top.width-1] != "" }), 0)
}

func isNamedAsTable(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".csv" || extension == ".tsv"
}

const (
	separators = ",\t;|"
	// topLines is how many of a file's lines show its layout.
	topLines = 1000
)

var quoted = lazyRegexp(`"[^"\n]*"`)

// top is the start of a file, read as a table.
type top struct {
	// blank counts the blank lines above lines, and rows holds the cells of those.
	blank int
	lines []string
	rows  [][]string
	// width is the usual number of cells in a row. The file is regular if most rows have so many.
	width   int
	regular bool
	// hasColumns is false for text in which each line is one cell.
	hasColumns bool
	// spansLines says that a quoted cell holds a line break.
	spansLines bool
}

func topOf(head string) (t top) {
	var quotes quoting
	for line := range strings.Lines(strings.TrimPrefix(head, "\uFEFF")) {
		if len(t.lines) == topLines || len(t.lines) > 1 && !strings.HasSuffix(line, "\n") {
			break
		}
		quotes.scan(line)
		t.spansLines = t.spansLines || quotes.open
		// A quoted cell keeps only its first word, and so no separator.
		line = quoted().ReplaceAllStringFunc(strings.TrimRight(line, "\r\n"), func(cell string) string {
			const breaks = separators + ` "`
			cell = strings.TrimLeft(cell, breaks)
			return cell[:max(strings.IndexAny(cell, breaks), 0)]
		})
		if t.lines == nil && strings.TrimSpace(line) == "" {
			t.blank++
		} else {
			t.lines = append(t.lines, line)
		}
	}
	split, counts := t.splitter(), map[int]int{}
	if t.hasColumns = split != nil; !t.hasColumns {
		split = func(line string) []string { return []string{line} }
	}
	for _, line := range t.lines {
		cells := split(line)
		t.rows = append(t.rows, cells)
		if counts[len(cells)]++; len(cells) > 0 && counts[len(cells)] > counts[t.width] || t.width == 0 {
			t.width = len(cells)
		}
	}
	t.regular = 2*counts[t.width] > len(t.lines)
	return t
}

// splitter chooses the separator that is in most lines, or returns nil. Prose has spaces too, so those separate only rows that hold numbers.
func (t top) splitter() func(line string) []string {
	count := func(has func(string) bool) int {
		return len(slices.DeleteFunc(slices.Clone(t.lines), func(l string) bool { return !has(l) }))
	}
	best, most := "", len(t.lines)/2
	for _, separator := range strings.Split(separators, "") {
		if n := count(func(line string) bool { return strings.Contains(line, separator) }); n > most {
			best, most = separator, n
		}
	}
	switch {
	case best != "":
		return func(line string) []string { return strings.Split(line, best) }
	case count(func(line string) bool { return hasNumber(strings.Fields(line)) }) > most:
		return strings.Fields
	}
	return nil
}

// mayHaveHeader reports whether the first line could name the cells of the second, or an early line those of most others.
func (t top) mayHaveHeader() bool {
	if len(t.lines) < 2 || strings.HasPrefix(t.lines[0], "{") { // JSON Lines
		return false
	}
	for _, separator := range strings.Split(separators, "") {
		if names := strings.Split(t.lines[0], separator); len(names) > 1 && strings.Contains(t.lines[1], separator) && areNames(names) {
			return true
		}
	}
	if names, cells := strings.Fields(t.lines[0]), strings.Fields(t.lines[1]); len(names) == len(cells) && areNames(names) && hasNumber(cells) {
		return true
	}
	full := slices.DeleteFunc(slices.Clone(t.rows), func(cells []string) bool { return len(cells) != t.width })
	return t.hasColumns && t.regular && slices.ContainsFunc(full[:min(len(full), 10)], areNames)
}

// mayHaveTitle reports whether the first line could be no header, or only a part of one.
func (t top) mayHaveTitle() bool {
	if len(t.rows) < 3 {
		return false
	}
	first := t.rows[0]
	// A spreadsheet pads its title with empty cells.
	isPadded := len(first) > 1 && first[len(first)-1] == "" && slices.ContainsFunc(t.rows, func(cells []string) bool {
		return len(cells) == len(first) && cells[len(cells)-1] != ""
	})
	return len(first) != t.width && (t.regular || len(first) == 1) || isPadded || strings.TrimSpace(t.lines[1]) == "" || !t.secondIsData()
}

// secondIsData reports whether the second row is too like those below to be the header.
// Each cell must have a form that its column has, and the cells that are at home there must be no fewer than the strangers.
func (t top) secondIsData() bool {
	second, below := t.rows[1], t.rows[2:]
	if slices.Equal(second, below[0]) {
		return true
	}
	// Joined files repeat their header.
	below = slices.DeleteFunc(slices.Clone(below), func(cells []string) bool { return slices.Equal(cells, second) })
	atHome, strangers, counts := 0, 0, countsUp(second) && !countsUp(below[0]) || areYears(second) && !areYears(below[0])
	for c, cell := range second {
		if strings.TrimSpace(cell) == "" {
			continue
		}
		values, forms := map[string]int{}, map[string]bool{}
		for _, cells := range below {
			if c < len(cells) {
				values[cells[c]]++
				forms[formOf(cells[c])] = true
			}
		}
		switch {
		case !forms[formOf(cell)], counts && startsAsNumber(cell):
			return false
		case values[cell] > 1:
			atHome++
		case 10*len(values) <= len(below): // the column has few values, and this is none of them
			strangers++
		case startsAsNumber(cell):
			atHome++
		}
	}
	return atHome >= max(strangers, 1)
}

var (
	digit    = lazyRegexp(`\d`)
	decimals = lazyRegexp(`[.,]\d+$`)
)

// formOf reduces a number to the length of its whole part and whether it has decimals, and all text to one form.
func formOf(cell string) string {
	if !startsAsNumber(cell) {
		return ""
	}
	return digit().ReplaceAllString(decimals().ReplaceAllString(strings.Trim(cell, " +-"), "."), "9")
}

// countsUp reports whether a row's numbers rise in equal steps, as those that name columns do. Of two, the step must be 1.
func countsUp(cells []string) bool {
	var numbers []float64
	for _, cell := range cells {
		if x, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil {
			numbers = append(numbers, x)
		}
	}
	for i := 1; i < len(numbers); i++ {
		if step := numbers[i] - numbers[i-1]; step <= 0 || step != numbers[1]-numbers[0] {
			return false
		}
	}
	return len(numbers) > 2 || len(numbers) == 2 && numbers[1] == numbers[0]+1
}

// areYears reports whether all of a row's numbers could be years, which often name columns.
func areYears(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool {
		year, _ := strconv.Atoi(strings.TrimSpace(cell))
		return startsAsNumber(cell) && (year < 1800 || year > 2100)
	})
}

func hasNumber(cells []string) bool { return slices.ContainsFunc(cells, startsAsNumber) }

// areNames reports whether cells are words, apart from any that count upwards, as years and pandas' 0,1,2 do.
func areNames(cells []string) bool {
	var numbers []int
	for _, cell := range cells {
		if !startsAsNumber(cell) {
			continue
		}
		n, err := strconv.Atoi(strings.Trim(cell, "\" \r"))
		if err != nil || len(numbers) > 0 && n != numbers[len(numbers)-1]+1 {
			return false
		}
		numbers = append(numbers, n)
	}
	return len(numbers) != 1
}

func startsAsNumber(cell string) bool {
	return strings.IndexAny(strings.TrimLeft(cell, "\" +-."), "0123456789") == 0
}
