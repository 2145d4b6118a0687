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
type request struct {
	All    bool
	Places []uint32
}

// message is a request in the first round, and the shares that were requested in all others.
type message struct {
	Request request
	Shares  []float64
}

// A partition that needs one in allFrom of a block's shares asks for all. Those are
// stored once for all who ask, and a worker reads them once for all its partitions.
const allFrom = 8

// subscribe asks each block for the shares that the partition's edges start from.
func subscribe(part *partition, l graph.Layout) {
	b := part.Static
	for j := range len(b.Cuts) - 1 {
		nodes := b.Nodes[b.Cuts[j]:b.Cuts[j+1]]
		r := request{All: len(nodes)*allFrom >= l.Starts[j+1]-l.Starts[j]}
		if !r.All {
			for _, node := range nodes {
				r.Places = append(r.Places, node-uint32(l.Starts[j]))
			}
		}
		if len(nodes) > 0 {
			part.Send(message{Request: r}, j)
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

// slotShares holds spare slices, since every round needs one as long as a block has slots.
var slotShares = sync.Pool{New: func() any { return new([]float64) }}

// follow returns the rank that reaches each of the partition's nodes along edges, and the nodes' present shares.
func follow(part *partition, l graph.Layout, damping float64) (ranks, own []float64) {
	b, spare := part.Static, slotShares.Get().(*[]float64)
	defer slotShares.Put(spare)
	*spare = slices.Grow((*spare)[:0], len(b.Nodes))[:len(b.Nodes)]
	shares := *spare
	for from, m := range part.Inbox() {
		to, first := shares[b.Cuts[from]:b.Cuts[from+1]], uint32(l.Starts[from])
		if int(first) == b.First {
			own = m.Shares
		}
		if len(m.Shares) == len(to) {
			copy(to, m.Shares)
			continue
		}
		for k, node := range b.Nodes[b.Cuts[from]:b.Cuts[from+1]] {
			to[k] = m.Shares[node-first]
		}
	}
	ranks = b.Spread(shares)
	for i := range ranks {
		ranks[i] *= damping
	}
	return ranks, own
}

// jump adds the block's part of some rank that is spread evenly over the nodes of --from, or else over all nodes.
func jump(ranks []float64, b *graph.Block, l graph.Layout, total float64) {
	for _, node := range l.From {
		if i, own := b.Place(node); own {
			ranks[i] += total / float64(len(l.From))
		}
	}
	if len(l.From) == 0 {
		each := total / float64(l.Nodes)
		for i := range ranks {
			ranks[i] += each
		}
	}
}

// publish turns ranks into shares, in place, and mails them. It compares them with the old shares if there are any.
func publish(part *partition, ranks, old []float64) (sum totals) {
	for i, out := range part.Static.Out {
		if out == 0 { // such a node's share is its rank
			sum.Dangling, out = sum.Dangling+ranks[i], 1
		}
		ranks[i] /= out
		if old != nil {
			sum.Change += math.Abs(ranks[i]-old[i]) * out
		}
	}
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
	i := slices.IndexFunc(b.Out, func(out float64) bool { return out > maxOutWeight || out < minOutWeight && out != 0 })
	if i < 0 {
		return nil
	}
	return whorl.Permanent(fmt.Errorf("the weights of the edges from %q add up to %g, which is not between %g and %g",
		g.Names(t, b)[i], b.Out[i], minOutWeight, maxOutWeight))
}
