package input

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/whorl-mr/whorl/internal/table"
)

// idName matches the names of ids, such as id, customer_id, orderId and userid, but not acid or paid.
var idName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i:(^|[^\pL])(id|uid|uuid|guid)$|^id[^\pL]|` +
		`^(user|customer|client|account|order|product|item|movie|session|sample|patient|row|record|doc)id$)|\p{Ll}(Id|ID)$|^[Ii][Dd]\p{Lu}\p{Ll}`)
})

func isID(name string) bool { return idName().MatchString(name) }

// isIndex reports whether a column holds the labels of the rows, as the file declares or as pandas or R writes them.
func (u *union) isIndex(c int) bool {
	name := u.layout.Names[c]
	return slices.Contains(u.origins[c].declaredIndex, name) && name != "" || hasPrefix(name, "__index_level_") || c <= 2 && hasPrefix(name, "Unnamed: 0") ||
		u.layout.Header && c == 0 && u.layout.Width > 1 && (name == "" || name == "...1" || name == "index" && u.counting)
}

// The reasons for which a column is no feature, in the order in which they are reported.
const (
	asIndex  = "the row index"
	asID     = "an id"
	asFolder = "a partition's folder"
	asText   = "text"
	asEmpty  = "no values"
)

// whyLeftOut returns one of those reasons, or "" for a column of numbers.
func (u *union) whyLeftOut(c int) string {
	t := &u.columns[c]
	_, inVector := vectorOf(u.layout.Names[c])
	switch {
	case u.isIndex(c):
		return asIndex
	case u.origins[c].isFolder():
		return asFolder
	case t.numbers() == 0 && t[words] == 0:
		return asEmpty
	case !t.numeric():
		return asText
	case t[fraction]+t[decorated]+t[boolean] == 0 && !inVector && isID(u.layout.Names[c]),
		c == 0 && u.layout.Names[c] == "id" && u.layout.Width > 1: // also accession numbers such as 83332.12
		return asID
	}
	return ""
}

// chooseFeatures takes the columns of numbers, judging by all files, and says what it left out.
func (p *Plan) chooseFeatures(all *union, excluded map[int]bool) error {
	l := &all.layout
	aside, left := setOf(l.Keep, l.Weight), map[string][]int{}
	for c := range l.Names {
		if aside[c] || excluded[c] {
			continue
		}
		why := all.whyLeftOut(c)
		left[why] = append(left[why], c)
		switch {
		case why == "" && c >= l.Width:
			return fmt.Errorf("it lacks the column %s, which holds numbers in %s; choose with --columns or --exclude", l.labels([]int{c}), all.origins[c].name)
		case why == asText && all.columns[c].numbers() == 0:
			l.Text = append(l.Text, c)
		}
	}
	var reasons []string
	for _, why := range []string{asIndex, asID, asFolder, asText, asEmpty} {
		if len(left[why]) > 0 {
			reasons = append(reasons, l.labels(left[why])+" ("+why+")")
		}
	}
	leftOut := ""
	if len(reasons) > 0 {
		leftOut = "; left out: " + strings.Join(reasons, "; ")
	}
	l.Use, l.Empty, l.Guessed = left[""], left[asEmpty], true
	if len(l.Use) == 0 {
		return fmt.Errorf("no column is left that holds numbers (read as %s%s); see --separator and --columns", all.format(), leftOut)
	}
	for _, c := range l.Use {
		if vector := l.vectorAt(c); vector != nil && (l.Use[0] < vector.First || l.Use[len(l.Use)-1] >= vector.First+vector.Length) {
			name, _ := vectorOf(l.Names[c])
			return fmt.Errorf("it has numbers beside the vector %s: %s; pass --columns %s for the vector alone, or list all the columns to use",
				printable(name), l.labels(l.Use), printable(name))
		}
	}
	if len(l.Use) == l.Width {
		p.Notes = append(p.Notes, "using all "+plural(l.Width, "column")+": "+l.labels(l.Use)+leftOut)
	} else {
		p.Notes = append(p.Notes, "using the numeric columns "+l.labels(l.Use)+leftOut)
	}
	return nil
}

// sameColumns finds the columns that were chosen on another input: by name,
// else by number, else as this table's numeric columns.
func (u *union) sameColumns(same []Column, excluded map[int]bool) (columns []int, err error) {
	l := &u.layout
	if l.Header && !slices.ContainsFunc(same, func(c Column) bool { return c.Name == "" }) {
		index := table.NewIndex(l.Names)
		for _, c := range same {
			at := c.Number - 1
			if at < 0 || at >= l.Width || l.Names[at] != c.Name {
				if at, err = l.named(index, c.Name); err != nil {
					return nil, err
				}
				if found, _ := index.Same(c.Name); found == nil {
					return nil, fmt.Errorf("it has the column %s, but not %s; choose with --columns", table.Show(l.Names[at]), table.Show(c.Name))
				}
			}
			columns = append(columns, at)
		}
		return columns, nil
	}
	kept := setOf(l.Keep)
	numeric := slices.DeleteFunc(upTo(l.Width), func(c int) bool { return u.whyLeftOut(c) != "" || kept[c] || excluded[c] })
	for _, c := range same {
		if _, ok := slices.BinarySearch(numeric, c.Number-1); ok {
			columns = append(columns, c.Number-1)
		}
	}
	switch len(same) {
	case len(columns):
		return columns, nil
	case len(numeric):
		return numeric, nil
	}
	return nil, fmt.Errorf("it has %s, but %d are needed; choose them with --columns", plural(len(numeric), "numeric column"), len(same))
}

// marks counts the cells that bear on the file's decimal mark. Of those that only one mark explains, it keeps the commoner kind.
func (s *sample) marks() (used tally) {
	var all tally
	inUse := setOf(s.numeric)
	for c, t := range s.columns[:s.layout.Width] {
		if t.numeric() {
			all.add(t)
		}
		if inUse[c] {
			used.add(t)
		}
	}
	if used[withPoint]+used[withComma] == 0 {
		used[withPoint], used[withComma] = all[withPoint], all[withComma]
	}
	if used[withComma] > used[withPoint] {
		used[withPoint] = 0
	} else {
		used[withComma] = 0
	}
	return used
}

// chooseStyles tells each file's decimal mark from its own cells, or else from the other files with its separator.
func chooseStyles(samples []*sample) error {
	shown := map[byte]tally{}
	for _, s := range samples {
		sum := s.marks()
		sum.add(shown[s.layout.Dialect.Separator])
		shown[s.layout.Dialect.Separator] = sum
	}
	for _, s := range samples {
		own, style, separator := s.marks(), &s.layout.Style, s.layout.Dialect.Separator
		seen := own
		if own[withPoint]+own[withComma] == 0 {
			seen = shown[separator]
		}
		switch point, comma := seen[withPoint] > 0, seen[withComma] > 0; {
		case comma && !point:
			*style = table.Style{Comma: true, Grouped: seen[maybePoint] > 1}
		case point && !comma:
			style.Grouped = seen[maybeComma] > 1
		case own[maybeComma] > 0 || own[maybePoint] > 0 && (separator == ';' || comma):
			c := s.numeric[slices.IndexFunc(s.numeric, func(c int) bool { return s.doubtful[c] != "" })]
			return badf("%s: in column %s, the mark in %s %s", s.name, s.layout.labels([]int{c}), table.Show(s.doubtful[c]), table.MarkAdvice)
		default:
			style.Unsure = separator == ';' || comma
		}
	}
	return nil
}

func (s *sample) format() string {
	if s.layout.Format != Delimited {
		return map[Format]string{JSONLines: "JSON Lines", Parquet: "Parquet", NumPy: "a NumPy array"}[s.layout.Format]
	}
	separator := s.layout.Dialect.Separator
	name, ok := map[byte]string{',': "commas", ';': "semicolons", '\t': "tabs", blanks: "white space"}[separator]
	if !ok {
		name = table.Show(string(rune(separator)))
	}
	if s.layout.Width == 1 {
		return "one column"
	}
	return fmt.Sprintf("%d columns separated by %s", s.layout.Width, name)
}

// describe tells the user what was detected.
func (s *sample) describe() string {
	l := &s.layout
	text := s.name + ": " + s.format()
	switch {
	case l.Format != Delimited:
		return text
	case s.headerRows > 0:
		text += ", with a header of " + plural(s.headerRows, "row")
	case l.Header:
		text += ", with a header"
	default:
		text += ", with no header"
	}
	if l.Style.Comma {
		text += ", decimal commas"
	}
	if l.Style.Grouped {
		text += ", separated thousands"
	}
	if s.titles > 0 {
		text += "; passed over " + plural(s.titles, "title row")
	}
	if l.Graph.Mirrored {
		text += "; each edge runs both ways"
	} else if l.Graph.Direction != nil {
		text += "; an edge runs both ways if its Type is Undirected"
	}
	return text
}
