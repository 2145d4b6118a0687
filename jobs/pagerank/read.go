package pagerank

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/whorl-mr/whorl"
)

// edges is a batch of edges.
type edges struct {
	// Tokens holds each edge's target. Its source, marked by sourceMark, comes before it unless the last edge had the same.
	Tokens []uint32
	// Weights has an entry for each edge, unless the graph has none.
	Weights []float64
}

const (
	sourceMark = 1 << 31
	// batchSize is about the most entries in a batch.
	batchSize = 1 << 14
	// sampleEvery is how many edges one sampled target stands for.
	sampleEvery = 1 << 12
)

// part is the edges of one split of the input, between the tokens of its own nodes.
type part struct {
	Nodes nodeSet
	Edges []edges
	Count int
	// Sample names the target of some edges.
	Sample []string
}

// partReader makes a part, a batch at a time.
type partReader struct {
	part
	batch edges
	// texts holds the batch's names that have no token yet.
	texts  []string
	places []uint32
}

func readPart(rows iter.Seq[whorl.Edge], weighted bool) (*part, error) {
	var r partReader
	var source string
	for edge := range rows {
		if edge.Source != source || len(r.batch.Tokens) == 0 { // most lists are grouped by source
			source = edge.Source
			r.add(source, sourceMark)
		}
		if edge.Target != "" { // otherwise this is a node alone
			r.add(edge.Target, 0)
			if weighted {
				r.batch.Weights = append(r.batch.Weights, edge.Weight)
			}
			if r.Count++; r.Count%sampleEvery == 0 {
				r.Sample = append(r.Sample, strings.Clone(edge.Target))
			}
		}
		if len(r.batch.Tokens) >= batchSize-1 {
			r.endBatch()
			r.batch = edges{make([]uint32, 0, batchSize), make([]float64, 0, len(r.batch.Weights))}
		}
	}
	r.endBatch()
	if at := bytes.IndexAny(r.Nodes.Texts.Bytes, "\t\r\n"); at >= 0 {
		name := r.Nodes.Texts.name(sort.SearchInts(r.Nodes.Texts.Ends, at+1))
		return nil, fmt.Errorf("the node %q has a tab or a line break in its name, which the result cannot show", name)
	}
	r.Nodes.Texts = r.Nodes.Texts.list()
	return new(r.part), nil
}

func (r *partReader) add(name string, mark uint32) {
	token, ok := smallNumber(name)
	if !ok {
		token, r.texts = textToken, append(r.texts, name)
	}
	r.batch.Tokens = append(r.batch.Tokens, mark|token)
}

func (r *partReader) endBatch() {
	r.places, r.texts = r.Nodes.Texts.addAll(r.places[:0], r.texts), r.texts[:0]
	for i, next := 0, 0; next < len(r.places); i++ {
		if r.batch.Tokens[i]&textToken != 0 {
			r.batch.Tokens[i] |= r.places[next]
			next++
		}
	}
	r.Nodes.addNumbers(r.batch.Tokens)
	r.Edges = append(r.Edges, r.batch)
}

// census sums up some parts.
type census struct {
	Nodes  nodeSet
	Edges  int
	Sample []string
}

func censusOf(_ *whorl.Task, p *part) (census, error) {
	return census{Nodes: p.Nodes.clone(), Edges: p.Count, Sample: slices.Clone(p.Sample)}, nil
}

func (c census) add(next census) census {
	c.Nodes.addAll(&next.Nodes)
	c.Nodes.Texts.Slots = nil // several censuses wait at once, and slots would double their size
	c.Edges, c.Sample = c.Edges+next.Edges, append(c.Sample, next.Sample...)
	return c
}
