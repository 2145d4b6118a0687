package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// floats emits the loops over a row of float32, whose length is a multiple of a vector's lanes.
type floats struct {
	name  string
	wide  bool
	lanes int
}

// each emits a loop over the parameter row. It prefetches the parameter ahead, which is a later row.
func (f floats) each(body func(values Mem, column reg.Register)) {
	row, ahead, count, column := base("row"), base("ahead"), length("row"), zeroed()
	while(column, count, func() {
		PREFETCHT0(Mem{Base: ahead, Index: column, Scale: 4})
		body(Mem{Base: row, Index: column, Scale: 4}, column)
		ADDQ(U8(f.lanes), column)
	})
}

// widen gives each half of the values to use as float64, beside its place among some float64.
func (f floats) widen(values, others Mem, use func(half int, x reg.VecVirtual, other Mem)) {
	for half := range 2 {
		x := vector(f.wide)
		VCVTPS2PD(values.Offset(2*f.lanes*half), x)
		use(half, x, others.Offset(4*f.lanes*half))
	}
}

// measure emits that loop for the distance to the parameter centre, with more work in it, and returns the squared distance.
func (f floats) measure(more func(values Mem, column reg.Register)) reg.Register {
	centre, sums := base("centre"), [2]reg.VecVirtual{vector(f.wide), YMM()}
	for _, sum := range sums {
		VXORPD(sum, sum, sum)
	}
	f.each(func(values Mem, column reg.Register) {
		f.widen(values, element(centre, column), func(half int, x reg.VecVirtual, c Mem) {
			sum := sums[half]
			if f.wide { // one vector holds all eight sums
				sum = sums[0]
			}
			VSUBPD(c, x, x)
			VMULPD(x, x, x)
			VADDPD(x, sum, sum)
		})
		more(values, column)
	})
	if f.wide {
		VEXTRACTF64X4(U8(1), sums[0], sums[1])
	}
	return addLanes(sums[0].AsY(), sums[1])
}

func (f floats) distance() {
	TEXT("distance32"+f.name, NOSPLIT, "func(row, ahead []float32, centre []float64) float64")
	Pragma("noescape")
	Store(f.measure(func(Mem, reg.Register) {}), ReturnIndex(0))
	VZEROUPPER()
	RET()
}

func (f floats) add() {
	TEXT("add32"+f.name, NOSPLIT, "func(sum []float64, row, ahead []float32)")
	Pragma("noescape")
	sum := base("sum")
	f.each(func(values Mem, column reg.Register) {
		f.widen(values, element(sum, column), func(_ int, x reg.VecVirtual, to Mem) { widths[0].addTo(to, x) })
	})
	VZEROUPPER()
	RET()
}

func (f floats) read() {
	TEXT("read32"+f.name, NOSPLIT, "func(dst []uint32, row, ahead, origin []float32, scale float32, centre []float64) (norm int32, square float64)")
	Pragma("noescape")
	dst, origin, scale, norm, half := base("dst"), base("origin"), vector(f.wide), YMM(), reg.VecVirtual.AsX
	if f.wide {
		half = reg.VecVirtual.AsY
	}
	VBROADCASTSS(address("scale"), scale)
	VPXOR(norm, norm, norm)
	Store(f.measure(func(values Mem, column reg.Register) {
		x, q := vector(f.wide), half(YMM())
		VMOVUPS(values, x)
		VSUBPS(Mem{Base: origin, Index: column, Scale: 4}, x, x)
		VMULPS(scale, x, x)
		VCVTPS2DQ(x, x)
		if f.wide {
			VPMOVSDW(x, q)
		} else {
			VEXTRACTI128(U8(1), x, q)
			VPACKSSDW(q, x.AsX(), q)
		}
		VMOVDQU(q, Mem{Base: dst, Index: column, Scale: 2})
		VPMADDWD(q, q, q)
		VPADDD(q, half(norm), half(norm))
	}), Return("square"))
	upper, result := XMM(), GP32()
	VEXTRACTI128(U8(1), norm, upper)
	VPADDD(norm.AsX(), upper, upper)
	VPHADDD(upper, upper, upper)
	VPHADDD(upper, upper, upper)
	VMOVD(upper, result)
	Store(result, Return("norm"))
	VZEROUPPER()
	RET()
}
