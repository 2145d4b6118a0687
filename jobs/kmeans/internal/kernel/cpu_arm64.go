package kernel

// supported lists the implementations that this CPU runs, fastest first. Every arm64 has NEON.
func supported() []instructions {
	neon := portable
	neon.name, neon.scan, neon.distances = "NEON", scanNEON, distancesNEON
	return []instructions{neon, portable}
}

//go:noescape
func scanNEON(tile, centres []uint32, bias, numbers, scores []int32, top *ranking, ahead []float64, pace int)

//go:noescape
func distancesNEON(dst, rows []float64, step int, centres []float64, labels []int32, dims int)
