package kernel

// float32Loops are short cuts for wide rows of float32, which are otherwise widened first.
// They need a multiple of eight columns.
type float32Loops struct {
	distance func(row []float32, centre []float64) float64
	add      func(sum []float64, row []float32)
	// read does the work of distance and quantize in one pass, while it waits for memory.
	// It quantizes in float32, which moves a point by less than 0.005 steps more.
	read func(dst []uint32, row, origin []float32, scale float32, centre []float64) (norm int32, square float64)
}

// shortCuts returns the loops that suit the points, or nil. The radius keeps read within float32's range.
func (p *Points) shortCuts() *float32Loops {
	if p.Wide() && p.Dims%8 == 0 && len(p.Float32s) > 0 && len(p.Directions) == 0 && 1e-30 < p.Radius && p.Radius < 1e30 {
		return use.float32s
	}
	return nil
}

// Wide reports whether a row is so long that it pays to decide for each one whether to read it.
func (p *Points) Wide() bool { return p.Dims > maxTiledDims }

func (p *Points) row32(i int) []float32 { return p.Float32s[i*p.Dims:][:p.Dims] }

// Accumulate is the function of that name for the points from first on. Buf is as for Rows.
func (p *Points) Accumulate(sums []float64, buf *[]float64, first int, weights []float64, labels []int32, rounders []float64) {
	if !p.Wide() {
		Accumulate(sums, p.Rows(buf, first, len(labels)), weights, labels, p.Dims, rounders)
		return
	}
	loops := p.shortCuts()
	for i, label := range labels {
		if loops != nil && weights[i] == 1 && len(rounders) == 0 {
			loops.add(sums[int(label)*p.Dims:][:p.Dims], p.row32(first+i))
		} else {
			Accumulate(sums, p.Rows(buf, first+i, 1), weights[i:], labels[i:i+1], p.Dims, rounders)
		}
	}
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
		squares[i] = s.loops.distance(s.points.row32(row), s.centre(c))
	}
	return squares
}

// read stores a row on the grid, pair after pair. It returns the row's norm there, and its squared distance to a centre.
func (s *search) read(dst []uint32, row int, centre int32) (norm int32, square float64) {
	if s.loops != nil {
		return s.loops.read(dst, s.points.row32(row), s.origin32, float32(s.scale), s.centre(centre))
	}
	return use.quantize(dst, 1, s.point(row), s.points.Origin, s.scale), s.measure(row, s.all[centre:centre+1])[0]
}
