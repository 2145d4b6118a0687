package kernel

// float32Loops are short cuts for wide rows of float32, which are otherwise widened first. They prefetch the row ahead.
type float32Loops struct {
	unit     int // what the number of columns must be a multiple of
	distance func(row, ahead []float32, centre []float64) float64
	add      func(sum []float64, row, ahead []float32)
	// read does the work of distance and quantize in one pass, while it waits for memory.
	// It quantizes in float32, which moves a point by less than 0.006 steps more.
	read func(dst []uint32, row, ahead, origin []float32, scale float32, centre []float64) (norm int32, square float64)
}

// shortCuts returns the loops that suit the points, or nil. The radius keeps read within float32's range.
func (p *Points) shortCuts() *float32Loops {
	if p.Wide() && len(p.Float32s) > 0 && len(p.Directions) == 0 && 1e-30 < p.Radius && p.Radius < 1e30 {
		for _, loops := range use.float32s {
			if p.Dims%loops.unit == 0 {
				return loops
			}
		}
	}
	return nil
}

// Wide reports whether a row is so long that it pays to decide for each one whether to read it.
func (p *Points) Wide() bool { return p.Dims > maxTiledDims }

func (p *Points) row32(i int) []float32 { return p.Float32s[i*p.Dims:][:p.Dims] }

// ahead returns the row of a list to prefetch while row i is used.
func (p *Points) ahead(rows []int32, i int) int {
	const distance = 1536 // numbers
	return int(rows[min(i+1+distance/p.Dims, len(rows)-1)])
}

// AddClusters does what Accumulate does, for all points of the chosen clusters. Weights may be empty.
// It finishes one sum before it starts the next, which suits wide rows.
func (p *Points) AddClusters(sums []float64, chosen []bool, labels []int32, weights, rounders []float64) {
	var buf []float64
	rows, loops, weight := byLabel(labels, chosen), p.shortCuts(), []float64{1}
	for i, row := range rows {
		if len(weights) > 0 {
			weight = weights[row:]
		}
		if loops != nil && weight[0] == 1 && len(rounders) == 0 {
			loops.add(sums[int(labels[row])*p.Dims:][:p.Dims], p.row32(int(row)), p.row32(p.ahead(rows, i)))
		} else {
			Accumulate(sums, p.Rows(&buf, int(row), 1), weight, labels[row:row+1], p.Dims, rounders)
		}
	}
}

// byLabel lists the rows of the chosen clusters, cluster after cluster, and within each in their order.
func byLabel(labels []int32, chosen []bool) []int32 {
	next, count := make([]int32, len(chosen)), int32(0)
	for _, label := range labels {
		next[label]++
	}
	for c, size := range next {
		if next[c] = count; chosen[c] {
			count += size
		}
	}
	rows := make([]int32, count)
	for row, label := range labels {
		if chosen[label] {
			rows[next[label]] = int32(row)
			next[label]++
		}
	}
	return rows
}

// point returns one of the points. It is valid until the next call.
func (s *search) point(row int) []float64 {
	if s.held != row {
		s.held, s.heldPoint = row, s.points.Rows(&s.heldBuf, row, 1)
	}
	return s.heldPoint
}

func (s *search) centre(c int32) []float64 { return s.centres[int(c)*s.points.Dims:][:s.points.Dims] }

// measure returns the squared distances from a row to some centres.
func (s *search) measure(row int, centres []int32) []float64 {
	squares := s.exact[:len(centres)]
	if s.loops == nil {
		use.distances(squares, s.point(row), 0, s.centres, centres, s.points.Dims)
		return squares
	}
	for i, c := range centres {
		squares[i] = s.loops.distance(s.points.row32(row), s.points.row32(row), s.centre(c))
	}
	return squares
}

// read stores a row on the grid, pair after pair. It returns the row's norm there, and its squared distance to a centre.
func (s *search) read(dst []uint32, row, ahead int, centre int32) (norm int32, square float64) {
	if s.loops != nil {
		return s.loops.read(dst, s.points.row32(row), s.points.row32(ahead), s.origin32, float32(s.scale), s.centre(centre))
	}
	return use.quantize(dst, 1, s.point(row), s.origin, s.scale), s.measure(row, s.all[centre:centre+1])[0]
}
