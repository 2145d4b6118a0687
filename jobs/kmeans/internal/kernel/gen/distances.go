package main

import (
	"sync"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func distances(name string, wide bool) {
	TEXT(name, NOSPLIT, "func(dst, rows []float64, step int, centres []float64, labels []int32, dims int)")
	Pragma("noescape")
	dst, row, centres, labels, count := base("dst"), base("rows"), base("centres"), base("labels"), length("labels")
	step, m, i := Load(Param("step"), GP64()), newMeasurer(wide), zeroed()
	while(i, count, func() {
		centre := GP64()
		MOVLQSX(Mem{Base: labels, Index: i, Scale: 4}, centre)
		IMULQ(address("dims"), centre)
		LEAQ(element(centres, centre), centre)
		VMOVSD(m.distance(row, centre), element(dst, i))
		LEAQ(element(row, step), row)
		INCQ(i)
	})
	VZEROUPPER()
	RET()
}

// measurer emits Distance for points of as many columns as the parameter dims says.
type measurer struct {
	wide  bool
	whole reg.Register // the columns that fill all eight lanes
	// Eight lanes of sums are one wide vector or two narrow ones, each with a mask for the last columns.
	masks []reg.Register
}

func newMeasurer(wide bool) measurer {
	m := measurer{wide: wide, whole: Load(Param("dims"), GP64())}
	rest := clone(m.whole)
	ANDQ(I8(-8), m.whole)
	ANDQ(U8(7), rest)
	if wide {
		m.masks = []reg.Register{K()}
		bits := zeroed()
		BTSQ(rest, bits)
		DECQ(bits)
		KMOVW(bits.(reg.GP).As32(), m.masks[0])
		return m
	}
	start := GP64()
	LEAQ(tailMask(), start)
	NEGQ(rest)
	m.masks = []reg.Register{YMM(), YMM()}
	for v, mask := range m.masks {
		VMOVDQU(Mem{Base: start, Index: rest, Scale: 8, Disp: 64 + 32*v}, mask)
	}
	return m
}

// tailMask has eight lanes of ones and then eight of zeros.
var tailMask = sync.OnceValue(func() Mem {
	window := GLOBL("tailMask", RODATA|NOPTR)
	for i := range 16 {
		DATA(8*i, I64(i/8-1))
	}
	return window
})

func (m measurer) distance(row, centre reg.Register) reg.Register {
	column, done := zeroed(), newLabel("measured")
	at := func(r reg.Register, v int) Mem { return element(r, column).Offset(32 * v) }
	sums := make([]reg.VecVirtual, len(m.masks))
	for v := range sums {
		sums[v] = vector(m.wide)
		VXORPD(sums[v], sums[v], sums[v])
	}
	add := func(v int, x reg.VecVirtual, c Op) {
		VSUBPD(c, x, x)
		VMULPD(x, x, x)
		VADDPD(x, sums[v], sums[v])
	}
	while(column, m.whole, func() {
		for v := range sums {
			x := vector(m.wide)
			VMOVUPD(at(row, v), x)
			add(v, x, at(centre, v))
		}
		ADDQ(U8(8), column)
	})
	for v, mask := range m.masks {
		x, c := vector(m.wide), vector(m.wide)
		if m.wide {
			VMOVUPD_Z(at(row, v), mask, x)
			VMOVUPD_Z(at(centre, v), mask, c)
		} else {
			CMPQ(column, address("dims"))
			JAE(LabelRef(done))
			VMASKMOVPD(at(row, 0), mask, x)
			VMASKMOVPD(at(centre, 0), mask, c)
			ADDQ(U8(4), column)
		}
		add(v, x, c)
	}
	Label(done)
	if m.wide {
		sums = append(sums, YMM())
		VEXTRACTF64X4(U8(1), sums[0], sums[1])
	}
	return addLanes(sums[0].AsY(), sums[1])
}
