package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// scanRows has a group of centres in the lanes and broadcasts the rows' pairs, so the rows may lie anywhere.
// It then transposes the scores, and ranks them as scan does. Eight rows take most registers, so arguments stay on the stack.
func scanRows() {
	TEXT("scanRowsAVX2", NOSPLIT, "func(rows []uint32, step, pairs int, starts, chosen []int32, centres []uint32, "+
		"bias, numbers, scores []int32, top *[3][32]int32)")
	Pragma("noescape")
	Doc("scanRowsAVX2 needs a multiple of eight chosen rows.")
	done, end := AllocLocal(8), AllocLocal(8)
	step := Load(Param("step"), GP64())
	{
		length := Load(Param("pairs"), GP64())
		IMULQ(step, length)
		MOVQ(length, end)
	}
	MOVQ(U32(0), done)
	Label("rows")
	starts := eightRows(done)
	centres, number := base("centres"), zeroed()
	Label("groups")
	var sums [8]reg.VecVirtual
	bias := base("bias")
	for i := range sums {
		sums[i] = YMM()
		VMOVDQU(Mem{Base: bias, Index: number, Scale: 4}, sums[i])
	}
	at := zeroed()
	Label("pairs")
	group := YMM()
	VMOVDQU(Mem{Base: centres}, group)
	for i, sum := range sums {
		x := YMM()
		VBROADCASTSS(Mem{Base: starts[i], Index: at, Scale: 4}, x)
		VPMADDWD(group, x, x)
		VPADDD(x, sum, sum)
	}
	ADDQ(U8(4*groupSize), centres)
	ADDQ(step, at)
	CMPQ(at, end)
	JB(LabelRef("pairs"))
	rankGroup(transpose(sums), done, number)
	ADDQ(U8(groupSize), number)
	CMPQ(number, length("bias"))
	JB(LabelRef("groups"))
	ADDQ(U8(8), done)
	count := length("chosen")
	CMPQ(done, count)
	JB(LabelRef("rows"))
	VZEROUPPER()
	RET()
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
