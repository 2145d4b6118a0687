package input

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/table"
)

// Format is how a table's file is stored.
type Format uint8

// The formats of a table.
const (
	Delimited Format = iota
	JSONLines
	Parquet
	NumPy
)

// Layout is how one file of a table is read. Its columns are counted from 0.
type Layout struct {
	Format  Format
	Dialect Dialect
	Style   table.Style
	// Width is the number of columns that the file was seen to have.
	Width int
	// Names has an entry for each of those, which is empty without a Header. The
	// elements of a vector v are v[0], v[1] and so on. Entries past Width name
	// the file's NAME=VALUE folders, and keys that only other files showed.
	Names  []string
	Header bool
	// Stored says where the columns are, unless the file is delimited text.
	Stored []Stored
	// Use lists the chosen columns in their order, and Weight has one more or none. A column that the file lacks is -1.
	Use, Weight, Keep []int
	// Booleans lists the chosen columns whose text is true or false.
	Booleans []int
	// Guessed says that the sample chose the columns. Later rows must bear that out: they may have
	// no further numeric key, nor numbers in the Empty and Text columns, which were left out.
	Guessed     bool
	Empty, Text []int
	// Padded says that spaces often follow a separator. It bears only on speed.
	Padded bool
	Graph  Graph
}

// Stored is a column as a file stores it. A vector is one of these, but Length of the table's columns.
type Stored struct {
	First, Length int
	// Path leads to a JSON value, and Node is the place in Parquet's schema.
	Path []string
	Node int
	// Type is what the file declares for the column, or for a vector's elements.
	Type table.Type
}

// Column is a chosen column.
type Column struct {
	// Name is empty in a table without a header.
	Name string `json:"name,omitempty"`
	// Number counts from 1.
	Number int `json:"number"`
}

// addStored appends a stored column, or the elements of a vector.
func (l *Layout) addStored(name string, s Stored) {
	s.First = len(l.Names)
	l.Stored = append(l.Stored, s)
	if s.Length == 0 {
		l.Names = append(l.Names, name)
	}
	for i := range s.Length {
		l.Names = append(l.Names, name+"["+strconv.Itoa(i)+"]")
	}
}

// storedAt returns the index of the stored column that holds column c, or -1.
// In delimited text, each column is stored on its own.
func (l *Layout) storedAt(c int) int {
	if l.Format == Delimited && c < l.Width {
		return c
	}
	after := sort.Search(len(l.Stored), func(s int) bool { return l.Stored[s].First > c })
	if after == 0 || c >= l.Stored[after-1].First+max(l.Stored[after-1].Length, 1) {
		return -1
	}
	return after - 1
}

// stored returns the stored column that holds column c. It is nil for delimited text and for folders.
func (l *Layout) stored(c int) *Stored {
	if s := l.storedAt(c); l.Format != Delimited && s >= 0 {
		return &l.Stored[s]
	}
	return nil
}

// vectorAt returns the vector of which column c is an element, or nil.
func (l *Layout) vectorAt(c int) *Stored {
	if s := l.stored(c); s != nil && s.Length > 0 {
		return s
	}
	return nil
}

// unitOf returns the unit of time that the file declares for column c, or 0.
func (l *Layout) unitOf(c int) time.Duration {
	if s := l.stored(c); s != nil {
		return s.Type.Unit
	}
	return 0
}

// storesFloat32 reports whether the file declares all chosen columns as float32 or float16.
func (l *Layout) storesFloat32() bool {
	return !slices.ContainsFunc(l.Use, func(c int) bool { return l.stored(c) == nil || l.stored(c).Type.Kind != table.Float32 })
}

// labels names columns for people, with runs and vectors shortened.
func (l *Layout) labels(columns []int) string {
	var items []string
	for i := 0; i < len(columns); {
		c, n := columns[i], 1
		vector, _ := vectorOf(l.Names[c])
		for ; i+n < len(columns) && columns[i+n] == c+n; n++ {
			if next, _ := vectorOf(l.Names[c+n]); l.Names[c]+l.Names[c+n] != "" && (vector == "" || next != vector) {
				break
			}
		}
		switch {
		case n > 1 && vector != "":
			items = append(items, fmt.Sprintf("%s (%d values)", printable(vector), n))
		case n > 1:
			items = append(items, fmt.Sprintf("%d-%d", c+1, c+n))
		case l.Names[c] == "":
			items = append(items, strconv.Itoa(c+1))
		default:
			items = append(items, printable(l.Names[c]))
		}
		i += n
	}
	return list(items)
}

// commonest returns the key with the highest count, the largest on a tie, and 0 if there is none.
func commonest(counts map[int]int) int {
	best := 0
	for n, count := range counts {
		if count > counts[best] || count == counts[best] && n > best {
			best = n
		}
	}
	return best
}

// vectorOf returns v for the name v[3].
func vectorOf(name string) (string, bool) {
	i := strings.LastIndexByte(name, '[')
	if i < 0 || !strings.HasSuffix(name, "]") || !table.AllDigits(name[i+1:len(name)-1]) {
		return "", false
	}
	return name[:i], true
}

// items cuts a list of columns at its commas; a name with a comma is quoted.
func items(spec string) []string {
	if spec == "" {
		return nil
	}
	return (&Dialect{Separator: ',', Quotes: true}).split(nil, spec)
}

// parseRange reads 3, 2-4 or 2-; last is 0 for an open end.
func parseRange(item string) (first, last int, ok bool) {
	from, to, isRange := strings.Cut(item, "-")
	if !isRange {
		to = from
	}
	if !table.AllDigits(from) || to != "" && !table.AllDigits(to) || len(from) > 9 || len(to) > 9 {
		return 0, 0, false
	}
	first, _ = strconv.Atoi(from)
	last, _ = strconv.Atoi(to)
	return first, last, true
}

// find resolves a list of numbers, ranges and names. A vector's name stands for all its elements, and a struct's for its fields.
func (l *Layout) find(spec string) ([]int, error) {
	var columns []int
	index, vectors := table.NewIndex(l.Names), make([]string, len(l.Names))
	for c, name := range l.Names {
		vectors[c], _ = vectorOf(name)
	}
	vectorIndex := table.NewIndex(vectors)
	for _, item := range items(spec) {
		first, last, isRange := parseRange(item)
		if isRange && strings.HasSuffix(item, "-") {
			last = l.Width
		}
		switch {
		case isRange && first >= 1 && first <= last && last <= l.Width:
			columns = append(columns, upTo(last)[first-1:]...)
		case isRange && (first == 0 || index.Find(item) == nil):
			return nil, fmt.Errorf("there is no column %s: they are numbered from 1 to %d", item, l.Width)
		case vectorIndex.Find(item) != nil && !slices.Contains(l.Names, item):
			columns = append(columns, vectorIndex.Find(item)...)
		case l.Format != Delimited && index.Find(item) == nil && l.fieldsOf(item) != nil:
			columns = append(columns, l.fieldsOf(item)...)
		default:
			c, err := l.named(index, item)
			if err != nil {
				return nil, err
			}
			columns = append(columns, c)
		}
	}
	return columns, nil
}

// fieldsOf returns the columns that are nested in the one of a name.
func (l *Layout) fieldsOf(name string) (columns []int) {
	for c, own := range l.Names {
		if len(own) > len(name) && own[len(name)] == '.' && strings.EqualFold(own[:len(name)], name) {
			columns = append(columns, c)
		}
	}
	return columns
}

// named returns the one column that goes by any of some names.
func (l *Layout) named(index *table.Index, names ...string) (int, error) {
	switch found, name := index.Find(names...), table.Show(names[len(names)-1]); {
	case names[0] == "":
		return 0, errors.New("the list of columns has an empty entry; remove the spare comma")
	case found == nil && !l.Header:
		return 0, fmt.Errorf("there is no column %s, since no header was found; choose by number, or pass --header", name)
	case found == nil && l.Format == Delimited && l.Width == 1:
		return 0, fmt.Errorf("there is no column %s, but only %s; if that is several, name what separates them, as in --separator space", name, l.labels([]int{0}))
	case found == nil:
		return 0, fmt.Errorf("there is no column %s; the columns are %s", name, l.labels(upTo(len(l.Names))))
	case len(found) > 1 && (l.Format != JSONLines || !l.spellOneName(found)): // rows of JSON may spell one key in several ways
		return 0, fmt.Errorf("columns %d and %d are both named %s; choose by number", found[0]+1, found[1]+1, name)
	default:
		return found[0], nil
	}
}

// spellOneName reports whether the names of some columns differ only in letter case or in what joins their words.
func (l *Layout) spellOneName(columns []int) bool {
	first := table.NewIndex([]string{l.Names[columns[0]]})
	return !slices.ContainsFunc(columns, func(c int) bool {
		same, _ := first.Same(l.Names[c])
		return same == nil
	})
}

// setOf returns a set of the columns in some lists.
func setOf(lists ...[]int) map[int]bool {
	set := map[int]bool{}
	for _, c := range slices.Concat(lists...) {
		set[c] = true
	}
	return set
}

func upTo(n int) []int {
	columns := make([]int, n)
	for c := range columns {
		columns[c] = c
	}
	return columns
}

// match returns where each column of another layout is in this one, or -1:
// by name if both have a header, and else by position.
func (l *Layout) match(other *Layout) []int {
	matched, index := slices.Repeat([]int{-1}, len(other.Names)), table.NewIndex(l.Names)
	for c, name := range other.Names {
		if c < min(l.Width, other.Width) && (!l.Header || !other.Header || l.Names[c] == name) {
			matched[c] = c
		} else if found, _ := index.Same(name); len(found) == 1 {
			matched[c] = found[0]
		}
	}
	return matched
}
