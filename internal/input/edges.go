package input

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/whorl-mr/whorl/internal/table"
)

// locateEdges finds an edge list's start. Nodes may be any text, so only usual
// names, or words above nothing but numbers, make a header. Other signs of one are a doubt.
func (h *heading) locateEdges(top []record) (first int, header bool, err error) {
	for first < len(top)-1 && hasPrefix(top[first].cells[0], "%") && !isPercentEncoded(top[first].cells[0]) && !h.recurs(first) {
		first++
	}
	for i := first; i < len(top) && !h.opt.NoHeader; i++ {
		if cells := top[i].cells; namedEnds(cells) != nil && !h.recurs(i) {
			return i, true, nil
		} else if distinct(cells) > 1 || len(trimEmpty(cells)) > 1 && cells[0] != "" {
			break
		}
	}
	row, rest := top[first], h.all[first+1:]
	if len(row.cells) > 2 && h.opt.Columns == "" && slices.Contains([]string{"->", "-->", "=>", "→", "--", "<-", "<->"}, row.cells[1]) {
		return first, false, badf("%s, line %d: %s is no node; choose the edges' ends with --columns, such as 1,3", h.name, h.line(row.start), table.Show(row.cells[1]))
	}
	if len(row.cells) > 1 && h.opt.Columns == "" && !slices.ContainsFunc(h.all[first:], func(r record) bool { return !strings.HasSuffix(r.cells[0], ":") }) {
		return first, false, badf("%s, line %d: this is an adjacency list; write one edge on each line, or choose the ends with --columns", h.name, h.line(row.start))
	}
	if h.opt.Header || h.opt.NoHeader || len(row.cells) < 2 || len(rest) == 0 {
		return first, h.opt.Header, nil
	}
	if hasPrefix(row.cells[0], "#") && !h.recurs(first) && !slices.ContainsFunc(rest, func(r record) bool { return hasPrefix(r.cells[0], "#") }) {
		return first, false, h.doubt(row) // a comment, or an edge from a hashtag
	}
	if row.cells[0] == "" && len(trimEmpty(row.cells)) > 2 && counts(rest) { // pandas' index
		return first, true, nil
	}
	heads := func(c int) bool {
		return c < len(row.cells) && isWords(row.cells[c]) &&
			!slices.ContainsFunc(rest, func(r record) bool { return c >= len(r.cells) || !classify(r.cells[c]).numeric() })
	}
	switch named := heads(0) && heads(1) || heads(2) && isWords(row.cells[0]) && isWords(row.cells[1]) && !h.recurs(first); {
	case named && len(rest) > 1:
		return first, true, nil
	case named || namedEnds(row.cells) != nil || h.standsApart(first, heads(0) || heads(1)):
		return first, false, h.doubt(row)
	default:
		return first, false, nil
	}
}

// standsApart reports whether row i is so unlike the edges below that it may be a
// header: two words that are no nodes further down, and something more besides.
func (h *heading) standsApart(i int, overNumbers bool) bool {
	ends, rest := h.all[i].cells[:2], h.all[i+1:]
	if !isWords(ends[0]) || !isWords(ends[1]) || h.recurs(i) {
		return false
	}
	shapes, alike, rows := []string{shapeOf(ends[0]), shapeOf(ends[1])}, false, map[string]int{}
	for _, row := range rest {
		for _, node := range slices.Compact(slices.Clone(row.cells[:min(2, len(row.cells))])) {
			alike = alike || slices.Contains(shapes, shapeOf(node))
			rows[node]++
		}
	}
	if overNumbers || !alike || isColumnName(ends[0]) && isColumnName(ends[1]) {
		return true
	}
	if !strings.Contains(shapes[0], "w") || !strings.Contains(shapes[1], "w") || strings.Trim(shapes[0]+shapes[1], "wa _") != "" {
		return false // labels or addresses, like the others
	}
	alone := 0
	for _, row := range rest {
		if len(row.cells) > 1 && rows[row.cells[0]] == 1 && rows[row.cells[1]] == 1 {
			alone++
		}
	}
	return 10*alone < len(rest) // hardly another edge is apart from all others
}

// shapeOf reduces a name to a for a letter, w for several, 9 for digits, and its other characters.
func shapeOf(name string) string {
	var shape []byte
	for _, r := range name {
		last := len(shape) - 1
		switch letter := unicode.In(r, unicode.Letter, unicode.Mark); {
		case letter && last >= 0 && (shape[last] == 'a' || shape[last] == 'w'):
			shape[last] = 'w'
		case letter:
			shape = append(shape, 'a')
		case !unicode.IsDigit(r):
			shape = utf8.AppendRune(shape, r)
		case last < 0 || shape[last] != '9':
			shape = append(shape, '9')
		}
	}
	return string(shape)
}

// isColumnName reports whether a cell is a word that often names a column of nodes.
func isColumnName(cell string) bool {
	return slices.Contains(strings.Fields("source target src dst from to node vertex user friend follower follows followed page link url "+
		"sender receiver recipient payer payee caller callee buyer seller winner loser person author name"), strings.TrimSuffix(table.Letters(cell), "id"))
}

// recurs reports whether a word among a row's first two cells is a node further down.
func (h *heading) recurs(i int) bool {
	ends := slices.DeleteFunc(slices.Clone(h.all[i].cells[:min(2, len(h.all[i].cells))]), isEmpty)
	return slices.ContainsFunc(h.all[i+1:], func(row record) bool {
		return len(row.cells) > 1 && (slices.Contains(ends, row.cells[0]) || slices.Contains(ends, row.cells[1]))
	})
}

// namedEnds returns the columns whose names say that edges start and end there, or nil.
func namedEnds(names []string) []int {
	stems := make([]string, len(names))
	for c, name := range names {
		stems[c] = table.Letters(name)
		for _, suffix := range []string{"id", "node", "vertex", "url", "page", "name"} {
			stems[c] = strings.TrimSuffix(stems[c], suffix)
		}
	}
	for pair := range strings.FieldsSeq("source,target source,destination source,dest src,dst src,dest src,tgt src,trg from,to " +
		"origin,destination origin,dest citing,cited follower,followee") {
		from, to, _ := strings.Cut(pair, ",")
		if ends := []int{slices.Index(stems, from), slices.Index(stems, to)}; !slices.Contains(ends, -1) {
			return ends
		}
	}
	if ends := []int{slices.IndexFunc(names, startsWith(":START_ID")), slices.IndexFunc(names, startsWith(":END_ID"))}; !slices.Contains(ends, -1) { // Neo4j's
		return ends
	}
	// These name no direction, or have other uses in later columns.
	if len(stems) > 1 && slices.Contains([]string{"start,end", "head,tail", "tail,head", "parent,child", "child,parent", "id1,id2", "node1,node2"}, stems[0]+","+stems[1]) {
		return []int{0, 1}
	}
	return nil
}

func startsWith(prefix string) func(string) bool {
	return func(name string) bool { return strings.HasPrefix(name, prefix) }
}

// chooseEnds takes the first two columns for an edge's ends, unless the header says otherwise.
func (p *Plan) chooseEnds(all *union, excluded map[int]bool) error {
	l := &all.layout
	l.Use = namedEnds(l.Names)
	if l.Use == nil {
		l.Use = slices.DeleteFunc(upTo(l.Width), func(c int) bool { return excluded[c] || l.Width > 2 && all.isIndex(c) })
	}
	if len(l.Use) < 2 {
		return errors.New("fewer than two columns are left for an edge's ends; choose them with --columns")
	}
	l.Use = l.Use[:2]
	if l.Width > 2+len(l.Weight) || l.Use[0] != 0 {
		note := "edges run from column " + l.labels(l.Use[:1]) + " to column " + l.labels(l.Use[1:])
		if len(l.Weight) == 0 && l.Width > 2 {
			note += "; ignoring the other columns, of which --weights can name one"
		}
		p.Notes = append(p.Notes, note)
	}
	return nil
}
