package kernel

import (
	"math"
	"slices"

	"golang.org/x/sys/cpu"
)

//go:generate go run -C gen . -out ../avx_amd64.s -stubs ../avx_amd64.go -pkg kernel

// supported lists the implementations that this CPU runs, fastest first.
// AVX-512 has only the loops that take the most time.
func supported() []instructions {
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasFMA || !x.HasBMI1 {
		return []instructions{portable}
	}
	avx2 := instructions{
		name: "AVX2", scan: scanAVX2, distances: distancesAVX2, accumulate: accumulateAVX2, compensate: compensateAVX2,
		quantize: quantizeAny, doubts: doubtsAny, moments: momentsAVX2, widen: widenAVX2, rescale: rescaleAVX2,
		float32s: []*float32Loops{{8, distance32AVX2, add32AVX2, read32AVX2}},
		reaches:  reachesAny, sift: siftByTable, renew: renewAVX2, scanRows: scanRowsAVX2,
		zoneUnit: groupSize, screen: &screenLoops{coarsenAVX2, screenAVX2, settleAVX2},
	}
	sets := []instructions{avx2, portable}
	if x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL {
		avx512 := avx2
		avx512.name, avx512.scan, avx512.distances = "AVX-512", scanAVX512, distancesAVX512
		avx512.scanRows, avx512.onlyWide, avx512.zoneUnit = scanRowsAVX512, true, portable.zoneUnit
		avx512.float32s = []*float32Loops{{16, distance32AVX512, add32AVX512, read32AVX512}, avx2.float32s[0]}
		avx512.screen = nil // its scan multiplies as many at once
		sets = slices.Insert(sets, 0, avx512)
		if x.HasAVX512VNNI {
			avx512.name, avx512.scan, avx512.scanRows = "AVX-512 VNNI", scanVNNI, scanRowsVNNI
			sets = slices.Insert(sets, 0, avx512)
		}
	}
	return sets
}

// reachesAny extends reachesAVX2 to any number of rows.
func reachesAny(reach []uint16, squares []float64, scale float64) {
	whole := len(squares) &^ 3
	reachesAVX2(reach, squares[:whole], scale, pastRounding, math.MaxUint16)
	reaches(reach[whole:], squares[whole:], scale)
}

// zeroBits lists the places of each byte's zero bits.
var zeroBits = func() (table [256][8]uint8) {
	for b := range table {
		places := table[b][:0]
		for bit := range uint8(8) {
			if b>>bit&1 == 0 {
				places = append(places, bit)
			}
		}
	}
	return table
}()

func siftByTable(suspects []int32, lower, reach []uint16, drift uint16) int {
	return siftAVX2(suspects, lower, reach, drift, &zeroBits)
}

// quantizeAny extends quantizeAVX2 to any number of columns.
func quantizeAny(dst []uint32, step int, row, origin []float64, scale float64) int32 {
	whole := len(row) &^ 3
	norm := quantizeAVX2(dst, step, row[:whole], origin, scale)
	if whole < len(row) {
		norm += quantize(dst[whole/2*step:], step, row[whole:], origin[whole:], scale)
	}
	return norm
}

// doubtsAny extends doubtsAVX2 to any number of rows.
func doubtsAny(norms, scores []int32, squares []float64, scale, slack float64) uint32 {
	if len(norms) < tileRows {
		return doubts(norms, scores, squares, scale, slack)
	}
	return doubtsAVX2(norms, scores, squares, scale, slack)
}
