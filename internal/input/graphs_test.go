package input

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// readEdges reads a graph as a job does, with its count of entries checked.
func readEdges(t *testing.T, in Input, opt Options) (string, error) {
	t.Helper()
	opt.Edges = true
	p, err := PlanTable(t.Context(), in, opt)
	if err != nil {
		return "", err
	}
	var edges []string
	counts := map[int]int64{}
	err = eachSplit(in, p, func(r *Reader) error {
		more, err := r.CountEntries(t.Context())
		must(t, err)
		for file, n := range maps.All(more) {
			counts[file] += n
		}
		return Edges(t.Context(), r, func(e edge) error { edges = append(edges, e.Source+">"+e.Target); return nil })
	})
	if err == nil {
		err = p.CheckEntries(in.Files, counts)
	}
	return strings.Join(edges, " "), err
}

type floatEdge struct {
	Source int64   `parquet:"source"`
	Target float64 `parquet:"target"`
}

func TestGraphsAsToolsWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"1 2 {'weight': 1, 'kind': 'road'}\n2 3 {}\n":                           "1>2 2>3",
		"source,target,text\nann,bob,hi\nbob,cy,\"see you\nthanks, Bob\"\n":     "ann>bob bob>cy",
		"source,target\nann,#go\n#go,bob\n# a remark\n#end\n":                   "ann>#go #go>bob",
		"source,target\n#a,#b\n#b,#c\n":                                         "#a>#b #b>#c",
		"#a #b\n#b #c\n":                                                        "#a>#b #b>#c",
		"#go,bob\nann,#go\n":                                                    "#go>bob ann>#go",
		"#from to\nann bob\n":                                                   "ann>bob",
		"1 2\n#2 3\n3 1\n":                                                      "1>2 3>1",
		"source,target\n1,2.0\n2,1e+05\n":                                       "1>2 2>100000",
		"from,to\nDE,NA\nNA,FR\n":                                               "DE>NA NA>FR",
		parquetOf(t, []floatEdge{{1000001, 1000002}}, 9):                        "1000001>1000002",
		"% sym unweighted\n% 2 3 3\n1 2\n2 3\n":                                 "1>2 2>1 2>3 3>2",
		"# Undirected graph: g.txt\n# Nodes: 2 Edges: 1\n# From\tTo\n1\t2\n":    "1>2 2>1",
		"%%MatrixMarket matrix coordinate pattern general\n3 3 1\n\n1 2\n% x\n": "1> 2> 3> 1>2",
	} {
		for _, size := range []int64{0, 3} {
			if got, err := readEdges(t, cutAt(inputOf(t, text), size), Options{}); err != nil || got != want {
				t.Errorf("%.60q: got %s, %v, want %s", text, got, err, want)
			}
		}
	}
}

func TestWrongGraphsAreRefused(t *testing.T) {
	const market = "%%MatrixMarket matrix coordinate pattern general\n"
	many := strings.Repeat("1,2\n", sampleSize/4)
	for text, want := range map[string]string{
		"1 2 3 4\n2 3 4\n3 1\n4 1\n":                        "adjacency list",
		"New York Boston\nRome Paris\n":                     "differ in length",
		many + "1,2,3\n":                                    "3 columns, not 2",
		"source,target\n" + many + "source,target\n" + many: "repeats the header",
		market + "4 4 4\n1 2\n2 3\n":                        "declares 4 entries but has 2",
		market + "4 4 1\n1 2\n2 3\n":                        "declares 1 entries but has 2",
		market + "2 2 1\n1 3\n":                             "line 3, column 2",
		"# Directed graph: g\n# Nodes: 9 Edges: 5\n1\t2\n":  "declares 5 entries",
		"% bip unweighted\n1 1\n1 2\n":                      "bipartite",
		"1,2\n2,NA\n3,1\n":                                  `line 2, column 2: "NA" is a missing value`,
		many + "\\N,2\n":                                    "missing value",
		"0,1,1\n1,0,0\n0,1,0\n":                             "square matrix",
		",a,b,c\na,0,1,1\nb,1,0,0\nc,0,1,0\n":               "square matrix",
		"0 2.5 1 0\n2 0 3 1\n0 4 0 2\n1 1 1 0\n":            "square matrix",
		"*Vertices 2\n1 \"a\"\n2 \"b\"\n*Arcs\n1 2\n":       "Pajek",
		"#go,x\nann,bob\n":                                  "--no-header",
		parquetOf(t, []floatEdge{{1, 1<<53 + 2}}, 9):        "lost its last digits",
	} {
		t.Run(fmt.Sprintf("%.30q", text), func(t *testing.T) {
			_, err := readEdges(t, inputOf(t, text), Options{})
			wantBad(t, err, want)
		})
	}
}
