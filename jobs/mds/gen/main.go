// Command gen writes the vector kernels of package mds.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	vectorBytes = 32
	notEqual    = operand.U8(4)
)

func main() {
	build.ConstraintExpr("!purego")
	walk("pullAVX2", func(w walker, wanted operand.Mem, distance reg.VecVirtual) {
		ratio, apart, sum := build.YMM(), build.YMM(), build.GP64()
		build.VMOVUPD(wanted, ratio)
		build.VDIVPD(distance, ratio, ratio)
		build.VXORPD(apart, apart, apart)
		build.VCMPPD(notEqual, apart, distance, apart)
		build.VANDPD(apart, ratio, ratio)
		build.MOVQ(w.sums, sum)
		w.eachDimension("pull", func(difference reg.VecVirtual) {
			build.VMULPD(ratio, difference, difference)
			accumulate(difference, sum)
			build.ADDQ(operand.U8(vectorBytes), sum)
		})
	})
	walk("misfitAVX2", func(w walker, wanted operand.Mem, distance reg.VecVirtual) {
		build.VSUBPD(wanted, distance, distance)
		build.VMULPD(distance, distance, distance)
		accumulate(distance, w.sums)
	})
	build.Generate()
}

// walker holds a kernel's arguments.
type walker struct{ others, stride, point, dims, sums reg.Register }

// walk writes a kernel that finds the distances to four other points at a time, and hands them to use.
func walk(name string, use func(w walker, wanted operand.Mem, distance reg.VecVirtual)) {
	build.TEXT(name, build.NOSPLIT, "func(wanted, others []float64, stride int, point, sums []float64)")
	build.Pragma("noescape")
	wanted := build.Load(build.Param("wanted").Base(), build.GP64())
	left := build.Load(build.Param("wanted").Len(), build.GP64())
	w := walker{
		others: build.Load(build.Param("others").Base(), build.GP64()),
		stride: build.Load(build.Param("stride"), build.GP64()),
		point:  build.Load(build.Param("point").Base(), build.GP64()),
		dims:   build.Load(build.Param("point").Len(), build.GP64()),
		sums:   build.Load(build.Param("sums").Base(), build.GP64()),
	}
	build.Label("next")
	build.SUBQ(operand.U8(4), left)
	build.JL(operand.LabelRef("done"))
	// The matrix is as wide as the points are many, so this is about the same place in its next row.
	build.PREFETCHT0(operand.Mem{Base: wanted, Index: w.stride, Scale: 8})
	distance := build.YMM()
	build.VXORPD(distance, distance, distance)
	w.eachDimension("distance", func(difference reg.VecVirtual) {
		build.VMULPD(difference, difference, difference)
		build.VADDPD(difference, distance, distance)
	})
	build.VSQRTPD(distance, distance)
	use(w, operand.Mem{Base: wanted}, distance)
	build.ADDQ(operand.U8(vectorBytes), wanted)
	build.ADDQ(operand.U8(vectorBytes), w.others)
	build.JMP(operand.LabelRef("next"))
	build.Label("done")
	build.VZEROUPPER()
	build.RET()
}

// eachDimension writes a loop over the differences between the point and the four others.
func (w walker) eachDimension(label string, use func(difference reg.VecVirtual)) {
	k, other, difference := build.GP64(), build.GP64(), build.YMM()
	build.XORQ(k, k)
	build.MOVQ(w.others, other)
	build.Label(label)
	build.VBROADCASTSD(operand.Mem{Base: w.point, Index: k, Scale: 8}, difference)
	build.VSUBPD(operand.Mem{Base: other}, difference, difference)
	use(difference)
	build.LEAQ(operand.Mem{Base: other, Index: w.stride, Scale: 8}, other)
	build.INCQ(k)
	build.CMPQ(k, w.dims)
	build.JL(operand.LabelRef(label))
}

func accumulate(v reg.VecVirtual, sum reg.Register) {
	build.VADDPD(operand.Mem{Base: sum}, v, v)
	build.VMOVUPD(v, operand.Mem{Base: sum})
}
