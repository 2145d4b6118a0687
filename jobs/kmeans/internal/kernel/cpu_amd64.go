package kernel

import "golang.org/x/sys/cpu"

//go:generate go run -C gen . -out ../avx_amd64.s -stubs ../avx_amd64.go -pkg kernel

// supported lists the implementations that this CPU runs, fastest first.
// AVX-512 has only the two loops that take the most time.
func supported() []instructions {
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasFMA {
		return []instructions{portable}
	}
	with := func(name string, scan scanFunc, distances distancesFunc) instructions {
		return instructions{
			name, scan, distances, accumulateAVX2, compensateAVX2, quantizeAny, doubtsAny, gatherAVX2, widenAVX2, rescaleAVX2,
			&float32Loops{distance32AVX2, add32AVX2, quantize32AVX2},
		}
	}
	var sets []instructions
	if x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL {
		if x.HasAVX512VNNI {
			sets = append(sets, with("AVX-512 VNNI", scanVNNI, distancesAVX512))
		}
		sets = append(sets, with("AVX-512", scanAVX512, distancesAVX512))
	}
	return append(sets, with("AVX2", scanAVX2, distancesAVX2), portable)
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
