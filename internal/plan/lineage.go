package plan

import (
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/runtime"
)

// Flow is what the plan knows of a dataset, without its type. Once all steps
// are known, it decides whether the dataset is stored or fused into its reader.
type Flow struct {
	// Name is that of the user's function, if one makes the dataset.
	Name string
	// Store, if set, says that a user's code makes the dataset. It returns the step that stores it, and sets Stored.
	Store func() *runtime.Node
	// Load, if set, lets a step load the cached splits that the dataset is made from.
	Load func(*runtime.Node)
	// Renumbers says that the dataset numbers its inputs' splits anew, as a union does.
	Renumbers bool
	// Stored is set if the dataset is read from storage.
	Stored *Stored

	// input names the files that the dataset is read from, if it is.
	input string
	// slot is where the dataset was declared. It is an empty node unless Store fills it.
	slot *runtime.Node
	// merges is Plan.merges at that point.
	merges int
	inputs []*Flow
	// readers are the steps that would make this dataset, if it were not stored.
	readers []reader
}

// Stored describes a dataset that one stage leaves in storage for later ones.
type Stored struct {
	// Variable names the variable that lists its blobs.
	Variable string
	Shuffled bool
	// Writers names the steps that store it.
	Writers []string
	// FetchEarly, if set, lets idle workers fetch for the readers while the writers run.
	FetchEarly func()
}

// reader is a step that reads a dataset.
type reader struct {
	node   *runtime.Node
	merges int
	// cached says that it reads through a parser, and so any number of times.
	cached bool
	// renumbered says that it reads through a union.
	renumbered bool
}

// NewFlow declares a dataset that is made from others. Those that are nil are ignored.
func (p *Plan) NewFlow(inputs ...*Flow) *Flow {
	f := &Flow{slot: p.Add(&runtime.Node{}), merges: p.merges, inputs: inputs}
	p.flows = append(p.flows, f)
	return f
}

// NewInput declares a dataset that is read from the files of a named input.
func (p *Plan) NewInput(name string) *Flow {
	f := &Flow{input: strings.TrimSpace("input " + name)}
	p.flows = append(p.flows, f)
	return f
}

// AddReader adds a step that reads a dataset once.
func (p *Plan) AddReader(in *Flow, node *runtime.Node) {
	in.readBy(reader{node: p.Add(node), merges: p.merges})
}

// ParsedBy notes that a step reads the dataset through a parser whose results are cached.
func (f *Flow) ParsedBy(node *runtime.Node) { f.readBy(reader{node: node, cached: true}) }

func (f *Flow) readBy(r reader) {
	if f != nil {
		f.readers = append(f.readers, r)
	}
}

// place is where a node is in a program.
type place struct {
	order int
	scope []*runtime.Node
}

type places map[*runtime.Node]place

func (at places) walk(scope []*runtime.Node) {
	for _, node := range scope[len(scope)-1].Body {
		at[node] = place{len(at), scope}
		at.walk(append(slices.Clip(scope), node))
	}
}

// PlaceFlows decides which datasets are stored. It goes from the last to the
// first, so that each knows all its readers.
func (p *Plan) PlaceFlows() {
	at := places{}
	at.walk([]*runtime.Node{p.root})
	for _, f := range slices.Backward(p.flows) {
		makers := f.readers
		if f.Store != nil && f.mustBeStored(at) {
			*f.slot = *f.Store()
			makers = []reader{{node: f.slot, merges: f.merges}}
		}
		if f.Stored != nil {
			f.prepareReaders(at)
		}
		f.describe()
		for _, maker := range makers {
			if f.Load != nil {
				f.Load(maker.node)
			}
			maker.renumbered = maker.renumbered || f.Renumbers
			for _, input := range f.inputs {
				input.readBy(maker)
			}
		}
	}
}

// describe notes the dataset in the steps that read it, for the drawing of the plan.
func (f *Flow) describe() {
	for _, r := range f.readers {
		step := r.node.Step
		switch {
		case f.input != "":
			step.Reads = slices.Concat([]string{f.input}, step.Reads)
		case f.Stored != nil:
			step.Reads = slices.Concat(f.Stored.Writers, step.Reads)
		case f.Name != "":
			step.Fused = slices.Concat([]string{f.Name}, step.Fused)
		}
		step.Reads = slices.Compact(step.Reads)
	}
}

// mustBeStored reports whether the user's code, if it were fused into its readers, would
// run more or less than once, or could see other variables than where it was declared.
func (f *Flow) mustBeStored(at places) bool {
	if len(f.readers) != 1 {
		return true
	}
	r := f.readers[0]
	return r.cached || r.merges != f.merges || r.renumbered && f.Load != nil || !slices.Equal(at[r.node].scope, at[f.slot].scope)
}

// prepareReaders tells the readers of a stored dataset how to be scheduled, and the last one to drop it.
func (f *Flow) prepareReaders(at places) {
	if len(f.readers) == 0 {
		return
	}
	slices.SortStableFunc(f.readers, func(a, b reader) int { return at[a.node].order - at[b.node].order })
	for _, r := range f.readers {
		r.node.Step.Reduce = r.node.Step.Reduce || f.Stored.Shuffled && r.node.Step.Loader == nil
	}
	if first := f.readers[0]; f.Stored.FetchEarly != nil && !first.renumbered && at.adjacent(f.slot, first.node) {
		f.Stored.FetchEarly()
	}
	// If the last reader is in a loop that the dataset is not, it reads the dataset again in the next round.
	last := f.readers[len(f.readers)-1].node
	if scope := at[last].scope; len(scope) == 1 || slices.Equal(scope, at[f.slot].scope) {
		last.Step.Drops = append(last.Step.Drops, f.Stored.Variable)
	}
}

// adjacent reports whether no step lies between a and b.
func (at places) adjacent(a, b *runtime.Node) bool {
	for node, place := range at {
		if node.Step != nil && at[a].order < place.order && place.order < at[b].order {
			return false
		}
	}
	return true
}
