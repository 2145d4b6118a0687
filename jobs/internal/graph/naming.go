package graph

import (
	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl"
)

// Names that are not small numbers are numbered in order of first appearance, with no
// table of them all. The input's splits act as partitions, and exchange three rounds of mail:
//
//  1. Each sends its names to the split that their hash picks, which so learns where each first appears.
//  2. That split tells the split of the first appearance about every appearance.
//  3. This one numbers the names that are first in it, and tells each split that has them.

// naming is a split during those rounds. Its state ends up holding the node of each text token.
type naming = whorl.Partition[*split, uint32, mentions]

// mentions lists appearances of names. Only the first round sends the names themselves.
type mentions struct {
	Names textList
	List  []mention
}

func (m mentions) Records() int { return len(m.List) }

// mention says that a name has a place among the texts of some split, and First in the split where it first
// appears. In the last round First counts only the names that are first there.
type mention struct{ Split, Place, First uint32 }

func sendAll(part *naming, byRecipient []mentions) {
	for to, m := range byRecipient {
		if len(m.List) > 0 {
			part.Send(m, to)
		}
	}
}

func scatterNames(t *whorl.Task, part *naming) error {
	out, texts := make([]mentions, t.Tasks()), &part.Static.Texts
	for place := range texts.Ends {
		name := texts.name(place)
		to := &out[uint32(xxh3.Hash(name))%uint32(len(out))] // textSet uses the other half of the hash
		to.Names.push(name)
		to.List = append(to.List, mention{Split: uint32(t.Index()), Place: uint32(place)})
	}
	sendAll(part, out)
	return nil
}

func findFirsts(t *whorl.Task, part *naming) error {
	var names textSet
	var firsts []mention
	out := make([]mentions, t.Tasks())
	for _, in := range part.Inbox() { // in the order of the splits
		for k, name := range names.addList(in.Names) {
			m := in.List[k]
			if int(name) == len(firsts) {
				firsts = append(firsts, m)
			}
			to := &out[firsts[name].Split]
			to.List = append(to.List, mention{m.Split, m.Place, firsts[name].Place})
		}
	}
	sendAll(part, out)
	return nil
}

// numberFirsts returns how many names first appear in the split.
func numberFirsts(t *whorl.Task, part *naming) ([]int, error) {
	out := make([]mentions, t.Tasks())
	for _, in := range part.Inbox() {
		for _, m := range in.List {
			out[m.Split].List = append(out[m.Split].List, m)
		}
	}
	own := out[t.Index()].List
	numbers := make([]uint32, len(part.Static.Texts.Ends))
	for _, m := range own {
		numbers[m.Place] = 1
	}
	var count uint32
	for place, first := range numbers {
		numbers[place], count = count, count+first
	}
	for _, to := range out {
		for k, m := range to.List {
			to.List[k].First = numbers[m.First]
		}
	}
	sendAll(part, out)
	return []int{len(own)}, nil
}

// textNodes returns the node of each text token, from the last round's mail.
func textNodes(part *naming, textStarts []int) []uint32 {
	nodes := make([]uint32, len(part.Static.Texts.Ends))
	for from, in := range part.Inbox() {
		for _, m := range in.List {
			nodes[m.Place] = uint32(textStarts[from]) + m.First
		}
	}
	return nodes
}

// findTexts returns the node of each of names that the split has as text.
func findTexts(texts *textList, nodes []uint32, names []string) (found []whorl.Pair[string, uint32]) {
	if len(names) == 0 {
		return nil
	}
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name] = true
	}
	for place, node := range nodes {
		if name := texts.name(place); wanted[string(name)] {
			found = append(found, whorl.Pair[string, uint32]{Key: string(name), Value: node})
		}
	}
	return found
}
