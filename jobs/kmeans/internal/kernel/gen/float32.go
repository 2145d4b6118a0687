package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// eachEight emits a loop over the float32 parameter row, whose length is a multiple of eight.
func eachEight(body func(values Mem, column reg.Register)) {
	row, count, column := base("row"), length("row"), zeroed()
	while(column, count, func() {
		values := Mem{Base: row, Index: column, Scale: 4}
		PREFETCHT0(values.Offset(2048))
		body(values, column)
		ADDQ(U8(8), column)
	})
}

// measure emits that loop for the distance to the parameter centre, with more work in it, and returns the squared distance.
func measure(more func(values Mem, column reg.Register)) reg.Register {
	centre, sums := base("centre"), [2]reg.VecVirtual{YMM(), YMM()}
	for _, sum := range sums {
		VXORPD(sum, sum, sum)
	}
	eachEight(func(values Mem, column reg.Register) {
		for v, sum := range sums {
			x := YMM()
			VCVTPS2PD(values.Offset(16*v), x)
			VSUBPD(element(centre, column).Offset(32*v), x, x)
			VMULPD(x, x, x)
			VADDPD(x, sum, sum)
		}
		more(values, column)
	})
	return addLanes(sums[0], sums[1])
}

func distance32() {
	TEXT("distance32AVX2", NOSPLIT, "func(row []float32, centre []float64) float64")
	Pragma("noescape")
	Store(measure(func(Mem, reg.Register) {}), ReturnIndex(0))
	VZEROUPPER()
	RET()
}

func add32() {
	TEXT("add32AVX2", NOSPLIT, "func(sum []float64, row []float32)")
	Pragma("noescape")
	sum := base("sum")
	eachEight(func(values Mem, column reg.Register) {
		for v := range 2 {
			x := YMM()
			VCVTPS2PD(values.Offset(16*v), x)
			widths[0].addTo(element(sum, column).Offset(32*v), x)
		}
	})
	VZEROUPPER()
	RET()
}

func read32() {
	TEXT("read32AVX2", NOSPLIT, "func(dst []uint32, row, origin []float32, scale float32, centre []float64) (norm int32, square float64)")
	Pragma("noescape")
	dst, origin, scale, norm := base("dst"), base("origin"), YMM(), XMM()
	VBROADCASTSS(address("scale"), scale)
	VPXOR(norm, norm, norm)
	Store(measure(func(values Mem, column reg.Register) {
		x, q := YMM(), XMM()
		VMOVUPS(values, x)
		VSUBPS(Mem{Base: origin, Index: column, Scale: 4}, x, x)
		VMULPS(scale, x, x)
		VCVTPS2DQ(x, x)
		VEXTRACTI128(U8(1), x, q)
		VPACKSSDW(q, x.AsX(), q)
		VMOVDQU(q, Mem{Base: dst, Index: column, Scale: 2})
		VPMADDWD(q, q, q)
		VPADDD(q, norm, norm)
	}), Return("square"))
	result := GP32()
	VPHADDD(norm, norm, norm)
	VPHADDD(norm, norm, norm)
	VMOVD(norm, result)
	Store(result, Return("norm"))
	VZEROUPPER()
	RET()
}
