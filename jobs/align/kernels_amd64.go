//go:build !purego

package align

import "golang.org/x/sys/cpu"

//go:generate go run -C gen . -out ../sweep_amd64.s -stubs ../sweep_amd64.go -pkg align

// kernels lists what this processor can run, fastest first.
func kernels() []kernel {
	var all []kernel
	if cpu.X86.HasAVX512BW {
		all = append(all, kernel{64, sweep8AVX512, sweep16AVX512, sweep32AVX512, matrixSweep8AVX512, matrixSweep16AVX512, matrixSweep32AVX512})
	}
	if cpu.X86.HasAVX2 {
		all = append(all, kernel{32, sweep8AVX2, sweep16AVX2, sweep32AVX2, matrixSweep8AVX2, matrixSweep16AVX2, matrixSweep32AVX2})
	}
	return append(all, kernel{})
}
