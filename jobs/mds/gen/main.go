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

// eight holds a number for each of eight points. Two vectors at a time keep the unit for roots and divisions busy.
type eight [2]reg.VecVirtual

func newEight() eight { return eight{build.YMM(), build.YMM()} }

func main() {
	build.ConstraintExpr("!purego")
	walk("pullAVX2", func(w walker, wanted operand.Mem, distances eight) {
		ratios, sum := newEight(), build.GP64()
		for v, ratio := range ratios {
			apart := build.YMM()
			build.VMOVUPD(wanted.Offset(v*vectorBytes), ratio)
			build.VDIVPD(distances[v], ratio, ratio)
			build.VXORPD(apart, apart, apart)
			build.VCMPPD(notEqual, apart, distances[v], apart)
			build.VANDPD(apart, ratio, ratio)
		}
		build.MOVQ(w.sums, sum)
		w.eachDimension("pull", func(differences eight) {
			for v, difference := range differences {
				build.VMULPD(ratios[v], difference, difference)
			}
			accumulate(differences, sum)
			build.ADDQ(operand.U8(vectorBytes), sum)
		})
	})
	walk("misfitAVX2", func(w walker, wanted operand.Mem, distances eight) {
		for v, distance := range distances {
			build.VSUBPD(wanted.Offset(v*vectorBytes), distance, distance)
			build.VMULPD(distance, distance, distance)
		}
		accumulate(distances, w.sums)
	})
	build.Generate()
}

// walker holds a kernel's arguments.
type walker struct{ others, stride, point, dims, sums reg.Register }

// walk writes a kernel that finds the distances to eight other points at a time, and hands them to use.
func walk(name string, use func(w walker, wanted operand.Mem, distances eight)) {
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
	build.SUBQ(operand.U8(8), left)
	build.JL(operand.LabelRef("done"))
	// The matrix is as wide as the points are many, so this is about the same place in its next row.
	build.PREFETCHT0(operand.Mem{Base: wanted, Index: w.stride, Scale: 8})
	distances := newEight()
	for _, distance := range distances {
		build.VXORPD(distance, distance, distance)
	}
	w.eachDimension("distance", func(differences eight) {
		for v, difference := range differences {
			build.VMULPD(difference, difference, difference)
			build.VADDPD(difference, distances[v], distances[v])
		}
	})
	for _, distance := range distances {
		build.VSQRTPD(distance, distance)
	}
	use(w, operand.Mem{Base: wanted}, distances)
	build.ADDQ(operand.U8(2*vectorBytes), wanted)
	build.ADDQ(operand.U8(2*vectorBytes), w.others)
	build.JMP(operand.LabelRef("next"))
	build.Label("done")
	build.VZEROUPPER()
	build.RET()
}

// eachDimension writes a loop over the differences between the point and the eight others.
func (w walker) eachDimension(label string, use func(differences eight)) {
	k, other, coordinate, differences := build.GP64(), build.GP64(), build.YMM(), newEight()
	build.XORQ(k, k)
	build.MOVQ(w.others, other)
	build.Label(label)
	build.VBROADCASTSD(operand.Mem{Base: w.point, Index: k, Scale: 8}, coordinate)
	for v, difference := range differences {
		build.VSUBPD(operand.Mem{Base: other, Disp: v * vectorBytes}, coordinate, difference)
	}
	use(differences)
	build.LEAQ(operand.Mem{Base: other, Index: w.stride, Scale: 8}, other)
	build.INCQ(k)
	build.CMPQ(k, w.dims)
	build.JL(operand.LabelRef(label))
}

// accumulate adds the first vector and then the second, which is the order of the plain kernels.
func accumulate(terms eight, sum reg.Register) {
	build.VADDPD(operand.Mem{Base: sum}, terms[0], terms[0])
	build.VADDPD(terms[0], terms[1], terms[1])
	build.VMOVUPD(terms[1], operand.Mem{Base: sum})
}
