//go:build !amd64 || purego

package align

// kernels lists what this processor can run, fastest first.
func kernels() []kernel { return []kernel{{}} }
