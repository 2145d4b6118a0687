package input

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// readEdges reads a graph as a job does, with its count of entries checked. Edges and EdgeBatches must agree.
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
		again := &Reader{Input: r.Input, Plan: r.Plan, Split: r.Split}
		var single, batched []edge
		err = Edges(t.Context(), r, func(e edge) error { single = append(single, e); return nil })
		batchErr := EdgeBatches(t.Context(), again, func(b EdgeBatch[edge]) error { batched = append(batched, unbatch(b)...); return nil })
		if fmt.Sprint(err) != fmt.Sprint(batchErr) || err == nil && (!slices.Equal(single, batched) || r.Rows != again.Rows) {
			t.Errorf("Edges gives %.300s, %v, but EdgeBatches %.300s, %v", fmt.Sprint(single), err, fmt.Sprint(batched), batchErr)
		}
		for _, e := range single {
			edges = append(edges, e.Source+">"+e.Target)
		}
		return err
	})
	if err == nil {
		err = p.CheckEntries(in.Files, counts)
	}
	return strings.Join(edges, " "), err
}

func unbatch(b EdgeBatch[edge]) (edges []edge) {
	for k, ends := range b.Numbered {
		edges = append(edges, edge{fmt.Sprint(ends[0]), fmt.Sprint(ends[1]), 1})
		if len(b.Weights) > 0 {
			edges[k].Weight = b.Weights[k]
		}
	}
	return append(edges, b.Named...)
}

// The odd row comes among rows that EdgeBatches takes as numbers.
func FuzzEdgeBatches(f *testing.F) {
	for _, row := range []string{
		"0,0,1", "99999999,1,2.5e3", "100000000,1,1", "1,100000000,1", "07,1,1", "1,00,1", "1,2,-1", "1,2,-0", "1,2,1e999", "1,2,", "1,,2", "1,2,3\r",
		"1,2,3,4", "1", "1.0,2,3", "-1,2,3", "NA,1,1", " 1, 2, 3", "#1,2,3", "\"1\",2,3", "1,2,3 x", "1,2,3\r4", "1,2,.5",
	} {
		f.Add(row, false)
		f.Add(strings.ReplaceAll(row, ",", " "), true)
	}
	f.Fuzz(func(t *testing.T, row string, blanks bool) {
		for _, opt := range []Options{{}, {Weights: "3", Undirected: true}} {
			usual, odd := "1000001,2000002,0.5", row
			if opt.Weights == "" {
				usual, odd = "1000001,2000002", row[:max(strings.LastIndexAny(row, ", "), 0)]
			}
			if blanks {
				usual = strings.ReplaceAll(usual, ",", " ")
			}
			text := strings.Repeat(usual+"\n", 20) + odd + "\n" + usual
			_, _ = readEdges(t, inputOf(t, text), opt) // it compares errors too
		}
	})
}

func TestEdgesThatRepeatTheirSource(t *testing.T) {
	for _, source := range []string{"123", "1234567", "12345678"} {
		for _, end := range []string{"\n", "\r\n"} {
			var text string
			var want []string
			for _, rest := range strings.Fields(",1 ,22 ,0 ,3 ,4 ,99999999 ,123456789 ,5 4,6 ,7 ,9 ,10 ,11 ,12 ,13") {
				text += source + rest + end
				want = append(want, source+strings.Replace(rest, ",", ">", 1))
			}
			if got, err := readEdges(t, inputOf(t, text), Options{NoHeader: true}); err != nil || got != strings.Join(want, " ") {
				t.Errorf("%q: got %s, %v", text, got, err)
			}
		}
	}
}

func TestEdgeBatchesOfIntegerColumns(t *testing.T) {
	type row struct {
		Source, Target *int64
		Weight         float64
	}
	for want, last := range map[string]row{
		"1>2 2>1 3>3":                         {new(int64(3)), new(int64(3)), 2},
		"1>2 2>1 -3>4294967297 4294967297>-3": {new(int64(-3)), new(int64(1<<32 + 1)), 2},
		"the cell is empty":                   {nil, new(int64(3)), 2},
		"negative":                            {new(int64(3)), new(int64(3)), -2},
	} {
		file := parquetOf(t, []row{{new(int64(1)), new(int64(2)), 0.5}, last}, 9)
		got, err := readEdges(t, inputOf(t, file), Options{Weights: "3", Undirected: true})
		if got != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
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
		"Source,Target,Type\n1,2,Undirected\n":                                  "1>2 2>1",
		"Source,Target,Type\n1,2,Directed\n":                                    "1>2",
		"Source,Target,Type\n1,2,Directed\n2,3,Undirected\n3,4,directed\n":      "1>2 2>3 3>2 3>4",
		"source,target,type\n1,2,directed\n3,2,acted_in\n":                      "1>2 3>2",
		":START_ID,role,:END_ID\n1,boss,2\n":                                    "1>2",
		"% sym unweighted\n% 2 3 3\n1 2\n2 3\n":                                 "1>2 2>1 2>3 3>2",
		"# Undirected graph: g.txt\n# From\tTo\n1\t2\n":                         "1>2 2>1",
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
		"1,2,5\n2,3\n3,1,4\n":                               "line 2 is shorter",
		many + "1,2,3\n":                                    "3 columns, not 2",
		"source,target\n" + many + "source,target\n" + many: "repeats the header",
		market + "4 4 4\n1 2\n2 3\n":                        "declares 4 entries but has 2",
		market + "4 4 1\n1 2\n2 3\n":                        "declares 1 entries but has 2",
		market + "2 2 1\n1 3\n":                             "line 3, column 2",
		"# Directed graph: g\n# Nodes: 9 Edges: 5\n1\t2\n":  "declares 5 entries",
		"Source,Target,Type\n1,2,Undirected\n2,3,\n":        "neither Directed nor Undirected",
		"Source,Target,Type\n1,2,Directed\n2,3,Mutual\n":    "neither Directed nor Undirected",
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

func TestANodeHasOneName(t *testing.T) {
	for _, c := range []struct {
		name, columns, want string
		files               []string
	}{
		{name: "phone numbers", files: []string{"from,to\n+1555,+1556\n"}, want: "+1555>+1556"},
		{name: "a fraction in a later file", files: []string{"from,to\n1.0,2.0\n", "from,to\n2.0,2.1\n"}, want: "1.0>2.0 2.0>2.1"},
		{name: "a word in an earlier file", files: []string{"from,to\nx,1.0\n", "from,to\n1.0,2.0\n"}, want: "x>1.0 1.0>2.0"},
		{name: "whole numbers in each file", files: []string{"from,to\n1,2.0\n", "from,to\n", "from,to\n2,3\n"}, want: "1>2 2>3"},
		{name: "ends after a fraction", files: []string{"time,from,to\n0.5,1,2.0\n1.5,2,3.0\n"}, want: "1>2 2>3"},
		{name: "late ends", columns: "a,b", files: []string{"x,y,z,a,b\n7,8,9,1,2.0\n7,8,9,2,3.0\n"}, want: "1>2 2>3"},
		{name: "a fraction in the third column", files: []string{"id,from,to\n7,1.0,2.0\n9,2.0,2.1\n"}, want: "1.0>2.0 2.0>2.1"},
	} {
		if got, err := readEdges(t, inputOf(t, c.files...), Options{Columns: c.columns}); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v, want %s", c.name, got, err, c.want)
		}
	}
}

func TestAnEdgesDirectionMayChangePastTheSample(t *testing.T) {
	for first, want := range map[string]string{"Directed": "1>2 3>4 5>6 6>5", "Undirected": "2>1 3>4 5>6 6>5"} {
		got, err := readEdges(t, inputOf(t, "Source,Target,Type\n"+pastSample("1,2,"+first)+"1,2,"+first+"\n3,4,Directed\n5,6,Undirected\n"), Options{})
		if err != nil || !strings.HasSuffix(got, want) {
			t.Errorf("after %s edges: got %s, %v", first, got[max(len(got)-40, 0):], err)
		}
	}
}
