package encode

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/internal/table"
)

// Writer writes one file of a table.
type Writer interface {
	// Write adds the record that the columns' variable holds.
	Write() error
	// Close ends the file.
	Close() (output.Frame, error)
}

// Options says how a table is stored.
type Options struct {
	// Format is one of package output's four. Compression is gzip, zstd, snappy or none, or "" for the format's default.
	Format, Compression string
	// GroupSize bounds the bytes of a row group, which Parquet holds in memory.
	GroupSize int64
	// Env lends the local disk, where the rows of .npy wait for their header.
	Env *shuffle.Env
}

// NewWriter starts a file of columns that have passed Check.
func NewWriter(w io.Writer, columns []Column, o Options) (Writer, error) {
	switch o.Format {
	case output.CSV:
		return newCSV(NewText(w, o.Compression), columns)
	case output.JSONLines:
		return newJSONLines(NewText(w, o.Compression), columns), nil
	case output.NumPy:
		return newNumPy(w, columns, o.Env)
	}
	return newParquet(w, columns, o)
}

// Folders names the partition of the record in hand, as Hive does: day=2026-03-01/country=DE.
type Folders struct {
	Columns []Column
	// last holds the values that name was made from. Neighbouring records mostly have the same.
	last []scalar
	null []bool
	// numbers holds the memory of those that are plain numbers, which is quicker to compare.
	numbers []uint64
	name    string
	next    scalar
}

// Name returns the folders' path.
func (f *Folders) Name() (string, error) {
	if len(f.Columns) == 0 {
		return "", nil
	}
	isFirst := f.last == nil
	if isFirst {
		f.last, f.null, f.numbers = make([]scalar, len(f.Columns)), make([]bool, len(f.Columns)), make([]uint64, len(f.Columns))
	}
	for i := range f.Columns {
		c := &f.Columns[i]
		if p := &c.plain; p.size > 0 && !p.isPointer {
			number := uint64(*(*uint32)(p.at))
			if p.size == 8 {
				number = *(*uint64)(p.at)
			}
			if number == f.numbers[i] && !isFirst {
				continue
			}
			f.numbers[i] = number
		}
		v, present := c.present(c.value())
		f.next = scalar{}
		if present {
			if err := c.getForText(v, &f.next); err != nil {
				return "", c.blame(err)
			}
		}
		if f.next != f.last[i] || f.null[i] == present {
			f.last[i], f.null[i], f.name = f.next, !present, ""
			f.last[i].text = strings.Clone(f.next.text)
		}
	}
	if f.name != "" {
		return f.name, nil
	}
	var folders []string
	for i, c := range f.Columns {
		value := escapeFolder(string(f.last[i].appendTo(nil, &c.Type)))
		if value == "" && !f.null[i] && c.isPointer {
			return "", c.blame(errors.New("a folder's name cannot tell empty text from nil; make the field a string, or set it to nil"))
		} else if f.null[i] || value == "" {
			value = table.NullFolder
		}
		folder := escapeFolder(c.Name) + "=" + value
		if len(folder) > 255 {
			return "", c.blame(fmt.Errorf("%.60s... is too long to name a folder", value))
		}
		folders = append(folders, folder)
	}
	f.name = strings.Join(folders, "/")
	return f.name, nil
}

// Nested reports whether the column holds lists, maps or structs.
func (c *Column) Nested() bool { return c.get == nil }

// escapeFolder writes %XX for the bytes that Hive escapes, and for those that Windows or Azure forbid.
// It also escapes the first byte of text that a reader would take for null, as DuckDB takes NULL.
func escapeFolder(text string) string {
	var out []byte
	looksNull := strings.EqualFold(text, "null") || text == table.NullFolder
	for i, c := range []byte(text) {
		special := c < ' ' || c == 0x7f || strings.IndexByte(`"#%'*/:=?\{[]^<>|`, c) >= 0
		if special || i == 0 && looksNull || i == len(text)-1 && (c == '.' || c == ' ') {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}
