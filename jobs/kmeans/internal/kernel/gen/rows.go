package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// lanes holds the float64 instructions for one width of vector.
type lanes struct {
	n                               int
	move, add, sub, mul, div, fmsub func(...Op)
}

var widths = []lanes{
	{4, VMOVUPD, VADDPD, VSUBPD, VMULPD, VDIVPD, VFMSUB213PD},
	{2, VMOVUPD, VADDPD, VSUBPD, VMULPD, VDIVPD, VFMSUB213PD},
	{1, VMOVSD, VADDSD, VSUBSD, VMULSD, VDIVSD, VFMSUB213SD},
}

// of returns the part of a register that has these lanes.
func (l lanes) of(r reg.VecVirtual) reg.Register {
	if l.n == 4 {
		return r
	}
	return r.AsX()
}

// eachColumn emits body for ever narrower vectors, until count columns are done.
// A masked store would stall the next row of the same cluster.
func eachColumn(count reg.Register, body func(l lanes, column reg.Register)) {
	column, done := zeroed(), newLabel("columns")
	for _, l := range widths {
		end := clone(count)
		ANDQ(I8(-l.n), end)
		while(column, end, func() {
			body(l, column)
			ADDQ(U8(l.n), column)
		})
		CMPQ(column, count)
		JAE(LabelRef(done))
	}
	Label(done)
}

func element(array, column reg.Register) Mem { return Mem{Base: array, Index: column, Scale: 8} }

// eachTerm emits the loops that accumulate and compensate share. A sum has so many parts of dims numbers.
func eachTerm(dims reg.Register, parts int, body func(l lanes, column, sum, x, weight reg.Register)) {
	sums, rows, weights, labels, count := base("sums"), base("rows"), base("weights"), base("labels"), length("labels")
	i := GP64()
	XORQ(i, i)
	while(i, count, func() {
		sum, weight := GP64(), YMM()
		MOVLQSX(Mem{Base: labels, Index: i, Scale: 4}, sum)
		IMULQ(dims, sum)
		if parts == 2 {
			ADDQ(sum, sum)
		}
		LEAQ(element(sums, sum), sum)
		VBROADCASTSD(element(weights, i), weight)
		eachColumn(dims, func(l lanes, column reg.Register) {
			x := l.of(YMM())
			l.move(element(rows, column), x)
			body(l, column, sum, x, l.of(weight))
		})
		LEAQ(element(rows, dims), rows)
		INCQ(i)
	})
	VZEROUPPER()
	RET()
}

// addTo emits the addition of x, which it overwrites, to memory.
func (l lanes) addTo(sum Mem, x reg.Register) {
	l.add(sum, x, x)
	l.move(x, sum)
}

func accumulate() {
	TEXT("accumulateAVX2", NOSPLIT, "func(sums, rows, weights []float64, labels []int32, dims int)")
	Pragma("noescape")
	eachTerm(Load(Param("dims"), GP64()), 1, func(l lanes, column, sum, x, weight reg.Register) {
		l.mul(weight, x, x)
		l.addTo(element(sum, column), x)
	})
}

func compensate() {
	TEXT("compensateAVX2", NOSPLIT, "func(sums, rows, weights []float64, labels []int32, rounders []float64)")
	Pragma("noescape")
	rounders, dims := base("rounders"), length("rounders")
	eachTerm(dims, 2, func(l lanes, column, sum, x, weight reg.Register) {
		part, rounder, low := l.of(YMM()), l.of(YMM()), GP64()
		l.move(element(rounders, column), rounder)
		l.mul(weight, x, part)
		l.add(rounder, part, part)
		l.sub(rounder, part, part)
		l.fmsub(part, weight, x)
		LEAQ(element(sum, dims), low)
		l.addTo(element(sum, column), part)
		l.addTo(element(low, column), x)
	})
}

func moments() {
	TEXT("momentsAVX2", NOSPLIT, "func(sums, rows, weights, anchors []float64)")
	Pragma("noescape")
	sums, rows, weights, count := base("sums"), base("rows"), base("weights"), length("weights")
	anchors, dims, zero, magnitude := base("anchors"), length("anchors"), YMM(), YMM()
	VPXOR(zero, zero, zero)
	VPCMPEQD(magnitude, magnitude, magnitude)
	VPSRLQ(U8(1), magnitude, magnitude)
	eachColumn(dims, func(l lanes, column reg.Register) {
		total, sum, squares, peak, anchor := l.of(YMM()), l.of(YMM()), l.of(YMM()), l.of(YMM()), l.of(YMM())
		eachLine := func(visit func(r reg.Register, stored Mem)) {
			at := clone(column)
			for _, r := range []reg.Register{total, sum, squares, peak} {
				visit(r, element(sums, at))
				ADDQ(dims, at)
			}
		}
		eachLine(func(r reg.Register, stored Mem) { l.move(stored, r) })
		l.move(element(anchors, column), anchor)
		at, i := clone(column), zeroed()
		while(i, count, func() {
			const unequal, ordered = 4, 7
			all, x, counts := YMM(), l.of(YMM()), l.of(YMM())
			VBROADCASTSD(element(weights, i), all)
			weight := l.of(all)
			l.move(element(rows, at), x)
			VSUBPD(anchor, x, x)
			VCMPPD(U8(ordered), x, x, counts)
			VANDPD(counts, weight, weight)
			VCMPPD(U8(unequal), l.of(zero), weight, counts)
			VANDPD(counts, x, x)
			VADDPD(weight, total, total)
			VMULPD(x, weight, weight)
			VADDPD(weight, sum, sum)
			VMULPD(x, weight, weight)
			VADDPD(weight, squares, squares)
			VANDPD(l.of(magnitude), x, x)
			VMAXPD(x, peak, peak)
			ADDQ(dims, at)
			INCQ(i)
		})
		eachLine(func(r reg.Register, stored Mem) { l.move(r, stored) })
	})
	VZEROUPPER()
	RET()
}

func widen() {
	TEXT("widenAVX2", NOSPLIT, "func(dst []float64, src []float32)")
	Pragma("noescape")
	dst, src := base("dst"), base("src")
	eachColumn(length("src"), func(l lanes, column reg.Register) {
		x, from := l.of(YMM()), Mem{Base: src, Index: column, Scale: 4}
		if l.n == 1 {
			VCVTSS2SD(from, x, x)
		} else {
			PREFETCHT0(from.Offset(2048))
			VCVTPS2PD(from, x)
		}
		l.move(x, element(dst, column))
	})
	VZEROUPPER()
	RET()
}

func rescale() {
	TEXT("rescaleAVX2", NOSPLIT, "func(row []float64, divisor, factor float64)")
	Pragma("noescape")
	row, divisor, factor := base("row"), broadcast("divisor"), broadcast("factor")
	eachColumn(length("row"), func(l lanes, column reg.Register) {
		x := l.of(YMM())
		l.move(element(row, column), x)
		l.div(l.of(divisor), x, x)
		l.mul(l.of(factor), x, x)
		l.move(x, element(row, column))
	})
	VZEROUPPER()
	RET()
}
