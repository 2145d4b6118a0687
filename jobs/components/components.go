// Package components owns the components job: the weakly connected components of a graph.
//
// It is union-find, spread over partitions. A partition's state is the parent of each of its own nodes,
// which is never a later node. The rounds follow the number of partitions, not the length of any path:
//
//  1. Each partition joins the ends of its own edges, and mails what that says of other partitions' nodes to them.
//  2. A partition that is mailed joins those nodes too. That can tell it more only about earlier
//     partitions' nodes, so the mail moves towards partition 0, and ends.
//  3. Partitions replace each parent that is not their own by its parent, until all are roots. Each time halves the way.
package components

import (
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/graph"
)

// Job is the components command.
var Job = whorl.NewJob("components", plan).Version("1").Help(
	"Find the connected components of a graph that is given as a list of edges.",
	`whorl components links.tsv
whorl components matches.csv --columns left_id,right_id -o groups.parquet`)

type flags struct {
	whorl.TableFlags `set:"columns=Give the source and the target. By default, the first two, or those that the header names so."`
}

type partition = whorl.Partition[*graph.Block, uint32, links]

// links gives some nodes a parent each. A question has no parents yet.
type links struct {
	Nodes, Parents []uint32
	// Names, in an answer, has the name of each node that is a root.
	Names []string
}

func (l links) Records() int { return len(l.Nodes) }

// maxJumps is more than the way to a root can need, since that passes each partition at most once.
const maxJumps = 32

func plan(p *whorl.Plan, f flags) error {
	g := graph.Load(p, graph.Options{TableFlags: f.TableFlags})
	parts := whorl.NewPartitions[uint32, links](p, "parents", g.Blocks)
	parts.Each(p, "join-edges", joinEdges)
	parts.WhileMail(p, func() {
		parts.Each(p, "join", func(t *whorl.Task, part *partition) error {
			sendToOwners(part, g.Layout.Get(t), joinMail(part))
			return nil
		})
	})
	p.Loop(maxJumps, func() {
		parts.Each(p, "ask", func(t *whorl.Task, part *partition) error {
			sendToOwners(part, g.Layout.Get(t), links{Nodes: jump(part)})
			return nil
		})
		whorl.FoldPartitions(p, "answer", parts,
			func(t *whorl.Task, part *partition) (bool, error) { return answer(t, g, part), nil },
			func(a, b bool) bool { return a && b },
			func(m *whorl.Merge, allRoots bool) error {
				if allRoots {
					m.Break()
				}
				return nil
			})
	})
	rows := whorl.FromPartitions(p, "write", parts, func(t *whorl.Task, part *partition, emit func(whorl.Pair[string, string])) error {
		names, others := g.Names(t, part.Static), map[uint32]string{}
		for _, in := range part.Inbox() {
			for k, node := range in.Nodes {
				others[node] = in.Names[k]
			}
		}
		for i, root := range part.State() {
			row := whorl.Pair[string, string]{Key: names.At(i)}
			if place, own := part.Static.Place(root); own {
				row.Value = names.At(place)
			} else {
				row.Value = others[root]
			}
			emit(row)
		}
		return nil
	})
	whorl.Write(p, rows, whorl.Headings(func(t *whorl.Task) []whorl.Heading {
		return []whorl.Heading{g.Heading(t, "node"), g.Heading(t, "component")}
	}))
	return nil
}

// sendToOwners mails each node, and its parent if all has any, to the node's partition. The nodes are in rising order.
func sendToOwners(part *partition, l graph.Layout, all links) {
	for len(all.Nodes) > 0 {
		to := l.Owner(all.Nodes[0])
		n, _ := slices.BinarySearch(all.Nodes, uint32(l.Starts[to+1]))
		parents := min(n, len(all.Parents))
		part.Send(links{Nodes: all.Nodes[:n], Parents: all.Parents[:parents]}, to)
		all = links{Nodes: all.Nodes[n:], Parents: all.Parents[parents:]}
	}
}
