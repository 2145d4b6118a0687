package graph

import (
	"bytes"
	"fmt"
	"iter"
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
	// Tokens holds each edge's target. Its source, marked by sourceMark, comes before it unless the last edge had the same.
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
	// pending holds the batch's names that have no token yet.
	pending []string
	places  []uint32
}

func readSplit(edges iter.Seq[whorl.Edge], weighted bool) (*split, error) {
	var r splitReader
	var source string
	for edge := range edges {
		if edge.Source != source || len(r.batch.Tokens) == 0 { // most lists are grouped by source
			source = edge.Source
			r.add(source, sourceMark)
		}
		if edge.Target != "" { // otherwise this is a node alone
			r.add(edge.Target, 0)
			r.Edges++
			if weighted {
				r.batch.Weights = append(r.batch.Weights, edge.Weight)
			}
		}
		if len(r.batch.Tokens) >= batchSize-1 {
			r.endBatch()
			r.batch = batch{make([]uint32, 0, batchSize), make([]float64, 0, len(r.batch.Weights))}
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

func (r *splitReader) add(name string, mark uint32) {
	token, ok := smallNumber(name)
	if !ok {
		token, r.pending = textToken, append(r.pending, name)
	}
	r.batch.Tokens = append(r.batch.Tokens, mark|token)
}

func (r *splitReader) endBatch() {
	r.places, r.pending = r.texts.addAll(r.places[:0], r.pending), r.pending[:0]
	for i, next := 0, 0; next < len(r.places); i++ {
		if r.batch.Tokens[i]&textToken != 0 {
			r.batch.Tokens[i] |= r.places[next]
			next++
		}
	}
	r.Numbers.add(r.batch.Tokens, textToken)
	r.Batches = append(r.Batches, r.batch)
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
