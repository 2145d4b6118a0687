package whorl

import (
	"cmp"
	"reflect"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/output/encode"
	"github.com/whorl-mr/whorl/internal/plan"
	"github.com/whorl-mr/whorl/internal/table"
)

// WriteOption adjusts where or how a dataset is written.
type WriteOption func(*writeOptions)

type writeOptions struct {
	folder      string
	wish        plan.Form
	names       []string
	headings    func(*Task) []Heading
	partitionBy []string
}

func gather(options []WriteOption) (o writeOptions) {
	for _, option := range options {
		option(&o)
	}
	return o
}

func (o writeOptions) named() bool { return o.names != nil || o.headings != nil }

// Into writes to a folder of that name within the job's destination, and not to its main output.
func Into(name string) WriteOption { return func(o *writeOptions) { o.folder = cmp.Or(name, ".") } }

// Format writes a table as "csv" with a header, "jsonl", "parquet" or "npy",
// unless --format or -o's extension asks for another format.
func Format(format string) WriteOption { return func(o *writeOptions) { o.wish.Format = format } }

// Format returns the format that the user asks for with --format or -o's extension, or "".
func (p *Plan) Format() string {
	return cmp.Or(output.FormatOf(p.spec.Destination()), p.spec.Format)
}

// Compress chooses "gzip", "zstd" or "none". By default Parquet has "snappy", and text is not compressed.
func Compress(compression string) WriteOption {
	return func(o *writeOptions) { o.wish.Compression = compression }
}

// Extension ends the names of parts that are no table, as in part-00000.fasta.
func Extension(extension string) WriteOption {
	return func(o *writeOptions) { o.wish.Extension = extension }
}

// FolderPer partitions a table by the values of some columns, as Hive does: day=2026-03-01/part-00000.parquet.
// The columns are left out of the files, and readers take them from the folders' names.
//
// Each task writes a part for each value that it meets, and now and then two. For fewer and larger files, SortBy those columns first.
func FolderPer(columns ...string) WriteOption {
	return func(o *writeOptions) { o.partitionBy = columns }
}

// ColumnNames names all of a table's columns, in order. A record that is a slice of strings has one for each cell.
func ColumnNames(names ...string) WriteOption { return func(o *writeOptions) { o.names = names } }

// Headings is ColumnNames for columns that are known only at run time. It also gives
// them types: a column of strings is written as the values that those spell.
func Headings(headings func(*Task) []Heading) WriteOption {
	return func(o *writeOptions) { o.headings = headings }
}

// Heading is the name and type of a column.
type Heading struct {
	Name  string
	field table.Field
}

// HeadingOf returns the heading of a column of T, which is a string, a number, a bool, a time.Time or a time.Duration.
// With a pointer to one the column may hold nulls: empty strings, or among pointers to strings nil.
func HeadingOf[T any](name string) Heading {
	field, err := table.FieldOf(reflect.TypeFor[T](), "parquet")
	if err != nil {
		panic("whorl.HeadingOf: " + err.Error())
	}
	return Heading{name, field}
}

// Holds reports whether the column's type keeps all that a cell says. An integer column does not hold "007".
func (h Heading) Holds(cell string) bool { return encode.Holds(h.field, cell) }

// KeptHeadings returns the headings of the columns that the option Keep asked for, under which
// Matrix.Kept can be written with their types. Without a header their names are empty.
func (table Table) KeptHeadings(t *Task) (headings []Heading) {
	for _, f := range table.reader.plan.Get(t).Kept {
		headings = append(headings, Heading{f.Name, f})
	}
	return headings
}
