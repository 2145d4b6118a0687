package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// eachEight emits a loop over the float32 parameter row, whose length is a multiple of eight.
func eachEight(body func(values Mem, column reg.Register)) {
	row, count, column := base("row"), length("row"), GP64()
	XORQ(column, column)
	while(column, count, func() {
		body(Mem{Base: row, Index: column, Scale: 4}, column)
		ADDQ(U8(8), column)
	})
}

func distance32() {
	TEXT("distance32AVX2", NOSPLIT, "func(row []float32, centre []float64) float64")
	Pragma("noescape")
	centre, sums := base("centre"), [2]reg.VecVirtual{YMM(), YMM()}
	for _, sum := range sums {
		VXORPD(sum, sum, sum)
	}
	eachEight(func(values Mem, column reg.Register) {
		PREFETCHT0(values.Offset(1536))
		for v, sum := range sums {
			x := YMM()
			VCVTPS2PD(values.Offset(16*v), x)
			VSUBPD(element(centre, column).Offset(32*v), x, x)
			VMULPD(x, x, x)
			VADDPD(x, sum, sum)
		}
	})
	Store(addLanes(sums[0], sums[1]), ReturnIndex(0))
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

func quantize32() {
	TEXT("quantize32AVX2", NOSPLIT, "func(dst []uint32, row, origin []float32, scale float32) int32")
	Pragma("noescape")
	dst, origin, scale, norm := base("dst"), base("origin"), YMM(), XMM()
	VBROADCASTSS(Load(Param("scale"), XMM()), scale)
	VPXOR(norm, norm, norm)
	eachEight(func(values Mem, column reg.Register) {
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
	})
	result := GP32()
	VPHADDD(norm, norm, norm)
	VPHADDD(norm, norm, norm)
	VMOVD(norm, result)
	Store(result, ReturnIndex(0))
	VZEROUPPER()
	RET()
}
