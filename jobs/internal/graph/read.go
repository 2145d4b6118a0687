package graph

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/whorl-mr/whorl"
)

// A token stands for a node within one split. A name that is a small number is its own
// token and needs no hashing. Any other has textToken plus its place among such names.
const textToken = 1 << 30

const (
	sourceMark = 1 << 31
	// batchSize is about the most entries in a batch.
	batchSize = 1 << 14
	// sampleEvery is how many edges one sampled edge stands for. It is prime, so that
	// a list in which all nodes have as many edges does not always give a source's token.
	sampleEvery = 4093
)

// batch is some consecutive edges.
type batch struct {
	// Tokens holds runs of edges: a source, marked by sourceMark, and then the target of each edge from it.
	Tokens []uint32
	// Weights has an entry for each edge, unless the graph has none.
	Weights []float64
}

// split is the edges of one split of the input, between the tokens of its own nodes.
type split struct {
	Numbers numberSet
	Texts   textList
	Batches []batch
	Edges   int
}

// splitReader makes a split, a batch at a time.
type splitReader struct {
	split
	texts textSet
	batch batch
	// pending holds the names that have no token yet.
	pending []string
	places  []uint32
}

func readSplit(edges iter.Seq[whorl.EdgeBatch], weighted bool) (*split, error) {
	var r splitReader
	for some := range edges {
		r.addNumbered(some.Numbered, some.Weights)
		r.addNamed(some.Named, weighted)
		if len(r.batch.Tokens) >= batchSize {
			r.endBatch()
		}
	}
	r.endBatch()
	r.Texts = r.texts.clone()
	if at := bytes.IndexAny(r.Texts.Bytes, "\t\r\n"); at >= 0 {
		name := r.Texts.name(sort.SearchInts(r.Texts.Ends, at+1))
		return nil, fmt.Errorf("the node %q has a tab or a line break in its name, which the result cannot show", name)
	}
	return new(r.split), nil
}

func (r *splitReader) addNumbered(edges [][2]uint32, weights []float64) {
	n, source := len(r.batch.Tokens), uint32(textToken) // none yet
	tokens := slices.Grow(r.batch.Tokens, 2*len(edges))[:n+2*len(edges)]
	for _, edge := range edges {
		// The target overwrites a source that repeats. A branch around this store would often be mispredicted.
		tokens[n] = edge[0] | sourceMark
		n += int(min(edge[0]^source, 1))
		tokens[n], source = edge[1], edge[0]
		n++
	}
	r.batch = batch{tokens[:n], append(r.batch.Weights, weights...)}
	r.Edges += len(edges)
}

func (r *splitReader) addNamed(edges []whorl.Edge, weighted bool) {
	first := len(r.batch.Tokens)
	for k, edge := range edges {
		if k == 0 || edge.Source != edges[k-1].Source { // most lists are grouped by source
			r.addName(edge.Source, sourceMark)
		}
		if edge.Target == "" { // this is a node alone
			continue
		}
		r.addName(edge.Target, 0)
		r.Edges++
		if weighted {
			r.batch.Weights = append(r.batch.Weights, edge.Weight)
		}
	}
	r.places, r.pending = r.texts.addAll(r.places[:0], r.pending), r.pending[:0]
	for i, next := first, 0; next < len(r.places); i++ {
		if r.batch.Tokens[i]&textToken != 0 {
			r.batch.Tokens[i] |= r.places[next]
			next++
		}
	}
}

func (r *splitReader) addName(name string, mark uint32) {
	token, ok := smallNumber(name)
	if !ok {
		token, r.pending = textToken, append(r.pending, name)
	}
	r.batch.Tokens = append(r.batch.Tokens, mark|token)
}

func (r *splitReader) endBatch() {
	tokens, weights := r.batch.Tokens, r.batch.Weights
	r.Numbers.add(tokens, textToken)
	r.Batches = append(r.Batches, batch{slices.Clone(tokens), slices.Clone(weights)})
	r.batch = batch{tokens[:0], weights[:0]}
}

// sample returns the token of the source, or else the target, of about one edge in sampleEvery.
func (s *split) sample(targets bool) (tokens []uint32) {
	at := sampleEvery - 1
	for _, b := range s.Batches {
		for ; at < len(b.Tokens); at += sampleEvery {
			i := at
			if b.Tokens[i] >= sourceMark {
				continue
			}
			for !targets && b.Tokens[i] < sourceMark {
				i--
			}
			tokens = append(tokens, b.Tokens[i]&^sourceMark)
		}
		at -= len(b.Tokens)
	}
	return tokens
}
