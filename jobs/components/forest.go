package components

import (
	"maps"
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/graph"
)

// joinEdges joins the ends of the partition's edges. Slots are in the order of their nodes, so it can work on those.
func joinEdges(t *whorl.Task, part *partition) error {
	b := part.Static
	parents := make([]uint32, b.Slots)
	for slot := range parents {
		parents[slot] = uint32(slot)
	}
	find := func(slot uint32) uint32 {
		for parents[slot] != slot {
			parents[slot] = parents[parents[slot]]
			slot = parents[slot]
		}
		return slot
	}
	for i := range b.Count {
		root := find(uint32(b.Own + i))
		for _, far := range b.Links[b.Starts[i]:b.Starts[i+1]] {
			if parents[far] != root {
				other := find(far)
				parents[max(root, other)], root = min(root, other), min(root, other)
			}
		}
	}
	for slot, parent := range parents { // earlier slots have their roots by now
		parents[slot] = parents[parent]
	}
	nodes := b.Nodes()
	var out links
	for to, peer := range b.Peers {
		if to == t.Index() {
			continue
		}
		out = links{Nodes: out.Nodes[:0], Parents: out.Parents[:0]}
		for slot := peer.Slot; slot < peer.Slot+peer.Count; slot++ {
			if int(parents[slot]) != slot {
				out.Nodes, out.Parents = append(out.Nodes, nodes[slot]), append(out.Parents, nodes[parents[slot]])
			}
		}
		if len(out.Nodes) > 0 {
			part.Send(out, to)
		}
	}
	own := make([]uint32, b.Count)
	for i := range own {
		own[i] = nodes[parents[b.Own+i]]
	}
	part.Replace(own)
	return nil
}

// forest is a partition's parents, with those that it has found for other partitions' nodes in this round.
type forest struct {
	*partition
	others map[uint32]uint32
}

func (f forest) parent(node uint32) uint32 {
	if i, own := f.Static.Place(node); own {
		return f.State()[i]
	}
	if parent, ok := f.others[node]; ok {
		return parent
	}
	return node
}

func (f forest) setParent(node, parent uint32) {
	if i, own := f.Static.Place(node); own {
		f.Set(i, parent)
	} else {
		f.others[node] = parent
	}
}

// find returns a node's root as far as the partition knows, and halves the way there.
func (f forest) find(node uint32) uint32 {
	for {
		parent := f.parent(node)
		if parent == node {
			return node
		}
		grandparent := f.parent(parent)
		if grandparent == parent {
			return parent
		}
		f.setParent(node, grandparent)
		node = grandparent
	}
}

// joinMail joins each mailed node with its parent, and returns what that says of other partitions' nodes.
func joinMail(part *partition) (news links) {
	f := forest{part, map[uint32]uint32{}}
	var last [2]uint32
	for _, in := range part.Inbox() {
		for k, node := range in.Nodes {
			pair := [2]uint32{f.parent(node), in.Parents[k]}
			if pair == last { // in a large component nearly all are
				continue
			}
			last = pair
			if a, b := f.find(pair[0]), f.find(pair[1]); a != b {
				f.setParent(max(a, b), min(a, b))
			}
		}
	}
	news.Nodes = slices.Sorted(maps.Keys(f.others))
	for _, node := range news.Nodes {
		news.Parents = append(news.Parents, f.find(node))
	}
	return news
}

// jump takes in the answers, and makes each parent either a root or another partition's node. It returns the latter, in rising order.
func jump(part *partition) []uint32 {
	f := forest{part, map[uint32]uint32{}}
	for _, in := range part.Inbox() {
		for k, node := range in.Nodes {
			f.others[node] = in.Parents[k]
		}
	}
	var questions []uint32
	for i, parent := range part.State() {
		next := f.parent(parent) // an own parent comes earlier, and so has jumped already
		if next != parent {
			part.Set(i, next)
		}
		if _, own := part.Static.Place(next); !own && (len(questions) == 0 || questions[len(questions)-1] != next) {
			questions = append(questions, next)
		}
	}
	slices.Sort(questions)
	return slices.Compact(questions)
}

// answer tells each partition the parents of the nodes that it asked about, and reports whether all are roots.
func answer(t *whorl.Task, g *graph.Graph, part *partition) (allRoots bool) {
	allRoots = true
	var names *graph.Names
	for from, in := range part.Inbox() {
		if names == nil {
			names = g.Names(t, part.Static)
		}
		out := links{in.Nodes, make([]uint32, len(in.Nodes)), make([]string, len(in.Nodes))}
		for k, node := range in.Nodes {
			i, _ := part.Static.Place(node)
			out.Parents[k] = part.State()[i]
			if out.Parents[k] == node {
				out.Names[k] = names.At(i)
			} else {
				allRoots = false
			}
		}
		part.Send(out, from)
	}
	return allRoots
}
