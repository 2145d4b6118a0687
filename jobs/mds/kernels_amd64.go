//go:build !purego

package mds

import "golang.org/x/sys/cpu"

//go:generate go run -C gen . -out ../walk_amd64.s -stubs ../walk_amd64.go -pkg mds

// fastest returns the best kernels that this processor can run.
func fastest() kernels {
	if cpu.X86.HasAVX2 {
		return kernels{pull: withTail(pullAVX2, pull), misfit: withTail(misfitAVX2, misfit)}
	}
	return kernels{pull: pull, misfit: misfit}
}

// withTail has plain do the points that do not fill the two vectors of a step.
func withTail(vector, plain walk) walk {
	return func(wanted, others []float64, stride int, point, sums []float64) {
		vector(wanted, others, stride, point, sums)
		done := len(wanted) - len(wanted)%(2*lanes)
		plain(wanted[done:], others[done:], stride, point, sums)
	}
}
