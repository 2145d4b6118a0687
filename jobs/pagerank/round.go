package pagerank

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/graph"
)

// partition has, as its state, what each partition has asked of it. The shares themselves live in the mail.
type partition = whorl.Partition[*graph.Block, request, message]

// request asks for the shares of all a block's nodes, or of those at some places in it.
// All of them are stored once for all who ask, and a worker reads them once for all its partitions.
type request struct {
	All    bool
	Places []uint32
}

// message is a request in the first round, and the shares that were requested in all others.
type message struct {
	Request request
	Shares  []float64
}

func (m message) Records() int { return max(len(m.Shares), 1) }

// subscribe asks each block for the shares of the nodes that have slots in this one.
func subscribe(part *partition) {
	for j, peer := range part.Static.Peers {
		if peer.Count > 0 {
			part.Send(message{Request: request{All: len(peer.Places) == 0, Places: peer.Places}}, j)
		}
	}
}

func keepRequests(part *partition, partitions int) {
	requests := make([]request, partitions)
	for from, m := range part.Inbox() {
		requests[from] = request{m.Request.All, slices.Clone(m.Request.Places)}
	}
	part.Replace(requests)
}

// spareRanks holds slices for the ranks of a block, since every round needs them again.
var spareRanks = sync.Pool{New: func() any { return new([]float64) }}

// follow sets the rank that reaches each node of partition self along edges, and returns the nodes' present shares.
func follow(ranks []float64, part *partition, self int) (own []float64) {
	clear(ranks)
	part.Static.Spread(ranks, func(yield func([]float64) bool) {
		for from, m := range part.Inbox() {
			if from == self {
				own = m.Shares
			}
			if !yield(m.Shares) {
				return
			}
		}
	})
	return own
}

// jump damps the ranks, and adds the block's part of a total that is spread evenly over the nodes of --from, or else over all nodes.
func jump(ranks []float64, b *graph.Block, l graph.Layout, damping, total float64) {
	var each float64
	if len(l.From) == 0 {
		each = total / float64(l.Nodes)
	}
	for i, rank := range ranks {
		ranks[i] = float64(damping*rank) + each // the conversion rounds, so that no processor fuses the two
	}
	for _, node := range l.From {
		if i, own := b.Place(node); own {
			ranks[i] += total / float64(len(l.From))
		}
	}
}

// publish turns ranks into shares, in place, and mails them. It compares them with the old shares if there are any.
func publish(part *partition, ranks, old []float64) (sum totals) {
	b := part.Static
	for _, i := range b.Dangling {
		sum.Dangling += ranks[i]
	}
	var change float64
	for i, out := range b.Out {
		ranks[i] /= out
		if old != nil {
			change += float64(math.Abs(ranks[i]-old[i]) * out)
		}
	}
	sum.Change = change

	var wantAll []int
	var some []float64
	for j, r := range part.State() {
		if r.All {
			wantAll = append(wantAll, j)
		} else if len(r.Places) > 0 {
			some = some[:0]
			for _, i := range r.Places {
				some = append(some, ranks[i])
			}
			part.Send(message{Shares: some}, j)
		}
	}
	part.Send(message{Shares: ranks}, wantAll...)
	return sum
}

// A node's summed weight must be 0 or lie in this range, for its share to keep every digit.
const minOutWeight, maxOutWeight = 1e-280, 1e280

func checkWeights(t *whorl.Task, g *graph.Graph, b *graph.Block) error {
	i := slices.IndexFunc(b.Out, func(out float64) bool { return out > maxOutWeight || out < minOutWeight })
	if i < 0 {
		return nil
	}
	return whorl.Permanent(fmt.Errorf("the weights of the edges from %q add up to %g, which is not between %g and %g; scale them into that range",
		g.Names(t, b).At(i), b.Out[i], minOutWeight, maxOutWeight))
}
