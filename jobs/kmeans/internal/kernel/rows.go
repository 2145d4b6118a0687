package kernel

// float32Loops are short cuts for wide rows of float32, which are otherwise widened first.
// They need a multiple of eight columns.
type float32Loops struct {
	distance func(row []float32, centre []float64) float64
	add      func(sum []float64, row []float32)
	// quantize works in float32, which moves a point by less than 0.005 steps more.
	quantize func(dst []uint32, row, origin []float32, scale float32) int32
}

// shortCuts returns the loops that suit the points, or nil. The radius keeps quantize within float32's range.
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

// distanceOf returns the squared distance from a row to a centre.
func (s *search) distanceOf(row int, centre int32) float64 {
	if p := s.points; s.loops != nil {
		return s.loops.distance(p.row32(row), s.centres[int(centre)*p.Dims:][:p.Dims])
	}
	s.one[0] = centre
	use.distances(s.exact, s.point(row), 0, s.centres, s.one[:], s.points.Dims)
	return s.exact[0]
}

// round stores a row on the grid, pair after pair, and returns its norm there.
func (s *search) round(dst []uint32, row int) int32 {
	if s.loops != nil {
		return s.loops.quantize(dst, s.points.row32(row), s.origin32, float32(s.scale))
	}
	return use.quantize(dst, 1, s.point(row), s.points.Origin, s.scale)
}
