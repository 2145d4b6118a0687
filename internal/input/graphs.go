package input

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/whorl-mr/whorl/internal/table"
)

// Graph is what is known of a table that is read as an edge list.
type Graph struct {
	Edges bool
	// Ragged lets rows have more cells than the table has columns.
	Ragged bool
	// Mirrored says that each edge between two nodes also runs the other way.
	Mirrored bool
	// Direction lists the column that says so for each edge, as Type does in Gephi's tables.
	Direction []int
	// Numbered lists the ends whose nodes are numbers, among which NA is no node.
	Numbered []int
	// Whole says that all nodes are whole numbers, so that 7.0 is the node 7.
	Whole bool
}

// Declared is what a graph's file says of its own size, or 0.
type Declared struct {
	// Entries counts its rows. Only if Exact are more of them an error, since some collections count an undirected pair once.
	Entries int64
	Exact   bool
	// Nodes says that the nodes are the numbers from 1 to this, whether they have an edge or not.
	Nodes int64
}

// maxDeclaredNodes keeps a damaged size line from making a job of billions of nodes.
const maxDeclaredNodes = 1 << 30

// graphPatterns recognise formats by the starts of their files.
var graphPatterns = sync.OnceValue(func() (p struct{ other, konect, snap, attributes *regexp.Regexp }) {
	p.other = regexp.MustCompile(`\A((c( .*)?\r?\n)*p [a-z]+ +\d+ +\d+\s+(c\b|[aen] \d)|(?i:\*(vertices|network)\b)|<\?xml|<graphml|` +
		`(Creator.*\n)?graph\s*\[|(strict )?(di)?graph( \S+)? *\{)`)
	p.konect = regexp.MustCompile(`\A% *(sym|asym|bip)\b.*\n(?:% *(\d+)\b)?`)
	p.snap = regexp.MustCompile(`\A# (Undirected|Directed) graph.*\n(?:(?:#.*\n)*?# Nodes: *\d+\s+Edges: *(\d+))?`)
	p.attributes = regexp.MustCompile(`\A(#.*\n)*[^\s,;]+ [^\s,;]+ \{.*\}\r?\n`) // as NetworkX writes them
	return p
})

// passPreamble heeds what a graph's file declares, and returns where the edges
// start and the options that follow from its format. It refuses formats that only resemble an edge list.
func (s *sample) passPreamble(start int, opt *Options) (int, *Options, error) {
	text := s.text[start:]
	if hasPrefix(text, "%%MatrixMarket", "%MatrixMarket") {
		start, err := s.passMatrixMarket(start, opt)
		return start, &Options{Edges: true, NoHeader: true, Separator: blanks, Columns: "1,2"}, err
	}
	if !opt.Edges || text == "" || text[0]-'0' <= 9 && !strings.Contains(text, "{") { // the patterns take time to compile
		return start, opt, nil
	}
	patterns, own := graphPatterns(), *opt
	if opt.Columns == "" && !opt.NoHeader && patterns.other.MatchString(text) {
		return 0, nil, badf("%s is in a format such as DIMACS, Pajek, GML, GraphML or DOT; export it as a list with one edge on each line", s.name)
	}
	found := patterns.konect.FindStringSubmatch(text)
	if found == nil {
		found = patterns.snap.FindStringSubmatch(text)
	}
	if found != nil && found[1] == "bip" {
		return 0, nil, badf("%s, line 1: the graph is bipartite, so the same number means two nodes; give each column's nodes a prefix, and delete this line", s.name)
	} else if found != nil {
		s.layout.Graph.Mirrored = found[1] == "sym" || found[1] == "Undirected"
		s.source.Declared.Entries, _ = strconv.ParseInt(found[2], 10, 64)
	}
	if opt.Separator == 0 && patterns.attributes.MatchString(text) {
		own.Separator, s.layout.Graph.Ragged = blanks, true
	}
	return start, &own, nil
}

func (s *sample) passMatrixMarket(start int, opt *Options) (int, error) {
	banner, _, _ := strings.Cut(s.text[start:], "\n")
	kind := strings.Fields(strings.ToLower(banner))
	if !opt.Edges || !slices.Contains(kind, "coordinate") || len(kind) != 5 || kind[4] != "general" && kind[4] != "symmetric" {
		return 0, badf("%s is a Matrix Market file, which is read only as a graph's edges, if it is a coordinate matrix that is general or symmetric; save it in that form, or as CSV or .npy", s.name)
	}
	s.layout.Graph.Mirrored = kind[4] == "symmetric"
	for line := range strings.Lines(s.text[start:]) {
		start += len(line)
		if trimBlanks(line) == "" || line[0] == '%' {
			continue
		}
		size := append(strings.Fields(line), "", "")
		nodes, nodesErr := strconv.ParseUint(size[0], 10, 63)
		entries, err := strconv.ParseUint(size[2], 10, 63)
		if len(size) != 5 || size[0] != size[1] || errors.Join(nodesErr, err) != nil || nodes > maxDeclaredNodes {
			return 0, badf("%s, line %d: %s is not the size of a square matrix of at most %d nodes; write its rows, columns and entries there", s.name, s.line(start-1), table.Show(trimBlanks(line)), maxDeclaredNodes)
		}
		s.source.Declared = Declared{Entries: int64(entries), Exact: true, Nodes: int64(nodes)}
		break
	}
	return start, nil
}

// checkEdges refuses rows of data that are a graph in another form than an edge list.
func (s *sample) checkEdges(rows []record, opt *Options) error {
	g := &s.layout.Graph
	g.Direction = directionColumn(s.layout.Names, rows)
	g.Ragged = g.Ragged || opt.Columns != ""
	if g.Ragged || len(rows) == 0 {
		return nil
	}
	narrowest := slices.MinFunc(rows, func(a, b record) int { return len(a.cells) - len(b.cells) })
	for _, row := range rows {
		extra := trimEmpty(row.cells)
		extra = extra[min(max(len(narrowest.cells), 2), len(extra)):]
		if len(extra) == 0 || s.layout.Header && len(row.cells) <= s.layout.Width {
			continue
		}
		g.Ragged = true
		if classify(extra[0]) == classify(row.cells[1]) && !hasPrefix(extra[0], "#", "{") {
			return badf("%s, line %d: the rows differ in length (line %d is shorter), as in an adjacency list; "+
				"write one edge on each line, or pass --columns 1,2 to ignore further cells",
				s.name, s.line(row.start), s.line(narrowest.start))
		}
	}
	if isAdjacencyMatrix(rows, s.whole) {
		return badf("%s is a square matrix, not a list of edges; write one edge on each line, or choose the ends with --columns", s.name)
	}
	return nil
}

// directionColumn finds the column Type of Gephi's tables. Among other words, "directed" is what someone did to a film.
func directionColumn(names []string, rows []record) []int {
	c := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, "type") })
	if c < 0 {
		return nil
	}
	values := map[string]bool{}
	for _, row := range rows {
		if c < len(row.cells) && row.cells[c] != "" {
			values[strings.ToLower(row.cells[c])] = true
		}
	}
	if values["undirected"] || values["directed"] && (len(values) == 1 || values["mutual"] || values["mixed"]) {
		return []int{c}
	}
	return nil
}

// checkDirections rejects the rows that give no direction, in a table whose rows each have their own.
func (b *batch) checkDirections() {
	for _, c := range b.layout.Graph.Direction {
		for row, cell := range b.texts(c) {
			if !strings.EqualFold(cell, "directed") && !strings.EqualFold(cell, "undirected") {
				b.reject(row, c, table.Show(cell)+" is neither Directed nor Undirected")
			}
		}
	}
}

// runsBothWays reports whether a row's edge also runs from its target to its source.
func (b *batch) runsBothWays(row int) bool {
	g := &b.layout.Graph
	return g.Mirrored || g.Direction != nil && strings.EqualFold(b.Columns[g.Direction[0]].Texts[row], "undirected")
}

// isAdjacencyMatrix reports whether rows are a square of 0 and 1, or of numbers with 0 on its diagonal, perhaps with labels.
func isAdjacencyMatrix(rows []record, whole bool) bool {
	width := len(rows[len(rows)-1].cells)
	if width < 3 || len(rows) > width+1 || whole && len(rows) < max(width-1, 3) && (width > 3 || len(rows) < 3) {
		return false
	}
	binary, hollow := true, true
	for i, row := range rows[1:] { // the first row and column may be labels
		for c, cell := range row.cells[1:] {
			x, ok := (table.Style{}).Parse(cell)
			binary = binary && (ok && (x == 0 || x == 1) || isBoolean(cell))
			hollow = hollow && ok && (x == 0 || c != i+max(width-len(rows), 0) && whole || c != i && !whole)
		}
	}
	return binary && (len(rows) <= width || width > 3) || hollow && len(rows) <= width
}

// adoptGraph notes which of the chosen ends hold numbers.
func (s *sample) adoptGraph(undirected bool) {
	g := &s.layout.Graph
	if g.Mirrored = g.Mirrored || undirected; g.Mirrored {
		g.Direction = nil
	}
	g.Edges, g.Whole = true, true
	for _, c := range s.layout.Use[:2] {
		g.Whole = g.Whole && s.columns[c][words]+s.columns[c][fraction] == 0
		if s.columns[c].numeric() && s.columns[c][words] == 0 {
			g.Numbered = append(g.Numbered, c)
		}
	}
}

// agreeOnNodes lets 7.0 be the node 7 in all files or in none, so that a node has the same name in each.
func agreeOnNodes(layouts []Layout) {
	if slices.ContainsFunc(layouts, func(l Layout) bool { return l.Graph.Edges && !l.Graph.Whole }) {
		for i := range layouts {
			layouts[i].Graph.Whole = false
		}
	}
}

// nodes returns a column of nodes, and rejects the rows that have none.
func (r *Reader) nodes(b *batch, c int) []string {
	names, column, g := b.texts(c), b.column(c), &b.layout.Graph
	numbered, most := slices.Contains(g.Numbered, c), r.Plan.Sources[r.file].Declared.Nodes
	plain := column.Kind == table.Int || column.Kind == table.Untyped && most == 0 && strings.IndexByte(b.text, '.') < 0 && strings.IndexByte(b.text, '+') < 0
	for row, name := range names {
		switch {
		case name == "":
			b.reject(row, c, "the cell is empty")
		case !numbered && most == 0, plain && name[0]-'0' <= 9:
		case table.IsMissing(name):
			b.reject(row, c, table.Show(name)+" is a missing value, not a node")
		case most > 0:
			if n, err := strconv.ParseInt(name, 10, 64); err != nil || n < 1 || n > most {
				b.reject(row, c, table.Show(name)+" is not one of the "+plural(int(most), "node")+" that the file declares")
			}
		case column.Kind == table.Float32, column.Kind == table.Float64:
			if _, err := column.Int(row); err != nil && !strings.Contains(name, ".") {
				b.reject(row, c, err.Error())
			}
		case !g.Whole, name[0] == '+': // a phone number keeps its plus
		case table.AllDigits(strings.TrimSuffix(name, ".0")):
			names[row] = strings.TrimSuffix(name, ".0")
		case strings.ContainsAny(name, ".+"): // R writes 100000 as 1e+05
			if n, err := column.Int(row); err == nil {
				names[row] = strconv.FormatInt(n, 10)
			}
		}
	}
	return names
}

// Declares reports whether some file declares how many entries it has.
func (p *Plan) Declares() bool {
	return slices.ContainsFunc(p.Sources, func(s Source) bool { return s.Declared != Declared{} })
}

// CountEntries counts the split's rows in each such file, without cutting them into cells.
func (r *Reader) CountEntries(ctx context.Context) (map[int]int64, error) {
	counts := map[int]int64{}
	r.Sample = Sample{} // the file declares all its entries
	return counts, r.eachPiece(ctx, func(p piece) error {
		if d := &r.layout(p).Dialect; r.Plan.Sources[p.file].Declared != (Declared{}) && r.layout(p).Width > 0 {
			return r.blocks(ctx, p, scan{frame: frameLines, from: p.start - 1, reuse: true}, func(block []byte) error {
				var n int64
				for line := range strings.Lines(view(block)) {
					if line[0] > '%' || trimBlanks(line) != "" && !d.isComment(line) {
						n++
					}
				}
				counts[p.file] += n
				return nil
			})
		}
		return nil
	})
}

// CheckEntries compares the counts of all splits with what the files declare.
func (p *Plan) CheckEntries(files []File, counts map[int]int64) error {
	for i, s := range p.Sources {
		if d := s.Declared; counts[i] < d.Entries || counts[i] > d.Entries && d.Exact {
			return badf("%s declares %d entries but has %d; if it was not cut short or edited by mistake, correct that number at its top", files[i].Name, d.Entries, counts[i])
		}
	}
	return nil
}
