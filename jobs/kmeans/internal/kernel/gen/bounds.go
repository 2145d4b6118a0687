package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func reaches() {
	TEXT("reachesAVX2", NOSPLIT, "func(reach []uint16, squares []float64, scale, past, most float64)")
	Pragma("noescape")
	Doc("reachesAVX2 needs a multiple of four rows.")
	reach, squares, count, i := base("reach"), base("squares"), length("squares"), GP64()
	scale, past, most := broadcast("scale"), broadcast("past"), broadcast("most")
	XORQ(i, i)
	while(i, count, func() {
		x, steps := YMM(), XMM()
		VSQRTPD(element(squares, i), x)
		VMULPD(scale, x, x)
		VADDPD(past, x, x)
		VMINPD(most, x, x)
		VCVTTPD2DQY(x, steps)
		VPACKUSDW(steps, steps, steps)
		VMOVQ(steps, Mem{Base: reach, Index: i, Scale: 2})
		ADDQ(U8(4), i)
	})
	VZEROUPPER()
	RET()
}

func sift() {
	TEXT("siftAVX2", NOSPLIT, "func(suspects []int32, lower, reach []uint16, drift uint16, zeroBits *[256][8]uint8) int")
	Pragma("noescape")
	Doc("siftAVX2 takes for each byte the places of its zero bits.")
	suspects, lower, reach, rows := base("suspects"), base("lower"), base("reach"), length("lower")
	table, row, count := Load(Param("zeroBits"), GP64()), GP64(), GP64()
	drift, first, eight := YMM(), YMM(), YMM()
	VPBROADCASTW(address("drift"), drift)
	VPXOR(first, first, first)
	VPCMPEQD(eight, eight, eight)
	VPSRLD(U8(31), eight, eight)
	VPSLLD(U8(3), eight, eight)
	XORQ(row, row)
	XORQ(count, count)
	while(row, rows, func() {
		bounds, safe, bits := YMM(), YMM(), GP64()
		VMOVDQU(Mem{Base: lower, Index: row, Scale: 2}, bounds)
		VPSUBUSW(drift, bounds, bounds)
		VMOVDQU(bounds, Mem{Base: lower, Index: row, Scale: 2})
		VPMAXUW(Mem{Base: reach, Index: row, Scale: 2}, bounds, safe)
		VPCMPEQW(bounds, safe, safe)
		VPACKSSWB(safe, safe, safe)
		VPMOVMSKB(safe, bits.As32()) // each half of the register gives its eight bits twice
		for range 2 {
			some, places := GP64(), YMM()
			MOVBQZX(bits.As8(), some)
			VPMOVZXBD(Mem{Base: table, Index: some, Scale: 8}, places)
			VPADDD(first, places, places)
			VMOVDQU(places, Mem{Base: suspects, Index: count, Scale: 4})
			XORQ(U32(0xff), some)
			POPCNTQ(some, some)
			ADDQ(some, count)
			VPADDD(eight, first, first)
			SHRQ(U8(16), bits)
		}
		ADDQ(U8(16), row)
	})
	Store(count, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

func renew() {
	TEXT("renewAVX2", NOSPLIT, "func(lower []uint16, rows, norms, labels []int32, reach []uint16, top *[3][32]int32, slack float32) uint32")
	Pragma("noescape")
	Doc("renewAVX2 needs a multiple of eight rows, and reads one reach past the last row's.")
	lower, rows, norms, labels, reaches := base("lower"), base("rows"), base("norms"), base("labels"), base("reach")
	top, i, near, slack, zero := Load(Param("top"), GP64()), length("rows"), GP32(), YMM(), YMM()
	VBROADCASTSS(address("slack"), slack)
	VPXOR(zero, zero, zero)
	XORL(near, near)
	while(zeroed(), i, func() {
		SUBQ(U8(8), i)
		rowAt := func(lane int) reg.Register {
			row := GP64()
			MOVL(Mem{Base: rows, Index: i, Scale: 4, Disp: 4 * lane}, row.As32())
			return row
		}
		// Broadcasts and blends are quicker than the gather instruction.
		norm, label, reach := YMM(), YMM(), YMM()
		for lane := range 8 {
			row := rowAt(lane)
			setLane(norm, lane, Mem{Base: norms, Index: row, Scale: 4})
			setLane(label, lane, Mem{Base: labels, Index: row, Scale: 4})
			setLane(reach, lane, Mem{Base: reaches, Index: row, Scale: 2})
		}
		ranked := func(line int) Mem { return Mem{Base: top, Index: i, Scale: 4, Disp: 4 * tileRows * line} }
		x, high, bits := YMM(), XMM(), GP32()
		VPCMPEQD(ranked(2), label, label)
		VMOVDQU(ranked(0), x)
		VPBLENDVB(label, ranked(1), x, x)
		VPSRAD(U8(1), norm, norm)
		VPADDD(norm, x, x)
		VPMAXSD(zero, x, x)
		VCVTDQ2PS(x, x)
		VADDPS(x, x, x)
		VSQRTPS(x, x)
		VSUBPS(slack, x, x)
		VCVTTPS2DQ(x, x)
		VPMAXSD(zero, x, x)
		VPBLENDW(U8(0xaa), zero, reach, reach)
		VPCMPGTD(x, reach, reach)
		VMOVMSKPS(reach, bits)
		SHLL(U8(8), near)
		ORL(bits, near)
		VEXTRACTI128(U8(1), x, high)
		for lane := range 8 {
			half := []reg.Register{x.AsX(), high}[lane/4]
			VPEXTRW(U8(lane%4*2), half, Mem{Base: lower, Index: rowAt(lane), Scale: 2})
		}
	})
	Store(near, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// setLane loads one of eight lanes. The first one sets them all.
func setLane(lanes reg.VecVirtual, lane int, from Mem) {
	if lane == 0 {
		VBROADCASTSS(from, lanes)
		return
	}
	all := YMM()
	VBROADCASTSS(from, all)
	VPBLENDD(U8(1<<lane), all, lanes, lanes)
}
