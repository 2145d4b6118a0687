//go:build !amd64 || purego

package mds

// fastest returns the best kernels that this processor can run.
func fastest() kernels { return kernels{pull: pull, misfit: misfit} }
