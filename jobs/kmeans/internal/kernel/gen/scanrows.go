package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// scanRows has centres in the lanes and broadcasts the rows' pairs, so the rows may lie anywhere.
// It then transposes the scores, and ranks them as scan does. Eight rows take most registers, so arguments stay on the stack.
func scanRows(name string, m multiplier) {
	TEXT(name, NOSPLIT, "func(rows []uint32, step, pairs int, starts, chosen []int32, centres []uint32, "+
		"bias, numbers, scores []int32, top *[3][32]int32)")
	Pragma("noescape")
	Doc(name + " needs a multiple of eight chosen rows.")
	s := rowScanner{done: AllocLocal(8), end: AllocLocal(8)}
	span := Load(Param("pairs"), GP64())
	IMULQ(address("step"), span)
	MOVQ(span, s.end)
	MOVQ(U32(0), s.done)
	Label("rows")
	s.starts, s.centres, s.number = eightRows(s.done), base("centres"), zeroed()
	if m.wide {
		s.groups(m, 2)
	}
	s.groups(multiplier{}, 1)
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

// groups scores eight rows against so many groups of centres at a time, for as long as there are enough.
func (s rowScanner) groups(m multiplier, n int) {
	top, out := newLabel("groups"), newLabel("done")
	Label(top)
	left := length("bias")
	SUBQ(s.number, left)
	CMPQ(left, U8(n*groupSize))
	JB(LabelRef(out))
	sums := s.multiply(m)
	var second [8]Mem
	for i := range len(sums) * (n - 1) { // on the stack, since only 16 registers have the instructions that follow
		second[i] = AllocLocal(32)
		VEXTRACTI64X4(U8(1), sums[i], second[i])
	}
	for group := range n {
		for i := range sums {
			if sums[i] = sums[i].AsY().(reg.VecVirtual); group == 1 {
				sums[i] = YMM()
				VMOVDQU(second[i], sums[i])
			}
		}
		rankGroup(transpose(sums), s.done, s.number)
		ADDQ(U8(groupSize), s.number)
	}
	JMP(LabelRef(top))
	Label(out)
}

// multiply returns each row's scores for the next group, or with wide vectors the next two, and moves past them.
func (s rowScanner) multiply(m multiplier) (sums [8]reg.VecVirtual) {
	bias := base("bias")
	for i := range sums {
		sums[i] = vector(m.wide)
		moveVector(m.wide, Mem{Base: bias, Index: s.number, Scale: 4}, sums[i])
	}
	at, size, top := zeroed(), GP64(), newLabel("pairs")
	if m.wide {
		IMUL3Q(U8(4*groupSize), address("pairs"), size)
	}
	Label(top)
	group := vector(m.wide)
	VMOVDQU(Mem{Base: s.centres}, group.AsY())
	if m.wide {
		VINSERTI64X4(U8(1), Mem{Base: s.centres, Index: size, Scale: 1}, group, group)
	}
	for i, sum := range sums {
		x := vector(m.wide)
		spread(m.wide, Mem{Base: s.starts[i], Index: at, Scale: 4}, x)
		m.add(group, x, sum)
	}
	ADDQ(U8(4*groupSize), s.centres)
	ADDQ(address("step"), at)
	CMPQ(at, s.end)
	JB(LabelRef(top))
	if m.wide {
		ADDQ(size, s.centres)
	}
	return sums
}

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
