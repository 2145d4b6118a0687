package main

import (
	"slices"
	"sync"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// scanRows has centres in the lanes and broadcasts the rows' pairs, so the rows may lie anywhere.
// It then transposes the scores, and ranks them as scan does. Eight rows take most registers, so arguments stay on the stack.
func scanRows(name string, m multiplier) {
	TEXT(name, 0, "func(rows []uint32, step, pairs int, starts, chosen []int32, centres []uint32, "+
		"bias, numbers, scores []int32, top *[3][32]int32)")
	Pragma("noescape")
	Doc(name + " needs a multiple of eight chosen rows.")
	if m.wide {
		Doc(name + " needs a multiple of eight chosen rows, a step of 1, and an even number of pairs.")
	}
	s := rowScanner{done: AllocLocal(8), end: AllocLocal(8)}
	span := Load(Param("pairs"), GP64())
	IMULQ(address("step"), span)
	MOVQ(span, s.end)
	MOVQ(U32(0), s.done)
	Label("rows")
	s.starts, s.centres, s.number = eightRows(s.done), base("centres"), zeroed()
	if m.wide {
		s.groups(2, func() []Op { return s.multiplyWide(m, 2) })
		s.groups(1, func() []Op { return s.multiplyWide(m, 1) })
	} else {
		s.groups(1, s.multiply)
	}
	ADDQ(U8(8), s.done)
	CMPQ(s.done, length("chosen"))
	JB(LabelRef("rows"))
	VZEROUPPER()
	RET()
}

// rowScanner emits the parts of a scanRows kernel.
type rowScanner struct {
	done, end       Mem // the rows done, and the offset of a row's end
	starts          [8]reg.Register
	centres, number reg.Register // number counts the centres done
}

// groups scores eight rows against n groups of centres at a time, for as long as there are enough.
// Multiply returns the dot products of each group with each row, and moves past those groups.
func (s rowScanner) groups(n int, multiply func() []Op) {
	top, out := newLabel("groups"), newLabel("done")
	Label(top)
	left := length("bias")
	SUBQ(s.number, left)
	CMPQ(left, U8(n*groupSize))
	JB(LabelRef(out))
	for products := range slices.Chunk(multiply(), len(s.starts)) {
		var scores [8]reg.VecVirtual
		bias := YMM()
		VMOVDQU(Mem{Base: base("bias"), Index: s.number, Scale: 4}, bias)
		for i, product := range products {
			scores[i] = YMM()
			VPADDD(product, bias, scores[i])
		}
		rankGroup(transpose(scores), s.done, s.number)
		ADDQ(U8(groupSize), s.number)
	}
	JMP(LabelRef(top))
	Label(out)
}

// eachPairs emits a loop over the rows' pairs, n at a time, with sums that start at zero.
func (s rowScanner) eachPairs(n int, wide bool, sums []reg.VecVirtual, body func(rows [8]Mem)) {
	for i := range sums {
		sums[i] = vector(wide)
		VXORPS(sums[i], sums[i], sums[i])
	}
	var rows [8]Mem
	at, top := zeroed(), newLabel("pairs")
	for i, start := range s.starts {
		rows[i] = Mem{Base: start, Index: at, Scale: 4}
	}
	Label(top)
	body(rows)
	ADDQ(U8(n*4*groupSize), s.centres)
	if wide {
		ADDQ(U8(n), at)
	} else {
		ADDQ(address("step"), at)
	}
	CMPQ(at, s.end)
	JB(LabelRef(top))
}

func (s rowScanner) multiply() (products []Op) {
	sums := make([]reg.VecVirtual, len(s.starts))
	s.eachPairs(1, false, sums, func(rows [8]Mem) {
		group := YMM()
		VMOVDQU(Mem{Base: s.centres}, group)
		for at := 0; at < len(rows); at += 4 {
			four := []reg.VecVirtual{YMM(), YMM(), YMM(), YMM()}
			for i, x := range four {
				VBROADCASTSS(rows[at+i], x)
			}
			multiplier{}.add([]reg.VecVirtual{group}, four, sums[at:at+4])
		}
	})
	for _, sum := range sums {
		products = append(products, sum)
	}
	return products
}

// multiplyWide takes two pairs at once, which halves the loads. Each centre has two neighbouring lanes.
func (s rowScanner) multiplyWide(m multiplier, groups int) (products []Op) {
	size, neighbours, sums := GP64(), ZMM(), make([]reg.VecVirtual, groups*len(s.starts))
	IMUL3Q(U8(4*groupSize), Load(Param("pairs"), size), size)
	VPMOVZXBD(interleaving(), neighbours)
	s.eachPairs(2, true, sums, func(rows [8]Mem) {
		var centres []reg.VecVirtual
		for _, group := range []Mem{{Base: s.centres}, {Base: s.centres, Index: size, Scale: 1}}[:groups] {
			centres = append(centres, ZMM())
			VPERMD(group, neighbours, centres[len(centres)-1])
		}
		for i, row := range rows {
			x := ZMM()
			VBROADCASTSD(row, x)
			for g := range centres {
				m.add(centres[g:g+1], []reg.VecVirtual{x}, sums[g*len(rows)+i:][:1])
			}
		}
	})
	if groups == 2 {
		ADDQ(size, s.centres)
	}
	for _, sum := range sums {
		odd, stored := ZMM(), AllocLocal(32) // on the stack, since only 16 registers have the instructions that follow
		VPSRLQ(U8(32), sum, odd)
		VPADDD(odd, sum, sum)
		VPMOVQD(sum, stored)
		products = append(products, stored)
	}
	return products
}

// interleaving has the order that takes lanes from the two halves of a vector in turn.
var interleaving = sync.OnceValue(func() Mem {
	order := GLOBL("interleaving", RODATA|NOPTR)
	for i := range 16 {
		DATA(i, U8(i/2+i%2*8))
	}
	return order
})

// eightRows returns where the next chosen rows start.
func eightRows(done Mem) (starts [8]reg.Register) {
	at := GP64()
	MOVQ(done, at)
	chosen, table, rows := base("chosen"), base("starts"), base("rows")
	for i := range starts {
		start := GP64()
		MOVL(Mem{Base: chosen, Index: at, Scale: 4, Disp: 4 * i}, start.As32())
		MOVL(Mem{Base: table, Index: start, Scale: 4}, start.As32())
		LEAQ(Mem{Base: rows, Index: start, Scale: 4}, start)
		starts[i] = start
	}
	return starts
}

// rankGroup stores and ranks the scores of eight rows, for the group that starts at a centre's number.
func rankGroup(scores [8]reg.VecVirtual, done Mem, number reg.Register) {
	at := GP64()
	IMUL3Q(U8(tileRows), number, at)
	ADDQ(done, at)
	stored := base("scores")
	for c, score := range scores {
		VMOVDQU(score, Mem{Base: stored, Index: at, Scale: 4, Disp: 4 * tileRows * c})
	}
	MOVQ(done, at)
	top := Load(Param("top"), GP64())
	LEAQ(Mem{Base: top, Index: at, Scale: 4}, top)
	rank(false, scores[:], Mem{Base: top}, Mem{Base: base("numbers"), Index: number, Scale: 4})
}

// transpose returns the columns of eight vectors of eight numbers.
func transpose(in [8]reg.VecVirtual) (out [8]reg.VecVirtual) {
	mix := func(instruction func(...Op), a, b reg.VecVirtual) reg.VecVirtual {
		mixed := YMM()
		instruction(b, a, mixed)
		return mixed
	}
	var pairs, fours [8]reg.VecVirtual
	for i := 0; i < 8; i += 2 {
		pairs[i], pairs[i+1] = mix(VPUNPCKLDQ, in[i], in[i+1]), mix(VPUNPCKHDQ, in[i], in[i+1])
	}
	for _, i := range []int{0, 1, 4, 5} {
		column := i/4*4 + i%4*2
		fours[column], fours[column+1] = mix(VPUNPCKLQDQ, pairs[i], pairs[i+2]), mix(VPUNPCKHQDQ, pairs[i], pairs[i+2])
	}
	for i := range 4 {
		out[i], out[i+4] = YMM(), YMM()
		VINSERTI128(U8(1), fours[i+4].AsX(), fours[i], out[i])
		VPERM2I128(U8(0x31), fours[i+4], fours[i], out[i+4])
	}
	return out
}
