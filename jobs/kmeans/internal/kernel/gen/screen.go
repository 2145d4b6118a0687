package main

import (
	"math"
	"sync"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const screenGroup = 4 // as in package kernel

// coarsen leaves the rows in the order 0-7, 16-23, 8-15, 24-31, which packing them once more in screen undoes.
func coarsen() {
	TEXT("coarsenAVX2", NOSPLIT, "func(dst []uint8, ceilings *[32]int16, tile []uint32, norms []int32, squares *[32]float64, "+
		"step, inverse int16, squareScale float64, perStep, slack, halfRatio float32)")
	Pragma("noescape")
	step, inverse, zero := YMM(), YMM(), YMM()
	VPBROADCASTW(address("step"), step)
	VPBROADCASTW(address("inverse"), inverse)
	VBROADCASTSS(ConstData("byteZero", U32(0x80808080)), zero)
	highest, lowest := YMM(), YMM()
	VPBROADCASTW(ConstData("maxInt8", I16(math.MaxInt8)), highest)
	VPBROADCASTW(ConstData("minInt8", I16(math.MinInt8)), lowest)
	for half := range 2 {
		dst, tile, end := base("dst"), base("tile"), length("tile")
		size := clone(end)
		LEAQ(Mem{Base: tile, Index: size, Scale: 4}, end)
		var norms, errors [2]reg.VecVirtual
		for v := range 2 {
			norms[v], errors[v] = YMM(), YMM()
			VPXOR(norms[v], norms[v], norms[v])
			VPXOR(errors[v], errors[v], errors[v])
		}
		addSquares := func(x, sum reg.VecVirtual) {
			squares := YMM()
			VPMADDWD(x, x, squares)
			VPADDD(squares, sum, sum)
		}
		while(tile, end, func() {
			rounded := [2]reg.VecVirtual{YMM(), YMM()}
			for v, x := range rounded {
				exact, back := Mem{Base: tile, Disp: 32*half + 64*v}, YMM()
				VPMULHRSW(exact, inverse, x)
				VPMINSW(highest, x, x)
				VPMAXSW(lowest, x, x)
				VPMULLW(step, x, back)
				VPSUBW(exact, back, back)
				addSquares(x, norms[v])
				addSquares(back, errors[v])
			}
			VPXOR(zero, packRows(VPACKSSWB, rounded), rounded[0])
			VMOVDQU(rounded[0], Mem{Base: dst, Disp: 32 * half})
			PREFETCHT0(Mem{Base: tile, Index: size, Scale: 4, Disp: 64 * half}) // the next tile
			ADDQ(U32(4*tileRows), tile)
			ADDQ(U8(2*tileRows), dst)
		})
		ceilings := [2]reg.VecVirtual{ceiling(8*half, norms[0], errors[0]), ceiling(8*half+16, norms[1], errors[1])}
		VMOVDQU(packRows(VPACKSSDW, ceilings), Mem{Base: Load(Param("ceilings"), GP64()), Disp: 32 * half})
	}
	VZEROUPPER()
	RET()
}

// packRows narrows two vectors into one, which has the first one's rows and then the second's.
func packRows(pack func(...Op), two [2]reg.VecVirtual) reg.VecVirtual {
	packed := YMM()
	pack(two[1], two[0], packed)
	VPERMQ(U8(0b11_01_10_00), packed, packed)
	return packed
}

// ceiling works out ((√(square * squareScale) + √error * perStep + slack)² - norm) * halfRatio for eight rows.
// Scores are whole numbers, so rounding it to the nearest loses none that is below the exact value.
func ceiling(row int, norm, error reg.VecVirtual) reg.VecVirtual {
	spreadOf := func(from Mem) reg.VecVirtual {
		all := YMM()
		VBROADCASTSS(from, all)
		return all
	}
	halves, squares, x := [2]reg.VecVirtual{YMM(), YMM()}, Load(Param("squares"), GP64()), YMM()
	for v, half := range halves {
		VMULPD(Mem{Base: squares, Disp: 8*row + 32*v}, broadcast("squareScale"), half)
		VCVTPD2PSY(half, half.AsX())
	}
	VINSERTF128(U8(1), halves[1].AsX(), halves[0], x)
	VSQRTPS(x, x)
	VCVTDQ2PS(error, error)
	VSQRTPS(error, error)
	VFMADD231PS(spreadOf(address("perStep")), error, x)
	VADDPS(spreadOf(address("slack")), x, x)
	VCVTDQ2PS(norm, norm)
	VFMSUB213PS(norm, x, x)
	VMULPS(spreadOf(address("halfRatio")), x, x)
	// A row off the grid has a negative norm there. That makes a NaN, which the minimum replaces.
	offGrid := YMM()
	VMOVDQU(Mem{Base: base("norms"), Disp: 4 * row}, offGrid)
	VPSRAD(U8(31), offGrid, offGrid)
	VPOR(offGrid, x, x)
	VMINPS(spreadOf(maxInt16()), x, x)
	VCVTPS2DQ(x, x)
	return x
}

var maxInt16 = sync.OnceValue(func() Mem { return ConstData("maxInt16", F32(math.MaxInt16)) })

func screen() {
	TEXT("screenAVX2", NOSPLIT, "func(far []uint32, tile []uint8, centres, bias []uint32, "+
		"ceilings *[32]int16, rows []float64, pace int)")
	Pragma("noescape")
	far, end, size, centres, bias := base("far"), base("tile"), length("tile"), base("centres"), base("bias")
	ceilings, ahead, pace := Load(Param("ceilings"), GP64()), length("rows"), Load(Param("pace"), GP64())
	number := zeroed()
	ADDQ(size, end)
	SHRQ(U8(2), size) // a group of centres is a quarter of a tile
	NEGQ(size)
	LEAQ(Mem{Base: base("rows"), Index: ahead, Scale: 8}, ahead)
	while(number, length("bias"), func() {
		var sums [screenGroup][2]reg.VecVirtual
		for c := range sums {
			for v := range 2 {
				sums[c][v] = YMM()
				VBROADCASTSS(Mem{Base: bias, Index: number, Scale: 4, Disp: 4 * c}, sums[c][v])
			}
		}
		at, top := clone(size), newLabel("pairs") // counts up to zero
		SUBQ(size, centres)
		Label(top)
		rows := [2]reg.VecVirtual{YMM(), YMM()}
		for v, row := range rows {
			VMOVDQU(Mem{Base: end, Index: at, Scale: 4, Disp: 32 * v}, row)
		}
		for c := 0; c < screenGroup; c += 2 {
			products := [2][2]reg.VecVirtual{{YMM(), YMM()}, {YMM(), YMM()}}
			for i, two := range products {
				VBROADCASTSS(Mem{Base: centres, Index: at, Scale: 1, Disp: 4 * (c + i)}, two[1])
				VPMADDUBSW(two[1], rows[0], two[0])
				VPMADDUBSW(two[1], rows[1], two[1])
			}
			for i, two := range products {
				VPADDW(two[0], sums[c+i][0], sums[c+i][0])
				VPADDW(two[1], sums[c+i][1], sums[c+i][1])
			}
		}
		PREFETCHT0(Mem{Base: ahead})
		ADDQ(pace, ahead)
		ADDQ(U8(4*screenGroup), at)
		JNZ(LabelRef(top))
		for c, two := range sums {
			for v, sum := range two {
				VPCMPGTW(Mem{Base: ceilings, Disp: 32 * v}, sum, sum)
			}
			mask := GP32()
			VPACKSSWB(two[1], two[0], two[0])
			VPMOVMSKB(two[0], mask)
			ORL(mask, Mem{Base: far, Index: number, Scale: 4, Disp: 4 * c})
		}
		ADDQ(U8(screenGroup), number)
	})
	VZEROUPPER()
	RET()
}

// settle takes no branch on a distance, since the processor could not predict it.
func settle() {
	TEXT("settleAVX2", NOSPLIT, "func(labels *[32]int32, squares *[32]float64, far []uint32, rows, centres []float64, dims int) int")
	Pragma("noescape")
	far, m, first, measured, all := base("far"), newMeasurer(false), zeroed(), zeroed(), YMM()
	count := AllocLocal(8)
	MOVQ(length("far"), count)
	point := func(name string, number reg.Register) reg.Register {
		start := clone(number)
		IMULQ(address("dims"), start)
		LEAQ(element(base(name), start), start)
		return start
	}
	VPCMPEQD(all, all, all)
	while(first, count, func() {
		near := zeroed()
		for at := 0; at < 64; at += 8 {
			full, eight := YMM(), GP64()
			VPCMPEQD(Mem{Base: far, Index: first, Scale: 4, Disp: 4 * at}, all, full)
			VMOVMSKPS(full, eight.As32())
			SHLQ(U8(at), eight)
			ORQ(eight, near)
		}
		NOTQ(near)
		eachBit(near, func(centre reg.GPVirtual) {
			rows := GP64()
			ADDQ(first, centre)
			MOVL(Mem{Base: far, Index: centre, Scale: 4}, rows.As32())
			NOTL(rows.As32())
			eachBit(rows, func(row reg.GPVirtual) {
				square, had, label := GP64(), GP64(), GP64()
				VMOVQ(m.distance(point("rows", row), point("centres", centre)), square)
				squareAt, labelAt := element(Load(Param("squares"), GP64()), row), Mem{Base: Load(Param("labels"), GP64()), Index: row, Scale: 4}
				MOVL(labelAt, label.As32())
				// A distance and a number make one 128-bit integer, since positive floats have the order of their bits.
				MOVQ(square, had)
				CMPQ(centre, label)
				SBBQ(squareAt, had)
				CMOVQCC(squareAt, square)
				CMOVQCS(centre, label)
				MOVQ(square, squareAt)
				MOVL(label.As32(), labelAt)
				INCQ(measured)
			})
		})
		ADDQ(U8(64), first)
	})
	Store(measured, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// eachBit emits body, to run with the place of each bit that is set. It uses up the bits.
func eachBit(bits reg.Register, body func(place reg.GPVirtual)) {
	top, done, place := newLabel("bits"), newLabel("done"), GP64()
	TESTQ(bits, bits)
	JZ(LabelRef(done))
	Label(top)
	TZCNTQ(bits, place)
	body(place)
	BLSRQ(bits, bits)
	JNZ(LabelRef(top))
	Label(done)
}
