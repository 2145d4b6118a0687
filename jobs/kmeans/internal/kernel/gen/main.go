// Command gen writes the amd64 kernels of package kernel. Each does what its
// namesake in portable.go does, bit for bit.
package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// As in package kernel.
const (
	tileRows  = 32
	groupSize = 8
)

func main() {
	for _, m := range []multiplier{{"VNNI", true, true}, {"AVX512", true, false}, {"AVX2", false, false}} {
		scan("scan"+m.name, m)
		scanRows("scanRows"+m.name, m)
	}
	coarsen()
	screen()
	settle()
	reaches()
	sift()
	renew()
	distances("distancesAVX512", true)
	distances("distancesAVX2", false)
	accumulate()
	compensate()
	for _, f := range []floats{{"AVX512", true, 16}, {"AVX2", false, 8}} {
		f.distance()
		f.add()
		f.read()
	}
	moments()
	widen()
	rescale()
	doubts()
	quantize()
	Generate()
}

func base(name string) reg.Register   { return Load(Param(name).Base(), GP64()) }
func length(name string) reg.Register { return Load(Param(name).Len(), GP64()) }

func clone(r reg.Register) reg.Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

func zeroed() reg.Register {
	r := GP64()
	XORQ(r, r)
	return r
}

var labels int

func newLabel(name string) string {
	labels++
	return fmt.Sprint(name, labels)
}

// while emits body, to run as long as a is below b.
func while(a, b Op, body func()) {
	top, done := newLabel("loop"), newLabel("done")
	CMPQ(a, b)
	JAE(LabelRef(done))
	Label(top)
	body()
	CMPQ(a, b)
	JB(LabelRef(top))
	Label(done)
}

func vector(wide bool) reg.VecVirtual {
	if wide {
		return ZMM()
	}
	return YMM()
}

// spread broadcasts 32 bits. On AMD's processors only the float instruction does so without an arithmetic unit.
func spread(wide bool, from Mem, to reg.VecVirtual) {
	if wide {
		VPBROADCASTD(from, to)
	} else {
		VBROADCASTSS(from, to)
	}
}

func moveVector(wide bool, from, to Op) {
	if wide {
		VMOVDQU32(from, to)
	} else {
		VMOVDQU(from, to)
	}
}

// multiplier is a choice of instructions for dot products.
type multiplier struct {
	name       string
	wide, vnni bool
}

// add multiplies the pairs of each a with those of each b, and adds them to the sums, which are in that order.
// All products come before the additions, which keeps the additions from taking the multipliers' ports.
func (m multiplier) add(as, bs, sums []reg.VecVirtual) {
	var products []reg.VecVirtual
	for i, sum := range sums {
		if a, b := as[i/len(bs)], bs[i%len(bs)]; m.vnni {
			VPDPWSSD(a, b, sum)
		} else {
			products = append(products, vector(m.wide))
			VPMADDWD(a, b, products[i])
		}
	}
	for i, product := range products {
		VPADDD(product, sums[i], sums[i])
	}
}

// scanner emits the parts of a scan kernel.
type scanner struct {
	multiplier
	tile, tileEnd, centres, bias reg.Register
	scores, top, ahead           reg.Register
	width                        int          // of a vector, in bytes
	pace, fetched                reg.Register // bytes of the next tile
	numbers, number              reg.Register // number counts the centres done
}

func scan(name string, m multiplier) {
	TEXT(name, NOSPLIT, "func(tile, centres []uint32, bias, numbers, scores []int32, top *[3][32]int32, ahead []float64, pace int)")
	Pragma("noescape")
	s := scanner{
		multiplier: m, width: 32,
		tile: base("tile"), tileEnd: length("tile"), centres: base("centres"), bias: base("bias"),
		scores: base("scores"), top: Load(Param("top"), GP64()), ahead: base("ahead"),
		pace: Load(Param("pace"), GP64()), fetched: GP64(),
		numbers: base("numbers"), number: GP64(),
	}
	columns := groupSize / 2
	if s.wide {
		s.width, columns = 64, groupSize
	}
	count := length("bias")
	LEAQ(Mem{Base: s.tile, Index: s.tileEnd, Scale: 4}, s.tileEnd)
	XORQ(s.fetched, s.fetched)
	XORQ(s.number, s.number)
	while(s.number, count, func() {
		var next reg.Register
		for at := 0; at < 4*tileRows; at += 2 * s.width {
			for first := 0; first < groupSize; first += columns {
				sums := make([][2]reg.VecVirtual, columns)
				next = s.multiply(sums, at, first)
				s.finish(sums, at, first)
			}
		}
		MOVQ(next, s.centres)
		ADDQ(U32(4*groupSize*tileRows), s.scores)
		ADDQ(U8(groupSize), s.number)
	})
	VZEROUPPER()
	RET()
}

// multiply scores two vectors of rows, at a byte offset in the tile, against the
// group's centres from first on. It returns the address of the next group.
func (s scanner) multiply(sums [][2]reg.VecVirtual, at, first int) reg.Register {
	for c := range sums {
		for v := range 2 {
			sums[c][v] = vector(s.wide)
			spread(s.wide, Mem{Base: s.bias, Index: s.number, Scale: 4, Disp: 4 * (first + c)}, sums[c][v])
		}
	}
	tile, centres := clone(s.tile), clone(s.centres)
	top := newLabel("pairs")
	Label(top)
	rows := [2]reg.VecVirtual{vector(s.wide), vector(s.wide)}
	for v, row := range rows {
		moveVector(s.wide, Mem{Base: tile, Disp: at + v*s.width}, row)
	}
	for c := 0; c < len(sums); c += 2 {
		two := []reg.VecVirtual{vector(s.wide), vector(s.wide)}
		for i, centre := range two {
			spread(s.wide, Mem{Base: centres, Disp: 4 * (first + c + i)}, centre)
		}
		s.add(two, rows[:], append(sums[c][:], sums[c+1][:]...))
	}
	if at == 0 && first == 0 {
		// Memory is read while the multipliers work: the next tile, and this one's rows, which are four times as large.
		PREFETCHT0(Mem{Base: s.tileEnd, Index: s.fetched, Scale: 1})
		PREFETCHT0(Mem{Base: s.ahead, Index: s.fetched, Scale: 4})
		ADDQ(s.pace, s.fetched)
	}
	ADDQ(U32(4*tileRows), tile)
	ADDQ(U8(4*groupSize), centres)
	CMPQ(tile, s.tileEnd)
	JB(LabelRef(top))
	return centres
}

// finish stores and ranks the scores.
func (s scanner) finish(sums [][2]reg.VecVirtual, at, first int) {
	for v := range 2 {
		offset := at + v*s.width
		var scores []reg.VecVirtual
		for c := range sums {
			scores = append(scores, sums[c][v])
			moveVector(s.wide, sums[c][v], Mem{Base: s.scores, Disp: 4*tileRows*(first+c) + offset})
		}
		rank(s.wide, scores, Mem{Base: s.top, Disp: offset}, Mem{Base: s.numbers, Index: s.number, Scale: 4, Disp: 4 * first})
	}
}

// rank folds a vector of rows' scores for each of some centres into their part of a ranking.
func rank(wide bool, scores []reg.VecVirtual, top, numbers Mem) {
	best, second, index := vector(wide), vector(wide), vector(wide)
	state := []reg.VecVirtual{best, second, index}
	for i, r := range state {
		moveVector(wide, top.Offset(4*tileRows*i), r)
	}
	for c, score := range scores {
		if wide {
			wins := K()
			VPCMPGTD(score, best, wins)
			VPBROADCASTD(numbers.Offset(4*c), wins, index)
		} else {
			wins, number := YMM(), YMM()
			VPCMPGTD(score, best, wins)
			spread(wide, numbers.Offset(4*c), number)
			VPBLENDVB(wins, number, index, index)
		}
		loser := vector(wide)
		VPMAXSD(score, best, loser)
		VPMINSD(score, best, best)
		VPMINSD(loser, second, second)
	}
	for i, r := range state {
		moveVector(wide, r, top.Offset(4*tileRows*i))
	}
}

// addLanes adds up eight lanes in the order of Distance.
func addLanes(low, high reg.Register) reg.Register {
	sum, upper := YMM(), XMM()
	VADDPD(low, high, sum)
	VEXTRACTF128(U8(1), sum, upper)
	VADDPD(upper, sum.AsX(), sum.AsX())
	VUNPCKHPD(sum.AsX(), sum.AsX(), upper)
	VADDSD(upper, sum.AsX(), upper)
	return upper
}

func quantize() {
	TEXT("quantizeAVX2", NOSPLIT, "func(dst []uint32, step int, row, origin []float64, scale float64) int32")
	Pragma("noescape")
	Doc("quantizeAVX2 needs a multiple of four columns.")
	dst, row, origin, count := base("dst"), base("row"), base("origin"), length("row")
	step, scale, norm, column := Load(Param("step"), GP64()), broadcast("scale"), XMM(), GP64()
	VPXOR(norm, norm, norm)
	XORQ(column, column)
	while(column, count, func() {
		x, q := YMM(), XMM()
		VMOVUPD(Mem{Base: row, Index: column, Scale: 8}, x)
		VSUBPD(Mem{Base: origin, Index: column, Scale: 8}, x, x)
		VMULPD(scale, x, x)
		VCVTPD2DQY(x, q)
		VPACKSSDW(q, q, q)
		VMOVD(q, Mem{Base: dst})
		VPEXTRD(U8(1), q, Mem{Base: dst, Index: step, Scale: 4})
		VPMADDWD(q, q, q)
		VPADDD(q, norm, norm)
		LEAQ(Mem{Base: dst, Index: step, Scale: 8}, dst)
		ADDQ(U8(4), column)
	})
	result := GP32()
	VPHADDD(norm, norm, norm)
	VMOVD(norm, result)
	Store(result, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

func doubts() {
	TEXT("doubtsAVX2", NOSPLIT, "func(norms, scores []int32, squares []float64, scale, slack float64) uint32")
	Pragma("noescape")
	Doc("doubtsAVX2 needs a whole tile.")
	norms, scores, squares := base("norms"), base("scores"), base("squares")
	scale, slack, mask := broadcast("scale"), broadcast("slack"), GP32()
	XORL(mask, mask)
	for i := 0; i < tileRows; i += 4 {
		ceiling, norm, score, bits := YMM(), YMM(), YMM(), GP32()
		VSQRTPD(Mem{Base: squares, Disp: 8 * i}, ceiling)
		VMULPD(scale, ceiling, ceiling)
		VADDPD(slack, ceiling, ceiling)
		VMULPD(ceiling, ceiling, ceiling)
		VCVTDQ2PD(Mem{Base: norms, Disp: 4 * i}, norm)
		VSUBPD(norm, ceiling, ceiling)
		VCVTDQ2PD(Mem{Base: scores, Disp: 4 * i}, score)
		VADDPD(score, score, score)
		const lessOrEqual = 2
		VCMPPD(U8(lessOrEqual), ceiling, score, score)
		VORPD(norm, score, score) // a row off the grid has a negative norm
		VMOVMSKPD(score, bits)
		SHLL(U8(i), bits)
		ORL(bits, mask)
	}
	Store(mask, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// address returns where a parameter lies on the stack.
func address(name string) Mem {
	param, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return param.Addr
}

func broadcast(name string) reg.VecVirtual {
	all := YMM()
	VBROADCASTSD(address(name), all)
	return all
}
