package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// table is aligned text for standard output.
type table struct {
	header []string
	rows   [][]string
}

func newTable(header ...string) *table { return &table{header: header} }

func (t *table) row(cells ...string) { t.rows = append(t.rows, cells) }

// lines adds a row for each line of the texts, the first with a label.
func (t *table) lines(label string, texts ...string) {
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		t.row(label, strings.TrimSuffix(line, "\n"))
		label = ""
	}
}

// drop removes a column.
func (t *table) drop(heading string) {
	at := slices.Index(t.header, heading)
	t.header = slices.Delete(t.header, at, at+1)
	for i, cells := range t.rows {
		t.rows[i] = slices.Delete(cells, at, at+1)
	}
}

// paragraph returns lines of plain text as a table.
func paragraph(lines ...string) *table {
	t := newTable()
	for _, line := range lines {
		t.row(line)
	}
	return t
}

// show prints a command's answer: the object with --json, and otherwise the tables.
func (a *app) show(object any, tables ...*table) error {
	if a.JSON {
		return a.printJSON(object)
	}
	return a.printTables(tables...)
}

// printTables prints those that have rows, with a blank line between them.
func (a *app) printTables(tables ...*table) error {
	buffer := bufio.NewWriter(a.stdout) // it keeps the first error
	columns := tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)
	for i, t := range slices.DeleteFunc(tables, func(t *table) bool { return len(t.rows) == 0 }) {
		if i > 0 {
			fmt.Fprintln(columns)
		}
		for _, cells := range append([][]string{t.header}, t.rows...) {
			for i := range cells {
				cells[i] = oneLine(cells[i])
			}
			if len(cells) > 0 {
				fmt.Fprintln(columns, strings.Join(cells, "\t"))
			}
		}
	}
	return cmp.Or(columns.Flush(), buffer.Flush())
}
