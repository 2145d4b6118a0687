// Command gen writes the vector kernels of package align.
package main

import (
	"strconv"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type instruction func(...operand.Op)

// lanes holds the instructions for one width of unsigned score. sub stops at 0.
type lanes struct {
	bytes                uint8
	add, sub, max, equal instruction
}

// subDwords makes up for the lack of a saturating subtraction of 32 bits.
func subDwords(op ...operand.Op) {
	amount, from, to := op[0], op[1], op[2]
	build.VPMAXUD(amount, from, to)
	build.VPSUBD(amount, to, to)
}

// vectors describes one instruction set.
type vectors struct {
	name string
	kind reg.Spec
	// columns is how many columns share a pass down the rows: as many as the registers hold.
	columns int
	// repeat16 fills a vector with copies of 16 bytes.
	repeat16 func(from, to operand.Op)
}

func main() {
	build.ConstraintExpr("!purego")
	avx512 := vectors{"AVX512", reg.S512, 4, func(from, to operand.Op) { build.VBROADCASTI32X4(from, to) }}
	for _, v := range []vectors{avx512, {"AVX2", reg.S256, 2, build.VBROADCASTI128}} {
		for _, withMatrix := range []bool{false, true} {
			sweep(v, lanes{1, build.VPADDB, build.VPSUBUSB, build.VPMAXUB, build.VPCMPEQB}, withMatrix)
			sweep(v, lanes{2, build.VPADDW, build.VPSUBUSW, build.VPMAXUW, build.VPCMPEQW}, withMatrix)
			sweep(v, lanes{4, build.VPADDD, subDwords, build.VPMAXUD, build.VPCMPEQD}, withMatrix)
		}
	}
	build.Generate()
}

// sweep writes a function of the type sweep or, with a matrix, of the type matrixSweep.
func sweep(v vectors, l lanes, withMatrix bool) {
	bits := strconv.Itoa(8 * int(l.bytes))
	size := int(v.kind.Size())
	name, aType, aScale, aStep := "sweep", "", l.bytes, size
	if withMatrix {
		name, aType, aScale, aStep = "matrixSweep", " []byte", 1, 32
	}
	build.TEXT(name+bits+v.name, build.NOSPLIT, "func(a"+aType+", side, b, top, state []uint"+bits+")")
	build.Pragma("noescape")
	at := func(base reg.Register, vector int) operand.Mem { return operand.Mem{Base: base, Disp: vector * size} }
	base := func(name string) reg.Register { return build.Load(build.Param(name).Base(), build.GP64()) }
	end := func(name string, start reg.Register, scale uint8) reg.Register {
		n := build.Load(build.Param(name).Len(), build.GP64())
		build.LEAQ(operand.Mem{Base: start, Index: n, Scale: scale}, n)
		return n
	}
	move := func(from, to operand.Op) { build.VMOVUPS(from, to) }
	used := reg.Index(0)
	vector := func() reg.Register {
		used++
		return reg.Vector.Lookup(used-1, v.kind)
	}

	aStart, sideStart, b, top, state := base("a"), base("side"), base("b"), base("top"), base("state")
	aEnd, bEnd := end("a", aStart, aScale), end("b", b, l.bytes)
	load := func(i int) reg.Register {
		r := vector()
		move(at(state, i), r)
		return r
	}
	miss, open, extend, best := load(1), load(3), load(4), load(5)
	corner, toLow, toHigh := at(state, 6), at(state, 7), at(state, 8)
	diagonal, e, temp := vector(), vector(), vector()
	var letter, highLetter, h, f []reg.Register
	for range v.columns {
		letter, h, f = append(letter, vector()), append(h, vector()), append(f, vector())
	}
	var match, both, highScores reg.Register
	if withMatrix {
		highScores = vector()
		for range v.columns {
			highLetter = append(highLetter, vector())
		}
	} else {
		match, both = load(0), load(2)
	}

	build.Label("columns")
	for c := range v.columns {
		move(at(b, c), letter[c])
		if withMatrix {
			// VPSHUFB picks among 16 bytes, and gives 0 for an index whose top bit is set.
			// So a code from 0 to 31 becomes two indexes, of which one has that bit.
			build.VPADDB(toHigh, letter[c], highLetter[c])
			build.VPADDB(toLow, letter[c], letter[c])
		}
		move(at(top, 2*c), h[c])
		move(at(top, 2*c+1), f[c])
	}
	move(corner, diagonal)
	move(h[v.columns-1], corner)
	a, side := build.GP64(), build.GP64()
	build.MOVQ(aStart, a)
	build.MOVQ(sideStart, side)

	build.Label("rows")
	build.Comment("Step along the diagonals, last column first, so that each reads the row above.")
	if withMatrix {
		v.repeat16(operand.Mem{Base: a}, e)
		v.repeat16(operand.Mem{Base: a, Disp: 16}, highScores)
	} else {
		move(at(a, 0), e)
	}
	for c := v.columns - 1; c >= 0; c-- {
		from := diagonal
		if c > 0 {
			from = h[c-1]
		}
		switch {
		case withMatrix:
			build.VPSHUFB(letter[c], e, temp)
			build.VPSHUFB(highLetter[c], highScores, h[c])
			l.add(temp, h[c], h[c])
			l.add(from, h[c], h[c])
			l.sub(miss, h[c], h[c])
		case v.kind == reg.S512:
			l.equal(e, letter[c], reg.K1)
			l.sub(miss, from, h[c])
			l.add(match, from, reg.K1, h[c])
		default:
			l.equal(e, letter[c], temp)
			build.VPAND(both, temp, temp)
			l.add(temp, from, h[c])
			l.sub(miss, h[c], h[c])
		}
		l.max(h[c], best, best)
	}
	build.Comment("Close, open and extend gaps.")
	move(at(side, 0), diagonal)
	move(at(side, 1), e)
	for c := range v.columns {
		l.max(f[c], h[c], h[c])
		// Adjacent gaps score the same in either order, so none need open after e. That shortens the chain.
		l.sub(open, h[c], temp)
		l.max(e, h[c], h[c])
		for _, gap := range []reg.Register{e, f[c]} {
			l.sub(extend, gap, gap)
			l.max(temp, gap, gap)
		}
	}
	move(h[v.columns-1], at(side, 0))
	move(e, at(side, 1))
	build.ADDQ(operand.U32(aStep), a)
	build.ADDQ(operand.U32(2*size), side)
	build.CMPQ(a, aEnd)
	build.JB(operand.LabelRef("rows"))

	for c := range v.columns {
		move(h[c], at(top, 2*c))
		move(f[c], at(top, 2*c+1))
	}
	build.ADDQ(operand.U32(v.columns*size), b)
	build.ADDQ(operand.U32(2*v.columns*size), top)
	build.CMPQ(b, bEnd)
	build.JB(operand.LabelRef("columns"))
	move(best, at(state, 5))
	build.VZEROUPPER()
	build.RET()
}
