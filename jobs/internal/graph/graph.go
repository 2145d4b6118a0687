// Package graph loads a list of edges for the graph jobs, so that no worker holds the whole graph.
//
// It numbers the nodes from 0: the small numbers in rising order, then the other names as they
// first appear. It cuts the numbers into ranges of about equal work, and exchanges the edges
// once, so that each range becomes a Block with its own nodes' edges and names.
package graph

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/whorl-mr/whorl"
)

// maxNodes keeps a node's number within 31 bits, beside sourceMark.
const maxNodes = 1<<31 - 1

// Options say how to read a graph.
type Options struct {
	whorl.TableFlags
	// Weights names the column of weights, if any.
	Weights string
	// Undirected makes each edge run both ways.
	Undirected bool
	// Incoming gives a block the edges that end in its nodes, and Block.Out. Otherwise it gets those that start there.
	Incoming bool
	// From names nodes to look up, for Layout.From.
	From []string
}

// Graph is a graph whose loading has been planned.
type Graph struct {
	Blocks whorl.Splits[*Block]
	Layout whorl.Var[Layout]
	// numbers has a bit for each name that is a small number, which is all that a worker holds of other workers' nodes.
	numbers whorl.Var[ranking]
}

// Layout is what all tasks know of a graph.
type Layout struct {
	Nodes, Edges int
	// Starts holds each block's first node, and then the number of nodes.
	Starts []int
	// From holds the nodes that Options.From names, in rising order and each once.
	From []uint32
	// TextStarts holds the first of the nodes whose names first appear in each split, and then the number of nodes.
	TextStarts []int
	// Texts says that some name is not a small number, and Words that some name is no integer at all.
	Texts, Words bool
}

// Owner returns the block of a node.
func (l *Layout) Owner(node uint32) int { return sort.SearchInts(l.Starts, int(node)+1) - 1 }

// Load adds the steps that number the nodes and bring each block its edges.
func Load(p *whorl.Plan, opt Options) *Graph {
	read := []whorl.ReadOption{opt.TableFlags, whorl.Weights(opt.Weights), whorl.ReuseRows()}
	if opt.Undirected {
		read = append(read, whorl.Undirected())
	}
	splits := whorl.Parse(p, "edges", whorl.EdgeBatches(p, read...), func(_ *whorl.Task, edges iter.Seq[whorl.EdgeBatch]) (*split, error) {
		s, err := readSplit(edges, opt.Weights != "")
		return s, whorl.Permanent(err)
	}).DependsOn() // the reader's options are part of the cache's key anyway
	g := &Graph{Layout: whorl.NewVar(p, "layout", Layout{}), numbers: whorl.NewVar(p, "numbers", ranking{})}
	whorl.Fold(p, "nodes", splits, censusOf, census.add, g.noteCensus)

	parts := whorl.NewPartitions[uint32, mentions](p, "names", splits)
	p.If(func(t *whorl.Task) bool { return g.Layout.Get(t).Texts }, func() {
		parts.Each(p, "names", scatterNames)
		parts.Each(p, "match-names", findFirsts)
		whorl.FoldPartitions(p, "number-names", parts, numberFirsts, func(a, b []int) []int { return append(a, b...) }, g.noteTexts)
	})
	whorl.FoldPartitions(p, "divide", parts,
		func(t *whorl.Task, part *naming) (survey, error) { return g.survey(t, part, opt), nil },
		func(a, b survey) survey { return survey{append(a.Sample, b.Sample...), append(a.Found, b.Found...)} },
		func(m *whorl.Merge, s survey) error { return g.noteSurvey(m, s, opt.From, p.Reducers()) })

	sent := whorl.FromPartitions(p, "route", parts, func(t *whorl.Task, part *naming, emit func(whorl.Pair[int, parcel])) error {
		newRouter(g.Layout.Get(t), g.numbers.Get(t), part.State(), emit).route(t.Index(), part.Static, opt.Incoming)
		return nil
	})
	received := whorl.Exchange(p, "exchange", sent, func(t *whorl.Task) int { return len(g.Layout.Get(t).Starts) - 1 })
	g.Blocks = whorl.Parse(p, "blocks", received, func(t *whorl.Task, parcels iter.Seq[parcel]) (*Block, error) {
		return newBlock(g.Layout.Get(t).Starts, t.Index(), parcels, opt.Incoming), nil
	})
	return g
}

// census sums up some splits.
type census struct {
	Numbers      numberSet
	Edges        int
	Texts, Words bool
}

func censusOf(_ *whorl.Task, s *split) (census, error) {
	c, integers := census{Numbers: s.Numbers.clone(), Edges: s.Edges, Texts: len(s.Texts.Ends) > 0}, whorl.HeadingOf[int64]("")
	for i := 0; i < len(s.Texts.Ends) && !c.Words; i++ {
		c.Words = !integers.Holds(string(s.Texts.name(i)))
	}
	return c, nil
}

func (c census) add(next census) census {
	c.Numbers.addSet(next.Numbers)
	return census{c.Numbers, c.Edges + next.Edges, c.Texts || next.Texts, c.Words || next.Words}
}

func (g *Graph) noteCensus(m *whorl.Merge, c census) error {
	numbers := rank(c.Numbers)
	if c.Edges == 0 {
		return whorl.Permanent(errors.New("the input holds no edges; each row should name a source and a target"))
	}
	g.numbers.Set(m, numbers)
	g.Layout.Set(m, Layout{Nodes: numbers.Len, Edges: c.Edges, Texts: c.Texts, Words: c.Words})
	return nil
}

// noteTexts gives each split a range of nodes for the names that first appear in it.
func (g *Graph) noteTexts(m *whorl.Merge, counts []int) error {
	l := g.Layout.Get(m.Task)
	l.TextStarts = []int{l.Nodes}
	for _, count := range counts {
		l.Nodes += count
		l.TextStarts = append(l.TextStarts, l.Nodes)
	}
	if l.Nodes > maxNodes {
		return whorl.Permanent(fmt.Errorf("the graph has over %d nodes", maxNodes))
	}
	g.Layout.Set(m, l)
	return nil
}

// survey is what some splits say once their nodes have numbers.
type survey struct {
	// Sample holds the node that gets each of some edges.
	Sample []uint32
	// Found holds the nodes of Options.From whose names are text.
	Found []whorl.Pair[string, uint32]
}

func (g *Graph) survey(t *whorl.Task, part *naming, opt Options) survey {
	texts := textNodes(part, g.Layout.Get(t).TextStarts)
	part.Replace(texts)
	sample := part.Static.sample(opt.Incoming)
	tokenNodes{g.numbers.Get(t), texts}.replace(sample)
	return survey{sample, findTexts(&part.Static.Texts, texts, opt.From)}
}

func (g *Graph) noteSurvey(m *whorl.Merge, s survey, from []string, blocks int) error {
	l, numbers, found := g.Layout.Get(m.Task), g.numbers.Get(m.Task), map[string]uint32{}
	for _, pair := range s.Found {
		found[pair.Key] = pair.Value
	}
	for _, name := range from {
		node, known := found[name]
		if n, ok := smallNumber(name); ok && numbers.has(n) {
			node, known = numbers.of(n), true
		}
		if !known {
			return whorl.Permanent(fmt.Errorf("--from: the graph has no node named %q; a name must match exactly, in letter case too", name))
		}
		l.From = append(l.From, node)
	}
	slices.Sort(l.From)
	l.From, l.Starts = slices.Compact(l.From), divide(l.Nodes, l.Edges, s.Sample, blocks)
	m.Notef("nodes: %d; directed edges: %d", l.Nodes, l.Edges)
	g.Layout.Set(m, l)
	return nil
}

// nodeCost is the work of a node, counted in edges.
const nodeCost = 5

// blocksFor returns a power of two. Small graphs get a block for each million edges. Large ones
// get the square root of that and a few, since every block may write to every other in each round.
// A sparse graph gets more, so that a block's values for its own nodes stay near 2 MB.
func blocksFor(nodes int, cost float64) int {
	blocks := min(cost/1e6, math.Sqrt(cost/1e5))
	blocks = min(max(blocks, float64(nodes)/(1<<targetBits)), 1024)
	return 1 << max(int(math.Round(math.Log2(blocks))), 0)
}

// divide cuts the nodes into ranges of about equal work: into so many, unless blocks is 0.
func divide(nodes, edges int, sample []uint32, blocks int) []int {
	slices.Sort(sample)
	unsampled := float64(edges - len(sample)*sampleEvery)
	costBelow := func(node int) float64 {
		sampled, _ := slices.BinarySearch(sample, uint32(node))
		return float64(node*nodeCost+sampled*sampleEvery) + unsampled*float64(node)/float64(nodes)
	}
	total := costBelow(nodes)
	if blocks == 0 {
		blocks = blocksFor(nodes, total)
	}
	starts := make([]int, blocks+1)
	for b := range starts {
		starts[b] = sort.Search(nodes, func(node int) bool { return costBelow(node) >= total*float64(b)/float64(blocks) })
	}
	starts[blocks] = nodes
	return slices.Compact(starts)
}

// Names holds the names of a block's own nodes.
type Names struct {
	// The name at place i runs from starts[i] up to starts[i+1].
	text   string
	starts []int
}

// At returns the name of the node at a place in the block.
func (n *Names) At(place int) string { return n.text[n.starts[place]:n.starts[place+1]] }

// Names returns the names of a block's own nodes.
func (g *Graph) Names(t *whorl.Task, b *Block) *Names {
	numbers, numbered := g.numbers.Get(t), b.Count-len(b.Texts.Ends)
	text, starts := make([]byte, 0, numbered*maxDigits+len(b.Texts.Bytes)), make([]int, 1, b.Count+1)
	if numbered > 0 {
		first, last := numbers.member(b.First), numbers.member(b.First+numbered-1)
		for _, offset := range numbers.offsets(int(first), int(last)+1) {
			text = strconv.AppendUint(text, uint64(first+offset), 10)
			starts = append(starts, len(text))
		}
	}
	for _, end := range b.Texts.Ends {
		starts = append(starts, len(text)+end)
	}
	return &Names{string(append(text, b.Texts.Bytes...)), starts}
}

// Heading describes a column of nodes. They are integers if all their names are, so that they match the input's ids.
func (g *Graph) Heading(t *whorl.Task, name string) whorl.Heading {
	if g.Layout.Get(t).Words {
		return whorl.HeadingOf[string](name)
	}
	return whorl.HeadingOf[int64](name)
}
