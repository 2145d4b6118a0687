package kernel

import "golang.org/x/sys/cpu"

//go:generate go run -C gen . -out ../avx_amd64.s -stubs ../avx_amd64.go -pkg kernel

// supported lists the implementations that this CPU runs, fastest first.
func supported() []instructions {
	var sets []instructions
	if x := &cpu.X86; x.HasAVX2 {
		if x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL {
			if x.HasAVX512VNNI {
				sets = append(sets, instructions{"AVX-512 VNNI", scanVNNI, distancesAVX512, accumulateAVX512, quantizeAny, doubtsAny})
			}
			sets = append(sets, instructions{"AVX-512", scanAVX512, distancesAVX512, accumulateAVX512, quantizeAny, doubtsAny})
		}
		sets = append(sets, instructions{"AVX2", scanAVX2, distancesAVX2, accumulateAVX2, quantizeAny, doubtsAny})
	}
	return append(sets, portable)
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
