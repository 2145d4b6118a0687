package input

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Inside quotes, RFC 4180 writes a quote as "". Spark writes it as \", and a backslash as \\.
// The planner chooses one rule for each file. If it had to guess, a row that follows the other rule stops the job.

// sparkPart matches the name of a file that Spark wrote, and captures the id of the job that wrote it.
var sparkPart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`part-\d{5,}-(?:tid-\d+-)?([0-9a-f-]{36})[-\d_]*[-.]c\d{3,}\.csv[.\w]*$`)
})

// chooseEscape takes the rule that explains the sample better, or else the default of the program that named the file.
func (s *sample) chooseEscape(start int) {
	d := &s.layout.Dialect
	if strings.Contains(s.name, "part-") {
		if match := sparkPart().FindStringSubmatch(s.name); match != nil {
			s.sparkJob = match[1]
		}
	}
	escaped, advantage := d.otherEscape(), 0
	if strings.Contains(s.text, `\"`) {
		advantage = s.misquotedRows(d, start) - s.misquotedRows(escaped, start)
	}
	if advantage == 0 && s.sparkJob != "" && (strings.Contains(s.text, `\`) || strings.Contains(s.text, `""`)) {
		escaped.Guessed = true // Spark can be told to follow the RFC, and then writes cells that its default would not
		advantage = s.misquotedRows(d, start) - s.misquotedRows(escaped, start)
	}
	d.Backslash, d.Guessed = advantage > 0 || advantage == 0 && s.sparkJob != "", advantage == 0
}

// agreeOnEscapes gives the rule that one of Spark's parts shows to the other parts of its job.
func agreeOnEscapes(samples []*sample) {
	shown := map[string]Dialect{}
	for _, s := range samples {
		if s.sparkJob != "" && !s.layout.Dialect.Guessed {
			shown[s.sparkJob] = s.layout.Dialect
		}
	}
	for _, s := range samples {
		d := &s.layout.Dialect
		if sibling, ok := shown[s.sparkJob]; ok && d.Guessed {
			d.Backslash, d.Guessed = sibling.Backslash, false
		}
		d.Guessed = d.Guessed && !s.whole // no row is left that could tell
	}
}

func (d *Dialect) otherEscape() *Dialect {
	other := *d
	other.Backslash, other.Guessed = !d.Backslash, false
	return &other
}

// misquotedRows is lower for the dialect that finds more sound rows in the sample.
func (s *sample) misquotedRows(d *Dialect, start int) int {
	rows, _ := d.records(s.text, start, len(s.text))
	width, _ := commonWidth(rows)
	n := -len(rows)
	for _, row := range rows {
		if len(row.cells) != width {
			n++
		}
		n += d.misquotedCells(s.text[row.start:row.end])
	}
	return n
}

var sparksEscapes = strings.NewReplacer(`\\`, "", `\"`, "")

// misquotedCells counts the cells of a row that a writer of the dialect would not write.
// Other writers of \" leave a lone backslash as it is, but a guess of Backslash stands for Spark alone.
func (d *Dialect) misquotedCells(row string) (n int) {
	if !strings.Contains(row, `"`) {
		return 0
	}
	for _, field := range d.fields(nil, row) {
		quote, last := strings.IndexByte(field, '"'), len(field)-1
		switch {
		case quote < 0:
		case quote > 0, d.closing(field, 1) != last:
			n++
		case d.Backslash && d.Guessed && strings.ContainsAny(sparksEscapes.Replace(field[1:last]), `\"`):
			n++
		}
	}
	return n
}

// beliesGuess reports whether the other rule reads text's first row differently, and at least as well.
// The row has n bytes by this rule, or 0 if it does not end.
func (d *Dialect) beliesGuess(text string, n int) bool {
	row := text
	if n > 0 {
		row = text[:n]
	}
	if !strings.Contains(row, `\`) || !strings.Contains(row, `"`) || d.isComment(row) {
		return false
	}
	other := d.otherEscape()
	otherRow := text[:other.row(text, false).n]
	ours, theirs := d.misquotedCells(row), other.misquotedCells(otherRow)
	if len(otherRow) != n {
		return otherRow != "" && (theirs < ours || theirs == 0 && !d.Backslash)
	}
	return theirs < ours && !slices.Equal(d.split(nil, row), other.split(nil, row))
}

// hasDumpsNull reports whether a text has a bare \N at either end of a row or between two separators.
func (d *Dialect) hasDumpsNull(text string) bool {
	mark := string(rune(d.Separator))
	return strings.Contains(text, `\N`) && slices.ContainsFunc([]string{mark + `\N` + mark, mark + "\\N\n", mark + "\\N\r", "\n\\N" + mark, "\n\\N\n"},
		func(null string) bool { return strings.Contains(text, null) })
}

var dumpsEscapes = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\b`, "\b", `\f`, "\f", `\v`, "\v", `\0`, "\x00", "\\\n", "\n")

// unescapeDump undoes a dump's escapes in one column of the batch, or rejects the rows that may have some.
func (c *cutter) unescapeDump(column int) {
	d, out := &c.layout.Dialect, c.Columns[column]
	for row, cell := range out.Texts {
		if cell == "" && !d.MayBeDump { // in a dump, only \N is null
			out.Quoted = append(out.Quoted, row)
		}
		if !strings.Contains(cell, `\`) {
			continue
		}
		switch text := dumpsEscapes.Replace(cell); {
		case text == cell:
		case !d.MayBeDump:
			out.Texts[row], out.Quoted = text, append(out.Quoted, row) // \\N is no null
		case d.Quoting >= quotesText:
			c.reject(row, column, whyEscapes+"--escape backslash if it does, or else --escape quote")
		default:
			c.reject(row, column, whyEscapes+"--escape backslash --no-quotes if it does, or else --escape quote")
		}
	}
}

const whyEscapes = `the file writes nulls as \N, so a backslash may start an escape, as in the dumps of PostgreSQL and MySQL; pass `

func (d *Dialect) escapeAdvice() string {
	if d.Backslash {
		return `the file has the name of one of Spark's parts, but this row does not escape with \ as Spark does; ` +
			`pass --escape quote if a backslash is ordinary text, or else --escape backslash`
	}
	return `this row seems to write a quote as \", as Spark does, but the file's first rows do not show that; ` +
		`pass --escape backslash if it does, or else --escape quote`
}
