package input

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// maxDepth is how deep objects are opened into columns; what lies deeper is one cell of JSON.
const maxDepth = 8

const jsonAdvice = "JSON Lines has one value a line, as jq -c '.[]' or pandas' to_json(orient='records', lines=True) writes it"

// detectJSON reports whether the sample is JSON Lines, and if so finds its columns.
func (s *sample) detectJSON(start int, opt *Options) (bool, error) {
	text := strings.TrimLeft(s.text[start:], " \t\r\n")
	first, rest, _ := strings.Cut(text, "\n")
	first = trimBlanks(first)
	if !opt.JSON && !hasPrefix(first, "{", "[") && !hasPrefix(rest, `{"`) {
		return false, nil
	}
	alone := s.whole && trimBlanks(rest) == ""
	switch {
	case first == "{", first == "[", hasPrefix(first, "{", "[") && strings.HasSuffix(first, ",") && !opt.JSON,
		hasPrefix(first, "[{", "[[") && !opt.Whole, alone && opt.Columns == "" && !opt.Whole && isFrame(first, opt):
		return true, badf("%s is one JSON document; %s", s.name, jsonAdvice)
	case opt.Whole:
		s.layout, s.columns = Layout{Format: JSONLines, Width: 1, Names: []string{""}, Stored: []Stored{{}}}, make([]tally, 1)
		s.rows = strings.Count(text, "\n")
		return true, nil
	}
	survey := jsonSurvey{opt: opt, byName: map[string]*jsonKey{}}
	for line := range strings.Lines(text) {
		line = trimBlanks(line)
		if hasPrefix(line, "{", "[") && table.EachItem(line, nil) {
			s.rows++
			survey.add("", nil, line)
		}
	}
	if s.rows == 0 && (hasPrefix(first, `{"`) || opt.JSON && first != "") {
		return true, badf("%s, line %d: not valid JSON, or not an object: %s; %s", s.name, s.line(len(s.text)-len(text)), table.Show(first), jsonAdvice)
	} else if s.rows == 0 {
		return opt.JSON, nil
	}
	s.layout.Format, s.layout.Header = JSONLines, true
	for _, key := range survey.keys {
		if err := s.addStored(key.name, Stored{Path: key.path, Length: s.vectorLength(key.name, key.lengths, opt)}, key.seen); err != nil {
			return true, err
		}
	}
	return true, nil
}

// isFrame reports whether an object holds whole columns or rows, as pandas' to_json writes by default, and none of the job's fields.
func isFrame(line string, opt *Options) bool {
	var keys []string
	nested, numbered := 0, 0
	valid := line != "" && line[0] == '{' && table.EachItem(line, func(key, value string) {
		keys = append(keys, table.Unquote(key))
		if hasPrefix(value, "{", "[") {
			nested++
		} else if table.AllDigits(table.Unquote(key)) {
			numbered++
		}
	})
	wanted := opt.Members != nil && slices.ContainsFunc(keys, func(key string) bool { return opt.opens(key) || opt.membersAmong([]string{key}) > 0 })
	return valid && len(keys) > 1 && (nested == len(keys) || numbered == len(keys)) && !wanted
}

// jsonSurvey lists the keys of some lines as they first appear. Those in nested objects get dotted names.
type jsonSurvey struct {
	opt    *Options
	keys   []*jsonKey
	byName map[string]*jsonKey
}

type jsonKey struct {
	name string
	path []string
	// opens says that objects and vectors under this key are several columns.
	opens bool
	seen  tally
	// lengths counts the arrays that are empty or start with a number, by their length.
	lengths map[int]int
}

func (j *jsonSurvey) add(name string, path []string, value string) {
	key := j.byName[name]
	if key == nil {
		if len(j.byName) > 2*table.MaxColumns {
			return
		}
		key = &jsonKey{name: strings.Clone(name), opens: path == nil || len(path) < maxDepth && j.opt.opens(name), lengths: map[int]int{}}
		for _, step := range path {
			key.path = append(key.path, strings.Clone(step))
		}
		j.byName[key.name] = key
	}
	if array, ok := table.SparkJSON(value); ok && path != nil && j.opt.Members == nil {
		value = array
	}
	if key.opens && value[0] == '{' && (path == nil || len(key.lengths) == 0) { // among vectors, it is a bad row
		if path != nil {
			name += "."
		}
		table.EachItem(value, func(inner, value string) {
			inner = table.Unquote(inner)
			j.add(name+inner, append(path, inner), value)
		})
		return
	}
	if key.seen == (tally{}) {
		j.keys = append(j.keys, key)
	}
	if key.opens && value[0] == '[' {
		n := 0
		table.EachItem(value, func(_, element string) {
			n++
			if n == 1 {
				value = element
			}
		})
		if path == nil || n == 0 || classifyJSON(value).numeric() {
			key.lengths[n]++
		}
	}
	if j.opt.Members == nil {
		key.seen.count(classifyJSON(value), table.Unquote(value))
	} else { // a field's type decides
		key.seen[empty]++
	}
}

func classifyJSON(value string) kind {
	k := classifyValue(table.Unquote(value))
	if value[0] == '"' && k == integer {
		return code
	}
	return k
}

// jsonNode takes the needed columns out of the objects at one path.
type jsonNode struct {
	// stored is the column that the values themselves are, or -1.
	stored   int
	names    []string
	children []*jsonNode
	byName   map[string]*jsonNode
	keys     *table.Keys
}

func (n *jsonNode) insert(path []string, stored int) {
	for _, name := range path {
		if n.byName[name] == nil {
			child := &jsonNode{stored: -1}
			if n.byName == nil {
				n.byName = map[string]*jsonNode{}
			}
			n.byName[name], n.names, n.children = child, append(n.names, name), append(n.children, child)
		}
		n = n.byName[name]
	}
	n.stored = stored
}

// fill sets the batch's columns from the values at this node. Other, if set, is told of keys that no column has.
func (n *jsonNode) fill(b *batch, values *table.Column, bad table.Bad, other func(row int, key, value string)) {
	if n.stored >= 0 {
		b.Columns[n.stored] = values
	}
	if n.children == nil {
		return
	}
	if n.keys == nil {
		n.keys = table.NewKeys(slices.Collect(slices.Chunk(n.names, 1)))
		n.keys.Other, n.keys.Reuse = other, true
	}
	for i, inner := range n.keys.Split(values, bad) {
		n.children[i].fill(b, inner, func(int, error) {}, other) // a value that is no object has no members
	}
}

func (r *Reader) jsonBatches(ctx context.Context, p piece, q request, b *batch, deliver func() error) error {
	l, root, cells := b.layout, &jsonNode{stored: -1}, 0
	needed := q.stored(l)
	var other func(row int, key, value string)
	var late error
	if l.Guessed {
		needed = upTo(len(l.Stored))
		other = func(row int, key, value string) {
			if late == nil && !isID(key) && holdsNumber(value) {
				r.at = b.places[row]
				late = r.fail(ctx, 0, "the key "+table.Show(key)+" holds a number, but the first rows lack it; choose with --columns")
			}
		}
	}
	for _, s := range needed {
		root.insert(l.Stored[s].Path, s)
		cells += max(l.Stored[s].Length, 1)
	}
	bad := func(row int, err error) {
		if errors.Is(err, table.ErrNotJSON) || root.stored < 0 {
			b.reject(row, -1, err.Error())
		}
	}
	room := rowsPerBatch(cells)
	var lines []string
	return r.blocks(ctx, p, scan{frame: frameLines, from: p.start - 1, reuse: !q.keep}, func(block []byte) error {
		for text, i := view(block), 0; i < len(text); {
			for lines, b.places = lines[:0], b.places[:0]; i < len(text) && len(lines) < room; {
				n := strings.IndexByte(text[i:], '\n')
				if line := trimBlanks(text[i : i+n]); line != "" {
					lines, b.places = append(lines, line), append(b.places, i)
				}
				i += n + 1
			}
			b.Rows = len(lines)
			for row := 0; row < b.Rows && root.children == nil; row++ { // nothing else would check the line
				if !table.EachItem(lines[row], nil) {
					b.reject(row, -1, table.NotJSON(lines[row]).Error())
					lines[row] = ""
				}
			}
			values := table.JSONColumn(lines)
			for row, null := range values.Null {
				if null && root.stored < 0 {
					b.reject(row, -1, "null is not an object")
				}
			}
			root.fill(b, values, bad, other)
			if late != nil {
				return late
			}
			if err := deliver(); err != nil {
				return err
			}
		}
		return nil
	})
}

// holdsNumber reports whether a JSON value would have been chosen as one or more columns of numbers.
func holdsNumber(value string) (found bool) {
	if !hasPrefix(value, "{", "[") {
		return classifyJSON(value).numeric()
	}
	table.EachItem(value, func(key, inner string) {
		found = found || (key != "" || !hasPrefix(inner, "{", "[")) && !isID(table.Unquote(key)) && holdsNumber(inner)
	})
	return found
}
